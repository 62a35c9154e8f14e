#include "lake/write/draft.h"

#include <inttypes.h>

#include "base/clock.h"
#include "delta/stats.h"
#include "lake/write/writer.h"

#define RUN_MEMORY_US (7 * DAY_US)
// A repeatable writer may commit every second, and each run that a worker does reads all that is
// remembered.
#define REPEATABLE_RUN_MEMORY_US HOUR_US

static json *first_state(void) {
    json *state = json_new_object();
    g_autofree char *uuid = g_uuid_string_random();
    json_add(state, "table_id", json_new_string(uuid));
    json_add(state, "created_us", json_new_int(clock_now_us()));
    json_add(state, "horizon", json_new_int(0));
    json_add(state, "writers", json_new_object());
    return state;
}

draft draft_of(const table *base) {
    return (draft){.base = base,
                   .state = base->state ? json_copy(base->state) : first_state(),
                   .schema = base->schema ? schema_ref(base->schema) : NULL,
                   .content = content_copy(&base->content),
                   .commit_files = commit_files_new(base->lake, base->id)};
}

void draft_clear(draft *d) {
    json_free(d->state);
    schema_unref(d->schema);
    content_clear(&d->content);
    g_clear_pointer(&d->hidden_files, g_ptr_array_unref);
    commit_files_free(d->commit_files);
}

void draft_set_schema(draft *d, const schema *s) {
    if (!d->schema)
        json_set(d->state, "bounded", delta_bounded_columns(s));
    g_autoptr(schema) replaced = d->schema;
    d->schema = schema_ref(s);
}

file_layout draft_layout(const draft *d) {
    return (file_layout){d->base->lake, d->base->id, d->schema,
                         .bounded = json_get(d->state, "bounded")};
}

void draft_take_content(draft *d, const table *rows) {
    content_clear(&d->content);
    g_clear_pointer(&d->schema, schema_unref);
    if (!rows || !rows->schema) {
        d->content = content_empty();
        return;
    }
    d->content = content_copy(&rows->content);
    d->schema = schema_ref(rows->schema);
    json_set(d->state, "bounded", json_copy(table_layout(rows).bounded));
}

// Names the new files, and stores the list under `key`, in place of the one that it grew from.
static tarn_error *save_files(commit_files *uploads, json *into, const char *key,
                              const GPtrArray *files, file_role role) {
    g_autoptr(json) records = json_new_array();
    for (guint i = 0; i < files->len; i++) {
        data_file *f = data_files_at(files, i);
        if (f->local && !f->is_uploaded)
            commit_files_add_data(uploads, f, role);
        json *record = json_push(records, data_file_to_json(f));
        // The log gets a pending file's statistics only when it is revealed.
        if (json_is_true(json_get(into, "hidden")) && f->stats)
            json_add(record, "stats", json_new_string(f->stats));
    }
    json *list = NULL;
    TRY(segment_list_save(json_get(into, key), records, uploads, &list));
    json_set(into, key, list);
    return NULL;
}

tarn_error *draft_rehash(draft *d) {
    bool lacked_column = d->content.digest_omits_synced_at, has_read = false;
    file_layout layout = draft_layout(d);
    TRY(content_rehash(&d->content, &layout, &has_read));
    d->was_rehashed |= has_read;
    if (has_read && lacked_column)
        job_warn(layout.lake->job,
                 "%s has a column " SYNCED_AT_COLUMN
                 " that no source fills, and release 0.1.0 dropped updates that changed only that "
                 "column; if "
                 "it had any, write those rows again, as with --full",
                 d->base->id);
    return NULL;
}

void draft_note_reshape(draft *d, const char *recipe) {
    reshape_info last = table_last_reshape(d->base);
    int64_t before = d->base->version.number;
    json *record = json_set(d->state, "reshaped", json_new_object());
    json_add(record, "version", json_new_int(d->base->entry + 1));
    if (!recipe)
        return;
    json_add(record, "rows_of", json_new_int(last.version == before ? last.rows_of : before));
    json_add(record, "recipe", json_new_string(recipe));
}

bool draft_is_flush(const draft *d) {
    const stored_tail *before = &d->base->content.tail, *after = &d->content.tail;
    return !d->version_mode && !tail_is_empty(before) &&
           (tail_is_empty(after) || after->base_version != before->base_version);
}

static tarn_error *save_tail(draft *d) {
    const stored_tail *t = &d->content.tail;
    if (tail_is_empty(t)) {
        json_remove(d->state, "tail");
        return NULL;
    }
    json *record = json_get(d->state, "tail");
    record = record ? record : json_add(d->state, "tail", json_new_object());
    g_autofree char *digest = digest_to_text(t->totals.digest);
    json_set(record, "base_version", json_new_int(t->base_version));
    json_set(record, "changes", json_new_int(t->totals.changes));
    json_set(record, "marks", json_new_int(t->totals.marks));
    json_set(record, "digest", json_new_string(digest));
    json_set(record, "since_us", json_new_int(t->since_us));
    json *retired = json_set(record, "retired", json_new_array());
    for (char **name = t->retired; *name; name++)
        json_push(retired, json_new_string(*name));
    return save_files(d->commit_files, record, "files", t->files, FILE_OF_TAIL);
}

static tarn_error *save_content(draft *d, json *into) {
    TRY(draft_rehash(d));
    g_autofree char *digest = digest_to_text(d->content.digest);
    json_set(into, "definition", schema_to_json(d->schema));
    json_set(
        into, "hash",
        json_new_string(d->content.digest_omits_synced_at ? HASH_WITHOUT_SYNCED_AT : HASH_OF_ALL));
    json_set(into, "digest", json_new_string(digest));
    TRY(save_files(d->commit_files, into, "files", d->content.files, FILE_OF_ROWS));
    return save_files(d->commit_files, into, "tombstones", d->content.tombstones,
                      FILE_OF_TOMBSTONES);
}

tarn_error *draft_hide_content(draft *d) {
    json *pending = json_get(d->state, "pending");
    pending = pending ? pending : json_add(d->state, "pending", json_new_object());
    json_set(pending, "hidden", json_new_boolean(true));
    json_set(pending, "bounded", json_copy(json_get(d->state, "bounded")));
    TRY(save_content(d, pending));
    d->hidden_files = data_files_copy(d->content.files);
    g_autoptr(schema) first = schema_ref(d->schema);
    draft_take_content(d, d->base);
    if (!d->schema) // The log's first entry must declare some columns.
        draft_set_schema(d, first);
    return NULL;
}

static gboolean run_has_expired(G_GNUC_UNUSED void *key, void *at_us, G_GNUC_UNUSED void *unused) {
    return g_ascii_strtoll(at_us, NULL, 10) < clock_now_us() - RUN_MEMORY_US;
}

static tarn_error *record_run(draft *d, const producer *by, int64_t now_us) {
    g_autoptr(GHashTable) run = texts_new();
    // The instant serves only to expire the record.
    int64_t head_start_us =
        writer_is_repeatable(d, by) ? RUN_MEMORY_US - REPEATABLE_RUN_MEMORY_US : 0;
    g_hash_table_insert(run, producer_run_key(by), producer_run_record(by, now_us - head_start_us));
    json *runs = NULL;
    TRY(segment_map_update(d->base, json_get(d->state, "runs"), run, run_has_expired,
                           d->commit_files, &runs));
    json_set(d->state, "runs", runs);
    return NULL;
}

static void link_to_base(draft *d, const char *name) {
    json *link = json_set(d->state, name, json_new_object());
    json_add(link, "state", json_new_int(d->base->state_id));
    json_add(link, "entry", json_copy(json_get(d->base->state, "entry")));
}

static void record_version(draft *d, const producer *by, int64_t now_us) {
    const table *base = d->base;
    if (base->version.number != NO_VERSION)
        link_to_base(d, "previous");
    if (!d->is_in_tail) // No tail tells what this version changed.
        json_remove(d->state, "flushed");
    json *version = json_set(d->state, "version", json_new_object());
    json_add(version, "number", json_new_int(base->entry + 1));
    json_add(version, "mode", json_new_string(d->version_mode));
    // Versions stay in the order of their times, also when a clock is set back.
    int64_t made_us = by->series.made_us ?: now_us;
    json_add(version, "created_us", json_new_int(MAX(made_us, base->version.created_us + 1)));
    if (d->is_in_tail)
        json_add(version, "in_tail", json_new_boolean(true));
    json *record = json_add(version, "producer", json_new_object());
    json_add(record, "kind", json_new_string(by->kind));
    json_add(record, "id", json_new_string(by->id));
    json_add(record, "run_id", json_new_string(by->run_id));
    json_add(version, "inputs", json_copy(d->inputs));
}

static tarn_error *add_guard(draft *d) {
    g_autoptr(json) guard = json_new_object();
    json_add(guard, "format", json_new_int(STATE_FORMAT));
    g_autofree char *name = state_file_name(GUARD_STATE_ID);
    return commit_files_add_shared(d->commit_files, name, guard);
}

tarn_error *draft_complete(draft *d, const producer *by, int64_t state_id, int64_t now_us) {
    if (json_int(json_get(d->state, "format"), 0) < STATE_FORMAT)
        TRY(add_guard(d));
    int64_t retention_us = d->base->lake->retention_us;
    json_set(d->state, "retention_days",
             json_new_int(retention_us / DAY_US + (retention_us % DAY_US > 0)));
    json_set(d->state, "format", json_new_int(STATE_FORMAT));
    json_set(d->state, "entry", json_new_int(d->base->entry + 1));
    if (d->version_mode)
        record_version(d, by, now_us);
    if (draft_is_flush(d))
        link_to_base(d, "flushed");
    TRY(save_content(d, d->state));
    TRY(save_tail(d));
    TRY(record_run(d, by, now_us));
    g_autofree char *name = state_file_name(state_id);
    return commit_files_add_json(d->commit_files, name, d->state);
}
