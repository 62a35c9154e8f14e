#include "run/history/span.h"

#include "engine/parquet/sorter.h"
#include "lake/keys/row_set.h"
#include "lake/read/version_reader.h"
#include "model/schema/history_columns.h"
#include "run/history/timeline.h"

enum {
    FILTER_BITS = 1 << 25
};

struct version_span {
    job *job;
    event_layout layout;
    schema *key; // The dataset's.
    bool is_mirror;
    sorter *sorter;
    bool has_events;
    // A bit for the hash of each changed key. An open row that passes by chance stays as it is.
    row_set *filter;
    GByteArray *key_buffer;
};

static void lay_out_events(event_layout *l, const schema *columns, const schema *input) {
    schema *s = l->events = schema_new();
    for (const column *c = input->columns; c < input->columns + input->column_count; c++)
        if (!input->has_own_synced_at || !g_str_equal(c->name, SYNCED_AT_COLUMN))
            schema_add_column(s, c->name, c->type, true);
    l->compared_count = s->column_count;
    for (const column *c = columns->columns; c < columns->columns + columns->column_count; c++)
        if (schema_find(s, c->name) < 0)
            schema_add_column(s, c->name, c->type, true);
    schema_add_column(s, "$event", (column_type){.kind = TYPE_INT64}, false);
    l->order = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t i = 0; i <= input->key_count; i++) {
        size_t at = (size_t)schema_find(s, i < input->key_count ? input->columns[input->key[i]].name
                                                                : VALID_FROM_COLUMN);
        g_array_append_val(l->order, at);
    }
}

version_span *span_new(job *j, const schema *columns, const schema *input) {
    version_span *s = g_new(version_span, 1);
    *s = (version_span){.job = j,
                        .key = schema_of_key(input),
                        .is_mirror =
                            input->has_own_synced_at && schema_find(input, DELETED_COLUMN) >= 0,
                        .filter = row_set_new(FILTER_BITS),
                        .key_buffer = g_byte_array_new()};
    lay_out_events(&s->layout, columns, input);
    const GArray *order = s->layout.order;
    s->sorter = sorter_new(j, s->layout.events, (const void *)order->data, order->len);
    return s;
}

void span_free(version_span *s) {
    if (!s)
        return;
    g_byte_array_unref(s->key_buffer);
    g_free(s->filter);
    sorter_free(s->sorter);
    schema_unref(s->key);
    g_strfreev(s->layout.retired);
    g_array_unref(s->layout.order);
    schema_unref(s->layout.events);
    g_free(s);
}

// `key` has the indexes of the dataset's key among the columns of `b`.
static int64_t filter_bit(const version_span *s, const batch *b, size_t row, const size_t *key) {
    return (int64_t)(key_hash(key_to_sort_by(b, row, key, s->key->key_count, s->key_buffer)) %
                     FILTER_BITS);
}

typedef struct {
    version_span *span;
    row_event kind;
    int64_t time_us;
} adding;

static tarn_error *add_events(void *context, batch *taken) {
    const adding *a = context;
    version_span *s = a->span;
    g_autoptr(batch) rows = taken;
    const schema *events = s->layout.events;
    g_autoptr(batch) b = batch_copy_as(rows, events, NULL);
    size_t time_at = (size_t)schema_find(events, VALID_FROM_COLUMN);
    int mark_at = s->is_mirror ? schema_find(rows->schema, DELETED_COLUMN) : -1;
    for (size_t row = 0; row < b->count; row++) {
        bool is_marked = mark_at >= 0 && batch_get(rows, (size_t)mark_at, row).boolean;
        batch_set(b, time_at, row, (value){.timestamp = a->time_us});
        batch_set(b, events->column_count - 1, row,
                  (value){.int64 = is_marked ? EVENT_ENDS : a->kind});
        if (!s->layout.whole_at_us)
            row_set_add(s->filter, filter_bit(s, b, row, (const void *)s->layout.order->data));
    }
    s->has_events = true;
    return sorter_add(s->sorter, b);
}

tarn_error *span_add_whole(version_span *s, const table *version, int64_t time_us) {
    s->layout.whole_at_us = time_us;
    s->has_events = true;
    return table_read(version, NULL, 0, -1, add_events, &(adding){s, EVENT_HAS_ROW, time_us});
}

bool span_takes(const version_span *s, const changed_rows *c) {
    return !c->retired || !s->layout.retired ||
           g_strv_equal((const char *const *)c->retired, (const char *const *)s->layout.retired);
}

tarn_error *span_add_changes(version_span *s, const changed_rows *c, int64_t time_us) {
    if (!s->layout.retired)
        s->layout.retired = g_strdupv(c->retired);
    row_event kind = c->retired ? EVENT_HAS_PARTIAL_ROW : EVENT_HAS_ROW;
    if (table_file_count(c->removed) > 0)
        TRY(table_read(c->removed, s->key, 0, -1, add_events, &(adding){s, EVENT_ENDS, time_us}));
    return table_read(c->added, NULL, 0, -1, add_events, &(adding){s, kind, time_us});
}

static tarn_error *add_open_rows(void *context, batch *taken) {
    const version_span *s = context;
    g_autoptr(batch) rows = taken;
    size_t valid_to_at = (size_t)schema_find(rows->schema, VALID_TO_COLUMN);
    g_autofree size_t *key = g_new(size_t, s->key->key_count);
    for (size_t i = 0; i < s->key->key_count; i++)
        key[i] = (size_t)schema_find(rows->schema, s->key->columns[s->key->key[i]].name);
    bool is_wanted[BATCH_ROWS];
    for (size_t row = 0; row < rows->count; row++)
        is_wanted[row] =
            !batch_has(rows, valid_to_at, row) &&
            (s->layout.whole_at_us || row_set_has(s->filter, filter_bit(s, rows, row, key)));
    g_autoptr(batch) b = batch_copy_as(rows, s->layout.events, is_wanted);
    for (size_t row = 0; row < b->count; row++)
        batch_set(b, b->schema->column_count - 1, row, (value){.int64 = EVENT_IS_OPEN});
    return sorter_add(s->sorter, b);
}

tarn_error *span_write(version_span *s, const table *history, batch_sink *sink) {
    if (s->has_events && table_schema(history))
        TRY(table_read(history, NULL, 0, -1, add_open_rows, s));
    TRY(sorter_finish(s->sorter, 0));
    g_autoptr(timeline) t = timeline_new(&s->layout, sink);
    for (;;) {
        TRY(job_check(s->job));
        batch *events = NULL;
        TRY(sorter_next(s->sorter, &events));
        if (!events)
            return timeline_finish(t);
        TRY(timeline_put(t, events));
    }
}
