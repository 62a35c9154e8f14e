// One model of a plan, as the files of this folder hand it to each other.
#pragma once

#include "lake/table/table.h"
#include "project/project.h"

typedef enum {
    MODEL_WAITING,
    MODEL_BUILT,
    MODEL_SKIPPED,
    MODEL_FAILED,
} model_status;

typedef struct {
    const step_def *step;
    const char *reason; // "new", "definition" or "input".
    bool is_edited;     // It would be built whatever became of the models that it reads.
    table *stored;      // The version in the lake that it is compared with. It may have none.
    json *pins;         // As in a lake.
    json *notes;        // An array of texts: what else than the edit the differences may show.
    model_status status;
} planned_model;

planned_model *planned_model_new(const step_def *step);
void planned_model_free(planned_model *m);
void planned_model_note(planned_model *m, const char *format, ...) PRINTF(2, 3);
// Whether the step reads what `writer`, another one, writes.
bool step_reads_output_of(const step_def *step, const step_def *writer);
