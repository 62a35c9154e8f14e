// The rows that a unit test spells out, as batches and as a table.
//
// In all of these `rows` is a list of mappings, or NULL for none. A value is read as a cell of a
// CSV file would be, in its column's type, and then in its SQL type if it has one. Names match
// without regard to case.
#pragma once

#include "base/options.h"
#include "engine/duckdb/version_files.h"
#include "lake/table/lake.h"
#include "model/batch/batch.h"

// The columns of `s`, with none required and no key.
schema *fixture_loosen(const schema *s);
// Those of its columns that any row names, likewise. TARN_INVALID for a name that it lacks.
MUST_USE tarn_error *fixture_pick_columns(const options *rows, const schema *s, schema **out);
// For an input whose columns are not known: those that the rows name, in types that hold their
// values. NULL if they name none.
schema *fixture_infer_columns(const options *rows);

// `s` is from one of the above. What a row leaves out is null, but a DELETED_COLUMN is false.
MUST_USE tarn_error *fixture_read(lake *l, const options *rows, const schema *s,
                                  batch_handler handle, void *context);
// The same into a scratch file of the lake's job.
MUST_USE tarn_error *fixture_write(lake *l, const options *rows, const schema *s,
                                   version_files **out);
