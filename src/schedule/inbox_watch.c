#include "schedule/inbox_watch.h"

#include "base/clock.h"
#include "lake/records/inbox.h"
#include "project/ingest/webhook.h"
#include "run/sync/ingest.h"
#include "schedule/health.h"
#include "state/queue/requests.h"

#define BUSY_GAP_US (500 * MILLISECOND_US) // So that deliveries gather into few commits.
#define IDLE_GAP_US (30 * SECOND_US) // Finds deliveries that another server took before it died.
#define FIRST_BACKOFF_US (5 * SECOND_US)
#define LONGEST_BACKOFF_US (5 * MINUTE_US)

// A run that was asked for. While the inbox's oldest object stays, that run is at work or has
// failed, so asking again waits longer each time.
typedef struct {
    char *oldest;
    int64_t backoff_us, again_us;
} run_request;

struct inbox_watch {
    host *host;
    GHashTable *asked; // Webhook id to run_request.
    GThread *thread;
    GMutex lock; // Guards all below.
    GCond changed;
    bool is_nudged, is_done;
};

static void run_request_free(void *self) {
    g_free(((run_request *)self)->oldest);
    g_free(self);
}

static tarn_error *ask_for_run(inbox_watch *w, const webhook_def *hook, const char *oldest) {
    const run_request *before = g_hash_table_lookup(w->asked, hook->def.id);
    bool is_stuck = before && g_str_equal(before->oldest, oldest);
    int64_t now_us = g_get_monotonic_time();
    if (is_stuck && now_us < before->again_us)
        return NULL;
    // Another watch may have started a run. A later look finds whatever that run leaves.
    g_autoptr(definition_health) status = NULL;
    TRY(health_read(host_state(w->host), &hook->def, &status));
    if (status->running)
        return NULL;
    queue_request request = {.kind = INBOX_RUN_KIND,
                             .id = hook->def.id,
                             .dataset = hook->into ? hook->into->def.id : NULL,
                             .trigger = "delivery"};
    TRY(queue_add(host_state(w->host), &request, NULL));
    run_request *now = g_new(run_request, 1);
    now->oldest = g_strdup(oldest);
    now->backoff_us = is_stuck ? MIN(2 * before->backoff_us, LONGEST_BACKOFF_US) : FIRST_BACKOFF_US;
    now->again_us = now_us + now->backoff_us;
    g_hash_table_insert(w->asked, g_strdup(hook->def.id), now);
    return NULL;
}

static tarn_error *look_at(inbox_watch *w, store *s, const webhook_def *hook, bool *is_busy) {
    g_autoptr(GPtrArray) objects = NULL;
    TRY(inbox_list(s, hook->def.id, &objects));
    if (objects->len == 0)
        return NULL;
    *is_busy = true;
    return ask_for_run(w, hook, ((const store_object *)objects->pdata[0])->key);
}

static bool look_at_all(inbox_watch *w) {
    g_autoptr(project) p = host_project(w->host);
    const GPtrArray *hooks = project_definitions(p, DEFINITION_WEBHOOK);
    g_autoptr(store) s = NULL;
    const project_settings *own = project_settings_of(p);
    host_note_fault(w->host, store_open(NULL, own->lake_location, own->aws_variables, &s));
    bool is_busy = false;
    for (guint i = 0; s && i < hooks->len; i++)
        host_note_fault(w->host, look_at(w, s, hooks->pdata[i], &is_busy));
    return is_busy;
}

// False once the watch is to end.
static bool await_next_look(inbox_watch *w, bool is_busy) {
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&w->lock);
    int64_t from_us = g_get_monotonic_time();
    while (!w->is_done &&
           g_cond_wait_until(&w->changed, &w->lock,
                             from_us + (is_busy || w->is_nudged ? BUSY_GAP_US : IDLE_GAP_US)))
        continue;
    w->is_nudged = false;
    return !w->is_done;
}

static void *watch(void *context) {
    inbox_watch *w = context;
    while (await_next_look(w, look_at_all(w)))
        continue;
    return NULL;
}

inbox_watch *inbox_watch_start(host *h) {
    inbox_watch *w = g_new0(inbox_watch, 1);
    w->host = h;
    w->asked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, run_request_free);
    g_mutex_init(&w->lock);
    g_cond_init(&w->changed);
    w->thread = g_thread_new("tarn-inboxes", watch, w);
    return w;
}

static void raise_flag(inbox_watch *w, bool *flag) {
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&w->lock);
    if (!*flag)
        g_cond_signal(&w->changed);
    *flag = true;
}

void inbox_watch_nudge(inbox_watch *w) {
    raise_flag(w, &w->is_nudged);
}

void inbox_watch_stop(inbox_watch *w) {
    raise_flag(w, &w->is_done);
    g_thread_join(w->thread);
    g_cond_clear(&w->changed);
    g_mutex_clear(&w->lock);
    g_hash_table_unref(w->asked);
    g_free(w);
}
