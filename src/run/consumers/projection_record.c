#include "run/consumers/projection_record.h"

#define PROJECTIONS_FOLDER ".tarn/projections/"

tarn_error *projection_record_open(lake *l, const projection_def *d, record_log **out) {
    return record_log_open(l, PROJECTIONS_FOLDER, d->def.id, out);
}

// The part of a definition that a run's outcome depends on. Properties and links are not in it:
// they are read when asked for, and no value of theirs can fail a run.
static json *binding_of(const projection_def *d) {
    json *binding = json_new_object();
    json_add(binding, "id", json_new_string(d->id_column));
    json_add(binding, "unique", json_new_boolean(d->form == PROJECTS_OBJECTS));
    if (d->about) {
        json_add(binding, "object", json_new_string(d->about->name));
        json_add(binding, "telemetry", json_new_string(d->name));
        json_add(binding, "at", json_new_string(d->at_column));
        json_add(binding, "value", json_new_string(d->value_column));
    }
    return binding;
}

static int64_t held_version(const record_log *log, const table *head) {
    const char *identity = json_text_at(log->record, "table_id");
    return identity && g_strcmp0(identity, table_identity(head)) == 0
               ? json_int(json_get(log->record, "version"), NO_VERSION)
               : NO_VERSION;
}

int64_t projection_checked_version(const record_log *log, const projection_def *d,
                                   const table *head) {
    const json *checked = json_get(log->record, "checked");
    g_autoptr(json) binding = binding_of(d);
    return checked && json_equal(checked, binding) ? held_version(log, head) : NO_VERSION;
}

// The log comes first, so that the version which it names is never newer than `head`.
static tarn_error *find_version(lake *l, const projection_def *d, table **head, int64_t *version) {
    g_autoptr(record_log) log = NULL;
    TRY(projection_record_open(l, d, &log));
    TRY(table_open(l, d->dataset->def.id, head));
    *version = projection_checked_version(log, d, *head);
    return NULL;
}

tarn_error *projection_open_checked(lake *l, const projection_def *d, table **out) {
    *out = NULL;
    g_autoptr(table) head = NULL;
    int64_t version = NO_VERSION;
    TRY(find_version(l, d, &head, &version));
    if (version == NO_VERSION)
        return NULL;
    if (version == table_version(head)->number) {
        *out = g_steal_pointer(&head);
        return NULL;
    }
    // Upkeep spares it only while the projection is defined.
    g_autoptr(tarn_error) error = table_open_version(l, table_id(head), version, out);
    return error && error->kind == TARN_INVALID ? NULL : g_steal_pointer(&error);
}

tarn_error *projection_is_behind(lake *l, const projection_def *d, bool *out) {
    g_autoptr(table) head = NULL;
    int64_t version = NO_VERSION;
    TRY(find_version(l, d, &head, &version));
    *out = version != table_version(head)->number;
    return NULL;
}

static void name_version(record_log *log, const table *t) {
    json_set(log->record, "dataset", json_new_string(table_id(t)));
    json_set(log->record, "table_id", json_new_string(table_identity(t)));
    json_set(log->record, "version", json_new_int(table_version(t)->number));
}

tarn_error *projection_record_pin(record_log *log, const table *head) {
    // All versions after a checked one are kept already.
    if (json_get(log->record, "checked") && held_version(log, head) != NO_VERSION)
        return NULL;
    json_remove(log->record, "checked");
    name_version(log, head);
    return record_log_save(log);
}

tarn_error *projection_record_save(record_log *log, const projection_def *d, const table *checked) {
    name_version(log, checked);
    json_set(log->record, "checked", binding_of(d));
    return record_log_save(log);
}

tarn_error *projections_oldest_needed(const project *p, lake *l, const table *head,
                                      int64_t *version) {
    const GPtrArray *all = project_definitions(p, DEFINITION_PROJECTION);
    for (guint i = 0; i < all->len; i++) {
        const projection_def *d = all->pdata[i];
        // One whose dataset is in a variable that is not set here may still be of this one.
        if (d->dataset && !table_answers_to(head, d->dataset->def.id))
            continue;
        g_autoptr(record_log) log = NULL;
        TRY(projection_record_open(l, d, &log));
        int64_t held = held_version(log, head);
        if (held != NO_VERSION)
            *version = MIN(*version, held);
    }
    return NULL;
}
