// `tarn status`.
#include "base/clock.h"
#include "cli/invocation/flags.h"
#include "cli/invocation/listing.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"
#include "ops/runs/definitions.h"

static char *state_text(const definition_health *s) {
    bool follows = s->follower.is_at_work;
    const bool holds[] = {s->failed, s->stale, s->paused, s->running && !follows,
                          follows,   s->queued};
    const char *const names[] = {"failed", "stale", "paused", "running", "following", "queued"};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(holds); i++)
        if (holds[i])
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", names[i]);
    if (json_count(s->outdated) && (text->len || s->succeeded_us))
        g_string_append_printf(text, "%soutdated", text->len ? ", " : "");
    if (!text->len)
        g_string_append(text, s->succeeded_us ? "ok" : "new");
    if (s->lag_us >= 0)
        g_string_append_printf(text, ", %s behind", words_duration(s->lag_us).text);
    if (s->follower.retained_bytes >= 0)
        g_string_append_printf(text, ", %s of log", words_bytes(s->follower.retained_bytes).text);
    return g_string_free(text, FALSE);
}

static tarn_error *add_health(listing *l, const definition_health *s) {
    g_autofree char *state = state_text(s);
    g_autofree char *age =
        g_strconcat(words_duration(MAX(0, clock_now_us() - s->succeeded_us)).text, " ago", NULL);
    const run_record *last = s->last_run;
    const char *error = last && last->error ? last->error->message : NULL;
    if (s->follower.is_at_work)
        error = s->follower.trouble;
    g_autoptr(json) object = health_to_json(s);
    return listing_add(
        l, object,
        CELLS(s->definition->id, state, last ? words_instant(last->started_us).text : "",
              s->succeeded_us ? age : "never",
              s->next_tick_us ? words_instant(s->next_tick_us).text : "", error ? error : ""));
}

// Under --json they are part of each definition's record.
static tarn_error *list_outdated(const invocation *call, const GPtrArray *all) {
    g_autoptr(listing) l =
        listing_new(call, LISTING_COLUMNS({"outdated", GRID_WHOLE}, {"why", GRID_TEXT}));
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < all->len; i++) {
        const json *steps = ((const definition_health *)all->pdata[i])->outdated;
        for (size_t k = 0; k < json_count(steps); k++)
            if (g_hash_table_add(listed, (char *)json_key_at(steps, k)))
                TRY(listing_add(l, NULL,
                                CELLS(json_key_at(steps, k), json_text(json_at(steps, k)))));
    }
    if (g_hash_table_size(listed) > 0) {
        terminal_print("\n");
        listing_finish(l);
    }
    return NULL;
}

static tarn_error *status(invocation *call) {
    g_autoptr(GPtrArray) all = NULL;
    TRY(ops_list_health(call->ops, &all));
    g_autoptr(listing) l =
        listing_new(call, LISTING_COLUMNS({"id", GRID_WHOLE}, {"state", GRID_WHOLE},
                                          {"last run", GRID_WHOLE}, {"succeeded", GRID_WHOLE},
                                          {"next tick", GRID_WHOLE}, {"error", GRID_TEXT}));
    // First, so that the exit status holds also where the output is cut off.
    for (guint i = 0; i < all->len; i++) {
        const definition_health *s = all->pdata[i];
        call->status = MAX(call->status, s->failed || s->stale);
    }
    for (guint i = 0; i < all->len; i++)
        TRY(add_health(l, all->pdata[i]));
    listing_finish(l);
    return call->json ? NULL : list_outdated(call, all);
}

const command command_status = {
    .name = "status",
    .operands = "",
    .summary = "Show last runs, next ticks and freshness",
    .details = "Also lists the steps that are outdated, and why.\n"
               "Exits with status 1 if any has failed or is stale, so a monitor can call it.",
    .examples = NAMES("tarn status", "tarn status --json"),
    .run = status,
};
