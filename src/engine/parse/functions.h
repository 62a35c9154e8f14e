// What is known of DuckDB's functions and built-in macros by their names.
//
// Asking duckdb_functions() takes 40 ms, twice as long as starting DuckDB, so the names are listed.
// tests/unit/test_sql_functions.c holds the lists to the DuckDB that Tarn is linked with.
#pragma once

#include "base/json.h"

// What a call is or, if it calls a macro, what that holds at any depth.
typedef enum {
    HOLDS_AGGREGATE = 1 << 0,
    HOLDS_WINDOW = 1 << 1,
    HOLDS_SUBQUERY = 1 << 2,
    HOLDS_UNNEST = 1 << 3,   // It makes several rows of one.
    HOLDS_UNSTABLE = 1 << 4, // It is not known to give the same answer each time.
} expression_trait;
typedef unsigned expression_traits; // A set of those.

// The traits of one node of a parse tree, without those of its children. A sample is unstable, as
// is a keyword such as current_date, which parses as a column. `construct` may be NULL. For an
// unstable node it is set to a new text such as "now()".
expression_traits builtin_traits(const json *node, char **construct);
