#include "connectors/mysql/capture/records.h"

// A record is a rows_kind or this, a size, and so many bytes.
enum {
    RECORD_DESCRIPTION = 0xff,
    SIZE_BYTES = 4
};

bool records_fit(const logged_table *t, const row_layout *layout) {
    if (!table_definition_has_width(t->definition, layout->width))
        return false;
    for (size_t i = 0; i < t->plan->column_count; i++)
        if (!mysql_column_is_stored_as(t->plan->columns[i], &layout->columns[t->places[i]]))
            return false;
    return true;
}

static void add_record(GString *out, uint8_t kind, binlog_bytes bytes) {
    append_little(out, (uint64_t)bytes.size << 8 | kind, 1 + SIZE_BYTES);
    g_string_append_len(out, bytes.data, (gssize)bytes.size);
}

void records_add_description(GString *out, binlog_bytes description) {
    add_record(out, RECORD_DESCRIPTION, description);
}

void records_add_rows(GString *out, rows_kind kind, binlog_bytes images) {
    add_record(out, kind, images);
}

typedef struct {
    const logged_table *table;
    cell_decoder *cells;
    builder *rows;
    row_layout *layout;
    int64_t place;
} replay;

static tarn_error *set_column(const replay *r, size_t index, const image_cell *image) {
    size_t at = r->table->places[index];
    if (!image[at].data)
        return NULL;
    return cell_decoder_set(r->cells, r->rows, index, &r->layout->columns[at], &image[at],
                            &r->layout->before[at]);
}

static tarn_error *replay_delete(replay *r) {
    const schema *s = r->table->plan->schema;
    builder_begin(r->rows, CHANGE_DELETE, ++r->place);
    for (size_t i = 0; i < s->key_count; i++)
        TRY(set_column(r, s->key[i], r->layout->before));
    return builder_end(r->rows, NULL, 0);
}

static tarn_error *replay_upsert(replay *r) {
    builder_begin(r->rows, CHANGE_UPSERT, ++r->place);
    for (size_t i = 0; i < r->table->plan->column_count; i++)
        TRY(set_column(r, i, r->layout->after));
    return builder_end(r->rows, NULL, 0);
}

// By its bytes: to the server 'a' and 'A' may be one key, but not to the dataset.
static bool key_has_changed(const replay *r) {
    const schema *s = r->table->plan->schema;
    for (size_t i = 0; i < s->key_count; i++)
        if (row_layout_has_changed(r->layout, r->table->places[s->key[i]]))
            return true;
    return false;
}

static tarn_error *replay_rows(replay *r, rows_kind kind, wire images) {
    while (images.at < images.end) {
        if (!row_layout_split(r->layout, kind, &images))
            return binlog_unreadable("a row");
        if (kind == ROWS_DELETED || (kind != ROWS_INSERTED && key_has_changed(r)))
            TRY(replay_delete(r));
        if (kind != ROWS_DELETED)
            TRY(replay_upsert(r));
    }
    return NULL;
}

static tarn_error *replay_records(void *context, const char *records, size_t size) {
    replay *r = context;
    for (wire w = {.at = records, .end = records + size}; w.at < w.end;) {
        uint8_t kind = wire_8(&w);
        binlog_bytes bytes = wire_slice(&w, wire_little(&w, SIZE_BYTES));
        if (kind == RECORD_DESCRIPTION) {
            g_clear_pointer(&r->layout, row_layout_free);
            TRY(row_layout_read(bytes, &r->layout));
        } else {
            TRY(replay_rows(r, kind, wire_over(bytes)));
        }
    }
    return NULL;
}

tarn_error *records_replay(job *j, const logged_table *t, const table_backlog *records,
                           cell_decoder *cells, batch_sink *sink) {
    g_autoptr(builder) rows = builder_new(j, sink, sink->open_lane(sink), &(value_syntax){0});
    g_autofree char *name = g_strdup_printf("the changes to %s", t->plan->table->name);
    g_autoptr(origin) from = origin_new(name, true);
    TRY(builder_set_origin(rows, from));
    replay r = {.table = t, .cells = cells, .rows = rows};
    tarn_error *error = backlog_read(records, replay_records, &r);
    row_layout_free(r.layout);
    return error ? error : builder_finish(rows);
}
