// The history of runs as users read it, and its pruning. Each call first recovers the runs of dead
// processes, so that none is shown as running.
#pragma once

#include "model/result/run_record.h"
#include "state/database/state.h"

// The newest runs first, with their steps: an array of run_record. With an `id`, those of that
// definition, which may be a step that ran within a pipeline. A negative `limit` is none.
MUST_USE tarn_error *state_list_runs(state_db *s, const char *id, int64_t limit, GPtrArray **out);
// A definition's open runs, the last that has ended, and the last that succeeded or failed. The
// newest comes first.
MUST_USE tarn_error *state_list_latest_runs(state_db *s, const char *kind, const char *id,
                                            GPtrArray **out);
// A place in the order of runs.
typedef struct {
    int64_t started_us;
    const char *run_id;
} run_position;
// Those that come after `from`, newest first. `id` may be NULL, and names no step.
MUST_USE tarn_error *state_list_runs_before(state_db *s, const char *id, run_position from,
                                            int64_t limit, GPtrArray **out);
// `*out` is NULL if there is no such run.
MUST_USE tarn_error *state_find_run(state_db *s, const char *run_id, run_record **out);

// Removes the runs that ended before that instant, with their logs, and counts them.
MUST_USE tarn_error *state_prune_runs(state_db *s, int64_t before_us, bool dry_run, int64_t *count);
// Of a definition's runs that events started, keeps the newest `kept` that succeeded without a
// rejected row, and as many of the others that have ended.
MUST_USE tarn_error *state_thin_runs(state_db *s, const char *kind, const char *id, int64_t kept);
