#include "lake/history/compare.h"

#include "lake/keys/key_buckets.h"
#include "lake/merge/rewrite.h"
#include "lake/table/table_state.h"
#include "model/batch/row_hash.h"

// Some of a version's files, and the columns in which their rows are compared.
typedef struct {
    const table *table;
    const GPtrArray *files;
    const schema *columns; // NULL for all.
} side;

typedef enum {
    SIDE_BEFORE,
    SIDE_AFTER
} side_number;

// A row's entry has its hash as the key, its side as the origin, and one of these kinds.
#define LIVE_ROW ENTRY_UPSERT
#define DELETED_ROW ENTRY_DELETE

typedef struct {
    key_buckets_part *live, *deleted;
    row_hasher *hasher;
    side_number side_number;
    bool splits_deleted; // DELETED_COLUMN sorts rows into `deleted`, and is not compared.
    int64_t next_row;
} file_hashing;

static tarn_error *add_hashes(void *context, batch *taken) {
    file_hashing *h = context;
    g_autoptr(batch) b = taken;
    bool is_deleted[BATCH_ROWS] = {0};
    if (h->splits_deleted) {
        bool *marks = b->columns[schema_find(b->schema, DELETED_COLUMN)].cells;
        memcpy(is_deleted, marks, b->count);
        memset(marks, false, b->count);
    }
    uint128 hashes[BATCH_ROWS];
    row_hasher_batch(h->hasher, b, hashes);
    for (size_t row = 0; row < b->count; row++) {
        key_entry entry = {is_deleted[row] ? DELETED_ROW : LIVE_ROW,
                           {(const uint8_t *)&hashes[row], sizeof hashes[row]},
                           .row = h->next_row++,
                           .origin = h->side_number};
        TRY(key_buckets_part_add(is_deleted[row] ? h->deleted : h->live, &entry));
    }
    return NULL;
}

typedef struct {
    side side;
    file_hashing *files;
} side_hashing;

static tarn_error *hash_file(void *context, size_t index) {
    const side_hashing *all = context;
    const side *s = &all->side;
    file_hashing *h = &all->files[index];
    g_autoptr(row_hasher) hasher = row_hasher_new(s->columns ? s->columns : s->table->schema);
    h->hasher = hasher;
    file_layout layout = table_layout(s->table);
    g_autoptr(GPtrArray) file = data_files_of_one(data_files_at(s->files, index));
    TRY(data_files_read(&layout, file, &(parquet_scan){.wanted = s->columns}, add_hashes, h));
    TRY(key_buckets_part_close(h->live));
    return h->deleted ? key_buckets_part_close(h->deleted) : NULL;
}

// Its live rows come before its deleted ones.
static tarn_error *hash_side(side s, side_number number, bool is_rekeyed, key_buckets **out) {
    job *j = s.table->lake->job;
    *out = key_buckets_new(j, false);
    g_autofree file_hashing *files = g_new(file_hashing, s.files->len);
    int64_t first = 0;
    for (guint i = 0; i < s.files->len; first += data_files_at(s.files, i++)->rows)
        files[i] = (file_hashing){key_buckets_add_part(*out), .side_number = number,
                                  .splits_deleted = is_rekeyed, .next_row = first};
    for (guint i = 0; is_rekeyed && i < s.files->len; i++)
        files[i].deleted = key_buckets_add_part(*out);
    return job_parallel(j, s.files->len, hash_file, &(side_hashing){s, files});
}

// Counts of the rows with one hash, on the side that is compared with.
typedef struct {
    int64_t live, deleted; // That no new row has matched yet.
    int64_t matched;       // Live ones that have, and may have left a deleted copy behind.
} old_rows;

static bool take_one(int64_t *count) {
    return *count > 0 && (*count)-- > 0;
}

static bool is_unchanged(old_rows *old, entry_kind kind) {
    if (kind == LIVE_ROW) {
        old->matched += old->live > 0;
        return take_one(&old->live);
    }
    // It was deleted before, or has been since, or is only the copy under the old row key.
    return take_one(&old->deleted) || (!take_one(&old->live) && take_one(&old->matched));
}

typedef struct {
    side_number judged;
    row_set *unmatched; // Of that side's rows.
} matching;

static void match_row(void *context, void *state, const key_entry *entry) {
    const matching *m = context;
    old_rows *old = state;
    if (entry->origin != m->judged)
        ++*(entry->kind == LIVE_ROW ? &old->live : &old->deleted);
    else if (!is_unchanged(old, entry->kind))
        row_set_add(m->unmatched, entry->row);
}

static tarn_error *find_unmatched(const key_buckets *other, const key_buckets *judged, matching m) {
    key_reducer reducer = {.state_size = sizeof(old_rows), .step = match_row, .workers = &m};
    return key_buckets_reduce(other, judged, &reducer);
}

// Adds to `changed` the rows of `after` that `before` lacks. `is_rekeyed` is for a mirror without a
// key that has gained a column: it marks each row as deleted and adds it under a new
// ROW_KEY_COLUMN.
static tarn_error *find_changed(side before, side after, bool is_rekeyed, row_set *changed) {
    g_autoptr(key_buckets) old = NULL, new = NULL;
    TRY(hash_side(before, SIDE_BEFORE, is_rekeyed, &old));
    TRY(hash_side(after, SIDE_AFTER, is_rekeyed, &new));
    return find_unmatched(old, new, (matching){SIDE_AFTER, changed});
}

// Those of `s` that `other` has too, but for those named in `left_out`. NULL if there are none.
static schema *shared_columns(const schema *s, const schema *other, const char *const *left_out) {
    g_autofree size_t *indexes = g_new(size_t, s->column_count);
    size_t count = 0;
    for (size_t i = 0; i < s->column_count; i++) {
        const char *name = s->columns[i].name;
        if (schema_find(other, name) >= 0 && !g_strv_contains(left_out, name))
            indexes[count++] = i;
    }
    return count ? schema_project(s, indexes, count) : NULL;
}

// A model that selects a mirror's SYNCED_AT_COLUMN gets a new one in every row when a column of the
// mirror is filled.
static bool may_be_a_mirrors_stamp(const schema *s) {
    int index = schema_find(s, SYNCED_AT_COLUMN);
    return index >= 0 && s->columns[index].type.kind == TYPE_TIMESTAMP;
}

static tarn_error *find_changed_in_shared(side before, side after, const char *const *left_out,
                                          bool is_rekeyed, row_set *changed) {
    g_autoptr(schema) old = shared_columns(before.table->schema, after.table->schema, left_out);
    g_autoptr(schema) new = shared_columns(after.table->schema, before.table->schema, left_out);
    if (old && new)
        old->has_own_synced_at = new->has_own_synced_at = may_be_a_mirrors_stamp(new);
    before.columns = old;
    after.columns = new;
    return find_changed(before, after, is_rekeyed, changed);
}

static bool has_gained_column(const schema *before, const schema *after) {
    for (size_t i = 0; i < after->column_count; i++) {
        if (schema_find(before, after->columns[i].name) < 0)
            return true;
    }
    return false;
}

static bool is_keyless_mirror(const schema *s) {
    int deleted = schema_find(s, DELETED_COLUMN);
    return s->key_count == 1 && g_str_equal(s->columns[s->key[0]].name, ROW_KEY_COLUMN) &&
           deleted >= 0 && s->columns[deleted].type.kind == TYPE_BOOLEAN;
}

// `filled` is the version that added columns to `earlier`. A row that differs from it in those has
// been updated since.
static tarn_error *find_updates_of_new_columns(const table *earlier, const table *filled,
                                               const GPtrArray *untouched, side after,
                                               row_set *changed) {
    const schema *s = earlier->schema;
    g_autofree const char **left_out = g_new0(const char *, s->column_count + 1);
    bool is_rekeyed = is_keyless_mirror(s) && is_keyless_mirror(after.table->schema);
    // Only a row's identity counts beside them: its key, or without one its other values.
    for (size_t i = 0, count = 0; s->key_count > 0 && i < s->column_count; i++) {
        if (schema_in_key(s, i) == is_rekeyed)
            left_out[count++] = s->columns[i].name;
    }
    g_autoptr(GPtrArray) files = data_files_without(filled->content.files, untouched);
    return find_changed_in_shared((side){filled, files, NULL}, after, left_out, is_rekeyed,
                                  changed);
}

static tarn_error *find_later_updates(const table *from, side after, row_set *changed) {
    g_autoptr(GPtrArray) untouched = data_files_without(after.table->content.files, after.files);
    g_autoptr(table) later = NULL;
    TRY(table_open_previous(after.table, &later));
    while (later && later->version.number > from->version.number) {
        g_autoptr(table) earlier = NULL;
        TRY(table_open_previous(later, &earlier));
        if (earlier && has_gained_column(earlier->schema, later->schema))
            TRY(find_updates_of_new_columns(earlier, later, untouched, after, changed));
        table_free(later);
        later = g_steal_pointer(&earlier);
    }
    return NULL;
}

static tarn_error *find_changed_beyond_filling(side before, side after, row_set *changed) {
    const schema *old = before.table->schema, *new = after.table->schema;
    bool has_gained = has_gained_column(old, new);
    bool is_rekeyed = has_gained && is_keyless_mirror(old) && is_keyless_mirror(new);
    const char *left_out[] = {is_rekeyed ? ROW_KEY_COLUMN : NULL, NULL};
    TRY(find_changed_in_shared(before, after, left_out, is_rekeyed, changed));
    return has_gained ? find_later_updates(before.table, after, changed) : NULL;
}

static tarn_error *keep_only(const table *t, row_set *rows, GPtrArray *files) {
    row_set_invert(rows, data_files_rows(files));
    file_layout layout = table_layout(t);
    return rewrite_rows(&layout, &(row_edits){.dropped = rows}, files);
}

tarn_error *compare_keep_added(const table *from, const GPtrArray *removed, const table *to,
                               bool ignores_filled_columns, GPtrArray *added) {
    if (removed->len == 0 || added->len == 0)
        return NULL;
    side before = {from, removed, NULL}, after = {to, added, NULL};
    g_autofree row_set *rows = row_set_new(data_files_rows(added));
    TRY(ignores_filled_columns ? find_changed_beyond_filling(before, after, rows)
                               : find_changed(before, after, false, rows));
    return keep_only(to, rows, added);
}

static schema *compared_columns(const table *t, bool is_strict) {
    schema *columns = schema_copy(t->schema);
    columns->has_own_synced_at &= !is_strict;
    return columns;
}

tarn_error *compare_keep_both(const table *from, GPtrArray *removed, const table *to,
                              bool is_strict, GPtrArray *added) {
    if (removed->len == 0 || added->len == 0)
        return NULL;
    g_autoptr(key_buckets) old = NULL, new = NULL;
    g_autoptr(schema) before = compared_columns(from, is_strict);
    g_autoptr(schema) after = compared_columns(to, is_strict);
    TRY(hash_side((side){from, removed, before}, SIDE_BEFORE, false, &old));
    TRY(hash_side((side){to, added, after}, SIDE_AFTER, false, &new));
    g_autofree row_set *gone = row_set_new(data_files_rows(removed));
    g_autofree row_set *come = row_set_new(data_files_rows(added));
    TRY(find_unmatched(old, new, (matching){SIDE_AFTER, come}));
    TRY(find_unmatched(new, old, (matching){SIDE_BEFORE, gone}));
    TRY(keep_only(from, gone, removed));
    return keep_only(to, come, added);
}
