// A source's cuts: what is saved is what any reader finds, in few and small entries.
#include "lake/records/cut.h"
#include "lake/write/txn.h"
#include "support/rig.h"

enum {
    TABLES = 12,
    ABSENT = -2,
};

typedef struct {
    table *table;
    int64_t version;  // Or ABSENT.
    int64_t position; // Where it was left behind, or -1.
} expected_table;

static table *make_table(lake *l, int number) {
    g_autofree char *id = g_strdup_printf("t%d", number);
    g_autoptr(schema) s = schema_new();
    schema_add_column(s, "n", (column_type){.kind = TYPE_INT64}, true);
    txn_options options = {.dataset_id = id,
                           .schema = s,
                           .mode = MODE_APPEND,
                           .producer = {.kind = "write", .run_id = id},
                           .empty_makes_version = true};
    g_autoptr(txn) t = NULL;
    assert_ok(txn_begin(l, &options, &t));
    assert_ok(txn_end_read(t, NULL));
    assert_ok(txn_commit(t));
    table *made = NULL;
    assert_ok(table_open(l, id, &made));
    return made;
}

static void change_at_random(cut *c, expected_table *t, int64_t position, GRand *chance) {
    int action = g_rand_int_range(chance, 0, 6);
    g_autoptr(json) stored = json_new_int(position);
    if (action == 0) {
        cut_remove(c, table_id(t->table));
        t->version = ABSENT;
    } else if (action == 1) {
        cut_leave_behind(c, table_id(t->table));
        t->position = t->position < 0 ? position : t->position;
    } else {
        cut_put(c, t->table, position, stored);
        *t = (expected_table){t->table, position, -1};
    }
}

static void check_table(const cut *c, const expected_table *t, int64_t position) {
    bool is_there = t->version != ABSENT;
    g_autoptr(json) stored = json_new_int(t->version), other = json_new_string("other");
    assert_int_equal(cut_has(c, table_id(t->table)), is_there && t->position < 0);
    assert_int_equal(cut_version_of(c, t->table), is_there ? t->version : NO_VERSION);
    int64_t stands_at = t->position < 0 ? position : t->position;
    assert_int_equal(json_int(cut_position_of(c, t->table, stored), ABSENT),
                     is_there ? stands_at : ABSENT);
    assert_null(cut_position_of(c, t->table, other));
}

static void every_reader_finds_what_was_saved(void **state) {
    const sandbox *s = *state;
    g_autoptr(lake) l = rig_open_lake(s, s->job, "lake", 10);
    expected_table tables[TABLES];
    for (int i = 0; i < TABLES; i++)
        tables[i] = (expected_table){make_table(l, i), ABSENT, -1};
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    g_autoptr(cut) writer = NULL, lasting = NULL;
    assert_ok(cut_open(l, "shop", &writer));
    assert_ok(cut_open(l, "shop", &lasting));
    for (int64_t position = 0; position < 150 * (int64_t)rig_effort(); position++) {
        // Stretches without a change keep one whole entry in use for longer than entries are kept.
        for (int n = position % 50 < 20 ? 0 : g_rand_int_range(chance, 0, 3); n > 0; n--)
            change_at_random(writer, &tables[g_rand_int_range(chance, 0, TABLES)], position,
                             chance);
        g_autoptr(json) next = json_new_int(position + 1);
        cut_move(writer, next);
        assert_ok(cut_save(writer));
        g_autoptr(cut) fresh = NULL;
        assert_ok(cut_open(l, "shop", &fresh));
        assert_ok(cut_refresh(position % 7 ? lasting : writer));
        for (int i = 0; i < TABLES; i++) {
            check_table(fresh, &tables[i], position + 1);
            check_table(position % 7 ? lasting : writer, &tables[i], position + 1);
        }
        g_autoptr(GPtrArray) entries = NULL;
        assert_ok(l->store->ops->list(l->store, ".tarn/cuts/shop", false, &entries));
        assert_in_range(entries->len, 1, 17);
    }
    for (int i = 0; i < TABLES; i++)
        table_free(tables[i].table);
}

static void a_writer_that_was_overtaken_saves_nothing(void **state) {
    const sandbox *s = *state;
    g_autoptr(lake) l = rig_open_lake(s, s->job, "lake", 10);
    g_autoptr(cut) paused = NULL, rival = NULL;
    assert_ok(cut_open(l, "shop", &paused));
    assert_ok(cut_open(l, "shop", &rival));
    // So many that the number which the paused one would take is free again.
    for (int position = 0; position < 40; position++) {
        g_autoptr(json) next = json_new_int(position);
        cut_move(rival, next);
        assert_ok(cut_save(rival));
    }
    g_autoptr(json) old = json_new_int(0);
    cut_move(paused, old);
    assert_error(cut_save(paused), TARN_FAILED, "overtaken");
}

int main(void) {
    const struct CMUnitTest tests[] = {sandbox_test(every_reader_finds_what_was_saved),
                                       sandbox_test(a_writer_that_was_overtaken_saves_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
