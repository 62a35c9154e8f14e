#include "project/quality/short_check.h"

#include <inttypes.h>

#include "base/text.h"
#include "project/ingest/source.h"

#define NUMBER_PATTERN "^[-+]?([0-9]+\\.?[0-9]*|\\.[0-9]+)([eE][-+]?[0-9]+)?\\z"
// Where there is no such column, DuckDB takes these for functions, even in quotes.
#define FUNCTION_NAME_PATTERN "^(current_.*|(session_)?user|localtime(stamp)?)$"

// One short check while its SQL is written.
typedef struct {
    project *project;
    check_def *check;
    const options *entry;
    const char *where;  // May be NULL.
    const char *column; // As SQL, for the forms that take `column`.
    GString *sql;
    tarn_error **faults;
} check_writer;

static const char *column_sql(project *p, const char *name) {
    bool needs_table = g_regex_match_simple(FUNCTION_NAME_PATTERN, name, G_REGEX_CASELESS, 0);
    g_autoptr(GString) sql = g_string_new(needs_table ? "this_row." : "");
    text_append_quoted(sql, '"', name);
    return arena_strdup(p->memory, sql->str);
}

// The line end keeps a last comment from swallowing the bracket.
static void write_bracketed(GString *sql, const char *expression) {
    g_string_append_printf(sql, "(%s%s)", expression, strstr(expression, "--") ? "\n" : "");
}

// Leaves the WHERE clause open for one more test.
static void write_from(GString *sql, const project *p, const char *dataset_id, const char *where) {
    text_append_quoted(g_string_append(sql, "FROM "), '"', dataset_id);
    g_string_append(sql, " AS this_row WHERE ");
    if (project_source_of(p, dataset_id))
        g_string_append(sql, "NOT " DELETED_COLUMN " AND ");
    if (!where)
        return;
    write_bracketed(sql, where);
    g_string_append(sql, " AND ");
}

static void write_own_rows(const check_writer *w) {
    write_from(w->sql, w->project, w->check->dataset->def.id, w->where);
}

void check_set_test(project *p, check_def *check, const char *condition) {
    g_autoptr(GString) sql = g_string_new(NULL);
    write_from(sql, p, check->dataset->def.id, NULL);
    g_autofree char *rows = g_strconcat(sql->str, "true", NULL);
    write_bracketed(g_string_append(sql, "NOT "), condition);
    check->rows = arena_strdup(p->memory, rows);
    check->test = arena_strdup(p->memory, condition);
    check->query = arena_strdup(p->memory, sql->str);
}

// The SQL is stored with the dataset and shown in messages, which no secret may be.
static const char *public_text(const check_writer *w, const options *node) {
    if (node->secret || node->unset_variable)
        error_add(
            w->faults,
            error_hint(options_fault(node, "a check is stored and shown, so it takes no "
                                           "text from the environment"),
                       "declare it under vars, and write a condition such as amount <= $most"));
    return node->text;
}

static const char *tested_column(const check_writer *w, const options *name) {
    g_ptr_array_add(w->check->tested_columns, (char *)public_text(w, name));
    return column_sql(w->project, name->text);
}

static void refuse_empty(const check_writer *w, const char *key, const char *what) {
    const options *node = options_get(w->entry, key);
    if (node->kind == OPTIONS_LIST && node->count == 0)
        error_add(w->faults, error_hint(options_fault(node, "%s lists no %s", key, what),
                                        "list at least one, or remove the check"));
}

// The columns that `key` lists, as SQL.
static char *join_columns(const check_writer *w, const char *key, const char *between,
                          guint *count) {
    g_autoptr(GPtrArray) names = options_text_nodes(w->entry, key, w->faults);
    refuse_empty(w, key, "column");
    GString *sql = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++)
        g_string_append_printf(sql, "%s%s", i ? between : "", tested_column(w, names->pdata[i]));
    if (count)
        *count = names->len;
    return g_string_free(sql, FALSE);
}

static void write_text(const check_writer *w, const options *node) {
    text_append_quoted(w->sql, '\'', public_text(w, node));
}

// As in dbt, a single column may repeat null, while in a list null is a value like any other.
static void write_unique(const check_writer *w) {
    guint count = 0;
    g_autofree char *columns = join_columns(w, "unique", ", ", &count);
    g_string_append_printf(w->sql, "SELECT %s, count(*) AS times ", columns);
    write_own_rows(w);
    if (count == 1)
        g_string_append_printf(w->sql, "%s IS NOT NULL", columns);
    else
        g_string_append(w->sql, "true");
    g_string_append(w->sql, " GROUP BY ALL HAVING count(*) > 1");
}

static void write_not_null(const check_writer *w) {
    g_autofree char *tests = join_columns(w, "not_null", " IS NOT NULL AND ", NULL);
    g_string_append_printf(w->sql, "%s IS NOT NULL", tests);
}

// A null in SQL's list would let every value pass. A null in the column passes anyway.
static void write_in(const check_writer *w) {
    g_autoptr(GPtrArray) values = options_text_nodes(w->entry, "in", w->faults);
    refuse_empty(w, "in", "value");
    g_autoptr(GPtrArray) present = g_ptr_array_new();
    for (guint i = 0; i < values->len; i++)
        if (((options *)values->pdata[i])->kind != OPTIONS_NULL)
            g_ptr_array_add(present, values->pdata[i]);
    g_string_append_printf(w->sql, "%s %s", w->column, present->len ? "IN (" : "IS NULL");
    for (guint i = 0; i < present->len; i++) {
        write_text(w, present->pdata[i]);
        g_string_append(w->sql, i + 1 < present->len ? ", " : ")");
    }
}

// A number in quotes would be rounded to the column's type, and 0.5 become 1.
static void write_bound(const check_writer *w, const char *key, const char *comparison) {
    const options *bound = options_get(w->entry, key);
    if (!options_expect(bound, OPTIONS_TEXT, w->faults))
        return;
    g_string_append_printf(w->sql, "%s %s ", w->column, comparison);
    if (g_regex_match_simple(NUMBER_PATTERN, bound->text, 0, 0))
        g_string_append(w->sql, public_text(w, bound));
    else
        write_text(w, bound);
}

static void write_range(const check_writer *w) {
    write_bound(w, "min", ">=");
    if (options_get(w->entry, "min") && options_get(w->entry, "max"))
        g_string_append(w->sql, " AND ");
    write_bound(w, "max", "<=");
}

static const dataset_def *refer_to(project *p, const options *target, const char *dot,
                                   tarn_error **faults) {
    options *name = memcpy(arena_alloc(p->memory, sizeof *name), target, sizeof *name);
    name->text = arena_strndup(p->memory, target->text, (size_t)(dot - target->text));
    g_autoptr(GPtrArray) uses = g_ptr_array_new();
    return project_refer_input(p, &(definition){.uses = uses}, name, faults);
}

// A column's name may have dots too, so a defined dataset is looked for before each.
static const char *find_column_dot(const project *p, const char *target) {
    const char *last = strrchr(target, '.');
    for (const char *dot = last; dot; dot = g_strrstr_len(target, dot - target, ".")) {
        g_autofree char *id = g_strndup(target, (size_t)(dot - target));
        if (project_get(p, DEFINITION_DATASET, id) || project_source_of(p, id))
            return dot;
    }
    return last;
}

static void write_references(const check_writer *w) {
    const options *target = options_get(w->entry, "references");
    if (!options_expect(target, OPTIONS_TEXT, w->faults))
        return;
    const char *dot = find_column_dot(w->project, public_text(w, target));
    if (!dot || !dot[1]) {
        error_add(w->faults,
                  error_hint(options_fault(target, "references must name a dataset and its column"),
                             "join the two with a dot, as in mart.customers.id"));
        return;
    }
    const dataset_def *other = refer_to(w->project, target, dot, w->faults);
    if (!other)
        return;
    if (other != w->check->dataset)
        g_ptr_array_add(w->check->reads, (dataset_def *)other);
    g_string_append(w->sql, "FROM (");
    write_own_rows(w);
    g_string_append_printf(w->sql, "%s IS NOT NULL) AS this_row ANTI JOIN (SELECT %s AS known ",
                           w->column, column_sql(w->project, dot + 1));
    write_from(w->sql, w->project, other->def.id, NULL);
    g_string_append(w->sql, "true) AS other ON other.known = this_row.");
    text_append_quoted(w->sql, '"', options_get(w->entry, "column")->text);
}

// A dataset without any time is not fresh.
static void write_within(const check_writer *w) {
    int64_t age_us = options_duration_us(w->entry, "within", 0, w->faults);
    g_string_append_printf(w->sql, "FROM (SELECT max(%s) AS newest ", w->column);
    write_own_rows(w);
    g_string_append_printf(
        w->sql, "true) WHERE newest IS NULL OR newest < now() - to_microseconds(%" PRId64 ")",
        age_us);
    w->check->uses_time = true;
}

typedef struct {
    const char *key, *second_key; // Either one chooses it. The second may be NULL.
    void (*write)(const check_writer *w);
    bool takes_column, tests_each_row;
} short_form;

static const short_form forms[] = {
    {"unique", NULL, write_unique, false, false},
    {"not_null", NULL, write_not_null, false, true},
    {"in", NULL, write_in, true, true},
    {"min", "max", write_range, true, true},
    {"references", NULL, write_references, true, false},
    {"within", NULL, write_within, true, false},
};

static const char *const keys[] = {"sql", "unique",     "not_null", "column",   "in",    "min",
                                   "max", "references", "within",   "severity", "where", NULL};

static tarn_error *choose_form(const options *entry, const short_form **out) {
    const options *first = NULL;
    for (const short_form *form = forms; form < forms + G_N_ELEMENTS(forms); form++) {
        const options *node = options_get(entry, form->key);
        node = node || !form->second_key ? node : options_get(entry, form->second_key);
        if (node && first)
            return error_hint(
                options_fault(node, "a check takes %s or %s, not both", first->key, node->key),
                "give each a name of its own");
        if (node) {
            first = node;
            *out = form;
        }
    }
    if (!first)
        return error_hint(options_fault(entry, "this check does not say what to test"),
                          "give it sql, unique or not_null, or a column with in, min, max, "
                          "references or within");
    const options *named = options_get(entry, "column");
    if (named && !(*out)->takes_column)
        return error_hint(options_fault(named, "%s names its columns itself", first->key),
                          "write {%s: COLUMN}, and remove column", first->key);
    return NULL;
}

static void write_form(const check_writer *w, const short_form *form) {
    bool needs_case = form->tests_each_row && w->where;
    if (needs_case) {
        write_bracketed(g_string_append(w->sql, "CASE WHEN "), w->where);
        g_string_append(w->sql, " THEN ");
    }
    form->write(w);
    g_string_append(w->sql, needs_case ? " END" : "");
    if (*w->faults || w->sql->len == 0)
        return;
    if (form->tests_each_row)
        check_set_test(w->project, w->check, w->sql->str);
    else
        w->check->query = arena_strdup(w->project->memory, w->sql->str);
}

void short_check_read(project *p, check_def *check, const options *entry, tarn_error **faults) {
    tarn_error *found = NULL;
    const short_form *form = NULL;
    options_allow(entry, keys, &found);
    found = found ? found : choose_form(entry, &form);
    if (found) {
        error_add(faults, found);
        return;
    }
    const options *named = form->takes_column ? options_need(entry, "column", &found) : NULL;
    g_autoptr(GString) sql = g_string_new(NULL);
    check_writer w = {.project = p, .check = check, .entry = entry, .sql = sql, .faults = &found};
    w.where = options_text(entry, "where", NULL, &found);
    if (options_expect(named, OPTIONS_TEXT, &found))
        w.column = tested_column(&w, named);
    if (!found)
        write_form(&w, form);
    error_add(faults, found);
}
