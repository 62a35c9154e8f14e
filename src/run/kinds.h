// The kinds of run that have a definition or are queued, as one table.
//
// A new kind is a folder beside run/sync, and one row in kinds.c. The command, workers, the
// scheduler and the grants all go by that row.
#pragma once

#include "project/role.h"
#include "run/core/perform.h"

typedef enum {
    WORKER_SYNC,
    WORKER_PIPELINE,
    WORKER_PROJECTION,
    WORKER_KINDS,
} worker_kind;

typedef struct {
    const char *name;           // As in a run's record.
    definition_kind defined_as; // DEFINITION_KINDS if no definition stands behind it.
    worker_kind worker;      // Which takes it from the queue. WORKER_KINDS if it is never queued.
    const grant_kind *grant; // That starts, pauses and cancels it. NULL if only admin may.
    // Its subject is the definition. It may be called again for one run, if its process dies.
    run_body run;
    // The rest may be NULL.
    const dataset_def *(*writes)(const definition *d); // Where each run has one dataset.
    tarn_error *(*check_options)(const definition *d, const run_options *asked);
    const char *without_version; // The hint, if --expect-version does not fit it.
    const char *if_undefined;    // The hint, if a queued run's definition is gone.
} run_kind;

extern const run_kind run_kinds[];               // Ends with a NULL name.
const run_kind *run_kind_find(const char *name); // NULL if there is none.

// These return as run_perform() does. `asked` may be NULL.
// Runs the sync, the source, the pipeline, the projection, the history or else the step that has
// this id.
MUST_USE tarn_error *run_definition(workspace *w, const char *id, const run_options *asked,
                                    run_record **out);
// Does the queued run that a worker has claimed.
MUST_USE tarn_error *run_claimed(workspace *w, const claim *c, run_record **out);

// The request to queue a run of `d`. It borrows from both arguments.
queue_request run_request(const definition *d, const char *trigger);
