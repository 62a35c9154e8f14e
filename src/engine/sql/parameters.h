// Finds the types of a query's parameters, and its columns, before the parameters have values.
#pragma once

#include "engine/parse/user_sql.h"
#include "model/schema/schema.h"

// As sql_describe(). `u` was read from `text`, and `c` sees its tables. Changes its parameters.
MUST_USE tarn_error *parameters_describe(user_sql *u, const char *text, connection *c,
                                         GPtrArray *types, schema **columns);
