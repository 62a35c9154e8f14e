// When checks run. A dataset's writer comes after the writers of what it is compared with. Where
// one of those is a step that needs the dataset first, or that a pipeline lists later, the check
// waits for that step.
#pragma once

#include "project/quality/checks.h"

// After checks_read(), and before any pipeline is built. It also finds the late checks.
void checks_order_steps(project *p);
// Call it once all is built. It orders syncs and sources.
void checks_order_loads(project *p);

// Where a write stands. Zeroed for one that is no step.
typedef struct {
    const step_def *step;
    const pipeline_def *pipeline; // The one at work. May be NULL.
} check_place;

// The step that a check waits for when its dataset is written there, or NULL if it runs at once.
const step_def *check_awaited_step(const check_def *check, check_place at);
// Whether the step there is the one that a check of another dataset has waited for.
bool check_follows_step(const check_def *check, check_place at);
