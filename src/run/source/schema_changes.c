// Finds what has changed in a source's tables, adds it to the list of schema changes, and holds
// back what must first be accepted.
#include <inttypes.h>

#include "base/text.h"
#include "lake/records/schema_changes.h"
#include "run/source/survey.h"
#include "run/step/binder.h"
#include "state/queue/events.h"

typedef struct {
    const char *kind;
    const char *dataset_id;
    const char *column, *from, *to; // Each may be NULL.
    bool must_wait;
    const json *breaks; // The ids of the steps that it would break. May be NULL.
} change;

static bool reads(const step_def *step, const char *dataset_id) {
    for (size_t i = 0; i < step->input_count; i++) {
        if (step->inputs[i].dataset && text_same_name(step->inputs[i].dataset->def.id, dataset_id))
            return true;
    }
    return false;
}

static GPtrArray *steps_that_read(const survey *s, const char *dataset_id) {
    const GPtrArray *all =
        project_definitions(workspace_project(s->runner->workspace), DEFINITION_STEP);
    GPtrArray *steps = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        if (reads(all->pdata[i], dataset_id))
            g_ptr_array_add(steps, all->pdata[i]);
    }
    return steps;
}

static json *change_to_json(const survey *s, const change *c) {
    json *object = json_new_object();
    json_add(object, "dataset", json_new_string(c->dataset_id));
    json_add(object, "kind", json_new_string(c->kind));
    json_add(object, "column", json_new_string(c->column));
    json_add(object, "from", run_text_to_json(c->from));
    json_add(object, "to", run_text_to_json(c->to));
    json_add(object, "held", json_new_boolean(c->must_wait));
    json *ids = json_add(object, "steps", json_new_array());
    g_autoptr(GPtrArray) steps = steps_that_read(s, c->dataset_id);
    for (guint i = 0; i < steps->len; i++)
        json_push(ids, json_new_string(((const definition *)steps->pdata[i])->id));
    json_add(object, "breaks", c->breaks ? json_copy(c->breaks) : json_new_array());
    return object;
}

// `*number` stays 0 where nothing may be written.
static tarn_error *enter(const survey *s, const change *c, int64_t *number) {
    if (s->changes_nothing)
        return NULL;
    g_autoptr(json) object = change_to_json(s, c);
    TRY(schema_changes_add(s->record->log, object, number));
    g_autofree char *text = schema_changes_describe(object);
    g_autofree char *line =
        g_strdup_printf("schema change %" PRId64 ": %s: %s", *number, c->dataset_id, text);
    job_log(s->runner->lake->job, LOG_INFO, "%s", line);
    event changed = {EVENT_SCHEMA_CHANGED, "source", s->source->def.id, .detail = line};
    g_autoptr(tarn_error) unraised = events_raise(workspace_state(s->runner->workspace), &changed);
    if (unraised)
        job_warn(s->runner->lake->job, "no alert can tell of %s: %s", line, unraised->message);
    return NULL;
}

static tarn_error *tell(const survey *s, const change *c) {
    int64_t number = 0;
    return enter(s, c, &number);
}

static tarn_error *waiting_fault(const survey *s, const change *c, int64_t number) {
    g_autoptr(json) object = change_to_json(s, c);
    g_autofree char *text = schema_changes_describe(object);
    tarn_error *e = error_new(TARN_FAILED, "a schema change waits to be accepted: %s", text);
    if (number)
        return error_hint(e, "accept it with `tarn schema-changes accept %" PRId64 "`", number);
    return error_hint(e, "`tarn run %s` adds it to the list of schema changes", s->source->def.id);
}

// Enters the change unless `entry` already waits for it. `*waits` is NULL if it may be applied.
static tarn_error *decide(const survey *s, const change *c, record_entry *entry,
                          tarn_error **waits) {
    bool is_known = g_strcmp0(entry->waits.to, c->to) == 0, is_accepted = !c->must_wait;
    int64_t number = is_known ? entry->waits.number : 0;
    if (!is_known)
        TRY(enter(s, c, &number));
    if (!is_accepted && number)
        TRY(schema_changes_is_accepted(s->runner->lake, number, &is_accepted));
    if (is_accepted) {
        if (c->must_wait || is_known)
            g_array_append_val(s->record->applied, number);
        entry->waits = (held_change){0};
        return NULL;
    }
    entry->waits = (held_change){number, arena_strdup(s->memory, c->to)};
    g_array_append_val(s->record->waiting, number);
    *waits = waiting_fault(s, c, number);
    return NULL;
}

static tarn_error *tell_rename(const survey *s, const record_entry *entry, change *c) {
    g_autofree char *now = g_utf8_make_valid(c->to, -1);
    c->from = entry->from.name;
    return g_strcmp0(c->from, now) == 0 ? NULL : tell(s, c);
}

static tarn_error *drop_table(const survey *s, table_entry *entry) {
    const char *name = entry->base.name;
    bool was_mirrored = entry->key && source_selects(s->source, name, false);
    if (!entry->base.is_dropped && was_mirrored) {
        g_autofree char *id = g_strconcat(s->source->prefix, ".", name, NULL);
        TRY(tell(s, &(change){.kind = "table_dropped", .dataset_id = id}));
        job_warn(s->runner->lake->job, "the source no longer shows %s, which keeps its rows", id);
    }
    entry->base.is_dropped = true;
    return NULL;
}

tarn_error *changes_of_tables(survey *s, const GPtrArray *gone) {
    for (guint i = 0; i < gone->len; i++)
        TRY(drop_table(s, gone->pdata[i]));
    for (guint i = 0; i < s->tables->len; i++) {
        mirrored_table *t = s->tables->pdata[i];
        bool is_new = t->entry->base.is_dropped || !t->entry->is_seen;
        // What the first run finds is no change.
        if (t->is_selected && is_new && s->record->log->number)
            TRY(tell(s, &(change){.kind = "table_added", .dataset_id = t->dataset_id}));
        if (t->entry->base.is_dropped) // It may be another table under the old name.
            t->entry->generation++;
        t->entry->base.is_dropped = false;
        t->entry->is_seen = true;
    }
    return NULL;
}

static bool binds(const survey *s, const step_def *step, const char *dataset_id,
                  const schema *columns) {
    g_autoptr(binder) b = binder_new(s->runner->lake, s->runner->host.project_id);
    binder_assume(b, dataset_id, columns);
    g_autoptr(tarn_error) fault = binder_check_step(b, step);
    return !fault;
}

static json *steps_broken_by(const survey *s, const mirrored_table *t, const mirrored_column *c) {
    json *broken = json_new_array();
    const schema *today = table_schema(t->stored);
    if (!today || schema_find(today, c->name) >= 0)
        return broken;
    g_autoptr(schema) wider = schema_copy(today);
    schema_add_column(wider, c->name, c->type, true);
    g_autoptr(GPtrArray) steps = steps_that_read(s, t->dataset_id);
    for (guint i = 0; i < steps->len; i++) {
        const step_def *step = steps->pdata[i];
        if (step->sql && !binds(s, step, t->dataset_id, wider) &&
            binds(s, step, t->dataset_id, today))
            json_push(broken, json_new_string(step->def.id));
    }
    return broken;
}

static tarn_error *add_column(const survey *s, mirrored_table *t, mirrored_column *c,
                              const char *type) {
    g_autoptr(json) breaks = steps_broken_by(s, t, c);
    change added = {.kind = "column_added",
                    .dataset_id = t->dataset_id,
                    .column = c->name,
                    .to = type,
                    .must_wait = s->source->holds_changes || json_count(breaks),
                    .breaks = breaks};
    g_autoptr(tarn_error) waits = NULL;
    TRY(decide(s, &added, &c->entry->base, &waits));
    c->is_held = waits != NULL;
    if (waits)
        job_warn(s->runner->lake->job, "%s: %s; %s", t->dataset_id, waits->message, waits->hint);
    return NULL;
}

static tarn_error *compare_column(const survey *s, mirrored_table *t, mirrored_column *c) {
    g_autofree char *type = type_to_text(c->source->type);
    const char *accepted = c->entry->type;
    bool counts = t->entry->key && !c->is_excluded;
    bool is_retyped = accepted && !g_str_equal(accepted, type) && !c->has_chosen_type;
    change changed = {"column_renamed", t->dataset_id, c->name, .to = c->source->name};
    if (counts)
        TRY(tell_rename(s, &c->entry->base, &changed));
    source_record_set_origin(s->record, &c->entry->base, NULL, c->source->name, c->source->id);

    tarn_error *waits = NULL;
    changed = (change){"column_retyped", t->dataset_id, c->name, accepted, type, true, NULL};
    if (counts && is_retyped)
        TRY(decide(s, &changed, &c->entry->base, &waits));
    else if (counts && (!accepted || c->entry->base.is_dropped))
        TRY(add_column(s, t, c, type));
    error_add(&t->fault, waits);
    if (waits || c->is_held)
        return NULL;
    c->entry->type = arena_strdup(s->memory, type);
    c->entry->base.waits = (held_change){0};
    c->entry->base.is_dropped = false;
    return NULL;
}

static tarn_error *compare_key(const survey *s, mirrored_table *t) {
    const source_table *from = t->plan.table;
    g_autoptr(GString) key = g_string_new("(");
    for (size_t i = 0; i < from->key_count; i++)
        g_string_append_printf(key, "%s%s", i ? ", " : "", t->columns[from->key[i]].name);
    g_string_append_c(key, ')');
    const char *accepted = t->entry->key;
    bool is_chosen = t->override && t->override->primary_key->len;
    tarn_error *waits = NULL;
    change changed = {"key_changed", t->dataset_id, NULL, accepted, key->str, true, NULL};
    if (accepted && !is_chosen && !g_str_equal(accepted, key->str))
        TRY(decide(s, &changed, &t->entry->base, &waits));
    error_add(&t->fault, waits);
    if (waits)
        return NULL;
    t->entry->key = arena_strdup(s->memory, key->str);
    t->entry->base.waits = (held_change){0};
    return NULL;
}

tarn_error *changes_of_columns(survey *s, mirrored_table *t, const GPtrArray *gone) {
    change renamed = {"table_renamed", t->dataset_id, .to = t->plan.table->name};
    if (t->entry->key)
        TRY(tell_rename(s, &t->entry->base, &renamed));
    for (guint i = 0; i < gone->len; i++) {
        column_entry *entry = gone->pdata[i];
        change dropped = {"column_dropped", t->dataset_id, entry->base.name, .from = entry->type};
        if (dropped.from && !entry->base.is_dropped)
            TRY(tell(s, &dropped));
        entry->base.is_dropped = true;
        entry->base.waits = (held_change){0};
        entry->base.from.id = NULL;
    }
    for (size_t i = 0; i < t->plan.table->column_count; i++)
        TRY(compare_column(s, t, &t->columns[i]));
    return compare_key(s, t);
}

bool changes_hold_table(const mirrored_table *t) {
    bool waits = t->entry->base.waits.to != NULL;
    for (guint i = 0; i < t->entry->columns->len; i++) {
        const column_entry *c = t->entry->columns->pdata[i];
        waits |= c->base.waits.to && c->type; // A new column that waits is only left out.
    }
    return waits;
}
