#include "ops/data/upkeep.h"

#include "lake/history/rename.h"
#include "lake/table/rename_marks.h"
#include "ops/data/datasets.h"
#include "ops/internal.h"
#include "run/upkeep.h"
#include "state/runs/reads.h"

tarn_error *ops_choose_tables(ops_context *ops, const GPtrArray *named, GPtrArray **out) {
    TRY(ops_need_admin(ops, "do upkeep"));
    if (named->len == 0)
        return upkeep_list_tables(ops_lake(ops), out);
    *out = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < named->len; i++) {
        TRY(ops_find_dataset(ops, named->pdata[i]));
        g_ptr_array_add(*out, g_strdup(named->pdata[i]));
    }
    return NULL;
}

static json *report_to_json(const char *id, bool dry_run, const upkeep_report *r) {
    json *object = json_new_object();
    json_add(object, "dataset", json_new_string(id));
    json_add(object, "dry_run", json_new_boolean(dry_run));
    json_add(object, "changes_flushed", json_new_int(r->changes_flushed));
    json_add(object, "files_compacted", json_new_int(r->files_compacted));
    json_add(object, "files_written", json_new_int(r->files_written));
    json_add(object, "versions_expired", json_new_int(r->versions_expired));
    json_add(object, "files_removed", json_new_int(r->files_removed));
    json_add(object, "bytes_removed", json_new_int(r->bytes_removed));
    return object;
}

static tarn_error *do_upkeep(ops_context *ops, const char *id, bool dry_run,
                             tarn_error *(*work)(const upkeep_request *, upkeep_report *),
                             json **out) {
    TRY(ops_need_admin(ops, "do upkeep"));
    upkeep_request request = upkeep_request_for(workspace_consumers(ops->workspace), ops_lake(ops),
                                                id, workspace_commit_lock(ops->workspace));
    request.dry_run = dry_run;
    upkeep_report report = {0};
    TRY(work(&request, &report));
    *out = report_to_json(id, dry_run, &report);
    return NULL;
}

tarn_error *ops_flush(ops_context *ops, const char *id, json **out) {
    return do_upkeep(ops, id, false, upkeep_flush, out);
}

tarn_error *ops_maintain(ops_context *ops, const char *id, bool dry_run, json **out) {
    return do_upkeep(ops, id, dry_run, upkeep_maintain, out);
}

tarn_error *ops_verify(ops_context *ops, const char *id, int64_t *version, int64_t *rows,
                       int64_t *tail_changes) {
    *version = NO_VERSION;
    *rows = *tail_changes = 0;
    TRY(ops_need_admin(ops, "do upkeep"));
    g_autoptr(table) t = NULL;
    TRY(table_open(ops_lake(ops), id, &t));
    *version = table_version(t)->number;
    *rows = table_version(t)->rows;
    *tail_changes = table_tail(t).changes;
    return error_wrap(upkeep_verify(t), "%s", id);
}

tarn_error *ops_prune_history(ops_context *ops, bool dry_run, int64_t *count) {
    TRY(ops_need_admin(ops, "do upkeep"));
    return upkeep_prune_history(ops->workspace, dry_run, count);
}

tarn_error *ops_drop(ops_context *ops, const char *id, bool is_confirmed, bool *was_stored) {
    TRY(ops_need_admin(ops, "drop a dataset"));
    lake *l = ops_lake(ops);
    bool is_unfinished = false;
    TRY(lake_is_dropping(l, id, &is_unfinished));
    g_autofree char *renamed_to = NULL;
    g_autoptr(tarn_error) is_no_id = id_check(id);
    if (!is_no_id)
        TRY(rename_read_forward(l, id, &renamed_to));
    if (!is_unfinished && !renamed_to)
        TRY(ops_find_dataset(ops, id));
    TRY(rename_refuse_drop(l, id));
    if (!is_confirmed) {
        tarn_error *e = error_new(
            TARN_INVALID, "this would remove every version of %s and its checkpoints for good", id);
        return error_hint(e, "add --yes if you mean it");
    }
    // The dataset is not opened, so that a damaged one can be dropped too.
    TRY(lake_has(l, id, was_stored));
    *was_stored |= is_unfinished;
    TRY(lake_drop(l, id));
    if (renamed_to)
        TRY(rename_write_forward(l, id, NULL));
    return state_forget_dataset(ops->state, id);
}
