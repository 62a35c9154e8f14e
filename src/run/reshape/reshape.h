// Makes a stored dataset fit its definition, in one new version.
#pragma once

#include "run/core/load.h"

typedef struct {
    const char *dataset_id;
    const char *const *usings; // Each is `COLUMN = EXPRESSION`. Ends with NULL.
    bool dry_run;
} reshape_request;

// As run_perform(). A request that is wrong starts no run.
MUST_USE tarn_error *run_reshape(workspace *w, const reshape_request *request, const char *trigger,
                                 run_record **out);
// The work of that run.
MUST_USE tarn_error *reshape_dataset(const runner *r, const reshape_request *request,
                                     run_record *record);
