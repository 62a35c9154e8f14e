// The state's map from a run to the file of the rows that it quarantined.
#pragma once

#include "lake/write/commit.h"

MUST_USE tarn_error *quarantine_add(draft *d, const char *run_id, const char *path);
// Forgets the runs up to that instant. `*changed` says whether there were any.
MUST_USE tarn_error *quarantine_expire(draft *d, int64_t until_us, bool *changed);
// Counts the rows that pass the test, and unless `d` is NULL removes them from that draft of `t`.
typedef bool (*reject_test)(void *context, const json *reject);
MUST_USE tarn_error *quarantine_sift(const table *t, reject_test test, void *context, draft *d,
                                     int64_t *count);
// Adds the names of the files to a set of owned texts.
MUST_USE tarn_error *quarantine_file_names(const table *t, GHashTable *names);
