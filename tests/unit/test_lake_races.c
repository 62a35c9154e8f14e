// A writer is paused at every call of the store in turn, while another does its work.
#include "delta/log.h"
#include "support/troubled_lake.h"

// What the paused one and the other do. The model follows the other, and is then brought up to
// date.
typedef struct {
    model *model;
    const model_write *paused, *other;
} race;

typedef void (*interloper)(lake *l, void *race);
// Takes what the paused writer's run returned.
typedef void (*race_judge)(lake *l, const race *r, tarn_error *error);

static bool has_committed(lake *l, const model_write *w) {
    g_autoptr(table) t = NULL;
    g_autoptr(checkpoint) stored = checkpoint_new((checkpoint_type){.any = true});
    assert_ok(table_open(l, RIG_DATASET, &t));
    assert_ok(table_checkpoint(t, &(producer){.kind = "sync", .id = "first"}, stored));
    return json_int(stored->value, 0) == w->position;
}

static void catch_up(lake *l, const race *r) {
    if (model_current(r->model)->positions[0] != r->paused->position && has_committed(l, r->paused))
        model_apply(r->model, r->paused);
}

static void pause_at_each_call(const rig *start, race r, interloper meanwhile, race_judge judge) {
    for (int at = 1;; at++) {
        g_autoptr(model) m = r.model = model_copy(start->model);
        trouble plan = {TROUBLE_PAUSE, at, .meanwhile = meanwhile, .context = &r};
        g_auto(troubled_lake) t = troubled_lake_open(start->lake, plan);
        g_autoptr(tarn_error) error = rig_write(t.troubled, &m->shape, r.paused);
        if (!troubled_lake_was_hit(&t)) {
            assert_ok(g_steal_pointer(&error));
            assert_true(at > 5);
            return;
        }
        catch_up(t.calm, &r);
        judge(t.calm, &r, g_steal_pointer(&error));
    }
}

static void run_the_same_sync(lake *l, void *context) {
    const race *r = context;
    assert_ok(rig_write(l, &r->model->shape, r->paused));
}

static void expect_the_rows_once(lake *l, const race *r, tarn_error *error) {
    rig_check(l, r->model, true);
    if (error)
        assert_error(error, TARN_FAILED, "overtaken");
}

static rig open_appended(const sandbox *s) {
    rig r = rig_open(s, (model_shape){.keys = 9});
    rig_write_both(r.lake, r.model, &WRITE_OF(MODE_APPEND, 1, UPSERT(1, 1)));
    return r;
}

static void a_run_overtaken_by_its_own_sync_repeats_no_row(void **state) {
    g_auto(rig) r = open_appended(*state);
    race both = {.paused = &WRITE_OF(MODE_APPEND, 2, UPSERT(2, 1), UPSERT(3, 1))};
    pause_at_each_call(&r, both, run_the_same_sync, expect_the_rows_once);
}

static void run_another_sync(lake *l, void *context) {
    const race *r = context;
    catch_up(l, r);
    rig_write_both(l, r->model, r->other);
}

static void expect_success(lake *l, const race *r, tarn_error *error) {
    assert_ok(error);
    assert_true(has_committed(l, r->paused));
    rig_check(l, r->model, true);
}

static rig open_sequenced(const sandbox *s) {
    rig r = rig_open(s, (model_shape){.key_columns = 1, .sequenced = true, .keys = 9});
    rig_write_both(r.lake, r.model, &WRITE_OF(MODE_MERGE, 1, UPSERT(3, 1), UPSERT(1, 1)));
    rig_write_both(r.lake, r.model, &WRITE_OF(MODE_MERGE, 2, UPSERT(2, 1), DELETE(4, 1)));
    return r;
}

static void a_lost_race_is_merged_again_from_the_staged_rows(void **state) {
    g_auto(rig) r = open_sequenced(*state);
    model_write other = WRITE_OF(MODE_MERGE, 1, DELETE(1, 3), UPSERT(2, 2), UPSERT(5, 2));
    other.writer = 1;
    race both = {.paused = &WRITE_OF(MODE_MERGE, 3, UPSERT(1, 2), UPSERT(2, 3), DELETE(5, 3)),
                 .other = &other};
    pause_at_each_call(&r, both, run_another_sync, expect_success);
}

static void clean_up(lake *l, void *context) {
    const race *r = context;
    catch_up(l, r);
    rig_maintain_both(l, r->model, true);
}

// With no grace, upkeep may take a file from under the writer, which then fails.
static void expect_the_next_run_to_finish(lake *l, const race *r, tarn_error *error) {
    assert_true(error || has_committed(l, r->paused));
    error_free(error);
    rig_check(l, r->model, true);
    assert_ok(rig_write(l, &r->model->shape, r->paused));
    catch_up(l, r);
    assert_int_equal(model_current(r->model)->positions[0], r->paused->position);
    rig_check(l, r->model, false);
}

static void upkeep_removes_no_file_of_a_commit_under_way(void **state) {
    g_auto(rig) r = open_sequenced(*state);
    race both = {.paused = &WRITE_OF(MODE_MERGE, 3, UPSERT(1, 2), DELETE(5, 3), BAD_ROW(6))};
    pause_at_each_call(&r, both, clean_up, expect_the_next_run_to_finish);
}

static void clean_the_log(lake *l, void *context) {
    const race *r = context;
    catch_up(l, r);
    rig_advance_log(l, r->model, LOG_CHECKPOINT_INTERVAL + 1);
    rig_maintain_both(l, r->model, true);
}

static void a_writer_that_sleeps_through_log_clean_up_loses_no_row(void **state) {
    g_auto(rig) r = open_appended(*state);
    // The race starts from a lake of few files, so that it is quick to copy and to clean.
    rig_advance_log(r.lake, r.model, LOG_CHECKPOINT_INTERVAL - 3);
    rig_maintain_both(r.lake, r.model, true);
    rig_advance_log(r.lake, r.model, LOG_CHECKPOINT_INTERVAL - 2);
    race both = {.paused = &WRITE_OF(MODE_APPEND, 2, UPSERT(2, 1))};
    pause_at_each_call(&r, both, clean_the_log, expect_the_next_run_to_finish);
}

static void drop(lake *l, void *context) {
    const race *r = context;
    rig_drop_both(l, r->model);
    if (r->other)
        rig_write_both(l, r->model, r->other);
}

static void expect_no_dropped_row(lake *l, const race *r, tarn_error *error) {
    error_free(error);
    rig_check(l, r->model, true);
}

static void a_writer_that_sleeps_through_a_drop_leaves_no_damage(void **state) {
    g_auto(rig) r = rig_open(*state, (model_shape){.keys = 9});
    model_write other = WRITE_OF(MODE_APPEND, 1, UPSERT(7, 1));
    other.writer = 1;
    for (int position = 1; position <= 3; position++) {
        race both = {.paused = &WRITE_OF(MODE_APPEND, position, UPSERT(position, 1))};
        pause_at_each_call(&r, both, drop, expect_no_dropped_row);
        both.other = &other;
        pause_at_each_call(&r, both, drop, expect_no_dropped_row);
        rig_write_both(r.lake, r.model, both.paused);
    }
}

#define TAIL_COMMIT WRITE_OF(MODE_MERGE, 2, UPSERT(2, 30), DELETE(3, 30), UPSERT(9, 30))

static void a_commit_to_a_tail_lands_on_whatever_another_writer_left(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 2);
    pause_at_each_call(&r, (race){.paused = &TAIL_COMMIT}, run_the_same_sync, expect_the_rows_once);
    // A tail, a plain table, and no rows, on which the changes that were staged cannot be a tail.
    model_write others[] = {WRITE_OF(MODE_MERGE, 1, DELETE(2, 20), UPSERT(3, 20)),
                            WRITE_OF(MODE_APPEND, 1, UPSERT(10, 20)),
                            {.mode = MODE_SNAPSHOT}};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        others[i].writer = 1;
        pause_at_each_call(&r, (race){.paused = &TAIL_COMMIT, .other = &others[i]},
                           run_another_sync, expect_success);
    }
}

static void flush(lake *l, void *context) {
    const race *r = context;
    catch_up(l, r);
    assert_ok(rig_flush(l, false));
    rig_follow_upkeep(l, r->model);
    assert_int_equal(r->model->tail->len, 0);
}

static void a_commit_that_joins_tail_files_brings_back_no_flushed_change(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 8);
    pause_at_each_call(&r, (race){.paused = &TAIL_COMMIT}, flush, expect_success);
}

static void clean_up_under_the_tail(lake *l, void *context) {
    const race *r = context;
    catch_up(l, r);
    assert_ok(rig_clean_up(l));
    rig_follow_upkeep(l, r->model);
    g_ptr_array_remove_range(r->model->versions, 0, r->model->versions->len - 1);
}

static void upkeep_removes_no_file_of_a_commit_to_a_tail(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 2);
    race both = {.paused = &TAIL_COMMIT};
    pause_at_each_call(&r, both, clean_up, expect_the_next_run_to_finish);
    pause_at_each_call(&r, both, clean_up_under_the_tail, expect_the_next_run_to_finish);
}

static void restore(lake *l, void *context) {
    const race *r = context;
    catch_up(l, r);
    rig_restore_both(l, r->model, r->model->versions->pdata[1]);
}

static void a_commit_to_a_tail_does_not_outlive_a_restore_or_a_drop(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 2);
    race both = {.paused = &TAIL_COMMIT};
    pause_at_each_call(&r, both, restore, expect_the_rows_once);
    pause_at_each_call(&r, both, drop, expect_no_dropped_row);
}

static void write_past_upkeep(lake *l, void *context) {
    const race *r = context;
    r->model->entry = rig_entry(l);
    rig_write_both(l, r->model, r->other);
}

static void upkeep_that_is_overtaken_keeps_the_new_rows(void **state) {
    g_auto(rig) start = open_sequenced(*state);
    race r = {.other = &WRITE_OF(MODE_MERGE, 3, UPSERT(1, 2), DELETE(2, 3), UPSERT(4, 3))};
    for (int at = 1, hit = true; hit; at++) {
        g_autoptr(model) m = r.model = model_copy(start.model);
        trouble plan = {TROUBLE_PAUSE, at, .meanwhile = write_past_upkeep, .context = &r};
        g_auto(troubled_lake) t = troubled_lake_open(start.lake, plan);
        assert_ok(rig_maintain(t.troubled, true));
        hit = troubled_lake_was_hit(&t);
        rig_maintain_both(t.calm, m, true);
        rig_check(t.calm, m, true);
    }
}

static void expire_versions(lake *l, G_GNUC_UNUSED void *context) {
    assert_ok(rig_maintain(l, true));
}

static void a_restore_brings_back_no_file_that_upkeep_removes(void **state) {
    g_auto(rig) start = open_sequenced(*state);
    int restored = 0;
    for (int at = 1, hit = true; hit; at++) {
        trouble plan = {TROUBLE_PAUSE, at, .meanwhile = expire_versions};
        g_auto(troubled_lake) t = troubled_lake_open(start.lake, plan);
        txn_result result;
        g_autoptr(tarn_error) error =
            history_restore(t.troubled, RIG_DATASET, 0, "restoring", NULL, &result);
        hit = troubled_lake_was_hit(&t);
        g_autoptr(table) now = NULL;
        assert_ok(table_open(t.calm, RIG_DATASET, &now));
        g_autoptr(model) m = model_copy(start.model);
        if (!error || table_version(now)->number != model_current(m)->number) {
            model_restore(m, m->versions->pdata[0]);
            model_current(m)->number = table_version(now)->number;
            restored++;
        }
        rig_check_version(now, &m->shape, model_current(m));
        assert_ok(upkeep_verify(now));
    }
    assert_true(restored > 1);
}

static void a_run_that_is_taken_over_commits_once(void **state) {
    g_auto(rig) r = open_appended(*state);
    model_write w = WRITE_OF(MODE_APPEND, 0, UPSERT(2, 1));
    g_auto(rig_run) first = {0}, second = {0};
    assert_ok(rig_read(r.lake, &r.model->shape, &w, "one-run", NULL, &first));
    assert_ok(rig_read(r.lake, &r.model->shape, &w, "one-run", NULL, &second));
    assert_ok(txn_commit(second.txn));
    assert_ok(txn_commit(first.txn));
    model_apply(r.model, &w);
    rig_check(r.lake, r.model, true);
}

static void a_restore_fences_the_runs_under_way(void **state) {
    g_auto(rig) r = open_sequenced(*state);
    g_auto(rig_run) run = {0};
    assert_ok(rig_read(r.lake, &r.model->shape, &WRITE_OF(MODE_MERGE, 3, UPSERT(5, 1)), NULL, NULL,
                       &run));
    txn_result result;
    assert_ok(history_restore(r.lake, RIG_DATASET, 0, "restoring", NULL, &result));
    model_restore(r.model, r.model->versions->pdata[0]);
    assert_error(txn_commit(run.txn), TARN_FAILED, "overtaken");
    rig_check(r.lake, r.model, true);
}

typedef struct {
    rig *rig;
    int acquired, released;
} contest;

static void commit_first(void *context, G_GNUC_UNUSED const char *dataset_id) {
    const rig *r = ((contest *)context)->rig;
    rig_advance_log(r->lake, r->model, r->model->entry + 1);
}

static void count_acquire(void *context, G_GNUC_UNUSED const char *dataset_id) {
    ((contest *)context)->acquired++;
}

static void count_release(void *context, G_GNUC_UNUSED const char *dataset_id) {
    ((contest *)context)->released++;
}

static void a_retry_holds_the_lock_and_gives_it_back(void **state) {
    g_auto(rig) r = open_appended(*state);
    contest c = {.rig = &r};
    commit_lock lock = {&c, count_acquire, count_release, .await = commit_first};
    model_write w = WRITE_OF(MODE_APPEND, 2, UPSERT(2, 1));
    g_auto(rig_run) run = {0};
    assert_ok(rig_read(r.lake, &r.model->shape, &w, NULL, &lock, &run));
    assert_ok(txn_commit(run.txn));
    assert_true(c.acquired == 1 && c.released == 1);
    model_apply(r.model, &w);
    rig_check(r.lake, r.model, true);
}

// A store on which another writer takes each log entry just before it is put.
static struct {
    rig *rig;
    const store_ops *real;
    int races;
} rival;

static tarn_error *put_after_rival(store *self, const char *key, GBytes *bytes, bool *created) {
    if (g_regex_match_simple("_delta_log/[0-9]+\\.json$", key, 0, 0)) {
        const store_ops *contested = self->ops;
        self->ops = rival.real;
        rig_advance_log(rival.rig->lake, rival.rig->model, rival.rig->model->entry + 1);
        self->ops = contested;
        rival.races++;
    }
    return rival.real->put_if_absent(self, key, bytes, created);
}

static void a_writer_gives_up_after_three_lost_races(void **state) {
    g_auto(rig) r = open_appended(*state);
    model_write w = WRITE_OF(MODE_APPEND, 2, UPSERT(2, 1));
    rival.rig = &r;
    rival.real = r.lake->store->ops;
    store_ops contested = *rival.real;
    contested.put_if_absent = put_after_rival;
    r.lake->store->ops = &contested;
    tarn_error *error = rig_write(r.lake, &r.model->shape, &w);
    r.lake->store->ops = rival.real;
    rival.rig = NULL;
    assert_error(error, TARN_TRANSIENT, "came first");
    assert_int_equal(rival.races, 3);
    rig_check(r.lake, r.model, true);
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        sandbox_test(a_run_overtaken_by_its_own_sync_repeats_no_row),
        sandbox_test(a_lost_race_is_merged_again_from_the_staged_rows),
        sandbox_test(upkeep_removes_no_file_of_a_commit_under_way),
        sandbox_test(a_writer_that_sleeps_through_log_clean_up_loses_no_row),
        sandbox_test(a_writer_that_sleeps_through_a_drop_leaves_no_damage),
        sandbox_test(a_commit_to_a_tail_lands_on_whatever_another_writer_left),
        sandbox_test(a_commit_that_joins_tail_files_brings_back_no_flushed_change),
        sandbox_test(upkeep_removes_no_file_of_a_commit_to_a_tail),
        sandbox_test(a_commit_to_a_tail_does_not_outlive_a_restore_or_a_drop),
        sandbox_test(upkeep_that_is_overtaken_keeps_the_new_rows),
        sandbox_test(a_restore_brings_back_no_file_that_upkeep_removes),
        sandbox_test(a_run_that_is_taken_over_commits_once),
        sandbox_test(a_restore_fences_the_runs_under_way),
        sandbox_test(a_retry_holds_the_lock_and_gives_it_back),
        sandbox_test(a_writer_gives_up_after_three_lost_races),
    };
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
