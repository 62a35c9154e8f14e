#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/job/identity.h"
#include "db/db.h"
#include "state/database/commit_lock.h"
#include "state/history.h"
#include "state/queue/queue.h"
#include "state/runs/logs.h"
#include "state/runs/reads.h"
#include "support/state_place.h"

static state_db *open_state(const sandbox *box) {
    g_autofree char *path = state_place(box);
    return state_new(path);
}

static run_record *sync_record(const char *id, int64_t started_us) {
    run_record *r = run_record_new(NULL, "sync", id, "manual");
    r->dataset = g_strdup("orders");
    r->started_us = started_us;
    return r;
}

static tarn_error *save_run(state_db *s, const run_record *r) {
    return queue_save(s, &(claim){.kind = r->kind, .token = ""}, r);
}

static void save_ended(state_db *s, const char *id, int64_t started_us, tarn_error *error) {
    g_autoptr(run_record) r = sync_record(id, started_us);
    run_record_finish(r, error);
    r->finished_us = started_us + 1;
    assert_ok(save_run(s, r));
}

static void assert_runs(state_db *s, const char *id, int64_t limit, const char *expected) {
    g_autoptr(GPtrArray) runs = NULL;
    assert_ok(state_list_runs(s, id, limit, &runs));
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < runs->len; i++) {
        const run_record *r = runs->pdata[i];
        g_string_append_printf(text, "%s%s:%s", i ? " " : "", r->id, run_status_names[r->status]);
    }
    assert_string_equal(text->str, expected);
}

// The child ends without tidying up, as a killed process would.
static pid_t in_child(bool (*work)(const sandbox *box), const sandbox *box) {
    pid_t child = fork();
    if (child == 0)
        _exit(work(box) ? 0 : 1);
    return child;
}

static void assert_succeeds(pid_t child) {
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static bool start_a_run(const sandbox *box) {
    return !save_run(open_state(box), sync_record("abandoned", 1));
}

static void reading_an_absent_database_finds_nothing_and_creates_nothing(void **state) {
    g_autoptr(state_db) s = open_state(*state);
    assert_runs(s, NULL, -1, "");
    int64_t count = -1;
    assert_ok(state_prune_runs(s, clock_now_us(), false, &count));
    assert_int_equal(count, 0);
    g_autofree char *folder = g_build_filename(((sandbox *)*state)->folder, "private", NULL);
    assert_false(g_file_test(folder, G_FILE_TEST_EXISTS));
}

static void a_pipeline_reads_back_with_its_steps_warnings_and_errors(void **state) {
    g_autoptr(state_db) s = open_state(*state);
    g_autoptr(run_record) pipeline = run_record_new(NULL, "pipeline", "it's; --", "manual");
    run_record *step = run_record_new(pipeline->run_id, "step", "paid", "manual");
    g_ptr_array_add(pipeline->steps, step);
    step->position = 1;
    step->result = (txn_result){INT64_MAX, 2, 3, 4, 5, 6, true, false};
    g_ptr_array_add(step->warnings, g_strdup("not UTF-8: \xff"));
    run_record_finish(step, NULL);
    tarn_error *faults = error_hint(error_new(TARN_REFUSED, "first"), "mend it");
    error_add(&faults, error_new(TARN_FAILED, "second"));
    run_record_finish(pipeline, faults);
    assert_ok(save_run(s, step));
    assert_ok(save_run(s, pipeline));

    g_autoptr(run_record) found = NULL;
    assert_ok(state_find_run(s, pipeline->run_id, &found));
    g_autoptr(json) before = run_record_to_json(pipeline);
    g_autoptr(json) after = run_record_to_json(found);
    assert_true(json_equal(before, after));
    assert_int_equal(found->error->kind, TARN_REFUSED);
    assert_string_equal(json_text(json_get(after, "error")), "first\nhint: mend it\nsecond");
    assert_runs(s, NULL, -1, "it's; --:failed");
    assert_runs(s, "paid", -1, "paid:succeeded");
}

static void runs_are_listed_newest_first(void **state) {
    g_autoptr(state_db) s = open_state(*state);
    save_ended(s, "b", 20, error_new(TARN_CANCELLED, "cancelled"));
    save_ended(s, "a", 30, NULL);
    save_ended(s, "a", 10, error_new(TARN_FAILED, "no"));
    assert_runs(s, NULL, -1, "a:succeeded b:cancelled a:failed");
    assert_runs(s, NULL, 2, "a:succeeded b:cancelled");
    assert_runs(s, "a", -1, "a:succeeded a:failed");
}

static void only_a_run_that_succeeded_counts_as_a_read(void **state) {
    g_autoptr(state_db) s = open_state(*state);
    save_ended(s, "a", 20, NULL);
    save_ended(s, "a", 10, NULL);
    save_ended(s, "a", 30, error_new(TARN_FAILED, "no"));
    int64_t read_us = 0;
    assert_ok(state_read_time(s, "orders", &read_us));
    assert_int_equal(read_us, 20);
    assert_ok(state_forget_dataset(s, "orders"));
    assert_ok(state_read_time(s, "orders", &read_us));
    assert_int_equal(read_us, 0);
}

static tarn_error *join_line(void *text, const log_line *line) {
    g_string_append(text, line->text);
    return NULL;
}

static void assert_log(state_db *s, const char *run_id, const char *expected) {
    g_autoptr(GString) text = g_string_new(NULL);
    assert_ok(state_read_log(s, run_id, 0, INT64_MAX, join_line, text));
    assert_string_equal(text->str, expected);
}

static void pruning_removes_old_runs_with_their_logs_but_none_at_work(void **state) {
    g_autoptr(state_db) s = open_state(*state);
    g_autoptr(run_record) old = sync_record("old", 10);
    assert_ok(save_run(s, old));
    assert_ok(state_add_log(s, old->run_id, 1, &(log_line){.text = "b"}, 1));
    assert_ok(state_add_log(s, old->run_id, 0, &(log_line){.text = "a"}, 1));
    save_ended(s, "recent", 100, NULL);
    int64_t count = 0;
    assert_ok(state_prune_runs(s, 50, false, &count));
    assert_int_equal(count, 0);

    old->status = RUN_SUCCEEDED;
    old->finished_us = 20;
    assert_ok(save_run(s, old));
    assert_ok(state_prune_runs(s, 50, true, &count));
    assert_int_equal(count, 1);
    assert_log(s, old->run_id, "ab");
    assert_ok(state_prune_runs(s, 50, false, &count));
    assert_runs(s, NULL, -1, "recent:succeeded");
    assert_log(s, old->run_id, "");
}

static void a_run_whose_process_died_has_failed(void **state) {
    assert_succeeds(in_child(start_a_run, *state));
    g_autoptr(state_db) s = open_state(*state);
    g_autoptr(run_record) living = sync_record("living", 2);
    assert_ok(save_run(s, living));
    assert_runs(s, NULL, -1, "living:running abandoned:failed");
}

static bool always_committed(G_GNUC_UNUSED void *context, G_GNUC_UNUSED run_record *r) {
    return true;
}

static void a_run_that_committed_before_its_process_died_has_succeeded(void **state) {
    assert_succeeds(in_child(start_a_run, *state));
    g_autoptr(state_db) s = open_state(*state);
    state_set_commit_finder(s, always_committed, NULL);
    assert_runs(s, NULL, -1, "abandoned:succeeded");
}

static bool has_died_with(size_t part, const char *text) {
    g_autofree char *own = identity_of_this_process();
    g_auto(GStrv) parts = g_strsplit(own, " ", -1);
    g_free(parts[part]);
    parts[part] = g_strdup(text);
    g_autofree char *other = g_strjoinv(" ", parts);
    return identity_has_died(other);
}

static void a_process_id_in_use_again_is_another_process(G_GNUC_UNUSED void **state) {
    enum {
        BOOT,
        NAMESPACE,
        PID,
        START,
        HOST
    };
    assert_true(has_died_with(START, "1"));
    assert_true(has_died_with(BOOT, "an-earlier-one"));
    assert_false(has_died_with(NAMESPACE, "a-container"));
    assert_false(has_died_with(HOST, "another-machine"));
}

static void many_processes_may_create_the_database_at_once(void **state) {
    pid_t children[12];
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++)
        children[i] = in_child(start_a_run, *state);
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++)
        assert_succeeds(children[i]);
    g_autoptr(state_db) s = open_state(*state);
    g_autoptr(GPtrArray) runs = NULL;
    assert_ok(state_list_runs(s, NULL, -1, &runs));
    assert_int_equal(runs->len, G_N_ELEMENTS(children));
}

static void a_database_of_a_newer_version_is_refused(void **state) {
    assert_succeeds(in_child(start_a_run, *state));
    g_autoptr(db) d = state_place_open(*state);
    assert_ok(db_execute(d, DB_SQL("insert into migrations values (999)")));
    g_autoptr(state_db) s = open_state(*state);
    g_autoptr(GPtrArray) runs = NULL;
    assert_error(state_list_runs(s, NULL, -1, &runs), TARN_INVALID, "upgrade Tarn");
}

static void a_damaged_database_says_that_it_may_be_deleted(void **state) {
    g_autofree char *path = g_build_filename(((sandbox *)*state)->folder, "state.db", NULL);
    const char garbage[] = "this is not what SQLite wrote";
    assert_ok(file_create(path, 0600, garbage, sizeof garbage));
    g_autoptr(state_db) s = state_new(path);
    g_autoptr(run_record) r = sync_record("a", 1);
    assert_error(save_run(s, r), TARN_FAILED, "delete it");
}

static tarn_error *keep_text(void *out, const db_value *cells) {
    *(char **)out = g_strdup(cells[0].text);
    return NULL;
}

static char *lock_token(const sandbox *box) {
    g_autoptr(db) d = state_place_open(box);
    char *token = NULL;
    assert_ok(db_query(d, DB_SQL("select token from locks where name = 'orders'"), keep_text,
                       (void *)&token));
    return token;
}

typedef struct {
    commit_lock *lock;
    atomic_bool passed;
} waiter;

static void *await_orders(void *context) {
    waiter *w = context;
    w->lock->await(w->lock->context, "orders");
    w->passed = true;
    return NULL;
}

static void a_commit_waits_until_the_lock_is_released(void **state) {
    const sandbox *box = *state;
    g_autoptr(state_db) s = open_state(box);
    g_autoptr(commit_lock) holder = state_commit_lock_new(s, box->job);
    g_autoptr(commit_lock) other = state_commit_lock_new(s, box->job);
    holder->acquire(holder->context, "orders");
    other->release(other->context, "orders"); // It is not its own, so nothing happens.

    waiter w = {.lock = other};
    GThread *thread = g_thread_new("waiter", await_orders, &w);
    g_usleep(50 * MILLISECOND_US);
    bool passed_early = w.passed;
    holder->release(holder->context, "orders");
    g_thread_join(thread);
    assert_false(passed_early);
    g_autofree char *token = lock_token(box);
    assert_null(token);
}

static bool take_the_lock(const sandbox *box) {
    commit_lock *lock = state_commit_lock_new(open_state(box), box->job);
    lock->acquire(lock->context, "orders");
    return true;
}

static void the_lock_of_a_process_that_died_is_free(void **state) {
    const sandbox *box = *state;
    assert_succeeds(in_child(take_the_lock, box));
    g_autofree char *before = lock_token(box);
    g_autoptr(state_db) s = open_state(box);
    g_autoptr(commit_lock) lock = state_commit_lock_new(s, box->job);
    lock->acquire(lock->context, "orders");
    g_autofree char *after = lock_token(box);
    assert_string_not_equal(before, after);
}

static void a_write_ahead_log_shrinks_again_after_a_large_write(void **state) {
    g_autofree char *path = g_build_filename(((sandbox *)*state)->folder, "large.db", NULL);
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    g_autoptr(db) d = NULL;
    assert_ok(db_open_sqlite(path, &d));
    struct stat swollen, after;
    assert_ok(db_execute(d, DB_SQL("create table t as select zeroblob(6000000) as b")));
    assert_int_equal(stat(log, &swollen), 0);
    assert_ok(db_execute(d, DB_SQL("insert into t values (null)")));
    assert_int_equal(stat(log, &after), 0);
    assert_true(swollen.st_size > 6000000 && after.st_size < 5000000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        state_test(reading_an_absent_database_finds_nothing_and_creates_nothing),
        state_test(a_pipeline_reads_back_with_its_steps_warnings_and_errors),
        state_test(runs_are_listed_newest_first),
        state_test(only_a_run_that_succeeded_counts_as_a_read),
        state_test(pruning_removes_old_runs_with_their_logs_but_none_at_work),
        state_test(a_run_whose_process_died_has_failed),
        state_test(a_run_that_committed_before_its_process_died_has_succeeded),
        state_test(a_process_id_in_use_again_is_another_process),
        state_test(many_processes_may_create_the_database_at_once),
        state_test(a_database_of_a_newer_version_is_refused),
        state_test(a_damaged_database_says_that_it_may_be_deleted),
        state_test(a_commit_waits_until_the_lock_is_released),
        state_test(the_lock_of_a_process_that_died_is_free),
        sandbox_test(a_write_ahead_log_shrinks_again_after_a_large_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
