// Reads the deletes that a dataset with a sequence remembers.
#pragma once

#include "lake/table/table.h"

int64_t table_tombstone_count(const table *t);
// A table with a row for each, in the columns of the key and the sequence.
MUST_USE tarn_error *table_open_tombstones(const table *t, table **out);
