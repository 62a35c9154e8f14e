// What all runners share: reading rows into one transaction, checking them and committing, within
// a time limit and with retries.
#pragma once

#include "lake/records/cut_pins.h"
#include "project/quality/check_order.h"
#include "run/core/run_options.h"
#include "run/core/workspace.h"

// What a run works with. A pipeline's steps share one.
typedef struct {
    workspace *workspace;
    lake *lake;
    const commit_lock *lock;
    run_options options;
    connector_context host;
    cut_pins *cuts; // At which it reads followed sources. NULL for the last, at each read.
} runner;

connector_context load_host(const workspace *w, const lake *l);

// Called once for each attempt, after its transaction has begun.
typedef tarn_error *(*load_reader)(void *context, batch_sink *sink, checkpoint *position);

typedef struct {
    const dataset_def *into;
    write_policy policy;
    check_place place;
    // As in txn_options.
    const json *inputs;
    json *const *provenance; // Where `prepare` leaves it. May be NULL.
    checkpoint_type checkpoint;
    const json *binding;
    bool empty_makes_version;
    const mirror_options *mirror;
    pending_use pending;
    const char *recipe;
    const GPtrArray *taken_ids;
    conflict_observer conflicts;
    commit_of_series series;
    // On a branch that has not written the dataset, it starts from no rows. Else from a copy.
    bool starts_empty;
    bool writes_history; // Else a dataset that is one is refused.
    bool leaves_flush;   // To the caller. Else a write to a tail flushes it if that is due.

    // Called before each transaction, with the dataset that it starts from. If it sets `*needless`,
    // the run succeeds without reading. If `into` has no schema, it lends one. It may change
    // `policy.mode`. May be NULL.
    tarn_error *(*prepare)(void *context, const table *start, bool *needless,
                           const schema **columns);
    load_reader read;
    tarn_error *(*after_read)(void *context, txn *t); // If that succeeded. May be NULL.
    staged_check guard; // Comes before the dataset's checks. May be NULL.
    void *context;
} load;

// Fills in `record->result`, also after a failure.
MUST_USE tarn_error *load_run(const runner *r, const load *l, run_record *record);

// Asks the lake whether the run has committed, and brings the version in its result up to date.
MUST_USE tarn_error *load_find_commit(lake *l, run_record *record, bool *committed);

// Tries again after a transient fault, with growing pauses.
MUST_USE tarn_error *load_retry(job *j, int retries, tarn_error *(*work)(void *context),
                                void *context);
