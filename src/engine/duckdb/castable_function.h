// castable_json_write() as the SQL function tarn_castable_json(stored VARCHAR, type VARCHAR).
// `type` is a constant: the text of sql_type_to_json().
#pragma once

#include "engine/duckdb/duck.h"

#define CASTABLE_FUNCTION "tarn_castable_json"

MUST_USE tarn_error *castable_function_register(connection *c); // For the whole instance.
