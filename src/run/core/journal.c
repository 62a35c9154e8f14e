#include "run/core/journal.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/job/turn.h"
#include "run/core/log_buffer.h"
#include "state/history.h"
#include "state/runs/logs.h"
#include "state/runs/run_rows.h"

#define TICK_US (200 * MILLISECOND_US)

struct journal {
    workspace *workspace;
    job *job;
    run_record *run;
    const claim *claim;  // NULL in a dry run.
    claim *own_claim;    // The same, unless it is a worker's.
    run_record *earlier; // What the history had of a worker's run when this process took it up.
    int64_t renewed_us;
    bool was_stopped;
    GThread *ticker;
    int64_t lines_stored, rows_stored, progress_us; // The ticker's alone, while it runs.

    GMutex lock; // Of all below, and of the observers.
    GCond closing;
    bool is_closing;
    run_record *current;
    int64_t rows_before; // The job's count when `current` started.
    log_buffer *lines;
};

static void on_job_log(void *context, log_level level, const char *text) {
    journal *log = context;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&log->lock);
    log_buffer_add(log->lines, level, text);
    const workspace_settings *observers = workspace_observers(log->workspace);
    if (observers->on_log)
        observers->on_log(observers->context, log->current, level, text);
}

static void warn_unrecorded(journal *log, tarn_error *error) {
    if (error)
        job_warn(log->job, "the history of this run is incomplete: %s", error->message);
    error_free(error);
}

static void store_pending_lines(journal *log) {
    g_mutex_lock(&log->lock);
    g_autoptr(GArray) lines = log_buffer_take(log->lines);
    g_mutex_unlock(&log->lock);
    if (lines->len == 0 || log->run->dry_run)
        return;
    warn_unrecorded(log, state_add_log(workspace_state(log->workspace), log->run->run_id,
                                       log->lines_stored, &g_array_index(lines, log_line, 0),
                                       lines->len));
    log->lines_stored += lines->len;
}

// Waits for the next tick and reports progress. False once the journal is closing.
static bool await_tick(journal *log) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&log->lock);
    int64_t due = g_get_monotonic_time() + TICK_US;
    while (!log->is_closing && g_cond_wait_until(&log->closing, &log->lock, due))
        continue;
    const workspace_settings *observers = workspace_observers(log->workspace);
    if (!log->is_closing && observers->on_progress)
        observers->on_progress(observers->context, log->current,
                               job_rows(log->job) - log->rows_before);
    return !log->is_closing;
}

// After a fault of the state database the run goes on: the lake's fence holds without it.
static void attend_to_claim(journal *log) {
    state_db *state = workspace_state(log->workspace);
    if (log->own_claim && g_get_monotonic_time() - log->renewed_us > USUAL_LEASE_US / 3) {
        log->renewed_us = g_get_monotonic_time();
        error_free(queue_renew(state, log->own_claim, USUAL_LEASE_US));
    }
    claim_status status = CLAIM_HELD;
    if (log->claim && !log->was_stopped)
        error_free(queue_check(state, log->claim, &status));
    if (status == CLAIM_HELD)
        return;
    if (status == CLAIM_LOST && log->own_claim)
        job_warn(log->job, "it was silent for so long that another run has taken its place");
    log->was_stopped = true;
    job_cancel(log->job);
}

// For those who watch from another process. If it fails, they only see an older count.
static void store_progress(journal *log) {
    g_mutex_lock(&log->lock);
    int position = log->current->position;
    int64_t rows = job_rows(log->job), rows_before = log->rows_before;
    g_mutex_unlock(&log->lock);
    if (!log->claim || log->was_stopped || rows == log->rows_stored ||
        g_get_monotonic_time() - log->progress_us < SECOND_US)
        return;
    log->rows_stored = rows;
    log->progress_us = g_get_monotonic_time();
    error_free(state_save_progress(workspace_state(log->workspace), log->run->run_id, position,
                                   rows - rows_before));
}

static void *tick(void *log) {
    while (await_tick(log)) {
        attend_to_claim(log);
        store_pending_lines(log);
        store_progress(log);
    }
    return NULL;
}

static tarn_error *save(const journal *log, const run_record *r) {
    state_db *state = workspace_state(log->workspace);
    if (!log->claim)
        return NULL;
    return r == log->run && run_has_ended(r) ? queue_finish(state, log->claim, r)
                                             : queue_save(state, log->claim, r);
}

static char *describe_waiting(const char *holder) {
    return g_strdup_printf("waiting for its run %s to end; `tarn cancel %s` stops that one", holder,
                           holder);
}

// The run has no log yet, so only the observers are told.
static tarn_error *await_turn(workspace *w, job *j, run_record *run, claim **out) {
    const workspace_settings *observers = workspace_observers(w);
    for (bool has_told = false;; has_told = true) {
        g_autofree char *holder = NULL;
        run->started_us = clock_now_us();
        TRY(queue_claim_here(workspace_state(w), run, out, &holder));
        if (*out)
            return NULL;
        g_autofree char *line = describe_waiting(holder);
        if (!has_told && observers->on_log)
            observers->on_log(observers->context, run, LOG_WARNING, line);
        TRY(job_sleep(j, TICK_US / 2));
    }
}

static tarn_error *take_up(state_db *state, const claim *c, run_record *run, run_record **earlier,
                           int64_t *lines_stored) {
    TRY(state_next_log_number(state, run->run_id, lines_stored));
    TRY(state_find_run(state, run->run_id, earlier));
    if (*earlier)
        run->started_us = (*earlier)->started_us;
    return queue_save(state, c, run);
}

tarn_error *journal_open(workspace *w, job *j, const claim *given, run_record *run, journal **out) {
    g_autoptr(run_record) earlier = NULL;
    claim *own = NULL;
    int64_t lines_stored = 0;
    if (given)
        TRY(take_up(workspace_state(w), given, run, &earlier, &lines_stored));
    else if (!run->dry_run)
        TRY(await_turn(w, j, run, &own));
    journal *log = g_new(journal, 1);
    *log = (journal){.workspace = w,
                     .job = j,
                     .run = run,
                     .claim = given ? given : own,
                     .own_claim = own,
                     .earlier = g_steal_pointer(&earlier),
                     .renewed_us = g_get_monotonic_time(),
                     .lines_stored = lines_stored,
                     .progress_us = g_get_monotonic_time(),
                     .current = run,
                     .lines = log_buffer_new()};
    g_mutex_init(&log->lock);
    g_cond_init(&log->closing);
    job_set_log(j, on_job_log, log);
    log->ticker = g_thread_new("tarn-journal", tick, log);
    *out = log;
    return NULL;
}

static void take_warnings(journal *log) {
    g_ptr_array_extend_and_steal(log->current->warnings, job_take_warnings(log->job));
}

static char *describe_success(const run_record *r) {
    const txn_result *n = &r->result;
    if (r->up_to_date)
        return g_strdup_printf("up to date: %s stays at version %" PRId64, r->dataset, n->version);
    GString *text = g_string_new(NULL);
    g_string_printf(text,
                    "succeeded: %" PRId64 " read, %" PRId64 " inserted, %" PRId64
                    " updated, %" PRId64 " deleted, %" PRId64 " rejected",
                    n->rows_read, n->inserted, n->updated, n->deleted, n->rejected);
    if (r->dataset && n->new_version)
        g_string_append_printf(text, "; made version %" PRId64 " of %s", n->version, r->dataset);
    else if (r->dataset)
        g_string_append_printf(text, "; %s is unchanged", r->dataset);
    return g_string_free(text, FALSE);
}

// The last line goes to the history alone: observers have the record.
static void finish_current(journal *log, tarn_error *error) {
    take_warnings(log);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&log->lock);
    run_record_finish(log->current, error);
    g_autofree char *ending = error ? error_describe(error) : describe_success(log->current);
    log_buffer_add(log->lines, error ? LOG_ERROR : LOG_INFO, ending);
}

static void save_current(journal *log) {
    warn_unrecorded(log, save(log, log->current));
    take_warnings(log);
}

void journal_close(journal *log, tarn_error *error) {
    g_mutex_lock(&log->lock);
    log->is_closing = true;
    g_cond_signal(&log->closing);
    g_mutex_unlock(&log->lock);
    g_thread_join(log->ticker);

    finish_current(log, error);
    store_pending_lines(log);
    take_warnings(log);
    save_current(log);

    job_set_log(log->job, NULL, NULL);
    claim_free(log->own_claim);
    run_record_free(log->earlier);
    log_buffer_free(log->lines);
    g_cond_clear(&log->closing);
    g_mutex_clear(&log->lock);
    g_free(log);
}

static void make_current(journal *log, run_record *r) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&log->lock);
    log->current = r;
    log->rows_before = job_rows(log->job);
    log_buffer_begin_part(log->lines, r->position ? r->id : NULL);
}

static void recall_step(const journal *log, run_record *step) {
    const GPtrArray *known = log->earlier ? log->earlier->steps : NULL;
    for (guint i = 0; known && i < known->len; i++) {
        const run_record *before = known->pdata[i];
        if (!g_str_equal(before->id, step->id))
            continue;
        step->started_us = before->started_us;
        if (before->status == RUN_SUCCEEDED) {
            step->status = RUN_SUCCEEDED;
            step->result = before->result;
            step->up_to_date = before->up_to_date;
            for (guint k = 0; k < before->warnings->len; k++)
                g_ptr_array_add(step->warnings, g_strdup(before->warnings->pdata[k]));
        }
    }
}

// Other pipelines may have the same step, and a command may run it alone.
static tarn_error *await_step(const journal *log, const run_record *step) {
    turn_wait waiting = turn_wait_begin(log->job);
    for (bool has_told = false;; has_told = true) {
        g_autofree char *holder = NULL;
        TRY(queue_claim_step(workspace_state(log->workspace), log->claim, step, &holder));
        if (!holder)
            return NULL;
        g_autofree char *line = describe_waiting(holder);
        if (!has_told)
            job_log(log->job, LOG_WARNING, "%s", line);
        g_autoptr(tarn_error) stopped = turn_wait_sleep(&waiting, TICK_US / 2);
        if (stopped) // The job stays so, which ends the step too.
            return NULL;
    }
}

run_record *journal_begin_step(journal *log, const char *step_id, const char *dataset_id) {
    take_warnings(log);
    run_record *step =
        run_record_new(log->run->run_id, run_part_kind(log->run), step_id, log->run->trigger);
    g_ptr_array_add(log->run->steps, step);
    step->position = (int)log->run->steps->len;
    step->dataset = g_strdup(dataset_id);
    step->dry_run = log->run->dry_run;
    recall_step(log, step);
    make_current(log, step);
    bool needs_hold = log->claim && g_str_equal(step->kind, "step") && !run_has_ended(step);
    warn_unrecorded(log, needs_hold ? await_step(log, step) : save(log, step));
    return step;
}

static void add_to_pipeline(run_record *pipeline, const run_record *step) {
    pipeline->result.rows_read += step->result.rows_read;
    pipeline->result.inserted += step->result.inserted;
    pipeline->result.updated += step->result.updated;
    pipeline->result.deleted += step->result.deleted;
    pipeline->result.rejected += step->result.rejected;
    pipeline->result.new_version |= step->result.new_version;
    for (guint i = 0; i < step->warnings->len; i++)
        g_ptr_array_add(pipeline->warnings,
                        g_strconcat(step->id, ": ", step->warnings->pdata[i], NULL));
}

void journal_end_step(journal *log, tarn_error *error) {
    const run_record *step = log->current;
    finish_current(log, error);
    save_current(log);
    make_current(log, log->run);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&log->lock);
    add_to_pipeline(log->run, step);
    const workspace_settings *observers = workspace_observers(log->workspace);
    if (observers->on_step)
        observers->on_step(observers->context, step);
}
