#include "run/step/bind_ahead.h"

#include "engine/sql/condition.h"
#include "project/transform/order.h"
#include "run/core/query_checks.h"
#include "run/step/binder.h"
#include "run/step/survey.h"

// The steps that may not bind, or may leave other columns than are stored.
static GHashTable *find_changed(const project *p, lake *l, const step_def *const *steps,
                                size_t count) {
    GHashTable *changed = g_hash_table_new(NULL, NULL);
    g_autoptr(survey) s = survey_new(p, l);
    for (size_t i = 0; i < count; i++)
        if (steps[i]->def.kind == DEFINITION_STEP &&
            (step_find_dependency(steps[i], changed) || !survey_is_known_to_bind(s, steps[i])))
            g_hash_table_add(changed, (step_def *)steps[i]);
    return changed;
}

// A query that reads other datasets would be bound to their stored columns, which may be about to
// change. One that only warns fails no run.
static tarn_error *bind_checks(workspace *w, lake *l, const dataset_def *dataset, const schema *s) {
    g_autoptr(conditions) bound = NULL;
    TRY(conditions_open(l->engine, s, &bound));
    g_clear_pointer(&bound, conditions_free);
    g_autoptr(GPtrArray) queries = g_ptr_array_new();
    for (guint i = 0; dataset->checks && i < dataset->checks->len; i++) {
        check_def *check = dataset->checks->pdata[i];
        if (!check->is_condition && !check->only_warns && !check->reads->len &&
            !check->reads_undefined)
            g_ptr_array_add(queries, check);
    }
    query_scope scope = workspace_query_scope(w, l);
    scope.staged.id = dataset->def.id;
    scope.staged.schema = s;
    g_autoptr(GArray) findings = NULL;
    TRY(query_checks_bind(&scope, queries, &findings));
    return check_findings_report(l->job, findings, NULL);
}

static tarn_error *bind_step(workspace *w, lake *l, binder *b, const step_def *step) {
    TRY(binder_check_step(b, step));
    const schema *s = step->output->schema ?: binder_output(b, step);
    return s ? bind_checks(w, l, step->output, s) : NULL;
}

GPtrArray *steps_bind_ahead(workspace *w, lake *l, const step_def *const *steps, size_t count,
                            bool full) {
    GPtrArray *faults = g_ptr_array_new_with_free_func((GDestroyNotify)error_free);
    g_ptr_array_set_size(faults, (int)count);
    if (count < 2)
        return faults;
    const project *p = workspace_project(w);
    g_autoptr(GHashTable) changed = find_changed(p, l, steps, count);
    g_autoptr(binder) b = binder_new(l, project_settings_of(p)->id);
    binder_expect_only(b, changed, full);
    for (size_t i = 0; i < count; i++) {
        if (!steps[i]->sql || !g_hash_table_contains(changed, steps[i]))
            continue;
        g_autoptr(tarn_error) e = bind_step(w, l, b, steps[i]);
        // Any other fault may pass, or is the step's own to report.
        if (e && e->kind == TARN_INVALID)
            faults->pdata[i] = g_steal_pointer(&e);
    }
    return faults;
}
