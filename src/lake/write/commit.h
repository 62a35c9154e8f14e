// The commit protocol: from a draft of the next state to the next log entry.
//
// Each attempt plans against the newest entry, makes its files durable under new names, and then
// puts the following entry if it is absent. So a commit never brings a file that upkeep could have
// listed as an orphan before that entry, and no clock is trusted for safety. prepared.h has the one
// exception.
#pragma once

#include "lake/write/draft.h"
#include "lake/write/txn.h"

// Sets `*writes` unless there is nothing to commit.
typedef tarn_error *(*commit_plan)(void *context, draft *d, bool *writes);

typedef struct {
    lake *lake;
    const char *dataset_id;
    producer producer;       // With a run id that has not committed yet.
    const commit_lock *lock; // May be NULL.
    bool repairs; // It replaces whatever another engine did to the rows, and goes on past damage.
    bool dry_run; // Its plan writes nothing, so the commit adds none of its own either.
    bool renames; // It may commit to a dataset that a rename has sealed.
    int attempts; // If other writers come first. 0 for three.
    // Set if a failure leaves open whether the entry was put. May be NULL.
    bool *may_have_committed;
    commit_plan plan;
    // May be NULL. Can still stop the commit once its files are there for others to list.
    tarn_error *(*confirm)(void *context);
    void *context;
} commit_request;

// The newest state, with the files that the log names: what a plan starts from.
MUST_USE tarn_error *commit_open_base(const commit_request *request, table **out);

// Plans and commits. `*version` is the current one afterwards.
MUST_USE tarn_error *commit_run(const commit_request *request, int64_t *version, bool *is_new);
