#include "run/core/query_checks.h"

#include <inttypes.h>

#include "base/text.h"
#include "engine/sql/screen.h"

#define ROW_START "\n    "
#define SOME_ROWS ", beginning with"

enum {
    SHOWN_ROW_CHARACTERS = 300,
    // A check that joins carelessly may return rows almost without end.
    MOST_ROWS_COUNTED = 100000,
};

static void finding_clear(void *finding) {
    json_free(((check_finding *)finding)->rows);
    error_free(((check_finding *)finding)->fault);
}

static GArray *findings_new(const GPtrArray *checks) {
    GArray *findings = g_array_new(FALSE, FALSE, sizeof(check_finding));
    g_array_set_clear_func(findings, finding_clear);
    for (guint i = 0; i < checks->len; i++) {
        check_finding f = {.check = checks->pdata[i], .rows = json_new_array()};
        g_array_append_val(findings, f);
    }
    return findings;
}

static bool is_tested(const check_def *check, const char *name) {
    for (guint i = 0; i < check->tested_columns->len; i++)
        if (text_same_name(check->tested_columns->pdata[i], name))
            return true;
    return false;
}

// A long row is cut where it is shown, so the columns that failed come first.
static json *with_tested_first(const check_def *check, const json *row) {
    json *sorted = json_new_object();
    for (int wants_tested = 1; wants_tested >= 0; wants_tested--)
        for (size_t i = 0; i < json_count(row); i++)
            if (is_tested(check, json_key_at(row, i)) == wants_tested)
                json_add(sorted, json_key_at(row, i), json_copy(json_at(row, i)));
    return sorted;
}

static tarn_error *keep_row(check_finding *f, const batch *b, size_t index) {
    g_autoptr(schema) distinct = schema_with_distinct_names(b->schema);
    batch renamed = *b;
    renamed.schema = distinct;
    g_autoptr(GString) text = g_string_new(NULL);
    batch_write_json(text, &renamed, index);
    g_autoptr(json) row = NULL;
    TRY(json_parse_trusted(text->str, text->len, &row));
    json_push(f->rows, with_tested_first(f->check, row));
    return NULL;
}

static tarn_error *find_rows(sql_query *q, check_finding *f) {
    while (!f->has_more) {
        g_autoptr(batch) b = NULL;
        TRY(sql_next(q, &b));
        if (!b)
            break;
        for (size_t row = 0; row < b->count && json_count(f->rows) < REPORTED_FAULTS; row++)
            TRY(keep_row(f, b, row));
        f->has_more = f->count + (int64_t)b->count > MOST_ROWS_COUNTED;
        f->count = MIN(f->count + (int64_t)b->count, MOST_ROWS_COUNTED);
    }
    return NULL;
}

// Nobody has seen the SQL of a short check, so its lines say nothing.
static void drop_line_number(tarn_error *fault) {
    g_autofree char *message = fault->message;
    g_autoptr(GRegex) place = g_regex_new("^line [0-9]+ of the SQL: ", 0, 0, NULL);
    fault->message = g_regex_replace_literal(place, message, -1, 0, "", 0, NULL);
}

static void run_alone(const query_scope *scope, bool only_binds, check_finding *f) {
    g_autoptr(sql_query) q = NULL;
    f->fault = query_open(scope, f->check->query, &q);
    if (!f->fault && !only_binds)
        f->fault = find_rows(q, f);
    if (f->fault && f->check->is_short)
        drop_line_number(f->fault);
}

static char *write_screen(const GPtrArray *checks, bool only_binds) {
    g_autofree screen_item *items = g_new0(screen_item, checks->len);
    const char *rows = NULL;
    for (guint i = 0; i < checks->len; i++) {
        const check_def *check = checks->pdata[i];
        if (!check->is_unparsed)
            items[i] = (screen_item){check->test ? NULL : check->query, check->test};
        rows = check->rows ? check->rows : rows;
    }
    return screen_write(items, checks->len, rows, only_binds);
}

// Marks the checks that find a row.
static tarn_error *run_screen(const query_scope *scope, const char *sql, bool *is_suspect,
                              size_t count) {
    g_autoptr(GArray) indexes = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    TRY(query_list_numbers(scope, sql, indexes));
    for (guint i = 0; i < indexes->len; i++) {
        if (g_array_index(indexes, uint64_t, i) >= count)
            return error_new(TARN_FAILED, "a check's SQL has unmatched brackets");
        is_suspect[g_array_index(indexes, uint64_t, i)] = true;
    }
    return NULL;
}

// Most checks pass, so one query clears them all. Whatever that does not clear is run alone, which
// gives its rows, or its own fault.
static tarn_error *examine(const query_scope *scope, const GPtrArray *checks, bool only_binds,
                           GArray **out) {
    g_autoptr(GArray) findings = findings_new(checks);
    g_autofree bool *is_suspect = g_new0(bool, checks->len);
    g_autofree char *screen = checks->len > 1 ? write_screen(checks, only_binds) : NULL;
    g_autoptr(tarn_error) failure =
        screen ? run_screen(scope, screen, is_suspect, checks->len) : NULL;
    for (guint i = 0; i < findings->len; i++) {
        TRY(job_check(scope->lake->job));
        check_finding *f = &g_array_index(findings, check_finding, i);
        if (!screen || failure || is_suspect[i] || f->check->is_unparsed)
            run_alone(scope, only_binds, f);
    }
    TRY(job_check(scope->lake->job));
    *out = g_steal_pointer(&findings);
    return NULL;
}

tarn_error *query_checks_run(const query_scope *scope, const GPtrArray *checks, GArray **out) {
    return examine(scope, checks, false, out);
}

tarn_error *query_checks_bind(const query_scope *scope, const GPtrArray *checks, GArray **out) {
    return examine(scope, checks, true, out);
}

void shown_row_append(GString *text, const json *row) {
    g_autofree char *whole = json_to_text(row);
    bool is_long = g_utf8_strlen(whole, -1) > SHOWN_ROW_CHARACTERS;
    if (is_long)
        *g_utf8_offset_to_pointer(whole, SHOWN_ROW_CHARACTERS) = '\0';
    g_string_append_printf(text, ROW_START "%s%s", whole, is_long ? "..." : "");
}

char *shown_rows_remove(const char *text) {
    if (!strstr(text, ":" ROW_START "{"))
        return g_strdup(text);
    // As bytes, since a message need not be UTF-8.
    g_autoptr(GRegex) rows =
        g_regex_new("(" SOME_ROWS ")?:(" ROW_START "\\{[^\n]*)+", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(rows, text, -1, 0, "", 0, NULL);
}

char *check_finding_describe(const check_finding *f) {
    GString *text = g_string_new(NULL);
    g_string_printf(text, "found %s%" PRId64 " row%s%s:", f->has_more ? "over " : "", f->count,
                    f->count == 1 ? "" : "s", f->count > REPORTED_FAULTS ? SOME_ROWS : "");
    for (size_t i = 0; i < json_count(f->rows); i++)
        shown_row_append(text, json_at(f->rows, i));
    return g_string_free(text, FALSE);
}

static tarn_error *report(job *j, const check_finding *f, const char *of_dataset,
                          tarn_error **refusals) {
    g_autofree char *name = g_strjoin(" of ", f->check->name, of_dataset, NULL);
    // What it reads may not have been loaded yet.
    if (f->fault && f->fault->kind == TARN_INVALID && f->check->only_warns)
        job_warn(j, "check %s could not run: %s", name, f->fault->message);
    else
        TRY_AS(error_copy(f->fault), "check %s", name);
    if (f->count == 0)
        return NULL;
    g_autofree char *found = check_finding_describe(f);
    if (f->check->only_warns)
        job_warn(j, "check %s %s", name, found);
    else
        error_add(refusals, error_hint(error_new(TARN_REFUSED, "check %s %s", name, found),
                                       "correct the rows, or give the check `severity: warn`"));
    return NULL;
}

tarn_error *check_findings_report(job *j, const GArray *findings, const char *of_dataset) {
    g_autoptr(tarn_error) refusals = NULL;
    for (guint i = 0; i < findings->len; i++)
        TRY(report(j, &g_array_index(findings, check_finding, i), of_dataset, &refusals));
    return g_steal_pointer(&refusals);
}
