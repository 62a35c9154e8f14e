#include "engine/duckdb/result_stream.h"

#include "engine/duckdb/call.h"
#include "engine/duckdb/result_types.h"
#include "engine/duckdb/stall.h"
#include "engine/duckdb/vector.h"

struct stream {
    connection *connection;
    duckdb_prepared_statement statement;
    arena *memory;
    const char *text; // Of the statement.
    shape *shapes;
    size_t shape_count;
    schema *schema;
    duckdb_result result;
    bool has_started, has_ended;
};

static void find_shapes(stream *s) {
    s->shape_count = duckdb()->prepared_statement_column_count(s->statement);
    s->shapes = arena_alloc(s->memory, s->shape_count * sizeof(shape));
    for (size_t i = 0; i < s->shape_count; i++) {
        g_auto(duckdb_logical_type) type =
            duckdb()->prepared_statement_column_logical_type(s->statement, i);
        const char *name = duckdb()->prepared_statement_column_name(s->statement, i);
        s->shapes[i] = shape_of(type, name, s->memory);
        duckdb()->free((void *)name);
    }
}

// Wraps the query, if a column is of a type that no batch holds, or if it `may_stall`.
static tarn_error *wrap_query(stream *s, const char *query, bool may_stall) {
    g_autoptr(GString) sql = g_string_new("SELECT ");
    bool needs_cast = false;
    for (size_t i = 0; i < s->shape_count; i++) {
        g_string_append_printf(sql, "#%zu", i + 1);
        if (s->shapes[i].needs_cast && !shape_survives_cast(&s->shapes[i]))
            return error_hint(error_new(TARN_INVALID, "column %s: a field of a struct has no name",
                                        s->shapes[i].name),
                              "name the field, or cast the column to JSON");
        if (s->shapes[i].needs_cast) {
            shape_write_type(g_string_append(sql, "::"), &s->shapes[i]);
            needs_cast = true;
        }
        g_string_append(sql, ", ");
    }
    if (!needs_cast && !may_stall)
        return NULL;
    // As a string, so that a last semicolon or comment does no harm.
    quote_text(g_string_append(sql, "FROM query("), query);
    g_string_append(sql, may_stall ? ")" STALL_GUARD : ")");
    s->text = arena_strdup(s->memory, sql->str);
    duckdb()->destroy_prepare(&s->statement);
    return connection_prepare(s->connection, s->text, false, &s->statement);
}

static schema *nearest_schema(const stream *s) {
    schema *nearest = schema_new();
    for (size_t i = 0; i < s->shape_count; i++)
        schema_add_column(nearest, s->shapes[i].name, s->shapes[i].type, true);
    return nearest;
}

// Of the statement as the user wrote it, so before wrap_query().
static schema *typed_schema(const stream *s) {
    schema *typed = nearest_schema(s);
    for (size_t i = 0; i < s->shape_count; i++) {
        g_auto(duckdb_logical_type) type =
            duckdb()->prepared_statement_column_logical_type(s->statement, i);
        typed->columns[i].sql_type = sql_type_of_column(type, s->shapes[i].type);
    }
    return typed;
}

static tarn_error *bind_query(connection *c, const char *query, bool is_users, bool has_union,
                              const schema *known, stream **out) {
    g_autoptr(stream) s = g_new0(stream, 1);
    s->connection = c;
    s->memory = arena_new();
    s->text = arena_strdup(s->memory, query);
    TRY(connection_prepare(c, query, is_users, &s->statement));
    find_shapes(s);
    s->schema = known ? schema_ref(known) : is_users ? typed_schema(s) : nearest_schema(s);
    bool may_stall = false;
    if (has_union)
        TRY(stall_is_possible(c, query, &may_stall));
    TRY(wrap_query(s, query, may_stall));
    *out = g_steal_pointer(&s);
    return NULL;
}

tarn_error *stream_open(connection *c, const char *query, const schema *known, stream **out) {
    return bind_query(c, query, false, false, known, out);
}

tarn_error *stream_open_users(connection *c, const char *query, bool has_union, stream **out) {
    return bind_query(c, query, true, has_union, NULL, out);
}

tarn_error *stream_describe(connection *c, const char *query, schema **out) {
    g_autoptr(stream) s = g_new0(stream, 1);
    s->memory = arena_new();
    TRY(connection_prepare(c, query, true, &s->statement));
    g_auto(duckdb_logical_type) first =
        duckdb()->prepared_statement_column_logical_type(s->statement, 0);
    if (!first || duckdb()->get_type_id(first) == DUCKDB_TYPE_INVALID)
        return NULL;
    find_shapes(s);
    *out = typed_schema(s);
    return NULL;
}

const schema *stream_schema(const stream *s) {
    return s->schema;
}

tarn_error *stream_edit_shapes(stream *s, shape_editor edit, const void *context) {
    TRY(edit(context, s->shapes, s->shape_count));
    schema_unref(s->schema);
    s->schema = nearest_schema(s);
    return NULL;
}

// One of DuckDB's threads that fails interrupts the rest, and a stream may report only the
// interrupt. The same work without a stream reports the cause.
static tarn_error *find_lost_cause(stream *s) {
    TRY(job_check(s->connection->job));
    g_autoptr(GString) sql = g_string_new("SELECT max(hash(COLUMNS(*))) FROM query(");
    quote_text(sql, s->text);
    TRY(connection_run(s->connection, g_string_append_c(sql, ')')->str));
    return error_new(TARN_FAILED, "the query failed midway, and DuckDB did not say why");
}

static tarn_error *fetch(stream *s, duckdb_data_chunk *out) {
    TRY(job_check(s->connection->job));
    if (!s->has_started) {
        TRY(connection_ready_for_streams(s->connection));
        duck_call call = {.kind = CALL_STREAM, .statement = s->statement};
        TRY(connection_call(s->connection, &call));
        s->result = call.result;
        s->has_started = true;
        s->has_ended = call.has_failed;
    }
    if (!s->has_ended)
        *out = duckdb()->fetch_chunk(s->result);
    if (*out)
        return NULL;
    // A stream that fails ends like a good one, so its error must be asked for.
    s->has_ended = true;
    const char *report = duckdb()->result_error(&s->result);
    if (report && duckdb()->result_error_type(&s->result) == DUCKDB_ERROR_INTERRUPT)
        return find_lost_cause(s);
    return report ? connection_error(s->connection, report) : NULL;
}

tarn_error *stream_next(stream *s, batch **out) {
    *out = NULL;
    g_auto(duckdb_data_chunk) chunk = NULL;
    TRY(fetch(s, &chunk));
    return chunk ? chunk_to_batch(s->connection->job, chunk, s->shapes, s->schema, out) : NULL;
}

void stream_rewind(stream *s) {
    duckdb()->destroy_result(&s->result);
    s->has_started = s->has_ended = false;
}

void stream_free(stream *s) {
    if (!s)
        return;
    duckdb()->destroy_result(&s->result);
    duckdb()->destroy_prepare(&s->statement);
    schema_unref(s->schema);
    arena_free(s->memory);
    g_free(s);
}
