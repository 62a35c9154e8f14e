#include "engine/incremental/incremental.h"

#include "base/text.h"
#include "engine/incremental/changed_values.h"
#include "engine/incremental/narrow.h"
#include "engine/sql/open_query.h"
#include "model/builder/builder.h"

#define STORED "$stored"
#define KEYS "\"$keys\"" // Of the slice, in the order of the key and in its stored types.
#define ROWS "\"$rows\""

struct incremental {
    analysis analysis;
    const query_part *root;
    size_t *key_columns; // For each column of the output's key, that of the query.
    int *set_columns;    // For each of the query's, its place in the slice, or NOWHERE.
    GPtrArray *slice_names;
    GString *slice_query;
    const value_set *slice;
};

void incremental_free(incremental *work) {
    if (!work)
        return;
    g_string_free(work->slice_query, TRUE);
    analysis_clear(&work->analysis);
    g_free(work);
}

static size_t slice_width(const incremental *work) {
    return work->slice_names->len - 1;
}

// Else two values of the query could become one key, or one that it gives could find no row.
static tarn_error *check_key_type(const column *stored, const column *given, const char *in_sql) {
    bool is_same = given->type.kind == stored->type.kind && given->type.scale == stored->type.scale;
    if (is_same && type_is_exact(in_sql))
        return NULL;
    return error_new(TARN_INVALID, "its key %s, of type %s, is converted when it is stored",
                     stored->name, in_sql);
}

static tarn_error *add_key_column(incremental *work, size_t key_index, const char **obstacle) {
    analysis *a = &work->analysis;
    const schema *output = a->request->output, *result = sql_result_schema(a->query);
    const column *c = &output->columns[output->key[key_index]];
    size_t index = 0;
    while (index < result->column_count && !text_same_name(result->columns[index].name, c->name))
        index++;
    if (index == result->column_count)
        return error_new(TARN_INVALID, "it lacks the key %s", c->name);
    const part_column *given = &work->root->columns[index];
    TRY(check_key_type(c, &result->columns[index], given->type));
    work->key_columns[key_index] = index;
    if (given->obstacle) {
        *obstacle = arena_printf(a->memory, "its key %s comes from %s", c->name, given->obstacle);
        return NULL;
    }
    work->set_columns[index] = (int)work->slice_names->len;
    g_ptr_array_add(work->slice_names, c->name);
    return NULL;
}

static tarn_error *choose_slice_columns(incremental *work) {
    analysis *a = &work->analysis;
    size_t key_count = a->request->output->key_count;
    work->key_columns = arena_alloc(a->memory, key_count * sizeof(size_t));
    work->set_columns = arena_alloc(a->memory, work->root->column_count * sizeof(int));
    for (size_t i = 0; i < work->root->column_count; i++)
        work->set_columns[i] = NOWHERE;
    work->slice_names = analysis_new_list(a);
    const char *obstacle = "it has no key";
    for (size_t i = 0; i < key_count; i++)
        TRY(add_key_column(work, i, &obstacle));
    g_ptr_array_add(work->slice_names, NULL);
    return slice_width(work) > 0 ? NULL : error_new(TARN_INVALID, "%s", obstacle);
}

tarn_error *incremental_open(sql_query *q, const incremental_request *request, incremental **out) {
    g_autoptr(incremental) work = g_new0(incremental, 1);
    analysis_init(&work->analysis, q, request);
    work->slice_query = g_string_new(NULL);
    TRY(parts_read(&work->analysis, &work->root));
    if (work->root->kind == PART_OPAQUE)
        return error_new(TARN_INVALID, "%s", work->root->obstacle ?: "it reads no input");
    TRY(choose_slice_columns(work));
    *out = g_steal_pointer(&work);
    return NULL;
}

const char *const *incremental_slice_columns(const incremental *work) {
    return (const char *const *)work->slice_names->pdata;
}

tarn_error *incremental_plan(incremental *work) {
    analysis *a = &work->analysis;
    for (size_t i = 0; i < a->request->input_count; i++) {
        a->request->inputs[i].has_changed &= work->root->reads[i];
        a->request->inputs[i].needs_old_rows = false;
    }
    bool has_changed = part_has_changed(a, work->root);
    bool *wanted = analysis_new_flags(a, work->root->column_count);
    GString *sql = g_string_assign(work->slice_query, "SELECT ");
    for (size_t i = 0; i < a->request->output->key_count; i++) {
        size_t index = work->key_columns[i];
        wanted[index] = work->set_columns[index] != NOWHERE;
        if (wanted[index])
            g_string_append_printf(sql, "%s::%s, ",
                                   has_changed ? arena_printf(a->memory, "c%zu", index) : "NULL",
                                   work->root->columns[index].type);
    }
    g_string_append(sql, has_changed ? "FROM " : "WHERE false");
    return has_changed ? changed_values_write(a, work->root, wanted, sql) : NULL;
}

static tarn_error *add_view(analysis *a, const char *name, const schema *s,
                            const version_files *files) {
    sql_table t = {.schema = (schema *)s, .files = (version_files *)files};
    return sql_add_table(a->query, name, &t);
}

static tarn_error *add_changes(analysis *a, size_t index) {
    const incremental_input *input = &a->request->inputs[index];
    TRY(add_view(a, arena_printf(a->memory, ADDED_ROWS "%zu", index), input->schema, input->added));
    return add_view(a, arena_printf(a->memory, REMOVED_ROWS "%zu", index), input->schema,
                    input->removed);
}

static const char *key_type(const incremental *work, size_t key_index) {
    return work->root->columns[work->key_columns[key_index]].type;
}

// A row with a null in its key is not stored.
static void select_slice_as_keys(const incremental *work, GString *sql) {
    g_string_append_printf(sql, "FROM %s WHERE COLUMNS(*) IS NOT NULL", work->slice->name);
}

static void select_stored_keys(const incremental *work, GString *sql) {
    const schema *output = work->analysis.request->output;
    g_string_append(sql, "FROM (SELECT ");
    for (size_t i = 0; i < output->key_count; i++) {
        quote_name(g_string_append(sql, "r."), output->columns[output->key[i]].name);
        g_string_append_printf(sql, "::%s AS k%zu, ", key_type(work, i), i);
    }
    g_string_append_printf(sql, "FROM \"" STORED "\" AS r) SEMI JOIN %s ON true",
                           work->slice->name);
    for (size_t i = 0; i < output->key_count; i++) {
        int at = work->set_columns[work->key_columns[i]];
        if (at != NOWHERE)
            g_string_append_printf(sql, " AND k%zu = v%d", i, at);
    }
}

tarn_error *incremental_find_slice(incremental *work, const version_files *stored,
                                   int64_t *key_count) {
    analysis *a = &work->analysis;
    for (size_t i = 0; i < a->request->input_count; i++)
        if (a->request->inputs[i].has_changed)
            TRY(add_changes(a, i));
    TRY(value_set_make(a, work->slice_query->str, slice_width(work), &work->slice));
    g_autoptr(GString) sql = g_string_new("CREATE TEMP TABLE " KEYS " AS ");
    if (slice_width(work) == a->request->output->key_count) {
        select_slice_as_keys(work, sql);
    } else {
        TRY(add_view(a, STORED, a->request->output, stored));
        select_stored_keys(work, sql);
    }
    TRY(connection_count(a->codec.connection, sql->str, key_count));
    *key_count = MAX(*key_count, work->slice->row_count);
    return NULL;
}

static void select_keys_of_rows(const incremental *work, GString *sql) {
    g_string_append(sql, "SELECT ");
    for (size_t i = 0; i < work->analysis.request->output->key_count; i++)
        g_string_append_printf(sql, "#%zu, ", work->key_columns[i] + 1);
    g_string_append(sql, "FROM " ROWS);
}

tarn_error *incremental_compute(incremental *work) {
    analysis *a = &work->analysis;
    g_autoptr(GString) sql = g_string_new("CREATE TEMP TABLE " ROWS " AS ");
    TRY(narrow_write(a, work->root, work->slice, work->set_columns, sql));
    int64_t row_count = 0, key_count = 0;
    TRY(connection_count(a->codec.connection, sql->str, &row_count));
    select_keys_of_rows(work,
                        g_string_assign(sql, "SELECT count(*) FROM (SELECT DISTINCT * FROM ("));
    TRY(connection_count(a->codec.connection, g_string_append(sql, "))")->str, &key_count));
    return key_count == row_count ? NULL : error_new(TARN_REFUSED, "a key has several rows");
}

static tarn_error *put_deletes(sql_query *q, const int *sources, builder *deletes) {
    g_autoptr(origin) o = origin_new("keys", true);
    TRY(builder_set_origin(deletes, o));
    for (int64_t place = 1;;) {
        batch *b = NULL;
        TRY(sql_next(q, &b));
        if (!b)
            return builder_finish(deletes);
        int64_t count = (int64_t)b->count;
        for (size_t row = 0; row < b->count; row++)
            b->changes[row] = CHANGE_DELETE;
        TRY(builder_add_batch(deletes, b, sources, place));
        place += count;
    }
}

static tarn_error *load_deletes(incremental *work, bool deletes_all, batch_sink *sink) {
    static const value_syntax no_syntax = {0};
    sql_query *q = work->analysis.query;
    g_autoptr(GString) sql = g_string_new("FROM " KEYS);
    if (!deletes_all)
        select_keys_of_rows(work, g_string_append(sql, " EXCEPT "));
    TRY(sql_replace(q, sql->str));
    g_autofree int *sources = g_new(int, sink->schema->column_count);
    for (size_t i = 0; i < sink->schema->column_count; i++)
        sources[i] = NOWHERE;
    for (size_t i = 0; i < sink->schema->key_count; i++)
        sources[sink->schema->key[i]] = (int)i;
    g_autoptr(builder) deletes = builder_new(sql_job(q), sink, sink->open_lane(sink), &no_syntax);
    return put_deletes(q, sources, deletes);
}

tarn_error *incremental_load(incremental *work, bool deletes_all, batch_sink *sink) {
    TRY(load_deletes(work, deletes_all, sink));
    TRY(sql_replace(work->analysis.query, "FROM " ROWS));
    return sql_load(work->analysis.query, "result", sink);
}
