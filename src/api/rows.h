// Rows on their way out to a program, from a query or a dataset.
#pragma once

#include "api/api.h"

const schema *rows_schema(const tarn_rows *rows); // Its names are distinct.
// The rows that are left of the current batch, or else the next batch. NULL at the end.
MUST_USE tarn_error *rows_next_batch(tarn_rows *rows, batch **out);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tarn_rows, tarn_rows_free)
