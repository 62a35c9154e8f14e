#include "run/follow/flusher.h"

#include "base/clock.h"
#include "run/consumers/retention.h"

#define IDLE_US (100 * MILLISECOND_US)
#define LONGEST_LOOK_US (5 * SECOND_US)
// A busy small table has 5% of its rows in its tail at every cut, and gains nothing by a flush.
#define SHORTEST_REST_US MINUTE_US

typedef struct {
    int64_t look_us; // When to open it next, by the monotonic clock.
    bool is_watched; // Else it had no tail then, and has had no commit since.
} watched_table;

struct flusher {
    const follower *follower;
    GThread *thread;
    atomic_bool is_cancelled;
    GMutex lock;
    GHashTable *tables;
};

static int64_t flush_after_us(const flusher *fl, const char *dataset_id) {
    return project_tail_of(workspace_project(fl->follower->run->workspace), dataset_id)
        .flush_after_us;
}

void flusher_watch(flusher *fl, const char *dataset_id) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fl->lock);
    watched_table *t = g_hash_table_lookup(fl->tables, dataset_id);
    if (!t)
        g_hash_table_insert(fl->tables, g_strdup(dataset_id), t = g_new0(watched_table, 1));
    t->is_watched = true;
}

// The id of the table that has waited longest for a look, or NULL. It lasts as long as the flusher.
static const char *take_next(flusher *fl) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fl->lock);
    const char *next_id = NULL;
    watched_table *next = &(watched_table){.look_us = g_get_monotonic_time()};
    GHashTableIter each;
    g_hash_table_iter_init(&each, fl->tables);
    for (void *id, *found; g_hash_table_iter_next(&each, &id, &found);) {
        watched_table *t = found;
        if (t->is_watched && t->look_us < next->look_us) {
            next = t;
            next_id = id;
        }
    }
    next->is_watched = false;
    return next_id;
}

static void look_again(flusher *fl, const char *dataset_id, int64_t pause_us, bool has_tail) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fl->lock);
    watched_table *t = g_hash_table_lookup(fl->tables, dataset_id);
    t->look_us = g_get_monotonic_time() + pause_us;
    t->is_watched |= has_tail;
}

// A table that is followed has a tail's retention, also where only --follow has given it the tail.
static tarn_error *flush(const runner *r, const char *dataset_id) {
    const project *p = workspace_project(r->workspace);
    upkeep_request request =
        upkeep_request_for(workspace_consumers(r->workspace), r->lake, dataset_id, r->lock);
    request.keep.versions_us = project_settings_of(p)->tail_retention.versions_us;
    request.keep.grace_us = project_settings_of(p)->tail_retention.grace_us;
    return upkeep_flush(&request, &(upkeep_report){0});
}

static tarn_error *find_due(lake *l, const char *dataset_id, int64_t after_us, int64_t *out) {
    g_autoptr(table) t = NULL;
    TRY(table_open(l, dataset_id, &t));
    *out = upkeep_flush_due_us(t, after_us);
    return NULL;
}

// A flush takes the thread's workspace with it, and so its memory and the files that it fetched.
static tarn_error *look(flusher *fl, follow_thread **thread, const char *dataset_id) {
    if (!*thread)
        TRY(follow_thread_open(fl->follower, &fl->is_cancelled, thread));
    int64_t after_us = flush_after_us(fl, dataset_id), due_us = 0;
    TRY(find_due((*thread)->runner.lake, dataset_id, after_us, &due_us));
    int64_t wait_us = due_us - clock_now_us();
    if (wait_us > 0) {
        look_again(fl, dataset_id, MIN(MIN(wait_us, after_us), LONGEST_LOOK_US),
                   due_us < INT64_MAX);
        return NULL;
    }
    g_autoptr(follow_thread) used = g_steal_pointer(thread);
    follow_thread_turn_to(used, dataset_id);
    TRY(flush(&used->runner, dataset_id));
    look_again(fl, dataset_id, MIN(after_us, SHORTEST_REST_US), true);
    return NULL;
}

static void *flush_until_stopped(void *self) {
    flusher *fl = self;
    g_autoptr(follow_thread) thread = NULL;
    while (!fl->is_cancelled) {
        const char *id = take_next(fl);
        g_autoptr(tarn_error) fault = id ? look(fl, &thread, id) : NULL;
        if (fault && !fl->is_cancelled) {
            g_autofree char *line = g_strconcat("its tail was not flushed: ", fault->message, NULL);
            progress_log(fl->follower->progress, LOG_WARNING, id, line);
            look_again(fl, id, MIN(flush_after_us(fl, id) + SECOND_US, SHORTEST_REST_US), true);
        }
        if (!id)
            g_usleep(IDLE_US);
    }
    return NULL;
}

flusher *flusher_start(const follower *f) {
    flusher *fl = g_new0(flusher, 1);
    fl->follower = f;
    fl->tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_mutex_init(&fl->lock);
    fl->thread = g_thread_new("tarn-flush", flush_until_stopped, fl);
    return fl;
}

void flusher_stop(flusher *fl) {
    fl->is_cancelled = true;
    g_thread_join(fl->thread);
    g_hash_table_unref(fl->tables);
    g_mutex_clear(&fl->lock);
    g_free(fl);
}
