// Finds the variables in users' SQL.
#pragma once

#include "engine/duckdb/duck.h"

#define WORD_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"

// A `$name` that DuckDB reads as a parameter, so not one inside a string or a comment.
typedef struct {
    char *name;
    size_t offset_bytes; // Of its `$`.
} variable_use;

// Adds a variable_use for each, in the order of the text. A parameter of any other form, such as
// `?`, is TARN_INVALID.
MUST_USE tarn_error *variable_uses_find(connection *c, const char *text, GArray *uses);
