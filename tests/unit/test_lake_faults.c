// A fault at every call of the store in turn. The dataset must be at its old version or its new
// one, and whole; and the next run must end at the new one.
#include "delta/log.h"
#include "support/troubled_lake.h"

static const trouble_kind faults[] = {TROUBLE_PASSING, TROUBLE_LASTING, TROUBLE_LANDING};

// That before the current one.
static const model_version *version_to_restore(const model *m) {
    return m->versions->pdata[m->versions->len - 2];
}

// `write` is NULL for a restore.
static tarn_error *act(lake *l, const model *m, const model_write *write) {
    txn_result result;
    return write ? rig_write(l, &m->shape, write)
                 : history_restore(l, RIG_DATASET, version_to_restore(m)->number, "restoring", NULL,
                                   &result);
}

static void fail_each_call(const rig *r, const model_write *write) {
    g_autoptr(model) after = model_copy(r->model);
    if (write)
        assert_true(model_apply(after, write).new_version);
    else
        model_restore(after, version_to_restore(after));
    int failures[2] = {0}; // That left the old version, and the new one.
    for (size_t kind = 0; kind < G_N_ELEMENTS(faults); kind++) {
        for (int at = 1, hit = true; hit; at++) {
            g_auto(troubled_lake) t =
                troubled_lake_open(r->lake, (trouble){faults[kind], .at = at});
            g_autoptr(tarn_error) error = act(t.troubled, r->model, write);
            hit = troubled_lake_was_hit(&t);
            if (error && at > 1 && troubled_lake_is_unchanged(&t, r->lake))
                continue;
            bool is_new = !error || rig_entry(t.calm) != r->model->entry;
            rig_check(t.calm, is_new ? after : r->model, true);
            if (!error)
                continue;
            assert_error(g_steal_pointer(&error), TARN_TRANSIENT, "the store is troubled");
            failures[is_new]++;
            if (write || !is_new)
                assert_ok(act(t.calm, r->model, write));
            rig_check(t.calm, after, false);
        }
    }
    assert_true(failures[0] > 0 && failures[1] > 0);
}

static void a_first_commit_survives_each_store_fault(void **state) {
    g_auto(rig) r =
        rig_open(*state, (model_shape){.key_columns = 1, .partitioned = true, .keys = 9});
    fail_each_call(&r, &WRITE_OF(MODE_APPEND, 1, UPSERT(1, 1), UPSERT(2, 1), BAD_ROW(3)));
}

static void an_append_and_its_checkpoint_survive_each_store_fault(void **state) {
    g_auto(rig) r = rig_open(*state, (model_shape){.keys = 9});
    rig_write_both(r.lake, r.model, &WRITE_OF(MODE_APPEND, 70, UPSERT(1, 1)));
    fail_each_call(&r, &WRITE_OF(MODE_APPEND, 140, UPSERT(2, 1), UPSERT(2, 1)));
}

static void a_commit_that_summarises_the_log_survives_each_store_fault(void **state) {
    g_auto(rig) r = rig_open(*state, (model_shape){.keys = 9});
    rig_advance_log(r.lake, r.model, LOG_CHECKPOINT_INTERVAL - 1);
    model_write w = WRITE_OF(MODE_APPEND, 1, UPSERT(1, 1));
    assert_true(model_apply(r.model, &w).new_version);
    const char *const puts[] = {".json", "_last_checkpoint"};
    for (size_t i = 0; i < G_N_ELEMENTS(puts) * G_N_ELEMENTS(faults); i++) {
        trouble plan = {faults[i / 2], .at = 1, .only_put_of = puts[i % 2]};
        g_auto(troubled_lake) t = troubled_lake_open(r.lake, plan);
        g_autoptr(tarn_error) error = rig_write(t.troubled, &r.model->shape, &w);
        assert_true(troubled_lake_was_hit(&t));
        // Only the entry's put can fail the commit, and only for good.
        assert_int_equal(error != NULL, plan.kind == TROUBLE_LASTING && i % 2 == 0);
        assert_ok(rig_write(t.calm, &r.model->shape, &w));
        rig_check(t.calm, r.model, true);
    }
}

static rig open_with_history(const sandbox *s) {
    rig r = rig_open(s, (model_shape){.key_columns = 2, .sequenced = true, .keys = 9});
    rig_write_both(r.lake, r.model,
                   &WRITE_OF(MODE_MERGE, 1, UPSERT(3, 1), UPSERT(1, 1), DELETE(2, 2)));
    rig_write_both(r.lake, r.model,
                   &WRITE_OF(MODE_MERGE, 2, UPSERT(1, 2), DELETE(4, 2), BAD_ROW(5)));
    return r;
}

static void a_sequenced_merge_survives_each_store_fault(void **state) {
    g_auto(rig) r = open_with_history(*state);
    fail_each_call(&r, &WRITE_OF(MODE_MERGE, 3, UPSERT(2, 3), DELETE(3, 3), UPSERT(4, 1)));
}

static void a_restore_survives_each_store_fault(void **state) {
    g_auto(rig) r = open_with_history(*state);
    fail_each_call(&r, NULL);
}

static void a_commit_to_a_tail_survives_each_store_fault(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 1);
    fail_each_call(&r, &WRITE_OF(MODE_MERGE, 2, UPSERT(2, 3), DELETE(3, 3), BAD_ROW(4)));
}

static void a_commit_that_joins_tail_files_survives_each_store_fault(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 8);
    model_write w = WRITE_OF(MODE_MERGE, 2, UPSERT(2, 20));
    fail_each_call(&r, &w);
    rig_write_both(r.lake, r.model, &w);
    g_autoptr(table) t = NULL;
    assert_ok(table_open(r.lake, RIG_DATASET, &t));
    assert_in_range(table_tail(t).files, 2, 3);
}

static void a_write_that_flushes_survives_each_store_fault(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 2);
    fail_each_call(&r, &WRITE_OF(MODE_APPEND, 2, UPSERT(4, 9)));
}

static void a_restore_of_a_version_with_a_tail_survives_each_store_fault(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 3);
    fail_each_call(&r, NULL);
}

static void fail_each_call_of_upkeep(const rig *r, tarn_error *(*upkeep)(lake *, bool)) {
    int failures = 0;
    for (size_t kind = 0; kind < G_N_ELEMENTS(faults); kind++) {
        for (int at = 1, hit = true; hit; at++) {
            g_auto(troubled_lake) t =
                troubled_lake_open(r->lake, (trouble){faults[kind], .at = at});
            g_autoptr(tarn_error) error = upkeep(t.troubled, true);
            hit = troubled_lake_was_hit(&t);
            failures += error != NULL;
            if (error && at > 1 && troubled_lake_is_unchanged(&t, r->lake))
                continue;
            g_autoptr(model) after = model_copy(r->model);
            rig_follow_upkeep(t.calm, after);
            assert_true(error || after->tail->len == 0);
            rig_check_versions_left(t.calm, after);
            rig_maintain_both(t.calm, after, true);
            rig_check(t.calm, after, false);
        }
    }
    assert_true(failures > 0);
}

static void maintain_survives_each_store_fault(void **state) {
    g_auto(rig) r = open_with_history(*state);
    fail_each_call_of_upkeep(&r, rig_maintain);
}

static void a_flush_survives_each_store_fault(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 2);
    fail_each_call_of_upkeep(&r, rig_flush);
}

static void maintain_of_a_tail_survives_each_store_fault(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 1);
    fail_each_call_of_upkeep(&r, rig_maintain);
}

static void a_drop_that_is_cut_short_leaves_the_dataset_whole_or_gone(void **state) {
    g_auto(rig) r = open_with_history(*state);
    g_autoptr(model) gone = model_new(r.model->shape);
    for (int at = 1, hit = true; hit; at++) {
        g_auto(troubled_lake) t = troubled_lake_open(r.lake, (trouble){TROUBLE_LASTING, .at = at});
        g_autoptr(tarn_error) error = lake_drop(t.troubled, RIG_DATASET);
        hit = troubled_lake_was_hit(&t);
        assert_int_equal(error != NULL, hit);
        rig_check(t.calm, rig_entry(t.calm) < 0 ? gone : r.model, false);
        assert_ok(lake_drop(t.calm, RIG_DATASET));
        rig_check(t.calm, gone, true);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandbox_test(a_first_commit_survives_each_store_fault),
        sandbox_test(an_append_and_its_checkpoint_survive_each_store_fault),
        sandbox_test(a_commit_that_summarises_the_log_survives_each_store_fault),
        sandbox_test(a_sequenced_merge_survives_each_store_fault),
        sandbox_test(a_restore_survives_each_store_fault),
        sandbox_test(maintain_survives_each_store_fault),
        sandbox_test(a_commit_to_a_tail_survives_each_store_fault),
        sandbox_test(a_commit_that_joins_tail_files_survives_each_store_fault),
        sandbox_test(a_write_that_flushes_survives_each_store_fault),
        sandbox_test(a_restore_of_a_version_with_a_tail_survives_each_store_fault),
        sandbox_test(a_flush_survives_each_store_fault),
        sandbox_test(maintain_of_a_tail_survives_each_store_fault),
        sandbox_test(a_drop_that_is_cut_short_leaves_the_dataset_whole_or_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
