#include "cli/invocation/report.h"

#include "base/clock.h"
#include "cli/invocation/flags.h"
#include "cli/terminal/interrupt.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"
#include "project/ingest/history.h"

#define QUIET_START_US (300 * MILLISECOND_US) // A quick run shows no progress, so none flickers.

void report_make_room(invocation *call, const char *id) {
    call->id_width = MAX(call->id_width, (int)strlen(id));
}

void report_line(const invocation *call, const char *status, const char *id, const char *text) {
    if (!call->json)
        terminal_print("%-7s  %-*s  %s\n", status, call->id_width, id, text);
    terminal_flush();
}

static void append_counts(GString *text, const txn_result *result) {
    const int64_t counts[] = {result->inserted, result->updated, result->deleted, result->rejected};
    const char *const names[] = {"inserted", result->is_in_tail ? "upserted" : "updated", "deleted",
                                 "rejected"};
    g_string_append_printf(text, ": %s read", words_plural(result->rows_read, "row").text);
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        if (counts[i])
            g_string_append_printf(text, ", %s %s", words_count(counts[i]).text, names[i]);
    }
}

static const char *describe_dry_run(const run_record *r) {
    if (r->misses_changes)
        return "may change with its inputs (dry run on their stored rows)";
    const txn_result *n = &r->result;
    return n->inserted || n->updated || n->deleted ? "would change (dry run)"
                                                   : "would keep its rows (dry run)";
}

static void append_success(GString *text, const run_record *r) {
    const txn_result *result = &r->result;
    if (r->steps) {
        g_string_append(text, words_plural(r->steps->len, run_part_kind(r)).text);
        return;
    }
    if (g_str_equal(r->kind, "projection") && result->version != NO_VERSION) {
        g_string_append_printf(text,
                               r->dry_run ? "would project version %s" : "projects version %s",
                               words_number(result->version).text);
        append_counts(text, result);
        return;
    }
    if (g_str_equal(r->kind, "table") && !r->dataset) { // An export's.
        g_string_append_printf(text, "%s version %s",
                               !result->new_version ? "already holds"
                               : r->dry_run         ? "would send"
                                                    : "sent",
                               words_number(result->version).text);
        if (result->new_version)
            append_counts(text, result);
        return;
    }
    if (!r->dataset) {
        g_string_append(text, "done");
        return;
    }
    if (g_str_equal(r->kind, "rename")) {
        g_string_append_printf(text, "is now %s", r->dataset);
        return;
    }
    if (!g_str_equal(r->dataset, r->id))
        g_string_append_printf(text, "%s ", r->dataset);
    if (r->up_to_date)
        g_string_append_printf(text, "stays at version %s: up to date",
                               words_number(result->version).text);
    else if (r->dry_run)
        g_string_append(text, describe_dry_run(r));
    else if (result->version == NO_VERSION)
        g_string_append(text, "has no version yet");
    else
        g_string_append_printf(text, result->new_version ? "version %s" : "stays at version %s",
                               words_number(result->version).text);
    if (!g_strv_contains(NAMES("restore", "reshape", "rename"), r->kind) && !r->up_to_date)
        append_counts(text, result);
}

static void print_outcome(const invocation *call, const run_record *r) {
    if (r->status == RUN_SKIPPED) {
        report_line(call, "skipped", r->id, r->error->message);
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    bool succeeded = r->status == RUN_SUCCEEDED;
    if (succeeded)
        append_success(text, r);
    else
        g_string_append_printf(text, r->dry_run ? "dry run" : "run %s", r->run_id);
    g_string_append_printf(text, " (%s)", words_duration(r->finished_us - r->started_us).text);
    const char *status = r->status == RUN_CANCELLED ? "stopped" : succeeded ? "ok" : "failed";
    report_line(call, status, r->id, text->str);
}

void report_run(invocation *call, const run_record *r) {
    if (call->json)
        terminal_json(run_record_to_json(r));
    print_outcome(call, r);
    if (r->status == RUN_SUCCEEDED)
        return;
    g_autoptr(tarn_error) error = error_wrap(error_copy(r->error), "%s", r->id);
    invocation_show_error(call, error);
    call->status = MAX(call->status, ops_met_wrong_usage(call->ops, r) ? 2 : 1);
}

static void on_step(void *call, const run_record *step) {
    // A source's tables are not known beforehand, so there is room for most.
    enum {
        USUAL_TABLE_NAME = 18
    };
    invocation *shown = call;
    if (g_str_equal(step->kind, "table"))
        shown->id_width = MAX(shown->id_width, (int)strcspn(step->id, ".") + USUAL_TABLE_NAME);
    const char *prefix_end = g_str_has_prefix(step->id, HISTORY_PREFIX)
                                 ? strchr(step->id + strlen(HISTORY_PREFIX), '.')
                                 : NULL;
    if (prefix_end)
        shown->id_width = MAX(shown->id_width, (int)(prefix_end - step->id) + USUAL_TABLE_NAME);
    report_make_room(call, step->id);
    print_outcome(call, step);
}

static void on_log(G_GNUC_UNUSED void *call, const run_record *run, log_level level,
                   const char *line) {
    if (level == LOG_WARNING)
        terminal_note("warning: %s: %s", run->id, line);
    else if (level == LOG_PROGRAM && terminal_is_watched())
        terminal_note("%s | %s", run->id, line);
}

static void on_progress(G_GNUC_UNUSED void *call, const run_record *run, int64_t rows) {
    int64_t elapsed_us = clock_now_us() - run->started_us;
    if (elapsed_us >= QUIET_START_US)
        terminal_progress("%s  %s  %s read (%s)", interrupted ? "stopping" : "running", run->id,
                          words_plural(rows, "row").text, words_duration(elapsed_us).text);
}

void report_observe(invocation *call, workspace_settings *settings) {
    settings->context = call;
    settings->on_step = on_step;
    settings->on_log = on_log;
    settings->on_progress = on_progress;
}

tarn_error *run_options_from_flags(const invocation *call, run_options *out) {
    *out = (run_options){
        .full = flag_given(call, "--full"),
        .force = flag_given(call, "--force"),
        .allow_shrink = flag_given(call, "--allow-shrink"),
        .range = {flag_text(call, "--from"), flag_text(call, "--to")},
        .table = flag_text(call, "--table"),
        .follow = flag_given(call, "--follow"),
        .dry_run = flag_given(call, "--dry-run"),
        .programs = flag_given(call, "--programs"),
        .expects_version = flag_given(call, "--expect-version"),
        .expected_version = NO_VERSION,
    };
    if (g_strcmp0(flag_text(call, "--expect-version"), "none") == 0)
        return NULL;
    return flag_count(call, "--expect-version", &out->expected_version);
}
