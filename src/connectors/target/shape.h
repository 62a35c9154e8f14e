// Compares a target's table with the dataset, and makes it fit.
#pragma once

#include "connectors/target/table_target.h"

// Sets `exists`, `is_own`, `identity` and `comment`.
MUST_USE tarn_error *shape_find_table(target_table *t);
// The same, and all else that says how it was found.
MUST_USE tarn_error *shape_describe(target_table *t);
// Whether it takes the dataset's rows once columns are added.
bool shape_fits(const target_table *t);
// TARN_REFUSED for a name that the database would cut short.
MUST_USE tarn_error *shape_check_names(const target_table *t);
// Sets those that the dataset has and the table has not. Others stay.
MUST_USE tarn_error *shape_set_comments(const target_table *t, bool is_rebuilt);
