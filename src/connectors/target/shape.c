#include "connectors/target/shape.h"

#include "connectors/target/statements.h"

static int number_in(db_value cell) {
    return cell.text ? (int)g_ascii_strtoll(cell.text, NULL, 10) : 0;
}

static tarn_error *note_table(void *self, const db_value *cells) {
    target_table *t = self;
    t->exists = true;
    t->identity = arena_strdup(t->memory, cells[0].text ?: "");
    t->is_own = number_in(cells[1]);
    t->comment = arena_strdup(t->memory, cells[2].text);
    return NULL;
}

static tarn_error *note_column(void *self, const db_value *cells) {
    target_table *t = self;
    target_column c = {arena_strdup(t->memory, cells[0].text),
                       arena_strdup(t->memory, cells[1].text),
                       arena_strdup(t->memory, cells[2].text), number_in(cells[3]),
                       .key_place = number_in(cells[4])};
    int at = target_find_wanted(t, c.name);
    if (at >= 0 && g_ascii_strcasecmp(c.type, target_type(t, (size_t)at)) != 0)
        c.new_type = target_type(t, (size_t)at);
    c.must_allow_null = c.is_required && (at < 0 || t->columns->columns[at].nullable);
    t->has_key |= c.key_place > 0;
    t->has_other_key |= c.key_place > 0 && (at < 0 || !schema_in_key(t->columns, (size_t)at));
    g_array_append_val(t->found, c);
    return NULL;
}

static tarn_error *ask(target_table *t, const char *pattern, db_row_handler handler) {
    g_autoptr(GString) sql = g_string_new(NULL);
    for (const char *at = pattern; *at; at++) {
        if (*at == '$')
            g_string_append(sql, target_text(t, *++at == '1' ? t->schema_name : t->name));
        else
            g_string_append_c(sql, *at);
    }
    return t->dialect->run(t->link, sql->str, handler, t, NULL);
}

tarn_error *shape_find_table(target_table *t) {
    t->exists = false;
    return ask(t, t->dialect->table_sql, note_table);
}

tarn_error *shape_describe(target_table *t) {
    TRY(shape_find_table(t));
    if (t->exists)
        TRY(ask(t, t->dialect->columns_sql, note_column));
    for (size_t i = 0; i < t->columns->key_count; i++) {
        const target_column *c =
            target_find_column(t, t->columns->columns[t->columns->key[i]].name);
        t->has_other_key |= !c || !c->key_place;
    }
    return NULL;
}

bool shape_fits(const target_table *t) {
    bool fits = t->exists && !t->has_other_key;
    for (guint i = 0; fits && i < t->found->len; i++) {
        const target_column *c = &g_array_index(t->found, target_column, i);
        fits = !c->new_type && !c->must_allow_null;
    }
    return fits;
}

static tarn_error *check_name(const target_table *t, const char *noun, const char *name) {
    size_t most = t->dialect->longest_name;
    if (!most || !name || strlen(name) <= most)
        return NULL;
    return error_hint(error_new(TARN_REFUSED, "%s %s: a name in %s has at most %zu bytes", noun,
                                name, t->dialect->name, most),
                      "export a model that gives it a shorter one");
}

tarn_error *shape_check_names(const target_table *t) {
    tarn_error *faults = check_name(t, "schema", t->schema_name);
    error_add(&faults, check_name(t, "table", t->name));
    for (size_t i = 0; i < t->columns->column_count; i++)
        error_add(&faults, check_name(t, "column", t->columns->columns[i].name));
    return faults;
}

// Where comments have a limit, they also have no characters beyond 16 bits.
static const char *fit_comment(const target_table *t, const char *text) {
    size_t left = t->dialect->longest_comment;
    if (!left)
        return text;
    g_autoptr(GString) fitted = g_string_new(NULL);
    for (; *text && left > 0; text = g_utf8_next_char(text), left--)
        g_string_append_unichar(fitted,
                                g_utf8_get_char(text) > UINT16_MAX ? '?' : g_utf8_get_char(text));
    return arena_strdup(t->memory, fitted->str);
}

static tarn_error *set_comment(const target_table *t, int column_index, const char *wanted,
                               const char *found) {
    const char *text = wanted && *wanted ? fit_comment(t, wanted) : NULL;
    return text && g_strcmp0(text, found) != 0
               ? t->dialect->set_comment(t, column_index, target_text(t, text))
               : NULL;
}

tarn_error *shape_set_comments(const target_table *t, bool is_rebuilt) {
    if (!t->dialect->set_comment)
        return NULL;
    for (size_t i = 0; i < t->columns->column_count; i++) {
        const target_column *c = target_find_column(t, t->columns->columns[i].name);
        TRY(set_comment(t, (int)i, schema_column_description(t->columns, i),
                        c && !is_rebuilt ? c->comment : NULL));
    }
    return set_comment(t, -1, t->columns->description, is_rebuilt ? NULL : t->comment);
}
