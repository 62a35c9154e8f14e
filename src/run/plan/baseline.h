// Chooses the versions that a plan builds on, so that what differs is the edit's doing: each model
// reads what its stored version was made from. Where it cannot, the model gets a note.
#pragma once

#include "run/plan/model.h"

// Fills the `pins` of each of `models`, as plan_choose() gives them, and may replace its `stored`
// by an older version. `l` is the lake itself.
MUST_USE tarn_error *plan_pin(lake *l, const GPtrArray *models);
