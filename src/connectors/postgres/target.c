#include "connectors/postgres/target.h"

#include "base/text.h"
#include "connectors/target/statements.h"
#include "db/postgres.h"
#include "db/postgres_binary.h"

#define COPY_HEADER "PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0"
#define THE_TABLE                                                                                  \
    "c.relnamespace = (select oid from pg_namespace where nspname = $1) and c.relname = $2"

enum {
    SEND_BYTES = 256 * 1024,
};

typedef struct {
    pg_client *client;
    GString *rows; // Of a COPY, not yet sent.
    bool is_copying;
} server_link;

static void close_link(void *self) {
    server_link *link = self;
    pg_close(link->client);
    g_string_free(link->rows, TRUE);
    g_free(link);
}

static tarn_error *connect_server(const connector_context *context, const options *config,
                                  void **out) {
    g_autoptr(pg_client) client = NULL;
    TRY(pg_connect(context->job, options_get(config, "url")->text, &client));
    // Each statement must see what the export before it has committed.
    TRY(pg_execute(client, "set standard_conforming_strings = on; "
                           "set default_transaction_isolation = 'read committed'"));
    server_link link = {g_steal_pointer(&client), g_string_new(NULL), false};
    *out = g_memdup2(&link, sizeof link);
    return NULL;
}

static tarn_error *explain(const server_link *link, tarn_error *e) {
    if (e && pg_failed_with(link->client, "42501"))
        return error_hint(
            e, "the connector's user needs CREATE on the schema, and must own the table");
    if (e && pg_failed_with(link->client, "0A000"))
        return error_hint(e, "a column has a new type; drop the views that use it, and make them "
                             "again after the next run");
    return e;
}

static tarn_error *run(void *self, const char *sql, db_row_handler handler, void *context,
                       int64_t *affected) {
    const server_link *link = self;
    g_autoptr(PGresult) rows = NULL;
    TRY(explain(link, pg_query(link->client, sql, NULL, &rows)));
    if (affected)
        *affected = g_ascii_strtoll(PQcmdTuples(rows), NULL, 10);
    g_autofree db_value *cells = g_new0(db_value, PQnfields(rows) + 1);
    for (int row = 0; handler && row < PQntuples(rows); row++) {
        for (int i = 0; i < PQnfields(rows); i++)
            cells[i].text = PQgetisnull(rows, row, i) ? NULL : PQgetvalue(rows, row, i);
        TRY(handler(context, cells));
    }
    return NULL;
}

static tarn_error *lock(const target_table *t, const char *name) {
    return target_execute(t, "select pg_advisory_xact_lock(hashtext('tarn export'), hashtext(%s))",
                          target_text(t, name));
}

static tarn_error *find_missing(const target_table *t, const char *function, const char *name,
                                const char **out) {
    return target_query_text(
        t, arena_printf(t->memory, "select 1 where %s(%s) is null", function, target_text(t, name)),
        out);
}

// Two that make a schema or its positions at once would collide, so they take turns.
static tarn_error *begin(const target_table *t, bool writes) {
    TRY(target_execute(t, "begin"));
    TRY(lock(t, t->quoted));
    const char *is_new = NULL, *name = target_name(t, t->schema_name);
    TRY(find_missing(t, "to_regclass", target_sibling(t, POSITIONS_TABLE), &is_new));
    if (!is_new || !writes)
        return NULL;
    TRY(lock(t, name));
    TRY(find_missing(t, "to_regnamespace", name, &is_new));
    return is_new ? target_execute(t, "create schema if not exists %s", name) : NULL;
}

static void write_type(GString *out, const schema *s, size_t column_index) {
    static const char *const names[] = {
        [TYPE_STRING] = "text",  [TYPE_BOOLEAN] = "boolean",
        [TYPE_INT64] = "bigint", [TYPE_FLOAT64] = "double precision",
        [TYPE_DATE] = "date",    [TYPE_TIMESTAMP] = "timestamp with time zone",
        [TYPE_JSON] = "json",    [TYPE_BINARY] = "bytea",
        [TYPE_FILE_REF] = "json"};
    column_type type = s->columns[column_index].type;
    if (type.kind == TYPE_DECIMAL)
        g_string_append_printf(out, "numeric(%d,%d)", type.precision, type.scale);
    else
        g_string_append(out, names[type.kind]);
}

// A literal without a type takes that of its column.
static void write_literal(GString *out, column_type type, value v) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (type.kind == TYPE_BINARY) {
        g_autofree char *hex = text_hex(v.bytes.data, v.bytes.size);
        g_string_printf(text, "\\x%s", hex);
    } else {
        value_write_text(text, type, v);
    }
    text_append_quoted(out, '\'', text->str);
}

static const char *find_obstacle(const schema *s, size_t column_index, value v) {
    return s->columns[column_index].type.kind == TYPE_STRING &&
                   memchr(v.bytes.data, 0, v.bytes.size)
               ? "a text with a NUL character"
               : NULL;
}

static tarn_error *drop_key(const target_table *t) {
    const char *name = NULL;
    TRY(target_query_text(t,
                          arena_printf(t->memory,
                                       "select conname from pg_constraint "
                                       "where contype = 'p' and conrelid = %s::regclass",
                                       target_text(t, t->quoted)),
                          &name));
    return target_execute(t, "alter table %s drop constraint %s", t->quoted, target_name(t, name));
}

// The key of a new table comes after its rows, which is faster.
static tarn_error *rebuild(target_table *t) {
    if (!t->exists)
        return target_create(t, false);
    TRY(target_execute(t, "delete from %s", t->quoted));
    if (t->has_key && t->has_other_key)
        TRY(drop_key(t));
    for (guint i = 0; i < t->found->len; i++) {
        const target_column *c = &g_array_index(t->found, target_column, i);
        const char *start = arena_printf(t->memory, "alter table %s alter column %s", t->quoted,
                                         target_name(t, c->name));
        if (c->must_allow_null)
            TRY(target_execute(t, "%s drop not null", start));
        if (c->new_type)
            TRY_AS(target_execute(t, "%s type %s using null", start, c->new_type), "column %s",
                   c->name);
    }
    return target_add_missing_columns(t);
}

static tarn_error *finish(target_table *t) {
    if (t->has_other_key && t->columns->key_count)
        TRY(target_execute(t, "alter table %s add primary key (%s)", t->quoted,
                           target_key_names(t)));
    return NULL;
}

static tarn_error *set_comment(const target_table *t, int column_index, const char *literal) {
    if (column_index < 0)
        return target_execute(t, "comment on table %s is %s", t->quoted, literal);
    return target_execute(t, "comment on column %s.%s is %s", t->quoted,
                          target_name(t, t->columns->columns[column_index].name), literal);
}

static tarn_error *send_rows(server_link *link) {
    TRY(pg_copy_in(link->client, link->rows->str, link->rows->len));
    g_string_truncate(link->rows, 0);
    return NULL;
}

static tarn_error *insert(const target_table *t, const batch *b) {
    server_link *link = t->link;
    if (!link->is_copying) {
        TRY(target_execute(t, "copy %s (%s) from stdin (format binary)", t->quoted,
                           target_column_names(t)));
        g_string_append_len(link->rows, COPY_HEADER, sizeof COPY_HEADER - 1);
        link->is_copying = true;
    }
    for (size_t row = 0; row < b->count; row++) {
        pg_binary_int16(link->rows, (int16_t)b->schema->column_count);
        for (size_t i = 0; i < b->schema->column_count; i++) {
            if (batch_has(b, i, row))
                pg_binary_write(link->rows, b->schema->columns[i].type, batch_get(b, i, row));
            else
                pg_binary_int32(link->rows, -1);
        }
        if (link->rows->len >= SEND_BYTES)
            TRY(send_rows(link));
    }
    return NULL;
}

static tarn_error *end_inserts(const target_table *t) {
    server_link *link = t->link;
    if (!link->is_copying)
        return NULL;
    link->is_copying = false;
    pg_binary_int16(link->rows, -1);
    TRY(send_rows(link));
    return pg_copy_in_end(link->client);
}

static const target_dialect dialect = {
    .name = "PostgreSQL",
    .quote = '"',
    .longest_name = 63,
    .tells_case = true,
    .name_type = "text",
    .connect = connect_server,
    .close = close_link,
    .run = run,
    .current_schema_sql = "select current_schema()",
    .begin = begin,
    // TRUNCATE gives it another file.
    .table_sql = "select c.oid || ' ' || c.relfilenode, exists (select from pg_constraint "
                 "  where conrelid = c.oid and contype = 'c' and starts_with(conname, '" OWN_PREFIX
                 "'))::int, obj_description(c.oid, 'pg_class') from pg_class c where " THE_TABLE,
    .columns_sql =
        "select attname, format_type(atttypid, atttypmod), col_description(c.oid, attnum),"
        "  (attnotnull and not atthasdef and attidentity = '')::int, (select "
        "  array_position(conkey, attnum) from pg_constraint"
        "  where conrelid = c.oid and contype = 'p') "
        "from pg_class c join pg_attribute on attrelid = c.oid "
        "where attnum > 0 and not attisdropped and " THE_TABLE " order by attnum",
    .write_type = write_type,
    .write_literal = write_literal,
    .find_obstacle = find_obstacle,
    .rebuild = rebuild,
    .finish = finish,
    .set_comment = set_comment,
    .insert = insert,
    .end_inserts = end_inserts,
    .remove = target_remove_keys,
};

static tarn_error *open_target(const connector_context *context, const options *config,
                               const options *write, void **out) {
    return table_target_open(&dialect, context, config, write, out);
}

const target_ops postgres_target = {table_target_check, table_target_place, open_target,
                                    table_target_send, table_target_close};
