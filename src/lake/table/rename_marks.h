// What a rename leaves for writers to find. lake/history/rename.h makes these.
//
// While it is under way the dataset's state is "sealed", under either id, and takes no commit.
// Afterwards a "forward" keeps writers that still have the old id from starting it afresh.
#pragma once

#include "lake/table/table.h"

typedef struct {
    const char *from, *to; // Borrowed. Both NULL unless it is sealed.
} rename_seal;

rename_seal rename_seal_of(const table *t);
MUST_USE tarn_error *rename_refuse_sealed(const table *t);
MUST_USE tarn_error *rename_unfinished(const char *from, const char *to); // Always a fault.

// `*to` is NULL if the id has none.
MUST_USE tarn_error *rename_read_forward(lake *l, const char *from, char **to);
// With NULL for `to` it removes it.
MUST_USE tarn_error *rename_write_forward(lake *l, const char *from, const char *to);
MUST_USE tarn_error *rename_refuse_forwarded(lake *l, const char *dataset_id);
// For a table that was opened as an input. Fails if it is empty only because of a rename.
MUST_USE tarn_error *rename_refuse_absent(const table *t);
