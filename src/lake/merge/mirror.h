// What is particular to a dataset that mirrors a source's table.
//
// Whoever fills the transaction sets its own columns like any others. The lake only marks rows as
// deleted, and knows which columns do not count when it asks whether a row has changed.
#pragma once

#include "model/batch/batch.h"

// The key of a table that has none: a hash of the row, and its number among equal rows.
#define ROW_KEY_COLUMN "_row_key"

typedef struct {
    // A delete keeps the row's last values and sets DELETED_COLUMN. Otherwise it removes the row.
    bool marks_deletes;
    int64_t synced_at_us; // For the rows that it marks.
    // The "retired" columns: those that the source has dropped. The list ends with NULL, and may be
    // NULL. Upserts have null there, and each row keeps the values that it had.
    const char *const *retired;
} mirror_options;

// The columns of stored rows without their deleted marks and retired values, so that they hash like
// upserts. They borrow their cells, and are only for hashing. The caller frees the array.
batch_column *mirror_neutral_columns(const mirror_options *mirror, const batch *b);
void mirror_mark_row(const mirror_options *mirror, batch *b, size_t row);
