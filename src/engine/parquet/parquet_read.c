// Reads Parquet files as batches: Tarn's own directly where it can, and others through DuckDB.
#include <inttypes.h>

#include "engine/duckdb/pool.h"
#include "engine/duckdb/relation.h"
#include "engine/duckdb/result_stream.h"
#include "engine/parquet/external_file.h"
#include "engine/parquet/own_file.h"
#include "engine/parquet/parquet.h"
#include "engine/parquet/sorter.h"

struct parquet_reader {
    engine *engine;
    connection *connection; // NULL until a file needs DuckDB.
    bool through_duckdb;
    schema *stored, *wanted;
    // The open file is one of these two. Both are NULL between files.
    own_file *own;
    stream *stream;
    // Those that are read one by one, which keeps their order and opens none before its turn.
    GArray *files;
    size_t next_file;
    int64_t offset;          // Rows still to skip.
    sorter *sorter;          // If set, it holds all the rows.
    external_file *external; // If set, it is the only file.
};

static void parquet_file_clear(void *self) {
    parquet_file *file = self;
    g_free(file->path);
    json_free(file->constants);
}

GArray *parquet_files_new(void) {
    GArray *files = g_array_new(FALSE, TRUE, sizeof(parquet_file));
    g_array_set_clear_func(files, parquet_file_clear);
    return files;
}

static parquet_reader *reader_new(void) {
    parquet_reader *r = g_new0(parquet_reader, 1);
    r->files = parquet_files_new();
    return r;
}

static tarn_error *open_sorted(engine *e, parquet_reader *r, const parquet_scan *scan) {
    g_autoptr(schema) selected = schema_copy(r->wanted);
    g_autofree size_t *order_by = g_new(size_t, scan->order_count);
    for (size_t i = 0; i < scan->order_count; i++) {
        const column *c = &r->stored->columns[scan->order_by[i]];
        if (schema_find(selected, c->name) < 0)
            schema_add_column(selected, c->name, c->type, c->nullable);
        order_by[i] = schema_find(selected, c->name);
    }
    parquet_scan as_stored = {scan->schema, scan->files, scan->file_count, .wanted = selected,
                              .through_duckdb = scan->through_duckdb};
    g_autoptr(parquet_reader) unsorted = NULL;
    TRY(parquet_reader_open(e, &as_stored, &unsorted));
    r->sorter = sorter_new(engine_job(e), r->wanted, order_by, scan->order_count);
    for (;;) {
        g_autoptr(batch) b = NULL;
        TRY(parquet_reader_next(unsorted, &b));
        if (!b)
            return sorter_finish(r->sorter, scan->offset);
        TRY(sorter_add(r->sorter, b));
    }
}

tarn_error *parquet_reader_open(engine *e, const parquet_scan *scan, parquet_reader **out) {
    g_autoptr(parquet_reader) r = reader_new();
    r->engine = e;
    r->through_duckdb = scan->through_duckdb;
    r->stored = schema_ref(scan->schema);
    r->wanted = schema_ref(scan->wanted ? scan->wanted : scan->schema);
    if (scan->file_count > 0 && scan->order_count > 0) {
        TRY(open_sorted(e, r, scan));
    } else if (scan->file_count > 0) {
        r->offset = scan->offset;
        for (size_t i = 0; i < scan->file_count; i++) {
            const parquet_file *file = &scan->files[i];
            parquet_file copy = {.path = g_strdup(file->path),
                                 .width = file->width,
                                 .constants = json_copy(file->constants)};
            g_array_append_val(r->files, copy);
        }
    }
    *out = g_steal_pointer(&r);
    return NULL;
}

tarn_error *parquet_reader_open_external(engine *e, const char *path, parquet_reader **out) {
    g_autoptr(parquet_reader) r = reader_new();
    TRY(external_file_open(e, path, &r->external));
    r->wanted = schema_ref(external_file_schema(r->external));
    *out = g_steal_pointer(&r);
    return NULL;
}

const schema *parquet_reader_schema(const parquet_reader *r) {
    return r->wanted;
}

// Leaves no stream if the offset passes over the whole file.
static tarn_error *open_stream(parquet_reader *r, const parquet_file *file) {
    if (!r->connection)
        TRY(engine_connect(r->engine, &r->connection));
    g_autoptr(GString) sql = g_string_new(NULL);
    relation_write_files(sql, r->stored, r->wanted, file, 1, JSON_AS_TEXT);
    if (r->offset > 0) {
        g_autofree char *query = relation_select("count(*)", file->path);
        int64_t rows = 0;
        TRY(connection_count(r->connection, query, &rows));
        if (rows <= r->offset) {
            r->offset -= rows;
            return NULL;
        }
        g_string_append_printf(sql, " OFFSET %" PRId64, r->offset);
        r->offset = 0;
    }
    return stream_open(r->connection, sql->str, r->wanted, &r->stream);
}

static tarn_error *open_file(parquet_reader *r, const parquet_file *file) {
    r->own = own_file_open(engine_job(r->engine), file, r->stored, r->wanted);
    if (r->through_duckdb)
        g_clear_pointer(&r->own, own_file_free);
    return r->own ? own_file_skip(r->own, &r->offset) : open_stream(r, file);
}

static tarn_error *name_file(const parquet_reader *r, tarn_error *error) {
    if (!error || r->next_file == 0 || error->kind == TARN_CANCELLED)
        return error;
    return error_wrap(error, "cannot read %s",
                      g_array_index(r->files, parquet_file, r->next_file - 1).path);
}

static tarn_error *read_batch(parquet_reader *r, batch **out) {
    for (*out = NULL; !*out;) {
        if (r->own) {
            TRY(own_file_next(r->own, out));
            if (!*out)
                g_clear_pointer(&r->own, own_file_free);
        } else if (r->stream) {
            TRY(stream_next(r->stream, out));
            if (!*out)
                g_clear_pointer(&r->stream, stream_free);
        } else if (r->next_file < r->files->len) {
            TRY(open_file(r, &g_array_index(r->files, parquet_file, r->next_file++)));
        } else {
            break;
        }
    }
    return NULL;
}

tarn_error *parquet_reader_next(parquet_reader *r, batch **out) {
    if (r->sorter)
        return sorter_next(r->sorter, out);
    if (r->external)
        return external_file_next(r->external, out);
    return name_file(r, read_batch(r, out));
}

void parquet_reader_free(parquet_reader *r) {
    if (!r)
        return;
    sorter_free(r->sorter);
    external_file_free(r->external);
    own_file_free(r->own);
    stream_free(r->stream);
    connection_close(r->connection);
    g_array_unref(r->files);
    schema_unref(r->stored);
    schema_unref(r->wanted);
    g_free(r);
}
