// A unit test's value for a column whose SQL type is kept.
//
// SQL reads stored lists, structs and maps leniently: it passes over an unknown field, and takes a
// number that it cannot read for null. A test must not pass or fail for such a reason, so its
// values are held to the type here.
#pragma once

#include "base/options.h"
#include "model/schema/sql_type.h"

// The JSON that SQL reads as this value of `t`. A fault has the place of the part that is none.
// Times, UUIDs and other texts that only DuckDB reads are taken as written.
MUST_USE tarn_error *typed_cell_read(const sql_type *t, const options *cell, json **out);
