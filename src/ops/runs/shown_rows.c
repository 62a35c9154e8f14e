#include "ops/runs/shown_rows.h"

#include "ops/internal.h"
#include "run/core/query_checks.h"

static bool sees_what_checks_read(const ops_context *ops, const dataset_def *dataset) {
    bool sees = ops_may(ops, GRANT_VIEW_DATASET, dataset->def.id);
    for (guint i = 0; sees && dataset->compared && i < dataset->compared->len; i++)
        sees = ops_may(ops, GRANT_VIEW_DATASET, ((definition *)dataset->compared->pdata[i])->id);
    // What no definition writes could be any dataset, and only a grant for all matches "*".
    for (guint i = 0; sees && dataset->checks && i < dataset->checks->len; i++)
        sees = !((check_def *)dataset->checks->pdata[i])->reads_undefined ||
               ops_may(ops, GRANT_VIEW_DATASET, "*");
    return sees;
}

bool ops_sees_checks_after_write(const ops_context *ops, const char *dataset_id) {
    const dataset_def *dataset = checks_find_dataset(ops->project, dataset_id);
    if (!dataset)
        return ops_may(ops, GRANT_VIEW_DATASET, dataset_id);
    bool sees = sees_what_checks_read(ops, dataset);
    for (guint i = 0; sees && dataset->compared_by && i < dataset->compared_by->len; i++)
        sees = sees_what_checks_read(ops, dataset->compared_by->pdata[i]);
    return sees;
}

bool ops_sees_checked_rows(const ops_context *ops, const run_record *run) {
    if (ops_is_local(ops))
        return true;
    bool sees = !run->dataset || ops_sees_checks_after_write(ops, run->dataset);
    for (guint i = 0; sees && run->steps && i < run->steps->len; i++)
        sees = ops_sees_checked_rows(ops, run->steps->pdata[i]);
    // A follower's record names none of its tables.
    bool names_none = !run->dataset && !(run->steps && run->steps->len);
    return names_none ? ops_may(ops, GRANT_VIEW_DATASET, "*") : sees;
}

static void hide_in_text(char **text) {
    g_autofree char *whole = *text;
    *text = shown_rows_remove(whole);
}

static void hide_in_record(run_record *run) {
    for (tarn_error *e = run->error; e; e = e->next)
        hide_in_text(&e->message);
    for (guint i = 0; i < run->warnings->len; i++)
        hide_in_text((char **)&run->warnings->pdata[i]);
    for (guint i = 0; run->steps && i < run->steps->len; i++)
        hide_in_record(run->steps->pdata[i]);
}

void ops_hide_checked_rows(const ops_context *ops, run_record *run) {
    if (run && !ops_sees_checked_rows(ops, run))
        hide_in_record(run);
}
