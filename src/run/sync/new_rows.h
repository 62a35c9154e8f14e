// Holds back the rows that an append reads again, and passes on those that repeat nothing.
//
// A row repeats one that is stored, or one that the sync's next run will bring. Equal rows are
// matched one for one. With a key, only that counts, and the stored rows are left to a merge.
#pragma once

#include "lake/table/table.h"
#include "model/batch/sink.h"

typedef struct new_rows new_rows;

// `stored` and `sink` must outlive it.
new_rows *new_rows_open(lake *l, const table *stored, batch_sink *sink);
void new_rows_free(new_rows *n); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(new_rows, new_rows_free)

// These are borrowed. Refused rows go from the first straight to the sink.
batch_sink *new_rows_of_range(new_rows *n);
batch_sink *new_rows_of_next_run(new_rows *n);

MUST_USE tarn_error *new_rows_pass_on(new_rows *n);
