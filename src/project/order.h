// The order in which definitions run: each after those that write what it reads.
#pragma once

#include "project/project.h"

// The same steps in that order, and otherwise as given. A cycle is cut where it closes.
GPtrArray *order_steps(const GPtrArray *steps);

// If `writer`, whose output `step` reads, itself depends on `step`: "step -> ... -> writer ->
// step", in the direction that rows flow. Else NULL.
char *order_describe_cycle(const step_def *step, const step_def *writer);
