// A version's tail: the changes that were committed without a read of its base, and that no flush
// has put there yet. engine/duckdb/version_files.h says what its rows mean.
#pragma once

#include "engine/duckdb/version_files.h"
#include "lake/table/data_file.h"

// Sums over the changes that are not in the base.
typedef struct {
    int64_t changes, marks;
    uint128 digest; // The sum of tail_change_hash().
} tail_totals;

// Binds the hash of a change's columns to its version and operation. It is a product, so it also
// takes the sum of the hashes of several rows.
static inline uint128 tail_change_hash(uint128 of_columns, int64_t version,
                                       tail_operation operation) {
    return of_columns * ((uint128)version << 33 | (uint128)operation << 1 | 1);
}

typedef struct {
    GPtrArray *files; // Of data_file, oldest first. Without any, the rest is zero.
    // The version that the base holds. The files may still have changes up to it, which do not
    // count.
    int64_t base_version;
    tail_totals totals;
    int64_t since_us; // Since when the base has been out of date.
    char **retired;   // As in mirror_options, for all its changes.
} stored_tail;

stored_tail tail_empty(void);
stored_tail tail_copy(const stored_tail *t);
void tail_clear(stored_tail *t);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(stored_tail, tail_clear)

static inline bool tail_is_empty(const stored_tail *t) {
    return t->files->len == 0;
}

// Whether a key's row may depend on the base although the tail changes it.
bool tail_reads_base(const stored_tail *t);

// A commit's upserts are stored as they were staged, without the tail's own two columns. They all
// have the file's `last_version`.
static inline bool tail_file_is_bare(const data_file *f, const schema *dataset) {
    return f->width <= dataset->column_count;
}

// That of a dataset's tail. It borrows from both arguments; `s` is from tail_schema_new().
file_layout file_layout_of_tail(const file_layout *base, const schema *s);
