#include "run/core/query_checks.h"

#include <inttypes.h>

enum {
    SHOWN_ROW_CHARACTERS = 300,
    // A check that joins carelessly may return rows almost without end.
    MOST_ROWS_COUNTED = 100000,
};

bool query_checks_exist(const schema *s) {
    for (size_t i = 0; i < s->check_count; i++)
        if (s->checks[i].is_query)
            return true;
    return false;
}

static void show_row(GString *out, const batch *b, size_t row) {
    g_autoptr(GString) text = g_string_new(NULL);
    batch_write_json(text, b, row);
    if (g_utf8_strlen(text->str, -1) > SHOWN_ROW_CHARACTERS) {
        g_string_truncate(text,
                          g_utf8_offset_to_pointer(text->str, SHOWN_ROW_CHARACTERS) - text->str);
        g_string_append(text, "...");
    }
    g_string_append_printf(out, "\n    %s", text->str);
}

static tarn_error *find_rows(const query_scope *scope, const char *sql, int64_t *count,
                             GString *shown) {
    g_autoptr(sql_query) q = NULL;
    TRY(query_open(scope, sql, &q));
    while (*count <= MOST_ROWS_COUNTED) {
        g_autoptr(batch) b = NULL;
        TRY(sql_next(q, &b));
        if (!b)
            break;
        for (size_t row = 0; row < b->count && *count + (int64_t)row < REPORTED_FAULTS; row++)
            show_row(shown, b, row);
        *count += (int64_t)b->count;
    }
    return NULL;
}

static tarn_error *judge(const query_scope *scope, const dataset_check *check,
                         tarn_error **faults) {
    int64_t count = 0;
    g_autoptr(GString) shown = g_string_new(NULL);
    g_autoptr(tarn_error) error = find_rows(scope, check->sql, &count, shown);
    // What it reads may not have been loaded yet.
    if (error && error->kind == TARN_INVALID && check->only_warns)
        job_warn(scope->lake->job, "check %s could not run: %s", check->name, error->message);
    else
        TRY_AS(g_steal_pointer(&error), "check %s", check->name);
    if (count == 0)
        return NULL;
    g_autofree char *finding = g_strdup_printf(
        "check %s found %s%" PRId64 " row%s%s:%s", check->name,
        count > MOST_ROWS_COUNTED ? "over " : "", MIN(count, MOST_ROWS_COUNTED),
        count == 1 ? "" : "s", count > REPORTED_FAULTS ? ", beginning with" : "", shown->str);
    if (check->only_warns)
        job_warn(scope->lake->job, "%s", finding);
    else
        error_add(faults, error_hint(error_new(TARN_REFUSED, "%s", finding),
                                     "correct the rows, or give the check `severity: warn`"));
    return NULL;
}

static query_scope with_staged(const query_scope *scope, const schema *s,
                               const version_files *files) {
    query_scope staged = *scope;
    staged.staged.schema = s;
    staged.staged.files = files;
    return staged;
}

tarn_error *query_checks_judge(void *scope, const schema *s, const version_files *files) {
    query_scope staged = with_staged(scope, s, files);
    g_autoptr(tarn_error) faults = NULL;
    for (size_t i = 0; i < s->check_count; i++)
        if (s->checks[i].is_query)
            TRY(judge(&staged, &s->checks[i], &faults));
    return g_steal_pointer(&faults);
}

tarn_error *query_check_bind(const query_scope *scope, const schema *s,
                             const dataset_check *check) {
    query_scope staged = with_staged(scope, s, NULL);
    g_autoptr(sql_query) q = NULL;
    TRY_AS(query_open(&staged, check->sql, &q), "check %s", check->name);
    return NULL;
}
