// A folder of the lake that holds immutable JSON entries, numbered from 1.
//
// Each number is written once: of two writers that race for it, one wins.
#pragma once

#include "base/json.h"
#include "lake/table/lake.h"

#define ENTRY_SUFFIX ".json"
enum {
    ENTRY_FORMAT = 1 // Every entry has it as `format`.
};

char *entry_key(const char *folder, int64_t number, const char *suffix);
MUST_USE tarn_error *entry_find_newest(lake *l, const char *folder, int64_t *number); // 0 if none.
MUST_USE tarn_error *entry_get(lake *l, const char *folder, int64_t number, json **out);
// `*created` is false if another writer has taken the number.
MUST_USE tarn_error *entry_put(lake *l, const char *folder, int64_t number, const char *suffix,
                               const char *text, bool *created);
// For a short log whose old entries are removed, and which only runs of `definition_id` write.
// Fails unless `number` is the next.
MUST_USE tarn_error *entry_append(lake *l, const char *folder, int64_t number, const char *text,
                                  const char *definition_id);
MUST_USE tarn_error *entry_remove(lake *l, const char *folder, int64_t number);
