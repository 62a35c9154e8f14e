// How values make rows, rows make batches, and batches are edited.
#include "base/limits.h"
#include "support/intake.h"

#define PIPE ((value_syntax){0})

static void expect_lines(intake *in, const char *const *starts) {
    g_autofree char *text = intake_describe(in);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    if (g_strv_length(lines) != g_strv_length((char **)starts))
        fail_msg("unexpected rows:\n%s", text);
    for (size_t i = 0; starts[i]; i++)
        if (!g_str_has_prefix(lines[i], starts[i]))
            fail_msg("expected %s, got %s", starts[i], lines[i]);
}

#define assert_lines(in, ...) expect_lines((in), (const char *const[]){__VA_ARGS__, NULL})

static const refusal *refusal_at(const batch *b, guint index) {
    assert_true(b->refusals && index < b->refusals->len);
    return &g_array_index(b->refusals, refusal, index);
}

static void a_refused_row_leaves_nothing_in_the_next(void **state) {
    (void)state;
    g_autoptr(intake) in = intake_new("a:string? n:int64", MODE_APPEND, PIPE);
    intake_add(in, CHANGE_UPSERT, "\"left over\"|\"x\"");
    intake_add(in, CHANGE_UPSERT, "|2");
    intake_add(in, CHANGE_UPSERT, "\"no number\"");
    assert_lines(in, "{\"a\":null,\"n\":2}", "refused 1 n: \"x\" is not a whole number",
                 "refused 3 n: a value is required");
    assert_string_equal(refusal_at(intake_batch(in), 0)->row, "\"left over\"|\"x\"");
    assert_int_equal(intake_batch(in)->places[0], 2);
}

static void a_refused_row_keeps_its_key_if_that_is_readable(void **state) {
    (void)state;
    g_autoptr(intake) in =
        intake_new("n:int64 v:int64? *id:string *part:int64", MODE_SNAPSHOT, PIPE);
    intake_add(in, CHANGE_UPSERT, "true|5|\"a\"|1");
    intake_add(in, CHANGE_UPSERT, "true|5|\"b\"|1.5");
    intake_add(in, CHANGE_DELETE, "||\"c\"|1");
    assert_lines(in, "seen {\"n\":null,\"v\":null,\"id\":\"a\",\"part\":1}",
                 "seen {\"n\":null,\"v\":null,\"id\":\"c\",\"part\":1}", "refused 1 n:",
                 "refused 2 n:", "refused 3 row: a delete is not allowed in snapshot mode");
    assert_true(refusal_at(intake_batch(in), 0)->has_key);
    assert_false(refusal_at(intake_batch(in), 1)->has_key);
}

static void a_delete_needs_its_key_and_sequence_only(void **state) {
    (void)state;
    g_autoptr(intake) in = intake_new("*id:int64 ^at:int64 v:string", MODE_MERGE, PIPE);
    intake_add(in, CHANGE_DELETE, "1|7");
    intake_add(in, CHANGE_DELETE, "2");
    intake_add(in, CHANGE_DELETE, "|7");
    assert_lines(in, "delete {\"id\":1,\"at\":7,\"v\":null}", "seen {\"id\":2",
                 "refused 2 at:", "refused 3 id:");
}

static void a_column_given_twice_is_refused_and_is_no_key(void **state) {
    (void)state;
    g_autoptr(intake) in = intake_new("*id:int64 v:string?", MODE_MERGE, PIPE);
    builder_begin(in->builder, CHANGE_UPSERT, 1);
    builder_json_number(in->builder, 0, "1", 1);
    builder_json_number(in->builder, 0, "2", 1);
    assert_ok(builder_end(in->builder, "\xff", 1));
    builder_begin(in->builder, CHANGE_UPSERT, 2);
    builder_json_text(in->builder, 1, "null", 4);
    builder_json_string(in->builder, 1, "x", 1);
    builder_json_number(in->builder, 0, "3", 1);
    assert_ok(builder_end(in->builder, NULL, 0));
    assert_lines(in, "seen {\"id\":3", "refused 1 id: the row gives it twice", "refused 2 v:");
    assert_string_equal(refusal_at(intake_batch(in), 0)->row, "\uFFFD");
}

static void an_empty_cell_depends_on_its_quotes_and_its_column(void **state) {
    (void)state;
    g_autoptr(intake) in = intake_new("*id:string a:string b:string? n:int64?", MODE_MERGE, PIPE);
    for (int row = 0; row < 3; row++) {
        builder_begin(in->builder, CHANGE_UPSERT, row);
        for (size_t i = 0; i < 4; i++)
            builder_cell(in->builder, i, "k", row == 1 && i == 0, row == 0);
        assert_ok(builder_end(in->builder, "", 0));
    }
    assert_lines(in, "{\"id\":\"\",\"a\":\"\",\"b\":\"\",\"n\":null}",
                 "{\"id\":\"k\",\"a\":\"\",\"b\":null,\"n\":null}",
                 "refused 2 id: a value is required");
}

static void a_partition_may_be_null_but_not_empty(void **state) {
    (void)state;
    g_autoptr(intake) in = intake_new("/zone:string?", MODE_APPEND, PIPE);
    intake_add(in, CHANGE_UPSERT, "null");
    intake_add(in, CHANGE_UPSERT, "\"\"");
    assert_lines(in, "{\"zone\":null}", "refused 2 zone: an empty string cannot name a partition");
}

static void a_row_that_is_not_ended_is_forgotten(void **state) {
    (void)state;
    g_autoptr(intake) in = intake_new("a:int64? b:int64?", MODE_APPEND, PIPE);
    builder_begin(in->builder, CHANGE_DELETE, 1);
    builder_json_number(in->builder, 0, "1", 1);
    intake_add(in, CHANGE_UPSERT, "|2");
    builder_begin(in->builder, CHANGE_UPSERT, 3);
    builder_json_number(in->builder, 0, "3", 1);
    assert_lines(in, "{\"a\":null,\"b\":2}");
}

static void unused_bytes_of_cells_are_zeros(void **state) {
    (void)state;
    static const char letters[] = "abcdefghijklmnop";
    g_autoptr(intake) in = intake_new("s:string? never:string?", MODE_APPEND, PIPE);
    for (size_t size = 0; size < sizeof letters; size++) {
        builder_begin(in->builder, CHANGE_UPSERT, 1);
        builder_cell(in->builder, 0, letters, size, false);
        assert_ok(builder_end(in->builder, "", 0));
    }
    const batch *b = intake_batch(in);
    for (size_t size = 0; size < sizeof letters; size++) {
        const bytes_cell *cell = (const bytes_cell *)b->columns[0].cells + size;
        bytes_cell expected = {0};
        assert_memory_equal((const bytes_cell *)b->columns[1].cells + size, &expected,
                            sizeof expected);
        expected.small.size = (uint32_t)size;
        memcpy(expected.small.data, letters, MIN(size, BYTES_CELL_INLINE));
        assert_memory_equal(cell, &expected, size > BYTES_CELL_INLINE ? 8 : sizeof expected);
        assert_int_equal(memcmp(bytes_cell_data(cell), letters, size), 0);
    }
}

static void add_string_row(intake *in, const char *text, size_t size) {
    builder_begin(in->builder, CHANGE_UPSERT, ++in->place);
    for (size_t i = 0; i < in->sink.schema->column_count; i++)
        builder_json_string(in->builder, i, text, size);
    assert_ok(builder_end(in->builder, text, size));
}

static void batches_end_at_their_rows_their_bytes_or_their_origin(void **state) {
    (void)state;
    g_autoptr(intake) in = intake_new("s:string", MODE_APPEND, PIPE);
    g_autoptr(origin) first = origin_new("a.csv", false), second = origin_new("b.parquet", true);
    assert_ok(builder_set_origin(in->builder, first));
    for (int i = 0; i < BATCH_ROWS + 1; i++)
        add_string_row(in, "x", 1);
    assert_ok(builder_set_origin(in->builder, second));
    g_autofree char *large = g_strnfill(MIB, 'x');
    for (int i = 0; i < 5; i++)
        add_string_row(in, large, MIB);
    assert_ok(builder_finish(in->builder));
    assert_true(in->closed);

    static const size_t counts[] = {BATCH_ROWS, 1, 4, 1};
    static const char *const places[] = {"a.csv:1", "a.csv:2049", "b.parquet: row 2050",
                                         "b.parquet: row 2054"};
    assert_int_equal(in->batches->len, G_N_ELEMENTS(counts));
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        const batch *b = in->batches->pdata[i];
        g_autofree char *place = origin_describe(b->origin, b->places[0]);
        assert_int_equal(b->count, counts[i]);
        assert_string_equal(place, places[i]);
    }
}

static void the_widest_schema_makes_small_batches(void **state) {
    (void)state;
    g_autoptr(schema) s = schema_new();
    for (int i = 0; i < LIMIT_COLUMNS; i++)
        schema_add_column(s, "c", (column_type){.kind = TYPE_STRING}, true);
    g_autoptr(intake) in = intake_new_for(s, MODE_APPEND, PIPE);
    while (in->batches->len == 0)
        add_string_row(in, "x", 1);
    assert_in_range(batch_size_bytes(in->batches->pdata[0]), MIB, 5 * MIB);
}

static void bad_rows_are_passed_on_early_only_once(void **state) {
    (void)state;
    g_autoptr(intake) in = intake_new("n:int64", MODE_APPEND, PIPE);
    for (int i = 0; i < REPORTED_FAULTS; i++)
        intake_add(in, CHANGE_UPSERT, "true");
    assert_int_equal(in->batches->len, 1);
    for (int i = 0; i < 2 * BATCH_ROWS; i++)
        intake_add(in, CHANGE_UPSERT, "true");
    assert_int_equal(in->batches->len, 3);
}

static void a_row_over_the_limit_is_refused_by_name(void **state) {
    (void)state;
    g_autofree char *large = g_strnfill(LIMIT_ROW_BYTES + 1, 'x');
    g_autoptr(intake) in = intake_new("a:string b:string", MODE_APPEND, PIPE);
    builder_begin(in->builder, CHANGE_UPSERT, 1);
    builder_json_string(in->builder, 0, large, 20);
    builder_json_string(in->builder, 1, large, LIMIT_ROW_BYTES - 19);
    assert_ok(builder_end(in->builder, NULL, 0));
    builder_begin(in->builder, CHANGE_UPSERT, 2);
    assert_ok(builder_end(in->builder, large, LIMIT_ROW_BYTES + 1));
    assert_lines(in, "refused 1 row: the row is over the limit of 64 MiB",
                 "refused 2 row: the row is over the limit of 64 MiB");
    assert_true(batch_size_bytes(intake_batch(in)) < MIB);
}

static void a_cancelled_job_passes_on_no_batch(void **state) {
    (void)state;
    g_autoptr(intake) in = intake_new("n:int64", MODE_APPEND, PIPE);
    intake_add(in, CHANGE_UPSERT, "1");
    in->cancelled = true;
    assert_error(builder_finish(in->builder), TARN_CANCELLED, "cancelled");
    assert_int_equal(in->batches->len, 0);
    assert_false(in->closed);
}

static batch *batch_of(const char *columns, const char *const *rows) {
    g_autoptr(intake) in = intake_new(columns, MODE_MERGE, PIPE);
    for (; *rows; rows++)
        intake_add(in, CHANGE_UPSERT, *rows);
    assert_null(intake_batch(in)->refusals);
    return g_ptr_array_steal_index(in->batches, 0);
}

#define BATCH(columns, ...) batch_of((columns), (const char *const[]){__VA_ARGS__, NULL})

static void a_typed_batch_is_matched_to_the_columns_and_keeps_its_order(void **state) {
    (void)state;
    g_autoptr(intake) in = intake_new("*id:decimal absent:date? /s:string?", MODE_MERGE, PIPE);
    const char *columns = "s:string? unused:boolean? id:int64?";
    const int sources[] = {2, -1, 0};
    intake_add(in, CHANGE_UPSERT, "\"1\"");
    assert_ok(builder_add_batch(in->builder, BATCH(columns, "\"longer than a cell\"|true|2", "||3"),
                                sources, 2));
    assert_ok(builder_add_batch(in->builder, BATCH(columns, "\"longer than a cell\"||4", "\"x\""),
                                sources, 4));
    assert_ok(builder_add_batch(in->builder, BATCH(columns, "\"\"||6"), sources, 6));
    batch *deletes = BATCH(columns, "\"x\"||7");
    deletes->changes[0] = CHANGE_DELETE;
    assert_ok(builder_add_batch(in->builder, deletes, sources, 7));
    assert_lines(in, "{\"id\":\"1\"", "{\"id\":\"2\",\"absent\":null,\"s\":\"longer than a cell\"}",
                 "{\"id\":\"3\",\"absent\":null,\"s\":null}",
                 "{\"id\":\"4\",\"absent\":null,\"s\":\"longer than a cell\"}",
                 "refused 5 id:", "seen {\"id\":\"6\"",
                 "delete {\"id\":\"7\",\"absent\":null,\"s\":null}", "refused 6 s:");
    assert_string_equal(refusal_at(in->batches->pdata[2], 0)->row,
                        "{\"s\":\"x\",\"unused\":null,\"id\":null}");
}

static void add_typed_timestamp(intake *in, bool zoneless, int64_t instant_us) {
    g_autoptr(schema) s = schema_new();
    schema_add_column(s, "at", (column_type){.kind = TYPE_TIMESTAMP, .zoneless = zoneless}, true);
    batch *b = batch_new(s, 1);
    b->count = 1;
    batch_set(b, 0, 0, (value){.timestamp = instant_us});
    assert_ok(builder_add_batch(in->builder, b, (int[]){0}, ++in->place));
}

static void typed_timestamps_obey_the_timezone_and_the_sequence(void **state) {
    (void)state;
    g_autoptr(GTimeZone) tokyo = g_time_zone_new_identifier("Asia/Tokyo");
    g_autoptr(intake) local =
        intake_new("at:timestamp", MODE_MERGE, (value_syntax){.timezone = tokyo});
    add_typed_timestamp(local, true, 9 * HOUR_US);
    add_typed_timestamp(local, false, 0);
    add_typed_timestamp(local, true, INT64_MAX);
    assert_lines(local, "{\"at\":\"1970-01-01T00:00:00.000Z\"}",
                 "{\"at\":\"1970-01-01T00:00:00.000Z\"}", "refused 3 at: \"infinity\" is outside");

    g_autoptr(intake) ordered = intake_new("^at:timestamp", MODE_MERGE, PIPE);
    add_typed_timestamp(ordered, false, MILLISECOND_US);
    add_typed_timestamp(ordered, false, 1);
    add_typed_timestamp(ordered, true, 0);
    assert_lines(ordered, "{\"at\":\"1970-01-01T00:00:00.001Z\"}",
                 "refused 2 at: \"1970-01-01T00:00:00.000001Z\" has more than the 3",
                 "refused 3 at: \"1970-01-01T00:00:00.000\" has no time zone");
}

static void expect_numbered_row(const batch *b, size_t row, int64_t number) {
    assert_int_equal(b->places[row], number);
    assert_int_equal(batch_get(b, 0, row).int64, number);
    assert_int_equal(b->changes[row], number % 3 ? CHANGE_UPSERT : CHANGE_DELETE);
    assert_int_equal(batch_has(b, 1, row), number % 3 != 0);
    if (number % 3)
        assert_memory_equal(batch_get(b, 1, row).bytes.data, "longer than a cell", 18);
}

static void keeping_and_slicing_move_whole_rows(void **state) {
    (void)state;
    enum {
        ROWS = 300
    };
    g_autoptr(intake) in = intake_new("*id:int64 s:string", MODE_MERGE, PIPE);
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    bool flags[ROWS];
    int64_t kept[ROWS];
    size_t count = 0;
    for (int id = 1; id <= ROWS; id++) {
        g_autofree char *row = g_strdup_printf("%d|%s", id, id % 3 ? "\"longer than a cell\"" : "");
        intake_add(in, id % 3 ? CHANGE_UPSERT : CHANGE_DELETE, row);
        flags[id - 1] = g_rand_boolean(random);
        if (flags[id - 1])
            kept[count++] = id;
    }
    batch *b = intake_batch(in);
    batch_keep(b, flags);
    assert_int_equal(b->count, count);
    for (size_t row = 0; row < count; row++)
        expect_numbered_row(b, row, kept[row]);
    assert_false(batch_has(b, 0, count));

    g_autoptr(batch) slice = batch_slice(b, 60, 10);
    g_ptr_array_set_size(in->batches, 0);
    for (size_t row = 0; row < 10; row++)
        expect_numbered_row(slice, row, kept[60 + row]);
}

static void a_later_refusal_takes_its_place_in_order(void **state) {
    (void)state;
    g_autoptr(intake) in = intake_new("*id:int64 n:int64", MODE_MERGE, PIPE);
    intake_add(in, CHANGE_UPSERT, "1|-5");
    intake_add(in, CHANGE_UPSERT, "true");
    batch_refuse(intake_batch(in), 0, "n", "is negative");
    assert_lines(in, "seen {\"id\":1,\"n\":null}", "refused 1 n: is negative", "refused 2 id:");
    assert_string_equal(refusal_at(intake_batch(in), 0)->row, "{\"id\":1,\"n\":-5}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refused_row_leaves_nothing_in_the_next),
        cmocka_unit_test(a_refused_row_keeps_its_key_if_that_is_readable),
        cmocka_unit_test(a_delete_needs_its_key_and_sequence_only),
        cmocka_unit_test(a_column_given_twice_is_refused_and_is_no_key),
        cmocka_unit_test(an_empty_cell_depends_on_its_quotes_and_its_column),
        cmocka_unit_test(a_partition_may_be_null_but_not_empty),
        cmocka_unit_test(a_row_that_is_not_ended_is_forgotten),
        cmocka_unit_test(unused_bytes_of_cells_are_zeros),
        cmocka_unit_test(batches_end_at_their_rows_their_bytes_or_their_origin),
        cmocka_unit_test(the_widest_schema_makes_small_batches),
        cmocka_unit_test(bad_rows_are_passed_on_early_only_once),
        cmocka_unit_test(a_row_over_the_limit_is_refused_by_name),
        cmocka_unit_test(a_cancelled_job_passes_on_no_batch),
        cmocka_unit_test(a_typed_batch_is_matched_to_the_columns_and_keeps_its_order),
        cmocka_unit_test(typed_timestamps_obey_the_timezone_and_the_sequence),
        cmocka_unit_test(keeping_and_slicing_move_whole_rows),
        cmocka_unit_test(a_later_refusal_takes_its_place_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
