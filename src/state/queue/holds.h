// A "hold" is the lease that limits a definition to one run at a time. A `claim` is a process's
// handle on the hold that it has.
//
// A hold lasts until it is given up, its lease has run out, or its process is known to have died.
// Holds only save work: the lake's fence is what keeps a run from committing twice.
#pragma once

#include "base/clock.h"
#include "db/db.h"
#include "model/result/run_record.h"
#include "state/database/state.h"

#define USUAL_LEASE_US (30 * SECOND_US)

// The right to work on one run. Owns its members.
typedef struct claim {
    char *run_id, *kind, *id, *trigger;
    char *token;     // Tells this claim from any other on the same run.
    char *from, *to; // Of a backfill that was queued. Each may be NULL.
    bool by_event;
    bool is_queued; // Else the run is this process's own, and no worker takes it over.
} claim;

void claim_free(claim *c); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(claim, claim_free)

// Claims `r`, which this process is about to run itself. If another run has the hold, `*out` is
// NULL and `*holder` is that run's id.
MUST_USE tarn_error *queue_claim_here(state_db *s, const run_record *r, claim **out, char **holder);

// Whether a run of that definition is at work.
MUST_USE tarn_error *queue_is_held(state_db *s, const char *kind, const char *id, bool *out);

typedef enum {
    CLAIM_HELD,
    CLAIM_CANCELLED, // Still held, but the run is to stop.
    CLAIM_LOST,      // Or given up.
} claim_status;

MUST_USE tarn_error *queue_check(state_db *s, const claim *c, claim_status *out);
MUST_USE tarn_error *queue_renew(state_db *s, const claim *c, int64_t lease_us);

// What follows does nothing to a queued run whose claim has been lost.

// Stores that a pipeline has begun a step, and holds the step until its end is saved. If another
// run has that hold, it does neither, and `*holder` is that run's id.
MUST_USE tarn_error *queue_claim_step(state_db *s, const claim *c, const run_record *step,
                                      char **holder);
// Stores the run or a step of it, without its steps, over what was stored for its position. A
// record that is running belongs to this process, and reads as failed once that has died.
MUST_USE tarn_error *queue_save(state_db *s, const claim *c, const run_record *r);
// Stores the run's end with its events, and gives up the hold, all at once. A queued run that was
// stopped, though nobody cancelled it, goes back in the queue instead.
MUST_USE tarn_error *queue_finish(state_db *s, const claim *c, const run_record *r);
// The same for a run that cannot tell of its own end. If the lake shows that it has committed, it
// has succeeded all the same.
MUST_USE tarn_error *queue_fail(state_db *s, const claim *c, const tarn_error *why);
// Gives up the hold on a run whose process has died, so that it is taken over.
MUST_USE tarn_error *queue_release(state_db *s, const claim *c);

// For the queue's own transactions.
claim *claim_new(const char *run_id, const char *kind, const char *id, const char *trigger);
// `cells` are a hold's owner and the end of its lease, or nulls where there is no hold.
bool hold_is_alive(const db_value *cells, int64_t now_us);
MUST_USE tarn_error *holds_put(db *d, const state_db *s, const claim *c, int64_t lease_us);
MUST_USE tarn_error *holds_have_run(db *d, const char *run_id, bool *out); // In a live hold.
