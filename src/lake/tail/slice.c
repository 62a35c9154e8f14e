#include "lake/tail/slice.h"

typedef struct {
    tail_slice slice;
    batch_handler handler;
    void *context;
    int64_t bare_version; // Of the file that is being read, if it is bare. Else 0.
} slicing;

static tarn_error *pass_versions(void *context, batch *taken) {
    const slicing *s = context;
    g_autoptr(batch) b = taken;
    for (size_t row = 0, at = b->schema->column_count - 2; s->bare_version && row < b->count;
         row++) {
        batch_set(b, at, row, (value){.int64 = s->bare_version});
        batch_set(b, at + 1, row, (value){.int64 = TAIL_UPSERT});
    }
    bool is_inside[BATCH_ROWS];
    for (size_t row = 0; row < b->count; row++)
        is_inside[row] =
            tail_version_of(b, row) > s->slice.after && tail_version_of(b, row) <= s->slice.until;
    batch_keep(b, is_inside);
    return b->count ? s->handler(s->context, g_steal_pointer(&b)) : NULL;
}

tarn_error *tail_slice_read(const file_layout *layout, tail_slice slice, bool only_keys,
                            batch_handler handler, void *context) {
    g_autoptr(schema) stored = tail_schema_new(layout->schema), key = schema_of_key(stored);
    g_autoptr(schema) wanted = only_keys ? tail_schema_new(key) : NULL;
    file_layout of_tail = file_layout_of_tail(layout, stored);
    g_autoptr(GPtrArray) files = data_files_new();
    for (guint i = 0; i < slice.files->len; i++) {
        data_file *f = data_files_at(slice.files, i);
        if (f->last_version > slice.after && f->first_version <= slice.until)
            g_ptr_array_add(files, data_file_ref(f));
    }
    g_autoptr(GArray) fetched = NULL; // All at once, which a remote store does in parallel.
    TRY(data_files_fetch(&of_tail, files, &fetched));
    for (guint i = 0; i < files->len; i++) {
        data_file *f = data_files_at(files, i);
        g_autoptr(GPtrArray) file = data_files_of_one(f);
        slicing s = {slice, handler, context,
                     tail_file_is_bare(f, layout->schema) ? f->last_version : 0};
        TRY(data_files_read(&of_tail, file, &(parquet_scan){.wanted = wanted}, pass_versions, &s));
    }
    return NULL;
}

tarn_error *keys_add_batch(key_buckets_part *part, const batch *b) {
    g_autoptr(GByteArray) buffer = g_byte_array_new();
    for (size_t row = 0; row < b->count; row++)
        TRY(key_buckets_part_add(
            part, &(key_entry){.kind = ENTRY_UPSERT, .key = key_of_row(b, row, buffer)}));
    return NULL;
}

static tarn_error *add_keys(void *part, batch *taken) {
    g_autoptr(batch) b = taken;
    return keys_add_batch(part, b);
}

tarn_error *tail_slice_add_keys(const file_layout *layout, tail_slice slice, key_buckets *keys) {
    key_buckets_part *part = key_buckets_add_part(keys);
    TRY(tail_slice_read(layout, slice, true, add_keys, part));
    return key_buckets_part_close(part);
}

void tail_totals_add(tail_totals *totals, row_hasher *hasher, const batch *b) {
    uint128 hashes[BATCH_ROWS];
    row_hasher_batch(hasher, b, hashes);
    for (size_t row = 0; row < b->count; row++) {
        totals->digest +=
            tail_change_hash(hashes[row], tail_version_of(b, row), tail_operation_of(b, row));
        totals->marks += tail_operation_of(b, row) == TAIL_MARK;
    }
    totals->changes += (int64_t)b->count;
}

tarn_error *tail_check_totals(const stored_tail *t, const tail_totals *found) {
    if (found->changes == t->totals.changes && found->marks == t->totals.marks &&
        found->digest == t->totals.digest)
        return NULL;
    return error_new(TARN_FAILED, "its tail does not hold the changes that were written");
}
