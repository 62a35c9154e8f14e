// Binds SQL steps without running them, and so learns the columns of outputs that declare none.
#pragma once

#include "project/project.h"
#include "query/query.h"

typedef struct binder binder;

binder *binder_new(lake *l, const char *project_id); // Both are borrowed.
void binder_free(binder *b);                         // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(binder, binder_free)

// From here on it binds as if that dataset had these columns.
void binder_assume(binder *b, const char *dataset_id, const schema *columns);

// From here on it takes it that only `steps`, a borrowed set, are going to run, and under --full if
// `full`. The outputs of the others keep the columns that they have stored.
void binder_expect_only(binder *b, GHashTable *steps, bool full);

// From here on it also binds the steps that run on an engine, by calling that engine.
void binder_call_engines(binder *b);

// A dataset's schema: as declared, as its step would write it, or as a source stored it. Borrowed.
// NULL if that cannot be known, as when its step does not bind.
MUST_USE tarn_error *binder_schema(binder *b, const dataset_def *dataset, const schema **out);
// Binds a SQL step to its inputs and its output. One whose inputs' columns are not known passes.
MUST_USE tarn_error *binder_check_step(binder *b, const step_def *step);
// The columns of its query, or NULL if it does not bind. Borrowed.
const schema *binder_result(binder *b, const step_def *step);
// What that has found the step to write. Borrowed. NULL if it could not be bound.
const schema *binder_output(binder *b, const step_def *step);

// What it would write if nothing were stored. NULL if its inputs' columns are not known.
MUST_USE tarn_error *binder_output_afresh(binder *b, const step_def *step, schema **out);

// What a step with this result writes. `stored` has the columns that it must keep to, or is NULL.
MUST_USE tarn_error *step_output_schema(const lake *l, const step_def *step, const schema *result,
                                        const schema *stored, schema **out);
// Gives a fault of a step's SQL its file and line.
MUST_USE tarn_error *step_place_faults(const step_def *step, tarn_error *faults);
