#include "engine/sql/sql.h"

#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "engine/duckdb/call.h"
#include "engine/duckdb/pool.h"
#include "engine/duckdb/relation.h"
#include "engine/duckdb/result_stream.h"
#include "engine/sql/syntax.h"

struct sql_query {
    job *job;
    instance *instance;
    connection *connection;
    stream *stream;
    query_traits traits;
};

static void table_clear(sql_table *t) {
    schema_unref(t->schema);
    version_files_unref(t->files);
    json_free(t->rows);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sql_table, table_clear)

static void write_rows(GString *sql, const sql_table *t) {
    g_autoptr(json) columns = json_new_object();
    for (size_t i = 0; i < t->schema->column_count; i++) {
        g_autoptr(GString) type = g_string_new(NULL);
        relation_write_type(type, t->schema->columns[i].type, JSON_AS_JSON);
        json_add(columns, t->schema->columns[i].name, json_new_string(type->str));
    }
    relation_write_rows(sql, columns, t->rows);
}

// Adds to `paths` what DuckDB must be allowed to open. `files` may be NULL.
static void allow_files(const GArray *files, GPtrArray *paths) {
    for (guint i = 0; files && i < files->len; i++) {
        const char *path = g_array_index(files, parquet_file, i).path;
        g_ptr_array_add(paths, path_absolute(path));
        g_ptr_array_add(paths, path_pattern(path));
    }
}

static void write_name(GString *sql, char *const *parts, size_t count) {
    for (size_t i = 0; i < count; i++)
        quote_name(g_string_append(sql, i ? "." : ""), parts[i]);
}

// DuckDB refuses `a.b` if `a` is both a catalog and a schema, so then the catalog serves for both.
static bool is_catalog(const GArray *names, const char *part) {
    for (guint i = 0; i < names->len; i++) {
        char **parts = g_array_index(names, sql_name, i).parts;
        if (g_strv_length(parts) == 3 && g_ascii_strcasecmp(parts[0], part) == 0)
            return true;
    }
    return g_ascii_strcasecmp(part, "memory") == 0;
}

static void write_view_head(GString *sql, const GArray *names, char **parts) {
    size_t count = g_strv_length(parts);
    bool in_catalog = count > 1 && is_catalog(names, parts[0]);
    if (in_catalog) {
        quote_name(g_string_append(sql, "ATTACH IF NOT EXISTS ':memory:' AS "), parts[0]);
        g_string_append(sql, "; ");
    }
    if (count == 3 || (count == 2 && !in_catalog)) {
        write_name(g_string_append(sql, "CREATE SCHEMA IF NOT EXISTS "), parts, count - 1);
        g_string_append(sql, "; ");
    }
    write_name(g_string_append(sql, "CREATE VIEW "), parts, count);
    g_string_append(sql, " AS ");
}

static tarn_error *check_not_reserved(const sql_name *name) {
    static const char *const reserved[] = {"information_schema", "pg_catalog", "system", "temp",
                                           NULL};
    size_t count = g_strv_length(name->parts);
    g_autofree char *first = g_ascii_strdown(name->parts[0], -1);
    if (count == 1 ||
        !(g_strv_contains(reserved, first) || (count == 3 && g_str_equal(first, "main"))))
        return NULL;
    g_autofree char *dotted = g_strjoinv(".", name->parts);
    return error_hint(error_new(TARN_INVALID, "DuckDB keeps the name %s for itself", first),
                      "put the dataset's name in quotes: \"%s\"", dotted);
}

static tarn_error *create_view(sql_query *q, const GArray *names, const sql_name *name,
                               const sql_table *t, GPtrArray *paths) {
    g_autoptr(GString) sql = g_string_new(NULL);
    write_view_head(sql, names, name->parts);
    if (t->rows)
        write_rows(sql, t);
    else
        version_files_write_query(sql, t->schema, t->files);
    if (t->files) {
        allow_files(t->files->base, paths);
        allow_files(t->files->tail, paths);
    }
    g_autofree char *dotted = g_strjoinv(".", name->parts);
    TRY_AS(connection_run(q->connection, sql->str), "cannot read %s", dotted);
    return NULL;
}

static tarn_error *create_views(sql_query *q, const GArray *names, sql_resolver resolve,
                                void *context, GPtrArray *paths) {
    for (guint i = 0; i < names->len; i++) {
        const sql_name *name = &g_array_index(names, sql_name, i);
        g_auto(sql_table) t = {0};
        tarn_error *error = resolve(context, name, &t);
        if (!error)
            error = check_not_reserved(name);
        if (error)
            return error->kind == TARN_INVALID ? error_at_line(error, name->line) : error;
        TRY(create_view(q, names, name, &t, paths));
    }
    return NULL;
}

tarn_error *sql_open(engine *e, const char *text, sql_resolver resolve, void *context,
                     sql_query **out) {
    g_autoptr(sql_query) q = g_new0(sql_query, 1);
    q->job = engine_job(e);
    TRY(engine_give_instance(e, &q->instance));
    TRY(connection_open(q->instance, &q->connection));
    q->connection->may_abandon = true;
    g_autoptr(GArray) names = NULL;
    TRY(syntax_check(q->connection, text, &names, &q->traits));
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    TRY(create_views(q, names, resolve, context, paths));
    // Binding a query to tables without rows leaves no trace on disk.
    TRY(connection_limit_memory(q->connection, paths->len > 0 || names->len == 0));
    TRY(connection_lock(q->connection, paths));
    TRY(stream_open_users(q->connection, text, q->traits.has_union, &q->stream));
    *out = g_steal_pointer(&q);
    return NULL;
}

static void free_idle_query(void *query) {
    sql_query *q = query;
    stream_free(q->stream);
    connection_close(q->connection);
    instance_close(q->instance);
    g_free(q);
}

void sql_free(sql_query *q) {
    if (!q)
        return;
    if (q->connection)
        duckdb_interrupt(q->connection->handle);
    connection_free_owner(q->connection, free_idle_query, q);
}

job *sql_job(const sql_query *q) {
    return q->job;
}

bool sql_orders_rows(const sql_query *q) {
    return q->traits.orders_rows;
}

const schema *sql_result_schema(const sql_query *q) {
    return stream_schema(q->stream);
}

schema *schema_with_distinct_names(const schema *result) {
    schema *distinct = schema_new();
    for (size_t i = 0; i < result->column_count; i++) {
        const column *c = &result->columns[i];
        g_autofree char *name = g_strdup(c->name);
        for (int n = 1; schema_find(distinct, name) >= 0 || schema_find(result, name) > (int)i;
             n++) {
            g_free(name);
            name = g_strdup_printf("%s_%d", c->name, n);
        }
        schema_add_column(distinct, name, c->type, c->nullable);
    }
    return distinct;
}

tarn_error *sql_next(sql_query *q, batch **out) {
    return stream_next(q->stream, out);
}

static tarn_error *write_result(sql_query *q, const char *path) {
    g_autoptr(engine) e = engine_new(q->job);
    g_autoptr(parquet_writer) w = NULL;
    g_autoptr(schema) columns = schema_with_distinct_names(sql_result_schema(q));
    TRY(parquet_writer_open(e, columns, path, &w));
    for (;;) {
        batch *b = NULL;
        TRY(sql_next(q, &b));
        if (!b)
            return parquet_writer_close(w);
        TRY(parquet_writer_put(w, b));
    }
}

tarn_error *sql_write_parquet(sql_query *q, const char *path) {
    // The rename would replace a device or a pipe, not write to it.
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return error_hint(error_new(TARN_INVALID, "%s is not a regular file", path),
                          "name a file for the Parquet output");
    g_autofree char *suffix = text_random_hex(4);
    g_autofree char *partial = g_strdup_printf("%s.%s.tmp", path, suffix);
    TRY(write_result(q, partial));
    if (rename(partial, path) == 0)
        return NULL;
    tarn_error *error = error_from_errno("cannot write %s", path);
    unlink(partial);
    return error;
}
