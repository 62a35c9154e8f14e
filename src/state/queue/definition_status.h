// What is remembered of a definition apart from its runs: its ticks, its last success, a pause.
#pragma once

#include "model/result/run_record.h"
#include "state/queue/requests.h"

// Instants are 0 where there is none.
typedef struct {
    int64_t first_seen_us; // By a scheduler, or else by its first run.
    int64_t succeeded_us;
    int64_t ticked_us; // Every tick up to here has been fired.
    bool paused;
} definition_status;

MUST_USE tarn_error *definition_status_read(state_db *s, const char *kind, const char *id,
                                            definition_status *out);

// What has never succeeded counts from when it was first seen. A limit of 0 is none.
bool definition_status_is_stale(const definition_status *known, int64_t limit_us, int64_t now_us);

// Called when a scheduler begins to watch a definition. `timetable` describes its ticks: if that
// has changed, they count from `now_us`. With `runs_when_new`, a definition that has never been
// seen is queued.
MUST_USE tarn_error *definition_status_watch(state_db *s, const queue_request *work,
                                             const char *timetable, bool runs_when_new,
                                             int64_t now_us, definition_status *out);
// Queues the work for the tick at `due_us` and any others up to `now_us`, unless another scheduler
// has done so.
MUST_USE tarn_error *definition_status_tick(state_db *s, const queue_request *work, int64_t due_us,
                                            int64_t now_us, definition_status *out);

// While it is paused, ticks and events queue nothing. If any came, resuming queues one run.
MUST_USE tarn_error *definition_status_pause(state_db *s, const char *kind, const char *id);
MUST_USE tarn_error *definition_status_resume(state_db *s, const queue_request *work, bool *queued);

// These are parts of other files' transactions.
MUST_USE tarn_error *definition_status_put_ending(db *d, const run_record *r);
// With 0 for `at_us`, it only notes that the definition has been seen.
MUST_USE tarn_error *definition_status_put_success(db *d, const run_record *r, int64_t at_us);
// As queue_put(), but while the work is paused the request is kept for when it is resumed.
MUST_USE tarn_error *definition_status_queue(db *d, const queue_request *work);
