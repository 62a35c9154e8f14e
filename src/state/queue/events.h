// Events, such as a new version or a failed run, that the scheduler has not yet acted on.
//
// A run's events are stored with its end. An event that is raised again before it is dispatched
// takes the place of the earlier one, so they do not pile up while no scheduler runs.
#pragma once

#include "model/result/run_record.h"
#include "state/queue/requests.h"

typedef enum {
    EVENT_UPDATED, // This and those of checks are of the kind "dataset", the others of a run's
                   // kind.
    EVENT_SUCCEEDED,
    EVENT_FAILED,
    EVENT_REJECTED, // A run quarantined rows.
    EVENT_ACCEPTED, // A run read rows, and quarantined none.
    EVENT_SCHEMA_CHANGED,
    EVENT_CHECK_WARNED,
    EVENT_CHECKS_PASSED, // A run made a version, and no check warned.
} event_type;

typedef struct {
    event_type type;
    const char *kind, *id;
    const char *run_id; // May be NULL.
    const char *detail; // Words for an alert. May be NULL.
    // The ids of the definitions that have already run for it, each between spaces. May be NULL.
    const char *served;
    bool is_over; // It tells of a trouble whose end follows in the same dispatch.
} event;

MUST_USE tarn_error *events_raise(state_db *s, const event *e);

// The version of a dataset that was last announced, or NO_VERSION.
MUST_USE tarn_error *events_announced(state_db *s, const char *dataset_id, int64_t *version);
// Announces the version that the lake had after `announced` was read, unless another announcement
// has come between. This makes up for a writer that died right after its commit.
MUST_USE tarn_error *events_announce(state_db *s, const char *dataset_id, int64_t announced,
                                     int64_t version);

// The transaction in which events are dispatched: what is done through it happens exactly once.
typedef struct {
    db *db;
} event_dispatch;

// Hands over all events, oldest first, and removes them. The handler must not use `s`.
typedef tarn_error *(*event_handler)(void *context, event_dispatch *to, const event *e);
MUST_USE tarn_error *events_dispatch(state_db *s, event_handler handler, void *context);
// As queue_add(), but for what is paused the request is kept until it is resumed.
MUST_USE tarn_error *dispatch_queue_run(event_dispatch *to, const queue_request *request);

// Marks the events from before `r` started as served for its definition, so they start no other run
// of it.
MUST_USE tarn_error *events_mark_served(state_db *s, const run_record *r);

// Raises the events of a run that has ended, in the transaction that stores its end.
MUST_USE tarn_error *events_put_ending(db *d, const run_record *r);
// Parts of that, for a run that has no end.
MUST_USE tarn_error *events_put_of_dataset(db *d, const run_record *r); // Its version and checks.
MUST_USE tarn_error *events_put_version(db *d, const char *dataset_id, int64_t version,
                                        const char *run_id);
MUST_USE tarn_error *events_put_of_run(db *d, const run_record *r, event_type type,
                                       const char *detail);
