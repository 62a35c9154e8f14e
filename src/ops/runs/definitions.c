#include "ops/runs/definitions.h"

#include "ops/internal.h"
#include "ops/runs/shown_rows.h"
#include "project/schedule/schedule.h"
#include "run/check.h"
#include "run/kinds.h"
#include "run/sync/sync.h"
#include "state/queue/definition_status.h"

GPtrArray *ops_list_definitions(const ops_context *ops, definition_kind kind) {
    const GPtrArray *all = project_definitions(ops->project, kind);
    GPtrArray *ids = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        const definition *d = all->pdata[i];
        if (ops_sees_runs(ops, definition_kind_name(kind), d->id))
            g_ptr_array_add(ids, (char *)d->id);
    }
    return ids;
}

tarn_error *ops_find_definition(const ops_context *ops, definition_kind kind, const char *id,
                                const definition **out) {
    if (ops_is_local(ops))
        return project_find(ops->project, kind, id, out);
    const char *noun = definition_kind_name(kind);
    *out = project_get(ops->project, kind, id);
    return *out && ops_sees_runs(ops, noun, id) ? NULL : ops_not_found(noun, id);
}

tarn_error *ops_find_schedulable(const ops_context *ops, const char *id, const definition **out) {
    TRY(ops_need_admin(ops, "search every kind of definition"));
    return project_find_triggered(ops->project, id, out);
}

static tarn_error *add_outdated_loose_steps(ops_context *ops, survey *s, GPtrArray *statuses) {
    const GPtrArray *steps = project_definitions(ops->project, DEFINITION_STEP);
    for (guint i = 0; i < steps->len; i++) {
        const step_def *step = steps->pdata[i];
        if (step->pipelines->len > 0 || !survey_why_outdated(s, step))
            continue;
        definition_health *health = NULL;
        TRY(health_read(ops->state, &step->def, &health));
        g_ptr_array_add(statuses, health);
    }
    return NULL;
}

tarn_error *ops_list_health(ops_context *ops, GPtrArray **out) {
    TRY(ops_need_admin(ops, "list every definition"));
    TRY(health_read_all(ops->state, ops->project, out));
    g_autoptr(survey) s = survey_new(ops->project, ops_lake(ops));
    TRY(add_outdated_loose_steps(ops, s, *out));
    for (guint i = 0; i < (*out)->len; i++)
        health_find_outdated((*out)->pdata[i], s);
    return job_check(ops_job(ops));
}

tarn_error *ops_read_health(ops_context *ops, const definition *d, json **out) {
    g_autoptr(definition_health) health = NULL;
    TRY(health_read(ops->state, d, &health));
    ops_hide_checked_rows(ops, health->last_run);
    g_autoptr(survey) s = survey_new(ops->project, ops_lake(ops));
    health_find_outdated(health, s);
    *out = health_to_json(health);
    return NULL;
}

// Variables keep their names. A header may hold a credential even without one.
static json *as_written(const options *node, bool is_hidden) {
    if (!node || node->kind == OPTIONS_NULL)
        return json_new_null();
    is_hidden |= node->key && g_strv_contains(NAMES("headers", "env"), node->key);
    if (node->kind == OPTIONS_TEXT && is_hidden)
        return json_new_string("(hidden)");
    if (node->kind == OPTIONS_TEXT)
        return run_text_to_json(node->written ? node->written : node->text);
    json *made = node->kind == OPTIONS_LIST ? json_new_array() : json_new_object();
    for (size_t i = 0; i < node->count; i++) {
        json *item = as_written(node->items[i], is_hidden);
        if (node->kind == OPTIONS_LIST)
            json_push(made, item);
        else
            json_add(made, node->items[i]->key, item);
    }
    return made;
}

static json *schedules_of(const definition *d) {
    json *list = json_new_array();
    for (guint i = 0; d->triggers && i < d->triggers->schedules->len; i++) {
        const schedule_def *schedule = d->triggers->schedules->pdata[i];
        json_push(list, schedule->def.options ? as_written(schedule->def.options, false)
                                              : json_new_string(schedule->timetable));
    }
    return list;
}

tarn_error *ops_describe_definition(ops_context *ops, const definition *d, json **out) {
    json *health = NULL;
    TRY(ops_read_health(ops, d, &health));
    *out = json_new_object();
    json_add(*out, "status", health);
    json_add(*out, "file", run_text_to_json(d->file));
    json_add(*out, "line", json_new_int(d->line));
    json_add(*out, "written", as_written(d->options, false));
    json_add(*out, "schedules", schedules_of(d));
    return NULL;
}

tarn_error *ops_pause(ops_context *ops, const definition *d) {
    const char *kind = definition_kind_name(d->kind);
    TRY(ops_need_run(ops, kind, d->id, "pause such a definition"));
    return definition_status_pause(ops->state, kind, d->id);
}

tarn_error *ops_resume(ops_context *ops, const definition *d, bool *queued) {
    queue_request request = run_request(d, "resume");
    TRY(ops_need_run(ops, request.kind, d->id, "resume such a definition"));
    return definition_status_resume(ops->state, &request, queued);
}

tarn_error *ops_show_checkpoint(ops_context *ops, const char *sync_id, json **out) {
    const definition *sync = NULL;
    TRY(ops_find_definition(ops, DEFINITION_SYNC, sync_id, &sync));
    return sync_show_checkpoint(ops->workspace, sync->id, out);
}

tarn_error *ops_set_checkpoint(ops_context *ops, const char *sync_id, const json *position) {
    TRY(ops_need_admin(ops, "move a checkpoint"));
    return sync_set_checkpoint(ops->workspace, sync_id, position);
}

tarn_error *ops_check(ops_context *ops, bool connects, json *incremental) {
    TRY(ops_need_admin(ops, "check the project"));
    return workspace_check(ops->workspace, connects, incremental);
}
