// Pairs the old and the new row of each key that changed between two versions.
#include "lake/history/changes.h"
#include "lake/history/history.h"
#include "lake/table/table_state.h"

// Goes through the rows of one side.
typedef struct {
    parquet_reader *reader;
    batch *rows; // NULL at the end.
    size_t row;
    GByteArray *key_buffer;
} cursor;

static void cursor_clear(cursor *c) {
    parquet_reader_free(c->reader);
    batch_free(c->rows);
    g_clear_pointer(&c->key_buffer, g_byte_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cursor, cursor_clear)

static tarn_error *cursor_advance(cursor *c) {
    if (c->rows && ++c->row < c->rows->count)
        return NULL;
    g_clear_pointer(&c->rows, batch_free);
    c->row = 0;
    return parquet_reader_next(c->reader, &c->rows);
}

static tarn_error *cursor_open(const table *t, bool by_key, cursor *out) {
    *out = (cursor){.key_buffer = g_byte_array_new()};
    if (t->content.files->len == 0)
        return NULL;
    file_layout layout = table_layout(t);
    parquet_scan how = {.order_by = t->schema->key,
                        .order_count = by_key ? t->schema->key_count : 0};
    TRY(data_files_open(&layout, t->content.files, &how, &out->reader));
    return cursor_advance(out);
}

// Negative if the old row comes first, positive if the new one does, and 0 if they are a pair.
static int compare_cursors(const cursor *old, const cursor *new, bool by_key) {
    if (!old->rows || !new->rows || !by_key)
        return old->rows ? -1 : 1;
    return key_compare(key_of_row(old->rows, old->row, old->key_buffer),
                       key_of_row(new->rows, new->row, new->key_buffer));
}

static bool have_same_key(const schema *a, const schema *b) {
    if (!a || !b || a->key_count == 0)
        return false;
    g_autoptr(schema) x = schema_of_key(a), y = schema_of_key(b);
    return schema_same_columns(x, y);
}

tarn_error *history_pair_rows(const table *from, const table *to, row_pair_handler handler,
                              void *context) {
    g_auto(changed_rows) c = {0};
    TRY(changes_open(from, to, (changes_options){.form = CHANGES_ALL_ROWS}, &c));
    bool by_key = have_same_key(from->schema, to->schema);
    g_auto(cursor) old = {0}, new = {0};
    TRY(cursor_open(c.removed, by_key, &old));
    TRY(cursor_open(c.added, by_key, &new));
    while (old.rows || new.rows) {
        int order = compare_cursors(&old, &new, by_key);
        TRY(handler(context, &(row_pair){order <= 0 ? old.rows : NULL, order >= 0 ? new.rows : NULL,
                                         old.row, new.row}));
        if (order <= 0)
            TRY(cursor_advance(&old));
        if (order >= 0)
            TRY(cursor_advance(&new));
    }
    return NULL;
}

typedef struct {
    difference_handler handler;
    void *context;
    GString *before, *after;
} spelling;

static const char *spell_row(GString *text, const batch *b, size_t row) {
    if (!b)
        return NULL;
    batch_write_json(g_string_truncate(text, 0), b, row);
    return text->str;
}

static tarn_error *spell_pair(void *context, const row_pair *pair) {
    const spelling *s = context;
    return s->handler(s->context, spell_row(s->before, pair->before, pair->before_row),
                      spell_row(s->after, pair->after, pair->after_row));
}

tarn_error *history_diff(const table *from, const table *to, difference_handler handler,
                         void *context) {
    g_autoptr(GString) before = g_string_new(NULL), after = g_string_new(NULL);
    return history_pair_rows(from, to, spell_pair, &(spelling){handler, context, before, after});
}
