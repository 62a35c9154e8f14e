// Restores an old version of a dataset, or sets a writer's checkpoint.
#include "delta/action.h"
#include "lake/erase/row_search.h"
#include "lake/history/history.h"
#include "lake/table/foreign.h"
#include "lake/table/head.h"
#include "lake/tail/apply.h"
#include "lake/upkeep/verify.h"
#include "lake/write/erasure_fence.h"
#include "lake/write/writer.h"

// The log wants a file's statistics with each add, and only the old entries have them.
static tarn_error *recover_stats(const table *old, const GPtrArray *files) {
    delta_log log = table_log(old->lake, old->id);
    g_autoptr(delta_table) replayed = NULL;
    g_autoptr(tarn_error) e = delta_replay(&log, old->entry, &replayed);
    if (e) // Where the log is cleaned or damaged, the files go without bounds, which is safe.
        return error_is(e, CAUSE_DAMAGE) ? NULL : g_steal_pointer(&e);
    g_autoptr(GHashTable) stats = texts_new();
    for (size_t i = 0; i < json_count(replayed->adds); i++) {
        const json *add = json_at(replayed->adds, i);
        char *name = delta_action_path(add);
        if (name)
            g_hash_table_insert(stats, name, g_strdup(json_text_at(add, "stats")));
    }
    for (guint i = 0; i < files->len; i++) {
        data_file *f = data_files_at(files, i);
        if (!f->local)
            f->stats = g_strdup(g_hash_table_lookup(stats, f->name));
    }
    return NULL;
}

typedef struct {
    int64_t version;
    txn_result *result;
} restoring;

// Whether `version` is the log's last entry, with which another engine has changed the files.
static bool is_foreign_entry(const table *base, int64_t version) {
    return base->has_foreign_files && !base->is_past_damage && version == base->entry;
}

// Versions that hold them are left only while an erasure is unfinished, or if another engine wrote
// them.
static tarn_error *leave_out_erased(const draft *d, const file_layout *layout, content *c) {
    g_autoptr(erased) people = NULL;
    TRY(erasure_find(d->base, &people));
    if (!people)
        return NULL;
    g_auto(row_search) search = row_search_of_erased(people);
    int64_t removed = 0;
    return row_search_remove(&search, layout, c, &removed);
}

// Makes the rows that another engine has left a version of Tarn's, if they keep the dataset's
// rules.
static tarn_error *accept_foreign_rows(draft *d) {
    TRY(foreign_check_keeps_columns(d->base));
    file_layout layout = draft_layout(d);
    int64_t rows = 0;
    TRY(content_measure(&d->content, &layout, &d->content.digest, &rows));
    TRY_AS(upkeep_verify_content(&layout, &d->content),
           "the rows that another engine has left cannot be kept");
    TRY(tail_apply(&layout, &d->content));
    TRY(leave_out_erased(d, &layout, &d->content));
    writers_restore(d, d->base);
    return NULL;
}

// Where a vacuum has removed the current version's own files, another engine's may hold its rows.
static tarn_error *find_target(const table *base, int64_t version, table **out) {
    g_autoptr(tarn_error) e = table_find_version(base, version, out);
    if (!e)
        return table_check_files(*out, NULL);
    if (e->kind != TARN_INVALID || version != base->version.number ||
        !is_foreign_entry(base, base->entry))
        return g_steal_pointer(&e);
    TRY(foreign_check_rows(base));
    return table_open(base->lake, base->id, out);
}

static tarn_error *plan_restore(void *context, draft *d, bool *writes) {
    const restoring *r = context;
    *writes = true;
    d->version_mode = "restore";
    if (is_foreign_entry(d->base, r->version))
        return accept_foreign_rows(d);
    g_autoptr(table) old = NULL;
    TRY(find_target(d->base, r->version, &old));
    file_layout old_layout = table_layout(old);
    TRY(tail_apply(&old_layout, &old->content));
    TRY(leave_out_erased(d, &old_layout, &old->content));
    g_autoptr(GPtrArray) added = data_files_without(old->content.files, d->content.files);
    g_autoptr(GPtrArray) removed = data_files_without(d->content.files, old->content.files);
    if (added->len > 0)
        TRY(recover_stats(old, added));
    r->result->inserted = data_files_rows(added);
    r->result->deleted = data_files_rows(removed);

    // Columns added since stay, and are null. Only columns that came from a query can have changed
    // in other ways, and then the old ones come back with their rows.
    g_autoptr(schema) evolved = NULL;
    g_autoptr(tarn_error) misfit = schema_evolve(old->schema, d->schema, &evolved);
    bool fits = !misfit && schema_same_columns(evolved, d->schema) &&
                !schema_find_other_sql_type(old->schema, d->schema);
    g_autoptr(schema) kept = fits ? schema_ref(d->schema) : NULL;
    draft_take_content(d, old);
    if (kept)
        draft_set_schema(d, kept);
    json_remove(d->state, "pending");
    writers_restore(d, old);
    if (r->version < table_last_reshape(d->base).version)
        draft_note_reshape(d, NULL);
    return NULL;
}

tarn_error *history_check_restorable(lake *l, const char *dataset_id, int64_t version) {
    g_autoptr(table) base = NULL, old = NULL;
    TRY(table_open_for_repair(l, dataset_id, &base));
    TRY(foreign_adopt_files(base));
    return is_foreign_entry(base, version) ? NULL : find_target(base, version, &old);
}

tarn_error *history_restore(lake *l, const char *dataset_id, int64_t version, const char *run_id,
                            const commit_lock *lock, txn_result *out) {
    *out = (txn_result){.version = NO_VERSION};
    commit_request request = {.lake = l,
                              .dataset_id = dataset_id,
                              .producer = {.kind = "restore", .run_id = run_id},
                              .lock = lock,
                              .repairs = true,
                              .plan = plan_restore,
                              .context = &(restoring){version, out}};
    return commit_run(&request, &out->version, &out->new_version);
}

typedef struct {
    const txn_options *options;
    const checkpoint *position;
} repositioning;

static tarn_error *plan_checkpoint(void *context, draft *d, bool *writes) {
    const repositioning *r = context;
    if (!d->schema)
        draft_set_schema(d, r->options->schema);
    g_autoptr(checkpoint) stored = checkpoint_new(r->position->type);
    TRY(table_checkpoint(d->base, &r->options->producer, stored));
    *writes = d->base->state || !writer_is_unchanged(d->base, r->options, stored, r->position);
    return writer_advance(d, r->options, stored, r->position);
}

tarn_error *history_set_checkpoint(lake *l, const txn_options *options,
                                   const checkpoint *position) {
    g_autofree char *run_id = g_uuid_string_random();
    commit_request request = {.lake = l,
                              .dataset_id = options->dataset_id,
                              .producer = {.kind = "checkpoint", .run_id = run_id},
                              .lock = options->lock,
                              .plan = plan_checkpoint,
                              .context = &(repositioning){options, position}};
    txn_result result;
    return commit_run(&request, &result.version, &result.new_version);
}
