// Tells what the project's definitions would do to the stored models, by building those that they
// touch on a branch that is then thrown away. It only reads the lake, and never opens its state.
#pragma once

#include "run/core/workspace.h"

// All is borrowed.
typedef struct {
    // Of step_def: only their edits count, and those of the steps that they read. NULL for all.
    const GPtrArray *steps;
    bool programs;
    int64_t timeout_us;                                   // 0 for none.
    void (*on_build)(void *context, const char *step_id); // May be NULL.
    void *context;
} plan_request;

// An array with a record for each model, as `tarn plan --json` prints them. A model that breaks is
// no failure of this call. Warnings go to the job of the workspace's lake.
MUST_USE tarn_error *plan_run(workspace *w, const plan_request *request, json **out);
