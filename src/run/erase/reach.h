// The tables that an erasure reaches: those that a subject lists, and all that are made from them.
#pragma once

#include "project/ingest/subject.h"
#include "project/transform/projection.h"
#include "run/core/workspace.h"

typedef struct {
    char *id;                        // As the lake spells it.
    json *columns;                   // That tell whose a row is, or NULL.
    GPtrArray *inputs;               // The reached_table that it is made from.
    GPtrArray *steps;                // The step_def that write it.
    const projection_def *telemetry; // Whose points it has, or NULL.
    bool is_stored, is_history, is_listed;
    bool has_numbers, has_texts; // In those columns, as far as their types are known.
    bool is_exempt; // Declared to hold nobody's data. It only has to keep its place in its inputs.
    bool is_computed;   // A run of its step leaves nothing of the rows that its inputs have lost.
    bool needs_rebuild; // Only a full run does, which loses the rows that it has gathered.
} reached_table;

// An array of reached_table, each after its inputs. A chain of TARN_INVALID names those that cannot
// be rid of a person. What cannot be looked into is added to `unreached`, an array of texts.
MUST_USE tarn_error *reach_find(workspace *w, const subject_def *subject, bool may_rebuild,
                                json *unreached, GPtrArray **out);

// How the step reads that dataset, or NULL.
const step_input *reach_find_input(const step_def *step, const char *dataset_id);
void unreached_add(json *unreached, const char *format, ...) PRINTF(2, 3);
