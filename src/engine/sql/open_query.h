// What other parts of engine/ may do with a query that is open and has not begun to run.
#pragma once

#include "engine/parse/syntax.h"
#include "engine/sql/sql.h"

// It sees the query's tables and macros, and spills as the query does. Create only TEMP objects in
// it, which go with the query. Borrowed. syntax_parse() gives the tree of any text with it.
connection *sql_connection(const sql_query *q);
// With the variables' values in their places, on the same lines. Borrowed.
const char *sql_text(const sql_query *q);
// The traits of one node of a parse tree, without its children's. For a call of a macro, DuckDB's
// or the project's, they are those of all that it holds.
expression_traits sql_node_traits(const sql_query *q, const json *node);

// Adds a temporary view. Its files lie in the lake, its cache or the job's scratch folder, and the
// engine shares its instance: see engine_share_instance().
MUST_USE tarn_error *sql_add_table(sql_query *q, const char *name, const sql_table *t);
// From here on it gives the rows of `select`, which is Tarn's own and is not vetted. The result's
// schema is replaced too. After a failure the query is as it was.
MUST_USE tarn_error *sql_replace(sql_query *q, const char *select);
