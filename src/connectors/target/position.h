// A table's row in POSITIONS_TABLE: who fills it, and which version it holds.
#pragma once

#include "connectors/target/table_target.h"

// Its texts live in the table's memory.
typedef struct {
    const char *project_id, *dataset_id; // NULL if there is no such row.
    export_position at;
    const char *identity; // The table's, when that was sent.
    bool has_rows;
} table_position;

// With `writes`, it makes POSITIONS_TABLE if that is missing.
MUST_USE tarn_error *position_read(const target_table *t, bool writes, table_position *out);
MUST_USE tarn_error *position_forget(const target_table *t);
MUST_USE tarn_error *position_write(const target_table *t, const table_position *p);
// Where tables share their identity: those that were known under `before` have `after` now.
MUST_USE tarn_error *positions_follow(const target_table *t, const char *before, const char *after);
// That shared identity, or else that of POSITIONS_TABLE. NULL if there is no such table.
MUST_USE tarn_error *positions_identity(const target_table *t, const char **out);
