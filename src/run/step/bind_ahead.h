// Binds the SQL of several steps before the first of them commits, so that a change which breaks a
// later step is not left half made.
#pragma once

#include "run/core/workspace.h"

// For each of `steps`, which run in that order: the faults of its SQL and its output's checks, or
// NULL. Each is bound to the columns that the earlier ones would leave, unless nothing has changed
// since it last ran. The array owns the errors.
GPtrArray *steps_bind_ahead(workspace *w, lake *l, const step_def *const *steps, size_t count,
                            bool full);
