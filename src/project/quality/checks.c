#include "project/quality/checks.h"

#include "project/dataset/outline.h"
#include "project/quality/short_check.h"
#include "project/transform/sql_names.h"

static const char *read_sql(const options *sql, tarn_error **faults) {
    if (!options_expect(sql, OPTIONS_TEXT, faults))
        return NULL;
    if (sql->text[strspn(sql->text, " \t\r\n")])
        return sql->text;
    error_add(faults, error_hint(options_fault(sql, "this check is empty"),
                                 "write a condition such as amount >= 0, or {sql: QUERY}"));
    return NULL;
}

// The line end keeps a last comment from swallowing the bracket.
static const char *as_select(project *p, const char *expression) {
    g_autofree char *select = expression ? g_strdup_printf("SELECT (%s\n)", expression) : NULL;
    return arena_strdup(p->memory, select);
}

// Returns whether the SQL names any table. Faults are reported when the check is bound.
static bool find_reads(project *p, check_def *check) {
    g_autoptr(GArray) names = NULL;
    g_autoptr(tarn_error) faults = sql_names_find(p, check->users_sql, &names);
    check->is_unparsed = faults != NULL;
    // A check reads only what is stored, so it needs no variable of the other's definition.
    g_autoptr(GPtrArray) uses = g_ptr_array_new();
    for (guint i = 0; names && i < names->len; i++) {
        const dataset_def *other =
            sql_names_refer(p, &(definition){.uses = uses}, &g_array_index(names, sql_name, i),
                            check->dataset->def.options, &faults);
        check->reads_undefined |= !other;
        if (other && other != check->dataset)
            g_ptr_array_add(check->reads, (dataset_def *)other);
    }
    return names && names->len > 0;
}

static void read_condition(project *p, check_def *check, const options *entry,
                           tarn_error **faults) {
    const char *condition = read_sql(entry, faults);
    check->is_condition = true;
    if (condition)
        check_set_test(p, check, condition);
}

static void read_query(project *p, check_def *check, const options *entry, tarn_error **faults) {
    options_allow(entry, NAMES("sql", "severity"), faults);
    check->query = check->users_sql = read_sql(options_get(entry, "sql"), faults);
    if (check->query)
        find_reads(p, check);
}

static bool has_quarantine(const dataset_def *dataset) {
    for (guint i = 0; i < dataset->writers->len; i++) {
        const definition *d = dataset->writers->pdata[i];
        if ((d->kind == DEFINITION_SYNC && ((const sync_def *)d)->policy.quarantine) ||
            (d->kind == DEFINITION_STEP && ((const step_def *)d)->policy.quarantine))
            return true;
    }
    return false;
}

// Only a condition can set a row aside, and only a query can count all that fail.
static void read_short(project *p, check_def *check, const options *entry, tarn_error **faults) {
    check->is_short = true;
    short_check_read(p, check, entry, faults);
    if (!check->query)
        return;
    check->users_sql = as_select(p, options_text(entry, "where", NULL, faults));
    bool reads_tables = check->users_sql && find_reads(p, check);
    check->is_condition =
        check->test && !check->only_warns && !reads_tables && has_quarantine(check->dataset);
}

static void read_form(project *p, check_def *check, const options *entry, tarn_error **faults) {
    enum {
        SEVERITY_WARN
    };
    if (entry->kind != OPTIONS_MAP) {
        read_condition(p, check, entry, faults);
        return;
    }
    check->only_warns = options_choice(entry, "severity", NAMES("warn", "fail", "error"), -1,
                                       faults) == SEVERITY_WARN;
    (options_get(entry, "sql") ? read_query : read_short)(p, check, entry, faults);
}

static void link_reads(project *p, dataset_def *dataset, check_def *check) {
    g_ptr_array_extend(dataset->compared, check->reads, NULL, NULL);
    for (guint i = 0; i < check->reads->len; i++) {
        dataset_def *other = check->reads->pdata[i];
        other->compared_by = other->compared_by ? other->compared_by : project_new_array(p);
        if (!g_ptr_array_find(other->compared_by, dataset, NULL))
            g_ptr_array_add(other->compared_by, dataset);
    }
}

static void read_check(project *p, dataset_def *dataset, const options *entry,
                       tarn_error **faults) {
    check_def *check = arena_alloc(p->memory, sizeof *check);
    *check = (check_def){.dataset = dataset,
                         .name = entry->key,
                         .tested_columns = project_new_array(p),
                         .reads = project_new_array(p),
                         .later_steps = project_new_array(p)};
    read_form(p, check, entry, faults);
    if (!check->query)
        return;
    schema *s = (schema *)(dataset->outline ? dataset->outline->notes : dataset->schema);
    const char *stored_sql = check->is_condition ? check->test : check->query;
    schema_add_check(s, &(dataset_check){.name = (char *)check->name,
                                         .sql = (char *)stored_sql,
                                         .is_query = !check->is_condition,
                                         .only_warns = check->only_warns});
    g_ptr_array_add(dataset->checks, check);
    link_reads(p, dataset, check);
}

void checks_read(project *p) {
    const GPtrArray *datasets = p->definitions[DEFINITION_DATASET];
    for (guint i = 0; i < datasets->len; i++) {
        dataset_def *dataset = datasets->pdata[i];
        const options *checks = options_get(dataset->def.options, "checks");
        tarn_error *faults = NULL, **end = &faults;
        if (options_expect(checks, OPTIONS_MAP, &faults)) {
            dataset->checks = project_new_array(p);
            dataset->compared = project_new_array(p);
        }
        for (size_t k = 0; dataset->checks && k < checks->count; k++) {
            end = options_faults_end(end);
            read_check(p, dataset, checks->items[k], end);
        }
        fault_list_add(p->faults, faults);
    }
}

const dataset_def *checks_find_dataset(const project *p, const char *dataset_id) {
    const definition *exact = project_get(p, DEFINITION_DATASET, dataset_id);
    return exact ? (const dataset_def *)exact : outline_find(p, dataset_id);
}
