// What a sql_globals holds, for engine/ alone. Each function accepts NULL for one that is empty.
#pragma once

#include "engine/parse/globals.h"
#include "engine/parse/macro.h"
#include "engine/parse/variable.h"

// These ignore case.
const sql_variable *globals_variable_named(const sql_globals *g, const char *name); // Or NULL.
const sql_macro *globals_find_macro(const sql_globals *g, const char *name);        // Or NULL.
MUST_USE tarn_error *globals_find_variable(const sql_globals *g, const char *name,
                                           const sql_variable **out);
const GPtrArray *globals_macros(const sql_globals *g); // As written. Needs a `g`.
GPtrArray *globals_parameters(const sql_globals *g);   // A reference to their sql_variables.

bool globals_have_parsed(sql_globals *g, const char *text);
// As syntax_check(), but a text that the project's parser has read before is not parsed again. With
// NULL for `c`, it is that parser which reads it.
MUST_USE tarn_error *globals_check_syntax(sql_globals *g, connection *c, const char *text,
                                          syntax **out);
