// The table `runs`: a row for each run, and one for each of its steps or tables.
#pragma once

#include "db/db.h"
#include "model/result/run_record.h"
#include "state/database/state.h"

#define RUN_COLUMNS                                                                                \
    "run_id, place, id, kind, started_by, dataset, status, owner, started_at, finished_at, "       \
    "rows_read, inserted, updated, deleted, rejected, version, new_version, warnings, error, "     \
    "up_to_date, cause"
#define SELECT_RUNS "select " RUN_COLUMNS " from runs "

// A row handler for SELECT_RUNS, which adds to an array of run_record.
tarn_error *runs_collect(void *records, const db_value *cells);

// Writes the record's row, and nothing else. A record that has ended goes through runs_store().
MUST_USE tarn_error *runs_put(db *d, const run_record *r, const char *owner);
// These add to an array of run_record, with a run's steps before the run itself.
MUST_USE tarn_error *runs_list_open_parts(db *d, const char *run_id, GPtrArray *records);
MUST_USE tarn_error *runs_list_at_work(db *d, const char *owner, GPtrArray *records);

// Stores how many rows a run, or its step at that position, has read so far. Leaves one that ended.
MUST_USE tarn_error *state_save_progress(state_db *s, const char *run_id, int position,
                                         int64_t rows);
