// MySQL commits at each change of a table. So one that needs another shape is filled under another
// name, and then takes the old one's place.
#include "connectors/mysql/target.h"

#include "base/limits.h"
#include "base/text.h"
#include "connectors/target/statements.h"
#include "db/mysql_errors.h"
#include "db/mysql_link.h"

#define THE_TABLE "table_schema = $1 AND table_name = $2"

enum {
    KEY_BYTES = 3072,     // InnoDB's limit.
    OTHER_KEY_BYTES = 20, // The most that a column of a fixed size takes of those.
    CHARACTER_BYTES = 4,
    LONGEST_KEY_PART = 512,
};

typedef struct {
    arena *memory;
    mysql_url url;
    mysql_link *link;
    const char *collation; // Tells all texts apart, also by spaces at their end.
    size_t packet_bytes;
    GString *insert; // Not yet sent.
} server_link;

static void close_link(void *self) {
    server_link *s = self;
    mysql_link_close(s->link);
    arena_free(s->memory);
    g_string_free(s->insert, TRUE);
    g_free(s);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(server_link, close_link)

typedef struct {
    db_row_handler handler;
    void *context;
    size_t count;
} relay;

static tarn_error *count_columns(void *self, G_GNUC_UNUSED const MYSQL_FIELD *fields,
                                 size_t count) {
    ((relay *)self)->count = count;
    return NULL;
}

static tarn_error *relay_row(void *self, char *const *texts,
                             G_GNUC_UNUSED const unsigned long *sizes) {
    const relay *r = self;
    g_autofree db_value *cells = g_new0(db_value, r->count);
    for (size_t i = 0; i < r->count; i++)
        cells[i].text = texts[i];
    return r->handler ? r->handler(r->context, cells) : NULL;
}

static tarn_error *run(void *self, const char *sql, db_row_handler handler, void *context,
                       int64_t *affected) {
    const server_link *s = self;
    tarn_error *e = mysql_link_query(
        s->link, sql, &(mysql_receiver){count_columns, relay_row, &(relay){handler, context, 0}});
    if (mysql_error_is_denial(e))
        return error_hint(e,
                          "have the owner run: GRANT SELECT, INSERT, DELETE, CREATE, ALTER, DROP "
                          "ON database.* TO user");
    if (!e && affected)
        *affected = mysql_link_affected_rows(s->link);
    return e;
}

// The server must refuse a value, not cut it. A link that connects again can only read.
static tarn_error *connect_server(const connector_context *context, const options *config,
                                  void **out) {
    g_autoptr(server_link) s = g_new(server_link, 1);
    *s = (server_link){arena_new(), .insert = g_string_new(NULL)};
    TRY(mysql_url_parse(options_get(config, "url")->text, context->project_folder, s->memory,
                        &s->url));
    TRY(mysql_link_open(context->job, &s->url, &s->link));
    s->collation = mysql_link_is_mariadb(s->link) ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin";
    g_autofree char *packet = NULL;
    TRY(mysql_link_query_text(s->link, "SELECT @@max_allowed_packet", &packet));
    s->packet_bytes = packet ? g_ascii_strtoull(packet, NULL, 10) : MIB;
    TRY(run(s, "SET SESSION TRANSACTION READ WRITE", NULL, NULL, NULL));
    TRY(run(s,
            "SET autocommit = 0, sql_safe_updates = 0, "
            "sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION' "
            "/*!80003 , information_schema_stats_expiry = 0 */",
            NULL, NULL, NULL));
    *out = g_steal_pointer(&s);
    return NULL;
}

// The same for each run, so that what a killed one has left is found.
static const char *own_name(const target_table *t, const char *use) {
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, t->quoted, -1);
    return arena_printf(t->memory, OWN_PREFIX "%s_%.16s", use, digest);
}

static tarn_error *drop_leftovers(const target_table *t) {
    return target_execute(t, "DROP TABLE IF EXISTS %s, %s", target_sibling(t, own_name(t, "new")),
                          target_sibling(t, own_name(t, "old")));
}

static tarn_error *begin(const target_table *t, bool writes) {
    const char *is_held = NULL, *tables = NULL;
    TRY(target_execute(t, "DO RELEASE_ALL_LOCKS()"));
    TRY(target_query_text(
        t, arena_printf(t->memory, "SELECT GET_LOCK('%s', 60)", own_name(t, "lock")), &is_held));
    if (g_strcmp0(is_held, "1") != 0)
        return error_new(TARN_TRANSIENT, "another export is at work on %s", t->quoted);
    TRY(target_query_text(
        t,
        arena_printf(
            t->memory,
            "SELECT (SELECT count(*) FROM information_schema.tables WHERE table_schema = %s "
            "AND table_name IN ('%s', '%s')) FROM information_schema.schemata "
            "WHERE schema_name = %s",
            target_text(t, t->schema_name), own_name(t, "new"), own_name(t, "old"),
            target_text(t, t->schema_name)),
        &tables));
    if (writes && !tables)
        TRY(target_execute(t, "CREATE DATABASE IF NOT EXISTS %s", target_name(t, t->schema_name)));
    else if (writes && !g_str_equal(tables, "0"))
        TRY(drop_leftovers(t));
    return target_execute(t, "COMMIT"); // Its snapshot must come after the lock.
}

// How many characters, or bytes, a column of the key holds.
static size_t key_part_size(const schema *s) {
    size_t texts = 0;
    for (size_t i = 0; i < s->key_count; i++)
        texts += type_is_bytes(s->columns[s->key[i]].type.kind);
    size_t room = KEY_BYTES - MIN((s->key_count - texts) * OTHER_KEY_BYTES, KEY_BYTES);
    return MIN(room / MAX(texts, 1) / CHARACTER_BYTES, LONGEST_KEY_PART);
}

// The server's JSON type would round long numbers.
static void write_type(GString *out, const schema *s, size_t column_index) {
    static const char *const names[] = {[TYPE_STRING] = "longtext",
                                        [TYPE_BOOLEAN] = "tinyint(1)",
                                        [TYPE_INT64] = "bigint",
                                        [TYPE_FLOAT64] = "double",
                                        [TYPE_DATE] = "date",
                                        [TYPE_JSON] = "longtext",
                                        [TYPE_TIMESTAMP] = "datetime(6)",
                                        [TYPE_BINARY] = "longblob",
                                        [TYPE_FILE_REF] = "longtext"};
    column_type type = s->columns[column_index].type;
    if (type.kind == TYPE_DECIMAL)
        g_string_append_printf(out, "decimal(%d,%d)", type.precision, type.scale);
    else if (type_is_bytes(type.kind) && schema_in_key(s, column_index))
        g_string_append_printf(out, "%s(%zu)", type.kind == TYPE_BINARY ? "varbinary" : "varchar",
                               key_part_size(s));
    else
        g_string_append(out, names[type.kind]);
}

static void write_string(GString *out, const char *text, size_t size) {
    g_string_append_c(out, '\'');
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\'' || text[i] == '\\' || !text[i])
            g_string_append_c(out, '\\');
        g_string_append_c(out, text[i] ?: '0');
    }
    g_string_append_c(out, '\'');
}

static void write_literal(GString *out, column_type type, value v) {
    if (type.kind == TYPE_BINARY) {
        g_autofree char *hex = text_hex(v.bytes.data, v.bytes.size);
        g_string_append_printf(out, "x'%s'", hex);
    } else if (type_is_bytes(type.kind)) {
        write_string(out, v.bytes.data, v.bytes.size);
    } else if (type.kind == TYPE_DATE || type.kind == TYPE_TIMESTAMP) {
        value_write_text(g_string_append_c(out, '\''), type, v);
        g_string_truncate(out, out->len - (type.kind == TYPE_TIMESTAMP)); // Its Z.
        g_string_append_c(out, '\'');
    } else {
        size_t start = out->len;
        value_write_text(out, type, v);
        if (type.kind == TYPE_FLOAT64 && !strpbrk(out->str + start, "eE"))
            g_string_append(out, "e0"); // Else it would be read as a decimal first.
    }
}

static const char *find_obstacle(const schema *s, size_t column_index, value v) {
    type_kind kind = s->columns[column_index].type.kind;
    if (!type_is_bytes(kind) || !schema_in_key(s, column_index))
        return NULL;
    size_t size = v.bytes.size;
    for (size_t i = 0; kind == TYPE_STRING && i < v.bytes.size; i++)
        size -= (v.bytes.data[i] & 0xc0) == 0x80;
    return size > key_part_size(s) ? "so long a key" : NULL;
}

static tarn_error *alter_copy(const target_table *t) {
    if (t->has_key && t->has_other_key)
        TRY(target_execute(t, "ALTER TABLE %s DROP PRIMARY KEY", t->filled));
    for (guint i = 0; i < t->found->len; i++) {
        const target_column *c = &g_array_index(t->found, target_column, i);
        if (c->new_type || c->must_allow_null)
            TRY_AS(target_execute(t, "ALTER TABLE %s MODIFY %s %s%s", t->filled,
                                  target_name(t, c->name), c->new_type ?: c->type,
                                  c->is_required && !c->must_allow_null ? " NOT NULL" : ""),
                   "column %s", c->name);
    }
    TRY(target_add_missing_columns(t));
    if (t->has_other_key && t->columns->key_count)
        TRY(target_execute(t, "ALTER TABLE %s ADD PRIMARY KEY (%s)", t->filled,
                           target_key_names(t)));
    return target_execute(t, "ALTER TABLE %s ADD %s", t->filled, target_own_constraint(t));
}

static tarn_error *rebuild(target_table *t) {
    t->filled = target_sibling(t, own_name(t, "new"));
    if (!t->exists)
        return target_create(t, true);
    TRY(target_execute(t, "CREATE TABLE %s LIKE %s", t->filled, t->quoted));
    return alter_copy(t);
}

static tarn_error *finish(target_table *t) {
    const char *aside = t->exists ? arena_printf(t->memory, "%s TO %s, ", t->quoted,
                                                 target_sibling(t, own_name(t, "old")))
                                  : "";
    TRY(target_execute(t, "RENAME TABLE %s%s TO %s", aside, t->filled, t->quoted));
    t->filled = t->quoted;
    return t->exists ? drop_leftovers(t) : NULL;
}

// A column that was added may be null, whatever the dataset says.
static tarn_error *set_comment(const target_table *t, int column_index, const char *literal) {
    if (column_index < 0)
        return target_execute(t, "ALTER TABLE %s COMMENT = %s", t->filled, literal);
    const column *c = &t->columns->columns[column_index];
    const target_column *found = target_find_column(t, c->name);
    bool is_required = !c->nullable && (t->filled != t->quoted || (found && found->is_required));
    return target_execute(t, "ALTER TABLE %s MODIFY %s %s%s COMMENT %s", t->filled,
                          target_name(t, c->name), target_type(t, (size_t)column_index),
                          is_required ? " NOT NULL" : "", literal);
}

static tarn_error *end_inserts(const target_table *t) {
    server_link *s = t->link;
    tarn_error *e = s->insert->len ? run(s, s->insert->str, NULL, NULL, NULL) : NULL;
    g_string_truncate(s->insert, 0);
    return e;
}

static tarn_error *insert(const target_table *t, const batch *b) {
    server_link *s = t->link;
    g_autoptr(GString) cells = g_string_new(NULL);
    g_autofree char *start =
        g_strdup_printf("INSERT INTO %s (%s) VALUES ", t->filled, target_column_names(t));
    for (size_t row = 0; row < b->count; row++) {
        g_string_assign(cells, "(");
        for (size_t i = 0; i < b->schema->column_count; i++) {
            g_string_append(cells, i ? "," : "");
            if (batch_has(b, i, row))
                write_literal(cells, b->schema->columns[i].type, batch_get(b, i, row));
            else
                g_string_append(cells, "NULL");
        }
        g_string_append_c(cells, ')');
        if (strlen(start) + cells->len + 2 >= s->packet_bytes)
            return target_refuse(t, b, row, NULL, "a row larger than its max_allowed_packet");
        if (s->insert->len + cells->len + 2 >= MIN(s->packet_bytes, MIB))
            TRY(end_inserts(t));
        g_string_append(g_string_append(s->insert, s->insert->len ? "," : start), cells->str);
    }
    return NULL;
}

static const char *table_options(const target_table *t) {
    return arena_printf(t->memory, " ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE %s",
                        ((const server_link *)t->link)->collation);
}

static const target_dialect dialect = {
    .name = "MySQL",
    .quote = '`',
    .longest_name = 64,
    .longest_comment = 1024,
    .marks_column = true,
    .name_type = "varchar(64)",
    .table_options = table_options,
    .connect = connect_server,
    .close = close_link,
    .run = run,
    .current_schema_sql = "SELECT database()",
    .begin = begin,
    .table_sql = "SELECT create_time, engine = 'InnoDB' AND EXISTS (SELECT 1 FROM "
                 "  information_schema.table_constraints WHERE " THE_TABLE
                 "  AND locate('" OWN_PREFIX "', constraint_name) = 1), table_comment "
                 "FROM information_schema.tables WHERE " THE_TABLE,
    .columns_sql =
        "SELECT column_name, replace(column_type, 'bigint(20)', 'bigint'), column_comment,"
        "  is_nullable = 'NO' AND column_default IS NULL AND extra = '', column_key = 'PRI'"
        "  AND EXISTS (SELECT 1 FROM information_schema.table_constraints WHERE " THE_TABLE
        "  AND constraint_type = 'PRIMARY KEY') "
        "FROM information_schema.columns WHERE " THE_TABLE " ORDER BY ordinal_position",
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

const target_ops mysql_target = {table_target_check, table_target_place, open_target,
                                 table_target_send, table_target_close};
