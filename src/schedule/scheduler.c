#include "schedule/scheduler.h"

#include "project/ingest/source.h"
#include "project/schedule/live.h"
#include "run/consumers/projection_record.h"
#include "run/kinds.h"
#include "run/upkeep.h"
#include "schedule/alerts.h"
#include "schedule/cause.h"
#include "schedule/flush_watch.h"
#include "schedule/inbox_watch.h"
#include "state/history.h"
#include "state/queue/dead_process.h"
#include "state/queue/definition_status.h"
#include "state/queue/followers.h"

#define POLL_US (200 * MILLISECOND_US)
#define REVIEW_US SECOND_US
// How often the lake is scanned for versions that raised no event. Runs announce their own
// versions, and recovery announces those of runs that died, so this finds only what both missed, as
// when the state database could not be written.
#define LAKE_SCAN_US (10 * MINUTE_US)
// The history is pruned this often, since a day's runs in one write would block all other writers.
#define PRUNE_US MINUTE_US
// A dataset may get a version each second. While it does, the pause between the runs of its history
// doubles from the first of these to the second.
#define FIRST_PAUSE_US SECOND_US
#define LONGEST_PAUSE_US MINUTE_US
#define TICK_TRIGGER "schedule"
enum {
    KEPT_LIVE_RUNS = 1000
};

typedef struct {
    queue_request work;
    const triggers *triggers;   // NULL for the upkeep.
    int64_t every_us;           // Of the upkeep.
    int64_t due_us;             // 0 for never.
    int64_t paced_us, pause_us; // Of a history: when it was last due, and how long it then rests.
} timer;

typedef struct {
    host *host;
    state_db *state;
    project *project; // NULL until `timers` have been set for it.
    GArray *timers;
    bool has_caught_up;                        // With the events from before it started.
    int64_t review_us, lake_scan_us, prune_us; // When each is next due, by the monotonic clock.
} scheduler;

static void timer_set(timer *t, const definition_status *known) {
    t->due_us = t->triggers ? triggers_next_us(t->triggers, known->ticked_us)
                            : known->ticked_us + t->every_us;
}

static char *timetable_of(const triggers *t) {
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < t->schedules->len; i++) {
        const schedule_def *s = t->schedules->pdata[i];
        if (s->type == SCHEDULE_CRON || s->type == SCHEDULE_EVERY)
            g_string_append_printf(text, "%s;", s->timetable);
    }
    // Else it would count as new at every start.
    if (t->runs_when_new)
        g_string_append(text, "when new");
    return g_string_free(text, FALSE);
}

static tarn_error *add_timer(scheduler *s, timer t) {
    g_autofree char *timetable = t.triggers ? timetable_of(t.triggers) : g_strdup("daily");
    definition_status known;
    TRY(definition_status_watch(s->state, &t.work, timetable,
                                t.triggers && t.triggers->runs_when_new, clock_now_us(), &known));
    timer_set(&t, &known);
    g_array_append_val(s->timers, t);
    return NULL;
}

// Makes a projection due now if it is behind. No event says that one is new or changed, and a lost
// state database loses its events.
static tarn_error *make_due_if_behind(const scheduler *s, const project *p, const definition *d) {
    g_autoptr(tarn_error) unusable = definition_check_usable(d);
    if (unusable)
        return NULL;
    g_autoptr(workspace) w = NULL;
    TRY(workspace_open(p, &(workspace_settings){.cancelled = host_settings_of(s->host)->stopping},
                       &w));
    bool is_behind = false;
    TRY(projection_is_behind(workspace_lake(w), (const projection_def *)d, &is_behind));
    if (is_behind)
        g_array_index(s->timers, timer, s->timers->len - 1).due_us = clock_now_us();
    return NULL;
}

static void make_due_after_pause(const scheduler *s, const definition *history) {
    timer *t = &g_array_index(s->timers, timer, 0);
    while (t->triggers != history->triggers)
        t++;
    if (t->due_us)
        return;
    int64_t now_us = clock_now_us();
    bool was_quiet = llabs(now_us - t->paced_us) > 2 * LONGEST_PAUSE_US;
    t->due_us = t->paced_us = was_quiet ? now_us : MAX(now_us, t->paced_us + t->pause_us);
    t->pause_us = was_quiet ? FIRST_PAUSE_US : MIN(2 * t->pause_us, LONGEST_PAUSE_US);
}

// Its follower keeps to the source's schedules itself, for the tables that the log cannot serve.
static bool is_followed(const definition *d) {
    return d->kind == DEFINITION_SOURCE && ((const source_def *)d)->follows;
}

static tarn_error *keep_followers(const scheduler *s) {
    const GPtrArray *sources = project_definitions(s->project, DEFINITION_SOURCE);
    for (guint i = 0; i < sources->len; i++)
        if (is_followed(sources->pdata[i]))
            TRY(followers_keep_queued(s->state, ((const definition *)sources->pdata[i])->id));
    return NULL;
}

static tarn_error *adopt_project(scheduler *s) {
    g_autoptr(project) p = host_project(s->host);
    if (p == s->project)
        return NULL;
    g_clear_pointer(&s->project, project_free);
    g_array_set_size(s->timers, 0);
    const GPtrArray *all = project_triggered(p);
    for (guint i = 0; i < all->len; i++) {
        const definition *d = all->pdata[i];
        timer t = {.work = run_request(d, TICK_TRIGGER), .triggers = d->triggers};
        TRY(is_followed(d) ? definition_status_watch(s->state, &t.work, "", false, clock_now_us(),
                                                     &(definition_status){0})
                           : add_timer(s, t));
        if (d->kind == DEFINITION_PROJECTION)
            host_note_fault(s->host, make_due_if_behind(s, p, d));
        // It may be new, or have missed events.
        if (d->kind == DEFINITION_HISTORY ||
            (d->kind == DEFINITION_EXPORT && !options_get(d->options, "when")))
            make_due_after_pause(s, d);
    }
    TRY(add_timer(s, (timer){.work = {.kind = UPKEEP_ID, .id = UPKEEP_ID, .trigger = TICK_TRIGGER},
                             .every_us = DAY_US}));
    timer expiry = {.work = {.kind = EXPIRY_ID, .id = EXPIRY_ID, .trigger = TICK_TRIGGER},
                    .every_us = upkeep_expiry_interval_us(p)};
    if (expiry.every_us)
        TRY(add_timer(s, expiry));
    s->project = g_steal_pointer(&p);
    return NULL;
}

static tarn_error *fire_ticks(scheduler *s) {
    int64_t now_us = clock_now_us();
    for (guint i = 0; i < s->timers->len; i++) {
        timer *t = &g_array_index(s->timers, timer, i);
        if (!t->due_us || t->due_us > now_us)
            continue;
        definition_status known;
        TRY(definition_status_tick(s->state, &t->work, t->due_us, now_us, &known));
        timer_set(t, &known);
    }
    return NULL;
}

static tarn_error *act_on_event(void *context, event_dispatch *to, const event *e) {
    const scheduler *s = context;
    const GPtrArray *all = project_triggered(s->project);
    for (guint i = 0; i < all->len; i++) {
        g_autofree char *cause = cause_in_event(all->pdata[i], e);
        if (!cause)
            continue;
        if (((const definition *)all->pdata[i])->kind == DEFINITION_HISTORY) {
            make_due_after_pause(s, all->pdata[i]);
            continue;
        }
        queue_request request = run_request(all->pdata[i], cause);
        request.by_event = true;
        TRY(dispatch_queue_run(to, &request));
    }
    // A trouble that began and ended while no scheduler was up is no news.
    return e->is_over && !s->has_caught_up ? NULL : alerts_note_event(s->project, to, e);
}

static bool is_awaited(const project *p, const char *dataset_id) {
    const GPtrArray *all = project_triggered(p);
    for (guint i = 0; i < all->len; i++)
        if (triggers_await(((const definition *)all->pdata[i])->triggers, SCHEDULE_DATASET_UPDATED,
                           dataset_id))
            return true;
    return false;
}

static tarn_error *announce_dataset(const scheduler *s, lake *l, const char *id) {
    int64_t announced = NO_VERSION;
    TRY(events_announced(s->state, id, &announced));
    g_autoptr(table) t = NULL;
    TRY(table_open_at_cut(l, NULL, id, &t));
    return events_announce(s->state, id, announced, table_version(t)->number);
}

static tarn_error *scan_lake(const scheduler *s) {
    g_autoptr(workspace) w = NULL;
    TRY(workspace_open(
        s->project, &(workspace_settings){.cancelled = host_settings_of(s->host)->stopping}, &w));
    g_autoptr(GPtrArray) ids = NULL;
    TRY(lake_list_folders(workspace_lake(w), &ids));
    for (guint i = 0; i < ids->len; i++)
        if (is_awaited(s->project, ids->pdata[i]))
            host_note_fault(s->host, announce_dataset(s, workspace_lake(w), ids->pdata[i]));
    return NULL;
}

static tarn_error *prune_history(const scheduler *s) {
    const GPtrArray *all = project_triggered(s->project);
    for (guint i = 0; i < all->len; i++) {
        const definition *d = all->pdata[i];
        if (definition_is_live(s->project, d))
            TRY(state_thin_runs(s->state, definition_kind_name(d->kind), d->id, KEPT_LIVE_RUNS));
    }
    int64_t count = 0;
    return state_prune_runs(s->state, upkeep_history_start_us(s->project), false, &count);
}

static bool is_due(int64_t *due_us, int64_t interval_us) {
    if (g_get_monotonic_time() < *due_us)
        return false;
    *due_us = g_get_monotonic_time() + interval_us;
    return true;
}

static tarn_error *poll_once(scheduler *s) {
    TRY(adopt_project(s));
    TRY(fire_ticks(s));
    if (is_due(&s->lake_scan_us, LAKE_SCAN_US))
        host_note_fault(s->host, scan_lake(s));
    TRY(events_dispatch(s->state, act_on_event, s));
    s->has_caught_up = true;
    if (is_due(&s->prune_us, PRUNE_US))
        host_note_fault(s->host, prune_history(s));
    if (!is_due(&s->review_us, REVIEW_US))
        return NULL;
    TRY(state_recover_runs(s->state));
    TRY(keep_followers(s));
    return alerts_note_stale(s->project, s->state);
}

static void *send_alerts(void *h) {
    alerts_send(h);
    return NULL;
}

static void *watch_tails(void *h) {
    flush_watch_run(h);
    return NULL;
}

void scheduler_run(host *h) {
    g_autoptr(GArray) timers = g_array_new(FALSE, FALSE, sizeof(timer));
    scheduler s = {.host = h, .state = host_state(h), .timers = timers};
    // On a thread of its own, so that a slow receiver holds up no run.
    GThread *sender = g_thread_new("tarn-alerts", send_alerts, h);
    GThread *flusher = g_thread_new("tarn-tails", watch_tails, h);
    inbox_watch *inboxes = inbox_watch_start(h); // For what a server took before it died.
    do
        host_note_fault(h, poll_once(&s));
    while (host_pause(h, POLL_US));
    inbox_watch_stop(inboxes);
    g_thread_join(flusher);
    g_thread_join(sender);
    project_free(s.project);
}
