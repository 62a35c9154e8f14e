#include "project/schedule/triggers.h"

#include "project/ingest/history.h"
#include "project/transform/export.h"
#include "project/transform/projection.h"

int64_t triggers_next_us(const triggers *t, int64_t after_us) {
    int64_t earliest_us = 0;
    for (guint i = 0; i < t->schedules->len; i++) {
        int64_t next_us = schedule_next_us(t->schedules->pdata[i], after_us);
        if (next_us && (!earliest_us || next_us < earliest_us))
            earliest_us = next_us;
    }
    return earliest_us;
}

bool triggers_await(const triggers *t, schedule_type type, const char *subject) {
    for (guint i = 0; i < t->schedules->len; i++) {
        const schedule_def *s = t->schedules->pdata[i];
        if (s->type == type && s->subjects && subjects_match(s->subjects, subject))
            return true;
    }
    return false;
}

const GPtrArray *project_triggered(const project *p) {
    return p->triggered;
}

tarn_error *project_find_triggered(const project *p, const char *id, const definition **out) {
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (guint i = 0; i < p->triggered->len; i++) {
        *out = p->triggered->pdata[i];
        if (g_str_equal((*out)->id, id))
            return NULL;
        g_ptr_array_add(ids, (char *)(*out)->id);
    }
    g_ptr_array_add(ids, NULL);
    return options_unknown(&(options){.kind = OPTIONS_TEXT, .text = id}, "sync, source or pipeline",
                           (const char *const *)ids->pdata);
}

static void add_schedule(project *p, definition *d, triggers *t, const options *entry,
                         tarn_error **faults) {
    if (entry->kind != OPTIONS_MAP) {
        definition *named = project_refer(p, d, DEFINITION_SCHEDULE, entry, faults);
        if (named)
            g_ptr_array_add(t->schedules, named);
        return;
    }
    schedule_def *s = arena_alloc(p->memory, sizeof *s);
    s->def = (definition){.kind = DEFINITION_SCHEDULE,
                          .id = d->id,
                          .file = entry->file,
                          .line = entry->line,
                          .options = entry,
                          .uses = project_new_array(p)};
    schedule_read(p, s, faults);
    g_ptr_array_add(t->schedules, s);
}

static const options *when_of(project *p, const definition *d) {
    const options *written = options_get(d->options, "when");
    const char *usual = p->sections[d->kind]->usual_interval;
    if (written || !usual)
        return written;
    g_autoptr(json) every = json_new_object();
    json_add(every, "every", json_new_string(usual));
    return options_from_json(every, p->memory);
}

// The id or glob of the datasets whose versions start `d` without a `when`, or NULL.
static const char *followed_by(project *p, const definition *d) {
    if (d->kind == DEFINITION_PROJECTION && ((const projection_def *)d)->dataset)
        return ((const projection_def *)d)->dataset->def.id;
    if (d->kind != DEFINITION_HISTORY)
        return NULL;
    const history_def *h = (const history_def *)d;
    return h->source ? arena_printf(p->memory, "%s.*", h->source->prefix) : h->step.inputs->name;
}

static void await_dataset(project *p, const definition *d, triggers *t) {
    const char *subject = followed_by(p, d);
    bool is_plain_export = d->kind == DEFINITION_EXPORT && !options_get(d->options, "when");
    if (!subject && !is_plain_export)
        return;
    schedule_def *s = arena_alloc(p->memory, sizeof *s);
    *s = (schedule_def){
        .def = *d, .type = SCHEDULE_DATASET_UPDATED, .subjects = project_new_array(p)};
    s->def.kind = DEFINITION_SCHEDULE;
    if (subject)
        g_ptr_array_add(s->subjects, (char *)subject);
    else
        s->subjects = ((const export_def *)d)->subjects;
    g_ptr_array_add(t->schedules, s);
}

static void read_triggers(project *p, definition *d, tarn_error **faults) {
    triggers *t = arena_alloc(p->memory, sizeof *t);
    t->schedules = project_new_array(p);
    t->stale_after_us = options_duration_us(d->options, "stale_after", 0, faults);
    await_dataset(p, d, t);
    const options *when = when_of(p, d);
    if (when && when->kind != OPTIONS_LIST)
        add_schedule(p, d, t, when, faults);
    for (size_t i = 0; when && when->kind == OPTIONS_LIST && i < when->count; i++) {
        faults = options_faults_end(faults);
        add_schedule(p, d, t, when->items[i], faults);
    }
    t->runs_when_new = p->sections[d->kind]->usual_interval && t->schedules->len > 0;
    d->triggers = t;
}

static bool writes_awaited(const dataset_def *written, const schedule_def *s) {
    return written && subjects_match(s->subjects, written->def.id);
}

static bool can_update(const definition *d, const schedule_def *s) {
    if (d->kind == DEFINITION_SYNC)
        return writes_awaited(((const sync_def *)d)->into, s);
    if (d->kind == DEFINITION_HISTORY && writes_awaited(((const step_def *)d)->output, s))
        return true;
    const pipeline_def *pipeline = d->kind == DEFINITION_PIPELINE ? (const pipeline_def *)d : NULL;
    for (size_t i = 0; pipeline && i < pipeline->step_count; i++)
        if (writes_awaited(pipeline->steps[i]->output, s))
            return true;
    for (guint i = 0; i < s->subjects->len; i++)
        if (subject_may_be_discovered(d, s->subjects->pdata[i]))
            return true;
    return false;
}

static bool can_start(const definition *earlier, const definition *later) {
    const char *kind = definition_kind_name(earlier->kind);
    for (guint i = 0; i < later->triggers->schedules->len; i++) {
        const schedule_def *s = later->triggers->schedules->pdata[i];
        if (s->type == SCHEDULE_DATASET_UPDATED && can_update(earlier, s))
            return true;
    }
    return triggers_await(later->triggers, schedule_type_of_ending(kind, true), earlier->id) ||
           triggers_await(later->triggers, schedule_type_of_ending(kind, false), earlier->id);
}

typedef struct {
    const definition *definition;
    guint next; // The index of the next definition that might start this one.
} visit;

// Each on the path is started by the next, and the last by `closing`.
static tarn_error *cycle_fault(const GArray *path, const definition *closing) {
    g_autoptr(GString) chain = g_string_new(closing->id);
    const definition *d = NULL;
    for (guint i = path->len; d != closing; i--) {
        d = g_array_index(path, visit, i - 1).definition;
        g_string_append_printf(chain, " starts %s%s", d->id, d == closing ? "" : ", which");
    }
    const options *when = options_get(closing->options, "when");
    return error_hint(
        options_fault(when ? when : closing->options, "a cycle of event schedules: %s", chain->str),
        "it would never rest; remove one of the events, or narrow its glob");
}

// Depth first, with a stack of its own. `is_open` has those that were entered, and says which are
// still on the path. After one cycle it stops, and returns false.
static bool add_in_order(project *p, const GPtrArray *all, const definition *start,
                         GHashTable *is_open) {
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(visit));
    g_array_append_vals(path, &(visit){.definition = start}, 1);
    g_hash_table_insert(is_open, (void *)start, (void *)start);
    while (path->len > 0) {
        visit *top = &g_array_index(path, visit, path->len - 1);
        if (top->next == all->len || top->definition->triggers->schedules->len == 0) {
            g_hash_table_insert(is_open, (void *)top->definition, NULL);
            g_ptr_array_add(p->triggered, (void *)top->definition);
            g_array_set_size(path, path->len - 1);
            continue;
        }
        definition *earlier = all->pdata[top->next++];
        void *open = NULL;
        bool is_new = !g_hash_table_lookup_extended(is_open, earlier, NULL, &open);
        if ((!is_new && !open) || !can_start(earlier, top->definition))
            continue;
        if (open) {
            fault_list_add(p->faults, cycle_fault(path, earlier));
            return false;
        }
        g_hash_table_insert(is_open, earlier, earlier);
        g_array_append_vals(path, &(visit){.definition = earlier}, 1);
    }
    return true;
}

void triggers_link(project *p) {
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (definition_kind kind = 0; kind < DEFINITION_KINDS; kind++)
        if (p->sections[kind]->triggered)
            g_ptr_array_extend(all, p->definitions[kind], NULL, NULL);
    for (guint i = 0; i < all->len; i++) {
        tarn_error *faults = NULL;
        read_triggers(p, all->pdata[i], &faults);
        fault_list_add(p->faults, faults);
    }
    g_autoptr(GHashTable) is_open = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < all->len; i++)
        if (!g_hash_table_contains(is_open, all->pdata[i]) &&
            !add_in_order(p, all, all->pdata[i], is_open))
            return;
}
