#include "lake/tail/append.h"

#include "base/clock.h"
#include "lake/table/file_writer.h"
#include "lake/tail/slice.h"

enum {
    FILES_TO_JOIN = 8,
    FEW_ROWS = 200, // A file costs more to open than so many rows do to write.
};

static const char *const *retired_of(const mirror_options *mirror) {
    static const char *const none[] = {NULL};
    return mirror && mirror->retired ? mirror->retired : none;
}

bool tail_suits_mirror(const stored_tail *t, const mirror_options *mirror) {
    return tail_is_empty(t) || g_strv_equal((const char *const *)t->retired, retired_of(mirror));
}

// What a merge into an empty dataset would store: each key's last row, unless a delete has removed
// it. The staged files serve as they are wherever no key came twice.
static tarn_error *add_upserts(const reconcile_options *options, int64_t version,
                               stored_tail *changes, reconcile_result *out) {
    g_autoptr(schema) unpartitioned = schema_copy(options->layout->schema);
    unpartitioned->partition_count = 0;
    file_layout layout = file_layout_of_tail(options->layout, unpartitioned);
    reconcile_options alone = *options;
    alone.layout = &layout;
    g_auto(content) rows = content_empty();
    TRY(reconcile(&alone, &rows, out));
    data_files_extend(changes->files, rows.files);
    changes->totals = (tail_totals){.changes = data_files_rows(rows.files),
                                    .digest = tail_change_hash(rows.digest, version, TAIL_UPSERT)};
    return NULL;
}

typedef struct {
    const mirror_options *marks; // NULL if a delete removes its row.
    int64_t version;
    const schema *tail_schema;
    row_hasher *hasher;
    GMutex lock; // Guards all below.
    file_writer *writer;
    batch *rows;
    tail_totals *totals;
} deleting;

typedef struct {
    bool is_deleted, has_upsert;
} key_state;

static void follow_key(G_GNUC_UNUSED void *worker, void *state, const key_entry *entry) {
    key_state *k = state;
    if (entry->kind != ENTRY_SEEN)
        k->is_deleted = entry->kind == ENTRY_DELETE;
    k->has_upsert |= entry->kind == ENTRY_UPSERT;
}

static tarn_error *write_deletes(deleting *d) {
    if (!d->rows)
        return NULL;
    tail_totals_add(d->totals, d->hasher, d->rows);
    return file_writer_put(d->writer, g_steal_pointer(&d->rows));
}

static tarn_error *add_delete(deleting *d, key_bytes key) {
    enum {
        BATCH_BYTES = 4 << 20
    };
    const schema *s = d->tail_schema;
    batch *b = d->rows = d->rows ? d->rows : batch_new(s, BATCH_ROWS);
    size_t row = b->count++;
    key_decode(key, b, row);
    batch_set(b, s->column_count - 2, row, (value){.int64 = d->version});
    batch_set(b, s->column_count - 1, row, (value){.int64 = d->marks ? TAIL_MARK : TAIL_DELETE});
    if (d->marks)
        batch_set(b, schema_find(s, SYNCED_AT_COLUMN), row,
                  (value){.timestamp = d->marks->synced_at_us});
    return b->count == b->capacity || arena_size(b->memory) >= BATCH_BYTES ? write_deletes(d)
                                                                           : NULL;
}

// A mark that follows an upsert of the same commit is in that upsert's row already.
static tarn_error *finish_key(void *worker, const void *state, key_bytes key) {
    deleting *d = worker;
    const key_state *k = state;
    if (!k->is_deleted || (d->marks && k->has_upsert))
        return NULL;
    g_mutex_lock(&d->lock);
    tarn_error *error = add_delete(d, key);
    g_mutex_unlock(&d->lock);
    return error;
}

static tarn_error *add_deletes(const reconcile_options *options, const file_layout *of_tail,
                               int64_t version, stored_tail *changes) {
    const key_buckets *keys = NULL;
    TRY(stage_keys(options->changes, &keys));
    if (key_buckets_count(keys) == data_files_rows(stage_result(options->changes)->files))
        return NULL;
    g_autoptr(row_hasher) hasher = row_hasher_new(options->layout->schema);
    g_autoptr(file_writer) writer = file_writer_new(of_tail, false);
    deleting d = {options->mirror && options->mirror->marks_deletes ? options->mirror : NULL,
                  version,
                  of_tail->schema,
                  hasher,
                  .writer = writer,
                  .totals = &changes->totals};
    g_mutex_init(&d.lock);
    tarn_error *error = key_buckets_reduce(
        keys, NULL, &(key_reducer){sizeof(key_state), follow_key, finish_key, .workers = &d});
    g_mutex_clear(&d.lock);
    error = error ? error : write_deletes(&d);
    batch_free(d.rows);
    return error ? error : file_writer_finish(writer, changes->files);
}

static void set_versions(const GPtrArray *files, int64_t first, int64_t last) {
    for (guint i = 0; i < files->len; i++) {
        data_file *f = data_files_at(files, i);
        f->first_version = first;
        f->last_version = last;
        // Nothing asks a tail for its key ranges, and each state would repeat them.
        g_clear_pointer(&f->low, g_bytes_unref);
        g_clear_pointer(&f->high, g_bytes_unref);
    }
}

// Replaces the last `count` files by as few as hold their changes.
static tarn_error *join_last(const file_layout *layout, const file_layout *of_tail, stored_tail *t,
                             guint count) {
    g_autoptr(GPtrArray) last = data_files_copy(t->files), joined = data_files_new();
    g_ptr_array_remove_range(last, 0, last->len - count);
    g_autoptr(file_writer) writer = file_writer_new(of_tail, false);
    TRY(tail_slice_read(layout, (tail_slice){last, t->base_version, INT64_MAX}, false,
                        file_writer_put, writer));
    TRY(file_writer_finish(writer, joined));
    set_versions(joined, data_files_at(last, 0)->first_version,
                 data_files_at(last, count - 1)->last_version);
    g_ptr_array_set_size(t->files, (int)(t->files->len - count));
    data_files_extend(t->files, joined);
    return NULL;
}

// How many of the last files are worth joining: small ones, each of at most twice the rows of those
// after it. So a change is rewritten only a few times, and the files stay few.
static guint count_joinable(const file_layout *layout, const GPtrArray *files) {
    guint count = 0;
    for (int64_t later_rows = 0; count < files->len; count++) {
        const data_file *f = data_files_at(files, files->len - 1 - count);
        if (!data_file_is_small(layout, f) || (count > 0 && f->rows > 2 * later_rows + FEW_ROWS))
            break;
        later_rows += f->rows;
    }
    return count;
}

static void add_to_tail(stored_tail *t, const stored_tail *changes, const mirror_options *mirror) {
    if (tail_is_empty(t)) {
        t->base_version = changes->base_version;
        t->since_us = clock_now_us();
        g_strfreev(t->retired);
        t->retired = g_strdupv((char **)retired_of(mirror));
    }
    data_files_extend(t->files, changes->files);
    t->totals.changes += changes->totals.changes;
    t->totals.marks += changes->totals.marks;
    t->totals.digest += changes->totals.digest;
}

tarn_error *tail_append(const reconcile_options *options, int64_t current_version,
                        int64_t next_version, content *c, reconcile_result *out) {
    const file_layout *layout = options->layout;
    g_autoptr(schema) columns = tail_schema_new(layout->schema);
    file_layout of_tail = file_layout_of_tail(layout, columns);
    g_auto(stored_tail) changes = tail_empty();
    changes.base_version = current_version;
    reconcile_result upserts;
    TRY(add_upserts(options, next_version, &changes, &upserts));
    int64_t upsert_rows = changes.totals.changes;
    TRY(add_deletes(options, &of_tail, next_version, &changes));
    *out = (reconcile_result){.changed = changes.totals.changes > 0,
                              .updated = upserts.inserted,
                              .deleted = changes.totals.changes - upserts.inserted};
    if (!out->changed)
        return NULL;
    set_versions(changes.files, next_version, next_version);
    guint own = count_joinable(layout, changes.files);
    if (own > 1 && changes.totals.changes > upsert_rows)
        TRY(join_last(layout, &of_tail, &changes, own));
    // The commit's own file stays apart, so that a reader of just this version reads little.
    guint earlier = count_joinable(layout, c->tail.files);
    if (earlier >= FILES_TO_JOIN)
        TRY(join_last(layout, &of_tail, &c->tail, earlier));
    add_to_tail(&c->tail, &changes, options->mirror);
    return NULL;
}
