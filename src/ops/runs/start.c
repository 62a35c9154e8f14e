#include "ops/runs/start.h"

#include "lake/history/history.h"
#include "lake/upkeep/upkeep.h"
#include "ops/data/datasets.h"
#include "ops/internal.h"
#include "project/ingest/history.h"
#include "project/ingest/source.h"
#include "run/check.h"
#include "run/consumers/history_position.h"
#include "run/kinds.h"
#include "run/sync/backfill.h"

tarn_error *ops_run(ops_context *ops, const char *id, const run_options *asked, run_record **out) {
    TRY(ops_need_admin(ops, "run in this process"));
    return run_definition(ops->workspace, id, asked, out);
}

tarn_error *ops_check_writable(const ops_context *ops, const char *dataset_id) {
    TRY(ops_need_admin(ops, "write to a dataset"));
    const char *recorded = project_history_input(ops->project, dataset_id);
    if (recorded)
        return error_hint(
            error_new(TARN_INVALID, "%s is a history, so it takes no writes", dataset_id),
            "write to %s, then `tarn run %s`", recorded, dataset_id);
    const source_def *source = project_source_of(ops->project, dataset_id);
    if (!source)
        return NULL;
    return error_hint(
        error_new(TARN_INVALID, "only the source %s writes to %s", source->def.id, dataset_id),
        "change the rows where they come from, then `tarn run %s`", source->def.id);
}

tarn_error *ops_write(ops_context *ops, const write_request *request, const run_options *asked,
                      run_record **out) {
    TRY(ops_check_writable(ops, request->dataset_id));
    return run_write(ops->workspace, request, asked, out);
}

// A history is restored only to repair it.
static tarn_error *check_loses_no_states(lake *l, const char *dataset_id) {
    g_autoptr(table) t = NULL;
    g_autoptr(tarn_error) damage = table_open(l, dataset_id, &t);
    g_autoptr(tarn_error) refused = damage ? NULL : history_refuse_change(t);
    if (refused)
        damage = upkeep_verify(t);
    if (!damage)
        return g_steal_pointer(&refused);
    return damage->kind == TARN_TRANSIENT || damage->kind == TARN_CANCELLED
               ? g_steal_pointer(&damage)
               : NULL;
}

tarn_error *ops_restore(ops_context *ops, const char *dataset_id, int64_t version,
                        run_record **out) {
    TRY(ops_need_admin(ops, "restore a dataset"));
    TRY(ops_find_dataset(ops, dataset_id));
    if (g_str_has_prefix(dataset_id, HISTORY_PREFIX))
        TRY(check_loses_no_states(ops_lake(ops), dataset_id));
    TRY(history_check_restorable(ops_lake(ops), dataset_id, version));
    return run_restore(ops->workspace, dataset_id, version, out);
}

tarn_error *ops_enqueue(ops_context *ops, const definition *d, const char *trigger, char **run_id) {
    queue_request request = run_request(d, trigger);
    TRY(ops_need_run(ops, request.kind, d->id, "start such a run"));
    // A server need not have the variables that its workers have.
    if (ops_is_local(ops))
        TRY(definition_check_usable(d));
    return queue_add(ops->state, &request, run_id);
}

tarn_error *ops_enqueue_backfill(ops_context *ops, const definition *d, const char *trigger,
                                 cursor_range range, char **run_id) {
    TRY(ops_need(ops, GRANT_BACKFILL_SYNC, d->id));
    if (!cursor_range_is_given(range))
        return error_deny(error_hint(error_new(TARN_INVALID, "a backfill needs a range"),
                                     "give from, to or both"),
                          DENIED_BAD_REQUEST);
    TRY(ops_deny_invalid(backfill_check(d, &(run_options){.range = range}), DENIED_BAD_REQUEST));
    queue_request request = run_request(d, trigger);
    request.range = range;
    return queue_add(ops->state, &request, run_id);
}

bool ops_met_wrong_usage(ops_context *ops, const run_record *r) {
    for (guint i = 0; r->steps && i < r->steps->len; i++)
        if (g_str_equal(r->kind, "pipeline") && ops_met_wrong_usage(ops, r->steps->pdata[i]))
            return true;
    if (r->steps && r->steps->len > 0)
        r = r->steps->pdata[r->steps->len - 1];
    if (!r->error || r->error->kind != TARN_INVALID)
        return false;
    return r->dataset ? workspace_has_conflict(ops->workspace, r->dataset)
                      : g_str_equal(r->kind, "source");
}
