// Requests for runs: adds and removes the rows of the table `queue`.
#pragma once

#include "db/db.h"
#include "model/cursor_range.h"
#include "state/database/state.h"

typedef struct {
    const char *kind, *id;
    const char *dataset; // That it writes, for its record. May be NULL.
    const char *trigger;
    // As in run_options.
    bool by_event;
    cursor_range range;
} queue_request;

// Queues a run, which the history shows from now on. If one for the same work has not started yet,
// the request joins it. `run_id` may be NULL.
MUST_USE tarn_error *queue_add(state_db *s, const queue_request *request, char **run_id);

// The same within a transaction.
MUST_USE tarn_error *queue_put(db *d, const queue_request *request, char **run_id);

// Removes a run that has ended from the queue, with its holds and any request to cancel it.
MUST_USE tarn_error *queue_forget(db *d, const char *run_id);
