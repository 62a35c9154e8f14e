// A model with `incremental: true`: brings its output up to date from the changes of its inputs.
#pragma once

#include "project/project.h"
#include "query/query.h"

// A SQL step whose query is bound, and has not run. All is borrowed.
typedef struct {
    const project *project;
    const step_def *step;
    const query_input *inputs;
    sql_query *query;
    const schema *columns; // That its output is to have.
} bound_model;

typedef struct incremental_step incremental_step;

// Computes the rows of `output` that may have changed. That must be just what the model made of the
// input versions that its record names. A failure says why the model is to be run in full, for
// which the query must be opened anew. All of `model` must outlive the result.
MUST_USE tarn_error *incremental_step_compute(const bound_model *model, const table *output,
                                              incremental_step **out);
MUST_USE tarn_error *incremental_step_load(incremental_step *s, batch_sink *sink); // Of a merge.
void incremental_step_free(incremental_step *s);                                   // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(incremental_step, incremental_step_free)

// How the model is kept, for `check`; its inputs need no rows. An object of:
//
//   by        the columns of its key by which rows are computed again, or null if all always are
//   obstacle  with that null, the construct that stands in the way
//   rebuilds  from the id of each input whose changes still cost a full run, to the construct
MUST_USE tarn_error *incremental_step_explain(engine *e, const bound_model *model, json **out);
