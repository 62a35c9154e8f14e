#include "run/follow/follow.h"

#include "base/clock.h"
#include "project/schedule/schedule.h"
#include "run/follow/stream.h"

#define WATCH_US (JOB_POLL_MS * MILLISECOND_US)
#define LOOK_US (500 * MILLISECOND_US) // At the state database.
#define LAST_PASS_US (8 * SECOND_US)   // Less than a worker or a supervisor waits before it kills.

typedef struct {
    follower *follower;
    tarn_error *fault;
    atomic_bool has_ended;
} stream_thread;

static void *run_stream(void *self) {
    stream_thread *t = self;
    t->fault = stream_run(t->follower);
    t->has_ended = true;
    return NULL;
}

// A worker's follower ends when its source is paused, and when another run of it is queued. The
// scheduler starts the next one.
static bool must_give_way(const follower *f) {
    follower_demand demand = FOLLOWER_WANTED;
    if (f->run->options.claim)
        error_free(
            followers_find_demand(workspace_state(f->run->workspace), f->source->def.id, &demand));
    if (demand != FOLLOWER_WANTED)
        job_log(f->run->lake->job, LOG_INFO, "it stops following, since %s",
                demand == FOLLOWER_PAUSED ? "the source is paused" : "another run is queued");
    return demand != FOLLOWER_WANTED;
}

// Returns the cancellation of the run, if that is what stopped the stream.
static tarn_error *watch_over(follower *f, const stream_thread *t) {
    tarn_error *cancelled = NULL;
    for (int64_t look_us = 0, deadline_us = 0; !t->has_ended; g_usleep(WATCH_US)) {
        int64_t now_us = g_get_monotonic_time();
        progress_store(f->progress, f->source->def.triggers->stale_after_us);
        if (f->is_stopping) {
            f->is_cancelled = now_us > deadline_us;
            continue;
        }
        cancelled = job_check(f->run->lake->job);
        bool looks = now_us >= look_us;
        look_us = looks ? now_us + LOOK_US : look_us;
        deadline_us = now_us + LAST_PASS_US;
        f->is_stopping = cancelled || (looks && must_give_way(f));
    }
    return cancelled;
}

static bool was_signalled(const runner *r) {
    const atomic_bool *signalled = workspace_observers(r->workspace)->cancelled;
    return !r->options.claim && signalled && *signalled;
}

tarn_error *follow_run(const runner *r, journal *log, const source_def *source,
                       run_record *record) {
    g_autoptr(follow_progress) progress = progress_new(r, record);
    g_autofree char *series_id = g_uuid_string_random();
    follower f = {.run = r,
                  .run_id = record->run_id,
                  .source = source,
                  .series.id = series_id,
                  .progress = progress};
    stream_thread t = {.follower = &f};
    if (must_give_way(&f))
        return NULL;
    progress_store(progress, 0);
    GThread *streaming = g_thread_new("tarn-stream", run_stream, &t);
    g_autoptr(tarn_error) cancelled = watch_over(&f, &t);
    g_thread_join(streaming);
    g_autoptr(tarn_error) fault = t.fault;
    if (fault && f.is_stopping)
        job_warn(r->lake->job, "its last changes are left for the next run: %s", fault->message);
    progress_store(progress, source->def.triggers->stale_after_us);
    progress_finish(progress, log);
    if (!f.is_stopping)
        return g_steal_pointer(&fault);
    return was_signalled(r) ? NULL : g_steal_pointer(&cancelled);
}

tarn_error *follow_check_options(const definition *d, const run_options *asked) {
    if (d->kind != DEFINITION_SOURCE)
        return error_new(TARN_INVALID, "%s: --follow fits only a source", d->id);
    if (asked->full || asked->table || asked->dry_run)
        return error_hint(
            error_new(TARN_INVALID, "%s: --follow takes no --full, --table or --dry-run", d->id),
            "do that in a run of its own, before following");
    return error_wrap(source_check_followable((const source_def *)d), "%s", d->id);
}

static tarn_error *await_follower(workspace *w, const source_def *source, int64_t began_us) {
    const char *id = source->def.id;
    g_autoptr(job) j = workspace_new_job(w);
    job_set_time_limit(j, source->policy.timeout_us);
    for (;;) {
        g_auto(follower_status) status = {0};
        TRY(followers_read(workspace_state(w), id, &status));
        if (status.as_of_us >= began_us)
            return NULL;
        if (status.trouble)
            return error_new(TARN_FAILED, "its follower has a trouble: %s", status.trouble);
        if (!status.is_at_work)
            return error_hint(error_new(TARN_FAILED, "its follower has stopped"), "run it again");
        TRY(job_sleep(j, WATCH_US));
    }
}

tarn_error *follow_await(workspace *w, const source_def *source, const run_options *asked,
                         run_record **out) {
    const char *id = source->def.id;
    g_auto(follower_status) status = {0};
    error_free(followers_read(workspace_state(w), id, &status)); // The run itself will meet it.
    if (!status.is_at_work)
        return NULL;
    if (asked && (asked->full || asked->table || asked->dry_run))
        return error_hint(
            error_new(TARN_FAILED,
                      "%s is being followed, so it takes no --full, --table or --dry-run", id),
            "stop its follower first; if a worker runs that: tarn pause %s", id);
    *out = run_record_new(NULL, "source", id, asked && asked->trigger ? asked->trigger : "manual");
    const char *note = "it is being followed, so this run only waits for its follower";
    const workspace_settings *observers = workspace_observers(w);
    g_ptr_array_add((*out)->warnings, g_strdup(note));
    if (observers->on_log)
        observers->on_log(observers->context, *out, LOG_WARNING, note);
    run_record_finish(*out, await_follower(w, source, (*out)->started_us));
    return NULL;
}
