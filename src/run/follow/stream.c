#include "run/follow/stream.h"

#include "base/clock.h"
#include "base/limits.h"
#include "lake/records/schema_changes.h"
#include "run/follow/followed_table.h"

#define PASS_US SECOND_US
#define NAP_US (20 * MILLISECOND_US)
#define IDLE_CUT_US (5 * SECOND_US) // Between cuts that only move the position.
#define LONGEST_SETTLING_US (5 * SECOND_US)
#define MEMORY_US MINUTE_US // Between saves of the connector's memory.
#define STORE_LIFE_US MINUTE_US
#define FIRST_RECONNECT_US (250 * MILLISECOND_US)
#define LONGEST_RECONNECT_US (5 * SECOND_US)
#define TOLERATED_OUTAGE_US (30 * SECOND_US) // After which it counts as failing.
enum {
    REST_PER_SURVEY = 5, // Times as long as it took, before one that is only wanted.
    LASTING_FAULTS = 3,  // In a row, which end a follower that has streamed.
};

// Instants are of the monotonic clock.
typedef struct {
    follower *follower;
    follow_thread *thread;
    side_readers *readers;
    flusher *flusher;
    GHashTable *tables; // Of followed_table, by dataset.
    int64_t store_opened_us, outage_us;
    int64_t fetched_us, settling_us; // The last fetch, and the first that no cut has followed.
    int64_t cut_us;                  // As in pass_work. 0 until its first pass.
    int faults;                      // In a row.
    bool has_streamed, has_finished;

    // Of one survey.
    survey *survey;
    source_session *session;
    GPtrArray *order; // Its tables.
    int64_t passes, saved_us, remembered_us, rested_us;
    bool wants_survey;
} stream;

static pass_work begin_work(const stream *s) {
    return (pass_work){.follower = s->follower,
                       .thread = s->thread,
                       .readers = s->readers,
                       .flusher = s->flusher,
                       .survey = s->survey,
                       .pass = &s->session->pass,
                       .is_first = s->passes == 0};
}

static gboolean end_if_gone(G_GNUC_UNUSED void *id, void *each, void *self) {
    followed_table *t = each;
    const stream *s = self;
    if (t->mirrored)
        return FALSE;
    followed_table_end_read(t, s->readers);
    progress_leave_cut(s->follower->progress, t->id);
    return TRUE;
}

static void plan_tables(stream *s) {
    for (guint i = 0; i < s->survey->tables->len; i++) {
        mirrored_table *m = s->survey->tables->pdata[i];
        if (!m->is_selected)
            continue;
        followed_table *t = g_hash_table_lookup(s->tables, m->dataset_id);
        if (!t) {
            t = followed_table_new(m->dataset_id);
            g_hash_table_insert(s->tables, t->id, t);
        }
        followed_table_plan(t, m);
        g_ptr_array_add(s->order, t);
    }
    g_hash_table_foreach_remove(s->tables, end_if_gone, s);
}

static tarn_error *connect_stream(stream *s) {
    int64_t began_us = g_get_monotonic_time();
    TRY(survey_open_followed(&s->thread->runner, s->follower->source, &s->follower->series,
                             &s->survey));
    TRY(survey_prepare_session(s->survey));
    s->session = s->survey->session;
    plan_tables(s);
    TRY(s->survey->ops->begin(s->survey->connector, s->session));
    if (!s->session->pass.changes)
        return error_new(TARN_FAILED, "the source has no log to follow");
    TRY(s->session->save_memory(s->session));
    s->remembered_us = g_get_monotonic_time();
    s->rested_us = g_get_monotonic_time() + REST_PER_SURVEY * (g_get_monotonic_time() - began_us);
    return NULL;
}

static void disconnect_stream(stream *s) {
    for (guint i = 0; i < s->order->len; i++) {
        followed_table *t = s->order->pdata[i];
        t->mirrored = NULL;
        t->changes = NULL;
    }
    g_ptr_array_set_size(s->order, 0);
    if (s->survey)
        survey_disconnect(s->survey);
    g_clear_pointer(&s->survey, survey_unref);
    s->passes = s->saved_us = 0;
    s->wants_survey = false;
    follow_thread_turn_to(s->thread, NULL);
}

static void for_each_table(const stream *s, void (*visit)(followed_table *, pass_work *),
                           pass_work *w) {
    for (guint i = 0; i < s->order->len; i++)
        visit(s->order->pdata[i], w);
}

static void show_version(followed_table *t, pass_work *w) {
    if (t->is_in_cut && !t->is_shown)
        progress_show_version(w->follower->progress, t->id, t->mirrored->version, true);
    t->is_shown = true;
}

static tarn_error *record_cut(stream *s, pass_work *w, bool is_last) {
    int64_t now_us = g_get_monotonic_time();
    if (!w->changes_cut && !is_last && s->saved_us && now_us - s->saved_us < IDLE_CUT_US)
        return NULL;
    cut_move(s->survey->cut, w->pass->position);
    TRY(cut_save(s->survey->cut));
    s->saved_us = now_us;
    for_each_table(s, show_version, w);
    if (is_last || now_us - s->remembered_us > MEMORY_US) {
        TRY(s->session->save_memory(s->session));
        s->remembered_us = now_us;
    }
    return s->survey->ops->confirm ? s->survey->ops->confirm(s->survey->connector, s->session)
                                   : NULL;
}

// The source is as far as its furthest-behind table, so its lag grows while any is out of the cut.
static void tell_status(const stream *s, const pass_work *w) {
    follower_status status = {.retained_bytes = w->pass->retained_bytes};
    for (guint i = 0; i < s->order->len; i++) {
        const followed_table *t = s->order->pdata[i];
        status.tables_behind +=
            t->state != TABLE_IN_STEP && (t->state != TABLE_POLLED || !t->due_us);
        status.trouble = status.trouble ?: t->trouble;
    }
    bool may_lack_table = w->pass->is_outdated && !w->is_first;
    if (!status.tables_behind && !w->holds_cut && !may_lack_table)
        status.as_of_us = w->pass->as_of_us;
    progress_set_status(s->follower->progress, &status);
    if (status.retained_bytes <= ALARMING_RETENTION_BYTES)
        return;
    g_autofree char *size = g_format_size_full(status.retained_bytes, G_FORMAT_SIZE_IEC_UNITS);
    job_warn(s->thread->runner.lake->job, "the server retains much log for this source (%s)", size);
}

static bool has_accepted_change(const stream *s) {
    const GArray *waiting = s->survey->record->waiting;
    bool is_accepted = false;
    for (guint i = 0; i < waiting->len && !is_accepted; i++)
        error_free(schema_changes_is_accepted(s->thread->runner.lake,
                                              g_array_index(waiting, int64_t, i), &is_accepted));
    return is_accepted;
}

// Rows that were fetched may hold later transactions, so the cut waits until the log has given
// those too. It cannot wait for ever where every pass fetches.
static bool awaits_fetched_changes(stream *s, const pass_work *w) {
    int64_t now_us = g_get_monotonic_time();
    if (w->has_fetched) {
        s->fetched_us = now_us;
        s->settling_us = s->settling_us ?: now_us;
    }
    if (w->pass->covers_us >= s->fetched_us || now_us - s->settling_us > LONGEST_SETTLING_US)
        s->fetched_us = s->settling_us = 0;
    return s->fetched_us != 0;
}

static tarn_error *commit_pass(stream *s, pass_work *w, bool is_last) {
    for (guint i = 0; i < s->order->len; i++)
        w->has_coming |= followed_table_is_coming(s->order->pdata[i], w->pass);
    w->cut_us = s->cut_us = s->cut_us ?: clock_now_us();
    for_each_table(s, followed_table_advance, w);
    TRY(job_check(s->thread->runner.lake->job));
    w->holds_cut |= awaits_fetched_changes(s, w);
    if (w->holds_cut)
        s->saved_us = 0; // The next cut is owed, whatever it changes.
    else
        TRY(record_cut(s, w, is_last));
    s->cut_us = w->holds_cut ? s->cut_us : 0;
    backlog_change_file(w->pass->changes);
    if (s->order->len)
        followed_table_inspect(s->order->pdata[s->passes % s->order->len], w);
    tell_status(s, w);
    follow_thread_turn_to(s->thread, NULL);
    s->wants_survey |= w->wants_survey || w->pass->is_outdated || has_accepted_change(s);
    s->passes++;
    s->faults = 0;
    s->has_streamed = true;
    s->has_finished = is_last && !w->holds_cut;
    return NULL;
}

// A request to stop, and reads that have just ended, do not wait for the second to pass.
static void await_next_pass(const stream *s, int64_t began_us, bool was_stopping) {
    while (g_get_monotonic_time() < began_us + PASS_US &&
           s->follower->is_stopping == was_stopping && !side_readers_have_drained(s->readers))
        g_usleep(NAP_US);
}

static tarn_error *renew_store(stream *s) {
    if (g_get_monotonic_time() - s->store_opened_us < STORE_LIFE_US)
        return NULL;
    s->store_opened_us = g_get_monotonic_time();
    return follow_thread_renew_store(s->thread);
}

// Returns once a new survey is due, or the last pass is committed.
static tarn_error *stream_passes(stream *s) {
    int64_t began_us = g_get_monotonic_time();
    pass_work w = begin_work(s);
    for_each_table(s, followed_table_begin, &w);
    cut_leave_all_behind(s->survey->cut);
    for (bool is_last = false;;) {
        TRY(commit_pass(s, &w, is_last));
        if (s->has_finished || w.needs_survey ||
            (s->wants_survey && g_get_monotonic_time() >= s->rested_us))
            return NULL;
        TRY(renew_store(s));
        await_next_pass(s, began_us, is_last);
        began_us = g_get_monotonic_time();
        is_last = s->follower->is_stopping;
        w = begin_work(s);
        for_each_table(s, followed_table_collect, &w);
        TRY(s->survey->ops->next_pass(s->survey->connector, s->session));
    }
}

static void end_read(G_GNUC_UNUSED void *id, void *t, void *readers) {
    followed_table_end_read(t, readers);
}

// What the lake's fault has done to a table's commits does not count against the table.
static void start_afresh(void *id, void *each, void *readers) {
    followed_table *t = each;
    end_read(id, t, readers);
    if (t->state == TABLE_IN_STEP || t->state == TABLE_RETURNING)
        followed_table_recover(t);
}

static tarn_error *ride_out(stream *s, const tarn_error *fault) {
    if (s->faults == 0)
        s->outage_us = g_get_monotonic_time();
    if (g_get_monotonic_time() - s->outage_us > TOLERATED_OUTAGE_US)
        progress_set_trouble(s->follower->progress, fault->message);
    g_autofree char *line = g_strconcat(fault->message, "; it connects again", NULL);
    progress_log(s->follower->progress, LOG_WARNING, NULL, line);
    int64_t end_us = g_get_monotonic_time() +
                     clock_backoff_us(FIRST_RECONNECT_US, LONGEST_RECONNECT_US, s->faults++);
    while (g_get_monotonic_time() < end_us && !s->follower->is_stopping)
        TRY(job_sleep(s->thread->runner.lake->job, NAP_US));
    return NULL;
}

// After a fault the server may be another, so no read goes on from a position of the old one.
static tarn_error *stream_until_stopped(stream *s) {
    for (int lasting = 0; !s->has_finished;) {
        g_autoptr(tarn_error) fault = connect_stream(s);
        lasting = fault && fault->kind != TARN_TRANSIENT ? lasting + 1 : 0;
        if (!fault)
            fault = stream_passes(s);
        disconnect_stream(s);
        if (!fault)
            continue;
        g_hash_table_foreach(s->tables, start_afresh, s->readers);
        if (s->follower->is_stopping || lasting >= (s->has_streamed ? LASTING_FAULTS : 1))
            return g_steal_pointer(&fault);
        TRY(ride_out(s, fault));
    }
    return NULL;
}

tarn_error *stream_run(follower *f) {
    g_autoptr(follow_thread) thread = NULL;
    TRY(follow_thread_open(f, &f->is_cancelled, &thread));
    g_autoptr(side_readers) readers = side_readers_new(f);
    g_autoptr(flusher) flushing = flusher_start(f);
    g_autoptr(GHashTable) tables =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)followed_table_free);
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    stream s = {f, thread, readers, flushing, tables, g_get_monotonic_time(), .order = order};
    tarn_error *fault = stream_until_stopped(&s);
    g_hash_table_foreach(tables, end_read, readers);
    return fault;
}
