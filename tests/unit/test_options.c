#include "support/unit.h"

#include <string.h>

#include "base/clock.h"
#include "base/options.h"

// A mapping of one entry, on line 7.
#define MAP(name, value)                                                                           \
    (&(options){                                                                                   \
        .kind = OPTIONS_MAP,                                                                       \
        .count = 1,                                                                                \
        .items = (options *[]){&(options){                                                         \
            .kind = OPTIONS_TEXT, .key = (name), .text = (value), .file = "a.yaml", .line = 7}}})

static void durations_are_whole_numbers_with_a_unit(G_GNUC_UNUSED void **state) {
    tarn_error *faults = NULL;
    assert_int_equal(options_duration_us(MAP("t", "0"), "t", -1, &faults), 0);
    assert_int_equal(options_duration_us(MAP("t", "0s"), "t", -1, &faults), 0);
    assert_int_equal(options_duration_us(MAP("t", "15m"), "t", -1, &faults), 15 * MINUTE_US);
    assert_int_equal(options_duration_us(MAP("t", "24h"), "t", -1, &faults), DAY_US);
    assert_int_equal(options_duration_us(MAP("t", "90d"), "t", -1, &faults), 90 * DAY_US);
    assert_ok(faults);
    for (const char *const *text =
             NAMES("", "5", "d", "-1s", "1.5h", "1h30m", "1w", "99999999999999999999999d");
         *text; text++) {
        assert_int_equal(options_duration_us(MAP("t", *text), "t", 3, &faults), 3);
        assert_error(g_steal_pointer(&faults), TARN_INVALID, "a.yaml:7: t must be a duration");
    }
}

static void sizes_take_binary_and_decimal_units(G_GNUC_UNUSED void **state) {
    tarn_error *faults = NULL;
    assert_int_equal(options_bytes(MAP("m", "256 MiB"), "m", 0, &faults), 268435456);
    assert_int_equal(options_bytes(MAP("m", "8GiB"), "m", 0, &faults), 8589934592);
    assert_int_equal(options_bytes(MAP("m", "2GB"), "m", 0, &faults), 2000000000);
    assert_ok(faults);
    assert_int_equal(options_bytes(MAP("m", "512"), "m", 1, &faults), 1);
    assert_error(faults, TARN_INVALID, "512MiB");
}

static void numbers_keep_to_their_range(G_GNUC_UNUSED void **state) {
    tarn_error *faults = NULL;
    assert_int_equal(options_int(MAP("n", "010"), "n", 0, 1, 10, &faults), 10);
    assert_ok(faults);
    for (const char *const *text = NAMES("0", "11", "1.0", "two", ""); *text; text++) {
        assert_int_equal(options_int(MAP("n", *text), "n", 5, 1, 10, &faults), 5);
        assert_error(g_steal_pointer(&faults), TARN_INVALID, "from 1 to 10");
    }
}

static void a_boolean_is_true_or_false(G_GNUC_UNUSED void **state) {
    tarn_error *faults = NULL;
    assert_true(options_boolean(MAP("b", "True"), "b", false, &faults));
    assert_false(options_boolean(MAP("b", "false"), "b", true, &faults));
    assert_true(options_boolean(NULL, "b", true, &faults));
    assert_ok(faults);
    assert_true(options_boolean(MAP("b", "no"), "b", true, &faults));
    assert_error(faults, TARN_INVALID, "true or false");
}

static void a_wrong_choice_suggests_the_nearest_or_lists_all(G_GNUC_UNUSED void **state) {
    const char *const *choices = NAMES("append", "merge");
    tarn_error *faults = NULL;
    assert_int_equal(options_choice(MAP("mode", "merge"), "mode", choices, 0, &faults), 1);
    assert_int_equal(options_choice(MAP("mode", "mrege"), "mode", choices, 0, &faults), 0);
    assert_error(g_steal_pointer(&faults), TARN_INVALID, "did you mean merge?");
    options_choice(MAP("mode", "upsert"), "mode", choices, 0, &faults);
    assert_error(faults, TARN_INVALID, "append, merge");
}

static void a_misspelt_key_is_not_also_missing(G_GNUC_UNUSED void **state) {
    const options *map = MAP("itno", "x");
    tarn_error *faults = NULL;
    options_allow(map, NAMES("from", "into"), &faults);
    assert_null(options_need(map, "into", &faults));
    assert_true(faults && !faults->next);
    assert_error(error_copy(faults), TARN_INVALID, "unknown key \"itno\"");
    assert_null(options_need(map, "from", &faults));
    assert_error(faults, TARN_INVALID, "has no from");
}

static void json_survives_the_way_through_options(G_GNUC_UNUSED void **state) {
    const char *text = "{\"a\":[1.50,\"1.50\",true,\"true\",null,\"null\",\"\"],\"b\":{},\"c\":[]}";
    g_autoptr(json) given = NULL;
    assert_ok(json_parse(text, strlen(text), &given));
    g_autoptr(arena) memory = arena_new();
    g_autoptr(json) back = options_to_json(options_from_json(given, memory));
    g_autofree char *written = json_to_text(back);
    assert_string_equal(written, text);
}

static void one_text_serves_as_a_list(G_GNUC_UNUSED void **state) {
    tarn_error *faults = NULL;
    g_auto(GStrv) texts = options_texts(MAP("key", "id"), "key", &faults);
    assert_true(g_strv_equal((const char *const *)texts, NAMES("id")));
    assert_null(options_texts(MAP("key", "id"), "other", &faults));
    assert_ok(faults);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_are_whole_numbers_with_a_unit),
        cmocka_unit_test(sizes_take_binary_and_decimal_units),
        cmocka_unit_test(numbers_keep_to_their_range),
        cmocka_unit_test(a_boolean_is_true_or_false),
        cmocka_unit_test(a_wrong_choice_suggests_the_nearest_or_lists_all),
        cmocka_unit_test(a_misspelt_key_is_not_also_missing),
        cmocka_unit_test(json_survives_the_way_through_options),
        cmocka_unit_test(one_text_serves_as_a_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
