// DuckDB's vectors to the columns of a batch.
#pragma once

#include "engine/shape.h"

// Fills one column of the batch, whose count is set, from a vector that needs no further cast.
MUST_USE tarn_error *vector_to_column(job *j, duckdb_vector vector, const shape *s, batch *b,
                                      size_t column_index);
