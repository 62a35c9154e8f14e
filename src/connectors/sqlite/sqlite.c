#include "connectors/sqlite/sqlite.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/json_large.h"
#include "base/text.h"
#include "connectors/database/database.h"
#include "connectors/sqlite/connection.h"
#include "connectors/sqlite/target.h"
#include "connectors/sqlite/types.h"

#define QUOTE '`' // In double quotes, a name that does not exist would be read as a string.
#define INSTANT_FUNCTION "tarn_instant"
#define FLOAT_FUNCTION "tarn_float"

static void check_config(const options *config, tarn_error **faults) {
    options_allow(config, NAMES("type", "path"), faults);
    options_expect(options_need(config, "path", faults), OPTIONS_TEXT, faults);
}

// Times are text, in many spellings and zones, so they are compared as Tarn reads them.
static void instant_of_text(sqlite3_context *call, G_GNUC_UNUSED int count, sqlite3_value **given) {
    if (sqlite3_value_type(*given) != SQLITE_TEXT)
        return;
    const char *text = (const char *)sqlite3_value_text(*given);
    converter c = {.type = {.kind = TYPE_TIMESTAMP}};
    value v;
    g_autoptr(tarn_error) fault = convert_json_string(&c, text, sqlite3_value_bytes(*given), &v);
    if (!fault)
        sqlite3_result_int64(call, v.timestamp);
}

// SQLite's own reading of a float's digits may be off in the last bit.
static void float_of_text(sqlite3_context *call, G_GNUC_UNUSED int count, sqlite3_value **given) {
    const char *text = (const char *)sqlite3_value_text(*given);
    if (text)
        sqlite3_result_double(call, g_ascii_strtod(text, NULL));
}

static tarn_error *connect_file(const connector_context *context, const options *config,
                                void **out) {
    connection *c = NULL;
    TRY(sqlite_file_open(context, config, FILE_READ, &c));
    if (sqlite3_create_function(c->file, INSTANT_FUNCTION, 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                NULL, instant_of_text, NULL, NULL) ||
        sqlite3_create_function(c->file, FLOAT_FUNCTION, 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                NULL, float_of_text, NULL, NULL)) {
        tarn_error *fault = sqlite_file_fault(c);
        sqlite_file_close(c);
        return fault;
    }
    *out = c;
    return NULL;
}

static bool is_time(const source_column *field) {
    return field->type.kind == TYPE_DATE || field->type.kind == TYPE_TIMESTAMP;
}

static void write_comparable(GString *out, const source_column *field) {
    g_string_append(out, is_time(field) ? INSTANT_FUNCTION "(" : "");
    text_append_quoted(out, QUOTE, field->name);
    g_string_append(out, is_time(field) ? ")" : "");
}

static void write_string(GString *out, const char *text, size_t size) {
    g_string_append(out, "('");
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\0' || text[i] == '\'')
            g_string_append(out, text[i] ? "''" : "' || char(0) || '");
        else
            g_string_append_c(out, text[i]);
    }
    g_string_append(out, "')");
}

static bool is_number(value v) {
    g_autoptr(json) parsed = NULL;
    error_free(json_parse_at_most(v.bytes.data, v.bytes.size, 1, &parsed));
    return json_kind_of(parsed) == JSON_NUMBER;
}

static void write_number(GString *out, column_type type, value v) {
    g_autoptr(GString) digits = g_string_new(NULL);
    value_write_text(digits, type, v);
    bool is_whole = g_ascii_string_to_signed(digits->str, 10, INT64_MIN, INT64_MAX, NULL, NULL);
    if (type.kind == TYPE_BOOLEAN || (is_whole && type.kind != TYPE_FLOAT64))
        g_string_append(out, digits->str);
    else
        g_string_append_printf(out, FLOAT_FUNCTION "('%s')", digits->str);
}

static void write_literal(GString *out, const source_column *field, value v) {
    type_kind kind = field->type.kind;
    if (is_time(field)) {
        g_string_append_printf(out, "%" PRId64, kind == TYPE_DATE ? v.date * DAY_US : v.timestamp);
    } else if (kind == TYPE_BINARY) {
        g_autofree char *digits = text_hex(v.bytes.data, v.bytes.size);
        g_string_append_printf(out, "x'%s'", digits);
    } else if (type_is_bytes(kind) && (sqlite_holds_text(field) || !is_number(v))) {
        write_string(out, v.bytes.data, v.bytes.size);
    } else { // Also a number in a column of no type, which would sort below any text.
        write_number(out, field->type, v);
    }
}

// SQLite would take a $name for null, and so pass over rows without a word.
static tarn_error *prepare_users(const connection *c, const char *sql, sqlite3_stmt **out) {
    TRY(sqlite_file_prepare(c, sql, out));
    for (int i = 1; i <= sqlite3_bind_parameter_count(*out); i++) {
        const char *name = sqlite3_bind_parameter_name(*out, i);
        if (name && *name == '$')
            return error_hint(
                error_new(TARN_INVALID, "%s has no value in SQL that SQLite runs", name),
                "write the value itself; vars are for steps, checks and queries");
    }
    return NULL;
}

static const char *keep_text(sqlite3_stmt *row, int at, arena *memory) {
    return arena_strdup(memory, (const char *)sqlite3_column_text(row, at));
}

static tarn_error *discover_columns(const connection *c, arena *memory, source_table *table) {
    g_autoptr(sqlite3_stmt) rows = NULL;
    TRY(sqlite_file_prepare(c,
                            "SELECT name, type, pk, count(*) OVER () FROM pragma_table_xinfo(?1) "
                            "WHERE hidden <> 1 ORDER BY cid",
                            &rows));
    sqlite3_bind_text(rows, 1, table->name, -1, SQLITE_STATIC);
    int status = sqlite3_step(rows);
    size_t count = status == SQLITE_ROW ? (size_t)sqlite3_column_int(rows, 3) : 0;
    source_column *columns = arena_alloc(memory, count * sizeof *columns);
    size_t *key = arena_alloc(memory, count * sizeof *key);
    table->columns = columns;
    table->key = key;
    table->can_resume = true;
    for (; status == SQLITE_ROW; status = sqlite3_step(rows)) {
        source_column *field = &columns[table->column_count];
        *field = sqlite_column(keep_text(rows, 0, memory), keep_text(rows, 1, memory));
        int place_in_key = sqlite3_column_int(rows, 2);
        if (place_in_key > 0) {
            key[place_in_key - 1] = table->column_count;
            table->key_count++;
            table->can_resume &= field->type.kind == TYPE_INT64 || sqlite_holds_text(field);
        }
        table->column_count++;
    }
    return status == SQLITE_DONE ? NULL : sqlite_file_fault(c);
}

static int64_t count_rows(const connection *c, const source_table *table) {
    g_autoptr(GString) sql = g_string_new("SELECT count(*) FROM ");
    text_append_quoted(sql, QUOTE, table->name);
    g_autoptr(sqlite3_stmt) rows = NULL;
    g_autoptr(tarn_error) fault = sqlite_file_prepare(c, sql->str, &rows);
    return !fault && sqlite3_step(rows) == SQLITE_ROW ? sqlite3_column_int64(rows, 0) : -1;
}

static tarn_error *discover(void *self, G_GNUC_UNUSED const source_request *request, arena *memory,
                            source_catalog *out) {
    const connection *c = self;
    g_autoptr(sqlite3_stmt) rows = NULL;
    TRY(sqlite_file_prepare(
        c,
        "SELECT name, type = 'view' FROM pragma_table_list WHERE schema = 'main' AND "
        "type <> 'shadow' AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY name",
        &rows));
    int status = 0;
    while ((status = sqlite3_step(rows)) == SQLITE_ROW) {
        source_table *table = arena_alloc(memory, sizeof *table);
        table->name = keep_text(rows, 0, memory);
        table->is_view = sqlite3_column_int(rows, 1);
        g_autoptr(tarn_error) fault = discover_columns(c, memory, table);
        if (fault && fault->kind != TARN_FAILED)
            return g_steal_pointer(&fault);
        table->unreadable = fault ? arena_strdup(memory, fault->message) : NULL;
        table->estimated_rows = table->is_view ? -1 : count_rows(c, table);
        g_ptr_array_add(out->tables, table);
    }
    return status == SQLITE_DONE ? NULL : sqlite_file_fault(c);
}

static tarn_error *describe(void *self, const char *from, arena *memory, source_table *out) {
    g_autofree char *sql = g_strconcat("SELECT * FROM ", from, NULL);
    g_autoptr(sqlite3_stmt) rows = NULL;
    TRY(prepare_users(self, sql, &rows));
    int count = sqlite3_column_count(rows);
    source_column *columns = arena_alloc(memory, count * sizeof *columns);
    for (int i = 0; i < count; i++)
        columns[i] = sqlite_column(arena_strdup(memory, sqlite3_column_name(rows, i)),
                                   arena_strdup(memory, sqlite3_column_decltype(rows, i)));
    out->columns = columns;
    out->column_count = (size_t)count;
    return NULL;
}

static char *spell_select(const database_select *select) {
    GString *sql = g_string_new("SELECT ");
    for (size_t i = 0; i < select->column_count; i++) {
        g_string_append(sql, i ? ", " : "");
        if (select->columns[i])
            text_append_quoted(sql, QUOTE, select->columns[i]->name);
        else
            g_string_append(sql, "NULL");
    }
    database_write_clauses(sql, select);
    return g_string_free(sql, FALSE);
}

static tarn_error *stream(void *self, const database_select *select, batch_sink *sink) {
    const connection *c = self;
    g_autofree char *sql = spell_select(select);
    g_autoptr(sqlite3_stmt) rows = NULL;
    TRY(prepare_users(c, sql, &rows));
    g_autoptr(builder) b =
        builder_new(c->job, sink, sink->open_lane(sink), &(value_syntax){.exact_numbers = true});
    g_autoptr(origin) from = origin_new(select->origin, true);
    TRY(builder_set_origin(b, from));
    int status = 0;
    for (int64_t place = 1; (status = sqlite3_step(rows)) == SQLITE_ROW; place++) {
        builder_begin(b, CHANGE_UPSERT, place);
        for (size_t i = 0; i < select->column_count; i++)
            sqlite_set_value(b, i, sink->schema->columns[i].type.kind,
                             sqlite3_column_value(rows, (int)i));
        TRY(builder_end(b, NULL, 0));
    }
    return status == SQLITE_DONE ? builder_finish(b) : sqlite_file_fault(c);
}

// The first cell of the first row, or NULL.
static tarn_error *query_text(const connection *c, const char *sql, char **out) {
    g_autoptr(sqlite3_stmt) rows = NULL;
    TRY(sqlite_file_prepare(c, sql, &rows));
    int status = sqlite3_step(rows);
    if (status == SQLITE_ROW)
        *out = g_strdup((const char *)sqlite3_column_text(rows, 0));
    return status == SQLITE_ROW || status == SQLITE_DONE ? NULL : sqlite_file_fault(c);
}

// Numbers sort below texts, and texts below blobs, so a mark of one class would hide all new rows
// of a lower one. Times and numbers take only one class for their mark, and read the others always.
static tarn_error *find_cursor_flaw(void *self, const database_select *select,
                                    const source_column *field, const char **out) {
    if (sqlite_holds_text(field) || !type_is_bytes(field->type.kind))
        return NULL;
    g_autoptr(GString) name = g_string_new(NULL), sql = g_string_new(NULL);
    text_append_quoted(name, QUOTE, field->name);
    g_string_printf(
        sql, "SELECT nullif(min(%s) < '' AND max(%s) >= '' OR min(%s) < x'' AND max(%s) >= x'', 0)",
        name->str, name->str, name->str, name->str);
    database_write_clauses(sql, select);
    g_autofree char *is_mixed = NULL;
    TRY(query_text(self, sql->str, &is_mixed));
    if (is_mixed)
        *out = "it mixes numbers, texts or blobs, which SQLite sorts apart";
    return NULL;
}

// SQLite counts changes of schema only for the whole file.
static tarn_error *find_edition(void *self, G_GNUC_UNUSED const database_select *select,
                                G_GNUC_UNUSED const source_column *field, json **out) {
    g_autofree char *version = NULL;
    TRY(query_text(self, "PRAGMA schema_version", &version));
    *out = json_new_string(version);
    return NULL;
}

static tarn_error *read_clock(G_GNUC_UNUSED void *self, int64_t *now_us) {
    *now_us = clock_now_us();
    return NULL;
}

static const database_dialect dialect = {
    .connect = connect_file,
    .close = sqlite_file_close,
    .name_quote = QUOTE,
    .keeps_times_as_text = true,
    .write_comparable = write_comparable,
    .write_literal = write_literal,
    .discover = discover,
    .describe = describe,
    .stream = stream,
    .find_cursor_flaw = find_cursor_flaw,
    .find_edition = find_edition,
    .clock = read_clock,
};

static tarn_error *open_file(const connector_context *context, const options *config, void **out) {
    return database_open(&dialect, context, config, out);
}

static const source_ops source = {DATABASE_SOURCE_OPS};

const connector_ops sqlite_connector = {
    .type = "sqlite",
    .check_config = check_config,
    .open = open_file,
    .source = &source,
    .target = &sqlite_target,
    DATABASE_OPS,
};
