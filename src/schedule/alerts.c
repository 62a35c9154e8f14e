#include "schedule/alerts.h"

#include "base/clock.h"
#include "project/schedule/schedule.h"
#include "state/queue/alert_queue.h"
#include "state/queue/definition_status.h"

enum {
    LONGEST_DETAIL = 2000 // In characters. Slack cuts a text at 4,000.
};

static const char *const beginnings[TROUBLES] = {
    [TROUBLE_FAILED] = "failed",
    [TROUBLE_STALE] = "is stale",
    [TROUBLE_REJECTED] = "quarantined rows",
    [TROUBLE_SCHEMA_CHANGED] = "has a changed schema",
    [TROUBLE_CHECK_WARNED] = "has a check that warns",
};
static const char *const endings[TROUBLES] = {
    [TROUBLE_FAILED] = "has recovered",
    [TROUBLE_STALE] = "is fresh again",
    [TROUBLE_REJECTED] = "no longer quarantines rows",
    [TROUBLE_CHECK_WARNED] = "passes its checks again",
};

// Slack takes <...> for a link or a mention, and an error may quote any row.
static char *text_for_slack(const project *p, const event *e, const char *news,
                            const char *detail) {
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s: %s %s", project_settings_of(p)->id, e->id, news);
    if (detail)
        g_string_append_printf(text, ": %s", detail);
    if (e->run_id)
        g_string_append_printf(text, " (run %s)", e->run_id);
    g_string_replace(text, "&", "&amp;", 0);
    g_string_replace(text, "<", "&lt;", 0);
    g_string_replace(text, ">", "&gt;", 0);
    return g_string_free(text, FALSE);
}

static char *body_of(const project *p, const event *e, trouble what, bool recovered) {
    g_autofree char *detail =
        e->detail
            ? g_utf8_substring(e->detail, 0, MIN(g_utf8_strlen(e->detail, -1), LONGEST_DETAIL))
            : NULL;
    g_autofree char *text = text_for_slack(p, e, (recovered ? endings : beginnings)[what], detail);
    g_autoptr(json) body = json_new_object();
    json_add(body, "text", json_new_string(text));
    json_add(body, "mrkdwn", json_new_boolean(false));
    json_add(body, "event", json_new_string(trouble_names[what]));
    json_add(body, "recovered", json_new_boolean(recovered));
    json_add(body, "project", json_new_string(project_settings_of(p)->id));
    json_add(body, "id", json_new_string(e->id));
    json_add(body, "kind", json_new_string(e->kind));
    json_add(body, "run_id", json_new_string(e->run_id));
    json_add(body, "detail", json_new_string(detail));
    json_add(body, "at", instant_to_json(clock_now_us()));
    return json_to_text(body);
}

static bool follows_writer(const project *p, const alert_def *a, trouble what,
                           const definition *writer) {
    const GPtrArray *pipelines = project_definitions(p, DEFINITION_PIPELINE);
    for (guint i = 0; i < pipelines->len; i++) {
        const pipeline_def *pipeline = pipelines->pdata[i];
        for (size_t k = 0; k < pipeline->step_count; k++)
            if (&pipeline->steps[k]->def == writer && alert_reports(a, what, pipeline->def.id))
                return true;
    }
    return alert_reports(a, what, writer->id);
}

// An alert's `match` names what runs, so it follows a dataset through whatever writes that.
static bool follows(const project *p, const alert_def *a, trouble what, const event *e) {
    if (!g_str_equal(e->kind, "dataset"))
        return alert_reports(a, what, e->id);
    const dataset_def *dataset = (const dataset_def *)project_get(p, DEFINITION_DATASET, e->id);
    for (guint i = 0; dataset && i < dataset->writers->len; i++)
        if (follows_writer(p, a, what, dataset->writers->pdata[i]))
            return true;
    return false;
}

static tarn_error *notify(const project *p, event_dispatch *to, const event *e, trouble what,
                          notice_role role) {
    const GPtrArray *alerts = project_definitions(p, DEFINITION_ALERT);
    for (guint i = 0; i < alerts->len; i++) {
        const alert_def *a = alerts->pdata[i];
        if (!follows(p, a, what, e))
            continue;
        g_autofree char *body = body_of(p, e, what, role == NOTICE_ENDS);
        TRY(dispatch_queue_alert(
            to, &(notice){a->def.id, e->kind, e->id, trouble_names[what], role, body}));
    }
    return NULL;
}

// Whether a user started the run, and so has already seen how it ended.
static bool is_by_hand(const event *e) {
    return g_strv_contains(NAMES("write", "restore", "reshape", "rename", "erase", "step"),
                           e->kind);
}

tarn_error *alerts_note_event(const project *p, event_dispatch *to, const event *e) {
    if (is_by_hand(e))
        return NULL;
    switch (e->type) {
    case EVENT_FAILED:
        return notify(p, to, e, TROUBLE_FAILED, NOTICE_BEGINS);
    case EVENT_SUCCEEDED:
        TRY(notify(p, to, e, TROUBLE_FAILED, NOTICE_ENDS));
        return notify(p, to, e, TROUBLE_STALE, NOTICE_ENDS);
    case EVENT_REJECTED:
        return notify(p, to, e, TROUBLE_REJECTED, NOTICE_BEGINS);
    case EVENT_ACCEPTED:
        return notify(p, to, e, TROUBLE_REJECTED, NOTICE_ENDS);
    case EVENT_SCHEMA_CHANGED:
        return notify(p, to, e, TROUBLE_SCHEMA_CHANGED, NOTICE_ALONE);
    case EVENT_CHECK_WARNED:
        return notify(p, to, e, TROUBLE_CHECK_WARNED, NOTICE_BEGINS);
    case EVENT_CHECKS_PASSED:
        return notify(p, to, e, TROUBLE_CHECK_WARNED, NOTICE_ENDS);
    default:
        return NULL;
    }
}

static tarn_error *note_if_stale(const project *p, state_db *s, const alert_def *a,
                                 const definition *d) {
    const char *kind = definition_kind_name(d->kind);
    definition_status known;
    TRY(definition_status_read(s, kind, d->id, &known));
    if (!definition_status_is_stale(&known, d->triggers->stale_after_us, clock_now_us()))
        return NULL;
    g_autofree char *instant = timestamp_to_text(known.succeeded_us);
    g_autofree char *detail = known.succeeded_us
                                  ? g_strconcat("it last succeeded at ", instant, NULL)
                                  : g_strdup("it has never succeeded");
    g_autofree char *body =
        body_of(p, &(event){.kind = kind, .id = d->id, .detail = detail}, TROUBLE_STALE, false);
    return alert_queue_add_unless_succeeded(
        s, &(notice){a->def.id, kind, d->id, trouble_names[TROUBLE_STALE], NOTICE_BEGINS, body},
        known.succeeded_us);
}

tarn_error *alerts_note_stale(const project *p, state_db *s) {
    const GPtrArray *alerts = project_definitions(p, DEFINITION_ALERT);
    const GPtrArray *all = project_triggered(p);
    for (guint i = 0; i < all->len; i++) {
        const definition *d = all->pdata[i];
        for (guint k = 0; d->triggers->stale_after_us && k < alerts->len; k++)
            if (alert_reports(alerts->pdata[k], TROUBLE_STALE, d->id))
                TRY(note_if_stale(p, s, alerts->pdata[k], d));
    }
    return NULL;
}
