// Narrows a table to the rows that an earlier version did not have.
//
// Files never change, so only those that one version has and the other lacks are read. Their rows
// are matched by hash, and what the later files hold beyond the earlier ones is the answer.
#include "lake/history/history.h"
#include "lake/keys/key_buckets.h"
#include "lake/merge/rewrite.h"
#include "lake/table/foreign.h"
#include "lake/table/table_state.h"
#include "model/batch/row_hash.h"

// Rows enter a comparison as these kinds, in this order.
#define OLD_ROW ENTRY_STORED
#define OLD_DELETED_ROW ENTRY_TOMBSTONE
#define NEW_ROW ENTRY_UPSERT
#define NEW_DELETED_ROW ENTRY_DELETE

// Some of a version's files, and the columns in which their rows are compared.
typedef struct {
    const table *table;
    const GPtrArray *files;
    const schema *columns; // NULL for all.
} side;

typedef struct {
    key_buckets_part *live, *deleted;
    row_hasher *hasher;
    bool is_old;
    int deleted_at; // The column that sorts rows into `deleted` and is not compared, or -1.
    int64_t next_row;
} hashing;

static tarn_error *add_hashes(void *context, batch *taken) {
    hashing *h = context;
    g_autoptr(batch) b = taken;
    bool is_deleted[BATCH_ROWS] = {0};
    if (h->deleted_at >= 0) {
        memcpy(is_deleted, b->columns[h->deleted_at].cells, b->count);
        memset(b->columns[h->deleted_at].cells, false, b->count);
    }
    uint128 hashes[BATCH_ROWS];
    row_hasher_batch(h->hasher, b, hashes);
    for (size_t row = 0; row < b->count; row++) {
        key_entry entry = {h->is_old ? OLD_ROW : NEW_ROW,
                           {(const uint8_t *)&hashes[row], sizeof hashes[row]},
                           .row = h->next_row++};
        if (is_deleted[row])
            entry.kind = h->is_old ? OLD_DELETED_ROW : NEW_DELETED_ROW;
        TRY(key_buckets_part_add(is_deleted[row] ? h->deleted : h->live, &entry));
    }
    return NULL;
}

static tarn_error *hash_side(side s, bool is_old, bool is_rekeyed, key_buckets *l) {
    g_autoptr(row_hasher) hasher = row_hasher_new(s.columns ? s.columns : s.table->schema);
    hashing h = {.live = key_buckets_add_part(l), .hasher = hasher, .is_old = is_old};
    h.deleted = key_buckets_add_part(l);
    h.deleted_at = is_rekeyed ? schema_find(s.columns, DELETED_COLUMN) : -1;
    file_layout layout = table_layout(s.table);
    TRY(data_files_read(&layout, s.files, &(parquet_scan){.wanted = s.columns}, add_hashes, &h));
    TRY(key_buckets_part_close(h.live));
    return key_buckets_part_close(h.deleted);
}

// Counts of the old rows with one hash.
typedef struct {
    int64_t live, deleted; // That no new row has matched yet.
    int64_t matched;       // Live ones that have, and may have left a deleted copy behind.
} old_rows;

static bool take_one(int64_t *count) {
    return *count > 0 && (*count)-- > 0;
}

static bool is_unchanged(old_rows *old, entry_kind kind) {
    if (kind == NEW_ROW) {
        old->matched += old->live > 0;
        return take_one(&old->live);
    }
    // It was deleted before, or has been since, or is only the copy under the old row key.
    return take_one(&old->deleted) || (!take_one(&old->live) && take_one(&old->matched));
}

static void match_row(void *changed, void *state, const key_entry *entry) {
    old_rows *old = state;
    if (entry->kind == OLD_ROW)
        old->live++;
    else if (entry->kind == OLD_DELETED_ROW)
        old->deleted++;
    else if (!is_unchanged(old, entry->kind))
        row_set_add(changed, entry->row);
}

// Adds to `changed` the rows of `after` that `before` lacks. `is_rekeyed` is for a mirror without a
// key that has gained a column: it marks each row as deleted and adds it under a new
// ROW_KEY_COLUMN.
static tarn_error *find_changed(side before, side after, bool is_rekeyed, row_set *changed) {
    g_autoptr(key_buckets) hashes = key_buckets_new(after.table->lake->job, false);
    if (before.files->len > 0)
        TRY(hash_side(before, true, is_rekeyed, hashes));
    TRY(hash_side(after, false, is_rekeyed, hashes));
    key_reducer reducer = {.state_size = sizeof(old_rows), .step = match_row, .workers = changed};
    return key_buckets_reduce(hashes, NULL, &reducer);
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

static tarn_error *drop_unchanged(const table *from, const table *to, bool only_shared,
                                  GPtrArray *added) {
    g_autoptr(GPtrArray) removed = data_files_without(from->content.files, to->content.files);
    if (removed->len == 0 || added->len == 0)
        return NULL;
    side before = {from, removed, NULL}, after = {to, added, NULL};
    g_autofree row_set *rows = row_set_new(data_files_rows(added));
    TRY(only_shared ? find_changed_beyond_filling(before, after, rows)
                    : find_changed(before, after, false, rows));
    row_set_invert(rows, data_files_rows(added));
    file_layout layout = table_layout(to);
    return rewrite_rows(&layout, &(row_edits){.dropped = rows}, added);
}

tarn_error *history_keep_changes(table *t, int64_t since, bool only_shared, bool *expired) {
    *expired = false;
    TRY(foreign_check_reading(t));
    // Once its files are narrowed, the table can no longer be held against the log.
    t->has_foreign_files = false;
    g_clear_pointer(&t->foreign, delta_table_free);
    if (since == t->version.number) {
        g_ptr_array_set_size(t->content.files, 0);
        return NULL;
    }
    g_autoptr(table) from = NULL;
    g_autoptr(tarn_error) error = table_find_version(t, since, &from);
    *expired = error && error->kind == TARN_INVALID;
    if (error)
        return *expired ? NULL : g_steal_pointer(&error);
    g_autoptr(GPtrArray) added = data_files_without(t->content.files, from->content.files);
    TRY(drop_unchanged(from, t, only_shared, added));
    g_ptr_array_unref(t->content.files);
    t->content.files = g_steal_pointer(&added);
    return NULL;
}
