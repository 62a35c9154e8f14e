// Writes the SQL that gives a query its tables as views, and that takes them away again.
#pragma once

#include "engine/sql/sql.h"

// Appends a query for the table's rows.
void views_write_rows(GString *sql, const sql_table *t);
// Adds the paths of the table's files, which it lends.
void views_list_paths(const sql_table *t, GPtrArray *paths);
// DuckDB binds a view, and opens its files, each time that a query names it. Whether the table is
// so small that a copy in memory is quicker for that many `uses`.
bool views_copy_pays(const sql_table *t, guint uses);

// TARN_INVALID for a name that no view can have.
MUST_USE tarn_error *views_check_name(const sql_name *name);
// Appends the statements up to the view's query. `names` holds all the query's. Statements that
// remove it, with any schema or catalog that it needs, are put before those in `undo`. If it
// `is_copy`, they make a table in the view's place.
void views_write_head(GString *sql, GString *undo, const GArray *names, const sql_name *name,
                      bool is_copy);
