#include "run/history/timeline.h"

#include "base/limits.h"
#include "model/batch/key.h"
#include "model/batch/row_hash.h"
#include "model/schema/history_columns.h"

#define BATCH_BYTES (4 * MIB)

typedef struct {
    batch *events; // NULL for none.
    size_t row;
} event_ref;

struct timeline {
    const event_layout *layout;
    size_t time_at, kind_at; // Among the events' columns.
    schema *compared;
    row_hasher *hasher;
    GPtrArray *held; // The batches that `open` and `next` may lie in.
    GByteArray *key, *key_buffer;

    // Of the current key: the state that holds, and what the events at `next_us` make of it.
    event_ref open, next;
    int64_t next_us; // 0 if there are none.

    const schema *columns; // The history's.
    size_t *sources;       // For each of those, the events'.
    size_t valid_to_at;
    int number_at; // Or -1.
    batch_lane *lane;
    origin *origin;
    batch *rows;
    int64_t row_count;
};

timeline *timeline_new(const event_layout *layout, batch_sink *sink) {
    const schema *events = layout->events, *columns = sink->schema;
    timeline *t = g_new(timeline, 1);
    *t = (timeline){.layout = layout,
                    .time_at = (size_t)schema_find(events, VALID_FROM_COLUMN),
                    .kind_at = events->column_count - 1,
                    .compared = schema_new(),
                    .held = g_ptr_array_new_with_free_func((GDestroyNotify)batch_free),
                    .key = g_byte_array_new(),
                    .key_buffer = g_byte_array_new(),
                    .columns = columns,
                    .sources = g_new(size_t, columns->column_count),
                    .valid_to_at = (size_t)schema_find(columns, VALID_TO_COLUMN),
                    .number_at = schema_find(columns, STATE_NUMBER_COLUMN),
                    .lane = sink->open_lane(sink),
                    .origin = origin_new("history", true)};
    for (size_t i = 0; i < layout->compared_count; i++)
        schema_add_column(t->compared, events->columns[i].name, events->columns[i].type, true);
    t->hasher = row_hasher_new(t->compared);
    for (size_t i = 0; i < columns->column_count; i++)
        t->sources[i] = (size_t)schema_find(events, columns->columns[i].name);
    return t;
}

void timeline_free(timeline *t) {
    if (!t)
        return;
    batch_free(t->rows);
    origin_unref(t->origin);
    g_free(t->sources);
    g_byte_array_unref(t->key);
    g_byte_array_unref(t->key_buffer);
    g_ptr_array_unref(t->held);
    row_hasher_free(t->hasher);
    schema_unref(t->compared);
    g_free(t);
}

static row_event kind_of(const timeline *t, event_ref e) {
    return (row_event)batch_get(e.events, t->kind_at, e.row).int64;
}

static tarn_error *pass_rows(timeline *t) {
    return t->rows ? t->lane->put(t->lane, g_steal_pointer(&t->rows)) : NULL;
}

// `until_us` is 0 for a state that is still open.
static tarn_error *write_state(timeline *t, event_ref state, int64_t until_us) {
    if (!t->rows) {
        t->rows = batch_new(t->columns, BATCH_ROWS);
        t->rows->origin = origin_ref(t->origin);
    }
    batch *b = t->rows;
    size_t row = b->count++;
    b->places[row] = ++t->row_count;
    for (size_t i = 0; i < t->columns->column_count; i++)
        if (batch_has(state.events, t->sources[i], state.row))
            batch_set(b, i, row, batch_get(state.events, t->sources[i], state.row));
    if (until_us)
        batch_set(b, t->valid_to_at, row, (value){.timestamp = until_us});
    if (t->number_at >= 0 && kind_of(t, state) != EVENT_IS_OPEN)
        batch_set(b, (size_t)t->number_at, row, (value){.int64 = t->row_count});
    return b->count == b->capacity || arena_size(b->memory) >= BATCH_BYTES ? pass_rows(t) : NULL;
}

static void keep_retired_values(const timeline *t) {
    for (char **name = t->layout->retired; *name; name++) {
        int at = schema_find(t->compared, *name);
        if (at >= 0 && batch_has(t->open.events, (size_t)at, t->open.row))
            batch_set(t->next.events, (size_t)at, t->next.row,
                      batch_get(t->open.events, (size_t)at, t->open.row));
    }
}

static uint128 hash_of(const timeline *t, event_ref e) {
    batch compared = *e.events;
    compared.schema = t->compared;
    return row_hasher_row(t->hasher, &compared, e.row);
}

// Applies the events at `next_us`. A row that equals the open one is no new state.
static tarn_error *advance(timeline *t) {
    bool has_both = t->open.events && t->next.events;
    if (has_both && kind_of(t, t->next) == EVENT_HAS_PARTIAL_ROW)
        keep_retired_values(t);
    if (t->next_us && !(has_both && hash_of(t, t->open) == hash_of(t, t->next))) {
        if (t->open.events)
            TRY(write_state(t, t->open, t->next_us));
        t->open = t->next;
    }
    t->next = (event_ref){0};
    t->next_us = 0;
    return NULL;
}

static tarn_error *end_key(timeline *t) {
    TRY(advance(t));
    event_ref last = t->open;
    t->open = (event_ref){0};
    return last.events && kind_of(t, last) != EVENT_IS_OPEN ? write_state(t, last, 0) : NULL;
}

static tarn_error *take_event(timeline *t, event_ref e) {
    const GArray *order = t->layout->order;
    key_bytes key =
        key_to_sort_by(e.events, e.row, (const void *)order->data, order->len - 1, t->key_buffer);
    row_event kind = kind_of(t, e);
    // Under a new key several open rows may share one. Only the last can stay open.
    if (kind == EVENT_IS_OPEN || key_compare(key, (key_bytes){t->key->data, t->key->len}) != 0) {
        TRY(end_key(t));
        g_byte_array_append(g_byte_array_set_size(t->key, 0), key.data, key.size);
    }
    if (kind == EVENT_IS_OPEN) {
        t->open = e;
        t->next_us = t->layout->whole_at_us;
        return NULL;
    }
    int64_t time_us = batch_get(e.events, t->time_at, e.row).timestamp;
    if (time_us != t->next_us)
        TRY(advance(t));
    t->next = kind == EVENT_ENDS ? (event_ref){0} : e;
    t->next_us = time_us;
    return NULL;
}

tarn_error *timeline_put(timeline *t, batch *events) {
    for (guint i = t->held->len; i-- > 0;)
        if (t->held->pdata[i] != t->open.events && t->held->pdata[i] != t->next.events)
            g_ptr_array_remove_index(t->held, i);
    g_ptr_array_add(t->held, events);
    for (size_t row = 0; row < events->count; row++)
        TRY(take_event(t, (event_ref){events, row}));
    return NULL;
}

tarn_error *timeline_finish(timeline *t) {
    TRY(end_key(t));
    TRY(pass_rows(t));
    return t->lane->close(t->lane);
}
