// How a followed table has itself read beside the stream, and takes the result.
#include <inttypes.h>

#include "base/clock.h"
#include "project/schedule/schedule.h"
#include "run/follow/followed_table.h"
#include "state/runs/sweeps.h"

enum {
    FAILURES_PER_PLAN = 3 // After these, each retry waits for a new survey.
};
#define SWEEP_RETRY_US (10 * MINUTE_US)

void followed_table_end_read(followed_table *t, side_readers *readers) {
    if (t->read)
        side_read_cancel(readers, t->read);
    g_clear_pointer(&t->read, side_read_free);
    g_clear_pointer(&t->sweep, sweep_free);
    g_clear_pointer(&t->read_from, json_free);
    if (t->state == TABLE_READING)
        t->state = TABLE_UNREAD;
}

static void start_read(followed_table *t, const pass_work *w, side_read asked) {
    asked.survey = w->survey;
    asked.table = t->mirrored;
    t->read = side_read_start(w->readers, &asked);
}

static json *start_position(const followed_table *t, const pass_work *w) {
    return w->survey->ops->start_position(w->survey->connector, &t->mirrored->plan);
}

// A read that is planned by an outdated survey would be in vain. But where DDL never rests, each
// survey is outdated at once.
static bool may_read(const followed_table *t, pass_work *w) {
    if (w->follower->is_stopping || w->needs_survey || g_get_monotonic_time() < t->retry_us)
        return false;
    bool needs_plan = t->failures >= FAILURES_PER_PLAN && !t->has_fresh_plan;
    w->wants_survey |= needs_plan;
    return !needs_plan && (!w->pass->is_outdated || w->is_first);
}

void followed_table_read_completely(followed_table *t, pass_work *w) {
    mirrored_table *m = t->mirrored;
    bool resumes =
        m->plan.position && m->checkpoint.is_unfinished && !followed_table_has_failed_long(t);
    if (!resumes) {
        mirroring_set_position(m, NULL);
        backlog_clear(t->changes);
    }
    if (!may_read(t, w))
        return;
    json *start = start_position(t, w);
    t->read_from = json_copy(resumes ? m->plan.position : start);
    mirroring_set_position(m, t->read_from);
    start_read(t, w, (side_read){.start = start, .resumes = resumes});
    t->state = TABLE_READING;
}

void followed_table_poll(followed_table *t, pass_work *w) {
    if (!t->read && clock_now_us() >= t->due_us && may_read(t, w))
        start_read(t, w, (side_read){0});
}

static void postpone_sweep(followed_table *t, pass_work *w, const tarn_error *fault) {
    followed_table_end_read(t, w->readers);
    t->due_us = clock_now_us() + SWEEP_RETRY_US;
    g_autofree char *line = g_strconcat("its sweep failed: ", fault->message, NULL);
    if (fault->kind == TARN_CURSOR_GAP)
        followed_table_lose_position(t, w, fault->message);
    else
        progress_log(w->follower->progress, LOG_WARNING, t->id, line);
}

static tarn_error *finish_sweep(followed_table *t, pass_work *w) {
    int64_t count = sweep_settle(t->sweep);
    if (count)
        TRY(followed_table_commit(t, w, true));
    g_autofree char *line = g_strdup_printf(
        "a sweep has corrected rows that the log did not tell of (%" PRId64 ")", count);
    progress_log(w->follower->progress, count ? LOG_WARNING : LOG_INFO, t->id,
                 count ? line : "a sweep has found it equal to its source");
    followed_table_end_read(t, w->readers);
    t->due_us = 0;
    return sweeps_note(workspace_state(w->thread->runner.workspace), t->id, clock_now_us());
}

static tarn_error *advance_sweep(followed_table *t, pass_work *w) {
    if (t->read && (!t->read->has_ended || w->pass->covers_us < t->read->ended_us))
        return NULL;
    if (t->read)
        return t->read->fault ? error_copy(t->read->fault) : finish_sweep(t, w);
    if (!t->due_us)
        TRY(mirroring_find_next_sweep(w->survey, t->mirrored, &t->due_us));
    if (clock_now_us() >= t->due_us && may_read(t, w)) {
        t->sweep = sweep_new();
        start_read(t, w, (side_read){.start = start_position(t, w), .sweep = t->sweep});
    }
    return NULL;
}

void followed_table_sweep(followed_table *t, pass_work *w) {
    g_autoptr(tarn_error) fault = advance_sweep(t, w);
    if (!fault)
        return;
    postpone_sweep(t, w, fault);
    followed_table_inspect(t, w);
}

static void collect_poll(followed_table *t, const pass_work *w) {
    int64_t next_us = triggers_next_us(w->follower->source->def.triggers, clock_now_us());
    t->due_us = next_us ?: INT64_MAX;
    progress_show_version(w->follower->progress, t->id, t->mirrored->version, false);
}

// The changes that were kept serve only a position that the read was given.
static bool has_kept_changes(const followed_table *t) {
    const json *position = t->mirrored->plan.position;
    if (!position || json_equal(position, t->read_from))
        return position != NULL;
    g_autoptr(json) at_start = position_moved(position, t->read->start);
    return t->read->start && json_equal(position, at_start);
}

static tarn_error *take_result(followed_table *t, pass_work *w) {
    mirrored_table *m = t->mirrored;
    g_autoptr(tarn_error) unknown = mirroring_reload(w->survey, m);
    bool goes_on = t->changes && !unknown && has_kept_changes(t);
    if (!goes_on)
        mirroring_set_position(m, NULL);
    TRY(error_copy(t->read->fault ?: unknown));
    if (t->state == TABLE_POLLED)
        collect_poll(t, w);
    else if (goes_on)
        t->state = TABLE_RETURNING;
    else
        return error_new(TARN_TRANSIENT, "the log cannot go on from its complete read");
    t->read_ended_us = t->read->ended_us;
    followed_table_recover(t);
    return NULL;
}

void followed_table_collect(followed_table *t, pass_work *w) {
    if (!t->read || t->sweep || !t->read->has_ended)
        return;
    g_autoptr(tarn_error) fault = take_result(t, w);
    if (fault)
        followed_table_fail(t, w, fault);
    followed_table_end_read(t, w->readers);
}
