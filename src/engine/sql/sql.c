#include "engine/sql/sql.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "engine/duckdb/call.h"
#include "engine/duckdb/lease.h"
#include "engine/duckdb/result_stream.h"
#include "engine/parse/user_sql.h"
#include "engine/sql/open_query.h"
#include "engine/sql/parameters.h"
#include "engine/sql/parser.h"
#include "engine/sql/views.h"

struct sql_query {
    job *job;
    lease lease;
    GString *undo; // Removes its views.
    user_sql sql;
    stream *stream;
    bool may_copy_tables; // It runs at once, so its rows may be read before it is bound.
};

static void table_clear(void *table) {
    sql_table *t = table;
    schema_unref(t->schema);
    version_files_unref(t->files);
    json_free(t->rows);
}

// Fills `tables` with a sql_table for each of `names`, and `paths` with their files.
static tarn_error *resolve_names(const GArray *names, sql_resolver resolve, void *context,
                                 GArray *tables, GPtrArray *paths) {
    g_array_set_size(tables, names->len);
    for (guint i = 0; i < names->len; i++) {
        const sql_name *name = &g_array_index(names, sql_name, i);
        sql_table *t = &g_array_index(tables, sql_table, i);
        tarn_error *error = resolve(context, name, t);
        if (!error)
            error = views_check_name(name);
        if (error)
            return error->kind == TARN_INVALID ? error_at_line(error, name->line) : error;
        views_list_paths(t, paths);
    }
    return NULL;
}

static tarn_error *create_views(sql_query *q, const GArray *names, const GArray *tables) {
    for (guint i = 0; i < names->len; i++) {
        const sql_name *name = &g_array_index(names, sql_name, i);
        g_autoptr(GString) sql = g_string_new(NULL);
        const sql_table *t = &g_array_index(tables, sql_table, i);
        guint uses = g_array_index(q->sql.syntax->table_uses, guint, i);
        // An instance of its own has no limit on its memory yet.
        views_write_head(sql, q->undo, names, name,
                         q->may_copy_tables && q->lease.shared && views_copy_pays(t, uses));
        views_write_rows(sql, t);
        g_autofree char *dotted = g_strjoinv(".", name->parts);
        TRY_AS(connection_run(sql_connection(q), sql->str), "cannot read %s", dotted);
    }
    return NULL;
}

// Vets the text, and gives the zeroed `q` a connection that sees its tables and macros.
static tarn_error *set_up(sql_query *q, engine *e, const char *text, sql_resolver resolve,
                          void *context) {
    q->job = engine_job(e);
    q->undo = g_string_new(NULL);
    TRY(lease_open(e, LEASE_CATALOG, &q->lease));
    TRY(user_sql_read(e->globals, sql_connection(q), text, &q->sql));
    const GArray *names = q->sql.syntax->tables;
    g_autoptr(GArray) tables = g_array_new(FALSE, TRUE, sizeof(sql_table));
    g_array_set_clear_func(tables, table_clear);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    TRY(resolve_names(names, resolve, context, tables, paths));
    if (!lease_reaches(&q->lease, paths))
        TRY(lease_move(&q->lease, paths));
    if (e->time_zone)
        TRY(connection_set_time_zone(sql_connection(q), e->time_zone));
    TRY(create_views(q, names, tables));
    // Binding a query to tables without rows leaves no trace on disk.
    TRY(lease_lock(&q->lease, paths, paths->len > 0 || names->len == 0));
    return user_sql_define_macros(&q->sql, sql_connection(q));
}

tarn_error *sql_list_numbers(engine *e, const char *text, sql_resolver resolve, void *context,
                             GArray *numbers) {
    g_autoptr(sql_query) q = g_new0(sql_query, 1);
    q->may_copy_tables = !strcasestr(text, "rowid"); // A table has that column, and a view has not.
    TRY(set_up(q, e, text, resolve, context));
    return user_sql_name_variables(&q->sql,
                                   connection_list(sql_connection(q), q->sql.text, numbers));
}

tarn_error *sql_open(engine *e, const char *text, sql_resolver resolve, void *context,
                     sql_query **out) {
    g_autoptr(sql_query) q = g_new0(sql_query, 1);
    TRY(set_up(q, e, text, resolve, context));
    TRY(user_sql_name_variables(&q->sql, stream_open_users(sql_connection(q), q->sql.text,
                                                           q->sql.syntax->has_union, &q->stream)));
    *out = g_steal_pointer(&q);
    return NULL;
}

tarn_error *sql_describe(engine *e, const char *text, sql_resolver resolve, void *context,
                         GPtrArray *parameter_types, schema **columns) {
    g_autoptr(sql_query) q = g_new0(sql_query, 1);
    TRY(set_up(q, e, text, resolve, context));
    return parameters_describe(&q->sql, text, sql_connection(q), parameter_types, columns);
}

static void free_idle_query(void *query) {
    sql_query *q = query;
    stream_free(q->stream);
    connection_close(sql_connection(q));
    user_sql_clear(&q->sql);
    g_string_free(q->undo, TRUE);
    g_free(q);
}

void sql_free(sql_query *q) {
    if (!q)
        return;
    if (sql_connection(q))
        duckdb()->interrupt(sql_connection(q)->handle);
    lease_end(&q->lease, q->undo->str);
    connection_free_owner(sql_connection(q), free_idle_query, q);
}

connection *sql_connection(const sql_query *q) {
    return q->lease.connection;
}

const char *sql_text(const sql_query *q) {
    return q->sql.text;
}

expression_traits sql_node_traits(const sql_query *q, const json *node) {
    return globals_traits(q->sql.globals, node);
}

tarn_error *sql_add_table(sql_query *q, const char *name, const sql_table *t) {
    g_autoptr(GString) sql = g_string_new("CREATE TEMP VIEW ");
    quote_name(sql, name);
    views_write_rows(g_string_append(sql, " AS "), t);
    TRY_AS(connection_run(sql_connection(q), sql->str), "cannot read %s", name);
    return NULL;
}

tarn_error *sql_replace(sql_query *q, const char *select) {
    stream *replacement = NULL;
    // Any view may hold a union.
    TRY(stream_open_users(sql_connection(q), select, true, &replacement));
    stream_free(q->stream);
    q->stream = replacement;
    return NULL;
}

job *sql_job(const sql_query *q) {
    return q->job;
}

bool sql_orders_rows(const sql_query *q) {
    return q->sql.syntax->orders_rows;
}

bool sql_column_is_made_of(const sql_query *q, const char *name, const char *base_name) {
    return syntax_column_is_made_of(q->sql.syntax, name, base_name);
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
    return user_sql_name_variables(&q->sql, stream_next(q->stream, out));
}
