// The order in which definitions run: each after those that write what it reads.
#pragma once

#include "project/project.h"

// The same steps in that order, and otherwise as given. A cycle is cut where it closes.
GPtrArray *order_steps(const GPtrArray *steps);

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
