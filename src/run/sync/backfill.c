#include "run/sync/backfill.h"

#include "model/value/calendar.h"
#include "project/ingest/code.h"

enum {
    LONGEST_VALUE = 1000
};

static tarn_error *check_sync(const definition *d, const run_options *asked) {
    if (d->kind != DEFINITION_SYNC)
        return error_hint(error_new(TARN_INVALID, "--from and --to fit only a sync"),
                          "read all again with --full");
    if (asked->full)
        return error_hint(error_new(TARN_INVALID, "--full reads all rows, not a range"),
                          "leave out --full, or --from and --to");
    const sync_def *sync = (const sync_def *)d;
    if (sync->policy.mode == MODE_SNAPSHOT)
        return error_hint(
            error_new(TARN_INVALID, "a snapshot of a range would drop all other rows"),
            "run it without --from and --to, which reads all rows");
    if (code_of(d->options))
        return NULL;
    const connector_ops *ops = sync->from->ops;
    if (!ops->reads_range)
        return error_hint(
            error_new(TARN_INVALID, "a connector of type %s cannot read a range", ops->type),
            "use `tarn checkpoint set %s` to go back, or --full to read all again", d->id);
    if (!ops->reads_range(sync->read, sync->policy.mode))
        return error_hint(error_new(TARN_INVALID, "it has no cursor, so each run reads all rows"),
                          "run it without --from and --to, or give its read a cursor");
    return NULL;
}

static tarn_error *check_value(const char *flag, const char *text) {
    if (!text || (*text && strlen(text) <= LONGEST_VALUE && g_utf8_validate(text, -1, NULL)))
        return NULL;
    return error_hint(error_new(TARN_INVALID, "%s is %s", flag, *text ? "no cursor" : "empty"),
                      "give a value of the cursor, or leave it out for no bound on that side");
}

// How texts sort is the source's affair.
static bool is_known_to_be_empty(cursor_range range) {
    if (g_str_equal(range.from, range.to))
        return true;
    char *from_end = NULL, *to_end = NULL;
    double from_number = g_ascii_strtod(range.from, &from_end);
    double to_number = g_ascii_strtod(range.to, &to_end);
    if (!*from_end && !*to_end)
        return from_number > to_number;
    moment from = {0}, to = {0};
    return moment_read_iso(range.from, strlen(range.from), &from) == MOMENT_READ &&
           moment_read_iso(range.to, strlen(range.to), &to) == MOMENT_READ &&
           from.local_us - from.offset_us >= to.local_us - to.offset_us;
}

static tarn_error *check_range(cursor_range range) {
    TRY(check_value("--from", range.from));
    TRY(check_value("--to", range.to));
    if (range.from && range.to && is_known_to_be_empty(range))
        return error_hint(error_new(TARN_INVALID, "no value lies between --from and --to"),
                          "--from is included and --to is not, so --to must be higher");
    return NULL;
}

tarn_error *backfill_check(const definition *d, const run_options *asked) {
    if (!cursor_range_is_given(asked->range))
        return NULL;
    TRY_AS(check_sync(d, asked), "%s", d->id);
    TRY_AS(check_range(asked->range), "%s", d->id);
    return NULL;
}
