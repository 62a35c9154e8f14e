// Rewrites the JSON in which a list, struct or map is stored, so that each value which DuckDB would
// round or misread becomes a string that a cast reads exactly.
#pragma once

#include "model/schema/sql_type.h"

bool castable_json_is_needed(const sql_type *t); // Whether it may change a value of this type.
// Appends the rewritten value. Returns false if `stored` is no JSON. Overwrites `scratch`.
bool castable_json_write(GString *out, const sql_type *t, const char *stored, size_t size,
                         GString *scratch);
