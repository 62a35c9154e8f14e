// A temporary table of distinct values, to whose rows a query is narrowed.
#pragma once

#include "engine/incremental/parts.h"

typedef struct {
    const char *name; // Quoted. Its third column is `v2`.
    size_t column_count;
    int64_t row_count;
    bool *has_null; // By column.
} value_set;

// Runs the query, which gives that many columns. The set lives as long as the analysis.
MUST_USE tarn_error *value_set_make(analysis *a, const char *query, size_t column_count,
                                    const value_set **out);
// Appends ` AND `, and that `text` has the value in that column of the set.
void value_set_write_match(const value_set *set, size_t column_index, const char *text,
                           GString *sql);
