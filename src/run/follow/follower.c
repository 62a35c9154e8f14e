#include "run/follow/follower.h"

static void pass_on_line(void *self, log_level level, const char *line) {
    const follow_thread *t = self;
    progress_log(t->progress, level, t->subject, line);
}

tarn_error *follow_thread_open(const follower *f, const atomic_bool *cancelled,
                               follow_thread **out) {
    workspace *w = NULL;
    workspace_settings settings = {.cancelled = cancelled, .tarn_bin = f->run->host.tarn_bin};
    TRY(workspace_open(workspace_project(f->run->workspace), &settings, &w));
    follow_thread *t = g_new(follow_thread, 1);
    *t = (follow_thread){.runner = {.workspace = w,
                                    .lake = workspace_lake(w),
                                    .lock = workspace_commit_lock(w),
                                    .host = load_host(w, workspace_lake(w))},
                         .progress = f->progress};
    job_set_log(t->runner.lake->job, pass_on_line, t);
    *out = t;
    return NULL;
}

void follow_thread_turn_to(follow_thread *t, const char *subject) {
    g_ptr_array_unref(job_take_warnings(t->runner.lake->job));
    t->subject = subject;
}

void follow_thread_note_commit(follow_thread *t, const txn_result *result) {
    g_autoptr(GPtrArray) warnings = job_take_warnings(t->runner.lake->job);
    progress_add_commit(t->progress, t->subject, result, warnings);
}

void follow_thread_close(follow_thread *t) {
    if (!t)
        return;
    follow_thread_turn_to(t, NULL);
    workspace_close(t->runner.workspace);
    g_free(t);
}

tarn_error *follow_thread_renew_store(follow_thread *t) {
    lake *l = t->runner.lake;
    g_autoptr(lake) fresh = NULL;
    TRY(workspace_open_lake(t->runner.workspace, l->job, &fresh));
    store *worn = l->store;
    l->store = fresh->store;
    fresh->store = worn;
    return NULL;
}
