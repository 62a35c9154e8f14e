#include "ops/runs/plan.h"

#include "ops/internal.h"
#include "ops/runs/shown_rows.h"
#include "project/transform/selector.h"

static bool add_steps(GPtrArray *steps, const definition *d) {
    const pipeline_def *pipeline = d->kind == DEFINITION_PIPELINE ? (const pipeline_def *)d : NULL;
    for (size_t i = 0; pipeline && i < pipeline->step_count; i++)
        add_steps(steps, &pipeline->steps[i]->def);
    if (d->kind == DEFINITION_STEP)
        g_ptr_array_add(steps, (definition *)d);
    return pipeline || d->kind == DEFINITION_STEP;
}

static tarn_error *add_selected(const project *p, char *id, GPtrArray *steps) {
    const dataset_def *dataset = (const dataset_def *)project_get(p, DEFINITION_DATASET, id);
    g_autoptr(GPtrArray) one = g_ptr_array_new(), found = NULL;
    g_ptr_array_add(one, id);
    g_autoptr(tarn_error) unknown = selectors_expand(p, one, &found);
    if (unknown && !dataset)
        return g_steal_pointer(&unknown);
    const GPtrArray *named = unknown ? dataset->writers : found;
    bool has_steps = false;
    for (guint i = 0; i < named->len; i++)
        has_steps |= add_steps(steps, named->pdata[i]);
    return has_steps ? NULL
                     : error_hint(error_new(TARN_INVALID, "%s is no model, so it has no plan", id),
                                  "name steps, their datasets or pipelines, or nothing for all");
}

static tarn_error *add_granted(const ops_context *ops, const char *id, GPtrArray *steps) {
    const definition *d = project_get(ops->project, DEFINITION_STEP, id);
    if (!d || !ops_may(ops, GRANT_RUN_PLAN, id))
        return ops_not_found("step", id);
    add_steps(steps, d);
    return NULL;
}

// Errors and notes may name, or quote from, whatever the step and the checks read.
static bool sees_all_read(const ops_context *ops, const step_def *step) {
    for (size_t i = 0; i < step->input_count; i++)
        if (!step->inputs[i].dataset ||
            !ops_may(ops, GRANT_VIEW_DATASET, step->inputs[i].dataset->def.id))
            return false;
    return ops_sees_checks_after_write(ops, step->output->def.id);
}

static void hide_unviewable(const ops_context *ops, const step_def *step, json *record) {
    if (!ops_may(ops, GRANT_VIEW_DATASET, step->output->def.id)) {
        for (const char *const *key = NAMES("columns", "sums", "primary_key", "examples"); *key;
             key++)
            json_set(record, *key, json_new_array());
        json_set(record, "changed_columns", json_new_object());
    }
    if (sees_all_read(ops, step))
        return;
    json_set(record, "checks", json_new_array());
    json_push(json_set(record, "notes", json_new_array()),
              json_new_string("details are left out, which need view:dataset on all that it and "
                              "its checks read and write"));
    if (json_text_at(record, "error"))
        json_set(record, "error", json_new_string("the model or a check fails"));
}

tarn_error *ops_plan(ops_context *ops, const GPtrArray *ids, plan_request request, json **out) {
    TRY(ops_need(ops, GRANT_RUN_PLAN, NULL));
    if (request.programs)
        TRY(ops_need_admin(ops, "run programs in a plan"));
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    for (guint i = 0; i < ids->len; i++)
        TRY(ops_is_local(ops) ? add_selected(ops->project, ids->pdata[i], steps)
                              : add_granted(ops, ids->pdata[i], steps));
    const GPtrArray *all = project_definitions(ops->project, DEFINITION_STEP);
    for (guint i = 0; !ids->len && !ops_is_local(ops) && i < all->len; i++)
        if (ops_may(ops, GRANT_RUN_PLAN, ((const definition *)all->pdata[i])->id))
            add_steps(steps, all->pdata[i]);
    request.steps = ids->len || !ops_is_local(ops) ? steps : NULL;
    g_autoptr(json) records = NULL;
    TRY(plan_run(ops->workspace, &request, &records));
    *out = json_new_array();
    for (size_t i = 0; i < json_count(records); i++) {
        const char *id = json_text_at(json_at(records, i), "step");
        if (ops_may(ops, GRANT_RUN_PLAN, id))
            hide_unviewable(ops, (const step_def *)project_get(ops->project, DEFINITION_STEP, id),
                            json_push(*out, json_copy(json_at(records, i))));
    }
    return NULL;
}
