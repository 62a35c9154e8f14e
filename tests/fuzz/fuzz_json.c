// Seeds: unit/test_json.c unit/test_delta_log.c
#include "base/json.h"
#include "fuzz/fuzz.h"

static void assert_reads_back(const json *j, void (*write)(GString *, const json *)) {
    g_autoptr(GString) text = g_string_new(NULL);
    write(text, j);
    g_autoptr(json) again = NULL;
    g_assert_true(fuzz_passes(json_parse(text->str, text->len, &again)));
    g_assert_true(json_equal(j, again));
    g_autoptr(GString) second = g_string_new(NULL);
    write(second, again);
    g_assert_cmpstr(text->str, ==, second->str);
}

void fuzz_one(const char *text, size_t size) {
    g_autoptr(json) j = NULL;
    if (!fuzz_passes(json_parse(text, size, &j)))
        return;
    g_assert_true(g_utf8_validate_len(text, size, NULL));
    json_int(j, 0);
    assert_reads_back(j, json_write);
    assert_reads_back(j, json_write_canonical);
}
