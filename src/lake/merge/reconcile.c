#include "lake/merge/reconcile.h"

#include "lake/merge/decide.h"
#include "lake/merge/lookup.h"
#include "lake/merge/rewrite.h"

static tarn_error *find_stored(const decisions *all, const key_buckets *changes,
                               const content *stored, bool defers_content, key_buckets *found) {
    const reconcile_options *options = all->options;
    const staged_changes *staged = stage_result(options->changes);
    lookup wanted = {.changes = changes, .kind = ENTRY_STORED};
    if (options->replaces) {
        if (staged->seen == 0 && !options->counts_losses)
            return NULL;
        wanted.changes = options->counts_losses ? NULL : changes;
        wanted.only_seen = true;
        wanted.needs_content = staged->seen > 0;
        return lookup_keys(&wanted, options->layout, stored->files, found);
    }
    wanted.needs_content = options->mode != MODE_APPEND;
    wanted.defers_content = defers_content;
    wanted.mirror = options->mirror;
    wanted.retired_values = all->retired_values;
    wanted.changes = options->sweeps ? NULL : changes;
    TRY(lookup_keys(&wanted, options->layout, stored->files, found));
    wanted = (lookup){.changes = changes, .kind = ENTRY_TOMBSTONE};
    return lookup_keys(&wanted, &all->tombstone_layout, stored->tombstones, found);
}

// Whether keys must be matched. If not, every staged row is simply added.
static bool keys_matter(const reconcile_options *options, const content *stored) {
    bool meets_stored = options->replaces ? options->counts_losses : !content_is_empty(stored);
    return options->layout->schema->key_count > 0 &&
           (meets_stored || !stage_result(options->changes)->has_distinct_upserts);
}

// NULL if the stored rows are compared as they are found. That costs less where a read brings much
// of the table, which is then mostly unchanged; but with a sequence no key has to wait.
static deferred_keys *defer_comparing(const decisions *all, const key_buckets *changes,
                                      const content *stored) {
    enum {
        LEAST_ROWS_PER_CHANGE = 4
    };
    const reconcile_options *options = all->options;
    int64_t count = key_buckets_count(changes), stored_rows = data_files_rows(stored->files);
    bool too_many_would_wait =
        options->layout->schema->sequence < 0 && count > stored_rows / LEAST_ROWS_PER_CHANGE;
    if (options->mode != MODE_MERGE || options->replaces || options->sweeps || stored_rows == 0 ||
        too_many_would_wait)
        return NULL;
    return deferred_keys_new(all, count, stored_rows);
}

static tarn_error *match_keys(decisions *all, const content *stored, deferred_keys **deferred,
                              GPtrArray *new_tombstones, tally *out) {
    const key_buckets *changes = NULL;
    TRY(stage_keys(all->options->changes, &changes));
    bool asks_of_all = all->options->counts_losses || all->options->sweeps;
    if (key_buckets_count(changes) == 0 && !asks_of_all)
        return NULL;
    *deferred = defer_comparing(all, changes, stored);
    all->rewrite_subtracts_stored = *deferred || all->options->mirror;
    g_autoptr(key_buckets) found = key_buckets_new(all->options->layout->lake->job, true);
    TRY(find_stored(all, changes, stored, *deferred != NULL, found));
    return decide_keys(all, found, changes, *deferred, new_tombstones, out);
}

// Drops and marks the chosen rows of `files`, the stored ones. `deferred` may be NULL.
static tarn_error *rewrite_stored(const decisions *all, deferred_keys *deferred, GPtrArray *files,
                                  tally *total) {
    uint128 digest_change = 0;
    row_edits edits = {all->stored_chosen, all->options->mirror, all->stored_marked, &digest_change,
                       .subtract_dropped_from_digest = all->rewrite_subtracts_stored};
    if (all->options->replaces)
        row_set_invert(all->stored_chosen, data_files_rows(files));
    if (deferred)
        deferred_keys_join(deferred, total, &edits);
    TRY(rewrite_rows(all->options->layout, &edits, files));
    total->digest_change += digest_change;
    return NULL;
}

// `files` is what is left of `stored`. If that is all of it, the new rows get files of their own,
// so that the log can tell them from the rows that compaction only moves.
static tarn_error *add_and_compact(const reconcile_options *options, const GPtrArray *stored,
                                   const GPtrArray *added, GPtrArray *files) {
    g_autoptr(GPtrArray) rewritten = data_files_without(stored, files);
    if (rewritten->len > 0 || !options->is_in_log) {
        data_files_extend(files, added);
        return rewrite_small(options->layout, SMALL_FILES_TO_COMPACT, files);
    }
    TRY(rewrite_small(options->layout, SMALL_FILES_TO_COMPACT - 1, files));
    for (guint i = 0; i < files->len; i++)
        data_files_at(files, i)->only_moves = data_files_at(files, i)->local != NULL;
    data_files_extend(files, added);
    return NULL;
}

// `kept` is the stored files, after rewrite_stored().
static tarn_error *apply_decisions(const decisions *all, const GPtrArray *kept,
                                   const GPtrArray *new_tombstones, content *rows) {
    const file_layout *layout = all->options->layout;
    g_autoptr(GPtrArray) added = data_files_copy(stage_result(all->options->changes)->files);
    const mirror_options *mirror = all->options->mirror;
    TRY(rewrite_rows(layout,
                     &(row_edits){all->staged_dropped, mirror, all->staged_marked, &rows->digest,
                                  .retired_values = all->retired_values,
                                  .inheriting = all->staged_inheriting},
                     added));
    TRY(rewrite_by_partition(layout, added));
    g_autoptr(GPtrArray) stored = data_files_copy(rows->files);
    g_ptr_array_set_size(rows->files, 0);
    data_files_extend(rows->files, kept);
    TRY(add_and_compact(all->options, stored, added, rows->files));
    TRY(rewrite_rows(&all->tombstone_layout, &(row_edits){.dropped = all->tombstones_dropped},
                     rows->tombstones));
    data_files_extend(rows->tombstones, new_tombstones);

    return rewrite_small(&all->tombstone_layout, SMALL_FILES_TO_COMPACT, rows->tombstones);
}

tarn_error *reconcile(const reconcile_options *options, content *rows, reconcile_result *out) {
    const staged_changes *staged = stage_result(options->changes);
    int64_t staged_rows = data_files_rows(staged->files),
            stored_rows = data_files_rows(rows->files);
    g_autofree row_set *staged_dropped = row_set_new(staged_rows);
    g_autofree row_set *stored_chosen = row_set_new(stored_rows);
    g_autofree row_set *staged_marked = row_set_new(options->mirror ? staged_rows : 0);
    g_autofree row_set *stored_marked = row_set_new(options->mirror ? stored_rows : 0);
    g_autofree row_set *tombstones_dropped = row_set_new(data_files_rows(rows->tombstones));
    g_autoptr(retired_values) retired = NULL;
    TRY(retired_values_new(options->layout->lake->job, options->mirror, options->layout->schema,
                           &retired));
    g_autofree row_set *staged_inheriting = row_set_new(retired ? staged_rows : 0);
    decisions all = {
        .options = options,
        .tombstone_layout =
            file_layout_of_tombstones(options->layout->lake, options->layout->dataset_id),
        .staged_dropped = staged_dropped,
        .stored_chosen = stored_chosen,
        .staged_marked = staged_marked,
        .stored_marked = stored_marked,
        .staged_inheriting = staged_inheriting,
        .retired_values = retired,
        .tombstones_dropped = tombstones_dropped,
    };
    tally total = {0};
    g_autoptr(GPtrArray) new_tombstones = data_files_new();
    bool by_key = keys_matter(options, rows);
    g_autoptr(deferred_keys) deferred = NULL;
    if (by_key)
        TRY(match_keys(&all, rows, &deferred, new_tombstones, &total));
    // A merge's counts are complete only after this. It writes nothing unless a row changes.
    g_autoptr(GPtrArray) kept = data_files_copy(rows->files);
    if (!options->replaces)
        TRY(rewrite_stored(&all, deferred, kept, &total));
    g_clear_pointer(&deferred, deferred_keys_free);

    uint128 digest = staged->digest + total.digest_change + (options->replaces ? 0 : rows->digest);
    *out = total.counts;
    if (options->replaces || !by_key)
        out->inserted = staged_rows - total.staged_dropped;
    if (options->replaces) {
        out->deleted = stored_rows - total.stored_kept;
        if (digest == rows->digest && out->inserted == out->deleted)
            *out = (reconcile_result){0};
    }
    out->changed = out->inserted || out->updated || out->deleted || total.tombstones_changed;
    if (!out->changed)
        return NULL;
    if (options->replaces)
        TRY(rewrite_stored(&all, NULL, kept, &total));
    rows->digest = digest;
    return apply_decisions(&all, kept, new_tombstones, rows);
}
