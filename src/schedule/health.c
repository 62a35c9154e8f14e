#include "schedule/health.h"

#include <inttypes.h>

#include "base/clock.h"
#include "project/ingest/source.h"
#include "project/schedule/schedule.h"
#include "state/history.h"
#include "state/queue/definition_status.h"

void definition_health_free(definition_health *status) {
    if (!status)
        return;
    run_record_free(status->last_run);
    follower_status_clear(&status->follower);
    json_free(status->outdated);
    g_free(status);
}

static tarn_error *read_runs(state_db *s, definition_health *status) {
    const definition *d = status->definition;
    g_autoptr(GPtrArray) runs = NULL;
    TRY(state_list_latest_runs(s, definition_kind_name(d->kind), d->id, &runs));
    for (guint i = 0; i < runs->len; i++) {
        const run_record *r = runs->pdata[i];
        status->running |= r->status == RUN_RUNNING;
        status->queued |= r->status == RUN_QUEUED;
        status->failed |= r->status == RUN_FAILED;
        if (run_has_ended(r) && !status->last_run)
            status->last_run = g_steal_pointer(&runs->pdata[i]);
    }
    return NULL;
}

static tarn_error *read_follower(state_db *s, const source_def *source, definition_health *status) {
    follower_status *follower = &status->follower;
    TRY(followers_read(s, source->def.id, follower));
    int64_t as_of_us = follower->is_at_work ? follower->as_of_us : status->succeeded_us;
    if (as_of_us && (follower->is_at_work || source->follows))
        status->lag_us = MAX(clock_now_us() - as_of_us, 0);
    if (follower->is_at_work)
        status->failed = follower->trouble != NULL;
    else
        *follower = (follower_status){.retained_bytes = -1};
    if (source->follows)
        status->next_tick_us = 0;
    return NULL;
}

tarn_error *health_read(state_db *s, const definition *d, definition_health **out) {
    g_autoptr(definition_health) status = g_new0(definition_health, 1);
    status->definition = d;
    TRY(read_runs(s, status));
    definition_status known;
    TRY(definition_status_read(s, definition_kind_name(d->kind), d->id, &known));
    int64_t now_us = clock_now_us();
    status->paused = known.paused;
    status->succeeded_us = known.succeeded_us;
    if (d->triggers) {
        status->stale = definition_status_is_stale(&known, d->triggers->stale_after_us, now_us);
        status->next_tick_us = known.paused ? 0 : triggers_next_us(d->triggers, now_us);
    }
    status->lag_us = status->follower.retained_bytes = -1;
    if (d->kind == DEFINITION_SOURCE)
        TRY(read_follower(s, (const source_def *)d, status));
    *out = g_steal_pointer(&status);
    return NULL;
}

static tarn_error *add_statuses(state_db *s, const GPtrArray *definitions, GPtrArray *statuses) {
    for (guint i = 0; i < definitions->len; i++) {
        definition_health *status = NULL;
        TRY(health_read(s, definitions->pdata[i], &status));
        g_ptr_array_add(statuses, status);
    }
    return NULL;
}

tarn_error *health_read_all(state_db *s, const project *p, GPtrArray **out) {
    g_autoptr(GPtrArray) statuses =
        g_ptr_array_new_with_free_func((GDestroyNotify)definition_health_free);
    TRY(add_statuses(s, project_triggered(p), statuses));
    TRY(add_statuses(s, project_definitions(p, DEFINITION_WEBHOOK), statuses));
    *out = g_steal_pointer(&statuses);
    return NULL;
}

static void note_if_outdated(definition_health *status, survey *steps, const step_def *step) {
    const char *reason =
        step->def.kind == DEFINITION_STEP ? survey_why_outdated(steps, step) : NULL;
    if (reason)
        json_add(status->outdated, step->def.id, json_new_string(reason));
}

void health_find_outdated(definition_health *status, survey *steps) {
    const definition *d = status->definition;
    status->outdated = json_new_object();
    if (d->kind == DEFINITION_STEP)
        note_if_outdated(status, steps, (const step_def *)d);
    const pipeline_def *pipeline = d->kind == DEFINITION_PIPELINE ? (const pipeline_def *)d : NULL;
    for (size_t i = 0; pipeline && i < pipeline->step_count; i++)
        note_if_outdated(status, steps, pipeline->steps[i]);
}

static void add_follower(json *j, const definition_health *status) {
    const follower_status *follower = &status->follower;
    g_autofree char *lag = g_strdup_printf("%" PRId64 ".%03" PRId64, status->lag_us / SECOND_US,
                                           status->lag_us / MILLISECOND_US % 1000);
    json_add(j, "following", json_new_boolean(follower->is_at_work));
    json_add(j, "lag_seconds", status->lag_us < 0 ? NULL : json_new_number(lag));
    json_add(j, "retained_log_bytes",
             follower->retained_bytes < 0 ? NULL : json_new_int(follower->retained_bytes));
    json_add(j, "tables_behind", json_new_int(follower->tables_behind));
    json_add(j, "trouble", json_new_string(follower->trouble));
}

json *health_to_json(const definition_health *status) {
    json *j = json_new_object();
    json_add(j, "id", json_new_string(status->definition->id));
    json_add(j, "kind", json_new_string(definition_kind_name(status->definition->kind)));
    json_add(j, "failed", json_new_boolean(status->failed));
    json_add(j, "stale", json_new_boolean(status->stale));
    json_add(j, "outdated", json_copy(status->outdated));
    json_add(j, "paused", json_new_boolean(status->paused));
    json_add(j, "running", json_new_boolean(status->running));
    json_add(j, "queued", json_new_boolean(status->queued));
    json_add(j, "succeeded_at", instant_to_json(status->succeeded_us));
    json_add(j, "next_tick_at", instant_to_json(status->next_tick_us));
    json_add(j, "last_run", status->last_run ? run_record_to_json(status->last_run) : NULL);
    add_follower(j, status);
    return j;
}
