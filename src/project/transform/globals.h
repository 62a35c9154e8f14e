// Reads `vars` and `macros`. Unlike sections they have no folders, so that a project may keep
// other things in folders of those names.
#pragma once

#include "project/builder.h"
#include "project/files/variables.h"

// From PROJECT_FILE's mapping, which may be NULL, and then a program's. Of two that give a variable
// a default, the later wins.
void globals_read(project *p, variables *v, const GPtrArray *roots);
// Faults a step that has an engine and uses one of the variables, which only DuckDB is given.
void globals_check_remote_step(const project *p, const step_def *step, tarn_error **faults);
