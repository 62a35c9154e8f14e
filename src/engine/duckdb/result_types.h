// The SQL types of a result's columns, as a model's output records them.
#pragma once

#include "engine/duckdb/duck.h"
#include "model/schema/sql_type.h"

sql_type *sql_type_of_logical(duckdb_logical_type type);
// The type in which a result's column is read back from its `stored` one, or NULL if SQL sees the
// stored type as that anyway. One that cannot be read back has an `obstacle`.
sql_type *sql_type_of_column(duckdb_logical_type type, column_type stored);
