// A unit test's definition: rows for a SQL step's inputs, and the rows that it must make of them.
#pragma once

#include "project/project.h"

// Rows are a list of mappings, whose keys are not yet known to be columns.
typedef struct {
    definition def;
    const step_def *step;
    const options **given; // The rows of each of the step's inputs. NULL for one that is left out.
    const options *expect;
} test_def;
