// Keeps DuckDB from altering the values and names in a Parquet file.
//
// Its reader turns decimals of over 38 digits into floats, drops the nanoseconds of zoned and INT96
// timestamps and of zoned times, does not check times, and renames fields whose names are empty or
// differ only in case. It has no option against any of that. So it is given a footer in which such
// fields are plain bytes or integers ("raw"), and the shapes of its result are then given back
// their meaning and names.
//
// It also ignores most logical types unless the older "converted" type stands beside them, and so
// would read the decimal 1.10 as 110. The new footer adds those that are missing.
#pragma once

#include "engine/parquet/format/footer.h"

struct shape;

// The bytes to put in place of the footer's. `*out` is NULL if DuckDB can read the file as it is.
MUST_USE tarn_error *raw_fields_rewrite_footer(const footer *f, GByteArray **out);

// A shape_editor for the result of reading all columns. The shapes borrow the footer's names.
MUST_USE tarn_error *raw_fields_restore_shapes(const void *f, struct shape *columns, size_t count);
