#include "run/plan/model.h"

#include "model/result/run_record.h"

planned_model *planned_model_new(const step_def *step) {
    planned_model *m = g_new(planned_model, 1);
    *m = (planned_model){.step = step, .pins = json_new_object(), .notes = json_new_array()};
    return m;
}

void planned_model_free(planned_model *m) {
    table_free(m->stored);
    json_free(m->pins);
    json_free(m->notes);
    g_free(m);
}

void planned_model_note(planned_model *m, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!json_lists(m->notes, text))
        json_push(m->notes, run_text_to_json(text));
}

bool step_reads_output_of(const step_def *step, const step_def *writer) {
    for (size_t i = 0; step != writer && i < step->input_count; i++)
        if (step->inputs[i].dataset == writer->output)
            return true;
    return false;
}
