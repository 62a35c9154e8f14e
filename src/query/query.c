#include "query/query.h"

#include "base/text.h"
#include "model/result/dataset_json.h"
#include "query/names.h"

#define LIST_OF_DATASETS "_tarn.datasets"

static bool has_rows(const table *t) {
    return t && table_version(t)->number != NO_VERSION;
}

// `t` may be NULL, as may `declared`.
static tarn_error *need_columns(const char *dataset_id, const table *t, const schema *declared,
                                schema **out) {
    const schema *s = table_columns(t, declared);
    if (!s)
        return error_hint(
            error_new(TARN_INVALID, "the columns of %s are not known yet", dataset_id),
            "run what writes it first, or declare its columns");
    *out = schema_ref(s);
    return NULL;
}

static tarn_error *describe_table(const char *dataset_id, const table *t, const schema *declared,
                                  sql_table *out) {
    TRY(need_columns(dataset_id, t, declared, &out->schema));
    return has_rows(t) ? table_files(t, &out->files) : NULL;
}

static void use_stored_types(sql_table *t) {
    g_autoptr(schema) typed = t->schema;
    t->schema = schema_without_sql_types(typed);
}

struct dataset_catalog {
    const query_scope *scope;
    GPtrArray *ids;     // The visible ones, sorted, then NULL.
    GHashTable *pinned; // Id to table.
    cut_pins *cuts;
};

static bool is_visible(const query_scope *scope, const char *id) {
    return !scope->is_visible || scope->is_visible(scope->context, id);
}

static void add_id(dataset_catalog *c, const char *id) {
    if (is_visible(c->scope, id) &&
        !g_ptr_array_find_with_equal_func(c->ids, id, g_str_equal, NULL))
        g_ptr_array_add(c->ids, g_strdup(id));
}

static tarn_error *list_ids(dataset_catalog *c) {
    g_autoptr(GPtrArray) stored = NULL;
    TRY(lake_list_folders(c->scope->lake, &stored));
    for (guint i = 0; i < stored->len; i++)
        add_id(c, stored->pdata[i]);
    for (const char *const *id = c->scope->declared_ids; id && *id; id++)
        add_id(c, *id);
    if (c->scope->staged.id)
        add_id(c, c->scope->staged.id);
    text_sort(c->ids);
    g_ptr_array_add(c->ids, NULL);
    return NULL;
}

// A follower's versions after the cut are not seen at any instant.
static tarn_error *open_at_instant(const dataset_catalog *c, const char *id, table **out) {
    g_autoptr(table) at_cut = NULL;
    TRY(table_open_at_cut(c->scope->lake, c->cuts, id, &at_cut));
    if (table_version(at_cut)->created_us > c->scope->instant_us)
        return table_open_at(c->scope->lake, id, c->scope->instant_us, out);
    *out = g_steal_pointer(&at_cut);
    return NULL;
}

// However often and under whichever names a query uses a dataset, it is opened once.
static tarn_error *pin(dataset_catalog *c, const char *id, const table **out) {
    const query_scope *scope = c->scope;
    table *t = g_hash_table_lookup(c->pinned, id);
    if (!t) {
        TRY(scope->has_instant ? open_at_instant(c, id, &t)
                               : table_open_at_cut(scope->lake, c->cuts, id, &t));
        g_hash_table_insert(c->pinned, g_strdup(id), t);
    }
    *out = t;
    return NULL;
}

// A folder of the lake need not be one.
static tarn_error *is_dataset(const dataset_catalog *c, const table *t, bool *out) {
    const char *const *declared = c->scope->declared_ids;
    *out = table_schema(t) || (declared && g_strv_contains(declared, table_id(t)));
    return *out ? NULL : lake_has(c->scope->lake, table_id(t), out);
}

// Leaves `*out` NULL for one that is, with a warning that it is left out of `listing`.
static tarn_error *pin_unless_damaged(dataset_catalog *c, const char *id, const char *listing,
                                      const table **out) {
    g_autoptr(tarn_error) fault = pin(c, id, out);
    if (!fault || (fault->kind != TARN_FAILED && !error_is(fault, CAUSE_DAMAGE)))
        return g_steal_pointer(&fault);
    job_warn(c->scope->lake->job, "%s is left out of %s: %s", id, listing, fault->message);
    return NULL;
}

static tarn_error *add_dataset_row(dataset_catalog *c, const char *id, json *rows) {
    const table *t = NULL;
    TRY(pin_unless_damaged(c, id, LIST_OF_DATASETS, &t));
    if (!t)
        return NULL;
    bool exists = false;
    TRY(is_dataset(c, t, &exists));
    if (!exists)
        return NULL;
    int64_t read_us = 0;
    if (c->scope->read_at)
        TRY(c->scope->read_at(c->scope->context, id, &read_us));
    json_push(rows, dataset_to_json(id, table_version(t), read_us));
    return NULL;
}

static tarn_error *describe_datasets(dataset_catalog *c, sql_table *out) {
    out->schema = schema_new();
    schema_add_column(out->schema, "id", (column_type){.kind = TYPE_STRING}, false);
    schema_add_column(out->schema, "version", (column_type){.kind = TYPE_INT64}, true);
    schema_add_column(out->schema, "rows", (column_type){.kind = TYPE_INT64}, false);
    schema_add_column(out->schema, "changed_at", (column_type){.kind = TYPE_TIMESTAMP}, true);
    schema_add_column(out->schema, "read_at", (column_type){.kind = TYPE_TIMESTAMP}, true);
    out->rows = json_new_array();
    for (char **id = (char **)c->ids->pdata; *id; id++)
        TRY(add_dataset_row(c, *id, out->rows));
    return NULL;
}

static tarn_error *describe_dataset(dataset_catalog *c, const char *id, sql_table *out) {
    const query_scope *scope = c->scope;
    if (g_strcmp0(id, scope->staged.id) == 0) {
        out->schema = schema_ref(scope->staged.schema);
        out->files = scope->staged.files ? version_files_ref(scope->staged.files) : NULL;
        return NULL;
    }
    const table *t = NULL;
    TRY(pin(c, id, &t));
    const schema *declared =
        scope->declared_schema ? scope->declared_schema(scope->context, id) : NULL;
    // Before its first version, a dataset that nothing declares is empty, with today's columns.
    g_autoptr(table) current = NULL;
    if (!declared && !table_schema(t) && scope->has_instant) {
        TRY(table_open(scope->lake, id, &current));
        declared = table_schema(current);
    }
    return describe_table(id, t, declared, out);
}

// A source's table is neither declared nor stored before its first run.
static const schema *expected_schema(const query_scope *scope, const char *dotted) {
    const char *spellings[] = {dotted, name_without_project(scope->project_id, dotted)};
    const schema *s = NULL;
    for (size_t i = 0; !s && scope->declared_schema && i < G_N_ELEMENTS(spellings); i++)
        if (is_visible(scope, spellings[i]))
            s = scope->declared_schema(scope->context, spellings[i]);
    return s;
}

static tarn_error *find_dataset(dataset_catalog *c, const sql_name *name, sql_table *out) {
    g_autofree char *dotted = g_strjoinv(".", name->parts);
    if (text_same_name(dotted, LIST_OF_DATASETS))
        return describe_datasets(c, out);
    const char *const *ids = (const char *const *)c->ids->pdata;
    const char *id = name_find(name, c->scope->project_id, ids);
    bool exists = id != NULL;
    if (id && g_strcmp0(id, c->scope->staged.id) != 0) {
        const table *t = NULL;
        TRY(pin(c, id, &t));
        TRY(is_dataset(c, t, &exists));
    }
    if (exists)
        return describe_dataset(c, id, out);
    const schema *expected = expected_schema(c->scope, dotted);
    if (expected)
        return describe_table(dotted, NULL, expected, out);
    g_autoptr(GPtrArray) others = g_ptr_array_copy(c->ids, NULL, NULL);
    g_ptr_array_set_free_func(others, NULL);
    if (id)
        g_ptr_array_remove(others, (char *)id);
    return name_unknown(name, c->scope->project_id, (const char *const *)others->pdata, "dataset",
                        "tarn datasets lists them");
}

tarn_error *dataset_catalog_resolve(void *catalog, const sql_name *name, sql_table *out) {
    dataset_catalog *c = catalog;
    TRY(find_dataset(c, name, out));
    if (!c->scope->lake->keeps_sql_types)
        use_stored_types(out);
    return NULL;
}

GHashTable *query_pins_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)table_free);
}

tarn_error *dataset_catalog_open(const query_scope *scope, dataset_catalog **out) {
    g_autoptr(dataset_catalog) c = g_new(dataset_catalog, 1);
    *c = (dataset_catalog){.scope = scope,
                           .ids = g_ptr_array_new_with_free_func(g_free),
                           .pinned = scope->pins ? g_hash_table_ref(scope->pins) : query_pins_new(),
                           .cuts = scope->cuts ?: cut_pins_new()};
    TRY(list_ids(c));
    *out = g_steal_pointer(&c);
    return NULL;
}

void dataset_catalog_free(dataset_catalog *c) {
    if (!c)
        return;
    if (!c->scope->cuts)
        cut_pins_free(c->cuts);
    g_hash_table_unref(c->pinned);
    g_ptr_array_unref(c->ids);
    g_free(c);
}

const char *const *dataset_catalog_ids(const dataset_catalog *c) {
    return (const char *const *)c->ids->pdata;
}

tarn_error *dataset_catalog_look(dataset_catalog *c, const char *id, const table **t,
                                 schema **columns) {
    const query_scope *scope = c->scope;
    TRY(pin_unless_damaged(c, id, "the catalog", t));
    const schema *declared =
        scope->declared_schema ? scope->declared_schema(scope->context, id) : NULL;
    const schema *s = *t ? table_columns(*t, declared) : NULL;
    if (s)
        *columns = scope->lake->keeps_sql_types ? schema_ref(s) : schema_without_sql_types(s);
    return NULL;
}

tarn_error *query_open(const query_scope *scope, const char *text, sql_query **out) {
    g_autoptr(dataset_catalog) c = NULL;
    TRY(dataset_catalog_open(scope, &c));
    return sql_open(scope->lake->engine, text, dataset_catalog_resolve, c, out);
}

tarn_error *query_list_numbers(const query_scope *scope, const char *text, GArray *numbers) {
    g_autoptr(dataset_catalog) c = NULL;
    TRY(dataset_catalog_open(scope, &c));
    return sql_list_numbers(scope->lake->engine, text, dataset_catalog_resolve, c, numbers);
}

typedef struct {
    const lake *lake;
    const char *project_id;
    const query_input *inputs;
    const char *const *names; // Of each input, then NULL.
} step_scope;

tarn_error *query_input_columns(const query_input *input, schema **out) {
    // A declaration that does not fit is for the dataset's own writer to report.
    if (has_rows(input->table) && input->schema)
        error_free(schema_evolve(table_schema(input->table), input->schema, out));
    return *out ? NULL : need_columns(input->dataset_id, input->table, input->schema, out);
}

static tarn_error *describe_input(const lake *l, const query_input *input, sql_table *out) {
    TRY(query_input_columns(input, &out->schema));
    if (!l->keeps_sql_types || input->ignores_sql_types)
        use_stored_types(out);
    out->files = input->files ? version_files_ref(input->files) : NULL;
    return has_rows(input->table) ? table_files(input->table, &out->files) : NULL;
}

static tarn_error *resolve_input(void *context, const sql_name *name, sql_table *out) {
    const step_scope *scope = context;
    const char *found = name_find(name, scope->project_id, scope->names);
    for (size_t i = 0; scope->names[i]; i++) {
        const query_input *input = &scope->inputs[i];
        if (scope->names[i] == found)
            return describe_input(scope->lake, input, out);
    }
    g_autofree char *listed = g_strjoinv(", ", (char **)scope->names);
    g_autofree char *advice = g_strdup_printf("a step sees only its inputs: %s", listed);
    return name_unknown(name, scope->project_id, scope->names, "input", advice);
}

tarn_error *query_open_step(lake *l, const char *project_id, const char *text,
                            const query_input *inputs, size_t input_count, sql_query **out) {
    g_autofree const char **names = g_new0(const char *, input_count + 1);
    for (size_t i = 0; i < input_count; i++)
        names[i] = inputs[i].name;
    step_scope scope = {.lake = l, .project_id = project_id, .inputs = inputs, .names = names};
    return sql_open(l->engine, text, resolve_input, &scope, out);
}
