// Runs unit tests, and checks against the stored rows. It commits nothing, and records no run.
#pragma once

#include "model/result/test_outcome.h"
#include "run/core/workspace.h"

// `tests` has test_def and `datasets` has dataset_def. Whatever keeps a test or a check from
// running is its own outcome, so this fails only if it is stopped or cannot open the lake.
MUST_USE tarn_error *suite_run(workspace *w, const GPtrArray *tests, const GPtrArray *datasets,
                               test_observer observe, void *context);
// The same for some of one dataset's checks, in a lake of the workspace.
MUST_USE tarn_error *suite_run_checks(workspace *w, lake *l, const dataset_def *dataset,
                                      GPtrArray *checks, test_observer observe, void *context);
