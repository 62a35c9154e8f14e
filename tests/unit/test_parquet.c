#include <float.h>
#include <unistd.h>

#include "base/file.h"
#include "base/limits.h"
#include "engine/parquet/parquet.h"
#include "support/unit.h"

#define TEXT(literal)                                                                              \
    {                                                                                              \
        .bytes = {(literal), sizeof(literal) - 1 }                                                 \
    }

static const column_type int64_type = {.kind = TYPE_INT64}, string_type = {.kind = TYPE_STRING};

static char *path_in(const sandbox *box, const char *name) {
    return g_build_filename(box->folder, name, NULL);
}

static void write_batch(engine *e, const char *path, batch *b) {
    g_autoptr(parquet_writer) w = NULL;
    assert_ok(parquet_writer_open(e, b->schema, path, &w));
    assert_ok(parquet_writer_put(w, b));
    assert_ok(parquet_writer_close(w));
}

static void append_rows(GString *text, const batch *b) {
    for (size_t row = 0; row < b->count; row++)
        batch_write_json(text, b, row);
}

static void assert_read(parquet_reader *r, const char *expected) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (;;) {
        g_autoptr(batch) b = NULL;
        assert_ok(parquet_reader_next(r, &b));
        if (!b)
            break;
        append_rows(text, b);
    }
    assert_string_equal(text->str, expected);
}

// With Tarn's own reader, where that takes the file, and with DuckDB's.
static void assert_scan(engine *e, const parquet_scan *scan, const char *expected) {
    parquet_scan how = *scan;
    for (int pass = 0; pass < 2; pass++) {
        how.through_duckdb = pass;
        g_autoptr(parquet_reader) r = NULL;
        assert_ok(parquet_reader_open(e, &how, &r));
        assert_read(r, expected);
    }
}

// Takes the batch.
static void assert_round_trip(engine *e, const char *path, batch *b) {
    g_autoptr(schema) s = schema_ref(b->schema);
    g_autoptr(GString) expected = g_string_new(NULL);
    append_rows(expected, b);
    write_batch(e, path, b);
    parquet_file file = {.path = (char *)path, .width = s->column_count};
    assert_scan(e, &(parquet_scan){.schema = s, .files = &file, .file_count = 1}, expected->str);
}

static schema *schema_of(const char *name, column_type type) {
    schema *s = schema_new();
    schema_add_column(s, name, type, true);
    return s;
}

// The first column counts from `first` by `step`.
static batch *numbers(const schema *s, int64_t first, int64_t step, size_t count) {
    batch *b = batch_new(s, count);
    b->count = count;
    for (size_t row = 0; row < count; row++)
        batch_set(b, 0, row, (value){.int64 = first + (int64_t)row * step});
    return b;
}

static void assert_values_survive(engine *e, const char *path, column_type type,
                                  const value *values) {
    g_autoptr(schema) s = schema_of("v", type);
    batch *b = batch_new(s, 130);
    b->count = 130;
    for (size_t row = 0; row < b->count; row++) {
        if (row % 3 < 2)
            batch_set(b, 0, row, values[row % 3]);
    }
    assert_round_trip(e, path, b);
}

static void every_type_survives_at_its_extremes(void **state) {
    static const struct {
        type_kind kind;
        value values[2];
    } cases[] = {
        {TYPE_STRING, {TEXT(""), TEXT("a\0b \xf0\x9f\x8c\x8a and more than twelve bytes")}},
        {TYPE_STRING, {TEXT("twelve bytes"), TEXT("thirteen byte")}},
        {TYPE_BOOLEAN, {{.boolean = false}, {.boolean = true}}},
        {TYPE_INT64, {{.int64 = INT64_MIN}, {.int64 = INT64_MAX}}},
        {TYPE_FLOAT64, {{.float64 = -DBL_MAX}, {.float64 = DBL_TRUE_MIN}}},
        {TYPE_DATE, {{.date = -719162}, {.date = 2932896}}},
        {TYPE_TIMESTAMP, {{.timestamp = -62135596800000000}, {.timestamp = 253402300799999999}}},
        {TYPE_JSON, {TEXT("{\"b\":1.10000000000000000000001,\"a\":[]}"), TEXT("\"x\"")}},
        {TYPE_BINARY, {TEXT(""), TEXT("\xff\0\xfe and more than twelve bytes")}},
        {TYPE_FILE_REF,
         {TEXT("{\"digest\":\"sha256:00\",\"size\":0,\"file_name\":null,\"media_type\":null,"
               "\"logical_path\":null}"),
          TEXT("{\"digest\":\"sha256:ff\",\"size\":9007199254740993,\"file_name\":\"\\\"\\u001f\","
               "\"media_type\":\"a/b\",\"logical_path\":\"\xc3\xa9\"}")}},
    };
    sandbox *box = *state;
    g_autoptr(engine) e = engine_new(box->job);
    g_autofree char *path = path_in(box, "f");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_values_survive(e, path, (column_type){.kind = cases[i].kind}, cases[i].values);
    int128 most = 0;
    for (uint8_t digits = 1; digits <= 38; digits++) {
        most = most * 10 + 9;
        column_type type = {.kind = TYPE_DECIMAL, .precision = digits, .scale = digits / 2};
        assert_values_survive(e, path, type, (value[]){{.decimal = most}, {.decimal = -most}});
    }
}

static void odd_column_names_survive(void **state) {
    static const char *const names[] = {
        "c1",       "c0", "a\"b",         "it's",     "a.b",   " x ",        "select",
        "f",        "*",  "\xe6\xb0\xb4", "filename", "rowid", "file_index", "file_row_number",
        "whole_row"};
    sandbox *box = *state;
    g_autoptr(engine) e = engine_new(box->job);
    g_autoptr(schema) s = schema_new();
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        schema_add_column(s, names[i], int64_type, true);
    batch *b = numbers(s, 0, 1, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        batch_set(b, i, 0, (value){.int64 = 100 + (int64_t)i});
    g_autofree char *path = path_in(box, "f");
    assert_round_trip(e, path, b);
}

// Several of these names, read as globs, would match the first.
static void paths_are_literal(void **state) {
    static const char *const folders[] = {"ab",   "a*",    "a?",       "a[b]",   "**",
                                          "it's", "\"q\"", "env=prod", "a\\[b]", "{a,b} %41"};
    sandbox *box = *state;
    g_autoptr(engine) e = engine_new(box->job);
    g_autoptr(schema) s = schema_of("env", int64_type);
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *folder = path_in(box, folders[i]);
        assert_ok(file_make_folder(folder));
        g_autofree char *path = g_build_filename(folder, "f.gz", NULL);
        assert_round_trip(e, path, numbers(s, (int64_t)i, 1, 1));
    }
}

static void narrow_files_read_as_null_and_constants_stand_for_columns(void **state) {
    sandbox *box = *state;
    g_autoptr(engine) e = engine_new(box->job);
    g_autoptr(schema) narrow = schema_of("n", int64_type);
    g_autoptr(schema) s = schema_copy(narrow);
    schema_add_column(s, "day", (column_type){.kind = TYPE_DATE}, true);
    g_autofree char *path = path_in(box, "f");
    write_batch(e, path, numbers(narrow, 2, -1, 2));
    g_autoptr(json) day = json_new_object();
    json_add(day, "day", json_new_string("2024-02-29"));
    g_autoptr(json) no_day = json_new_object();
    json_add(no_day, "day", NULL);
    parquet_file files[] = {{.path = path, .width = 1},
                            {.path = path, .width = 2, .constants = day},
                            {.path = path, .width = 2, .constants = no_day}};

    parquet_scan scan = {.schema = s, .files = files, .file_count = 3, .offset = 1};
    assert_scan(e, &scan,
                "{\"n\":1,\"day\":null}{\"n\":2,\"day\":\"2024-02-29\"}"
                "{\"n\":1,\"day\":\"2024-02-29\"}{\"n\":2,\"day\":null}{\"n\":1,\"day\":null}");
    g_autoptr(schema) wanted = schema_project(s, (size_t[]){1}, 1);
    scan.wanted = wanted;
    scan.offset = 3;
    assert_scan(e, &scan, "{\"day\":\"2024-02-29\"}{\"day\":null}{\"day\":null}");
    scan.order_by = (size_t[]){0, 1};
    scan.order_count = 2;
    scan.offset = 2;
    assert_scan(e, &scan, "{\"day\":null}{\"day\":\"2024-02-29\"}{\"day\":null}{\"day\":null}");
    scan.file_count = 0;
    assert_scan(e, &scan, "");
}

// The first column must count from `first` by `step`. Returns how many rows there were.
static int64_t count_in_order(engine *e, const parquet_scan *scan, int64_t first, int64_t step) {
    g_autoptr(parquet_reader) r = NULL;
    assert_ok(parquet_reader_open(e, scan, &r));
    for (int64_t count = 0;;) {
        g_autoptr(batch) b = NULL;
        assert_ok(parquet_reader_next(r, &b));
        if (!b)
            return count;
        for (size_t row = 0; row < b->count; row++)
            assert_int_equal(batch_get(b, 0, row).int64, first + step * count++);
    }
}

enum {
    MANY_BATCHES = 150,
    MANY_ROWS = MANY_BATCHES * 2000
};

typedef struct {
    sandbox *box;
    engine *engine;
    schema *schema;
} shared_engine;

static tarn_error *write_many(const shared_engine *shared, const char *path, size_t text_size) {
    g_autofree char *text = g_strnfill(text_size, 'x');
    g_autoptr(parquet_writer) w = NULL;
    TRY(parquet_writer_open(shared->engine, shared->schema, path, &w));
    for (int64_t i = 0; i < MANY_BATCHES; i++) {
        batch *b = numbers(shared->schema, MANY_ROWS - i * 2000, -1, 2000);
        for (size_t row = 0; row < b->count; row++)
            batch_set(b, 1, row, (value){.bytes = {text, text_size}});
        TRY(parquet_writer_put(w, b));
    }
    return parquet_writer_close(w);
}

static schema *number_and_text(void) {
    schema *s = schema_of("n", int64_type);
    schema_add_column(s, "text", string_type, true);
    return s;
}

static tarn_error *write_numbered_file(void *context, size_t index) {
    const shared_engine *shared = context;
    g_autofree char *path = g_strdup_printf("%s/%zu", shared->box->folder, index);
    return write_many(shared, path, 20);
}

static void threads_share_an_engine_and_rows_keep_their_order(void **state) {
    sandbox *box = *state;
    g_autoptr(engine) e = engine_new(box->job);
    g_autoptr(schema) s = number_and_text();
    assert_ok(job_parallel(box->job, 2, write_numbered_file, &(shared_engine){box, e, s}));
    for (size_t i = 0; i < 2; i++) {
        g_autofree char *path = g_strdup_printf("%s/%zu", box->folder, i);
        parquet_scan scan = {
            .schema = s, .files = &(parquet_file){.path = path, .width = 2}, .file_count = 1};
        assert_int_equal(count_in_order(e, &scan, MANY_ROWS, -1), MANY_ROWS);
        scan.offset = 200001;
        assert_int_equal(count_in_order(e, &scan, MANY_ROWS - 200001, -1), MANY_ROWS - 200001);
    }
    g_autofree char *scratch = path_in(box, "tmp");
    assert_false(g_file_test(scratch, G_FILE_TEST_EXISTS));
}

static void a_sort_larger_than_its_memory_spills(void **state) {
    sandbox *box = *state;
    g_autoptr(job) j = job_new(
        &(job_settings){.memory_bytes = LIMIT_LEAST_MEMORY_BYTES, .scratch_root = box->folder});
    g_autoptr(engine) e = engine_new(j);
    g_autoptr(schema) s = number_and_text();
    g_autofree char *path = path_in(box, "f");
    assert_ok(write_many(&(shared_engine){box, e, s}, path, LIMIT_LEAST_MEMORY_BYTES / MANY_ROWS));
    parquet_scan scan = {.schema = s,
                         .files = &(parquet_file){.path = path, .width = 2},
                         .file_count = 1,
                         .order_by = (size_t[]){0},
                         .order_count = 1};
    assert_int_equal(count_in_order(e, &scan, 1, 1), MANY_ROWS);
}

static void the_longest_row_and_the_most_columns_survive(void **state) {
    sandbox *box = *state;
    g_autoptr(engine) e = engine_new(box->job);
    g_autofree char *path = path_in(box, "f");
    g_autoptr(schema) s = number_and_text();
    g_autofree char *text = g_strnfill(LIMIT_ROW_BYTES, 'x');
    batch *b = numbers(s, 0, 1, 2);
    batch_set(b, 1, 0, (value){.bytes = {text, LIMIT_ROW_BYTES}});
    assert_round_trip(e, path, b);

    g_autoptr(schema) wide = schema_of("n", int64_type);
    while (wide->column_count < LIMIT_COLUMNS) {
        g_autofree char *name = g_strdup_printf("text%zu", wide->column_count);
        schema_add_column(wide, name, string_type, true);
    }
    b = numbers(wide, 0, 1, 3);
    batch_set(b, LIMIT_COLUMNS - 1, 2, (value)TEXT("last"));
    assert_round_trip(e, path, b);
}

static void a_file_without_rows_is_written(void **state) {
    sandbox *box = *state;
    g_autoptr(engine) e = engine_new(box->job);
    g_autoptr(schema) s = number_and_text();
    g_autofree char *path = path_in(box, "f");
    assert_round_trip(e, path, batch_new(s, 1));
}

static void a_failed_abandoned_or_cancelled_writer_leaves_no_file(void **state) {
    sandbox *box = *state;
    atomic_bool cancelled = false;
    g_autoptr(job) j = job_new(&(job_settings){.cancelled = &cancelled});
    g_autoptr(engine) e = engine_new(j);
    g_autoptr(schema) s = number_and_text();
    g_autofree char *nowhere = path_in(box, "missing/f");
    assert_error(write_many(&(shared_engine){box, e, s}, nowhere, 20), TARN_FAILED, nowhere);

    g_autofree char *path = path_in(box, "f");
    for (int cancels = 0; cancels < 2; cancels++) {
        parquet_writer *w = NULL;
        assert_ok(parquet_writer_open(e, s, path, &w));
        assert_ok(parquet_writer_put(w, numbers(s, 0, 1, 10)));
        cancelled = cancels;
        if (cancels)
            assert_error(parquet_writer_put(w, numbers(s, 0, 1, 10)), TARN_CANCELLED, "cancelled");
        parquet_writer_free(w);
        assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
    }
}

static json *parsed(const char *text) {
    json *tree = NULL;
    assert_ok(json_parse(text, strlen(text), &tree));
    return tree;
}

static void write_objects(engine *e, const char *columns, const char *rows, const char *path) {
    g_autoptr(json) column_tree = parsed(columns);
    g_autoptr(json) row_tree = parsed(rows);
    assert_ok(parquet_write_json(e, column_tree, row_tree, path));
}

static void nested_objects_survive(void **state) {
    static const char rows[] =
        "[{\"add\":{\"size\":9223372036854775807,\"tags\":{\"it's\":null},\"names\":[\"a\"]},"
        "\"n\":null},{\"add\":null,\"n\":1}]";
    sandbox *box = *state;
    g_autoptr(engine) e = engine_new(box->job);
    g_autofree char *path = path_in(box, "f");
    write_objects(
        e, "{\"add\":\"STRUCT(size BIGINT, tags MAP(TEXT,TEXT), names TEXT[])\",\"n\":\"INT\"}",
        rows, path);
    g_autoptr(json) read = NULL;
    assert_ok(parquet_read_json(e, path, &read));
    g_autofree char *text = json_to_text(read);
    assert_string_equal(text, rows);
}

static void an_external_file_reads_in_the_nearest_types_unless_it_is_cut(void **state) {
    sandbox *box = *state;
    g_autoptr(engine) e = engine_new(box->job);
    g_autofree char *path = path_in(box, "f");
    write_objects(e, "{\"a\":\"UTINYINT\",\"b\":\"TIME\",\"c\":\"INT[]\",\"d\":\"TIMESTAMP\"}",
                  "[{\"a\":255,\"b\":\"10:00:00\",\"c\":[1,null]}]", path);
    parquet_reader *r = NULL;
    assert_ok(parquet_reader_open_external(e, path, &r));
    assert_true(parquet_reader_schema(r)->columns[3].type.zoneless);
    assert_read(r, "{\"a\":255,\"b\":\"10:00:00\",\"c\":[1,null],\"d\":null}");
    parquet_reader_free(r);
    assert_int_equal(truncate(path, 100), 0);
    assert_error(parquet_reader_open_external(e, path, &r), TARN_REFUSED, path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandbox_test(every_type_survives_at_its_extremes),
        sandbox_test(odd_column_names_survive),
        sandbox_test(paths_are_literal),
        sandbox_test(narrow_files_read_as_null_and_constants_stand_for_columns),
        sandbox_test(threads_share_an_engine_and_rows_keep_their_order),
        sandbox_test(a_sort_larger_than_its_memory_spills),
        sandbox_test(the_longest_row_and_the_most_columns_survive),
        sandbox_test(a_file_without_rows_is_written),
        sandbox_test(a_failed_abandoned_or_cancelled_writer_leaves_no_file),
        sandbox_test(nested_objects_survive),
        sandbox_test(an_external_file_reads_in_the_nearest_types_unless_it_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
