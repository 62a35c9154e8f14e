// A user's query with all that it uses of the project's variables and macros, at any depth.
#pragma once

#include "engine/parse/lookup.h"

typedef struct {
    const sql_globals *globals;
    syntax *syntax;
    char *text;            // With the variables' values in their places, on the same lines.
    GPtrArray *macros;     // Each after those that it calls.
    GPtrArray *variables;  // Each once.
    GPtrArray *parameters; // All that it was given. May be NULL.
} user_sql;

// Fills the zeroed `out`. `g` and `c` are as for globals_check_syntax(). Faults are TARN_INVALID.
MUST_USE tarn_error *user_sql_read(sql_globals *g, connection *c, const char *text, user_sql *out);
// Writes its `text` again from the one that it was read from, after a change to its parameters.
void user_sql_rewrite(user_sql *u, const char *text);
void user_sql_clear(user_sql *u);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(user_sql, user_sql_clear)

// Creates its macros, for this connection alone. A fault names the macro's file and line.
MUST_USE tarn_error *user_sql_define_macros(const user_sql *u, connection *c);
// Creates one more, whose variables and macros are among those of `u`.
MUST_USE tarn_error *user_sql_define_macro(const user_sql *u, const sql_macro *m, connection *c);

// Names the variables whose values a fault of DuckDB's quotes, and returns it. Accepts NULL.
MUST_USE tarn_error *user_sql_name_variables(const user_sql *u, tarn_error *fault);

// The values of its variables and the definitions of its macros. Empty if it uses none.
char *user_sql_describe_globals(const user_sql *u);
// Its first unstable construct, such as "now() in the macro age_days", or NULL.
char *user_sql_find_unstable(const user_sql *u);

// As builtin_traits(), and for a call of one of the project's macros, all that it holds.
expression_traits globals_traits(const sql_globals *g, const json *node);
