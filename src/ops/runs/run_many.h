// Runs several definitions in this process, each after what it reads. After a failure it goes on
// with whatever does not depend on that.
#pragma once

#include "ops/context.h"
#include "run/core/run_options.h"

typedef struct {
    // Or selectors: see project/transform/selector.h.
    const GPtrArray *ids; // If it is empty, every sync, source, pipeline and projection.
    bool upstream;        // First run whatever writes what they read.
    bool downstream;      // Then run whatever their events start.
    run_options options;  // For those that are named. The others take only `dry_run`.
} run_selection;

// All are needed. What they are given is borrowed, but for the fault.
typedef struct {
    void *context;
    // For all that are selected before the first runs, and for a downstream one before it does.
    void (*on_planned)(void *context, const definition *d);
    void (*on_ended)(void *context, const run_record *record);
    void (*on_skipped)(void *context, const definition *d, const char *reason);
    void (*on_paused)(void *context, const definition *d); // A downstream one, which is left out.
    void (*on_fault)(void *context, tarn_error *fault);    // One that does not end the rest.
} run_observer;

// Returns an error if the selection is wrong, or if it is cancelled between two runs.
MUST_USE tarn_error *ops_run_many(ops_context *ops, const run_selection *selection,
                                  const run_observer *observer);
