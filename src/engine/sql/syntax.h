// Vets users' SQL by its parse tree, before DuckDB binds any of it.
#pragma once

#include "engine/duckdb/duck.h"
#include "engine/sql/sql.h"

typedef struct {
    bool orders_rows; // As sql_orders_rows().
    bool has_union;   // Or another operation on sets.
} query_traits;

// Passes one query that calls nothing which reaches files, settings or the catalog. `*tables` holds
// a sql_name for each table that it does not define itself. `traits` may be NULL. Faults are
// TARN_INVALID.
MUST_USE tarn_error *syntax_check(connection *c, const char *text, GArray **tables,
                                  query_traits *traits);
