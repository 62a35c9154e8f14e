// For project_finish(): what a sync's definition can only be given later.
#pragma once

#include "project/project.h"

// Links each `for_each` to its dataset. That may be a source's or a history, so those come first.
void syncs_link_parents(project *p);
