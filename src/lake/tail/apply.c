#include "lake/tail/apply.h"

#include "lake/merge/rewrite.h"
#include "lake/table/file_writer.h"
#include "lake/tail/by_key.h"

typedef struct {
    const file_layout *layout;
    content *content;
    replay *replay;
    row_hasher *hasher;
    key_buckets_part *keys;
    tail_totals read;
    file_writer *writer;
} application;

static tarn_error *take_changes(void *context, batch *taken) {
    application *a = context;
    g_autoptr(batch) b = taken;
    tail_totals_add(&a->read, a->hasher, b);
    TRY(keys_add_batch(a->keys, b));
    return replay_put_changes(a->replay, g_steal_pointer(&b));
}

static tarn_error *take_stored(void *r, const batch *b, const bool *kept) {
    bool is_changed[BATCH_ROWS];
    for (size_t row = 0; row < b->count; row++)
        is_changed[row] = !kept[row];
    return replay_add_stored(r, b, is_changed);
}

static tarn_error *read_changes(application *a) {
    const stored_tail *t = &a->content->tail;
    const char *id = a->layout->dataset_id;
    tarn_error *e = tail_slice_read(a->layout, tail_slice_of_all(t), false, take_changes, a);
    e = e ? e : tail_check_totals(t, &a->read);
    if (!e || e->kind != TARN_FAILED || e->hint || error_is(e, CAUSE_DISK_FULL))
        return e;
    return error_hint(error_wrap(e, "%s", id), "if it is damaged, tarn verify %s gives the way out",
                      id);
}

static tarn_error *remove_changed_rows(application *a) {
    content *c = a->content;
    g_autoptr(key_buckets) keys = key_buckets_new(a->layout->lake->job, false);
    a->keys = key_buckets_add_part(keys);
    TRY(read_changes(a));
    TRY(key_buckets_part_close(a->keys));
    g_autofree row_set *rows = NULL;
    TRY(by_key_find(a->layout, c->files, keys, &rows));
    row_edits edits = {.dropped = rows,
                       .digest = &c->digest,
                       .subtract_dropped_from_digest = true,
                       .see_dropped = tail_reads_base(&c->tail) ? take_stored : NULL,
                       .context = a->replay};
    return rewrite_rows(a->layout, &edits, c->files);
}

static tarn_error *write_rows(void *context, batch *b) {
    application *a = context;
    uint128 hashes[BATCH_ROWS];
    row_hasher_batch(a->hasher, b, hashes);
    for (size_t row = 0; row < b->count; row++)
        a->content->digest += hashes[row];
    return file_writer_put(a->writer, b);
}

tarn_error *tail_apply(const file_layout *layout, content *c) {
    if (tail_is_empty(&c->tail))
        return NULL;
    g_autoptr(replay) r = replay_new(layout, c->tail.retired);
    g_autoptr(row_hasher) hasher = content_hasher(c, layout->schema);
    g_autoptr(file_writer) writer = file_writer_new(layout, false);
    application a = {layout, c, r, hasher, .writer = writer};
    TRY(remove_changed_rows(&a));
    TRY(replay_drain(r, write_rows, &a));
    g_clear_pointer(&r, replay_free); // What follows may sort too.
    g_autoptr(GPtrArray) added = data_files_new();
    TRY(file_writer_finish(writer, added));
    TRY(rewrite_by_partition(layout, added));
    data_files_extend(c->files, added);
    tail_clear(&c->tail);
    c->tail = tail_empty();
    return rewrite_small(layout, SMALL_FILES_TO_COMPACT, c->files);
}
