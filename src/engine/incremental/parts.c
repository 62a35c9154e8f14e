#include "engine/incremental/parts.h"

#include "base/options.h"
#include "base/text.h"
#include "engine/duckdb/result_stream.h"
#include "engine/incremental/common_tables.h"
#include "engine/incremental/select.h"
#include "engine/sql/open_query.h"

void analysis_init(analysis *a, sql_query *q, const incremental_request *request) {
    *a = (analysis){.query = q,
                    .request = request,
                    .codec.connection = sql_connection(q),
                    .memory = arena_new(),
                    .trees = g_ptr_array_new_with_free_func((GDestroyNotify)json_free),
                    .arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                    .lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                    .described = g_hash_table_new(g_str_hash, g_str_equal)};
}

void analysis_clear(analysis *a) {
    g_hash_table_unref(a->described);
    g_ptr_array_unref(a->lists);
    g_ptr_array_unref(a->arrays);
    g_ptr_array_unref(a->trees);
    arena_free(a->memory);
    tree_codec_clear(&a->codec);
}

json *analysis_keep(analysis *a, json *tree) {
    g_ptr_array_add(a->trees, tree);
    return tree;
}

GArray *analysis_new_array(analysis *a, size_t item_size) {
    GArray *array = g_array_new(FALSE, FALSE, item_size);
    g_ptr_array_add(a->arrays, array);
    return array;
}

GPtrArray *analysis_new_list(analysis *a) {
    GPtrArray *list = g_ptr_array_new();
    g_ptr_array_add(a->lists, list);
    return list;
}

bool *analysis_new_flags(analysis *a, size_t count) {
    return arena_alloc(a->memory, (count + 1) * sizeof(bool));
}

bool type_is_integer(const char *type) {
    return g_strv_contains(NAMES("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "UTINYINT",
                                 "USMALLINT", "UINTEGER", "UBIGINT"),
                           type);
}

bool type_is_exact(const char *type) {
    bool has_parameters = g_str_has_prefix(type, "DECIMAL(") || g_str_has_prefix(type, "ENUM(");
    return type_is_integer(type) || (has_parameters && g_str_has_suffix(type, ")")) ||
           g_strv_contains(NAMES("VARCHAR", "BOOLEAN", "DATE", "TIME", "TIMESTAMP", "TIMESTAMP_S",
                                 "TIMESTAMP_MS", "TIMESTAMP WITH TIME ZONE", "UUID", "BLOB"),
                           type);
}

static const char *text_of_cell(analysis *a, const batch *b, size_t column_index, size_t row) {
    value cell = batch_get(b, column_index, row);
    return arena_strndup(a->memory, cell.bytes.data, cell.bytes.size);
}

tarn_error *columns_describe(analysis *a, const char *query, const GArray **out) {
    *out = g_hash_table_lookup(a->described, query);
    if (*out)
        return NULL;
    g_autofree char *describing = g_strdup_printf("FROM (DESCRIBE FROM (%s))", query);
    g_autoptr(stream) s = NULL;
    TRY(stream_open(a->codec.connection, describing, NULL, &s));
    GArray *columns = analysis_new_array(a, sizeof(part_column));
    for (;;) {
        g_autoptr(batch) b = NULL;
        TRY(stream_next(s, &b));
        if (!b)
            break;
        for (size_t row = 0; row < b->count; row++) {
            part_column c = {text_of_cell(a, b, 0, row), text_of_cell(a, b, 1, row), NULL};
            g_array_append_val(columns, c);
        }
    }
    g_hash_table_insert(a->described, arena_strdup(a->memory, query), columns);
    *out = columns;
    return NULL;
}

static size_t find_input(const analysis *a, const json *table) {
    const char *all[] = {tree_text(table, "catalog_name"), tree_text(table, "schema_name"),
                         tree_text(table, "table_name"), NULL};
    sql_name name = {.parts = (char **)all + (*all[0] ? 0 : *all[1] ? 1 : 2)};
    return a->request->find_input(a->request->context, &name);
}

void inputs_find(const analysis *a, const json *tree, bool *flags) {
    if (json_says(tree, "type", "BASE_TABLE"))
        flags[find_input(a, tree)] = true;
    for (size_t i = 0; i < json_count(tree); i++)
        inputs_find(a, json_at(tree, i), flags);
}

static bool is_query(const json *tree) {
    return json_get(tree, "modifiers");
}

static tarn_error *print_part(analysis *a, const json *tree, char **out) {
    if (is_query(tree))
        return tree_print(&a->codec, tree, out);
    g_autoptr(json) table = json_copy(tree);
    if (json_says(table, "type", "BASE_TABLE")) {
        json_set(table, "alias", json_new_string(""));
        json_set(table, "column_name_alias", json_new_array());
    }
    g_autoptr(GString) text = g_string_new(NULL);
    TRY(tree_write_from(&a->codec, table, text));
    *out = g_strdup(text->str);
    return NULL;
}

static tarn_error *find_columns(analysis *a, query_part *p) {
    g_autofree char *text = NULL;
    TRY(print_part(a, p->tree, &text));
    const GArray *columns = NULL;
    g_autoptr(tarn_error) fault = columns_describe(a, text, &columns);
    TRY(job_check(sql_job(a->query)));
    // The whole query binds, so this part needs what is around it.
    if (fault)
        return error_new(TARN_INVALID, "it has a lateral join");
    p->columns = arena_copy_array(a->memory, (GArray *)columns);
    p->column_count = columns->len;
    p->text = arena_strdup(a->memory, text);
    return NULL;
}

static tarn_error *check_modifiers(const json *query) {
    const json *modifiers = json_get(query, "modifiers");
    for (size_t i = 0; i < json_count(modifiers); i++) {
        const json *m = json_at(modifiers, i);
        if (json_count(json_get(m, "distinct_on_targets")) > 0)
            return error_new(TARN_INVALID, "it has DISTINCT ON");
        if (!json_says(m, "type", "ORDER_MODIFIER") && !json_says(m, "type", "DISTINCT_MODIFIER"))
            return error_new(TARN_INVALID, "it has LIMIT or OFFSET");
    }
    return NULL;
}

static int find_column(const query_part *p, const char *name) {
    for (size_t i = 0; i < p->column_count; i++)
        if (g_ascii_strcasecmp(p->columns[i].name, name) == 0)
            return (int)i;
    return NOWHERE;
}

// Other types could be cast by way of a third branch's, and so give other values than directly.
static const char *find_union_obstacle(const part_column *united, const part_column *of_branch) {
    if (of_branch->obstacle || g_str_equal(united->type, of_branch->type) ||
        type_is_integer(of_branch->type))
        return of_branch->obstacle;
    return "a union of different types";
}

static tarn_error *read_union(analysis *a, query_part *p) {
    bool is_by_name = json_says(p->tree, "setop_type", "UNION_BY_NAME");
    if (!is_by_name && !json_says(p->tree, "setop_type", "UNION"))
        return error_new(TARN_INVALID, "it has %s", tree_text(p->tree, "setop_type"));
    for (size_t side = 0; side < 2; side++) {
        TRY(part_read(a, json_get(p->tree, side ? "right" : "left"), &p->branches[side]));
        const query_part *branch = p->branches[side];
        int *sources = p->branch_columns[side] =
            arena_alloc(a->memory, p->column_count * sizeof(int));
        for (size_t i = 0; i < p->column_count; i++) {
            part_column *c = &p->columns[i];
            sources[i] = is_by_name ? find_column(branch, c->name) : (int)i;
            if (sources[i] != NOWHERE && !c->obstacle)
                c->obstacle = find_union_obstacle(c, &branch->columns[sources[i]]);
        }
    }
    p->kind = PART_UNION;
    return NULL;
}

static tarn_error *read_kind(analysis *a, query_part *p) {
    if (json_says(p->tree, "type", "BASE_TABLE")) {
        p->kind = PART_INPUT;
        p->input = find_input(a, p->tree);
        return NULL;
    }
    TRY(check_modifiers(p->tree));
    if (json_says(p->tree, "type", "SELECT_NODE"))
        return select_read(a, p);
    if (json_says(p->tree, "type", "SET_OPERATION_NODE"))
        return read_union(a, p);
    return error_new(TARN_INVALID, "it has %s",
                     json_says(p->tree, "type", "PIVOT") ? "PIVOT or UNPIVOT" : "a table function");
}

static void make_opaque(analysis *a, query_part *p, const char *obstacle) {
    p->kind = PART_OPAQUE;
    p->obscures = p->reads;
    p->obstacle = arena_strdup(a->memory, obstacle);
    for (size_t i = 0; i < p->column_count; i++)
        p->columns[i].obstacle = NULL;
}

static bool reads_any(const analysis *a, const query_part *p) {
    return memchr(p->reads, true, a->request->input_count);
}

tarn_error *part_read(analysis *a, json *tree, const query_part **out) {
    query_part *p = arena_alloc(a->memory, sizeof *p);
    *out = p;
    p->tree =
        json_says(tree, "type", "SUBQUERY") ? json_get(json_get(tree, "subquery"), "node") : tree;
    p->reads = analysis_new_flags(a, a->request->input_count);
    p->obscures = analysis_new_flags(a, a->request->input_count);
    inputs_find(a, p->tree, p->reads);
    TRY(find_columns(a, p));
    if (!reads_any(a, p)) {
        make_opaque(a, p, NULL);
        return NULL;
    }
    g_autoptr(tarn_error) fault = read_kind(a, p);
    if (fault && fault->kind != TARN_INVALID)
        return g_steal_pointer(&fault);
    if (fault)
        make_opaque(a, p, fault->message);
    return NULL;
}

tarn_error *parts_read(analysis *a, const query_part **out) {
    g_autoptr(json) written = NULL;
    TRY(tree_parse(&a->codec, sql_text(a->query), &written));
    json *query = NULL;
    TRY(common_tables_inline(written, &query));
    return part_read(a, analysis_keep(a, query), out);
}
