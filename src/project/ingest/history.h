// The definitions that `history: true` makes. Nobody writes them, so they have no heading.
//
// The project lists one for each dataset that asks for it, and one for each source, which stands
// for all its tables. That of a single table is made when it is first named.
#pragma once

#include "project/ingest/source.h"

#define HISTORY_PREFIX "history."

typedef struct {
    // So a pipeline can run it. That of a whole source has no input and no output.
    step_def step;
    const source_def *source; // Whose tables it reads, or NULL.
} history_def;

// Whether the dataset has `history: true`: by its own definition, or else its source's.
bool project_keeps_history(const project *p, const char *dataset_id);
// If `history_id` names the history of such a dataset, the part of it that names that. Else NULL.
const char *project_history_input(const project *p, const char *history_id);
// The one that writes the dataset `history_id`, or NULL.
const history_def *project_history(const project *p, const char *history_id);

// For project_finish(), once the sources are built.
void histories_declare(project *p);
