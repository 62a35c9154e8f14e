// Finds the models that a change of definitions touches.
#pragma once

#include "run/plan/model.h"
#include "run/plan/plan.h"

// An array that owns its planned_models, each after those that it reads. `l` is the lake itself.
MUST_USE tarn_error *plan_choose(const project *p, lake *l, const plan_request *request,
                                 GPtrArray **out);
