// Seeds: unit/test_castable_json.c
// The first line is a recorded SQL type, and the rest a stored value of it.
#include "fuzz/fuzz.h"
#include "model/convert/castable_json.h"

static void assert_reads_back(const sql_type *t, column_type stored) {
    g_autoptr(json) tree = sql_type_to_json(t);
    g_autoptr(sql_type) again = sql_type_from_json(tree, stored);
    g_assert_true(sql_type_equal(t, again) && sql_type_holds(t, again));
    g_free(sql_type_to_text(t, stored));
}

void fuzz_one(const char *text, size_t size) {
    const char *cell = size ? memchr(text, '\n', size) : NULL;
    g_autoptr(json) tree = NULL;
    if (!cell || !fuzz_passes(json_parse(text, (size_t)(cell - text), &tree)))
        return;
    column_type stored = {.kind = TYPE_JSON};
    g_autoptr(sql_type) t = sql_type_from_json(tree, stored);
    if (!t)
        return;
    assert_reads_back(t, stored);
    size_t cell_size = size - (size_t)(cell - text);
    g_autoptr(GString) out = g_string_new(NULL), scratch = g_string_new(NULL);
    g_autoptr(json) parsed = NULL;
    bool is_json = fuzz_passes(json_parse(cell, cell_size, &parsed));
    g_assert_true(castable_json_write(out, t, cell, cell_size, scratch) || !is_json);
}
