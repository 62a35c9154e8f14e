// Vets users' SQL by its parse tree, before DuckDB binds any of it.
#pragma once

#include "engine/duckdb/duck.h"
#include "engine/parse/functions.h"
#include "engine/parse/sql_name.h"
#include "engine/parse/variable_uses.h"

// What a query's text says by itself, whatever a project defines. Counted by reference.
typedef struct {
    GArray *tables; // A sql_name for each that it does not define itself, in order of first use.
    GArray *table_uses;   // For each of those, as a guint, how often the text names it.
    GArray *variables;    // Of variable_use, in the order of the text.
    GPtrArray *functions; // The names of those that it calls, in lower case, each once.
    // In pairs: the alias of an expression, and a column that it names. Of the whole text.
    GPtrArray *aliased_columns;
    expression_traits traits;
    char *unstable;   // Its first construct with HOLDS_UNSTABLE, or NULL.
    bool orders_rows; // As sql_orders_rows().
    bool has_union;   // Or another operation on sets.
} syntax;

// Passes one query that calls nothing which reaches files, settings or the catalog. Faults are
// TARN_INVALID.
MUST_USE tarn_error *syntax_check(connection *c, const char *text, syntax **out);
syntax *syntax_ref(const syntax *s);
void syntax_unref(syntax *s); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(syntax, syntax_unref)

// Whether the aliases lead from the column `name` to the column `base_name` of a table, and to no
// other.
bool syntax_column_is_made_of(const syntax *s, const char *name, const char *base_name);

// The tree that json_serialize_sql() gives for one query, without its null and empty members. It is
// not vetted. Faults are TARN_INVALID.
MUST_USE tarn_error *syntax_parse(connection *c, const char *text, json **out);
