// The rewriting of stored lists, structs and maps for DuckDB's casts.
#include "model/convert/castable_json.h"
#include "support/unit.h"

// `text` is a recorded type, a newline and a stored value. ' stands for " in both arguments.
static void assert_rewrites(const char *text, const char *expected) {
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    const char *cell = strchr(quoted, '\n') + 1;
    g_autoptr(json) tree = NULL;
    assert_ok(json_parse(quoted, (size_t)(cell - quoted), &tree));
    g_autoptr(sql_type) t = sql_type_from_json(tree, (column_type){.kind = TYPE_JSON});
    assert_non_null(t);
    g_autoptr(GString) out = g_string_new(NULL), scratch = g_string_new(NULL);
    assert_int_equal(castable_json_write(out, t, cell, strlen(cell), scratch), expected != NULL);
    if (expected)
        assert_string_equal(g_strdelimit(out->str, "\"", '\''), expected);
}

static void values_that_a_cast_would_misread_become_strings(G_GNUC_UNUSED void **state) {
    assert_rewrites("{'kind':'LIST','members':[{'kind':'DECIMAL','size':38,'scale':2}]}\n"
                    "[0.10, null]",
                    "['0.10',null]");
    assert_rewrites("{'kind':'ARRAY','size':2,'members':[{'kind':'JSON'}]}\n[[1],2]",
                    "['[1]','2']");
    assert_rewrites("{'kind':'MAP','members':[{'kind':'DATE'},{'kind':'BLOB'}]}\n"
                    "{'+12026-01-01':'AP8='}",
                    "{'12026-01-01':'\\\\x00\\\\xFF'}");
}

static void fields_are_found_by_name_and_unknown_ones_are_left_alone(G_GNUC_UNUSED void **state) {
    assert_rewrites("{'kind':'STRUCT','names':['a','b'],"
                    "'members':[{'kind':'HUGEINT'},{'kind':'ENUM','names':['x']}]}\n"
                    "{'b':'x','c':[1],'a':2}",
                    "{'b':'x','c':[1],'a':'2'}");
}

static void a_value_that_is_no_json_is_refused(G_GNUC_UNUSED void **state) {
    assert_rewrites("{'kind':'LIST','members':[{'kind':'JSON'}]}\n[1,", NULL);
    assert_rewrites("{'kind':'LIST','members':[{'kind':'JSON'}]}\n[1] 2", NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_that_a_cast_would_misread_become_strings),
        cmocka_unit_test(fields_are_found_by_name_and_unknown_ones_are_left_alone),
        cmocka_unit_test(a_value_that_is_no_json_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
