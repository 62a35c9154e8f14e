// Rows as an Arrow stream. Each schema and array owns its memory, so that a consumer may move a
// child out, or keep it longer than the stream.
#include <errno.h>

#include "api/arrow.h"
#include "api/rows.h"

typedef struct {
    tarn_rows *rows;
    char *last_error;
} exporter;

static void release_schema(arrow_schema *s) {
    for (int64_t i = 0; i < s->n_children; i++) {
        arrow_schema_release(s->children[i]);
        g_free(s->children[i]);
    }
    g_free(s->children);
    g_free((char *)s->format);
    g_free((char *)s->name);
    s->release = NULL;
}

static char *format_of(column_type type) {
    static const char *const formats[] = {
        [TYPE_STRING] = "u", [TYPE_BOOLEAN] = "b", [TYPE_INT64] = "l",  [TYPE_FLOAT64] = "g",
        [TYPE_DATE] = "tdD", [TYPE_JSON] = "u",    [TYPE_BINARY] = "z", [TYPE_FILE_REF] = "u"};
    if (type.kind == TYPE_DECIMAL)
        return g_strdup_printf("d:%d,%d", type.precision, type.scale);
    if (type.kind == TYPE_TIMESTAMP)
        return g_strdup(type.zoneless ? "tsu:" : "tsu:UTC");
    return g_strdup(formats[type.kind]);
}

static int get_schema(arrow_stream *stream, arrow_schema *out) {
    const schema *s = rows_schema(((exporter *)stream->private_data)->rows);
    *out = (arrow_schema){.format = g_strdup("+s"),
                          .name = g_strdup(""),
                          .n_children = (int64_t)s->column_count,
                          .children = g_new(arrow_schema *, s->column_count),
                          .release = release_schema};
    for (size_t i = 0; i < s->column_count; i++) {
        out->children[i] = g_new(arrow_schema, 1);
        *out->children[i] = (arrow_schema){.format = format_of(s->columns[i].type),
                                           .name = g_strdup(s->columns[i].name),
                                           .flags = s->columns[i].nullable ? ARROW_NULLABLE : 0,
                                           .release = release_schema};
    }
    return 0;
}

static void release_array(arrow_array *a) {
    for (int64_t i = 0; i < a->n_children; i++) {
        arrow_array_release(a->children[i]);
        g_free(a->children[i]);
    }
    for (int64_t i = 0; i < a->n_buffers; i++)
        g_free((void *)a->buffers[i]);
    g_free(a->children);
    g_free(a->buffers);
    a->release = NULL;
}

static arrow_array array_new(size_t length, int64_t buffer_count) {
    return (arrow_array){.length = (int64_t)length,
                         .n_buffers = buffer_count,
                         .buffers = g_new0(const void *, buffer_count),
                         .release = release_array};
}

static uint8_t *pack_booleans(const batch *b, size_t index) {
    uint8_t *bits = g_malloc0((b->count + 7) / 8);
    for (size_t row = 0; row < b->count; row++)
        if (batch_has(b, index, row) && batch_get(b, index, row).boolean)
            bits[row / 8] |= 1 << row % 8;
    return bits;
}

static tarn_error *join_bytes(const batch *b, size_t index, arrow_array *out) {
    const bytes_cell *cells = b->columns[index].cells;
    int32_t *offsets = g_new0(int32_t, b->count + 1);
    out->buffers[1] = offsets;
    for (size_t row = 0; row < b->count; row++) {
        uint32_t size = batch_has(b, index, row) ? cells[row].small.size : 0;
        if (__builtin_add_overflow(offsets[row], size, &offsets[row + 1]))
            return error_hint(error_new(TARN_FAILED, "column %s: a batch holds over 2 GiB",
                                        b->schema->columns[index].name),
                              "read these rows one by one");
    }
    char *bytes = g_malloc((size_t)offsets[b->count] + 1);
    out->buffers[2] = bytes;
    for (size_t row = 0; row < b->count; row++)
        if (batch_has(b, index, row))
            memcpy(bytes + offsets[row], bytes_cell_data(&cells[row]), cells[row].small.size);
    return NULL;
}

static tarn_error *export_column(const batch *b, size_t index, arrow_array *out) {
    type_kind kind = b->schema->columns[index].type.kind;
    *out = array_new(b->count, type_is_bytes(kind) ? 3 : 2);
    out->buffers[0] = g_memdup2(b->columns[index].present, sizeof b->columns[index].present);
    for (size_t row = 0; row < b->count; row++)
        out->null_count += !batch_has(b, index, row);
    if (type_is_bytes(kind))
        return join_bytes(b, index, out);
    out->buffers[1] = kind == TYPE_BOOLEAN
                          ? pack_booleans(b, index)
                          : g_memdup2(b->columns[index].cells, b->count * type_cell_size(kind));
    return NULL;
}

static tarn_error *export_next(tarn_rows *rows, arrow_array *out) {
    g_autoptr(batch) b = NULL;
    TRY(rows_next_batch(rows, &b));
    if (!b)
        return NULL;
    *out = array_new(b->count, 1);
    out->children = g_new(arrow_array *, b->schema->column_count);
    for (size_t i = 0; i < b->schema->column_count; i++) {
        out->children[out->n_children++] = g_new0(arrow_array, 1);
        TRY(export_column(b, i, out->children[i]));
    }
    return NULL;
}

static int get_next(arrow_stream *stream, arrow_array *out) {
    exporter *e = stream->private_data;
    *out = (arrow_array){0};
    if (e->last_error)
        return EIO;
    g_autoptr(tarn_error) error = export_next(e->rows, out);
    if (!error)
        return 0;
    arrow_array_release(out);
    e->last_error = error_describe(error);
    return error->kind == TARN_CANCELLED ? ECANCELED : EIO;
}

static const char *get_last_error(arrow_stream *stream) {
    return ((exporter *)stream->private_data)->last_error;
}

static void release_stream(arrow_stream *stream) {
    exporter *e = stream->private_data;
    tarn_rows_free(e->rows);
    g_free(e->last_error);
    g_free(e);
    stream->release = NULL;
}

tarn_error *tarn_rows_to_arrow(tarn_rows *rows, arrow_stream *stream) {
    g_autoptr(tarn_rows) taken = rows;
    NEED(stream);
    *stream = (arrow_stream){0};
    NEED(rows);
    exporter *e = g_new0(exporter, 1);
    e->rows = g_steal_pointer(&taken);
    *stream = (arrow_stream){get_schema, get_next, get_last_error, release_stream, e};
    return NULL;
}
