// Reads the changes that some versions made, from the files of a tail.
#pragma once

#include "lake/keys/key_buckets.h"
#include "lake/table/tail.h"
#include "model/batch/row_hash.h"

typedef struct {
    GPtrArray *files;     // Borrowed. They may also have changes of other versions.
    int64_t after, until; // The versions after the first, up to and with the second.
} tail_slice;

static inline tail_slice tail_slice_of_all(const stored_tail *t) {
    return (tail_slice){t->files, t->base_version, INT64_MAX};
}

// In a batch of a tail's columns.
static inline int64_t tail_version_of(const batch *b, size_t row) {
    return ((const int64_t *)b->columns[b->schema->column_count - 2].cells)[row];
}

static inline tail_operation tail_operation_of(const batch *b, size_t row) {
    return (tail_operation)((const int64_t *)b->columns[b->schema->column_count - 1].cells)[row];
}

// `layout` is the dataset's. The changes come in the order of their versions, in the columns of
// tail_schema_new(): for the whole dataset, or with `only_keys` for its key.
MUST_USE tarn_error *tail_slice_read(const file_layout *layout, tail_slice slice, bool only_keys,
                                     batch_handler handler, void *context);
// Adds each change's key to `keys`, as an ENTRY_UPSERT.
MUST_USE tarn_error *tail_slice_add_keys(const file_layout *layout, tail_slice slice,
                                         key_buckets *keys);
// The same for the rows of any keyed batch.
MUST_USE tarn_error *keys_add_batch(key_buckets_part *part, const batch *b);

// Adds the changes of a batch of all a tail's columns. `hasher` is for the dataset's.
void tail_totals_add(tail_totals *totals, row_hasher *hasher, const batch *b);
// Fails unless `found`, the totals of all that was read, are those of the tail.
MUST_USE tarn_error *tail_check_totals(const stored_tail *t, const tail_totals *found);
