// The health of each definition that has runs: its last run, its next tick, and whether it is
// failing, stale or paused.
#pragma once

#include "model/result/run_record.h"
#include "project/project.h"
#include "run/step/survey.h"
#include "state/database/state.h"
#include "state/queue/followers.h"

// Instants are 0 where there is none.
typedef struct {
    const definition *definition; // Borrowed from the project.
    run_record *last_run;         // The newest that has ended, or NULL.
    bool running, queued;
    bool paused;
    bool failed; // Its last run did, leaving aside those that were cancelled. Or its follower has a
                 // trouble.
    bool stale;
    int64_t succeeded_us;
    int64_t next_tick_us;
    follower_status follower; // Only for a source.
    int64_t lag_us; // Negative unless it is, or is to be, followed and has caught up once.
    json *outdated; // The ids of its steps that are, each with the reason. NULL until it is asked.
} definition_health;

void definition_health_free(definition_health *status); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(definition_health, definition_health_free)

MUST_USE tarn_error *health_read(state_db *s, const definition *d, definition_health **out);
// An array of definition_health, for all of them.
MUST_USE tarn_error *health_read_all(state_db *s, const project *p, GPtrArray **out);
// Fills in `outdated`, which takes reading the lake.
void health_find_outdated(definition_health *status, survey *steps);
json *health_to_json(const definition_health *status);
