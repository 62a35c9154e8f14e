// Types, what a schema may be and become, and typed checkpoints.
#include "base/limits.h"
#include "model/checkpoint.h"
#include "support/intake.h"

static void a_wrong_type_gets_a_suggestion(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"strnig", "did you mean string?"},
                                           {"INTEGER?", "did you mean int64?"},
                                           {"varchar(20)", "did you mean string?"},
                                           {"geometry", "the types are string, boolean"},
                                           {"decimal(12", "in quotes"},
                                           {"decimal(39,0)", "1 to 38"},
                                           {"decimal(2,3)", "decimal(p,s)"},
                                           {"decimal(0,0)", "decimal(p,s)"},
                                           {"decimal(12)", "decimal(p,s)"},
                                           {"", "unknown type"},
                                           {"decimal(4,2)x", "not a decimal type"},
                                           {"string??", "unknown type"}};
    column_type type;
    bool nullable = false;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_error(type_parse(cases[i][0], &type, &nullable), TARN_INVALID, cases[i][1]);
    assert_ok(type_parse("decimal(12, 2)?", &type, &nullable));
    assert_true(nullable && type.precision == 12 && type.scale == 2);
}

static tarn_error *validate(const char *columns) {
    g_autoptr(schema) s = schema_of(columns);
    return schema_validate(s);
}

static void unfit_definitions_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "at least one column"},
        {":string", "is empty"},
        {"$a:string", "begins with $"},
        {"a\tb:string", "\"a\\tb\" holds a control character"},
        {"\xff:string", "not valid UTF-8"},
        {"Été:string éTÉ:int64", "columns Été and éTÉ have the same name"},
        {"*a:string?", "primary_key column a is nullable"},
        {"*a:float64", "has type float64"},
        {"*a:json", "has type json"},
        {"*a:file_ref", "has type file_ref"},
        {"^n:int64", "needs a primary key"},
        {"*a:string ^n:int64?", "column n is nullable"},
        {"*a:string ^n:date", "int64 or timestamp"},
        {"/a:timestamp", "partition_by column a"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_error(validate(cases[i][0]), TARN_INVALID, cases[i][1]);
    assert_ok(validate("*/名前:string *b:binary ^at:timestamp /d:date? a$:json"));
}

static void faults_of_a_definition_come_together(void **state) {
    (void)state;
    g_autoptr(schema) s = schema_of("*a:string $b:int64");
    schema_add_key(s, 0);
    g_autoptr(tarn_error) faults = schema_validate(s);
    assert_non_null(strstr(faults->message, "begins with $"));
    assert_string_equal(faults->next->message, "primary_key names column a twice");
}

static void the_limit_on_columns_is_named(void **state) {
    (void)state;
    g_autoptr(schema) s = schema_new();
    for (int i = 0; i < LIMIT_COLUMNS; i++) {
        g_autofree char *name = g_strdup_printf("c%d", i);
        schema_add_column(s, name, (column_type){0}, true);
    }
    assert_ok(schema_validate(s));
    schema_add_column(s, "last", (column_type){0}, true);
    assert_error(schema_validate(s), TARN_INVALID, "limit of 2,000 columns");
}

static char *stored_form(const schema *s) {
    g_autoptr(json) j = schema_to_json(s);
    return json_to_text(j);
}

static void a_stored_schema_takes_new_nullable_columns_after_its_own(void **state) {
    (void)state;
    g_autoptr(schema) stored = schema_of("*id:string ^n:int64 /v:date");
    g_autoptr(schema) declared = schema_of("new:json? /v:date? ^n:int64 *id:string");
    g_autoptr(schema) expected = schema_of("*id:string ^n:int64 /v:date? new:json?");
    declared->on_tie = expected->on_tie = TIE_KEEP;
    g_autoptr(schema) evolved = NULL;
    assert_ok(schema_evolve(stored, declared, &evolved));
    g_autofree char *found = stored_form(evolved), *wanted = stored_form(expected);
    assert_string_equal(found, wanted);
    assert_true(schema_same_columns(evolved, expected));
    assert_false(schema_same_columns(evolved, declared));
}

static void any_other_change_says_to_reshape(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"*a:int64 *b:int64", "column v cannot be dropped"},
        {"*a:int64 *b:int64 v:decimal(38,8)?", "from decimal to decimal(38,8)"},
        {"*a:int64 *b:int64 v:decimal", "cannot become required"},
        {"*a:int64 *b:int64 v:decimal? w:string", "new column w must be nullable"},
        {"*b:int64 *a:int64 v:decimal?", "from (a, b) to (b, a)"},
        {"*a:int64 *^b:int64 v:decimal?", "sequence_by"},
        {"*/a:int64 *b:int64 v:decimal?", "partition_by"}};
    g_autoptr(schema) stored = schema_of("*a:int64 *b:int64 v:decimal?");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(schema) declared = schema_of(cases[i][0]);
        schema *evolved = NULL;
        assert_error(schema_evolve(stored, declared, &evolved), TARN_INVALID, cases[i][1]);
        assert_error(schema_evolve(stored, declared, &evolved), TARN_INVALID,
                     "`tarn reshape DATASET");
    }
}

static tarn_error *read_stored(const char *text, schema **out) {
    g_autoptr(json) j = NULL;
    assert_ok(json_parse(text, strlen(text), &j));
    return schema_from_json(j, out);
}

static void the_stored_form_keeps_everything(void **state) {
    (void)state;
    const char *text =
        "{\"description\":\"Sales\",\"columns\":[{\"name\":\"id\",\"type\":\"int64\"},"
        "{\"name\":\"a b\",\"type\":\"decimal(12,2)?\"}],\"primary_key\":[\"id\"],"
        "\"partition_by\":[\"id\"],\"sequence_by\":\"id\",\"on_tie\":\"replace\",\"microseconds\":"
        "true,"
        "\"checks\":{\"a\":\"id > 0\",\"b\":{\"sql\":\"from t\",\"severity\":\"warn\"},"
        "\"c\":{\"condition\":\"id > 1\",\"severity\":\"warn\"}}}";
    g_autoptr(schema) s = NULL;
    assert_ok(read_stored(text, &s));
    g_autoptr(schema) copy = schema_copy(s);
    g_autofree char *again = stored_form(copy);
    assert_string_equal(again, text);
    assert_true(!s->checks[0].is_query && s->checks[1].is_query && s->checks[1].only_warns);

    schema *damaged = NULL;
    assert_error(read_stored("{\"columns\":[{}]}", &damaged), TARN_FAILED, "columns");
    assert_error(read_stored("{\"columns\":[],\"primary_key\":[\"x\"]}", &damaged), TARN_FAILED,
                 "primary_key");
}

static tarn_error *set_position(checkpoint *c, const char *text) {
    g_autoptr(json) j = NULL;
    assert_ok(json_parse(text, strlen(text), &j));
    return checkpoint_set(c, j);
}

static void expect_position(const checkpoint *c, const char *expected) {
    g_autofree char *text = json_to_text(c->value);
    assert_string_equal(text, expected);
}

static void a_typed_checkpoint_is_kept_exactly_or_not_at_all(void **state) {
    (void)state;
    g_autoptr(schema) fields = schema_of("n:int64 at:timestamp? note:string?");
    g_autoptr(checkpoint) c = checkpoint_new((checkpoint_type){.fields = fields});
    assert_ok(set_position(
        c, "{\"at\":\"2026-01-01 10:00:00.600600+01\",\"n\":\"9223372036854775807\"}"));
    assert_error(set_position(c, "{}"), TARN_REFUSED, "field n: a value is required");
    assert_error(set_position(c, "{\"n\":1.5}"), TARN_REFUSED, "field n: \"1.5\" is not a whole");
    assert_error(set_position(c, "{\"n\":1,\"m\":1}"), TARN_REFUSED, "\"m\" is not declared");
    assert_error(set_position(c, "7"), TARN_REFUSED, "not an object");
    assert_error(set_position(c, "{\"n\":1,\"at\":\"2026-01-01T00:00:00.0000001Z\"}"), TARN_REFUSED,
                 "finer than a microsecond");
    expect_position(
        c, "{\"n\":9223372036854775807,\"at\":\"2026-01-01T09:00:00.600600Z\",\"note\":null}");
}

static void a_checkpoint_must_be_declared(void **state) {
    (void)state;
    g_autoptr(checkpoint) none = checkpoint_new((checkpoint_type){0});
    assert_error(set_position(none, "1"), TARN_REFUSED, "none is declared");
    g_autoptr(checkpoint) any = checkpoint_new((checkpoint_type){.any = true});
    assert_ok(set_position(any, "1"));
    assert_ok(set_position(any, "[123456789012345678901234567890.10]"));
    expect_position(any, "[123456789012345678901234567890.10]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_type_gets_a_suggestion),
        cmocka_unit_test(unfit_definitions_are_refused),
        cmocka_unit_test(faults_of_a_definition_come_together),
        cmocka_unit_test(the_limit_on_columns_is_named),
        cmocka_unit_test(a_stored_schema_takes_new_nullable_columns_after_its_own),
        cmocka_unit_test(any_other_change_says_to_reshape),
        cmocka_unit_test(the_stored_form_keeps_everything),
        cmocka_unit_test(a_typed_checkpoint_is_kept_exactly_or_not_at_all),
        cmocka_unit_test(a_checkpoint_must_be_declared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
