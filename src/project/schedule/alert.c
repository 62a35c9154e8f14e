// An alert's definition: which troubles of which definitions it reports, and where to.
#include "net/http.h"
#include "project/schedule/live.h"
#include "project/schedule/triggers.h"

const char *const trouble_names[] = {"failed",         "stale",        "rejected",
                                     "schema_changed", "check_warned", NULL};
static const char *const keys[] = {"events", "match", "url", "run", NULL};

bool alert_reports(const alert_def *a, trouble what, const char *subject) {
    return a->reports[what] && subjects_match(a->subjects, subject);
}

static void read_events(alert_def *a, tarn_error **faults) {
    g_autoptr(GPtrArray) nodes = options_text_nodes(a->def.options, "events", faults);
    for (trouble what = 0; what < TROUBLES; what++)
        a->reports[what] = what != TROUBLE_CHECK_WARNED && !options_get(a->def.options, "events");
    for (guint i = 0; i < nodes->len; i++) {
        const options *node = nodes->pdata[i];
        if (node->unset_variable)
            continue;
        for (trouble what = 0; what < TROUBLES; what++)
            a->reports[what] |= g_str_equal(node->text, trouble_names[what]);
        faults = options_faults_end(faults);
        if (!g_strv_contains(trouble_names, node->text))
            error_add(faults, options_unknown(node, "event", trouble_names));
    }
}

// A glob need not match, since it may be meant for later definitions.
static void check_id(const project *p, const options *node, tarn_error **faults) {
    if (subject_is_glob(node->text) ||
        g_strv_contains(NAMES(UPKEEP_ID, FLUSH_ID, EXPIRY_ID), node->text))
        return;
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (definition_kind kind = 0; kind < DEFINITION_KINDS; kind++) {
        bool has_runs = p->sections[kind]->runnable || kind == DEFINITION_WEBHOOK;
        if (has_runs && p->incomplete[kind])
            return;
        for (guint i = 0; has_runs && i < p->definitions[kind]->len; i++)
            g_ptr_array_add(ids, (char *)((const definition *)p->definitions[kind]->pdata[i])->id);
    }
    subject_check(node, "sync, source or pipeline", ids, faults);
}

static void read_subjects(project *p, alert_def *a, tarn_error **faults) {
    a->subjects = project_new_array(p);
    if (!options_get(a->def.options, "match"))
        g_ptr_array_add(a->subjects, "*");
    g_autoptr(GPtrArray) nodes = options_text_nodes(a->def.options, "match", faults);
    for (guint i = 0; i < nodes->len; i++) {
        const options *node = nodes->pdata[i];
        if (node->unset_variable)
            continue;
        faults = options_faults_end(faults);
        check_id(p, node, faults);
        g_ptr_array_add(a->subjects, (char *)node->text);
    }
}

static void read_command(project *p, alert_def *a, const options *run, tarn_error **faults) {
    if (run->kind != OPTIONS_LIST || run->count == 0) {
        error_add(faults,
                  error_hint(options_fault(run, "run must be a list that begins with a program"),
                             "write it as run: [python3, notify.py]"));
        return;
    }
    g_autoptr(GPtrArray) nodes = options_text_nodes(a->def.options, "run", faults);
    GPtrArray *words = project_new_array(p);
    for (guint i = 0; i < nodes->len; i++)
        g_ptr_array_add(words, (char *)((const options *)nodes->pdata[i])->text);
    g_ptr_array_add(words, NULL);
    a->run = (const char *const *)words->pdata;
}

static void build(project *p, definition *d, tarn_error **faults) {
    alert_def *a = (alert_def *)d;
    options_allow(d->options, keys, faults);
    const options *url = options_get(d->options, "url"), *run = options_get(d->options, "run");
    if (!url == !run && (url || !*faults))
        error_add(faults, error_hint(options_fault(d->options,
                                                   "the alert %s needs either url or run", d->id),
                                     "give it one of the two; for both, define two alerts"));
    read_events(a, faults);
    read_subjects(p, a, faults);
    a->url = options_text(d->options, "url", NULL, faults);
    if (a->url)
        error_add(faults, options_place(url, http_check_url(a->url)));
    if (run)
        read_command(p, a, run, faults);
}

const section alert_section = {
    .heading = "alerts",
    .size = sizeof(alert_def),
    .keys = keys,
    .build = build,
};
