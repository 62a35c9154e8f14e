// A flush, a compaction and a clean-up are each paused at every call of the store in turn, while
// something else goes by. And they end beside a writer that never rests.
#include "base/clock.h"
#include "lake/table/table_state.h"
#include "lake/upkeep/clean_up.h"
#include "support/troubled_lake.h"

typedef struct {
    const char *name;
    tarn_error *(*run)(const upkeep_request *request, upkeep_report *out);
    int64_t versions_us;
    bool starts_flushed;
} upkeep_case;

static const upkeep_case flushing = {"flush", upkeep_flush, .versions_us = DAY_US},
                         compacting = {"compaction", upkeep_maintain, DAY_US, true},
                         cleaning = {"clean-up", clean_up, .versions_us = 0};

// It was flushed once, so the next flush is not followed by a clean-up.
static rig open_for(const sandbox *s, const upkeep_case *c) {
    rig r = rig_open_tailed(s, 1);
    assert_ok(rig_flush(r.lake, false));
    rig_follow_upkeep(r.lake, r.model);
    if (!c->starts_flushed)
        rig_write_both(r.lake, r.model, &WRITE_OF(MODE_MERGE, 0, UPSERT(7, 2), DELETE(3, 2)));
    return r;
}

// Each takes the model, and keeps it up to date.
typedef void (*interloper)(lake *l, void *m);

static void commit_to_tail(lake *l, void *m) {
    rig_follow_upkeep(l, m);
    rig_write_both(l, m, &WRITE_OF(MODE_MERGE, 0, UPSERT(3, 5), DELETE(7, 5), UPSERT(5, 5)));
}

// The joined file has changes from before a flush began, and from after.
static void join_tail_files(lake *l, void *m) {
    rig_follow_upkeep(l, m);
    for (int key = 1; key <= 9; key++)
        rig_write_both(l, m, &WRITE_OF(MODE_MERGE, 0, UPSERT(key + key / 7, 6)));
}

// The tail that follows is another one than that which a flush began with.
static void write_plainly(lake *l, void *m) {
    rig_follow_upkeep(l, m);
    rig_write_both(l, m, &WRITE_OF(MODE_APPEND, 0, UPSERT(10, 5)));
    commit_to_tail(l, m);
}

static void flush(lake *l, void *m) {
    commit_to_tail(l, m);
    assert_ok(rig_flush(l, false));
    commit_to_tail(l, m);
}

static void compact(lake *l, G_GNUC_UNUSED void *m) {
    assert_ok(rig_maintain(l, false));
}

static void clean_up_with_no_grace(lake *l, G_GNUC_UNUSED void *m) {
    assert_ok(rig_clean_up(l));
}

// To the files that a flush began with, under a new tail. A clean-up may have expired them.
static void restore(lake *l, void *context) {
    model *m = context;
    rig_follow_upkeep(l, m);
    const model_version *old = m->versions->pdata[m->versions->len - 2];
    g_autoptr(table) t = NULL;
    g_autoptr(tarn_error) e = table_open_version(l, RIG_DATASET, old->number, &t);
    if (e)
        assert_error(g_steal_pointer(&e), TARN_INVALID, "has no version");
    else
        rig_restore_both(l, m, old);
    rig_write_both(l, m, &WRITE_OF(MODE_MERGE, 0, UPSERT(2, 5)));
}

static void drop(lake *l, void *m) {
    rig_drop_both(l, m);
}

// The new dataset comes to the entry that the old one had.
static void drop_and_refill(lake *l, void *context) {
    model *m = context;
    int64_t entry = rig_entry(l);
    rig_drop_both(l, m);
    while (m->entry < entry)
        commit_to_tail(l, m);
}

static void pause_at_each_call(const rig *start, const upkeep_case *c, interloper meanwhile) {
    bool drops = meanwhile == drop || meanwhile == drop_and_refill;
    bool only_adds = meanwhile == commit_to_tail || meanwhile == join_tail_files;
    for (int at = 1, hit = true; hit; at++) {
        g_autoptr(model) m = model_copy(start->model);
        trouble plan = {TROUBLE_PAUSE, at, .meanwhile = meanwhile, .context = m};
        g_auto(troubled_lake) t = troubled_lake_open(start->lake, plan);
        upkeep_request request = {t.troubled, RIG_DATASET, .keep.versions_us = c->versions_us};
        upkeep_report report = {0};
        g_autoptr(tarn_error) error = c->run(&request, &report);
        hit = troubled_lake_was_hit(&t);
        assert_true(hit || at > 10);
        // What removes files at once may take one from under it.
        if (!drops && !(meanwhile == clean_up_with_no_grace && error_is(error, CAUSE_DAMAGE)))
            assert_ok(g_steal_pointer(&error));
        rig_follow_upkeep(t.calm, m);
        rig_check_versions_left(t.calm, m);
        if (c == &flushing && !error && !drops)
            assert_true(model_plain(m)->number >= model_current(start->model)->number);
        if (only_adds)
            assert_true((c == &flushing     ? report.changes_flushed
                         : c == &compacting ? report.files_compacted
                                            : report.files_removed) > 0);
    }
}

static void race_with_all(const sandbox *s, const upkeep_case *c) {
    const interloper all[] = {commit_to_tail,         write_plainly, flush, compact,
                              clean_up_with_no_grace, restore,       drop,  drop_and_refill};
    g_auto(rig) start = open_for(s, c);
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        print_message("%s and interloper %zu\n", c->name, i);
        pause_at_each_call(&start, c, all[i]);
    }
}

static void a_flush_changes_no_row_whatever_goes_by(void **state) {
    race_with_all(*state, &flushing);
}

static void a_compaction_changes_no_row_whatever_goes_by(void **state) {
    race_with_all(*state, &compacting);
}

static void a_clean_up_changes_no_row_whatever_goes_by(void **state) {
    race_with_all(*state, &cleaning);
}

static void a_flush_keeps_just_the_later_changes_of_a_joined_file(void **state) {
    g_auto(rig) start = rig_open_tailed(*state, 2);
    assert_ok(rig_flush(start.lake, false));
    rig_follow_upkeep(start.lake, start.model);
    rig_write_both(start.lake, start.model, &WRITE_OF(MODE_MERGE, 0, UPSERT(7, 2)));
    pause_at_each_call(&start, &flushing, join_tail_files);
}

// tests/CMakeLists.txt also runs this without the check of the count of clean-ups.
static void a_flush_names_no_file_that_a_clean_up_has_removed(void **state) {
    g_auto(rig) start = open_for(*state, &flushing);
    pause_at_each_call(&start, &flushing, clean_up_with_no_grace);
}

typedef struct {
    model *model;
    bool is_done;
} replacement;

static bool has_entry(lake *l, int64_t number) {
    g_autoptr(json) entry = NULL;
    delta_log log = table_log(l, RIG_DATASET);
    assert_ok(delta_read_entry(&log, number, &entry));
    return entry != NULL;
}

static void replace_once_the_log_shrinks(lake *l, void *context) {
    replacement *r = context;
    if (r->is_done || has_entry(l, 0))
        return;
    rig_drop_both(l, r->model);
    for (int key = 1; key <= 3; key++)
        rig_write_both(l, r->model, &WRITE_OF(MODE_APPEND, key, UPSERT(key, 1)));
    r->is_done = true;
}

static void a_clean_up_leaves_the_log_of_a_dataset_that_was_made_again(void **state) {
    g_auto(rig) start = rig_open(*state, (model_shape){.keys = 9});
    rig_write_both(start.lake, start.model, &WRITE_OF(MODE_APPEND, 1, UPSERT(1, 1)));
    rig_advance_log(start.lake, start.model, LOG_CHECKPOINT_INTERVAL + 1);
    replacement r = {.model = start.model};
    trouble plan = {TROUBLE_CROWD, 1, .meanwhile = replace_once_the_log_shrinks, .context = &r};
    g_auto(troubled_lake) t = troubled_lake_open(start.lake, plan);
    assert_ok(rig_clean_up(t.troubled));
    assert_true(r.is_done && has_entry(t.calm, 1) && has_entry(t.calm, 2));
    rig_check(t.calm, r.model, true);
}

static tarn_error *name_position(const void *version, G_GNUC_UNUSED const table *head,
                                 versions_in_use *in_use) {
    g_array_append_vals(in_use->single, &((const model_version *)version)->number, 1);
    return NULL;
}

static tarn_error *maintain_for_consumer(lake *l, const model *m) {
    upkeep_request request = {l, RIG_DATASET, .keep.find_in_use = name_position,
                              .keep.context = m->versions->pdata[1]};
    return upkeep_maintain(&request, &(upkeep_report){0});
}

static void commit_and_maintain(lake *l, void *m) {
    commit_to_tail(l, m);
    assert_ok(maintain_for_consumer(l, m));
}

static void the_version_of_a_consumer_outlasts_upkeep_that_races(void **state) {
    g_auto(rig) start = rig_open_tailed(*state, 2);
    for (int at = 1, hit = true; hit; at++) {
        g_autoptr(model) m = model_copy(start.model);
        trouble plan = {TROUBLE_PAUSE, at, .meanwhile = commit_and_maintain, .context = m};
        g_auto(troubled_lake) t = troubled_lake_open(start.lake, plan);
        g_autoptr(tarn_error) error = maintain_for_consumer(t.troubled, m);
        assert_true(!error || error_is(error, CAUSE_DAMAGE));
        hit = troubled_lake_was_hit(&t);
        const model_version *position = m->versions->pdata[1];
        g_autoptr(table) from = NULL, to = NULL, expired = NULL;
        assert_error(table_open_version(t.calm, RIG_DATASET, 0, &expired), TARN_INVALID,
                     "retention");
        assert_ok(table_open_version(t.calm, RIG_DATASET, position->number, &from));
        assert_ok(table_open(t.calm, RIG_DATASET, &to));
        rig_check_version(from, &m->shape, position);
        g_autoptr(GPtrArray) expected = model_diff(&m->shape, position, model_current(m));
        rig_check_diff(from, to, expected);
    }
}

// A writer that commits before each call of the store, except while upkeep holds the lock.
typedef struct {
    model *model;
    const troubled_lake *lake;
    bool is_locked;
    int commits, locks, files_moved;
} crowd;

static void commit_unless_locked(lake *l, void *context) {
    crowd *c = context;
    if (c->is_locked)
        return;
    assert_true(++c->commits < 2000);
    rig_follow_upkeep(l, c->model);
    rig_write_both(l, c->model,
                   &WRITE_OF(MODE_MERGE, 0, UPSERT(2 + c->commits % 2 * 3, c->commits)));
}

static void acquire(void *context, G_GNUC_UNUSED const char *dataset_id) {
    crowd *c = context;
    c->is_locked = true;
    c->locks++;
    c->files_moved = troubled_lake_files_moved(c->lake);
}

static void release(void *context, G_GNUC_UNUSED const char *dataset_id) {
    crowd *c = context;
    c->is_locked = false;
    assert_int_equal(troubled_lake_files_moved(c->lake), c->files_moved);
}

static void await(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *dataset_id) {
}

static void upkeep_ends_beside_a_restless_writer_and_moves_no_row_under_the_lock(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 2);
    int64_t wanted = model_current(r.model)->number;
    crowd c = {.model = r.model};
    trouble plan = {TROUBLE_CROWD, 1, .meanwhile = commit_unless_locked, .context = &c};
    g_auto(troubled_lake) t = troubled_lake_open(r.lake, plan);
    c.lake = &t;
    upkeep_request request = {t.troubled, RIG_DATASET,
                              .lock = &(commit_lock){&c, acquire, release, await}};
    upkeep_report report = {0};
    assert_ok(upkeep_maintain(&request, &report));
    assert_true(report.changes_flushed > 0 && report.files_compacted > 0);
    assert_true(report.versions_expired > 0 && report.files_removed > 0);
    assert_int_equal(c.locks, 3);
    assert_true(troubled_lake_files_moved(&t) > 0);
    rig_follow_upkeep(t.calm, r.model);
    assert_true(model_plain(r.model)->number >= wanted);
    rig_check(t.calm, r.model, false);
    g_autoptr(table) now = NULL;
    assert_ok(table_open(t.calm, RIG_DATASET, &now));
    assert_ok(upkeep_verify(now));
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        sandbox_test(a_flush_changes_no_row_whatever_goes_by),
        sandbox_test(a_compaction_changes_no_row_whatever_goes_by),
        sandbox_test(a_clean_up_changes_no_row_whatever_goes_by),
        sandbox_test(a_flush_keeps_just_the_later_changes_of_a_joined_file),
        sandbox_test(a_flush_names_no_file_that_a_clean_up_has_removed),
        sandbox_test(a_clean_up_leaves_the_log_of_a_dataset_that_was_made_again),
        sandbox_test(the_version_of_a_consumer_outlasts_upkeep_that_races),
        sandbox_test(upkeep_ends_beside_a_restless_writer_and_moves_no_row_under_the_lock),
    };
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
