#include "run/step/type_warnings.h"

#include "base/text.h"

static bool keeps_types(const project *p, const step_def *step) {
    return project_settings_of(p)->keeps_sql_types && !step->output->schema && !step->engine;
}

void warn_of_wider_types(job *j, const project *p, const step_def *step, const schema *result,
                         const schema *output) {
    for (size_t i = 0; keeps_types(p, step) && i < result->column_count; i++) {
        const column *given = &result->columns[i], *kept = &output->columns[i];
        if (sql_type_equal(given->sql_type, kept->sql_type))
            continue;
        g_autofree char *wanted = sql_type_to_text(given->sql_type, given->type);
        g_autofree char *seen = sql_type_to_text(kept->sql_type, kept->type);
        job_warn(j,
                 "SQL sees column %s of %s as %s, for the sake of its stored rows, although the "
                 "query gives %s; cast it in the query, or rebuild it: tarn run %s --full",
                 kept->name, step->output->def.id, seen, wanted, step->def.id);
    }
}

static const step_def *find_reader(const project *p, const dataset_def *dataset) {
    const GPtrArray *steps = project_definitions(p, DEFINITION_STEP);
    for (guint i = 0; i < steps->len; i++) {
        const step_def *step = steps->pdata[i];
        for (size_t k = 0; step->sql && !step->engine && k < step->input_count; k++)
            if (step->inputs[k].dataset == dataset)
                return step;
    }
    return NULL;
}

// A declared column of another type converts the value, which no reader takes for a list.
static bool is_stored_as_json(const dataset_def *output, const char *name) {
    for (size_t i = 0; output->schema && i < output->schema->column_count; i++)
        if (text_same_name(output->schema->columns[i].name, name))
            return output->schema->columns[i].type.kind == TYPE_JSON;
    return !output->schema;
}

void warn_of_nested_types(job *j, const project *p, const step_def *step, const schema *result) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (const column *c = result->columns; c < result->columns + result->column_count; c++)
        if (sql_type_is_nested(c->sql_type) && is_stored_as_json(step->output, c->name))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", c->name);
    const step_def *reader =
        names->len && !keeps_types(p, step) ? find_reader(p, step->output) : NULL;
    if (!reader)
        return;
    job_warn(j,
             "step %s reads the lists, structs and maps of %s (%s) as JSON, which counts from 0 "
             "and whose len() is that of its text; %s, or cast them to JSON in %s",
             reader->def.id, step->output->def.id, names->str,
             step->output->schema ? "declare no columns for it and set `sql_types: keep`"
                                  : "set `sql_types: keep`",
             step->def.id);
}
