#include "lake/tail/replay.h"

#include "engine/parquet/sorter.h"
#include "lake/merge/mirror.h"
#include "lake/table/file_writer.h"
#include "lake/tail/slice.h"

// A stored row is sorted as an upsert from before every version.
#define STORED_VERSION (-1)

struct replay {
    const file_layout *layout;
    schema *tail_schema;
    bool *is_retired; // For each of the dataset's columns.
    GMutex lock;      // Guards the sorter while rows are added.
    sorter *sorter;
    batch *changes; // From the sorter.
    size_t next_change;

    // The row of the current key is built at the end of `rows`, and counted once the key has ended.
    batch *rows;
    GByteArray *key, *key_buffer;
    bool has_row;
};

replay *replay_new(const file_layout *layout, char *const *retired) {
    const schema *s = layout->schema;
    replay *r = g_new(replay, 1);
    *r = (replay){.layout = layout,
                  .tail_schema = tail_schema_new(s),
                  .is_retired = g_new(bool, s->column_count),
                  .key = g_byte_array_new(),
                  .key_buffer = g_byte_array_new()};
    for (size_t i = 0; i < s->column_count; i++)
        r->is_retired[i] = g_strv_contains((const char *const *)retired, s->columns[i].name);
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(size_t));
    g_array_append_vals(order, s->key, s->key_count);
    g_array_append_val(order, s->column_count); // The version.
    r->sorter =
        sorter_new(layout->lake->job, r->tail_schema, (const void *)order->data, order->len);
    g_mutex_init(&r->lock);
    return r;
}

void replay_free(replay *r) {
    if (!r)
        return;
    g_mutex_clear(&r->lock);
    batch_free(r->rows);
    batch_free(r->changes);
    sorter_free(r->sorter);
    g_byte_array_unref(r->key);
    g_byte_array_unref(r->key_buffer);
    g_free(r->is_retired);
    schema_unref(r->tail_schema);
    g_free(r);
}

tarn_error *replay_put_changes(void *self, batch *changes) {
    replay *r = self;
    g_autoptr(batch) b = changes;
    g_mutex_lock(&r->lock);
    tarn_error *error = sorter_add(r->sorter, b);
    g_mutex_unlock(&r->lock);
    return error;
}

tarn_error *replay_add_stored(replay *r, const batch *rows, const bool *flags) {
    batch *b = batch_copy_as(rows, r->tail_schema, flags);
    size_t version_at = r->layout->schema->column_count;
    for (size_t row = 0; row < b->count; row++) {
        batch_set(b, version_at, row, (value){.int64 = STORED_VERSION});
        batch_set(b, version_at + 1, row, (value){.int64 = TAIL_UPSERT});
    }
    return replay_put_changes(r, b);
}

static void upsert(replay *r, const batch *from, size_t row) {
    for (size_t i = 0; i < r->layout->schema->column_count; i++) {
        if (r->has_row && r->is_retired[i])
            continue;
        if (batch_has(from, i, row))
            batch_set(r->rows, i, r->rows->count, batch_get(from, i, row));
        else
            batch_set_null(r->rows, i, r->rows->count);
    }
    r->has_row = true;
}

static void mark(const replay *r, const batch *changes, size_t row) {
    const schema *s = r->layout->schema;
    if (!r->has_row || batch_get(r->rows, schema_find(s, DELETED_COLUMN), r->rows->count).boolean)
        return;
    value at = batch_get(changes, schema_find(s, SYNCED_AT_COLUMN), row);
    mirror_mark_row(&(mirror_options){.synced_at_us = at.timestamp}, r->rows, r->rows->count);
}

static void end_key(replay *r) {
    r->rows->count += r->has_row;
    r->has_row = false;
}

static void apply(replay *r, const batch *changes, size_t row) {
    key_bytes key = key_of_row(changes, row, r->key_buffer);
    if (key_compare(key, (key_bytes){r->key->data, r->key->len}) != 0) {
        end_key(r);
        g_byte_array_append(g_byte_array_set_size(r->key, 0), key.data, key.size);
    }
    tail_operation operation = tail_operation_of(changes, row);
    if (operation == TAIL_UPSERT)
        upsert(r, changes, row);
    else if (operation == TAIL_MARK)
        mark(r, changes, row);
    else
        r->has_row = false;
}

// Gives the rows that are complete, or NULL, and carries the current one over to a new batch.
static batch *cut_rows(replay *r) {
    g_autoptr(batch) done = r->rows;
    r->rows = batch_new(r->layout->schema, BATCH_ROWS);
    if (r->has_row) {
        r->has_row = false;
        upsert(r, done, done->count);
    }
    if (done->count == 0)
        return NULL;
    for (size_t i = 0; i < done->schema->column_count; i++)
        batch_set_null(done, i, done->count);
    return g_steal_pointer(&done);
}

tarn_error *replay_next(replay *r, batch **out) {
    if (!r->rows) {
        TRY(sorter_finish(r->sorter, 0));
        r->rows = batch_new(r->layout->schema, BATCH_ROWS);
    }
    for (*out = NULL; !*out;) {
        if (!r->changes || r->next_change == r->changes->count) {
            g_clear_pointer(&r->changes, batch_free);
            r->next_change = 0;
            TRY(sorter_next(r->sorter, &r->changes));
        }
        if (!r->changes && !r->has_row)
            break;
        if (!r->changes)
            end_key(r);
        while (r->changes && r->next_change < r->changes->count && r->rows->count + 1 < BATCH_ROWS)
            apply(r, r->changes, r->next_change++);
        *out = cut_rows(r);
    }
    return NULL;
}

tarn_error *replay_drain(replay *r, batch_handler handler, void *context) {
    for (;;) {
        batch *b = NULL;
        TRY(replay_next(r, &b));
        if (!b)
            return NULL;
        TRY(handler(context, b));
    }
}

tarn_error *replay_write(replay *r, GPtrArray *files) {
    g_autoptr(file_writer) writer = file_writer_new(r->layout, false);
    TRY(replay_drain(r, file_writer_put, writer));
    return file_writer_finish(writer, files);
}
