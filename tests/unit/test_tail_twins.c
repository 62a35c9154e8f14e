// One seeded history of writes, flushes, restores and upkeep goes to a dataset with a tail and to
// one without. Their rows and their change feeds must be equal at every version.
#include <inttypes.h>

#include "base/clock.h"
#include "base/options.h"
#include "base/text.h"
#include "lake/history/changes.h"
#include "lake/read/version_reader.h"
#include "lake/table/table_state.h"
#include "query/query.h"
#include "support/rig.h"

enum {
    PLAIN,
    TAILED,
    TWINS
};
static const char *const ids[TWINS] = {"plain", "tailed"};

typedef struct {
    bool has_two_keys, is_partitioned, is_mirror, marks_deletes;
    int keys, steps;
    int64_t file_rows;
} scenario;

// The version that each twin had after one step.
typedef struct {
    int64_t numbers[TWINS];
} moment;

typedef struct {
    const scenario *plan;
    GRand *random;
    lake *lake;
    GArray *moments; // Those whose versions are kept, oldest first.
    int added_columns;
    bool is_retired; // The column `legacy`.
    int64_t now_us;
    int in_tail, flushes; // How many writes went there, and how many flushes found something.
} history;

static int below(const history *h, int limit) {
    return g_rand_int_range(h->random, 0, limit);
}

static bool one_in(const history *h, int count) {
    return below(h, count) == 0;
}

static schema *schema_now(const history *h) {
    const column_type text = {.kind = TYPE_STRING}, number = {.kind = TYPE_INT64};
    schema *s = schema_new();
    schema_add_column(s, "amount", number, true);
    schema_add_column(s, "id", number, false);
    schema_add_column(s, "shelf \"b\"", text, false);
    schema_add_column(s, "zone", text, true);
    schema_add_column(s, "legacy", text, true);
    if (h->plan->is_mirror) {
        schema_add_column(s, DELETED_COLUMN, (column_type){.kind = TYPE_BOOLEAN}, false);
        schema_add_column(s, SYNCED_AT_COLUMN, (column_type){.kind = TYPE_TIMESTAMP}, false);
    }
    for (int i = 0; i < h->added_columns; i++) {
        g_autofree char *name = g_strdup_printf("added%d", i);
        schema_add_column(s, name, number, true);
    }
    schema_add_key(s, 2);
    if (h->plan->has_two_keys)
        schema_add_key(s, 1);
    if (h->plan->is_partitioned)
        schema_add_partition(s, 3);
    return s;
}

static void set_text(batch *b, const char *name, size_t row, const char *format, int number) {
    char text[32];
    size_t size = g_snprintf(text, sizeof text, "%s%d", format, number);
    batch_set(b, schema_find(b->schema, name), row, (value){.bytes = {text, size}});
}

// Values come from a small range, so that an upsert often changes nothing.
static void add_change(const history *h, batch *b, int key, change_kind kind) {
    size_t row = b->count++;
    b->changes[row] = kind;
    b->places[row] = (int64_t)row + 1;
    batch_set(b, 1, row, (value){.int64 = key - 3});
    set_text(b, "shelf \"b\"", row, "a shelf with a long name ",
             h->plan->has_two_keys ? key % 3 : key);
    if (kind == CHANGE_DELETE)
        return;
    int amount = below(h, 3);
    if (amount) {
        batch_set(b, 0, row, (value){.int64 = amount});
        set_text(b, "zone", row, "z", amount);
    }
    if (!h->is_retired)
        set_text(b, "legacy", row, "kept from the source ", key + amount);
    if (h->added_columns && one_in(h, 4))
        batch_set(b, b->schema->column_count - 1, row, (value){.int64 = 1});
    if (h->plan->is_mirror) {
        batch_set(b, schema_find(b->schema, DELETED_COLUMN), row, (value){.boolean = false});
        batch_set(b, schema_find(b->schema, SYNCED_AT_COLUMN), row,
                  (value){.timestamp = h->now_us});
    }
}

static batch *random_changes(const history *h, const schema *s, bool is_complete) {
    batch *b = batch_new(s, BATCH_ROWS);
    b->origin = origin_new("source", true);
    for (int key = 0; is_complete && key < h->plan->keys; key++)
        if (!one_in(h, 5))
            add_change(h, b, key, CHANGE_UPSERT);
    // Half of the changes go to a few keys, which so meet each other across versions.
    for (int left = is_complete ? 0 : below(h, 9); left > 0; left--)
        add_change(h, b, below(h, one_in(h, 2) ? 5 : h->plan->keys),
                   one_in(h, 3) ? CHANGE_DELETE : CHANGE_UPSERT);
    return b;
}

static void write_twin(history *h, int twin, const batch *changes, bool is_complete) {
    g_autofree char *run_id = g_uuid_string_random();
    mirror_options mirror = {h->plan->marks_deletes, h->now_us,
                             h->is_retired ? NAMES("legacy") : NULL};
    txn_options how = {.dataset_id = ids[twin],
                       .schema = changes->schema,
                       .mode = is_complete && !h->plan->is_mirror ? MODE_SNAPSHOT : MODE_MERGE,
                       .producer = {.kind = "sync", .id = "feed", .run_id = run_id},
                       .empty_makes_version = true,
                       .mirror = h->plan->is_mirror ? &mirror : NULL,
                       .tail = twin == TAILED};
    g_autoptr(txn) t = NULL;
    assert_ok(txn_begin(h->lake, &how, &t));
    batch_lane *lane = txn_sink(t)->open_lane(txn_sink(t));
    batch *copy = batch_slice(changes, 0, changes->count);
    schema_unref(copy->schema);
    copy->schema = schema_ref(txn_sink(t)->schema);
    assert_ok(lane->put(lane, copy));
    if (is_complete && h->plan->is_mirror)
        txn_declare_complete(t);
    assert_ok(txn_end_read(t, lane->close(lane)));
    assert_ok(txn_commit(t));
    h->in_tail += txn_outcome(t)->is_in_tail && txn_outcome(t)->new_version;
}

static void write_both(history *h, bool is_complete) {
    h->now_us += SECOND_US;
    h->added_columns += h->added_columns < 2 && one_in(h, 25);
    h->is_retired ^= h->plan->is_mirror && one_in(h, 12);
    g_autoptr(schema) s = schema_now(h);
    g_autoptr(batch) changes = random_changes(h, s, is_complete);
    for (int twin = 0; twin < TWINS; twin++)
        write_twin(h, twin, changes, is_complete);
}

static GPtrArray *lines_new(void) {
    return g_ptr_array_new_with_free_func(g_free);
}

// An upsert that changes nothing gives a row in a tail a new time, so the twins' times differ.
static GPtrArray *rows_of(const table *t, const schema *columns, bool with_times) {
    g_autoptr(schema) wanted = schema_new();
    for (const column *c = columns->columns; c < columns->columns + columns->column_count; c++)
        if (with_times || !g_str_equal(c->name, SYNCED_AT_COLUMN))
            schema_add_column(wanted, c->name, c->type, true);
    GPtrArray *lines = lines_new();
    assert_ok(table_read(t, wanted, 0, -1, rig_collect_rows, lines));
    return lines;
}

static char *joined(const GPtrArray *lines, guint first, guint end) {
    GString *text = g_string_new(NULL);
    for (guint i = first; i < MIN(end, lines->len); i++)
        g_string_append_printf(text, "%s\n", (char *)lines->pdata[i]);
    return g_string_free(text, FALSE);
}

// Takes both.
static void assert_same_set(GPtrArray *found, GPtrArray *expected) {
    text_sort(found);
    text_sort(expected);
    g_autofree char *x = joined(found, 0, G_MAXUINT), *y = joined(expected, 0, G_MAXUINT);
    g_ptr_array_unref(found);
    g_ptr_array_unref(expected);
    assert_string_equal(x, y);
}

static table *open_at(const history *h, int twin, const moment *m) {
    table *t = NULL;
    assert_ok(m ? table_open_version(h->lake, ids[twin], m->numbers[twin], &t)
                : table_open(h->lake, ids[twin], &t));
    return t;
}

static const moment *random_moment(const history *h) {
    return &g_array_index(h->moments, moment, below(h, (int)h->moments->len));
}

static void check_query(const history *h, const table *t) {
    g_autoptr(sql_query) q = NULL;
    query_input input = {.name = "t", .dataset_id = table_id(t), .table = t};
    assert_ok(query_open_step(h->lake, "project", "from t", &input, 1, &q));
    GPtrArray *found = lines_new();
    for (batch *b = NULL;; assert_ok(rig_collect_rows(found, b))) {
        assert_ok(sql_next(q, &b));
        if (!b)
            break;
    }
    assert_same_set(found, rows_of(t, table_schema(t), true));
}

static void check_page(const history *h, const table *t) {
    g_autoptr(GPtrArray) all = rows_of(t, table_schema(t), true), page = lines_new();
    int offset = below(h, (int)all->len + 2), limit = below(h, (int)all->len + 2);
    assert_ok(table_read(t, NULL, offset, limit, rig_collect_rows, page));
    g_autofree char *found = joined(page, 0, G_MAXUINT),
                    *expected = joined(all, offset, offset + limit);
    assert_string_equal(found, expected);
}

static void check_rows(const history *h, const moment *m) {
    g_autoptr(table) plain = open_at(h, PLAIN, m), tailed = open_at(h, TAILED, m);
    const schema *s = table_schema(plain);
    assert_true(schema_same_columns(s, table_schema(tailed)));
    assert_same_set(rows_of(tailed, s, false), rows_of(plain, s, false));
    if (table_tail(tailed).changes == 0)
        return;
    check_page(h, tailed);
    if (one_in(h, 3))
        check_query(h, tailed);
}

// The lines of `all` that `other` lacks. Takes both.
static GPtrArray *subtract(GPtrArray *all, GPtrArray *other) {
    for (guint i = 0, at = 0; i < other->len; i++)
        if (g_ptr_array_find_with_equal_func(all, other->pdata[i], g_str_equal, &at))
            g_ptr_array_remove_index(all, at);
    g_ptr_array_unref(other);
    return all;
}

// Both twins' feeds are held to the plain one's rows, which are compared as text.
static void check_feed(const history *h, const moment *a, const moment *b) {
    g_autoptr(table) then = open_at(h, PLAIN, a), now = open_at(h, PLAIN, b);
    g_autoptr(schema) s = schema_now(h);
    for (int twin = 0; twin < TWINS; twin++) {
        g_autoptr(table) from = open_at(h, twin, a), to = open_at(h, twin, b);
        g_auto(changed_rows) c = {0};
        changes_form form = a < b && one_in(h, 3) ? CHANGES_NEW_ROWS : CHANGES_ALL_ROWS;
        assert_ok(changes_open(from, to, (changes_options){.form = form}, &c));
        assert_same_set(rows_of(c.added, s, false),
                        subtract(rows_of(now, s, false), rows_of(then, s, false)));
        if (c.removed)
            assert_same_set(rows_of(c.removed, s, false),
                            subtract(rows_of(then, s, false), rows_of(now, s, false)));
    }
}

// A consumer that keeps the live rows by their keys.
typedef struct {
    GHashTable *rows;
    const schema *columns;
    bool upserts;
} consumer;

static tarn_error *consume(void *context, batch *taken) {
    const consumer *c = context;
    g_autoptr(batch) b = taken;
    g_autoptr(GByteArray) buffer = g_byte_array_new();
    int deleted = schema_find(b->schema, DELETED_COLUMN);
    for (size_t row = 0; row < b->count; row++) {
        g_autofree char *key = key_describe(b->schema, key_of_row(b, row, buffer));
        g_hash_table_remove(c->rows, key);
        if (!c->upserts || (deleted >= 0 && batch_get(b, deleted, row).boolean))
            continue;
        if (deleted >= 0)
            batch_set_null(b, schema_find(b->schema, SYNCED_AT_COLUMN), row);
        GString *text = g_string_new(NULL);
        batch_write_json(text, b, row);
        g_hash_table_insert(c->rows, g_steal_pointer(&key), g_string_free(text, FALSE));
    }
    return NULL;
}

static tarn_error *consume_table(consumer c, const table *t, bool upserts) {
    c.upserts = upserts;
    return table_read(t, c.columns, 0, -1, consume, &c);
}

static tarn_error *consume_version(void *context, G_GNUC_UNUSED const table *before,
                                   G_GNUC_UNUSED const table *version, const changed_rows *c) {
    TRY(consume_table(*(consumer *)context, c->removed, false));
    return consume_table(*(consumer *)context, c->added, true);
}

static GPtrArray *consumer_finish(consumer c) {
    GPtrArray *lines = lines_new();
    g_autoptr(GList) rows = g_hash_table_get_values(c.rows);
    for (const GList *row = rows; row; row = row->next)
        g_ptr_array_add(lines, g_strdup(row->data));
    g_hash_table_unref(c.rows);
    return lines;
}

static void check_feed_by_key(const history *h, const moment *a, bool in_turn) {
    g_autoptr(schema) s = schema_now(h);
    g_autoptr(table) from = open_at(h, TAILED, a), to = open_at(h, TAILED, NULL);
    g_autoptr(table) plain = open_at(h, PLAIN, NULL);
    consumer found = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free), s, false};
    consumer expected = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free), s, false};
    assert_ok(consume_table(found, from, true));
    changes_options by_key = {.form = CHANGES_BY_KEY};
    g_auto(changed_rows) net = {0};
    if (in_turn) {
        assert_ok(changes_each_version(to, a->numbers[TAILED], by_key, consume_version, &found));
    } else {
        assert_ok(changes_open(from, to, by_key, &net));
        assert_ok(consume_version(&found, from, to, &net));
    }
    assert_ok(consume_table(expected, plain, true));
    assert_same_set(consumer_finish(found), consumer_finish(expected));
}

static void flush(history *h) {
    g_autoptr(table) before = open_at(h, TAILED, NULL);
    upkeep_report report;
    upkeep_request request = {h->lake, ids[TAILED], .keep.versions_us = DAY_US};
    assert_ok(upkeep_flush(&request, &report));
    assert_int_equal(report.changes_flushed, table_tail(before).changes);
    h->flushes += report.changes_flushed > 0;
    g_autoptr(table) after = open_at(h, TAILED, NULL);
    assert_int_equal(table_version(after)->number, table_version(before)->number);
    assert_int_equal(table_tail(after).changes, 0);
    assert_same_set(rows_of(after, table_schema(after), true),
                    rows_of(before, table_schema(after), true));
    assert_ok(upkeep_verify(after));
}

static tarn_error *name_position(const void *number, G_GNUC_UNUSED const table *head,
                                 versions_in_use *in_use) {
    g_array_append_vals(in_use->single, number, 1);
    return NULL;
}

// If it expires versions, it leaves the current one and that of one consumer.
static void maintain_both(history *h, bool expires) {
    moment position = expires ? *random_moment(h) : g_array_index(h->moments, moment, 0);
    for (int twin = 0; twin < TWINS; twin++) {
        upkeep_request request = {h->lake, ids[twin],
                                  .keep = {.versions_us = expires ? 0 : DAY_US,
                                           .find_in_use = name_position,
                                           .context = &position.numbers[twin]}};
        upkeep_report report;
        assert_ok(upkeep_maintain(&request, &report));
    }
    if (expires)
        g_array_append_val(g_array_set_size(h->moments, 0), position);
}

static void restore_both(const history *h) {
    const moment *m = random_moment(h);
    for (int twin = 0; twin < TWINS; twin++) {
        g_autofree char *run_id = g_uuid_string_random();
        txn_result result;
        assert_ok(history_restore(h->lake, ids[twin], m->numbers[twin], run_id, NULL, &result));
    }
}

static void note_moment(history *h) {
    moment m;
    for (int twin = 0; twin < TWINS; twin++) {
        g_autoptr(table) t = open_at(h, twin, NULL);
        m.numbers[twin] = table_version(t)->number;
    }
    g_array_append_val(h->moments, m);
}

static void take_step(history *h) {
    int choice = below(h, 40);
    if (choice < 4)
        flush(h);
    else if (choice < 6)
        maintain_both(h, one_in(h, 2));
    else if (choice < 7)
        restore_both(h);
    else
        write_both(h, choice < 8);
    note_moment(h);
    const moment *last = &g_array_index(h->moments, moment, h->moments->len - 1);
    check_rows(h, last);
    check_feed(h, last - 1, last);
    if (!one_in(h, 4))
        return;
    check_rows(h, random_moment(h));
    check_feed(h, random_moment(h), one_in(h, 2) ? last : random_moment(h));
    const moment *since = random_moment(h);
    // A consumer's single version has no successors to go through.
    check_feed_by_key(h, since, since > (const moment *)(void *)h->moments->data && one_in(h, 2));
}

static void play(const sandbox *s, const scenario *plan) {
    for (int seed = 1; seed <= rig_effort(); seed++) {
        print_message("seed %d\n", seed);
        g_autofree char *name = g_strdup_printf("lake-%d", seed);
        g_autoptr(lake) l = rig_open_lake(s, s->job, name, plan->file_rows);
        g_autoptr(GRand) random = g_rand_new_with_seed(seed * 1000 + plan->keys);
        g_autoptr(GArray) moments = g_array_new(FALSE, FALSE, sizeof(moment));
        history h = {plan, random, l, moments, .now_us = 1};
        write_both(&h, true);
        note_moment(&h);
        for (int step = 0; step < plan->steps || !h.flushes; step++)
            take_step(&h);
        assert_true(h.in_tail > plan->steps / 3);
        g_autoptr(table) t = open_at(&h, TAILED, NULL);
        assert_ok(upkeep_verify(t));
    }
}

#define TWIN_HISTORY(name, ...)                                                                    \
    static void name(void **state) {                                                               \
        play(*state, &(scenario){__VA_ARGS__});                                                    \
    }

TWIN_HISTORY(a_tail_gives_the_rows_and_changes_of_a_merge, .keys = 60, .steps = 30, .file_rows = 24)
TWIN_HISTORY(so_it_does_with_two_keys_and_partitions, true, true, .keys = 31, .steps = 15,
             .file_rows = 100)
TWIN_HISTORY(so_it_does_for_a_mirror_that_marks_deletes, .is_mirror = true, .marks_deletes = true,
             .keys = 32, .steps = 35, .file_rows = 20)
TWIN_HISTORY(so_it_does_for_a_mirror_that_removes_them, true, .is_mirror = true, .keys = 33,
             .steps = 25, .file_rows = 100)

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        sandbox_test(a_tail_gives_the_rows_and_changes_of_a_merge),
        sandbox_test(so_it_does_with_two_keys_and_partitions),
        sandbox_test(so_it_does_for_a_mirror_that_marks_deletes),
        sandbox_test(so_it_does_for_a_mirror_that_removes_them),
    };
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
