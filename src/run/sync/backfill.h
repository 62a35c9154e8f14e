// Whether a sync can read a range of its cursor again.
#pragma once

#include "project/project.h"
#include "run/core/run_options.h"

// Touches nothing, and passes any run that is no backfill. Whether a value fits the cursor's type
// shows only when it runs.
MUST_USE tarn_error *backfill_check(const definition *d, const run_options *asked);
