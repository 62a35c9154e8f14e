// Copies a pinned version into a temporary Delta table, for an engine without time travel.
#pragma once

#include "lake/table/table.h"

// Makes one under the lake's `folder`, from copies of the files of `t`, which may be NULL for no
// rows. Timestamps are declared without a zone, since Trino rounds the others to milliseconds.
MUST_USE tarn_error *scratch_table_write(lake *l, const char *folder, const table *t,
                                         const schema *columns);
// The same, from the rows of a batch, which it takes.
MUST_USE tarn_error *scratch_table_write_rows(lake *l, const char *folder, batch *rows);
