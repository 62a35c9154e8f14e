#include "ops/runs/metrics.h"

#include <inttypes.h>

#include "base/clock.h"
#include "lake/records/inbox.h"
#include "ops/internal.h"
#include "schedule/health.h"

typedef enum {
    DATASET_ROWS,
    DATASET_BYTES,
    DATASET_CHANGED,
    LAST_FAILED,
    IS_STALE,
    IS_RUNNING,
    IS_QUEUED,
    LAST_SUCCESS,
    SOURCE_LAG,
    RETAINED_LOG,
    TABLES_BEHIND,
    INBOX_BYTES,
    INBOX_AGE,
    FAMILIES,
} family;

static const struct {
    const char *name, *help;
} families[FAMILIES] = {
    [DATASET_ROWS] = {"dataset_rows", "Rows in the current version."},
    [DATASET_BYTES] = {"dataset_bytes", "Size of the current version's files."},
    [DATASET_CHANGED] = {"dataset_changed_timestamp_seconds", "When that version was made."},
    [LAST_FAILED] = {"definition_failed", "1 if its last run failed."},
    [IS_STALE] = {"definition_stale", "1 if it has not succeeded for its stale_after."},
    [IS_RUNNING] = {"definition_running", "1 if a run of it is at work."},
    [IS_QUEUED] = {"definition_queued", "1 if a run of it waits."},
    [LAST_SUCCESS] = {"definition_succeeded_timestamp_seconds", "When it last succeeded, or 0."},
    [SOURCE_LAG] = {"source_lag_seconds", "How far a followed source's mirror is behind."},
    [RETAINED_LOG] = {"source_retained_log_bytes", "Log that the server keeps for its follower."},
    [TABLES_BEHIND] = {"source_tables_behind", "Its tables that are being read again, or fail."},
    [INBOX_BYTES] = {"inbox_bytes", "Size of the deliveries that wait to be committed."},
    [INBOX_AGE] = {"inbox_age_seconds", "How long the oldest of them has waited."},
};

// The samples of each family, which must stand together.
typedef struct {
    GString *lines[FAMILIES];
} samples;

static void samples_clear(samples *s) {
    for (family f = 0; f < FAMILIES; f++)
        g_string_free(s->lines[f], TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(samples, samples_clear)

static void add_sample(samples *s, family f, const char *labels, int64_t number) {
    g_string_append_printf(s->lines[f], "tarn_%s{%s} %" PRId64 "\n", families[f].name, labels,
                           number);
}

static tarn_error *add_dataset(samples *s, lake *l, const char *id) {
    g_autoptr(table) t = NULL;
    TRY(table_open(l, id, &t));
    g_autofree char *shown = g_uri_escape_string(id, NULL, FALSE); // A folder may have any name.
    g_autofree char *labels = g_strdup_printf("dataset=\"%s\"", shown);
    add_sample(s, DATASET_ROWS, labels, table_version(t)->rows);
    add_sample(s, DATASET_BYTES, labels, table_size_bytes(t));
    add_sample(s, DATASET_CHANGED, labels, table_version(t)->created_us / SECOND_US);
    return NULL;
}

static void add_status(samples *s, const definition_health *status) {
    g_autofree char *labels =
        g_strdup_printf("kind=\"%s\",id=\"%s\"", definition_kind_name(status->definition->kind),
                        status->definition->id);
    add_sample(s, LAST_FAILED, labels, status->failed);
    add_sample(s, IS_STALE, labels, status->stale);
    add_sample(s, IS_RUNNING, labels, status->running);
    add_sample(s, IS_QUEUED, labels, status->queued);
    add_sample(s, LAST_SUCCESS, labels, status->succeeded_us / SECOND_US);
    g_autofree char *source = g_strdup_printf("source=\"%s\"", status->definition->id);
    if (status->lag_us >= 0)
        add_sample(s, SOURCE_LAG, source, status->lag_us / SECOND_US);
    if (status->follower.retained_bytes >= 0)
        add_sample(s, RETAINED_LOG, source, status->follower.retained_bytes);
    if (status->follower.is_at_work)
        add_sample(s, TABLES_BEHIND, source, status->follower.tables_behind);
}

static tarn_error *add_inbox(samples *s, store *from, const definition *hook) {
    g_autoptr(GPtrArray) objects = NULL;
    TRY(inbox_list(from, hook->id, &objects));
    int64_t size = 0, now_us = clock_now_us(), oldest_us = now_us;
    for (guint i = 0; i < objects->len; i++) {
        const store_object *object = objects->pdata[i];
        size += object->size;
        oldest_us = MIN(oldest_us, object->modified_us);
    }
    g_autofree char *labels = g_strdup_printf("webhook=\"%s\"", hook->id);
    add_sample(s, INBOX_BYTES, labels, size);
    add_sample(s, INBOX_AGE, labels, (now_us - oldest_us) / SECOND_US);
    return NULL;
}

static tarn_error *add_project(ops_context *ops, samples *s, tarn_error **faults) {
    lake *l = ops_lake(ops);
    g_autoptr(GPtrArray) ids = NULL, statuses = NULL;
    TRY(lake_list(l, &ids));
    for (guint i = 0; i < ids->len; i++) // One damaged dataset must not silence all monitoring.
        error_add(faults, add_dataset(s, l, ids->pdata[i]));
    TRY(health_read_all(ops->state, ops->project, &statuses));
    for (guint i = 0; i < statuses->len; i++)
        add_status(s, statuses->pdata[i]);
    const GPtrArray *hooks = project_definitions(ops->project, DEFINITION_WEBHOOK);
    for (guint i = 0; i < hooks->len; i++)
        TRY(add_inbox(s, l->store, hooks->pdata[i]));
    return NULL;
}

tarn_error *ops_write_metrics(ops_context *ops, GString *out, tarn_error **faults) {
    TRY(ops_need(ops, GRANT_VIEW_METRICS, NULL));
    g_auto(samples) s = {0};
    for (family f = 0; f < FAMILIES; f++)
        s.lines[f] = g_string_new(NULL);
    TRY(add_project(ops, &s, faults));
    for (family f = 0; f < FAMILIES; f++)
        g_string_append_printf(out, "# HELP tarn_%s %s\n# TYPE tarn_%s gauge\n%s", families[f].name,
                               families[f].help, families[f].name, s.lines[f]->str);
    return NULL;
}
