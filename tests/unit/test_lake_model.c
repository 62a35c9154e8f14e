// Seeded random histories, played to the lake and to a plain model, which must agree throughout.
#include "base/clock.h"
#include "base/limits.h"
#include "lake/keys/key_buckets.h"
#include "lake/table/table_state.h"
#include "support/rig.h"

typedef struct {
    model_shape shape;
    int steps, most_changes;
    int64_t file_rows;
} scenario;

typedef struct {
    const scenario *scenario;
    GRand *random;
    lake *lake;
    model *model;
    int step, added_columns;
    int joins, partial_flushes; // The steps after which a tail showed one.
} history;

static int below(const history *h, int limit) {
    return g_rand_int_range(h->random, 0, limit);
}

static bool one_in(const history *h, int count) {
    return below(h, count) == 0;
}

static void shuffle(const history *h, GArray *changes) {
    model_change *all = (model_change *)(void *)changes->data;
    for (int i = (int)changes->len; i > 1; i--) {
        int other = below(h, i);
        model_change moved = all[other];
        all[other] = all[i - 1];
        all[i - 1] = moved;
    }
}

// Sequences rise with the steps, but slowly, so that late changes and ties are common.
static model_change random_change(const history *h, int key, write_mode mode) {
    const model_shape *shape = &h->scenario->shape;
    int spread = shape->on_tie == TIE_FAIL && shape->sequenced ? shape->keys : 2;
    model_row row = {key, 1 + h->step * spread / 4 + below(h, spread), below(h, 4),
                     below(h, h->added_columns + 1)};
    return (model_change){row, .deletes = mode == MODE_MERGE && one_in(h, 3)};
}

static void add_stored_rows(const history *h, GArray *changes) {
    const GArray *rows = model_current(h->model)->rows;
    for (guint i = 0; i < rows->len; i++)
        g_array_append_vals(changes, &(model_change){.row = g_array_index(rows, model_row, i)}, 1);
}

// Mostly keys that the mode takes, and often neighbours, so that some files are left alone.
static void add_random_rows(const history *h, write_mode mode, GArray *changes) {
    const model_shape *shape = &h->scenario->shape;
    bool once = shape->key_columns && !shape->sequenced && mode != MODE_MERGE && !one_in(h, 8);
    g_autofree bool *taken = g_new0(bool, shape->keys);
    const GArray *rows = model_current(h->model)->rows;
    for (guint i = 0; mode == MODE_APPEND && i < rows->len; i++)
        taken[g_array_index(rows, model_row, i).key] = true;
    int count = below(h, one_in(h, 3) ? 4 : h->scenario->most_changes);
    int first = below(h, shape->keys), span = one_in(h, 2) ? shape->keys : count + 1;
    for (int i = 0; i < count; i++) {
        int key = (first + below(h, span)) % shape->keys;
        model_change c = random_change(h, key, mode);
        if (!once || !taken[key])
            g_array_append_val(changes, c);
        taken[key] = true;
    }
}

// A tail grows only while nothing ends it, so whatever does is rare.
static bool keeps_tail(const history *h) {
    return h->scenario->shape.tailed && !one_in(h, h->scenario->steps / 12);
}

static write_mode random_mode(const history *h) {
    const model_shape *shape = &h->scenario->shape;
    if (one_in(h, 4))
        return MODE_SNAPSHOT;
    return shape->sequenced || (shape->key_columns && !one_in(h, 3)) ? MODE_MERGE : MODE_APPEND;
}

static void write_at_random(history *h, bool to_tail) {
    h->added_columns += !to_tail && h->added_columns < 3 && one_in(h, 10);
    model_write w = {.mode = to_tail ? MODE_MERGE : random_mode(h),
                     .skips_tail = !to_tail,
                     .added_columns = h->added_columns,
                     .quarantine = !one_in(h, 4),
                     .writer = below(h, MODEL_WRITERS),
                     .lanes = 1 + below(h, 4)};
    if (one_in(h, 2))
        w.position = model_current(h->model)->positions[w.writer] + 1 + below(h, 30);
    g_autoptr(GArray) changes = g_array_sized_new(FALSE, FALSE, sizeof(model_change), 1);
    if (one_in(h, to_tail ? 20 : 5))
        add_stored_rows(h, changes);
    else
        add_random_rows(h, w.mode, changes);
    shuffle(h, changes);
    for (int bad = changes->len && one_in(h, 3) ? 3 : 0; bad > 0; bad--) {
        model_change *c = &g_array_index(changes, model_change, below(h, (int)changes->len));
        c->is_bad = !c->deletes;
    }
    w.changes = (const model_change *)(void *)changes->data;
    w.count = changes->len;
    rig_write_both(h->lake, h->model, &w);
}

static const model_version *random_version(const history *h) {
    return h->model->versions->pdata[below(h, (int)h->model->versions->len)];
}

static void look_back(const history *h) {
    const model_version *a = random_version(h), *b = random_version(h);
    g_autoptr(table) from = NULL, to = NULL;
    assert_ok(table_open_version(h->lake, RIG_DATASET, a->number, &from));
    assert_ok(table_open_version(h->lake, RIG_DATASET, b->number, &to));
    rig_check_version(from, &h->model->shape, a);
    g_autoptr(GPtrArray) expected = model_diff(&h->model->shape, a, b);
    rig_check_diff(from, to, expected);
}

static void write_meanwhile(void *context, G_GNUC_UNUSED const char *dataset_id) {
    history *h = context;
    rig_follow_upkeep(h->lake, h->model);
    for (int left = below(h, 10); left > 0; left--)
        write_at_random(h, !one_in(h, 20));
}

static void ignore_lock(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *dataset_id) {
}

// Mostly with writes between its rewrite and its commit.
static void flush_beside_writes(history *h) {
    commit_lock lock = {h, ignore_lock, ignore_lock, .await = write_meanwhile};
    upkeep_request request = {h->lake, RIG_DATASET, .keep.versions_us = DAY_US, .lock = &lock};
    int64_t wanted = model_current(h->model)->number;
    assert_ok(upkeep_flush(&request, &(upkeep_report){0}));
    rig_follow_upkeep(h->lake, h->model);
    assert_true(model_plain(h->model)->number >= wanted);
    h->partial_flushes += h->model->tail->len > 0 && model_plain(h->model)->number == wanted;
}

static void count_join(history *h) {
    g_autoptr(table) t = NULL;
    assert_ok(table_open(h->lake, RIG_DATASET, &t));
    h->joins += table_tail(t).files + 1 < h->model->tail->len;
}

static void take_step(history *h) {
    bool has_version = model_current(h->model)->number >= 0;
    bool is_tailed = h->scenario->shape.tailed;
    if (keeps_tail(h))
        write_at_random(h, true);
    else if (is_tailed && one_in(h, 3))
        flush_beside_writes(h);
    else if (has_version && one_in(h, is_tailed ? 3 : 10))
        rig_restore_both(h->lake, h->model, random_version(h));
    else if (one_in(h, 8))
        rig_maintain_both(h->lake, h->model, one_in(h, 3));
    else
        write_at_random(h, false);
    count_join(h);
    rig_check(h->lake, h->model, one_in(h, 8) || h->step == h->scenario->steps);
    if (has_version && one_in(h, 5))
        look_back(h);
}

static void play(const sandbox *s, const scenario *plan) {
    int joins = 0, partial_flushes = 0;
    for (int seed = 1; seed <= rig_effort(); seed++) {
        print_message("seed %d\n", seed);
        g_autofree char *name = g_strdup_printf("lake-%d", seed);
        g_autoptr(lake) l = rig_open_lake(s, s->job, name, plan->file_rows);
        g_autoptr(model) m = model_new(plan->shape);
        g_autoptr(GRand) random = g_rand_new_with_seed(seed * 1000 + plan->shape.keys);
        history h = {.scenario = plan, .random = random, .lake = l, .model = m};
        for (h.step = 1; h.step <= plan->steps; h.step++)
            take_step(&h);
        assert_ok(lake_drop(l, RIG_DATASET));
        joins += h.joins;
        partial_flushes += h.partial_flushes;
    }
    assert_int_equal(joins > 0, plan->shape.tailed);
    assert_int_equal(partial_flushes > 0, plan->shape.tailed);
}

#define HISTORY(name, ...)                                                                         \
    static void name(void **state) {                                                               \
        play(*state, &(scenario){__VA_ARGS__});                                                    \
    }

HISTORY(rows_without_a_key_follow_the_model, {.keys = 9}, 20, 30, 12)
HISTORY(partitions_without_a_key_follow_the_model, {.partitioned = true, .keys = 10}, 20, 30, 12)
HISTORY(keyed_rows_follow_the_model, {.key_columns = 1, .keys = 60}, 25, 40, 12)
HISTORY(composite_keys_that_move_between_partitions_follow_the_model,
        {.key_columns = 2, .partitioned = true, .keys = 61}, 16, 40, 12)
HISTORY(sequences_whose_ties_fail_follow_the_model, {2, true, false, TIE_FAIL, .keys = 40}, 20, 30,
        12)
HISTORY(sequences_whose_ties_keep_follow_the_model, {1, true, true, TIE_KEEP, .keys = 41}, 16, 40,
        12)
HISTORY(sequences_whose_ties_replace_follow_the_model, {2, true, false, TIE_REPLACE, .keys = 42},
        30, 40, 12)
HISTORY(writes_of_several_batches_follow_the_model, {.key_columns = 2, .keys = 8000}, 12, 12000,
        2500)

HISTORY(a_tail_follows_the_model, {.key_columns = 1, .keys = 62, .tailed = true}, 80, 8, 24)
HISTORY(a_tail_over_partitions_follows_the_model,
        {.key_columns = 2, .partitioned = true, .keys = 63, .tailed = true}, 60, 8, 24)

static size_t count_segments(const json *map_or_list) {
    return json_count(json_get(map_or_list, "segments"));
}

static void a_long_history_compacts_files_and_outlives_its_log(void **state) {
    const sandbox *s = *state;
    g_autoptr(lake) l = rig_open_lake(s, s->job, "lake", 1000);
    g_autoptr(model) m = model_new((model_shape){.keys = 200});
    for (int i = 1; i <= LOG_CHECKPOINT_INTERVAL + 5; i++) {
        model_change c = {.row = {.key = i, .sequence = 1}};
        rig_write_both(l, m, &(model_write){MODE_APPEND, &c, 1, .position = 3 * i});
        if (i % 16 == 0)
            rig_check(l, m, false);
    }
    g_autoptr(table) t = NULL;
    assert_ok(table_open(l, RIG_DATASET, &t));
    assert_in_range(table_file_count(t), 2, 31);
    assert_true(count_segments(json_get(t->state, "runs")) > 0);
    assert_true(count_segments(json_get(json_at(json_get(t->state, "writers"), 0), "seen")) > 1);
    g_autoptr(table) first = NULL;
    bool is_known = false;
    assert_ok(table_open_version(l, RIG_DATASET, 0, &first));
    assert_ok(table_has_run(t, &table_version(first)->producer, &is_known));
    assert_true(is_known);

    txn_result result;
    assert_ok(history_restore(l, RIG_DATASET, 70, "restoring", NULL, &result));
    model_restore(m, m->versions->pdata[70]);
    rig_check(l, m, true);
    rig_maintain_both(l, m, true);
    rig_check(l, m, true);
    delta_log log = table_log(l, RIG_DATASET);
    g_autoptr(json) cleaned = NULL;
    assert_ok(delta_read_entry(&log, LOG_CHECKPOINT_INTERVAL - 1, &cleaned));
    assert_null(cleaned);
}

static model_change *upserts_new(size_t count, int keys) {
    model_change *changes = g_new0(model_change, count);
    for (size_t i = 0; i < count; i++)
        changes[i].row = (model_row){(int)(i % keys), (int)(1 + i % 7), (int)(i % 5), 0};
    return changes;
}

static void a_long_list_of_files_is_kept_in_segments(void **state) {
    const sandbox *s = *state;
    g_autoptr(lake) l = rig_open_lake(s, s->job, "lake", 1);
    g_autoptr(model) m = model_new((model_shape){.key_columns = 1, .keys = 2000});
    g_autofree model_change *changes = upserts_new(2000, 2000);
    // Random names decide where segments end.
    size_t written = 0;
    for (bool has_segments = false; !has_segments; written += 80) {
        assert_true(written < 2000);
        rig_write_both(l, m, &(model_write){MODE_APPEND, changes + written, 80, .lanes = 2});
        g_autoptr(table) t = NULL;
        assert_ok(table_open(l, RIG_DATASET, &t));
        has_segments = count_segments(json_get(t->state, "files")) > 0;
    }
    changes[0].deletes = true;
    changes[1].row.amount++;
    rig_write_both(l, m, &(model_write){.mode = MODE_MERGE, .changes = changes, .count = 3});
    rig_maintain_both(l, m, true);
    rig_check(l, m, true);
}

static void changes_whose_keys_spill_apply_in_order(void **state) {
    const sandbox *s = *state;
    g_autoptr(lake) l = rig_open_lake(s, s->job, "lake", 50000);
    g_autoptr(model) m = model_new((model_shape){2, true, false, TIE_REPLACE, .keys = 5003});
    size_t count = 200000;
    g_autofree model_change *changes = upserts_new(count, m->shape.keys);
    for (size_t i = 0; i < count; i++)
        changes[i].deletes = i % 11 == 0;
    rig_write_both(l, m, &(model_write){MODE_MERGE, changes, 3000, .lanes = 1});
    rig_write_both(l, m, &(model_write){MODE_MERGE, changes, count, .lanes = 2});
    rig_check(l, m, true);
}

static void a_tail_of_several_batches_follows_the_model(void **state) {
    const sandbox *s = *state;
    g_autoptr(lake) l = rig_open_lake(s, s->job, "lake", 2500);
    g_autoptr(model) m = model_new((model_shape){.key_columns = 2, .keys = 7001, .tailed = true});
    size_t count = 12000;
    g_autofree model_change *changes = upserts_new(count, m->shape.keys);
    rig_write_both(l, m, &(model_write){MODE_MERGE, changes, 5000, .lanes = 1});
    for (size_t round = 1; round <= 3; round++) {
        for (size_t i = 0; i < count; i++)
            changes[i].deletes = i % (round + 2) == 0;
        rig_write_both(l, m,
                       &(model_write){MODE_MERGE, changes + 999 * round, 9000, .lanes = round});
    }
    rig_check(l, m, true);
    rig_maintain_both(l, m, false);
    rig_check(l, m, true);
    rig_restore_both(l, m, m->versions->pdata[2]);
    rig_check(l, m, true);
}

enum {
    LEDGER_KEYS = 30000,
    LEDGER_PASSES = 8
};

typedef struct {
    int64_t next_pass;
    bool is_wrong;
} key_progress;

static void follow_entry(G_GNUC_UNUSED void *worker, void *state, const key_entry *entry) {
    key_progress *p = state;
    p->is_wrong |= entry->row != p->next_pass || entry->sequence != -p->next_pass;
    p->next_pass++;
}

static tarn_error *count_whole_key(void *count, const void *state, G_GNUC_UNUSED key_bytes key) {
    const key_progress *p = state;
    *(int64_t *)count += !p->is_wrong && p->next_pass == LEDGER_PASSES;
    return NULL;
}

static void a_ledger_larger_than_memory_shows_each_key_its_entries_in_order(void **state) {
    const sandbox *s = *state;
    g_autoptr(job) j = job_new(&(job_settings){MIB / 16, 1, s->folder, NULL});
    g_autoptr(key_buckets) keys = key_buckets_new(j, true);
    for (int pass = 0; pass < LEDGER_PASSES; pass++) {
        key_buckets_part *part = key_buckets_add_part(keys);
        for (int64_t key = 0; key < LEDGER_KEYS; key++) {
            key_bytes bytes = {(const uint8_t *)&key, sizeof key};
            assert_ok(key_buckets_part_add(
                part, &(key_entry){.key = bytes, .row = pass, .sequence = -pass}));
        }
        assert_ok(key_buckets_part_close(part));
    }
    int64_t whole = 0;
    key_reducer reducer = {sizeof(key_progress), follow_entry, count_whole_key, &whole, 0};
    assert_ok(key_buckets_reduce(keys, NULL, &reducer));
    assert_int_equal(whole, LEDGER_KEYS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandbox_test(rows_without_a_key_follow_the_model),
        sandbox_test(partitions_without_a_key_follow_the_model),
        sandbox_test(keyed_rows_follow_the_model),
        sandbox_test(composite_keys_that_move_between_partitions_follow_the_model),
        sandbox_test(sequences_whose_ties_fail_follow_the_model),
        sandbox_test(sequences_whose_ties_keep_follow_the_model),
        sandbox_test(sequences_whose_ties_replace_follow_the_model),
        sandbox_test(writes_of_several_batches_follow_the_model),
        sandbox_test(a_tail_follows_the_model),
        sandbox_test(a_tail_over_partitions_follows_the_model),
        sandbox_test(a_tail_of_several_batches_follows_the_model),
        sandbox_test(a_long_history_compacts_files_and_outlives_its_log),
        sandbox_test(a_long_list_of_files_is_kept_in_segments),
        sandbox_test(changes_whose_keys_spill_apply_in_order),
        sandbox_test(a_ledger_larger_than_memory_shows_each_key_its_entries_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
