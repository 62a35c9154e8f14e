// Warns where SQL will not see a model's column in the type that its query gives.
#pragma once

#include "project/project.h"

// Of columns that keep a wider type, for the rows that a merge or append model has stored.
// `result` has the query's columns, and `output` is what step_output_schema() makes of them.
void warn_of_wider_types(job *j, const project *p, const step_def *step, const schema *result,
                         const schema *output);
// Of lists, structs and maps that a SQL step reads as JSON, since their types are not kept.
void warn_of_nested_types(job *j, const project *p, const step_def *step, const schema *result);
