#include "run/upkeep.h"

#include <inttypes.h>

#include "base/clock.h"
#include "project/ingest/source.h"
#include "project/schedule/live.h"
#include "run/projection/telemetry.h"
#include "state/history.h"
#include "state/queue/followers.h"

#define SHORTEST_EXPIRY_INTERVAL_US (10 * SECOND_US)

tarn_error *upkeep_list_tables(lake *l, GPtrArray **out) {
    TRY(lake_list(l, out));
    return telemetry_add_stored_ids(l, *out);
}

int64_t upkeep_history_start_us(const project *p) {
    const project_settings *settings = project_settings_of(p);
    return clock_now_us() - MAX(settings->retention.runs_us, settings->retention.grace_us);
}

tarn_error *upkeep_prune_history(workspace *w, bool dry_run, int64_t *count) {
    return state_prune_runs(workspace_state(w), upkeep_history_start_us(workspace_project(w)),
                            dry_run, count);
}

// A follower flushes its tables itself, with no run for each flush.
static tarn_error *list_followed(workspace *w, GPtrArray *out) {
    const GPtrArray *sources = project_definitions(workspace_project(w), DEFINITION_SOURCE);
    for (guint i = 0; i < sources->len; i++) {
        g_auto(follower_status) status = {0};
        TRY(followers_read(workspace_state(w), ((definition *)sources->pdata[i])->id, &status));
        if (status.is_at_work)
            g_ptr_array_add(out, sources->pdata[i]);
    }
    return NULL;
}

static tarn_error *list_tailed(workspace *w, lake *l, GPtrArray **out) {
    const project *p = workspace_project(w);
    g_autoptr(GPtrArray) followed = g_ptr_array_new();
    TRY(list_followed(w, followed));
    TRY(lake_list_folders(l, out));
    for (guint i = (*out)->len; i-- > 0;) {
        const char *id = (*out)->pdata[i];
        if (!project_tail_of(p, id).is_on ||
            g_ptr_array_find(followed, project_source_of(p, id), NULL))
            g_ptr_array_remove_index(*out, i);
    }
    return NULL;
}

// A dataset that cannot be opened is reported by whatever writes or reads it.
tarn_error *upkeep_next_flush_us(workspace *w, int64_t *out) {
    const project *p = workspace_project(w);
    lake *l = workspace_lake(w);
    g_autoptr(GPtrArray) ids = NULL;
    TRY(list_tailed(w, l, &ids));
    *out = INT64_MAX;
    for (guint i = 0; i < ids->len; i++) {
        TRY(job_check(l->job));
        g_autoptr(table) t = NULL;
        g_autoptr(tarn_error) e = table_open(l, ids->pdata[i], &t);
        if (!e)
            *out =
                MIN(*out, upkeep_flush_due_us(t, project_tail_of(p, table_id(t)).flush_after_us));
    }
    return NULL;
}

tarn_error *upkeep_run_flush(const runner *r) {
    g_autoptr(GPtrArray) ids = NULL;
    TRY(list_tailed(r->workspace, r->lake, &ids));
    g_autoptr(tarn_error) faults = NULL;
    for (guint i = 0; i < ids->len; i++) {
        error_add(&faults, dataset_flush_if_due(workspace_consumers(r->workspace), r->lake,
                                                ids->pdata[i], r->lock));
        TRY(job_check(r->lake->job));
    }
    return g_steal_pointer(&faults);
}

int64_t upkeep_expiry_interval_us(const project *p) {
    enum {
        EXPIRIES_PER_RETENTION = 10
    };
    const project_settings *s = project_settings_of(p);
    int64_t kept_us = MAX(s->tail_retention.versions_us, s->tail_retention.grace_us);
    const GPtrArray *pipelines = project_definitions(p, DEFINITION_PIPELINE);
    for (guint i = 0; i < pipelines->len; i++)
        if (definition_is_live(p, pipelines->pdata[i]))
            return MAX(kept_us / EXPIRIES_PER_RETENTION, SHORTEST_EXPIRY_INTERVAL_US);
    return 0;
}

tarn_error *upkeep_run_expiry(const runner *r) {
    g_autoptr(GPtrArray) ids = NULL;
    TRY(lake_list_folders(r->lake, &ids));
    g_autoptr(tarn_error) faults = NULL;
    for (guint i = 0; i < ids->len; i++) {
        if (!dataset_is_live(workspace_project(r->workspace), ids->pdata[i]))
            continue;
        upkeep_request request =
            upkeep_request_for(workspace_consumers(r->workspace), r->lake, ids->pdata[i], r->lock);
        error_add(&faults, upkeep_expire(&request, &(upkeep_report){0}));
        TRY(job_check(r->lake->job));
    }
    return g_steal_pointer(&faults);
}

static tarn_error *maintain_dataset(const runner *r, const char *id) {
    upkeep_request request =
        upkeep_request_for(workspace_consumers(r->workspace), r->lake, id, r->lock);
    upkeep_report done = {0};
    TRY(upkeep_maintain(&request, &done));
    job_log(r->lake->job, LOG_INFO,
            "%s: %" PRId64 " files compacted, %" PRId64 " versions expired, %" PRId64
            " files removed",
            id, done.files_compacted, done.versions_expired, done.files_removed);
    return NULL;
}

// A dataset with a fault does not keep the others from their upkeep.
tarn_error *upkeep_run(const runner *r) {
    g_autoptr(GPtrArray) ids = NULL;
    TRY(upkeep_list_tables(r->lake, &ids));
    g_autoptr(tarn_error) faults = NULL;
    for (guint i = 0; i < ids->len; i++) {
        error_add(&faults, maintain_dataset(r, ids->pdata[i]));
        TRY(job_check(r->lake->job));
    }
    int64_t count = 0;
    error_add(&faults, upkeep_prune_history(r->workspace, false, &count));
    return g_steal_pointer(&faults);
}
