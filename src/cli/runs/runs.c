// `tarn runs`.
#include "cli/invocation/flags.h"
#include "cli/invocation/listing.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"
#include "ops/runs/history.h"

enum {
    USUAL_LIMIT = 20
};

static char *outcome_text(const run_record *r) {
    if (r->error)
        return g_strdup(r->error->message);
    if (r->status != RUN_SUCCEEDED)
        return NULL;
    words took = words_duration(r->finished_us - r->started_us);
    if (r->steps)
        return g_strdup_printf("%s (%s)", words_plural(r->steps->len, run_part_kind(r)).text,
                               took.text);
    if (g_str_equal(r->kind, "erase"))
        return g_strdup_printf("erased %s (%s)", words_plural(r->result.deleted, "row").text,
                               took.text);
    if (r->up_to_date)
        return g_strdup_printf("up to date (%s)", took.text);
    return g_strdup_printf("%s%s, %s read (%s)", r->result.new_version ? "version " : "no change",
                           r->result.new_version ? words_number(r->result.version).text : "",
                           words_plural(r->result.rows_read, "row").text, took.text);
}

static tarn_error *add_run(listing *l, const run_record *r) {
    g_autoptr(json) object = run_record_to_json(r);
    g_autofree char *outcome = outcome_text(r);
    return listing_add(l, object,
                       CELLS(r->run_id, r->id, run_status_names[r->status],
                             r->status == RUN_QUEUED ? "" : words_instant(r->started_us).text,
                             outcome));
}

static tarn_error *runs(invocation *call) {
    bool abridged = !call->json && !flag_given(call, "--limit");
    int64_t limit = abridged ? USUAL_LIMIT + 1 : -1;
    TRY(flag_count(call, "--limit", &limit));
    g_autoptr(GPtrArray) records = NULL;
    TRY(ops_list_runs(call->ops, operand(call, 0), limit, &records));
    g_autoptr(listing) l = listing_new(
        call, LISTING_COLUMNS({"run", GRID_WHOLE}, {"id", GRID_TEXT}, {"status", GRID_WHOLE},
                              {"started", GRID_WHOLE}, {"outcome", GRID_TEXT}));
    guint shown = abridged ? MIN(records->len, USUAL_LIMIT) : records->len;
    for (guint i = 0; i < shown; i++)
        TRY(add_run(l, records->pdata[i]));
    listing_finish(l);
    if (shown < records->len)
        terminal_print("These are the newest %d; --limit N shows more.\n", USUAL_LIMIT);
    return NULL;
}

const command command_runs = {
    .name = "runs",
    .operands = "[ID]",
    .summary = "List past runs, newest first",
    .details = "ID is a sync, a pipeline or a step, or a dataset for its writes and restores.",
    .flags = FLAGS({"--limit", "N", "At most N runs (by default 20, or all with --json)"}),
    .examples = NAMES("tarn runs", "tarn runs sync-orders --limit 1 --json"),
    .run = runs,
};
