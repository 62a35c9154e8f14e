// A project's `vars` and `macros`, which all of its SQL may use, and the parser that reads that
// SQL.
//
// The parser's DuckDB starts on first use, and the first engine that needs one takes it over.
// Thread-safe once the variables and macros are set.
#pragma once

#include "base/options.h"
#include "engine/duckdb/engine.h"

typedef struct sql_globals sql_globals;

sql_globals *sql_globals_new(void);
void sql_globals_free(sql_globals *g); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sql_globals, sql_globals_free)

// From an entry of `vars`. It takes `unusable`, which is NULL or the fault of whatever uses it.
MUST_USE tarn_error *sql_globals_add_variable(sql_globals *g, const options *entry,
                                              tarn_error *unusable);
// From an entry of `macros`.
MUST_USE tarn_error *sql_globals_add_macro(sql_globals *g, const options *entry);
// Once all are added: a fault for each macro that uses an unknown variable, or calls itself.
MUST_USE tarn_error *sql_globals_link(const sql_globals *g);
bool sql_globals_has_variable(const sql_globals *g, const char *name);
// Takes a chain, and returns it without the faults of SQL that uses a variable which is `unusable`.
MUST_USE tarn_error *sql_globals_excuse_unusable(const sql_globals *g, tarn_error *faults);
// Overrides a variable. TARN_INVALID if it is unknown, or `text` is not of its type.
MUST_USE tarn_error *sql_globals_set_variable(sql_globals *g, const char *name, const char *text);

// DuckDB lets no query have both `$1` and `$name`, so a parameter is written as a variable whose
// name is this and its number.
#define PARAMETER_PREFIX "_parameter_"
// Gives the queries that open from here on their parameters. Each object of the array has a
// `type`, which is SQL and never a caller's text, and a `value`: a string that is cast to it, a
// null, or a list of those. For sql_describe() there is no `value`, and `type` may be missing.
void sql_globals_set_parameters(sql_globals *g, const json *parameters);

// For a remote caller's query, which cannot use a variable whose value came from the environment.
json *sql_globals_to_json(const sql_globals *g);
MUST_USE tarn_error *sql_globals_from_json(const json *j, sql_globals **out);

// From here on the engine's queries and conditions may use them. `g` must outlive it.
void sql_globals_attach(sql_globals *g, engine *e);

// The tables that a query names, as an array of sql_name in the order of first use, which the
// caller releases and does not change. Faults are as for sql_open().
MUST_USE tarn_error *sql_globals_find_tables(sql_globals *g, const char *text, GArray **out);
