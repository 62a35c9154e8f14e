// One of a project's `vars`, or a query's parameter: a typed value, and the SQL that stands for
// exactly that value.
#pragma once

#include "base/options.h"

typedef struct {
    char *name;
    json *value;          // A string, a number, a boolean or a null. It has the default's type.
    bool is_secret;       // The value came from the environment.
    tarn_error *unusable; // Why it has no value, or NULL.
    // A parameter's name is its number, and its value a string, a null or a list of those. While it
    // has no value, it is left to DuckDB as OPEN_PARAMETER and its number.
    bool is_parameter;
    char *cast; // A parameter's type, in SQL. NULL while that is not known.
} sql_variable;

#define OPEN_PARAMETER "p"

// From an entry of `vars`. Faults name its file and line.
MUST_USE tarn_error *variable_read(const options *entry, sql_variable **out);
void variable_free(sql_variable *v);

// TARN_INVALID if `text` is no value of the variable's type.
MUST_USE tarn_error *variable_set(sql_variable *v, const char *text);
json *variable_blank(const sql_variable *v); // A value of its type that says nothing of its own.
// Where the fault quotes its value, adds its name, or puts that in the place of a secret.
void variable_name_in_fault(const sql_variable *v, tarn_error *fault);
// Appends the value as one expression in brackets, on one line.
void variable_write(GString *sql, const sql_variable *v);
