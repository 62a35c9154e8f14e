// `tarn plan`.
#include "ops/runs/plan.h"
#include "cli/data/changed_row.h"
#include "cli/invocation/flags.h"
#include "cli/invocation/report.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"

enum {
    SHOWN_CHECK_ROWS = 3,
    SHOWN_ROW_CHARACTERS = 300,
};

static words count_at(const json *record, const char *key) {
    return json_text_at(record, key) ? words_count(json_int(json_get(record, key), 0))
                                     : (words){""};
}

static const char *describe_reason(const json *record) {
    return json_says(record, "reason", "new")          ? "new"
           : json_says(record, "reason", "definition") ? "edited"
                                                       : "an input changes";
}

static void append_row(GString *text, const char *mark, const json *row) {
    g_autofree char *whole = json_to_text(row);
    bool is_long = g_utf8_strlen(whole, -1) > SHOWN_ROW_CHARACTERS;
    if (is_long)
        *g_utf8_offset_to_pointer(whole, SHOWN_ROW_CHARACTERS) = '\0';
    g_string_append_printf(text, "%s %s%s\n", mark, whole, is_long ? "..." : "");
}

static void append_columns(GString *text, const json *record) {
    const json *columns = json_get(record, "columns"),
               *counts = json_get(record, "changed_columns");
    for (size_t i = 0; i < json_count(columns); i++) {
        const json *c = json_at(columns, i);
        const char *from = json_text_at(c, "from"), *to = json_text_at(c, "to");
        g_string_append_printf(text, "%c column %s: %s%s%s\n",
                               !from ? '+'
                               : to  ? '~'
                                     : '-',
                               json_text_at(c, "name"), from ?: "", from && to ? " -> " : "",
                               to ?: "");
    }
    for (size_t i = 0; i < json_count(counts); i++)
        g_string_append_printf(text, "%s differs in %s\n", json_key_at(counts, i),
                               words_plural(json_int(json_at(counts, i), 0), "row").text);
}

static void append_sums(GString *text, const json *sums) {
    for (size_t i = 0; i < json_count(sums); i++) {
        const json *sum = json_at(sums, i);
        const char *change = json_text_at(sum, "change");
        g_string_append_printf(text, "sum of %s: %s -> %s (%s%s)\n", json_text_at(sum, "column"),
                               json_text_at(sum, "before"), json_text_at(sum, "after"),
                               *change == '-' ? "" : "+", change);
    }
}

static void append_examples(GString *text, const json *record) {
    const json *examples = json_get(record, "examples");
    for (size_t i = 0; i < json_count(examples); i++) {
        const json *example = json_at(examples, i);
        const json *before = json_get(example, "before"), *after = json_get(example, "after");
        if (json_says(example, "change", "added")) {
            append_row(text, "+", after);
        } else if (json_says(example, "change", "removed")) {
            append_row(text, "-", before);
        } else {
            changed_row_append(text, json_get(record, "primary_key"), before, after);
            g_string_append_c(text, '\n');
        }
    }
}

static void append_check(GString *text, const json *check) {
    g_string_append_printf(text, "check %s of %s %s: ", json_text_at(check, "id"),
                           json_text_at(check, "dataset"),
                           json_says(check, "status", "warned") ? "warns" : "fails");
    words found = words_plural(json_int(json_get(check, "count"), 0), "row");
    g_string_append_printf(text, "%s\n", json_text_at(check, "error") ?: found.text);
    const json *rows = json_get(check, "rows");
    for (size_t i = 0; i < MIN(json_count(rows), SHOWN_CHECK_ROWS); i++)
        append_row(text, "!", json_at(rows, i));
}

// All that the model's summary leaves out, as whole lines.
static char *describe_details(const json *record) {
    GString *text = g_string_new(NULL);
    append_columns(text, record);
    append_sums(text, json_get(record, "sums"));
    append_examples(text, record);
    const json *checks = json_get(record, "checks"), *notes = json_get(record, "notes");
    for (size_t i = 0; i < json_count(checks); i++)
        append_check(text, json_at(checks, i));
    if (json_text_at(record, "error") && !json_count(checks))
        g_string_append_printf(text, "%s\n", json_text_at(record, "error"));
    for (size_t i = 0; i < json_count(notes); i++)
        g_string_append_printf(text, "note: %s\n", json_text(json_at(notes, i)));
    return g_string_free(text, FALSE);
}

static void print_summary(const json *records) {
    static const char *const statuses[] = {"changed", "same", "failed", "skipped"};
    if (json_count(records) == 0) {
        terminal_print("No model's definition differs from the one that built it.\n");
        return;
    }
    terminal_print("%s", words_plural((int64_t)json_count(records), "model").text);
    const char *separator = ": ";
    for (size_t k = 0; k < G_N_ELEMENTS(statuses); k++) {
        int64_t count = 0;
        for (size_t i = 0; i < json_count(records); i++)
            count += json_says(json_at(records, i), "status", statuses[k]);
        if (count)
            terminal_print("%s%s %s", separator, words_count(count).text, statuses[k]);
        separator = count ? ", " : separator;
    }
    terminal_print(". Nothing was committed.\n");
}

static void print_text(invocation *call, const json *records) {
    for (size_t i = 0; i < json_count(records); i++)
        report_make_room(call, json_text_at(json_at(records, i), "dataset"));
    for (size_t i = 0; i < json_count(records); i++) {
        const json *r = json_at(records, i);
        g_autoptr(GString) line = g_string_new(describe_reason(r));
        if (json_text_at(r, "added"))
            g_string_append_printf(line, ": %s added, %s changed, %s removed",
                                   count_at(r, "added").text, count_at(r, "changed").text,
                                   count_at(r, "removed").text);
        report_line(call, json_text_at(r, "status"), json_text_at(r, "dataset"), line->str);
        g_autofree char *details = describe_details(r);
        g_auto(GStrv) lines = g_strsplit(details, "\n", -1);
        for (char **each = lines; *each; each++)
            if (**each)
                terminal_print("    %s\n", *each);
    }
    print_summary(records);
}

// Nothing in a block is markup, and nothing can end it but a fence as long as its own.
static void print_fenced(const char *text) {
    size_t longest = 2;
    for (const char *at = strchr(text, '`'); at; at = strchr(at + strspn(at, "`"), '`'))
        longest = MAX(longest, strspn(at, "`"));
    g_autofree char *fence = g_strnfill(longest + 1, '`');
    terminal_print("%sdiff\n%s%s\n", fence, text, fence);
}

// Only ids, which hold no markup but `_`, stand outside such blocks.
static void print_markdown(const json *records) {
    terminal_print("### Tarn plan\n\n");
    print_summary(records);
    if (json_count(records))
        terminal_print("\n| Model | Why | Result | Added | Changed | Removed |\n"
                       "|---|---|---|--:|--:|--:|\n");
    for (size_t i = 0; i < json_count(records); i++) {
        const json *r = json_at(records, i);
        terminal_print(
            "| `%s` | %s | %s | %s | %s | %s |\n", json_text_at(r, "dataset"), describe_reason(r),
            json_says(r, "status", "failed") ? "**failed**" : json_text_at(r, "status"),
            count_at(r, "added").text, count_at(r, "changed").text, count_at(r, "removed").text);
    }
    for (size_t i = 0; i < json_count(records); i++) {
        g_autofree char *details = describe_details(json_at(records, i));
        if (!*details)
            continue;
        terminal_print("\n#### `%s`\n\n", json_text_at(json_at(records, i), "dataset"));
        print_fenced(details);
    }
}

static void show_progress(G_GNUC_UNUSED void *nothing, const char *step_id) {
    terminal_progress("building  %s", step_id);
}

static tarn_error *plan(invocation *call) {
    int is_markdown = 0;
    TRY(flag_choice(call, "--format", NAMES("text", "markdown"), &is_markdown));
    if (call->json && flag_given(call, "--format"))
        return error_hint(error_new(TARN_INVALID, "--json and --format ask for two formats"),
                          "leave out one of the two");
    g_autoptr(json) records = NULL;
    plan_request request = {.programs = flag_given(call, "--programs"), .on_build = show_progress};
    TRY(ops_plan(call->ops, call->operands, request, &records));
    for (size_t i = 0; i < json_count(records); i++) {
        call->status |= json_says(json_at(records, i), "status", "failed");
        if (call->json)
            terminal_json(json_copy(json_at(records, i)));
    }
    if (is_markdown)
        print_markdown(records);
    else if (!call->json)
        print_text(call, records);
    return NULL;
}

const command command_plan = {
    .name = "plan",
    .operands = "[ID...]",
    .summary = "Show what edited definitions would do to the data",
    .details = "It builds the models whose definition differs from the stored version's, and all\n"
               "that read them, from the input versions that the stored ones read. It runs their\n"
               "checks, only reads the lake, and commits nothing.\n"
               "With ids, only the edits of those models and of what they read count.\n"
               "The exit status is 1 if a model or a check fails.",
    .flags = FLAGS({"--format", "FORMAT", "text, or markdown for a pull request"}, FLAG_VAR,
                   FLAG_PROGRAMS),
    .examples = NAMES("tarn plan", "tarn plan shop.sales --format markdown"),
    .writes = true,
    .needs_no_state = true,
    .run = plan,
};
