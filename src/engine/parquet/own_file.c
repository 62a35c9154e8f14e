#include "engine/parquet/own_file.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/job/row_memory.h"
#include "base/limits.h"
#include "engine/parquet/column_reader.h"

// Far more than a row group with the largest row. It bounds what a damaged page can ask for.
#define LARGEST_CHUNK_BYTES ((int64_t)(4 * LIMIT_ROW_BYTES))

typedef struct {
    column_reader *reader; // NULL if the file lacks the column.
    size_t primitive;      // Its place among a row group's chunks.
} wanted_column;

struct own_file {
    const job *job;
    char *path;
    page_source source;
    footer *footer;
    schema *wanted;
    wanted_column *columns;
    size_t primitive_count;
    size_t next_group, group_count;
    int64_t rows_left; // In the open row group.
};

void own_file_free(own_file *f) {
    if (!f)
        return;
    for (size_t i = 0; i < f->wanted->column_count; i++)
        column_reader_free(f->columns[i].reader);
    g_free(f->columns);
    schema_unref(f->wanted);
    footer_free(f->footer);
    ZSTD_freeDCtx(f->source.decompressor);
    descriptor_close(&f->source.fd);
    g_free(f->path);
    g_free(f);
}

static const footer_chunk *chunk_at(const own_file *f, size_t group, size_t primitive) {
    return &g_array_index(f->footer->chunks, footer_chunk, group * f->primitive_count + primitive);
}

static bool chunk_is_readable(const own_file *f, size_t group, size_t primitive) {
    const footer_chunk *c = chunk_at(f, group, primitive);
    return c->field == chunk_at(f, 0, primitive)->field && c->codec == CODEC_ZSTD &&
           c->value_count > 0 && c->value_count == chunk_at(f, group, 0)->value_count &&
           c->start > 0 && c->size > 0 && c->size <= f->footer->start - c->start &&
           c->plain_bytes <= LARGEST_CHUNK_BYTES;
}

static bool find_groups(own_file *f) {
    const GArray *fields = f->footer->fields;
    for (guint i = 1; i < fields->len; i++)
        f->primitive_count += g_array_index(fields, footer_field, i).child_count == 0;
    size_t chunk_count = f->footer->chunks->len;
    if (chunk_count == 0 || chunk_count % f->primitive_count != 0)
        return false;
    f->group_count = chunk_count / f->primitive_count;
    for (size_t i = 0; i < chunk_count; i++)
        if (!chunk_is_readable(f, i / f->primitive_count, i % f->primitive_count))
            return false;
    return true;
}

// Whether the field is just what Tarn would write for the column.
static bool field_is_column(const footer *of, const footer_field *field, const column *c) {
    if (c->type.kind == TYPE_FILE_REF || field->column != field->name)
        return false;
    g_autoptr(GByteArray) expected = g_byte_array_new();
    parquet_describe_column(&(thrift){.out = expected}, &(parquet_column){NULL, c->name, c->type});
    return field->end - field->start == expected->len &&
           memcmp(of->bytes + field->start, expected->data, expected->len) == 0;
}

static bool find_columns(own_file *f, const schema *stored, size_t width) {
    g_autoptr(GHashTable) primitives = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < f->primitive_count; i++)
        g_hash_table_insert(primitives, (char *)chunk_at(f, 0, i)->field->column,
                            (footer_chunk *)chunk_at(f, 0, i));
    for (size_t i = 0; i < f->wanted->column_count; i++) {
        const column *c = &f->wanted->columns[i];
        int index = schema_find(stored, c->name);
        if (index < 0 || (size_t)index >= width)
            continue;
        const footer_chunk *first = g_hash_table_lookup(primitives, c->name);
        if (!first || !field_is_column(f->footer, first->field, c))
            return false;
        f->columns[i] = (wanted_column){column_reader_new(&f->source, c->type),
                                        (size_t)(first - chunk_at(f, 0, 0))};
    }
    return true;
}

own_file *own_file_open(const job *j, const parquet_file *file, const schema *stored,
                        const schema *wanted) {
    g_autoptr(own_file) f = g_new0(own_file, 1);
    f->job = j;
    f->path = g_strdup(file->path);
    f->source = (page_source){.fd = open(file->path, O_RDONLY | O_CLOEXEC), .path = f->path};
    f->wanted = schema_ref(wanted);
    f->columns = g_new0(wanted_column, wanted->column_count);
    error_free(footer_read(j, f->source.fd, f->path, &f->footer));
    if (!f->footer)
        return NULL;
    row_memory_claim(f->footer->batch_bytes);
    if (!f->footer->is_own || file->constants || !find_groups(f) ||
        !find_columns(f, stored, file->width))
        return NULL;
    f->source.decompressor = ZSTD_createDCtx();
    return f->source.decompressor ? g_steal_pointer(&f) : NULL;
}

static void start_group(own_file *f) {
    size_t group = f->next_group++;
    f->rows_left = chunk_at(f, group, 0)->value_count;
    for (size_t i = 0; i < f->wanted->column_count; i++) {
        const wanted_column *c = &f->columns[i];
        if (c->reader)
            column_reader_start_chunk(c->reader, chunk_at(f, group, c->primitive));
    }
}

// A damaged data file is a fault of the lake, not of the rows that a run brings.
static tarn_error *as_failure(tarn_error *error, const column *c) {
    if (!error || error->kind != TARN_REFUSED)
        return error;
    g_autoptr(tarn_error) fault = error;
    return error_new(TARN_FAILED, "column %s: %s", c->name, fault->message);
}

static tarn_error *read_rows(own_file *f, int64_t most, batch **out) {
    *out = NULL;
    TRY(job_check(f->job));
    if (f->rows_left == 0 && f->next_group == f->group_count)
        return NULL;
    if (f->rows_left == 0)
        start_group(f);
    size_t count = (size_t)MIN(f->rows_left, MIN(most, BATCH_ROWS));
    g_autoptr(batch) b = batch_new_unzeroed(f->wanted, count);
    b->count = count;
    for (size_t i = 0; i < f->wanted->column_count; i++) {
        column_reader *reader = f->columns[i].reader;
        if (reader)
            TRY(as_failure(column_reader_read(reader, count, b->memory, &b->columns[i]),
                           &f->wanted->columns[i]));
    }
    batch_zero_nulls(b);
    f->rows_left -= (int64_t)count;
    *out = g_steal_pointer(&b);
    return NULL;
}

tarn_error *own_file_next(own_file *f, batch **out) {
    return read_rows(f, BATCH_ROWS, out);
}

tarn_error *own_file_skip(own_file *f, int64_t *rows) {
    while (f->next_group < f->group_count && chunk_at(f, f->next_group, 0)->value_count <= *rows)
        *rows -= chunk_at(f, f->next_group++, 0)->value_count;
    while (*rows > 0) {
        g_autoptr(batch) b = NULL;
        TRY(read_rows(f, *rows, &b));
        if (!b)
            break;
        *rows -= (int64_t)b->count;
    }
    return NULL;
}
