#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "engine/sql/condition.h"
#include "engine/sql/open_query.h"
#include "support/unit.h"

static char *data_path(const sandbox *box) {
    return g_build_filename(box->folder, "it's [a]*", "f.parquet", NULL);
}

// Any name whose last part is `t` is the file at data_path().
static tarn_error *resolve(void *context, const sql_name *name, sql_table *out) {
    const char *last = name->parts[g_strv_length(name->parts) - 1];
    if (!g_str_has_suffix(last, ".t") && !g_str_equal(last, "t"))
        return error_new(TARN_INVALID, "no table %s", last);
    out->schema = schema_new();
    schema_add_column(out->schema, "n", (column_type){.kind = TYPE_INT64}, true);
    schema_add_column(out->schema, "doc", (column_type){.kind = TYPE_JSON}, true);
    out->files = version_files_new();
    out->files->base = parquet_files_new();
    g_array_append_vals(out->files->base, &(parquet_file){.path = data_path(context), .width = 2},
                        1);
    return NULL;
}

static tarn_error *open_query(sandbox *box, const char *text, sql_query **out) {
    return sql_open(box->engine, text, resolve, box, out);
}

// Writes the table `t`, behind a symbolic link.
static int table_setup(void **state) {
    sandbox_setup(state);
    sandbox *box = *state;
    g_autofree char *path = data_path(box);
    g_autofree char *folder = g_path_get_dirname(path);
    assert_int_equal(symlink(".", folder), 0);
    g_autoptr(sql_query) q = NULL;
    assert_ok(open_query(box, "SELECT range AS n, {a: range} AS doc FROM range(3)", &q));
    g_autoptr(parquet_writer) w = NULL;
    batch *b = NULL;
    assert_ok(parquet_writer_open(box->engine, sql_result_schema(q), path, &w));
    assert_ok(sql_next(q, &b));
    assert_ok(parquet_writer_put(w, b));
    assert_ok(parquet_writer_close(w));
    return 0;
}
#define table_test(test) cmocka_unit_test_setup_teardown(test, table_setup, sandbox_teardown)

// The same, with one instance for all queries.
static int shared_setup(void **state) {
    table_setup(state);
    sandbox *box = *state;
    engine_free(box->engine);
    box->engine = engine_new(box->job);
    engine_share_instance(box->engine, box->folder, true);
    return 0;
}
#define shared_test(test)                                                                          \
    ((struct CMUnitTest){#test " in a shared instance", test, shared_setup, sandbox_teardown, NULL})

static tarn_error *append_result(sql_query *q, GString *rows) {
    for (;;) {
        g_autoptr(batch) b = NULL;
        TRY(sql_next(q, &b));
        if (!b)
            return NULL;
        for (size_t row = 0; row < b->count; row++)
            batch_write_json(rows, b, row);
    }
}

static tarn_error *run_query(sandbox *box, const char *text) {
    g_autoptr(sql_query) q = NULL;
    TRY(open_query(box, text, &q));
    g_autoptr(GString) rows = g_string_new(NULL);
    return append_result(q, rows);
}

static void assert_result(sandbox *box, const char *text, const char *expected) {
    g_autoptr(sql_query) q = NULL;
    assert_ok(open_query(box, text, &q));
    g_autoptr(GString) rows = g_string_new(NULL);
    assert_ok(append_result(q, rows));
    assert_string_equal(rows->str, expected);
}

static void results_come_in_their_nearest_types(void **state) {
    static const char *const cases[][3] = {
        {"(-128)::TINYINT", "int64", "-128"},
        {"4294967295::UINTEGER", "int64", "4294967295"},
        {"18446744073709551615::UBIGINT", "decimal(38,0)", "18446744073709551615"},
        {"sum(2)", "decimal(38,0)", "2"},
        {"isinf(1e999) AND isinf(-1e999)", "boolean", "true"},
        {"0.5::FLOAT", "float64", "0.5"},
        {"-1.25", "decimal(3,2)", "-1.25"},
        {"DATE '2024-02-29'", "date", "2024-02-29"},
        {"TIMESTAMPTZ '2024-01-01 12:00:00'", "timestamp", "2024-01-01T12:00:00.000Z"},
        {"TIMESTAMP_S '2024-01-01 12:00:00'", "timestamp", "2024-01-01T12:00:00.000Z"},
        {"TIMESTAMP_NS '1969-12-31 23:59:59.9999999'", "timestamp", "1969-12-31T23:59:59.999999Z"},
        {"'\\xFF'::BLOB", "binary", "/w=="},
        {"INTERVAL 3 DAY", "string", "3 days"},
        {"'b'::ENUM('a', 'b')", "string", "b"},
        {"'{ \"a\":\n1.00000000000000000001}'::JSON", "json", "{\"a\":1.00000000000000000001}"},
        {"['1.00000000000000000001'::JSON]", "json", "[1.00000000000000000001]"},
        {"[-0.5::DECIMAL(38,38), NULL]", "json", "[-0.5,null]"},
        {"[170141183460469231731687303715884105727]", "json",
         "[170141183460469231731687303715884105727]"},
        {"{'a\"': [[1], []], b: TIME '10:00:00', c: 'nan'::DOUBLE}", "json",
         "{\"a\\\"\":[[1],[]],\"b\":\"10:00:00\",\"c\":\"NaN\"}"},
        {"MAP {1: 'a', 2: NULL}", "json", "{\"1\":\"a\",\"2\":null}"},
        {"(1, 'a')", "json", "[1,\"a\"]"},
        {"[1, 2]::INT[2]", "json", "[1,2]"},
        {"7::UNION(a VARCHAR, b INT)", "json", "7"},
    };
    g_autoptr(GString) sql = g_string_new("SELECT ");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_string_append_printf(sql, "%s AS same, ", cases[i][0]);
    sandbox *box = *state;
    g_autoptr(sql_query) q = NULL;
    assert_ok(open_query(box, sql->str, &q));
    g_autoptr(batch) b = NULL;
    assert_ok(sql_next(q, &b));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const column *c = &sql_result_schema(q)->columns[i];
        g_autofree char *type = type_to_text(c->type);
        g_autoptr(GString) text = g_string_new(NULL);
        value_write_text(text, c->type, batch_get(b, i, 0));
        assert_string_equal(c->name, "same");
        assert_string_equal(type, cases[i][1]);
        assert_string_equal(text->str, cases[i][2]);
    }
    g_autoptr(GPtrArray) warnings = job_take_warnings(box->job);
    assert_int_equal(warnings->len, 1);
    assert_non_null(strstr(warnings->pdata[0], "cut to microseconds (1 value)"));
}

static void every_form_of_query_runs(void **state) {
    static const char *const cases[][2] = {
        {"-- first\nSELECT max(n)::INT AS n FROM t; -- last", "{\"n\":2}"},
        {"FROM t SELECT n::INT AS n ORDER BY n DESC LIMIT 2", "{\"n\":2}{\"n\":1}"},
        {"SELECT doc.a AS n, typeof(doc) AS is FROM t WHERE n = 1", "{\"n\":1,\"is\":\"JSON\"}"},
        {"WITH RECURSIVE a(n) AS (SELECT 1 UNION FROM A), b AS (FROM a) FROM b", "{\"n\":1}"},
        {"WITH t AS (SELECT max(n) AS n FROM t) FROM t", "{\"n\":2}"},
        {"SELECT column_name AS c FROM (DESCRIBE t)", "{\"c\":\"n\"}{\"c\":\"doc\"}"},
        {"SELECT max FROM (SUMMARIZE SELECT n FROM t)", "{\"max\":\"2\"}"},
        {"PIVOT (SELECT n FROM t) ON n IN (1) USING count(*)", "{\"1\":1}"},
        {"SELECT count(a.t.n) AS n FROM a.t, a.a.t AS x, b.t AS y, main.t AS z, \"temp.t\" AS w",
         "{\"n\":243}"},
        {"SELECT count(*) AS n FROM t, T AS x, memory.a.t AS y", "{\"n\":27}"},
        {"SELECT NULL AS n, [] AS none", "{\"n\":null,\"none\":[]}"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_result(*state, cases[i][0], cases[i][1]);
    assert_ok(run_query(*state, "SUMMARIZE t"));

    g_autoptr(GString) sum = g_string_new("SELECT 0");
    for (int i = 0; i < 200; i++)
        g_string_append(sum, " + 1");
    assert_result(*state, g_string_append(sum, " AS n")->str, "{\"n\":200}");
}

static void sql_sees_nothing_but_its_tables(void **state) {
    static const char *const cases[][2] = {
        {"FROM read_text('f.parquet')", "not available"},
        {"SELECT (SELECT count(*) FROM system.main.GLOB('*'))", "not available"},
        {"FROM range((SELECT count(*) FROM duckdb_settings()))", "not available"},
        {"DESCRIBE FROM query('FROM t')", "not available"},
        {"SELECT ('threads').current_setting()", "not available"},
        {"SELECT pg_get_viewdef(1)", "not available"},
        {"SHOW ALL TABLES", "not available"},
        {"FROM 'f.parquet'", "no table f.parquet"},
        {"FROM information_schema.tables", "no table tables"},
        {"WITH duckdb_views AS (FROM duckdb_views) SELECT 1", "no table duckdb_views"},
        {"WITH RECURSIVE pg_views AS (FROM pg_views UNION FROM pg_views) SELECT 1", "no table"},
        {"FROM (WITH sqlite_master AS (SELECT 1) SELECT 1), sqlite_master", "no table"},
        {"COPY t TO 'out.csv'", "only reads"},
        {"SET threads = 1", "only reads"},
        {"PRAGMA version", "only reads"},
        {"SELECT 1; SELECT 2", "2 statements"},
        {"-- nothing", "0 statements"},
        {"FROM temp.t", "in quotes: \"temp.t\""},
        {"SELECT $1", "no parameters"},
        {"SELECT '\xff'", "UTF-8"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_error(run_query(*state, cases[i][0]), TARN_INVALID, cases[i][1]);
}

static void faults_name_their_line(void **state) {
#define ACCENTS "SELECT '\xc3\xa9\xc3\xa9\xc3\xa9\xc3\xa9\xc3\xa9\xc3\xa9\xc3\xa9\xc3\xa9',\n"
    assert_error(run_query(*state, ACCENTS "m\n\nFROM t"), TARN_INVALID, "line 2 of the SQL: Ref");
    assert_error(run_query(*state, ACCENTS ")\n\nFROM t"), TARN_INVALID, "line 2 of the SQL: syn");
    assert_error(run_query(*state, ACCENTS "1\nFROM u\n\n;"), TARN_INVALID,
                 "line 3 of the SQL: no");
}

static void a_failure_midway_is_an_error(void **state) {
    sandbox *box = *state;
    const char *text = "SELECT if(range = 100000, error('too late'), 1) AS n FROM range(200000)";
    // A slow reader leaves it to DuckDB's own threads to meet the fault.
    g_autoptr(sql_query) slow = NULL;
    assert_ok(open_query(box, text, &slow));
    tarn_error *error = NULL;
    for (int i = 0; i < 100 && !error; i++) {
        g_autoptr(batch) b = NULL;
        g_usleep(2 * MILLISECOND_US);
        error = sql_next(slow, &b);
    }
    assert_error(error, TARN_FAILED, "too late");
    assert_error(run_query(box, "SELECT '[1,]'::JSON AS bad"), TARN_REFUSED, "column bad");
}

static void running_sql_stops_with_its_job(void **state) {
    sandbox *box = *state;
    g_autoptr(sql_query) q = NULL;
    assert_ok(open_query(box, "SELECT max(hash(range)) FROM range(1000000000000000)", &q));
    job_set_time_limit(box->job, 100 * MILLISECOND_US);
    batch *b = NULL;
    assert_error(sql_next(q, &b), TARN_FAILED, "time limit");
    g_clear_pointer(&q, sql_free);
    job_set_time_limit(box->job, 0);
    assert_result(box, "SELECT 1 AS n", "{\"n\":1}");
}

// Those that are not DuckDB's own, as the query's connection sees them.
static int64_t count_objects(const sql_query *q) {
    int64_t count = -1;
    assert_ok(connection_count(
        sql_connection(q),
        "SELECT count(*) FROM (SELECT internal FROM duckdb_views() "
        "UNION ALL SELECT internal FROM duckdb_tables() "
        "UNION ALL SELECT internal FROM duckdb_functions() WHERE function_type = 'macro' "
        "UNION ALL SELECT internal FROM duckdb_schemas() "
        "UNION ALL SELECT internal FROM duckdb_databases() WHERE database_name <> 'memory') "
        "WHERE NOT internal",
        &count));
    return count;
}

static void a_query_leaves_nothing_to_the_next_however_it_ends(void **state) {
#define TABLES " FROM t, a.t AS w, b.c.t AS x, b.t AS y, memory.d.t AS z"
    static const char *const texts[] = {"SELECT 1" TABLES, "SELECT error('no')" TABLES,
                                        "SELECT unknown" TABLES, "SELECT 1" TABLES ", main.t AS v"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(sql_query) q = NULL;
        g_autoptr(tarn_error) fault = open_query(*state, texts[i], &q);
        assert_int_equal(fault != NULL, i >= 2);
        if (q) {
            assert_ok(connection_run(sql_connection(q), "CREATE TEMP TABLE kept AS FROM t; "
                                                        "CREATE TEMP MACRO twice(x) AS 2 * x"));
            assert_true(count_objects(q) > 7);
            g_autoptr(batch) first = NULL;
            error_free(sql_next(q, &first));
            g_clear_pointer(&q, sql_free);
        }
        assert_ok(open_query(*state, "SELECT 1", &q));
        assert_int_equal(count_objects(q), 0);
    }
}

static void a_small_table_that_is_named_often_is_copied_and_leaves_nothing(void **state) {
    static const char *const names[] = {"t", "a.t", "b.c.t"};
    sandbox *box = *state;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GString) text = g_string_new("SELECT count(x.n) FROM @ AS x, @ AS y, @ AS z, @");
        g_string_replace(text, "@", names[i], 0);
        g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(int64_t));
        assert_ok(sql_list_numbers(box->engine, text->str, resolve, box, numbers));
        assert_int_equal(numbers->len, 1);
        assert_int_equal(g_array_index(numbers, int64_t, 0), 81);
        g_string_replace(text, "x.n", "x.rowid", 0);
        assert_error(sql_list_numbers(box->engine, text->str, resolve, box, numbers), TARN_FAILED,
                     "rowid");
        g_autoptr(sql_query) q = NULL;
        assert_ok(open_query(box, "SELECT 1", &q));
        assert_int_equal(count_objects(q), 0);
    }
}

static void queries_that_are_open_together_see_only_their_own_tables(void **state) {
    g_autoptr(sql_query) first = NULL;
    g_autoptr(sql_query) second = NULL;
    assert_ok(open_query(*state, "SELECT max(n) AS n FROM a.t", &first));
    assert_ok(open_query(*state, "SELECT 1", &second));
    assert_int_equal(count_objects(second), 0);
    assert_result(*state, "SELECT min(n) AS n FROM a.t", "{\"n\":0}");
    g_autoptr(GString) rows = g_string_new(NULL);
    assert_ok(append_result(first, rows));
    assert_string_equal(rows->str, "{\"n\":2}");
}

static void a_seed_ends_with_its_query(void **state) {
    g_autoptr(GString) rows = g_string_new(NULL);
    for (int i = 0; i < 2; i++) {
        assert_ok(run_query(*state, "SELECT setseed(0.5)"));
        g_autoptr(sql_query) q = NULL;
        assert_ok(open_query(*state, "SELECT random() AS n", &q));
        assert_ok(append_result(q, rows));
    }
    assert_memory_not_equal(rows->str, strchr(rows->str, '}') + 1, rows->len / 2);
}

// Beneath the vetting of users' SQL.
static void the_instance_is_limited_and_locked(void **state) {
    sandbox *box = *state;
    assert_ok(run_query(box, "FROM t"));
    g_autoptr(sql_query) q = NULL;
    assert_ok(open_query(box, "FROM t", &q));
    connection *c = sql_connection(q);
    assert_error(connection_run(c, "SET memory_limit = '1TB'"), TARN_FAILED, "locked");
    assert_error(connection_run(c, "SET TimeZone = 'Asia/Tokyo'"), TARN_FAILED, "locked");
    g_autofree char *beside = g_strdup_printf("FROM read_text('%s-beside')", box->folder);
    assert_error(connection_run(c, beside), TARN_FAILED, "disabled by configuration");
    int64_t limit_bytes = 0;
    assert_ok(connection_count(
        c, "SELECT parse_formatted_bytes(current_setting('memory_limit'))::BIGINT", &limit_bytes));
    assert_in_range(limit_bytes, 1, job_memory_bytes(box->job) / 2);
}

static void a_query_runs_where_no_scratch_folder_can_be_made(void **state) {
    sandbox *box = *state;
    g_autofree char *not_a_folder = data_path(box);
    g_autoptr(job) j = job_new(&(job_settings){.scratch_root = not_a_folder});
    g_autoptr(engine) e = engine_new(j);
    assert_result(&(sandbox){box->folder, j, e}, "SELECT max(n) AS n FROM t", "{\"n\":2}");
}

static schema *target_schema(void) {
    schema *s = schema_new();
    schema_add_column(s, "amount", (column_type){TYPE_DECIMAL, .precision = 12, .scale = 2}, true);
    schema_add_column(s, "id", (column_type){.kind = TYPE_INT64}, false);
    return s;
}

static void unfit_result_columns_are_named_at_bind_time(void **state) {
    static const char *const cases[][2] = {
        {"SELECT 1 AS id, 2 AS amout", "did you mean amount?"},
        {"SELECT 1 AS id, 2 AS ID", "ID twice"},
        {"SELECT 1 AS amount", "required column id"},
        {"SELECT 1 AS id, 1 / 3 AS amount", "AS DECIMAL(12,2))"},
    };
    g_autoptr(schema) s = target_schema();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(sql_query) q = NULL;
        assert_ok(open_query(*state, cases[i][0], &q));
        assert_error(sql_check_columns(sql_result_schema(q), s), TARN_INVALID, cases[i][1]);
    }
}

// Checks that each row's id is its number, and records which rows it got.
typedef struct {
    batch_lane lane;
    int64_t first, count;
    bool is_closed;
} counting_lane;

typedef struct {
    batch_sink sink;
    counting_lane lanes[8];
    size_t lane_count;
} counting_sink;

static tarn_error *count_rows(batch_lane *self, batch *b) {
    g_autoptr(batch) taken = b;
    counting_lane *lane = (counting_lane *)self;
    for (size_t row = 0; row < taken->count; row++) {
        int64_t id = batch_get(b, 1, row).int64;
        lane->first = lane->count ? lane->first : id;
        if (id != lane->first + lane->count++ || id != b->places[row])
            return error_new(TARN_FAILED, "a row is out of place");
    }
    return NULL;
}

static tarn_error *close_lane(batch_lane *self) {
    ((counting_lane *)self)->is_closed = true;
    return NULL;
}

static batch_lane *open_lane(batch_sink *self) {
    counting_sink *sink = (counting_sink *)self;
    sink->lanes[sink->lane_count].lane = (batch_lane){count_rows, close_lane};
    return &sink->lanes[sink->lane_count++].lane;
}

static void a_result_fills_lanes_in_its_order(void **state) {
    g_autoptr(schema) s = target_schema();
    g_autoptr(sql_query) q = NULL;
    assert_ok(
        open_query(*state, "SELECT (400000 - range)::INT AS ID FROM range(400000) ORDER BY 1", &q));
    counting_sink sink = {.sink = {.schema = s, .open_lane = open_lane}};
    assert_ok(sql_load(q, "result", &sink.sink));
    assert_true(sink.lane_count > 1);
    int64_t next = 1;
    for (size_t i = 0; i < sink.lane_count; i++) {
        assert_true(sink.lanes[i].is_closed);
        assert_int_equal(sink.lanes[i].first, next);
        next += sink.lanes[i].count;
    }
    assert_int_equal(next, 400001);
}

static tarn_error *open_condition(const sandbox *box, const char *text, conditions **out) {
    g_autoptr(schema) s = target_schema();
    schema_add_check(s, &(dataset_check){.name = "other", .sql = "FROM t", .is_query = true});
    schema_add_check(s, &(dataset_check){.name = "mine", .sql = (char *)text});
    schema_add_check(s, &(dataset_check){.name = "easy", .sql = "amount < 100"});
    return conditions_open(box->engine, s, out);
}

static void a_condition_marks_the_upserts_that_make_it_false(void **state) {
    g_autoptr(conditions) c = NULL;
    assert_ok(open_condition(*state, "amount >= 0 -- no refunds", &c));
    g_autoptr(schema) s = target_schema();
    for (size_t bad_row = 0; bad_row < 2; bad_row++) {
        g_autoptr(batch) b = batch_new(s, 4);
        b->count = 4;
        batch_set(b, 0, bad_row, (value){.decimal = -1});
        batch_set(b, 0, 1 - bad_row, (value){.decimal = 0});
        batch_set(b, 0, 3, (value){.decimal = -1});
        b->changes[3] = CHANGE_SEEN;
        bool violated[4] = {false}, expected[4] = {bad_row == 0, bad_row == 1, false, false};
        assert_false(conditions_surely_hold(c, b));
        assert_ok(conditions_test(c, 1, b, violated));
        assert_memory_equal(violated, expected, sizeof expected);
        batch_set(b, 0, bad_row, (value){.decimal = 1});
        assert_true(conditions_surely_hold(c, b));
    }
}

static void a_condition_must_judge_one_row_alone(void **state) {
    static const char *const cases[][2] = {
        {"amout > 0", "check mine: line 1"},
        {"amount", "not true or false"},
        {"true), (true", "not true or false"},
        {"sum(amount) > 0", "other rows"},
        {"row_number() OVER () = 1", "other rows"},
        {"id IN (SELECT id FROM this_row)", "cannot read a table"},
        {"EXISTS (FROM glob('*'))", "not available"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        conditions *c = NULL;
        assert_error(open_condition(*state, cases[i][0], &c), TARN_INVALID, cases[i][1]);
    }
}

int main(void) {
    g_setenv("TZ", "Asia/Tokyo", TRUE); // SQL is in UTC wherever it runs.
    const struct CMUnitTest tests[] = {
        sandbox_test(results_come_in_their_nearest_types),
        table_test(every_form_of_query_runs),
        table_test(sql_sees_nothing_but_its_tables),
        table_test(faults_name_their_line),
        table_test(a_failure_midway_is_an_error),
        sandbox_test(running_sql_stops_with_its_job),
        table_test(a_query_runs_where_no_scratch_folder_can_be_made),
        shared_test(every_form_of_query_runs),
        shared_test(sql_sees_nothing_but_its_tables),
        shared_test(faults_name_their_line),
        shared_test(a_failure_midway_is_an_error),
        shared_test(running_sql_stops_with_its_job),
        shared_test(a_query_leaves_nothing_to_the_next_however_it_ends),
        shared_test(queries_that_are_open_together_see_only_their_own_tables),
        shared_test(a_small_table_that_is_named_often_is_copied_and_leaves_nothing),
        shared_test(a_seed_ends_with_its_query),
        table_test(the_instance_is_limited_and_locked),
        shared_test(the_instance_is_limited_and_locked),
        sandbox_test(unfit_result_columns_are_named_at_bind_time),
        sandbox_test(a_result_fills_lanes_in_its_order),
        sandbox_test(a_condition_marks_the_upserts_that_make_it_false),
        sandbox_test(a_condition_must_judge_one_row_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
