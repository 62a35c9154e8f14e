// The order in which definitions run: each after those that write what it reads.
#pragma once

#include "project/project.h"

// The same steps in that order, and otherwise as given. A cycle is cut where it closes.
GPtrArray *order_steps(const GPtrArray *steps);

// The same, where each of `in_turn`, which are among them, also comes after those before it there,
// unless one of them needs it.
GPtrArray *order_steps_keeping(const GPtrArray *steps, const GPtrArray *in_turn);

// What writes the step's inputs, and the datasets whose histories it reads. Not the step itself.
GPtrArray *step_input_writers(const step_def *step);
// The first of those that is a key of `among`, or NULL.
const definition *step_find_dependency(const step_def *step, GHashTable *among);

// A warning that names the steps which no pipeline runs, or NULL if there is none.
char *project_describe_loose_steps(const project *p);

// The writers of `read`, which may be NULL. A step that has pipelines is replaced by them.
GPtrArray *order_runs_that_write(const dataset_def *read);

// If `writer`, whose output `reader` reads, itself depends on `reader`: "reader -> ... -> writer ->
// reader", in the direction that rows flow. Else NULL.
char *order_describe_cycle(const definition *reader, const definition *writer);

// The definitions of all syncs, sources, pipelines, projections and histories, each after those
// that write what it reads. The caller frees the array.
GPtrArray *project_run_order(const project *p);
// What to run before `target`, in order, so that all it reads is fresh: syncs and pipelines, or for
// a step syncs and steps.
GPtrArray *project_upstream(const definition *target);
// The same without what only its checks read.
GPtrArray *project_needed(const definition *target);
