#include "connectors/mysql/capture/definition.h"

#include "base/text.h"
#include "connectors/mysql/binlog/bytes.h"
#include "db/mysql_errors.h"

// The text has a line for each column and key, in which every name is quoted. Only a name can hold
// a line break.

static const char *read_name(wire *w, arena *memory) {
    w->is_broken |= !wire_skip(w, "`");
    g_autoptr(GString) name = g_string_new(NULL);
    for (char c = (char)wire_8(w); !w->is_broken && (c != '`' || wire_skip(w, "`"));
         c = (char)wire_8(w))
        g_string_append_c(name, c);
    return arena_strdup(memory, name->str);
}

static const char *read_line(wire *w, arena *memory) {
    const char *end = memchr(w->at, '\n', (size_t)(w->end - w->at));
    binlog_bytes line = end ? wire_slice(w, (size_t)(end - w->at)) : wire_rest(w);
    wire_skip(w, "\n");
    return arena_strndup(memory, line.data, line.size);
}

static const char **read_names(wire *w, arena *memory) {
    g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(char *));
    w->is_broken |= !wire_skip(w, " (");
    do {
        const char *name = read_name(w, memory);
        g_array_append_val(names, name);
    } while (wire_skip(w, ", "));
    w->is_broken |= !wire_skip(w, ")");
    return arena_copy_array(memory, names);
}

static key_action find_action(const char *line, const char *occasion) {
    const char *at = strstr(line, occasion);
    if (at && g_str_has_prefix(at + strlen(occasion), "CASCADE"))
        return ACTION_CASCADE;
    return at && g_str_has_prefix(at + strlen(occasion), "SET") ? ACTION_SET : ACTION_NONE;
}

static foreign_key read_foreign_key(wire *w, const char *database, arena *memory) {
    foreign_key key = {.database = database, .columns = read_names(w, memory)};
    w->is_broken |= !wire_skip(w, " REFERENCES ");
    key.table = read_name(w, memory);
    if (wire_skip(w, ".")) {
        key.database = key.table;
        key.table = read_name(w, memory);
    }
    key.referenced = read_names(w, memory);
    const char *actions = read_line(w, memory);
    key.on_delete = find_action(actions, "ON DELETE ");
    key.on_update = find_action(actions, "ON UPDATE ");
    return key;
}

static void read_part(wire *w, table_definition *d, GArray *columns, GArray *keys, arena *memory) {
    if (*w->at == '`') {
        defined_column c = {.name = read_name(w, memory)};
        c.text = read_line(w, memory);
        g_array_append_val(columns, c);
        return;
    }
    if (wire_skip(w, "CONSTRAINT "))
        read_name(w, memory);
    if (!wire_skip(w, " FOREIGN KEY")) {
        d->has_hash_columns |= strstr(read_line(w, memory), "USING HASH") != NULL;
        return;
    }
    foreign_key key = read_foreign_key(w, d->database, memory);
    if (key.on_delete || key.on_update)
        g_array_append_val(keys, key);
}

table_definition *table_definition_parse(const char *database, const char *name, const char *text,
                                         arena *memory) {
    table_definition *d = arena_alloc(memory, sizeof *d);
    *d = (table_definition){.database = database, .name = name};
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(defined_column)),
                      keys = g_array_new(FALSE, FALSE, sizeof(foreign_key));
    wire w = wire_over((binlog_bytes){text, strlen(text)});
    w.is_broken = !wire_skip(&w, "CREATE TABLE ");
    do
        read_name(&w, memory);
    while (wire_skip(&w, "."));
    read_line(&w, memory);
    while (wire_skip(&w, "  "))
        read_part(&w, d, columns, keys, memory);
    if (!wire_skip(&w, ")") || w.is_broken)
        d->unknown = "Tarn cannot parse its definition";
    const char *engine = strstr(w.at, " ENGINE=");
    d->is_innodb = engine && g_str_has_prefix(engine, " ENGINE=InnoDB");
    d->is_versioned = strstr(w.at, " WITH SYSTEM VERSIONING") != NULL;
    d->columns = arena_copy_array(memory, columns);
    d->column_count = columns->len;
    d->keys = arena_copy_array(memory, keys);
    d->key_count = keys->len;
    return d;
}

// Some modes change the quotes, or leave out the engine. After a failure the session is a new one.
static tarn_error *show_plainly(mysql_link *link, const char *sql, char **out) {
    TRY(mysql_link_query(link, "SET @mode = @@sql_mode, sql_mode = 0, sql_quote_show_create = 1",
                         &(mysql_receiver){0}));
    TRY(mysql_link_query_text(link, sql, out));
    return mysql_link_query(link, "SET sql_mode = @mode", &(mysql_receiver){0});
}

tarn_error *table_definition_read(const mysql_server *s, const char *database, const char *name,
                                  arena *memory, table_definition **out) {
    g_autoptr(GString) sql = g_string_new("SHOW CREATE TABLE ");
    text_append_quoted(sql, '`', database);
    text_append_quoted(g_string_append_c(sql, '.'), '`', name);
    g_autofree char *text = NULL;
    g_autoptr(tarn_error) error = show_plainly(s->link, sql->str, &text);
    if (error && error->kind != TARN_FAILED)
        return g_steal_pointer(&error);
    *out = table_definition_parse(database, name, text ? text : "", memory);
    if (error)
        (*out)->unknown = mysql_error_is_denial(error)
                              ? "the account may not SELECT the whole table"
                              : arena_strdup(memory, error->message);
    return NULL;
}

int table_definition_find(const table_definition *d, const char *column_name) {
    for (size_t i = 0; i < d->column_count; i++)
        if (g_str_equal(d->columns[i].name, column_name))
            return (int)i;
    for (size_t i = 0; i < d->column_count; i++)
        if (text_same_name(d->columns[i].name, column_name))
            return (int)i;
    return -1;
}
