// Whether a step is built again, unasked, after a reshape of an input; and what that may not cost.
#pragma once

#include "run/step/step_inputs.h"

// True if the step cannot tell its input's changes from the reshape, or if its query now gives
// columns that `output` does not have.
MUST_USE tarn_error *reshape_forces_rebuild(const step_inputs *in, const table *output, bool *out);

// TARN_REFUSED if the rebuilt rows lack one of `output`. A merge's rows are known by their keys,
// and an append's by all their values, as far as those columns have kept their names and types.
MUST_USE tarn_error *rebuild_check_keeps_rows(const step_def *step, const table *output,
                                              const schema *columns, const version_files *rebuilt);
