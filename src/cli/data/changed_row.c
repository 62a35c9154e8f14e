#include "cli/data/changed_row.h"

static void append_value(GString *out, const json *v) {
    if (v)
        json_write(out, v);
    else
        g_string_append(out, "null");
}

static bool same_value(const json *a, const json *b) {
    if (json_kind_of(a) == JSON_NULL || json_kind_of(b) == JSON_NULL)
        return json_kind_of(a) == json_kind_of(b);
    return json_equal(a, b);
}

static void append_cell_change(GString *out, const char *name, const json *before,
                               const json *after) {
    if (same_value(json_get(before, name), json_get(after, name)))
        return;
    g_string_append_printf(out, "  %s: ", name);
    append_value(out, json_get(before, name));
    append_value(g_string_append(out, " -> "), json_get(after, name));
}

void changed_row_append(GString *out, const json *key, const json *before, const json *after) {
    g_autoptr(json) identity = json_new_object();
    for (size_t i = 0; i < json_count(key); i++) {
        const char *name = json_text(json_at(key, i));
        json_add(identity, name, json_copy(json_get(after, name)));
    }
    append_value(g_string_append(out, "~ "), identity);
    for (size_t i = 0; i < json_count(after); i++)
        append_cell_change(out, json_key_at(after, i), before, after);
    for (size_t i = 0; i < json_count(before); i++) {
        if (!json_get(after, json_key_at(before, i)))
            append_cell_change(out, json_key_at(before, i), before, after);
    }
}
