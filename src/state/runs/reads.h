// When each dataset was last read from its source, whether or not that changed it.
#pragma once

#include "db/db.h"
#include "model/result/run_record.h"
#include "state/database/state.h"

// An object from dataset id to the instant, in microseconds, at which the last run that succeeded
// in reading rows for it began, whether or not they changed it.
MUST_USE tarn_error *state_read_times(state_db *s, json **out);
// The same for one dataset, or 0.
MUST_USE tarn_error *state_read_time(state_db *s, const char *dataset_id, int64_t *instant_us);
MUST_USE tarn_error *state_forget_dataset(state_db *s, const char *dataset_id); // After a drop.
// Moves all that is kept by a dataset's id. Its version counts as not announced yet.
MUST_USE tarn_error *state_rename_dataset(state_db *s, const char *from, const char *to);

// Part of the transaction that stores the end of a run.
MUST_USE tarn_error *reads_put_ending(db *d, const run_record *r);
MUST_USE tarn_error *reads_put(db *d, const char *dataset_id, int64_t instant_us); // If later.
