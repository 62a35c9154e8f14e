#include "connectors/target/statements.h"

#include "base/text.h"

enum {
    KEYS_AT_ONCE = 256
};

static const char *keep(const target_table *t, GString *taken) {
    g_autoptr(GString) text = taken;
    return arena_strdup(t->memory, text->str);
}

const char *target_name(const target_table *t, const char *name) {
    GString *quoted = g_string_new(NULL);
    text_append_quoted(quoted, t->dialect->quote, name);
    return keep(t, quoted);
}

const char *target_sibling(const target_table *t, const char *name) {
    return t->schema_name ? arena_printf(t->memory, "%s.%s", target_name(t, t->schema_name),
                                         target_name(t, name))
                          : target_name(t, name);
}

const char *target_text(const target_table *t, const char *text) {
    GString *literal = g_string_new(NULL);
    t->dialect->write_literal(literal, (column_type){.kind = TYPE_STRING},
                              (value){.bytes = {text, strlen(text)}});
    return keep(t, literal);
}

const char *target_type(const target_table *t, size_t column_index) {
    GString *type = g_string_new(NULL);
    t->dialect->write_type(type, t->columns, column_index);
    return keep(t, type);
}

static const char *list_names(const target_table *t, const size_t *indexes, size_t count) {
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        text_append_quoted(g_string_append(list, i ? ", " : ""), t->dialect->quote,
                           t->columns->columns[indexes ? indexes[i] : i].name);
    return keep(t, list);
}

const char *target_column_names(const target_table *t) {
    return list_names(t, NULL, t->columns->column_count);
}

const char *target_key_names(const target_table *t) {
    return list_names(t, t->columns->key, t->columns->key_count);
}

static const char *column_sql(const target_table *t, size_t column_index) {
    const column *c = &t->columns->columns[column_index];
    return arena_printf(t->memory, "%s %s%s", target_name(t, c->name), target_type(t, column_index),
                        c->nullable ? "" : " NOT NULL");
}

// MySQL wants its name to differ from those of all other tables' constraints.
const char *target_own_constraint(const target_table *t) {
    g_autofree char *random = text_random_hex(8);
    const column *c = &t->columns->columns[t->columns->key_count ? t->columns->key[0] : 0];
    return arena_printf(t->memory, "CONSTRAINT " OWN_PREFIX "%s CHECK (1 = 1 OR %s IS NULL)",
                        random, t->dialect->marks_column ? target_name(t, c->name) : "1");
}

const char *target_options(const target_table *t) {
    return t->dialect->table_options ? t->dialect->table_options(t) : "";
}

tarn_error *target_execute(const target_table *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sql = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return t->dialect->run(t->link, sql, NULL, NULL, NULL);
}

static tarn_error *keep_first_cell(void *out, const db_value *cells) {
    g_free(*(char **)out);
    *(char **)out = g_strdup(cells[0].text);
    return NULL;
}

tarn_error *target_query_text(const target_table *t, const char *sql, const char **out) {
    g_autofree char *text = NULL;
    TRY(t->dialect->run(t->link, sql, keep_first_cell, &text, NULL));
    *out = text ? arena_strdup(t->memory, text) : NULL;
    return NULL;
}

static bool is_named(const target_table *t, const char *a, const char *b) {
    return t->dialect->tells_case ? g_str_equal(a, b) : text_same_name(a, b);
}

int target_find_wanted(const target_table *t, const char *name) {
    for (size_t i = 0; i < t->columns->column_count; i++)
        if (is_named(t, t->columns->columns[i].name, name))
            return (int)i;
    return -1;
}

const target_column *target_find_column(const target_table *t, const char *name) {
    for (guint i = 0; i < t->found->len; i++)
        if (is_named(t, g_array_index(t->found, target_column, i).name, name))
            return &g_array_index(t->found, target_column, i);
    return NULL;
}

tarn_error *target_create(const target_table *t, bool with_key) {
    g_autoptr(GString) parts = g_string_new(NULL);
    for (size_t i = 0; i < t->columns->column_count; i++)
        g_string_append_printf(parts, "%s, ", column_sql(t, i));
    for (guint i = 0; i < t->found->len; i++) {
        const target_column *c = &g_array_index(t->found, target_column, i);
        if (target_find_wanted(t, c->name) < 0)
            g_string_append_printf(parts, "%s %s, ", target_name(t, c->name), c->type);
    }
    if (with_key && t->columns->key_count)
        g_string_append_printf(parts, "PRIMARY KEY (%s), ", target_key_names(t));
    return target_execute(t, "CREATE TABLE %s (%s%s)%s", t->filled, parts->str,
                          target_own_constraint(t), target_options(t));
}

// They may be null, since the table may have rows.
tarn_error *target_add_missing_columns(const target_table *t) {
    for (size_t i = 0; i < t->columns->column_count; i++) {
        const char *name = t->columns->columns[i].name;
        if (!target_find_column(t, name))
            TRY(target_execute(t, "ALTER TABLE %s ADD COLUMN %s %s", t->filled,
                               target_name(t, name), target_type(t, i)));
    }
    return NULL;
}

// MariaDB uses no index for a list of rows after IN.
static void write_key_test(const target_table *t, GString *sql, const batch *keys, size_t row,
                           bool is_first) {
    size_t count = keys->schema->column_count;
    g_string_append(sql, is_first ? "" : count == 1 ? ", " : " OR ");
    for (size_t i = 0; i < count; i++) {
        const column *c = &keys->schema->columns[i];
        if (count > 1 || is_first) {
            text_append_quoted(g_string_append(sql, i ? " AND " : ""), t->dialect->quote, c->name);
            g_string_append(sql, count > 1 ? " = " : " IN (");
        }
        t->dialect->write_literal(sql, c->type, batch_get(keys, i, row));
    }
}

tarn_error *target_remove_keys(const target_table *t, const batch *keys, int64_t *count) {
    g_autoptr(GString) sql = g_string_new(NULL);
    for (size_t first = 0; first < keys->count; first += KEYS_AT_ONCE) {
        g_string_printf(sql, "DELETE FROM %s WHERE ", t->filled);
        for (size_t row = first; row < MIN(first + KEYS_AT_ONCE, keys->count); row++)
            write_key_test(t, sql, keys, row, row == first);
        g_string_append(sql, keys->schema->column_count == 1 ? ")" : "");
        int64_t affected = 0;
        TRY(t->dialect->run(t->link, sql->str, NULL, NULL, &affected));
        *count += affected;
    }
    return NULL;
}

tarn_error *target_refuse(const target_table *t, const batch *b, size_t row,
                          const char *column_name, const char *cause) {
    g_autoptr(GString) place = g_string_new(NULL), cell = g_string_new(NULL);
    for (size_t i = 0; i < t->columns->key_count; i++) {
        size_t at = t->columns->key[i];
        value_write_text(g_string_truncate(cell, 0), b->schema->columns[at].type,
                         batch_get(b, at, row));
        g_autofree char *shown = text_excerpt(cell->str, cell->len);
        g_string_append_printf(place, "%s = %s%s", b->schema->columns[at].name, shown,
                               i + 1 < t->columns->key_count ? ", " : ": ");
    }
    if (column_name)
        g_string_append_printf(place, "column %s: ", column_name);
    return error_hint(
        error_new(TARN_REFUSED, "%s%s cannot hold %s", place->str, t->dialect->name, cause),
        "export a model that leaves the value out or converts it; the table is as it was");
}
