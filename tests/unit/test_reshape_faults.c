// A rename and a reshape meet a fault at every call of the store in turn, and a writer before each.
#include "base/file.h"
#include "delta/log.h"
#include "lake/history/rename.h"
#include "lake/read/tombstones.h"
#include "lake/read/version_reader.h"
#include "lake/table/rename_marks.h"
#include "project/load/load.h"
#include "run/reshape/reshape.h"
#include "support/troubled_lake.h"

#define MOVED "moved"

static const trouble_kind faults[] = {TROUBLE_LASTING, TROUBLE_LANDING, TROUBLE_PASSING};
#define LATE_WRITE WRITE_OF(MODE_MERGE, 7, UPSERT(2, 9), UPSERT(8, 9))

static tarn_error *move(lake *l) {
    return rename_dataset(&(rename_request){l, RIG_DATASET, .to = MOVED});
}

static bool is_stored(lake *l, const char *id) {
    bool found = false;
    assert_ok(lake_has(l, id, &found));
    return found;
}

static void check_whole_under_an_id(lake *l, const model *m) {
    int found = 0;
    for (const char *const *id = NAMES(RIG_DATASET, MOVED); *id; id++) {
        g_autoptr(table) t = NULL;
        assert_ok(table_open(l, *id, &t));
        if (!table_schema(t))
            continue;
        found++;
        rig_check_version(t, &m->shape, model_current(m));
    }
    assert_true(found > 0);
}

static void check_moved(lake *l, const model *m) {
    assert_false(is_stored(l, RIG_DATASET));
    g_autoptr(table) t = NULL;
    assert_ok(table_open(l, MOVED, &t));
    assert_ok(rename_refuse_sealed(t));
    for (guint i = m->versions->len; i-- > 0;) {
        rig_check_version(t, &m->shape, m->versions->pdata[i]);
        g_autoptr(table) later = g_steal_pointer(&t);
        assert_ok(table_open_previous(later, &t));
    }
}

static void a_rename_goes_on_after_each_store_fault(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 1);
    int failures = 0;
    size_t kinds = G_N_ELEMENTS(faults) - (rig_effort() == 1);
    for (size_t kind = 0; kind < kinds; kind++) {
        for (int at = 1, hit = true; hit; at++) {
            g_auto(troubled_lake) t = troubled_lake_open(r.lake, (trouble){faults[kind], .at = at});
            g_autoptr(tarn_error) error = move(t.troubled);
            hit = troubled_lake_was_hit(&t);
            failures += error != NULL;
            if (error && at > 1 && troubled_lake_is_unchanged(&t, r.lake))
                continue;
            check_whole_under_an_id(t.calm, r.model);
            if (error)
                assert_ok(move(t.calm));
            check_moved(t.calm, r.model);
        }
    }
    assert_true(failures > 0);
}

typedef struct {
    model *model;
    int taken, refused;
} rival;

static void note_write(rival *w, lake *l, tarn_error *error, int64_t entry_before) {
    if (error) {
        assert_error(error, TARN_FAILED, "rename");
        w->refused++;
        return;
    }
    w->model->entry = entry_before;
    model_apply(w->model, &LATE_WRITE);
    check_whole_under_an_id(l, w->model);
    w->taken++;
}

static void write_meanwhile(lake *l, void *context) {
    rival *w = context;
    note_write(w, l, rig_write(l, &w->model->shape, &LATE_WRITE), w->model->entry);
}

static void a_write_during_a_rename_moves_along_or_is_refused(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 1);
    rival w = {0};
    for (int at = 1, hit = true; hit; at++) {
        g_autoptr(model) m = w.model = model_copy(r.model);
        g_auto(troubled_lake) t = troubled_lake_open(
            r.lake, (trouble){TROUBLE_PAUSE, at, .meanwhile = write_meanwhile, .context = &w});
        assert_ok(move(t.troubled));
        hit = troubled_lake_was_hit(&t);
        check_moved(t.calm, m);
    }
    assert_true(w.taken > 0 && w.refused > 0);
}

static void move_meanwhile(lake *l, G_GNUC_UNUSED void *context) {
    assert_ok(move(l));
}

static void a_write_that_a_rename_passes_reports_whether_it_has_committed(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 1);
    int outcomes[2] = {0};
    for (int at = 1;; at++) {
        g_autoptr(model) m = model_copy(r.model);
        g_auto(troubled_lake) t =
            troubled_lake_open(r.lake, (trouble){TROUBLE_PAUSE, at, .meanwhile = move_meanwhile});
        g_autoptr(tarn_error) error = rig_write(t.troubled, &m->shape, &LATE_WRITE);
        if (!troubled_lake_was_hit(&t))
            break;
        outcomes[!error]++;
        g_autoptr(table) moved = NULL;
        assert_ok(table_open(t.calm, MOVED, &moved));
        bool has_committed = table_version(moved)->number > model_current(m)->number;
        // Only a fault of the store leaves it open.
        assert_true(has_committed == !error || error_is(error, CAUSE_DAMAGE));
        if (has_committed)
            model_apply(m, &LATE_WRITE);
        check_moved(t.calm, m);
    }
    assert_true(outcomes[0] > 0 && outcomes[1] > 0);
}

static void start_meanwhile(lake *l, void *has_started) {
    g_autoptr(schema) s = schema_new();
    schema_add_column(s, "n", (column_type){.kind = TYPE_INT64}, true);
    txn_options first = {.dataset_id = MOVED,
                         .schema = s,
                         .producer = {.kind = "write", .run_id = "rival"},
                         .empty_makes_version = true};
    g_autoptr(txn) t = NULL;
    g_autoptr(tarn_error) e = txn_begin(l, &first, &t);
    e = e ?: txn_end_read(t, NULL);
    e = e ?: txn_commit(t);
    *(bool *)has_started = !e;
}

static void of_a_rename_and_a_first_write_to_the_new_id_one_gives_way(void **state) {
    g_auto(rig) r = rig_open_tailed(*state, 1);
    int outcomes[2] = {0};
    for (int at = 1, hit = true; hit; at++) {
        bool has_started = false;
        g_auto(troubled_lake) t =
            troubled_lake_open(r.lake, (trouble){TROUBLE_PAUSE, at, .meanwhile = start_meanwhile,
                                                 .context = &has_started});
        tarn_error *error = move(t.troubled);
        hit = troubled_lake_was_hit(&t);
        outcomes[has_started]++;
        if (has_started) {
            assert_error(error, TARN_INVALID, "already stored");
            assert_true(is_stored(t.calm, MOVED));
            rig_check(t.calm, r.model, true);
        } else {
            assert_ok(error);
            check_moved(t.calm, r.model);
        }
    }
    assert_true(outcomes[0] > 0 && outcomes[1] > 0);
}

static void a_rename_takes_the_log_checkpoint_along(void **state) {
    g_auto(rig) r = rig_open(*state, (model_shape){.keys = 9});
    rig_write_both(r.lake, r.model, &WRITE_OF(MODE_APPEND, 1, UPSERT(1, 1)));
    rig_advance_log(r.lake, r.model, LOG_CHECKPOINT_INTERVAL - 1);
    assert_ok(move(r.lake));
    g_autoptr(store_object) hint = NULL;
    assert_ok(r.lake->store->ops->stat(r.lake->store, MOVED "/_delta_log/_last_checkpoint", &hint));
    assert_non_null(hint);
    assert_ok(rename_dataset(&(rename_request){r.lake, MOVED, .to = RIG_DATASET}));
    rig_follow_upkeep(r.lake, r.model);
    rig_check(r.lake, r.model, true);
}

// The rig's dataset, with another name and type for `amount`, no `zone`, and another type of key.
static const char definitions[] =
    "limits: {threads: 1}\n"
    "datasets:\n"
    "  " RIG_DATASET ":\n"
    "    columns: {shelf: string, bin: string, at: int64, total: 'decimal(9,2)'}\n"
    "    primary_key: [shelf, bin]\n"
    "    sequence_by: at\n";

typedef struct {
    rig rig;
    project *project;
    workspace *workspace;
} site;

static site site_open(const sandbox *box) {
    site s = {.rig = rig_open(box, (model_shape){.key_columns = 2, .sequenced = true, .keys = 9})};
    rig_write_both(s.rig.lake, s.rig.model,
                   &WRITE_OF(MODE_MERGE, 1, UPSERT(3, 1), UPSERT(1, 1), DELETE(2, 2)));
    lake_share_engine(s.rig.lake, true);
    g_autofree char *path = g_build_filename(box->folder, PROJECT_FILE, NULL);
    assert_ok(file_create(path, 0600, definitions, strlen(definitions)));
    assert_ok(project_load(box->folder, &s.project));
    assert_ok(workspace_open(s.project, NULL, &s.workspace));
    return s;
}

static void site_clear(site *s) {
    workspace_close(s->workspace);
    project_free(s->project);
    rig_clear(&s->rig);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(site, site_clear)

static tarn_error *reshape(const site *s, lake *l) {
    g_autoptr(run_record) record = run_record_new(NULL, "reshape", RIG_DATASET, "");
    record->dataset = g_strdup(RIG_DATASET);
    return reshape_dataset(&(runner){.workspace = s->workspace, .lake = l},
                           &(reshape_request){RIG_DATASET, .usings = NAMES("total = amount * 2")},
                           record);
}

static tarn_error *add_totals(void *sum, batch *taken) {
    g_autoptr(batch) b = taken;
    for (size_t row = 0; row < b->count; row++)
        *(int64_t *)sum += (int64_t)batch_get(b, 3, row).decimal;
    return NULL;
}

// The model's rows must be the version before the current one, which is their one reshape.
static void check_reshaped(lake *l, const model *m, int64_t amounts, int64_t tombstones) {
    g_autoptr(table) t = NULL, before = NULL;
    assert_ok(table_open(l, RIG_DATASET, &t));
    assert_ok(upkeep_verify(t));
    assert_string_equal(table_version(t)->mode, "reshape");
    assert_int_equal(table_tombstone_count(t), tombstones);
    int64_t cents = 0;
    assert_ok(table_read(t, NULL, 0, -1, add_totals, &cents));
    assert_int_equal(cents, amounts * 200);
    assert_ok(table_open_previous(t, &before));
    rig_check_version(before, &m->shape, model_current(m));
}

static void a_reshape_is_whole_or_absent_after_each_store_fault(void **state) {
    g_auto(site) s = site_open(*state);
    int failures[2] = {0};
    for (int at = 1, hit = true; hit; at++) {
        g_auto(troubled_lake) t = troubled_lake_open(
            s.rig.lake, (trouble){TROUBLE_LASTING, .at = at, .is_for_good = true});
        g_autoptr(tarn_error) error = reshape(&s, t.troubled);
        hit = troubled_lake_was_hit(&t);
        if (error && at > 1 && troubled_lake_is_unchanged(&t, s.rig.lake))
            continue;
        bool is_new = rig_entry(t.calm) != s.rig.model->entry;
        assert_true(is_new || error);
        failures[is_new] += error != NULL;
        if (!is_new)
            rig_check(t.calm, s.rig.model, true);
        assert_ok(reshape(&s, t.calm));
        check_reshaped(t.calm, s.rig.model, 6, 1);
    }
    assert_true(failures[0] > 0 && failures[1] > 0);
    for (int at = 1, hit = true; hit; at++) {
        g_auto(troubled_lake) t = troubled_lake_open(
            s.rig.lake, (trouble){TROUBLE_LANDING, .at = at, .is_for_good = true});
        error_free(reshape(&s, t.troubled));
        hit = troubled_lake_was_hit(&t);
        assert_ok(reshape(&s, t.calm));
        check_reshaped(t.calm, s.rig.model, 6, 1);
    }
}

static void write_in_old_shape(lake *l, void *context) {
    rival *w = context;
    g_autoptr(tarn_error) error = rig_write(l, &w->model->shape, &LATE_WRITE);
    if (!error)
        model_apply(w->model, &LATE_WRITE);
    ++*(error ? &w->refused : &w->taken);
}

static void a_write_during_a_reshape_is_reshaped_too_or_refused(void **state) {
    g_auto(site) s = site_open(*state);
    rival w = {0};
    for (int at = 1, hit = true; hit; at++) {
        g_autoptr(model) m = w.model = model_copy(s.rig.model);
        int taken_before = w.taken;
        g_auto(troubled_lake) t =
            troubled_lake_open(s.rig.lake, (trouble){TROUBLE_PAUSE, at, .context = &w,
                                                     .meanwhile = write_in_old_shape});
        assert_ok(reshape(&s, t.troubled));
        hit = troubled_lake_was_hit(&t);
        bool was_taken = w.taken > taken_before;
        check_reshaped(t.calm, m, was_taken ? 34 : 6, !was_taken);
    }
    assert_true(w.taken > 0 && w.refused > 0);
}

static void a_write_that_began_before_a_reshape_commits_nothing(void **state) {
    g_auto(site) s = site_open(*state);
    g_auto(rig_run) run = {0};
    assert_ok(rig_read(s.rig.lake, &s.rig.model->shape, &LATE_WRITE, NULL, NULL, &run));
    assert_ok(reshape(&s, s.rig.lake));
    assert_error(txn_commit(run.txn), TARN_TRANSIENT, "was reshaped while this run read");
    check_reshaped(s.rig.lake, s.rig.model, 6, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandbox_test(a_rename_goes_on_after_each_store_fault),
        sandbox_test(a_write_during_a_rename_moves_along_or_is_refused),
        sandbox_test(a_write_that_a_rename_passes_reports_whether_it_has_committed),
        sandbox_test(of_a_rename_and_a_first_write_to_the_new_id_one_gives_way),
        sandbox_test(a_rename_takes_the_log_checkpoint_along),
        sandbox_test(a_reshape_is_whole_or_absent_after_each_store_fault),
        sandbox_test(a_write_during_a_reshape_is_reshaped_too_or_refused),
        sandbox_test(a_write_that_began_before_a_reshape_commits_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
