// How a followed table keeps step with the log, leaves the cut, and joins it again.
#include "run/follow/followed_table.h"

#include "base/clock.h"
#include "run/source/table_commit.h"

enum {
    ATTEMPTS_IN_CUT = 3 // Passes for which a table whose commit fails holds back the cut.
};
#define FIRST_RETRY_US (500 * MILLISECOND_US)
#define LONGEST_RETRY_US (10 * MINUTE_US)
#define LONGEST_HOLD_US (10 * MINUTE_US) // For which a failing table has the server keep its log.
// Tables that were read together join the cut together, unless one is later than this.
#define COMPANY_WAIT_US (10 * SECOND_US)

followed_table *followed_table_new(const char *dataset_id) {
    followed_table *t = g_new(followed_table, 1);
    *t = (followed_table){.id = g_strdup(dataset_id), .state = TABLE_UNREAD};
    return t;
}

void followed_table_free(followed_table *t) {
    g_free(t->id);
    g_free(t->trouble);
    g_free(t);
}

static void warn(const followed_table *t, const pass_work *w, const char *text) {
    progress_log(w->follower->progress, LOG_WARNING, t->id, text);
}

void followed_table_fail(followed_table *t, pass_work *w, const tarn_error *fault) {
    if (!t->failures)
        t->failing_since_us = g_get_monotonic_time();
    t->retry_us =
        g_get_monotonic_time() + clock_backoff_us(FIRST_RETRY_US, LONGEST_RETRY_US, t->failures++);
    t->has_fresh_plan = false;
    g_free(t->trouble);
    t->trouble = g_strconcat(t->id, ": ", fault->message, NULL);
    g_autofree char *text =
        g_strconcat(fault->message, fault->hint ? "; " : NULL, fault->hint, NULL);
    if (fault->kind != TARN_CANCELLED)
        warn(t, w, text);
}

void followed_table_recover(followed_table *t) {
    t->failures = 0;
    t->retry_us = 0;
    g_clear_pointer(&t->trouble, g_free);
}

bool followed_table_has_failed_long(const followed_table *t) {
    return t->failures && g_get_monotonic_time() - t->failing_since_us > LONGEST_HOLD_US;
}

static void leave_cut(followed_table *t, pass_work *w, table_state next) {
    followed_table_end_read(t, w->readers);
    cut_leave_behind(w->survey->cut, t->id);
    progress_leave_cut(w->follower->progress, t->id);
    w->changes_cut |= t->state == TABLE_IN_STEP;
    t->is_in_cut = t->mirrored->plan.is_in_step = false;
    t->state = next;
}

void followed_table_lose_position(followed_table *t, pass_work *w, const char *why) {
    g_autofree char *text = g_strconcat(
        why, ", so it is read completely, and lags behind the other tables until then", NULL);
    warn(t, w, text);
    leave_cut(t, w, TABLE_UNREAD);
    mirroring_set_position(t->mirrored, NULL);
}

tarn_error *followed_table_commit(followed_table *t, pass_work *w, bool corrects) {
    table_commit c = {w->survey, t->mirrored, .method = READ_LOG, .made_us = w->cut_us,
                      .context = t->sweep};
    if (corrects) {
        c.kind = COMMIT_GIVEN;
        c.give_rows = sweep_give_corrections;
        c.pass_position = w->pass->position;
    } else if (backlog_is_empty(t->changes)) {
        c.kind = COMMIT_IDLE;
    } else if (t->sweep) {
        c.see_rows = sweep_note_changes;
    }
    g_autoptr(run_record) record = run_record_new(w->follower->run_id, "table", t->id, "follow");
    follow_thread_turn_to(w->thread, t->id);
    tarn_error *fault = table_commit_run(&c, record);
    if (!fault)
        follow_thread_note_commit(w->thread, &record->result);
    follow_thread_turn_to(w->thread, NULL);
    TRY(fault);
    backlog_clear(t->changes);
    w->has_fetched |= c.has_fetched;
    if (record->result.is_in_tail || !t->is_defined)
        flusher_watch(w->flusher, t->id);
    t->is_defined = true;
    t->is_in_cut = false; // Not with this version.
    return NULL;
}

void followed_table_inspect(followed_table *t, pass_work *w) {
    bool is_overtaken = false;
    if (t->state == TABLE_IN_STEP || t->state == TABLE_RETURNING)
        error_free(mirroring_is_overtaken(w->survey, t->mirrored, &is_overtaken));
    w->needs_survey |= is_overtaken;
}

// A commit that reports a fault may have landed, which a new survey shows.
static void meet_fault(followed_table *t, pass_work *w, const tarn_error *fault) {
    if (fault->kind == TARN_CURSOR_GAP) {
        followed_table_lose_position(t, w, fault->message);
        return;
    }
    followed_table_inspect(t, w);
    followed_table_fail(t, w, fault);
    if (t->state != TABLE_IN_STEP)
        return;
    if (t->failures < ATTEMPTS_IN_CUT) {
        g_clear_pointer(&t->trouble, g_free); // It may yet pass.
        w->holds_cut = true;
        return;
    }
    warn(t, w, "it keeps failing, so the other tables go on without it");
    leave_cut(t, w, TABLE_RETURNING);
    mirroring_find_position(w->survey, t->mirrored);
}

static void keep_step(followed_table *t, pass_work *w) {
    if (!backlog_is_empty(t->changes) || !t->is_defined) {
        g_autoptr(tarn_error) fault = followed_table_commit(t, w, false);
        if (fault) {
            meet_fault(t, w, fault);
            return;
        }
    }
    followed_table_recover(t);
    if (t->state != TABLE_IN_STEP)
        t->due_us = 0;
    t->state = TABLE_IN_STEP;
    t->mirrored->plan.is_in_step = true;
    followed_table_sweep(t, w);
    if (t->is_in_cut || t->state != TABLE_IN_STEP)
        return;
    cut_put(w->survey->cut, t->mirrored->stored, t->mirrored->version,
            t->mirrored->stored_checkpoint);
    t->is_in_cut = w->changes_cut = true;
    t->is_shown = false;
}

// A complete read may have seen changes that the log has yet to give.
static bool is_covered(const followed_table *t, const log_pass *pass) {
    return pass->covers_us >= t->read_ended_us;
}

bool followed_table_is_coming(const followed_table *t, const log_pass *pass) {
    return !t->failures && (t->state == TABLE_UNREAD || t->state == TABLE_READING ||
                            (t->state == TABLE_RETURNING && !is_covered(t, pass)));
}

static void try_to_return(followed_table *t, pass_work *w) {
    int64_t now_us = g_get_monotonic_time();
    bool awaits_company =
        w->has_coming && !w->follower->is_stopping && now_us < t->read_ended_us + COMPANY_WAIT_US;
    if (followed_table_has_failed_long(t))
        followed_table_lose_position(t, w, "it has failed for too long to have its log kept");
    else if (now_us >= t->retry_us && is_covered(t, w->pass) && !awaits_company)
        keep_step(t, w);
}

// A schema change that waits is watched for by the stream.
static void await_new_plan(followed_table *t, pass_work *w) {
    if (followed_table_has_failed_long(t))
        mirroring_set_position(t->mirrored, NULL);
    w->wants_survey |= g_get_monotonic_time() >= t->retry_us && !changes_hold_table(t->mirrored);
}

void followed_table_advance(followed_table *t, pass_work *w) {
    const char *gap = t->changes ? backlog_gap(t->changes) : NULL;
    if (gap && t->mirrored->plan.position)
        followed_table_lose_position(t, w, gap);
    if (t->state == TABLE_IN_STEP)
        keep_step(t, w);
    else if (t->state == TABLE_RETURNING)
        try_to_return(t, w);
    else if (t->state == TABLE_POLLED)
        followed_table_poll(t, w);
    else if (t->state == TABLE_UNPLANNED)
        await_new_plan(t, w);
    if (t->state == TABLE_UNREAD)
        followed_table_read_completely(t, w);
}

// Whether the read that an earlier survey planned still gives what the dataset needs.
static bool read_still_fits(const followed_table *t) {
    const mirrored_table *then = t->read->table, *now = t->mirrored;
    return now->plan.is_due && then->plan.follows == now->plan.follows &&
           g_str_equal(then->shape, now->shape) && schema_same_columns(then->schema, now->schema);
}

void followed_table_plan(followed_table *t, mirrored_table *mirrored) {
    t->mirrored = mirrored;
    t->has_fresh_plan = true;
    t->is_in_cut = false;
    if (t->state == TABLE_READING && read_still_fits(t))
        mirroring_set_position(mirrored, t->read_from);
}

static table_state state_at_start(const followed_table *t, const pass_work *w) {
    const mirrored_table *m = t->mirrored;
    if (!m->plan.is_due)
        return TABLE_UNPLANNED;
    if (!t->changes)
        return TABLE_POLLED;
    if (t->state == TABLE_READING && t->read)
        return TABLE_READING;
    if (!m->plan.position || m->checkpoint.is_unfinished)
        return TABLE_UNREAD;
    bool was_left_behind = m->checkpoint.is_followed && !cut_has(w->survey->cut, t->id);
    return was_left_behind ? TABLE_RETURNING : TABLE_IN_STEP;
}

static void tell_of_state(followed_table *t, pass_work *w, table_state before) {
    const mirrored_table *m = t->mirrored;
    g_autofree char *polled =
        g_strdup_printf("it is not followed, but read on the source's schedule%s%s",
                        m->plan.note ? ": " : "", m->plan.note ?: "");
    if (t->state == TABLE_UNPLANNED)
        followed_table_fail(t, w, m->fault);
    else if (t->state == TABLE_POLLED && before != TABLE_POLLED)
        warn(t, w, polled);
    else if (t->state == TABLE_UNREAD && before == TABLE_IN_STEP)
        followed_table_lose_position(t, w, "its columns or its dataset have changed");
}

void followed_table_begin(followed_table *t, pass_work *w) {
    const table_plan *plan = &t->mirrored->plan;
    t->changes = plan->follows == READ_LOG ? backlog_find(w->pass->changes, plan) : NULL;
    if (t->read && !read_still_fits(t)) {
        followed_table_end_read(t, w->readers);
        w->needs_survey = true; // It may have committed since the survey.
    }
    table_state before = t->state;
    t->state = state_at_start(t, w);
    if (t->sweep && t->state != TABLE_IN_STEP)
        followed_table_end_read(t, w->readers);
    if (before == TABLE_UNPLANNED && t->state != before)
        followed_table_recover(t);
    if (t->state != before)
        t->due_us = 0;
    if (t->state == TABLE_RETURNING && before != TABLE_RETURNING)
        t->read_ended_us = w->pass->covers_us;
    if (t->state != TABLE_IN_STEP)
        progress_leave_cut(w->follower->progress, t->id);
    tell_of_state(t, w, before);
}
