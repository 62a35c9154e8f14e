#include "run/export/export.h"

#include "base/text.h"
#include "run/consumers/export_record.h"
#include "run/core/open_dataset.h"
#include "run/export/table_feed.h"

typedef struct {
    const runner *runner;
    const export_def *export;
    record_log *sent;
    void *target; // NULL until it is needed, and after a failure.
    const table *table;
    run_record *record;
} exporting;

static void close_target(exporting *x) {
    if (x->target)
        x->export->to->ops->target->close(g_steal_pointer(&x->target));
}

static void exporting_clear(exporting *x) {
    close_target(x);
    record_log_free(x->sent);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(exporting, exporting_clear)

static tarn_error *send_table(void *self) {
    exporting *x = self;
    const runner *r = x->runner;
    const target_ops *ops = x->export->to->ops->target;
    if (!x->target)
        TRY(ops->open(&r->host, x->export->to->config, x->export->write, &x->target));
    g_auto(table_feed) rows = table_feed_new(x->table);
    json *note = export_record_add(x->sent, x->table);
    txn_result result = {.version = rows.feed.position.version};
    tarn_error *e = ops->send(
        x->target, &(export_request){&rows.feed, r->options.full, r->options.dry_run, note},
        &result);
    if (e) {
        close_target(x);
        return e;
    }
    x->record->result = result;
    export_record_set_version(note, x->table);
    return NULL;
}

static tarn_error *save_record(const exporting *x) {
    return x->runner->options.dry_run ? NULL : record_log_save(x->sent);
}

// An erasure must know of the dataset before the target has any of its rows.
static tarn_error *send_recorded(exporting *x) {
    export_record_add(x->sent, x->table);
    TRY(save_record(x));
    TRY(load_retry(x->runner->lake->job, x->export->policy.retries, send_table, x));
    return save_record(x);
}

// A run that an event has started asks the target only about what has changed.
static bool is_due(const exporting *x, const table *t) {
    int64_t version = table_version(t)->number;
    return version != NO_VERSION &&
           !(x->runner->options.by_event &&
             export_record_version(export_record_find(x->sent, t), t) == version);
}

static tarn_error *export_dataset(exporting *x, journal *log, const char *id) {
    const runner *r = x->runner;
    g_autoptr(table) t = NULL;
    tarn_error *fault = dataset_open_in_any_case(r->lake, r->cuts, id, &t);
    if (!fault && table_version(t)->number == NO_VERSION && !r->options.by_event)
        job_warn(r->lake->job, "%s has no version yet, so there is nothing to export", id);
    if (!fault && !is_due(x, t))
        return NULL;
    x->table = t;
    x->record = journal_begin_step(log, id, NULL);
    journal_end_step(log, fault ?: send_recorded(x));
    return error_wrap(error_copy(x->record->error), "%s", id);
}

static tarn_error *list_datasets(const runner *r, const export_def *e, GPtrArray **out) {
    g_autoptr(GPtrArray) stored = NULL, ids = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < e->reads->len; i++)
        g_ptr_array_add(ids, g_strdup(((const definition *)e->reads->pdata[i])->id));
    if (e->finders->len)
        TRY(lake_list(r->lake, &stored));
    for (guint i = 0; stored && i < stored->len; i++)
        if (export_selects(e, stored->pdata[i]) && text_find_name(ids, stored->pdata[i]) < 0)
            g_ptr_array_add(ids, g_strdup(stored->pdata[i]));
    text_sort(ids);
    *out = g_steal_pointer(&ids);
    return NULL;
}

tarn_error *export_run(const runner *r, journal *log, const export_def *e) {
    job_set_time_limit(r->lake->job, e->policy.timeout_us);
    g_autoptr(GPtrArray) ids = NULL;
    TRY(list_datasets(r, e, &ids));
    TRY(export_check_places(workspace_project(r->workspace), e, ids));
    g_auto(exporting) x = {r, .export = e};
    TRY(export_record_open(r->lake, e->def.id, &x.sent));
    g_autoptr(tarn_error) faults = NULL;
    for (guint i = 0; i < ids->len; i++) {
        TRY(job_check(r->lake->job));
        error_add(&faults, export_dataset(&x, log, ids->pdata[i]));
    }
    return g_steal_pointer(&faults);
}
