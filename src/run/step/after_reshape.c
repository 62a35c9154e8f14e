#include "run/step/after_reshape.h"

#include <inttypes.h>

#include "base/text.h"
#include "run/step/binder.h"

static tarn_error *outgrows_output(const step_inputs *in, const table *output, bool *out) {
    const step_def *step = in->step;
    if (!step->sql || step->output->schema || !table_schema(output))
        return NULL;
    g_autoptr(binder) b = binder_new(in->runner->lake, in->runner->host.project_id);
    for (size_t i = 0; i < step->input_count; i++)
        if (!step->inputs[i].has_old_rows && in->inputs[i].columns)
            binder_assume(b, step->inputs[i].dataset->def.id, in->inputs[i].columns);
    g_autoptr(schema) afresh = NULL, evolved = NULL;
    TRY(binder_output_afresh(b, step, &afresh));
    g_autoptr(tarn_error) misfit =
        afresh ? schema_evolve(table_schema(output), afresh, &evolved) : NULL;
    *out = misfit != NULL;
    return NULL;
}

tarn_error *reshape_forces_rebuild(const step_inputs *in, const table *output, bool *out) {
    const step_def *step = in->step;
    *out = false;
    if (!in->reshaped || in->runner->options.full || step->policy.mode == MODE_SNAPSHOT)
        return NULL;
    const schema *declared = step->output->schema;
    bool is_shared = step->output->writers->len > 1 && !(declared && declared->sequence >= 0);
    if (in->needs_rebuild && is_shared)
        return error_hint(
            error_new(TARN_FAILED,
                      "%s was reshaped, and building %s again would remove the rows "
                      "of its other writers",
                      in->reshaped, step->output->def.id),
            "move it aside with `tarn rename`, free its id with `tarn drop %s --yes`, "
            "and run them all",
            step->output->def.id);
    *out = in->needs_rebuild;
    return *out || is_shared ? NULL : outgrows_output(in, output, out);
}

static char *list_compared_columns(const step_def *step, const schema *stored,
                                   const schema *columns) {
    GString *list = g_string_new("1");
    for (size_t i = 0; i < stored->column_count; i++) {
        const column *c = &stored->columns[i];
        int at = schema_find(columns, c->name);
        if (at >= 0 && type_equal(c->type, columns->columns[at].type) &&
            (step->policy.mode == MODE_APPEND || schema_in_key(stored, i)))
            text_append_quoted(g_string_append(list, ", "), '"', c->name);
    }
    return g_string_free(list, FALSE);
}

tarn_error *rebuild_check_keeps_rows(const step_def *step, const table *output,
                                     const schema *columns, const version_files *rebuilt) {
    if (table_version(output)->number == NO_VERSION)
        return NULL;
    const char *id = table_id(output);
    g_autofree char *compared = list_compared_columns(step, table_schema(output), columns);
    g_autofree char *sql = g_strdup_printf(
        "select count(*) from (select %s from stored except all select %s from rebuilt)", compared,
        compared);
    query_input inputs[] = {{"stored", id, output, .ignores_sql_types = true},
                            {"rebuilt", id, NULL, columns, rebuilt, .ignores_sql_types = true}};
    g_autoptr(sql_query) q = NULL;
    TRY(query_open_step(table_lake(output), "", sql, inputs, G_N_ELEMENTS(inputs), &q));
    g_autoptr(batch) result = NULL;
    TRY(sql_next(q, &result));
    int64_t lost = batch_get(result, 0, 0).int64;
    if (lost == 0)
        return NULL;
    tarn_error *e =
        error_new(TARN_REFUSED,
                  "an input was reshaped, and building %s again would lose %" PRId64 " of its rows",
                  id, lost);
    return error_hint(e,
                      "if its columns have changed, `tarn reshape %s` keeps them; else give them "
                      "up: `tarn run %s --full --allow-shrink`",
                      id, step->def.id);
}
