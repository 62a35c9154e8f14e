// The SQL that all dialects spell alike. Texts that these return live in the table's memory.
#pragma once

#include "connectors/target/table_target.h"

const char *target_name(const target_table *t, const char *name);    // Quoted.
const char *target_sibling(const target_table *t, const char *name); // With the schema.
const char *target_text(const target_table *t, const char *text);    // A literal.
const char *target_type(const target_table *t, size_t column_index);
// The quoted names of the dataset's columns, or of its key, with commas between them.
const char *target_column_names(const target_table *t);
const char *target_key_names(const target_table *t);
const char *target_own_constraint(const target_table *t);
const char *target_options(const target_table *t); // What ends a CREATE TABLE.

MUST_USE tarn_error *target_execute(const target_table *t, const char *format, ...) PRINTF(2, 3);
// The first cell of the last row, or NULL.
MUST_USE tarn_error *target_query_text(const target_table *t, const char *sql, const char **out);

// Makes `filled`. Columns that were found and that the dataset lacks come last.
MUST_USE tarn_error *target_create(const target_table *t, bool with_key);
MUST_USE tarn_error *target_add_missing_columns(const target_table *t);
// A dialect's `remove`, by its literals.
MUST_USE tarn_error *target_remove_keys(const target_table *t, const batch *keys, int64_t *count);

// Its index among the dataset's columns, or -1.
int target_find_wanted(const target_table *t, const char *name);
const target_column *target_find_column(const target_table *t, const char *name); // Or NULL.
// TARN_REFUSED, which names the row by its key. The batch has the dataset's columns.
MUST_USE tarn_error *target_refuse(const target_table *t, const batch *b, size_t row,
                                   const char *column_name, const char *cause);
