#include "run/follow/side_reads.h"

#include "base/clock.h"

enum {
    READERS = 2 // So that one long or blocked read does not hold up all others.
};

typedef struct {
    side_readers *all;
    GThread *thread;
    side_read *read; // The one in hand, or NULL.
    atomic_bool is_cancelled;
    // Kept from one read to the next, while more are queued and none has failed.
    follow_thread *own;
    void *connector;
} reader;

struct side_readers {
    const follower *follower;
    reader readers[READERS];
    atomic_bool have_drained;
    GMutex lock; // Of all below, and of each reader's `read`.
    GCond news;
    GQueue queue;
    int unfinished;
    bool is_closing;
};

static void disconnect(reader *r) {
    if (r->connector)
        r->all->follower->source->from->ops->close(g_steal_pointer(&r->connector));
    g_clear_pointer(&r->own, follow_thread_close);
}

static tarn_error *connect_reader(reader *r) {
    const connector_def *from = r->all->follower->source->from;
    if (!r->own)
        TRY(follow_thread_open(r->all->follower, &r->is_cancelled, &r->own));
    return r->connector ? NULL : from->ops->open(&r->own->runner.host, from->config, &r->connector);
}

static tarn_error *read_and_commit(const reader *r, const survey *s, mirrored_table *t) {
    const follower *f = r->all->follower;
    TRY(mirroring_reload(s, t));
    g_autoptr(run_record) record = run_record_new(f->run_id, "table", t->dataset_id, "follow");
    TRY(mirroring_run(s, t, record));
    follow_thread_note_commit(r->own, &record->result);
    return NULL;
}

// It works on copies of the survey and the table, which share only what never changes.
static tarn_error *perform(reader *r, side_read *read) {
    TRY(connect_reader(r));
    follow_thread_turn_to(r->own, read->copy.dataset_id);
    const follower *f = r->all->follower;
    runner own = r->own->runner;
    own.options.full = read->start && !read->resumes;
    survey s = {.runner = &own,
                .source = f->source,
                .series = read->survey->series,
                .ops = read->survey->ops,
                .connector = r->connector,
                .secret_key = read->survey->secret_key};
    job_set_time_limit(own.lake->job, f->source->policy.timeout_us);
    tarn_error *fault = read->sweep ? sweep_compare(read->sweep, &s, &read->copy)
                                    : read_and_commit(r, &s, &read->copy);
    job_set_time_limit(own.lake->job, 0);
    mirrored_table_forget_stored(&read->copy);
    follow_thread_turn_to(r->own, NULL);
    return fault;
}

// These two are called under the lock.
static void end_read(side_readers *all, side_read *read, tarn_error *fault) {
    read->fault = fault;
    read->ended_us = g_get_monotonic_time();
    read->has_ended = true;
    if (--all->unfinished == 0)
        all->have_drained = true;
}

// It waits without a connection: by the next read, the stream may have turned to another server.
static side_read *await_read(reader *r) {
    side_readers *all = r->all;
    if (g_queue_is_empty(&all->queue)) {
        g_mutex_unlock(&all->lock);
        disconnect(r);
        g_mutex_lock(&all->lock);
    }
    while (!all->is_closing && g_queue_is_empty(&all->queue))
        g_cond_wait(&all->news, &all->lock);
    return g_queue_pop_head(&all->queue);
}

static void *serve(void *self) {
    reader *r = self;
    side_readers *all = r->all;
    g_mutex_lock(&all->lock);
    while ((r->read = await_read(r))) {
        r->is_cancelled = false;
        g_mutex_unlock(&all->lock);
        tarn_error *fault = perform(r, r->read);
        if (fault || r->read->sweep)
            disconnect(r);
        g_mutex_lock(&all->lock);
        end_read(all, g_steal_pointer(&r->read), fault);
    }
    g_mutex_unlock(&all->lock);
    return NULL;
}

side_readers *side_readers_new(const follower *f) {
    side_readers *all = g_new0(side_readers, 1);
    all->follower = f;
    g_mutex_init(&all->lock);
    g_cond_init(&all->news);
    for (reader *r = all->readers; r < all->readers + READERS; r++) {
        r->all = all;
        r->thread = g_thread_new("tarn-side-read", serve, r);
    }
    return all;
}

void side_readers_free(side_readers *all) {
    g_mutex_lock(&all->lock);
    all->is_closing = true;
    g_cond_broadcast(&all->news);
    g_mutex_unlock(&all->lock);
    for (reader *r = all->readers; r < all->readers + READERS; r++)
        g_thread_join(r->thread);
    g_cond_clear(&all->news);
    g_mutex_clear(&all->lock);
    g_free(all);
}

bool side_readers_have_drained(side_readers *all) {
    return atomic_exchange(&all->have_drained, false);
}

side_read *side_read_start(side_readers *all, const side_read *asked) {
    side_read *read = g_new(side_read, 1);
    *read = (side_read){.survey = survey_ref(asked->survey),
                        .table = asked->table,
                        .start = asked->start,
                        .resumes = asked->resumes,
                        .sweep = asked->sweep,
                        .copy = mirrored_table_without_stored(asked->table)};
    read->copy.plan.start = read->start;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all->lock);
    g_queue_push_tail(&all->queue, read);
    all->unfinished++;
    g_cond_signal(&all->news);
    return read;
}

void side_read_cancel(side_readers *all, side_read *read) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all->lock);
    if (g_queue_remove(&all->queue, read))
        end_read(all, read, error_new(TARN_CANCELLED, "cancelled"));
    for (reader *r = all->readers; r < all->readers + READERS; r++)
        if (r->read == read)
            r->is_cancelled = true;
}

void side_read_free(side_read *read) {
    if (!read)
        return;
    while (!read->has_ended)
        g_usleep(5 * MILLISECOND_US);
    error_free(read->fault);
    json_free(read->start);
    survey_unref(read->survey);
    g_free(read);
}
