// A step's inputs for one attempt: each pinned at a version, or narrowed to its changes.
#pragma once

#include "lake/history/changed_input.h"
#include "run/core/load.h"

typedef struct {
    table *table;    // NULL where it is to read as empty.
    schema *columns; // What it would have, if it has none stored or declares more. May be NULL.
    changed_input changes;
    bool is_plain; // Other engines find its version in the Delta table.
} pinned_input;

typedef struct {
    const runner *runner;
    const step_def *step;
    pinned_input *inputs;   // One for each of the step's.
    query_input *for_query; // The same, as a query takes them.
    json *versions;         // As in version_info.
    // The id of an input that was reshaped since the step's last commit, or NULL. Borrowed.
    const char *reshaped;
    bool needs_rebuild; // What else changed in that input cannot be told from the reshape.
} step_inputs;

step_inputs step_inputs_new(const runner *r, const step_def *step);
void step_inputs_clear(step_inputs *in);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(step_inputs, step_inputs_clear)

// `output` is the table that the transaction starts from, and must have been opened first.
// Otherwise another run of the step could commit in between without being noticed, and this one
// overwrite its rows from older inputs.
MUST_USE tarn_error *step_inputs_pin(step_inputs *in, const table *output);
// Whether the step's last commit was made from these same versions.
MUST_USE tarn_error *step_inputs_were_seen(const step_inputs *in, const table *output, bool *out);
// Records each input's table_identity() in the step's checkpoint, to detect an input that is
// dropped and made again.
MUST_USE tarn_error *step_inputs_remember(const step_inputs *in, checkpoint *position);
