#include "run/test/typed_cell.h"

#include "model/convert/convert.h"

enum {
    WIDEST_DECIMAL = 38
};

static tarn_error *find_name(const sql_type *t, const options *name, const char *what, guint *out) {
    if (g_ptr_array_find_with_equal_func(t->names, name->text, g_str_equal, out))
        return NULL;
    g_autofree const char **names = g_new0(const char *, t->names->len + 1);
    memcpy(names, t->names->pdata, t->names->len * sizeof *names);
    return options_unknown(name, what, names);
}

static bool is_special_float(const char *text) {
    g_autofree char *lower = g_ascii_strdown(text + (*text == '-'), -1);
    return g_strv_contains(NAMES("nan", "inf", "infinity"), lower);
}

static tarn_error *read_scalar(const sql_type *t, const options *cell, json **out) {
    guint index = 0;
    if (t->kind == SQL_ENUM)
        TRY(find_name(t, cell, "enum value", &index));
    column_type type = {.kind = sql_kind_stored_as(t->kind)};
    if (type.kind == TYPE_DECIMAL) {
        type.precision = t->size ? (uint8_t)t->size : WIDEST_DECIMAL;
        type.scale = (uint8_t)t->scale;
    }
    if (type.kind == TYPE_STRING || (type.kind == TYPE_FLOAT64 && is_special_float(cell->text))) {
        *out = json_new_string(cell->text);
        return NULL;
    }
    g_autoptr(GString) buffer = g_string_new(NULL), text = g_string_new(NULL);
    converter c = {.type = type, .syntax = {.exact_numbers = true}, .buffer = buffer};
    value v = {0};
    TRY(options_place(cell, convert_cell(&c, cell->text, strlen(cell->text), &v)));
    value_write_text(text, type, v);
    *out = json_new_string(text->str);
    return NULL;
}

static tarn_error *read_items(const sql_type *t, const options *cell, json *list) {
    if (t->kind == SQL_ARRAY && cell->count != (size_t)t->size)
        return options_fault(cell, "this array must have %d values, not %zu", t->size, cell->count);
    for (size_t i = 0; i < cell->count; i++) {
        json *item = NULL;
        TRY(typed_cell_read(sql_type_member(t, 0), cell->items[i], &item));
        json_push(list, item);
    }
    return NULL;
}

static tarn_error *read_entry(const sql_type *t, const options *entry, json *object) {
    options name = {
        .kind = OPTIONS_TEXT, .text = entry->key, .file = entry->file, .line = entry->line};
    g_autoptr(json) key = NULL;
    guint index = 1;
    TRY(t->kind == SQL_MAP ? read_scalar(sql_type_member(t, 0), &name, &key)
                           : find_name(t, &name, "field", &index));
    json *member = NULL;
    TRY(typed_cell_read(sql_type_member(t, index), entry, &member));
    json_set(object, key ? json_text(key) : entry->key, member);
    return NULL;
}

tarn_error *typed_cell_read(const sql_type *t, const options *cell, json **out) {
    if (cell->kind == OPTIONS_NULL || t->kind == SQL_JSON) {
        *out = options_to_json(cell);
        return NULL;
    }
    bool is_list = t->kind == SQL_LIST || t->kind == SQL_ARRAY;
    options_kind wanted = is_list                 ? OPTIONS_LIST
                          : sql_type_is_nested(t) ? OPTIONS_MAP
                                                  : OPTIONS_TEXT;
    if (cell->kind != wanted)
        return options_wrong_kind(cell, wanted);
    if (wanted == OPTIONS_TEXT)
        return read_scalar(t, cell, out);
    g_autoptr(json) whole = is_list ? json_new_array() : json_new_object();
    if (is_list)
        TRY(read_items(t, cell, whole));
    for (size_t i = 0; !is_list && i < cell->count; i++)
        TRY(read_entry(t, cell->items[i], whole));
    *out = g_steal_pointer(&whole);
    return NULL;
}
