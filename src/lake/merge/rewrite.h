// Copy-on-write: each function changes a list of files by writing new ones in place of some.
//
// After a failure the list is as it was.
#pragma once

#include "lake/keys/row_set.h"
#include "lake/merge/mirror.h"
#include "lake/merge/retired_values.h"
#include "lake/table/data_file.h"

typedef struct {
    const row_set *dropped;
    // `mirror` is NULL but for a mirror. Marking a row changes its hash, so `*digest` is updated
    // here, where whole rows are read. With `subtract_dropped_from_digest` it is updated for
    // dropped rows too.
    const mirror_options *mirror;
    const row_set *marked;
    uint128 *digest;
    bool subtract_dropped_from_digest;
    retired_values *retired_values; // May be NULL. It has values for the rows in `inheriting`.
    const row_set *inheriting;
    // Is shown each batch that has a dropped row, from any thread, with a flag for each row that
    // stays. May be NULL.
    tarn_error *(*see_dropped)(void *context, const batch *b, const bool *kept);
    void *context; // For `see_dropped` and `decide`.
    // May be NULL. Rows that may yet join `dropped` or `marked`, which `decide` settles when it is
    // shown their batch: once, from any thread. Their file is written only if one of its rows is
    // edited.
    const row_set *undecided;
    tarn_error *(*decide)(void *context, const batch *b, int64_t first_row);
} row_edits;

// Removes rows, or marks them as deleted. Only files that may have such a row are read.
MUST_USE tarn_error *rewrite_rows(const file_layout *layout, const row_edits *edits,
                                  GPtrArray *files);

// Regroups staged files so that each holds one partition.
MUST_USE tarn_error *rewrite_by_partition(const file_layout *layout, GPtrArray *files);

enum {
    SMALL_FILES_TO_COMPACT = 32 // What a write passes as `least`.
};

// Joins neighbouring small files, in each partition that has at least `least` to join. Keeps the
// order of a partition's rows.
MUST_USE tarn_error *rewrite_small(const file_layout *layout, size_t least, GPtrArray *files);

// Puts each partition in key order, in files that are not small and whose key ranges are apart.
// Files that are so already stay.
MUST_USE tarn_error *rewrite_sorted(const file_layout *layout, GPtrArray *files);
