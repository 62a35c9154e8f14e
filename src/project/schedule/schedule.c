// A schedule's definition: its ticks, or the events that it waits for.
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "project/schedule/triggers.h"

#define TYPE_KEYS                                                                                  \
    "cron", "every", "dataset_updated", "sync_succeeded", "sync_failed", "pipeline_succeeded",     \
        "pipeline_failed"

const char *const schedule_type_names[] = {TYPE_KEYS, NULL};
static const char *const keys[] = {TYPE_KEYS, "timezone", NULL};

schedule_type schedule_type_of_ending(const char *kind, bool succeeded) {
    if (g_strv_contains(NAMES("sync", "source", "export"), kind))
        return succeeded ? SCHEDULE_SYNC_SUCCEEDED : SCHEDULE_SYNC_FAILED;
    if (g_str_equal(kind, "pipeline"))
        return succeeded ? SCHEDULE_PIPELINE_SUCCEEDED : SCHEDULE_PIPELINE_FAILED;
    return SCHEDULE_NONE;
}

int64_t schedule_next_us(const schedule_def *s, int64_t after_us) {
    if (s->type == SCHEDULE_CRON)
        return cron_next_us(&s->cron, s->zone, after_us);
    if (s->type == SCHEDULE_EVERY)
        return (MAX(after_us, 0) / s->every_us + 1) * s->every_us;
    return 0;
}

// GLib would also take a path, and would read UTC+2 as POSIX does: two hours behind.
static GTimeZone *open_zone(const char *name) {
    bool is_rule = !strchr(name, '/') && strpbrk(name + strspn(name, "+-"), "+-");
    return *name == '/' || strchr(name, '.') || is_rule ? NULL : g_time_zone_new_identifier(name);
}

static bool read_cron(project *p, schedule_def *s, tarn_error **faults) {
    const char *text = options_text(s->def.options, "cron", NULL, faults);
    tarn_error *fault = text ? cron_parse(text, &s->cron) : NULL;
    error_add(faults, options_place(options_get(s->def.options, "cron"), fault));
    const options *zone_node = options_get(s->def.options, "timezone");
    const char *zone = options_text(s->def.options, "timezone", "UTC", faults);
    s->zone = open_zone(zone);
    if (!s->zone) {
        g_autofree char *shown = options_shown(zone_node);
        error_add(faults, error_hint(options_fault(zone_node, "%s is not a known time zone", shown),
                                     "write a name such as Europe/Paris or America/New_York"));
        return false;
    }
    g_ptr_array_add(p->zones, s->zone);
    s->timetable = arena_printf(p->memory, "cron %s in %s", text ? text : "", zone);
    return text && !fault && !(zone_node && zone_node->unset_variable);
}

static bool read_every(project *p, schedule_def *s, tarn_error **faults) {
    s->every_us = options_duration_us(s->def.options, "every", -1, faults);
    if (s->every_us == 0)
        error_add(faults, error_hint(options_fault(options_get(s->def.options, "every"),
                                                   "every must be longer than 0"),
                                     "write a duration such as 30s, 15m or 4h"));
    s->timetable = arena_printf(p->memory, "every %" PRId64 "s", s->every_us / SECOND_US);
    return s->every_us > 0;
}

static bool can_raise(definition_kind kind, schedule_type type) {
    const char *noun = definition_kind_name(kind);
    if (type == SCHEDULE_DATASET_UPDATED)
        return kind == DEFINITION_DATASET;
    return schedule_type_of_ending(noun, true) == type ||
           schedule_type_of_ending(noun, false) == type;
}

static void check_subject(const project *p, schedule_type type, const options *node,
                          tarn_error **faults) {
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (definition_kind kind = 0; kind < DEFINITION_KINDS; kind++) {
        if (can_raise(kind, type) && p->incomplete[kind])
            return;
        for (guint i = 0; i < p->definitions[kind]->len; i++) {
            const definition *d = p->definitions[kind]->pdata[i];
            if (type == SCHEDULE_DATASET_UPDATED && subject_may_be_discovered(d, node->text))
                return;
            bool is_history_dataset = kind == DEFINITION_HISTORY && !d->discovers_under &&
                                      type == SCHEDULE_DATASET_UPDATED;
            if (can_raise(kind, type) || is_history_dataset)
                g_ptr_array_add(ids, (char *)d->id);
        }
    }
    const char *key = schedule_type_names[type];
    g_autofree char *what = g_strndup(key, strcspn(key, "_"));
    subject_check(node, what, ids, faults);
}

static bool read_subjects(project *p, schedule_def *s, schedule_type type, tarn_error **faults) {
    const options *written = options_get(s->def.options, schedule_type_names[type]);
    if (written->kind == OPTIONS_LIST && written->count == 0)
        error_add(faults, error_hint(options_fault(written, "%s names nothing", written->key),
                                     "write an id, a glob or a list of them"));
    g_autoptr(GPtrArray) nodes = options_text_nodes(s->def.options, written->key, faults);
    s->subjects = project_new_array(p);
    for (guint i = 0; i < nodes->len; i++) {
        const options *node = nodes->pdata[i];
        if (node->unset_variable)
            continue;
        faults = options_faults_end(faults);
        check_subject(p, type, node, faults);
        g_ptr_array_add(s->subjects, (char *)node->text);
    }
    return true;
}

static schedule_type read_type(const options *source, tarn_error **faults) {
    tarn_error *unknown_keys = NULL;
    options_allow(source, keys, &unknown_keys);
    error_add(faults, unknown_keys);
    schedule_type found = SCHEDULE_NONE;
    for (schedule_type type = 0; type < SCHEDULE_NONE; type++) {
        const options *node = options_get(source, schedule_type_names[type]);
        if (node && found != SCHEDULE_NONE)
            error_add(faults,
                      error_hint(options_fault(node, "a schedule cannot have both %s and %s",
                                               schedule_type_names[found], node->key),
                                 "make two schedules, and list both under when"));
        else if (node)
            found = type;
    }
    if (found == SCHEDULE_NONE && !unknown_keys)
        error_add(faults, error_hint(options_fault(source, "this schedule does not say when"),
                                     "give it cron, every, or an event such as dataset_updated"));
    return found;
}

void schedule_read(project *p, schedule_def *s, tarn_error **faults) {
    s->type = SCHEDULE_NONE;
    schedule_type type = read_type(s->def.options, faults);
    if (type == SCHEDULE_NONE)
        return;
    const options *zone = options_get(s->def.options, "timezone");
    if (zone && type != SCHEDULE_CRON)
        error_add(faults, error_hint(options_fault(zone, "timezone goes only with cron"),
                                     "remove it, or write the times as cron"));
    bool is_sound = type == SCHEDULE_CRON    ? read_cron(p, s, faults)
                    : type == SCHEDULE_EVERY ? read_every(p, s, faults)
                                             : read_subjects(p, s, type, faults);
    if (is_sound)
        s->type = type;
}

static void build(project *p, definition *d, tarn_error **faults) {
    schedule_read(p, (schedule_def *)d, faults);
}

const section schedule_section = {
    .heading = "schedules",
    .size = sizeof(schedule_def),
    .keys = keys,
    .build = build,
};
