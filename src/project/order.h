// The order in which definitions run: each after those that write what it reads.
#pragma once

#include "project/project.h"

// The same steps in that order, and otherwise as given. A cycle is cut where it closes.
GPtrArray *order_steps(const GPtrArray *steps);
