// What a caller may ask of one run.
#pragma once

#include "model/cursor_range.h"
#include "model/result/version.h"

// Zeroed, or NULL, for an ordinary run.
typedef struct {
    bool full, allow_shrink;
    bool force; // Runs a step that is up to date. So do `full` and `dry_run`.
    bool dry_run;
    bool programs; // A branch may run program steps.
    // For a plan, which makes the checks afterwards: none of them stops the commit.
    bool defers_checks;
    cursor_range range;       // For a sync: makes the run a backfill.
    bool follow;              // For a source: see run/follow/follow.h.
    const char *table;        // The only one that a source reads. May be NULL.
    bool expects_version;     // Not for a pipeline.
    int64_t expected_version; // May be NO_VERSION.
    const char *trigger;      // "manual" if NULL.
    // Only events asked for it, so an append step is skipped if its inputs have not changed.
    bool by_event;
    // A worker's, whose run this is to be. Without one, it waits until no other run of the
    // definition is at work.
    const struct claim *claim;
} run_options;
