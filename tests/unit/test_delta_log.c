#include "support/unit.h"

#include "base/clock.h"
#include "delta/action.h"
#include "delta/log.h"
#include "engine/parquet/parquet.h"

#define HINT "t/_delta_log/_last_checkpoint"

// The log goes through `watched`, which counts requests and can fail or interrupt them.
typedef struct {
    store watched;
    store_ops ops;
    store *real;
    sandbox *box;
    delta_log log;
    int requests, lists;
    int failing_puts;
    bool failing_puts_land;
    int clean_at_request; // Before this request, another process commits and cleans up.
} fixture;

static void put_text(fixture *f, const char *key, const char *text) {
    g_autoptr(GBytes) bytes = g_bytes_new(text, strlen(text));
    assert_ok(f->real->ops->replace(f->real, key, bytes));
}

static char *key_of(int number, const char *suffix) {
    return g_strdup_printf("t/_delta_log/%020d.%s", number, suffix);
}

static void put_numbered(fixture *f, int number, const char *suffix, const char *text) {
    g_autofree char *key = key_of(number, suffix);
    put_text(f, key, text);
}

// Entry N adds the file "N" and removes the one before it if that is odd.
static json *entry_for(int number) {
    json *entry = json_new_array();
    if (number == 0) {
        g_autoptr(schema) s = schema_new();
        schema_add_column(s, "id", (column_type){.kind = TYPE_INT64}, false);
        json_push(entry, delta_protocol());
        json_push(entry, delta_metadata("table", s, NULL, 0));
    }
    g_autofree char *name = g_strdup_printf("%d", number);
    g_autofree char *previous = g_strdup_printf("%d", number - 1);
    g_autoptr(json) values = json_new_object();
    json_add(values, "zone", json_new_string(number % 4 ? "a/b" : NULL));
    json_push(entry, delta_txn("tarn", INT64_MAX - number, 0));
    json_push(entry, delta_add(name, values, 1, "{\"numRecords\":1}", 0, true));
    if (number > 0 && number % 2 == 0)
        json_push(entry, delta_remove(previous, NULL, 1, number == 2 ? 0 : clock_now_us(), true));
    return entry;
}

static delta_log unwatched(const fixture *f) {
    return (delta_log){f->log.job, f->real, f->log.engine, f->log.folder};
}

static void commit(fixture *f, int first, int last) {
    delta_log log = unwatched(f);
    for (int number = first; number <= last; number++) {
        g_autoptr(json) entry = entry_for(number);
        bool won = false;
        assert_ok(delta_write_entry(&log, number, entry, &won));
        assert_true(won);
    }
}

static size_t clean(fixture *f, int oldest_kept) {
    delta_log log = unwatched(f);
    g_autoptr(GPtrArray) expired = NULL;
    assert_ok(delta_list_expired(&log, oldest_kept, &expired));
    for (size_t i = 0; i < expired->len; i++)
        assert_ok(f->real->ops->remove(f->real, ((store_object *)expired->pdata[i])->key));
    return expired->len;
}

static store *begin_request(store *self) {
    fixture *f = (fixture *)self;
    if (++f->requests == f->clean_at_request) {
        delta_log log = unwatched(f);
        commit(f, 9, 12);
        assert_ok(delta_write_log_checkpoint(&log, 11));
        clean(f, 11);
    }
    return f->real;
}

static tarn_error *watched_get(store *self, const char *key, GBytes **out) {
    store *real = begin_request(self);
    return real->ops->get(real, key, out);
}

static tarn_error *watched_stat(store *self, const char *key, store_object **out) {
    store *real = begin_request(self);
    return real->ops->stat(real, key, out);
}

static tarn_error *watched_list(store *self, const char *folder, bool deep, GPtrArray **out) {
    store *real = begin_request(self);
    ((fixture *)self)->lists++;
    return real->ops->list(real, folder, deep, out);
}

static tarn_error *watched_put(store *self, const char *key, GBytes *bytes, bool *created) {
    fixture *f = (fixture *)self;
    bool fails = f->failing_puts-- > 0;
    if (!fails || f->failing_puts_land)
        TRY(f->real->ops->put_if_absent(f->real, key, bytes, created));
    return fails ? error_new(TARN_TRANSIENT, "timed out") : NULL;
}

static int setup(void **state) {
    assert_int_equal(sandbox_setup(state), 0);
    fixture *f = g_new0(fixture, 1);
    f->box = *state;
    assert_ok(store_open(NULL, f->box->folder, NULL, &f->real));
    f->ops = *f->real->ops;
    f->ops.get = watched_get;
    f->ops.stat = watched_stat;
    f->ops.list = watched_list;
    f->ops.put_if_absent = watched_put;
    f->watched = (store){.ops = &f->ops, .location = f->real->location};
    f->log = (delta_log){f->box->job, &f->watched, engine_new(f->box->job), "t"};
    *state = f;
    return 0;
}

static int teardown(void **state) {
    g_autofree fixture *f = *state;
    engine_free(f->log.engine);
    store_close(f->real);
    *state = f->box;
    return sandbox_teardown(state);
}

static int64_t head(fixture *f) {
    int64_t number = 0;
    g_autoptr(json) entry = NULL;
    assert_ok(delta_read_head(&f->log, &number, &entry));
    int64_t version = json_int(json_get(delta_entry_txn(entry, "tarn"), "version"), 0);
    assert_int_equal(version, number < 0 ? 0 : INT64_MAX - number);
    return number;
}

static void assert_paths(const json *bodies, const char *expected) {
    g_autoptr(GString) paths = g_string_new(NULL);
    for (size_t i = 0; i < json_count(bodies); i++) {
        g_autofree char *path = delta_action_path(json_at(bodies, i));
        g_string_append_printf(paths, "%s%s", i ? " " : "", path);
    }
    assert_string_equal(paths->str, expected);
}

static void assert_live(fixture *f, int number, const char *expected) {
    g_autoptr(delta_table) t = NULL;
    assert_ok(delta_replay(&f->log, number, &t));
    assert_paths(t->adds, expected);
}

static void the_head_is_found_in_few_requests_and_no_listing(void **state) {
    fixture *f = *state;
    assert_int_equal(head(f), -1);
    commit(f, 0, 0);
    assert_int_equal(head(f), 0);
    assert_ok(delta_write_log_checkpoint(&f->log, 0));
    for (int number = 1; number < 70; number++) {
        commit(f, number, number);
        f->requests = f->lists = 0;
        assert_int_equal(head(f), number);
        assert_int_equal(f->lists, 0);
        assert_in_range(f->requests, 1, 19);
    }
}

static void a_stale_hint_and_a_stale_writer_do_not_hide_the_head(void **state) {
    fixture *f = *state;
    commit(f, 0, 9);
    assert_ok(delta_write_log_checkpoint(&f->log, 2));
    assert_ok(delta_write_log_checkpoint(&f->log, 7));
    assert_int_equal(clean(f, 8), 8);
    commit(f, 2, 2);
    const char *hints[] = {"{\"version\":2}", "{\"version\":99}", "{\"vers", "", "[]"};
    for (size_t i = 0; i < G_N_ELEMENTS(hints); i++) {
        put_text(f, HINT, hints[i]);
        assert_int_equal(head(f), 9);
    }
}

static void the_head_is_right_whenever_clean_up_strikes(void **state) {
    fixture *f = *state;
    int moment = 0;
    do {
        assert_ok(f->real->ops->remove(f->real, "t/"));
        f->clean_at_request = 0;
        commit(f, 0, 8);
        assert_ok(delta_write_log_checkpoint(&f->log, 2));
        f->requests = 0;
        f->clean_at_request = ++moment;
        int64_t found = head(f);
        assert_true(found == 8 || found == 12);
    } while (f->requests >= moment);
    assert_true(moment > 5);
}

static void a_put_of_unknown_outcome_is_settled(void **state) {
    fixture *f = *state;
    g_autoptr(json) mine = entry_for(0);
    g_autoptr(json) theirs = entry_for(1);
    bool won = false;
    for (int number = 0; number < 2; number++) {
        f->failing_puts_land = number == 1;
        f->failing_puts = 1;
        assert_ok(delta_write_entry(&f->log, number, mine, &won));
        assert_true(won);
        f->failing_puts = 1;
        assert_ok(delta_write_entry(&f->log, number, theirs, &won));
        assert_false(won);
    }
    f->failing_puts = 100;
    assert_error(delta_write_entry(&f->log, 2, mine, &won), TARN_TRANSIENT, "timed out");
}

static void a_log_checkpoint_keeps_the_table_and_the_order_of_its_files(void **state) {
    fixture *f = *state;
    commit(f, 0, 13);
    g_autoptr(delta_table) before = NULL;
    g_autoptr(delta_table) after = NULL;
    assert_ok(delta_replay(&f->log, 13, &before));
    assert_ok(delta_write_log_checkpoint(&f->log, 12));
    assert_ok(delta_write_log_checkpoint(&f->log, 4));
    assert_int_equal(clean(f, 3), 0);
    assert_int_equal(clean(f, 11), 4);
    assert_live(f, 5, "0 2 4 5");
    assert_int_equal(clean(f, 13), 9);
    assert_ok(delta_replay(&f->log, 13, &after));
    assert_paths(after->adds, "0 2 4 6 8 10 12 13");
    assert_paths(after->removes, "3 5 7 9 11");
    assert_true(json_equal(before->adds, after->adds));
    assert_true(json_equal(before->protocol, after->protocol));
    assert_true(json_equal(before->metadata, after->metadata));
    assert_true(json_equal(before->transactions, after->transactions));
}

static void put_part(fixture *f, const char *suffix, const char *rows_text) {
    const char *columns_text =
        "{\"protocol\":\"STRUCT(minReaderVersion INT)\",\"metaData\":\"STRUCT(id TEXT)\","
        "\"add\":\"STRUCT(path TEXT, baseRowId BIGINT)\",\"sidecar\":\"STRUCT(path TEXT)\"}";
    g_autoptr(json) columns = NULL;
    g_autoptr(json) rows = NULL;
    g_autofree char *key = key_of(3, suffix);
    g_autofree char *path = g_build_filename(f->box->folder, key, NULL);
    assert_ok(json_parse(columns_text, strlen(columns_text), &columns));
    assert_ok(json_parse(rows_text, strlen(rows_text), &rows));
    assert_ok(parquet_write_json(f->log.engine, columns, rows, path));
}

static void a_log_checkpoint_in_parts_counts_once_all_are_there(void **state) {
    fixture *f = *state;
    commit(f, 0, 3);
    put_part(f, "checkpoint.0000000001.0000000002.parquet",
             "[{\"protocol\":{\"minReaderVersion\":1}},{\"metaData\":{\"id\":\"x\"}},"
             "{\"add\":{\"path\":\"a=b\"}},{\"add\":{\"path\":\"c\"}}]");
    assert_live(f, 3, "0 2 3");
    assert_int_equal(clean(f, 3), 0);
    put_part(f, "checkpoint.0000000002.0000000002.parquet", "[{\"add\":{\"path\":\"d\"}}]");
    assert_int_equal(clean(f, 3), 3);
    put_numbered(f, 4, "json",
                 "{\"cdc\":{}}\r\n\r\n{\"remove\":{\"path\":\"a%3Db\",\"tags\":null}}");
    assert_live(f, 3, "a=b c d");
    assert_live(f, 4, "c d");
}

static void entries_make_up_for_a_damaged_log_checkpoint(void **state) {
    fixture *f = *state;
    commit(f, 0, 3);
    put_numbered(f, 2, "checkpoint.parquet", "not Parquet");
    assert_live(f, 3, "0 2 3");
}

static void a_damaged_or_missing_entry_is_named(void **state) {
    fixture *f = *state;
    commit(f, 0, 2);
    g_autoptr(delta_table) t = NULL;
    put_numbered(f, 1, "json", "{}\n{\"add\":{\"pa");
    assert_error(delta_replay(&f->log, 2, &t), TARN_FAILED, "01.json: line 2");
    put_numbered(f, 1, "json", "");
    assert_error(delta_replay(&f->log, 2, &t), TARN_FAILED, "01.json: the entry is empty");
    put_numbered(f, 1, "json", "{\"add\":{}}");
    assert_error(delta_replay(&f->log, 2, &t), TARN_FAILED, "has no path");
    assert_ok(delta_remove_entry(&f->log, 1));
    assert_error(delta_replay(&f->log, 2, &t), TARN_FAILED, "01.json: the entry is missing");
}

#define log_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        log_test(the_head_is_found_in_few_requests_and_no_listing),
        log_test(a_stale_hint_and_a_stale_writer_do_not_hide_the_head),
        log_test(the_head_is_right_whenever_clean_up_strikes),
        log_test(a_put_of_unknown_outcome_is_settled),
        log_test(a_log_checkpoint_keeps_the_table_and_the_order_of_its_files),
        log_test(a_log_checkpoint_in_parts_counts_once_all_are_there),
        log_test(entries_make_up_for_a_damaged_log_checkpoint),
        log_test(a_damaged_or_missing_entry_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
