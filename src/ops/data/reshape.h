// Giving a stored dataset another shape, or another id.
//
// Both run in the caller's process. As in ops/runs/start.h, they return an error only if the run
// could not start, and the record tells how it ended.
#pragma once

#include "ops/context.h"

// Each of `usings` is `COLUMN = EXPRESSION`; the list ends with NULL.
MUST_USE tarn_error *ops_reshape(ops_context *ops, const char *id, const char *const *usings,
                                 bool dry_run, run_record **out);
MUST_USE tarn_error *ops_rename(ops_context *ops, const char *from, const char *to,
                                run_record **out);
