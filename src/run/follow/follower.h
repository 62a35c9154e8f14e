// What the threads of one follower share.
#pragma once

#include "run/follow/progress.h"
#include "run/source/survey.h"

typedef struct {
    const runner *run; // The run's own. Other threads only read its project and its options.
    const char *run_id;
    const source_def *source;
    commit_series series;
    follow_progress *progress;
    atomic_bool is_stopping;  // The stream is to make one last pass.
    atomic_bool is_cancelled; // All work is to stop at once.
} follower;

// What one thread works with: a workspace of its own, whose job tells `progress` of its log.
typedef struct {
    runner runner;
    follow_progress *progress;
    const char *subject; // The dataset that its log is about for now, or NULL.
} follow_thread;

// `cancelled` must outlive the thread.
MUST_USE tarn_error *follow_thread_open(const follower *f, const atomic_bool *cancelled,
                                        follow_thread **out);
void follow_thread_close(follow_thread *t); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(follow_thread, follow_thread_close)
// Logs the warnings that its job has gathered, and goes on to another subject.
void follow_thread_turn_to(follow_thread *t, const char *subject);
// Tells `progress` of a commit to its subject, with the warnings that go with that.
void follow_thread_note_commit(follow_thread *t, const txn_result *result);
// Lets go of the files that the store has fetched, which would otherwise pile up. None may be in
// use.
MUST_USE tarn_error *follow_thread_renew_store(follow_thread *t);
