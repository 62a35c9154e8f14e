#include "model/schema/history_columns.h"

#include <string.h>

#include "base/text.h"

#define FORMER_PREFIX "_was_"

int history_find_column(const schema *s, const char *name) {
    int exact = schema_find(s, name);
    for (size_t i = 0; exact < 0 && i < s->column_count; i++)
        if (text_same_name(s->columns[i].name, name))
            return (int)i;
    return exact;
}

const char *history_original_name(const char *column_name) {
    if (!g_str_has_prefix(column_name, FORMER_PREFIX))
        return column_name;
    const char *number = column_name + strlen(FORMER_PREFIX);
    size_t digits = strspn(number, G_CSET_DIGITS);
    return digits > 0 && number[digits] == '_' ? number + digits + 1 : column_name;
}

static tarn_error *check_input(const schema *input) {
    if (input->key_count == 0)
        return error_hint(error_new(TARN_INVALID, "it has no key, by which to follow its rows"),
                          "give it a primary_key, or remove history");
    static const char *const own[] = {VALID_FROM_COLUMN, VALID_TO_COLUMN, STATE_NUMBER_COLUMN};
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        if (history_find_column(input, own[i]) >= 0)
            return error_hint(error_new(TARN_INVALID,
                                        "it has a column %s, a name that its history needs",
                                        own[i]),
                              "rename or exclude that column, or remove history");
    return NULL;
}

static void add_if_missing(schema *s, const char *name, column_type type) {
    if (history_find_column(s, name) < 0)
        schema_add_column(s, name, type, true);
}

static void add_former(schema *s, const column *c) {
    size_t count = s->column_count;
    for (int number = 1; s->column_count == count; number++) {
        g_autofree char *name = g_strdup_printf(FORMER_PREFIX "%d_%s", number, c->name);
        add_if_missing(s, name, c->type);
    }
}

static void add_to_key(schema *s, const char *name) {
    size_t index = (size_t)history_find_column(s, name);
    s->columns[index].nullable = false;
    schema_add_key(s, index);
}

static bool keeps_key(const schema *stored, const schema *input, const bool *is_inexact) {
    bool is_same = stored->key_count == input->key_count + 1;
    for (size_t i = 0; is_same && i < input->key_count; i++)
        is_same = text_same_name(stored->columns[stored->key[i]].name,
                                 input->columns[input->key[i]].name) &&
                  !(is_inexact && is_inexact[stored->key[i]]);
    return is_same;
}

tarn_error *history_columns(const schema *stored, const schema *input, const bool *is_inexact,
                            schema **out) {
    TRY(check_input(input));
    g_autoptr(schema) s = schema_new();
    for (size_t i = 0; stored && i < stored->column_count; i++) {
        int at = history_find_column(input, stored->columns[i].name);
        const column *c = at < 0 ? &stored->columns[i] : &input->columns[at];
        schema_add_column(s, c->name, c->type, true);
        // A history takes any change, so its SQL type is the stored one where no other fits all
        // rows.
        const sql_type *wider = NULL;
        if (type_equal(stored->columns[i].type, c->type) &&
            sql_type_pick_wider(stored->columns[i].sql_type, c->sql_type, &wider))
            schema_set_sql_type(s, i, wider);
    }
    for (size_t i = 0; stored && is_inexact && i < stored->column_count; i++)
        if (is_inexact[i])
            add_former(s, &stored->columns[i]);
    for (size_t i = 0; i < input->column_count; i++)
        if (history_find_column(s, input->columns[i].name) < 0)
            schema_copy_column(s, &input->columns[i], true);
    add_if_missing(s, VALID_FROM_COLUMN, (column_type){.kind = TYPE_TIMESTAMP});
    add_if_missing(s, VALID_TO_COLUMN, (column_type){.kind = TYPE_TIMESTAMP});

    bool is_numbered = stored && !keeps_key(stored, input, is_inexact);
    for (size_t i = 0; !is_numbered && i < input->key_count; i++)
        add_to_key(s, input->columns[input->key[i]].name);
    add_to_key(s, VALID_FROM_COLUMN);
    if (is_numbered) {
        add_if_missing(s, STATE_NUMBER_COLUMN, (column_type){.kind = TYPE_INT64});
        add_to_key(s, STATE_NUMBER_COLUMN);
    }
    TRY(schema_validate(s));
    *out = g_steal_pointer(&s);
    return NULL;
}
