// Finds the merge steps over `changes: true` whose output would keep, or lose, the wrong rows when
// rows of the input are deleted.
#pragma once

#include "project/project.h"

// Warns of what the step's definition shows for one of its inputs. The columns of that and of the
// output are NULL where they are not known.
void step_warn_of_deletes(job *j, const project *p, const step_def *step, const step_input *input,
                          const schema *input_columns, const schema *output_columns);
