#include "connectors/sqlite/target.h"

#include "base/text.h"
#include "connectors/sqlite/connection.h"
#include "connectors/target/statements.h"
#include "model/value/number.h"

typedef struct {
    connector_context context;
    const options *config;
    connection *open; // NULL until the first table.
} file_link;

static tarn_error *connect_later(const connector_context *context, const options *config,
                                 void **out) {
    *out = g_memdup2(&(file_link){*context, config, NULL}, sizeof(file_link));
    return NULL;
}

static void close_link(void *self) {
    sqlite_file_close(((file_link *)self)->open);
    g_free(self);
}

static tarn_error *run(void *self, const char *sql, db_row_handler handler, void *context,
                       int64_t *affected) {
    const connection *c = ((file_link *)self)->open;
    g_autoptr(sqlite3_stmt) statement = NULL;
    TRY(sqlite_file_prepare(c, sql, &statement));
    g_autofree db_value *cells = g_new0(db_value, sqlite3_column_count(statement) + 1);
    for (int code; (code = sqlite3_step(statement)) != SQLITE_DONE;) {
        if (code != SQLITE_ROW)
            return sqlite_file_fault(c);
        for (int i = 0; i < sqlite3_column_count(statement); i++)
            cells[i].text = (const char *)sqlite3_column_text(statement, i);
        if (handler)
            TRY(handler(context, cells));
    }
    if (affected)
        *affected = sqlite3_changes64(c->file);
    return NULL;
}

// A deleted row's bytes go too, as an erasure needs.
static tarn_error *begin(const target_table *t, bool writes) {
    file_link *link = t->link;
    if (!link->open) {
        TRY(sqlite_file_open(&link->context, link->config, writes ? FILE_WRITTEN : FILE_REHEARSED,
                             &link->open));
        TRY(target_execute(t, "PRAGMA secure_delete = on"));
    }
    return target_execute(t, writes ? "BEGIN IMMEDIATE" : "BEGIN");
}

// A type named JSON would turn a text of digits into a number.
static void write_type(GString *out, const schema *s, size_t column_index) {
    static const char *const names[] = {
        [TYPE_STRING] = "TEXT",  [TYPE_BOOLEAN] = "BOOLEAN", [TYPE_INT64] = "INTEGER",
        [TYPE_FLOAT64] = "REAL", [TYPE_DATE] = "DATE",       [TYPE_TIMESTAMP] = "TIMESTAMP",
        [TYPE_JSON] = "TEXT",    [TYPE_BINARY] = "BLOB",     [TYPE_FILE_REF] = "TEXT"};
    column_type type = s->columns[column_index].type;
    if (type.kind == TYPE_DECIMAL)
        g_string_append_printf(out, "DECIMAL(%d,%d)", type.precision, type.scale);
    else
        g_string_append(out, names[type.kind]);
}

// Only for Tarn's own texts. Rows are bound.
static void write_literal(GString *out, G_GNUC_UNUSED column_type type, value v) {
    text_append_quoted(out, '\'', v.bytes.data);
}

static bool is_whole(column_type type, value v, int64_t *out) {
    numeral n = numeral_of_scaled(v.decimal, type.scale);
    return numeral_to_int64(&n, out) == NUMBER_FITS;
}

// A column of numbers would store a whole float as an integer, with all its binary digits.
static const char *find_obstacle(const schema *s, size_t column_index, value v) {
    column_type type = s->columns[column_index].type;
    return type.kind != TYPE_DECIMAL || scaled_fits_float(v.decimal) ||
                   is_whole(type, v, &(int64_t){0})
               ? NULL
               : "a decimal of more than 15 digits";
}

static int bind_value(sqlite3_stmt *statement, int at, column_type type, value v) {
    int64_t whole = 0;
    if (type.kind == TYPE_BINARY)
        return sqlite3_bind_blob64(statement, at, v.bytes.data, v.bytes.size, SQLITE_STATIC);
    if (type_is_bytes(type.kind))
        return sqlite3_bind_text64(statement, at, v.bytes.data, v.bytes.size, SQLITE_STATIC,
                                   SQLITE_UTF8);
    if (type.kind == TYPE_INT64 || type.kind == TYPE_BOOLEAN)
        return sqlite3_bind_int64(statement, at, type.kind == TYPE_INT64 ? v.int64 : v.boolean);
    if (type.kind == TYPE_FLOAT64)
        return sqlite3_bind_double(statement, at, v.float64);
    if (type.kind == TYPE_DECIMAL && is_whole(type, v, &whole))
        return sqlite3_bind_int64(statement, at, whole);
    if (type.kind == TYPE_DECIMAL) {
        numeral n = numeral_of_scaled(v.decimal, type.scale);
        return sqlite3_bind_double(statement, at, numeral_to_float(&n));
    }
    GString *text = g_string_new(NULL);
    value_write_text(text, type, v);
    return sqlite3_bind_text(statement, at, g_string_free(text, FALSE), -1, g_free);
}

// Runs "<start> (?, ?)" for each row.
static tarn_error *run_for_each(const target_table *t, const char *start, const batch *b,
                                int64_t *count) {
    const connection *c = ((const file_link *)t->link)->open;
    g_autoptr(GString) sql = g_string_new(start);
    for (size_t i = 0; i < b->schema->column_count; i++)
        g_string_append(sql, i ? ", ?" : " (?");
    g_autoptr(sqlite3_stmt) statement = NULL;
    TRY(sqlite_file_prepare(c, g_string_append_c(sql, ')')->str, &statement));
    for (size_t row = 0; row < b->count; row++) {
        for (size_t i = 0; i < b->schema->column_count; i++)
            if (batch_has(b, i, row) ? bind_value(statement, (int)i + 1, b->schema->columns[i].type,
                                                  batch_get(b, i, row))
                                     : sqlite3_bind_null(statement, (int)i + 1))
                return sqlite_file_fault(c);
        if (sqlite3_step(statement) != SQLITE_DONE || sqlite3_reset(statement))
            return sqlite_file_fault(c);
        *count += sqlite3_changes64(c->file);
    }
    return NULL;
}

static tarn_error *insert(const target_table *t, const batch *b) {
    g_autofree char *start =
        g_strdup_printf("INSERT INTO %s (%s) VALUES", t->quoted, target_column_names(t));
    return run_for_each(t, start, b, &(int64_t){0});
}

static tarn_error *remove_keys(const target_table *t, const batch *keys, int64_t *count) {
    g_autofree char *start =
        g_strdup_printf("DELETE FROM %s WHERE (%s) =", t->quoted, target_key_names(t));
    return run_for_each(t, start, keys, count);
}

static tarn_error *add_text(void *texts, const db_value *cells) {
    g_ptr_array_add(texts, g_strdup(cells[0].text));
    return NULL;
}

// SQLite cannot alter a column. Its indexes and triggers go with a table, and are made again.
static tarn_error *rebuild(target_table *t) {
    g_autoptr(GPtrArray) statements = g_ptr_array_new_with_free_func(g_free);
    TRY(run(t->link,
            arena_printf(t->memory,
                         "SELECT sql FROM sqlite_schema WHERE type IN ('index', 'trigger') "
                         "AND sql IS NOT NULL AND tbl_name = %s COLLATE NOCASE",
                         target_text(t, t->name)),
            add_text, statements, NULL));
    TRY(target_execute(t, "DROP TABLE IF EXISTS %s", t->quoted));
    TRY(target_create(t, true));
    for (guint i = 0; i < statements->len; i++)
        TRY(target_execute(t, "%s", (const char *)statements->pdata[i]));
    return NULL;
}

static const target_dialect dialect = {
    .name = "SQLite",
    .quote = '"',
    .shares_identity = true,
    .name_type = "text COLLATE NOCASE",
    .connect = connect_later,
    .close = close_link,
    .run = run,
    .begin = begin,
    .table_sql = "SELECT (SELECT schema_version FROM pragma_schema_version), "
                 "  instr(sql, 'CONSTRAINT " OWN_PREFIX "') > 0, NULL "
                 "FROM sqlite_schema WHERE type <> 'trigger' AND name = $2 COLLATE NOCASE",
    .columns_sql = "SELECT name, type, NULL, \"notnull\" AND dflt_value IS NULL, pk "
                   "FROM pragma_table_info($2)",
    .write_type = write_type,
    .write_literal = write_literal,
    .find_obstacle = find_obstacle,
    .rebuild = rebuild,
    .insert = insert,
    .remove = remove_keys,
};

static void check_write(G_GNUC_UNUSED const options *export, const options *write,
                        tarn_error **faults) {
    if (write && (write->kind != OPTIONS_MAP || write->count > 0))
        error_add(faults, error_hint(options_fault(write, "an export to SQLite takes no options"),
                                     "leave out write; the file has no schemas"));
}

static tarn_error *open_target(const connector_context *context, const options *config,
                               const options *write, void **out) {
    return table_target_open(&dialect, context, config, write, out);
}

const target_ops sqlite_target = {check_write, table_target_place, open_target, table_target_send,
                                  table_target_close};
