// What the project's definitions would do to the stored models.
#pragma once

#include "ops/context.h"
#include "run/plan/plan.h"

// `ids` stand for the request's `steps`; with none, all count. A local caller may give selectors,
// pipelines and datasets, and a remote one the ids of steps. Gives the records of the steps that
// the caller may plan, without the rows, values and names that it may not view.
MUST_USE tarn_error *ops_plan(ops_context *ops, const GPtrArray *ids, plan_request request,
                              json **out);
