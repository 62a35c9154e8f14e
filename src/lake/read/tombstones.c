#include "lake/read/tombstones.h"

#include "lake/table/file_writer.h"
#include "lake/table/table_state.h"

int64_t table_tombstone_count(const table *t) {
    return data_files_rows(t->content.tombstones);
}

typedef struct {
    const schema *columns;
    size_t sequence;
    file_writer *writer;
} decoding;

static tarn_error *decode_batch(void *context, batch *taken) {
    const decoding *d = context;
    g_autoptr(batch) stored = taken;
    batch *b = batch_new(d->columns, stored->count);
    b->count = stored->count;
    for (size_t row = 0; row < b->count; row++) {
        value key = batch_get(stored, TOMBSTONE_KEY, row);
        key_decode((key_bytes){(const uint8_t *)key.bytes.data, key.bytes.size}, b, row);
        batch_set(b, d->sequence, row, batch_get(stored, TOMBSTONE_SEQUENCE, row));
    }
    return file_writer_put(d->writer, b);
}

tarn_error *table_open_tombstones(const table *t, table **out) {
    g_autoptr(schema) columns = schema_of_key(t->schema);
    const column *sequence = &t->schema->columns[t->schema->sequence];
    if (schema_find(columns, sequence->name) < 0)
        schema_copy_column(columns, sequence, false);
    file_layout layout = {.lake = t->lake, .dataset_id = t->id, .schema = columns};
    file_layout stored = file_layout_of_tombstones(t->lake, t->id);
    g_autoptr(file_writer) writer = file_writer_new(&layout, false);
    decoding d = {columns, (size_t)schema_find(columns, sequence->name), writer};
    TRY(data_files_read(&stored, t->content.tombstones, NULL, decode_batch, &d));
    g_autoptr(GPtrArray) files = data_files_new();
    TRY(file_writer_finish(writer, files));
    *out = table_with_files(t, columns, files);
    return NULL;
}
