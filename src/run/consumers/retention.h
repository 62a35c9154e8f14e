// What upkeep keeps of a table: what the project's retention says, and the versions at which the
// consumers of its changes stand.
#pragma once

#include "lake/upkeep/upkeep.h"
#include "project/project.h"
#include "state/database/state.h"

// A project's consumers: their definitions, and the state that tells which are running.
typedef struct {
    const project *project;
    state_db *state;
} consumers;

// The request borrows from all the arguments. `lock` may be NULL.
upkeep_request upkeep_request_for(const consumers *all, lake *l, const char *table_id,
                                  const commit_lock *lock);
// Flushes the dataset if its tail is due, by its own `flush_after`, and logs that.
MUST_USE tarn_error *dataset_flush_if_due(const consumers *all, lake *l, const char *dataset_id,
                                          const commit_lock *lock);
