// Finds certain rows in a dataset's files, whether of rows, of a tail or of tombstones, and removes
// them. It reads each stored file once, and only the columns that tell.
#pragma once

#include "lake/stage/erased.h"
#include "lake/table/content.h"
#include "lake/table/table.h"

// For one dataset.
typedef struct {
    // These two may be called from any thread. `flag` is as erased_flag(), also for a batch that
    // lacks the columns. If they are NULL, it finds nothing.
    bool (*reads)(const void *test, const column *c);
    bool (*flag)(const void *test, const batch *b, bool *flags);
    const void *test;
    // Is shown the whole rows that are found, by one thread at a time. May be NULL.
    void (*see)(void *observer, const batch *b, const bool *flags);
    void *observer;
    GHashTable *searched; // From a file's name to whether it has any. NULL at first.
} row_search;

row_search row_search_of_erased(const erased *people); // It borrows them.
void row_search_clear(row_search *s);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(row_search, row_search_clear)

// Whether any file has such a row, be it one that a later change in the tail has replaced.
MUST_USE tarn_error *row_search_content(row_search *s, const file_layout *layout, const content *c,
                                        bool *out);
// Afterwards no file of `c` has one, and if any had, it has no tail. Counts the rows.
MUST_USE tarn_error *row_search_remove(row_search *s, const file_layout *layout, content *c,
                                       int64_t *removed);
// How many of them a reader of the version sees.
MUST_USE tarn_error *row_search_count(const row_search *s, const table *t, int64_t *out);
