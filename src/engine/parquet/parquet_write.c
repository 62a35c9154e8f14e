// Writes batches as a Parquet file: its row groups and its footer.
//
// This is the larger part of a load's work, and writing through DuckDB cost a fifth more in all: it
// copies each row group before encoding it, and finds bounds for every string.
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/limits.h"
#include "engine/duckdb/pool.h"
#include "engine/duckdb/relation.h"
#include "engine/parquet/column_writer.h"
#include "engine/parquet/parquet.h"

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

#define MAGIC "PAR1"
// A row group is what a reader gives one thread, and must hold in memory.
#define GROUP_BYTES (32 * MIB) // Measured as batches in memory.
enum {
    GROUP_ROWS = 125000
};

struct parquet_writer {
    job *job;
    schema *schema, *file_ref; // The latter has a file_ref's fields as columns.
    char *path;
    descriptor file;
    bool is_complete;
    page_compressor *page_compressor;
    bounds *bounds; // For each column.
    GPtrArray *writers;
    int64_t offset, rows, group_rows;
    size_t group_bytes, group_count;
    GByteArray *groups; // The descriptions of those that are written.
};

static schema *file_ref_schema(void) {
    schema *s = schema_new();
    for (const char *const *name = file_ref_fields; *name; name++) {
        column_type type = {.kind = g_str_equal(*name, "size") ? TYPE_INT64 : TYPE_STRING};
        schema_add_column(s, *name, type, true);
    }
    return s;
}

static size_t primitive_count(const parquet_writer *w, const column *c) {
    return c->type.kind == TYPE_FILE_REF ? w->file_ref->column_count : 1;
}

// Some readers misjudge a decimal's bounds, and so skip rows that they should find. Those of
// strings cost much, and help only where rows are in their order.
static bool is_bounded(const schema *s, size_t index) {
    type_kind kind = s->columns[index].type.kind;
    if (type_is_bytes(kind))
        return schema_in_key(s, index) || schema_in_partition(s, index);
    return kind == TYPE_INT64 || kind == TYPE_DATE || kind == TYPE_TIMESTAMP;
}

static void make_column_writers(parquet_writer *w) {
    const schema *s = w->schema;
    column_writer_options options = {.page_compressor = w->page_compressor};
    for (size_t i = 0; i < s->column_count; i++)
        options.column_count += primitive_count(w, &s->columns[i]);
    for (size_t i = 0; i < s->column_count; i++) {
        const column *c = &s->columns[i];
        const char *parent = c->type.kind == TYPE_FILE_REF ? c->name : NULL;
        options.bounds = is_bounded(s, i) ? &w->bounds[i] : NULL;
        for (size_t k = 0; k < primitive_count(w, c); k++) {
            const column *own = parent ? &w->file_ref->columns[k] : c;
            options.column = (parquet_column){parent, own->name, own->type};
            g_ptr_array_add(w->writers, column_writer_new(&options));
        }
    }
}

static tarn_error *write_bytes(parquet_writer *w, const void *bytes, size_t size) {
    w->offset += (int64_t)size;
    return descriptor_write(w->file, w->path, bytes, size);
}

tarn_error *parquet_writer_open(engine *e, const schema *s, const char *path,
                                parquet_writer **out) {
    descriptor file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return error_from_errno("cannot write %s", path);
    g_autoptr(parquet_writer) w = g_new(parquet_writer, 1);
    *w = (parquet_writer){.job = engine_job(e),
                          .schema = schema_ref(s),
                          .file_ref = file_ref_schema(),
                          .path = g_strdup(path),
                          .file = file,
                          .page_compressor = page_compressor_new(),
                          .bounds = g_new0(bounds, s->column_count),
                          .writers =
                              g_ptr_array_new_with_free_func((GDestroyNotify)column_writer_free),
                          .groups = g_byte_array_new()};
    make_column_writers(w);
    TRY(write_bytes(w, MAGIC, strlen(MAGIC)));
    *out = g_steal_pointer(&w);
    return NULL;
}

static tarn_error *end_group(parquet_writer *w) {
    if (w->group_rows == 0)
        return NULL;
    thrift description = {.out = w->groups};
    thrift_list(&description, 1, THRIFT_STRUCT, w->writers->len);
    int64_t start = w->offset, plain_bytes = 0;
    for (guint i = 0; i < w->writers->len; i++) {
        g_auto(encoded_chunk) chunk =
            column_writer_end_chunk(w->writers->pdata[i], w->offset, &description);
        plain_bytes += chunk.plain_bytes;
        TRY(write_bytes(w, chunk.dictionary->data, chunk.dictionary->len));
        TRY(write_bytes(w, chunk.pages->data, chunk.pages->len));
    }
    // Only a head start for the commit's fsync, which reports any fault.
    sync_file_range(w->file, start, w->offset - start, SYNC_FILE_RANGE_WRITE);
    thrift_i64(&description, 2, plain_bytes);
    thrift_i64(&description, 3, w->group_rows);
    thrift_i64(&description, 5, start);
    thrift_i64(&description, 6, w->offset - start);
    thrift_end(&description);
    w->group_count++;
    w->group_rows = 0;
    w->group_bytes = 0;
    return NULL;
}

static tarn_error *split_file_ref(value text, batch *fields, size_t row) {
    g_autoptr(json) object = NULL;
    TRY(json_parse(text.bytes.data, text.bytes.size, &object));
    for (size_t i = 0; i < fields->schema->column_count; i++) {
        const column *c = &fields->schema->columns[i];
        const json *field = json_get(object, c->name);
        if (json_text(field) && c->type.kind == TYPE_INT64)
            batch_set(fields, i, row, (value){.int64 = json_int(field, 0)});
        else if (json_text(field))
            batch_set(fields, i, row, (value){.bytes = {json_text(field), json_text_size(field)}});
    }
    return NULL;
}

static tarn_error *add_file_refs(const parquet_writer *w, const batch *b, size_t index,
                                 column_writer **writers) {
    g_autoptr(batch) fields = batch_new(w->file_ref, b->count);
    for (size_t row = 0; row < b->count; row++) {
        if (batch_has(b, index, row))
            TRY(split_file_ref(batch_get(b, index, row), fields, row));
    }
    for (size_t i = 0; i < w->file_ref->column_count; i++)
        column_writer_add(writers[i], &fields->columns[i], &b->columns[index], b->count);
    return NULL;
}

tarn_error *parquet_writer_put(parquet_writer *w, batch *b) {
    g_autoptr(batch) taken = b;
    TRY(job_check(w->job));
    if (b->count == 0)
        return NULL;
    if (w->group_bytes + batch_size_bytes(b) > GROUP_BYTES + GROUP_BYTES / 4)
        TRY(end_group(w));
    column_writer **writers = (column_writer **)w->writers->pdata;
    for (size_t i = 0; i < w->schema->column_count; i++) {
        if (w->schema->columns[i].type.kind == TYPE_FILE_REF)
            TRY(add_file_refs(w, taken, i, writers));
        else
            column_writer_add(*writers, &taken->columns[i], NULL, taken->count);
        writers += primitive_count(w, &w->schema->columns[i]);
    }
    w->rows += (int64_t)b->count;
    w->group_rows += (int64_t)b->count;
    w->group_bytes += batch_size_bytes(b);
    return w->group_rows >= GROUP_ROWS || w->group_bytes >= GROUP_BYTES ? end_group(w) : NULL;
}

static void describe_schema(const parquet_writer *w, thrift *footer) {
    const schema *s = w->schema;
    size_t structs = 0;
    for (size_t i = 0; i < s->column_count; i++)
        structs += s->columns[i].type.kind == TYPE_FILE_REF;
    thrift_list(footer, 2, THRIFT_STRUCT, 1 + structs + w->writers->len);
    parquet_describe_struct(footer, "schema", s->column_count, true);
    column_writer **writers = (column_writer **)w->writers->pdata;
    for (const column *c = s->columns; c < s->columns + s->column_count; c++) {
        if (c->type.kind == TYPE_FILE_REF)
            parquet_describe_struct(footer, c->name, primitive_count(w, c), false);
        for (size_t k = 0; k < primitive_count(w, c); k++)
            parquet_describe_column(footer, column_writer_column(*writers++));
    }
}

// Without this key Spark 3 refuses a date before 1582 or a timestamp before 1900, since Spark 2
// wrote those in another calendar. Any version from 3.0.0 on says that the calendar is Gregorian.
static void describe_calendar(thrift *footer) {
    thrift_list(footer, 5, THRIFT_STRUCT, 1);
    thrift_begin(footer, THRIFT_ITEM);
    thrift_text(footer, 1, "org.apache.spark.version");
    thrift_text(footer, 2, "3.5.0");
    thrift_end(footer);
}

static void describe_file(const parquet_writer *w, GByteArray *out) {
    thrift footer = {.out = out};
    thrift_i32(&footer, 1, 1);
    describe_schema(w, &footer);
    thrift_i64(&footer, 3, w->rows);
    thrift_list(&footer, 4, THRIFT_STRUCT, w->group_count);
    if (w->group_count)
        g_byte_array_append(out, w->groups->data, w->groups->len);
    describe_calendar(&footer);
    thrift_text(&footer, 6, PARQUET_OWN_WRITER TARN_VERSION " (build 0)");
    // Readers trust the bounds only if each column says that they are in its type's own order.
    thrift_list(&footer, 7, THRIFT_STRUCT, w->writers->len);
    for (guint i = 0; i < w->writers->len; i++) {
        thrift_begin(&footer, THRIFT_ITEM);
        thrift_empty(&footer, 1);
        thrift_end(&footer);
    }
    thrift_end(&footer);
}

tarn_error *parquet_writer_close(parquet_writer *w) {
    TRY(end_group(w));
    g_autoptr(GByteArray) footer = g_byte_array_new();
    describe_file(w, footer);
    uint32_t size = footer->len;
    g_byte_array_append(footer, (const guint8 *)&size, sizeof size);
    g_byte_array_append(footer, (const guint8 *)MAGIC, strlen(MAGIC));
    TRY(write_bytes(w, footer->data, footer->len));

    w->is_complete = true;
    return NULL;
}

const bounds *parquet_writer_bounds(const parquet_writer *w) {
    return w->bounds;
}

void parquet_writer_free(parquet_writer *w) {
    if (!w)
        return;
    descriptor_close(&w->file);
    if (!w->is_complete)
        unlink(w->path);
    g_byte_array_unref(w->groups);
    g_ptr_array_unref(w->writers);
    page_compressor_free(w->page_compressor);
    for (size_t i = 0; i < w->schema->column_count; i++)
        bounds_clear(&w->bounds[i]);
    g_free(w->bounds);
    schema_unref(w->file_ref);
    schema_unref(w->schema);
    g_free(w->path);
    g_free(w);
}
