#include "schedule/flush_watch.h"

#include "base/clock.h"
#include "project/ingest/source.h"
#include "run/upkeep.h"
#include "state/queue/queue.h"

#define POLL_US (200 * MILLISECOND_US)
enum {
    LOOKS_PER_WAIT = 4 // At most, since each opens every dataset that has a tail.
};

static void note_rule(tail_rule rule, int64_t *shortest_us) {
    if (rule.is_on)
        *shortest_us = MIN(*shortest_us, MAX(rule.flush_after_us, SECOND_US));
}

// INT64_MAX if nothing has a tail.
static int64_t shortest_wait_us(const project *p) {
    int64_t shortest_us = INT64_MAX;
    const GPtrArray *datasets = project_definitions(p, DEFINITION_DATASET);
    for (guint i = 0; i < datasets->len; i++)
        note_rule(((const dataset_def *)datasets->pdata[i])->tail, &shortest_us);
    const GPtrArray *sources = project_definitions(p, DEFINITION_SOURCE);
    for (guint i = 0; i < sources->len; i++)
        note_rule(((const source_def *)sources->pdata[i])->tail, &shortest_us);
    return shortest_us;
}

// `*due_in_us` says when the first of the tails that there are is due.
static tarn_error *look(host *h, const project *p, int64_t *due_in_us) {
    g_autoptr(workspace) w = NULL;
    TRY(workspace_open(p, &(workspace_settings){.cancelled = host_settings_of(h)->stopping}, &w));
    int64_t due_us = 0;
    TRY(upkeep_next_flush_us(w, &due_us));
    *due_in_us = due_us - clock_now_us();
    if (*due_in_us > 0)
        return NULL;
    return queue_add(host_state(h),
                     &(queue_request){.kind = FLUSH_ID, .id = FLUSH_ID, .trigger = "schedule"},
                     NULL);
}

void flush_watch_run(host *h) {
    g_autoptr(project) watched = NULL;
    int64_t looked_us = 0, pause_us = 0; // By the monotonic clock.
    do {
        g_autoptr(project) p = host_project(h);
        if (p == watched && g_get_monotonic_time() - looked_us < pause_us)
            continue;
        looked_us = g_get_monotonic_time();
        // A tail that begins after this look is not due before the shortest wait has passed.
        int64_t wait_us = shortest_wait_us(p), due_in_us = INT64_MAX;
        if (wait_us < INT64_MAX)
            host_note_fault(h, look(h, p, &due_in_us));
        pause_us = CLAMP(due_in_us, wait_us / LOOKS_PER_WAIT, wait_us);
        project_free(watched);
        watched = g_steal_pointer(&p);
    } while (host_pause(h, POLL_US));
}
