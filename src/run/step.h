// Steps: SQL or a program, from pinned inputs into a dataset.
#pragma once

#include "run/load.h"

// `pipeline_id` is NULL for a step that runs alone.
MUST_USE tarn_error *step_run(const runner *r, const step_def *step, const char *pipeline_id,
                              run_record *record);
// Binds a SQL step against the declared columns of its inputs and its output, or the stored ones of
// a source's. One that reads a table which no run has stored yet passes.
MUST_USE tarn_error *step_bind(lake *l, const char *project_id, const step_def *step);
// The same, as if one dataset had these columns.
MUST_USE tarn_error *step_bind_with(lake *l, const char *project_id, const step_def *step,
                                    const char *dataset_id, const schema *columns);
