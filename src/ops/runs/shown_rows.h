// Keeps the rows that a failed check shows from a caller who may see the run but not the data.
#pragma once

#include "ops/context.h"

// Whether the caller may view the dataset, and all that the checks after a write to it can read.
bool ops_sees_checks_after_write(const ops_context *ops, const char *dataset_id);
// The same for all of a run's datasets.
bool ops_sees_checked_rows(const ops_context *ops, const run_record *run);
// Else this removes those rows from the record's errors and warnings. Accepts NULL.
void ops_hide_checked_rows(const ops_context *ops, run_record *run);
