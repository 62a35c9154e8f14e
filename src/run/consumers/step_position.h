// Where a step stands in the changes of an input.
//
// That is the version which its last commit read. But a run that only adds to the output, and does
// not read that input's changes, may have passed some over. It leaves the position where it was.
#pragma once

#include "lake/table/table.h"
#include "project/project.h"
#include "query/query.h"

typedef struct {
    int64_t version;      // NO_VERSION if it has read none.
    const char *table_id; // The input's table_identity() then. Borrowed; NULL if not recorded.
    bool was_left_behind; // A later run has read the input in another way, or not at all.
    const char *input_id; // The id that the input had then. Borrowed.
} step_position;

// `output` is the step's dataset. `input` may be NULL.
step_position step_position_find(const step_def *step, const table *output, const char *input_id,
                                 const table *input);
// Whether `input`, which may be NULL, has been reshaped since.
bool step_position_precedes_reshape(const table *input, step_position since);
// Adds the positions that a commit from `inputs` leaves to its provenance. With `rebuilds`, it
// replaces all rows of `output`.
void step_positions_record(const step_def *step, const query_input *inputs, const json *versions,
                           const table *output, bool rebuilds, json *provenance);
