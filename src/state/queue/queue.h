// Hands queued runs to workers, and cancels runs.
//
// Work is named by its run's kind and id, such as "sync" and "sync-orders".
#pragma once

#include "state/queue/holds.h"
#include "state/queue/requests.h"

enum {
    MOST_TAKEOVERS = 5
};

// A run that waits is cancelled at once, and one at work stops within seconds. `*was_open` is false
// if it has ended, or does not exist.
MUST_USE tarn_error *queue_cancel(state_db *s, const char *run_id, bool *was_open);

// Claims the oldest run of one of `kinds` (which end with NULL) that nothing holds back, or gives
// NULL. A run that is taken over keeps its id. Each takeover but the first comes after a pause,
// and after MOST_TAKEOVERS the run fails instead. Here a follower is of the kind FOLLOW_TRIGGER.
MUST_USE tarn_error *queue_claim(state_db *s, const char *const *kinds, int64_t lease_us,
                                 claim **out);
// A worker's claim, for the process that does the work. NULL if it has been lost.
MUST_USE tarn_error *queue_find_claim(state_db *s, const char *token, claim **out);
