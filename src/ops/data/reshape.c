#include "ops/data/reshape.h"

#include "ops/data/datasets.h"
#include "ops/internal.h"
#include "project/ingest/history.h"
#include "run/reshape/rename.h"
#include "run/reshape/reshape.h"

static const char *trigger_of(const ops_context *ops) {
    return ops_is_local(ops) ? NULL : "api";
}

tarn_error *ops_reshape(ops_context *ops, const char *id, const char *const *usings, bool dry_run,
                        run_record **out) {
    TRY(ops_find_dataset(ops, id));
    TRY(ops_need(ops, GRANT_RESHAPE_DATASET, id));
    reshape_request request = {id, usings, dry_run};
    return ops_deny_invalid(run_reshape(ops->workspace, &request, trigger_of(ops), out),
                            DENIED_BAD_REQUEST);
}

// Under another id other roles may read it, so the caller must be one that may read it already.
tarn_error *ops_rename(ops_context *ops, const char *from, const char *to, run_record **out) {
    if (!ops_may(ops, GRANT_VIEW_DATASET, from))
        return ops_not_found("dataset", from);
    TRY(ops_need(ops, GRANT_RENAME_DATASET, from));
    TRY(ops_deny_invalid(id_check(to), DENIED_BAD_REQUEST));
    TRY(ops_need(ops, GRANT_RENAME_DATASET, to));
    g_autofree char *history = g_strconcat(HISTORY_PREFIX, from, NULL);
    g_autofree char *moved_history = g_strconcat(HISTORY_PREFIX, to, NULL);
    if (ops_may(ops, GRANT_VIEW_DATASET, moved_history))
        TRY(ops_need(ops, GRANT_VIEW_DATASET, history));
    return ops_deny_invalid(run_rename(ops->workspace, from, to, trigger_of(ops), out),
                            DENIED_BAD_REQUEST);
}
