#include "schedule/cause.h"

#include <string.h>

static schedule_type awaited_as(const event *e) {
    if (e->type == EVENT_UPDATED)
        return SCHEDULE_DATASET_UPDATED;
    if (e->type == EVENT_SUCCEEDED || e->type == EVENT_FAILED)
        return schedule_type_of_ending(e->kind, e->type == EVENT_SUCCEEDED);
    return SCHEDULE_NONE;
}

char *cause_in_event(const definition *d, const event *e) {
    schedule_type type = awaited_as(e);
    if (type == SCHEDULE_NONE || !triggers_await(d->triggers, type, e->id))
        return NULL;
    g_autofree char *mark = g_strconcat(" ", d->id, " ", NULL);
    if (e->served && strstr(e->served, mark))
        return NULL;
    return g_strconcat(schedule_type_names[type], ":", e->id, NULL);
}

static char *cause_in_run(const definition *d, const run_record *r) {
    char *cause = NULL;
    if (r->dataset && r->result.new_version)
        cause = cause_in_event(d, &(event){.type = EVENT_UPDATED, .id = r->dataset});
    for (guint i = 0; !cause && r->steps && i < r->steps->len; i++)
        cause = cause_in_run(d, r->steps->pdata[i]);
    if (cause || r->position > 0 || r->status == RUN_CANCELLED)
        return cause;
    event_type type = r->status == RUN_SUCCEEDED ? EVENT_SUCCEEDED : EVENT_FAILED;
    return cause_in_event(d, &(event){.type = type, .kind = r->kind, .id = r->id});
}

char *cause_among_runs(const definition *d, const GPtrArray *runs) {
    for (guint i = runs->len; i > 0; i--) {
        const run_record *r = runs->pdata[i - 1];
        if (g_str_equal(r->id, d->id) && g_str_equal(r->kind, definition_kind_name(d->kind)))
            return NULL;
        char *cause = cause_in_run(d, r);
        if (cause)
            return cause;
    }
    return NULL;
}
