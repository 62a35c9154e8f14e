// Takes rows from an Arrow stream.
//
// A stream is for one thread, so its arrays are gathered first, as many as memory allows. Then each
// thread takes a contiguous piece of them, and a lane of its own.
#include "api/arrow_column.h"
#include "api/read.h"
#include "base/limits.h"

enum {
    LEAST_PIECE_ROWS = 16 * BATCH_ROWS,
    MEMORY_SHARE = 4, // The gathered arrays take at most one part in this many.
};

typedef struct {
    tarn_read *read;
    job *job;
    arrow_stream *stream;
    schema *schema; // The stream's.
    arrow_column *columns;
    int *sources; // As for builder_add_batch().

    GArray *arrays; // Gathered, with `rows` in all.
    int64_t rows;
    bool has_ended;
    GPtrArray *lanes; // One for each piece.
} intake;

static void intake_clear(intake *in) {
    g_ptr_array_unref(in->lanes);
    g_array_unref(in->arrays);
    schema_unref(in->schema);
    g_free(in->columns);
    g_free(in->sources);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(intake, intake_clear)

static tarn_error *stream_failure(arrow_stream *stream, int code_number) {
    const char *said = stream->get_last_error ? stream->get_last_error(stream) : NULL;
    g_autofree char *words = g_utf8_make_valid(said ? said : g_strerror(code_number), -1);
    return error_new(TARN_FAILED, "the Arrow stream failed: %s", words);
}

static tarn_error *read_fields(intake *in, const arrow_schema *top) {
    if (g_strcmp0(top->format, "+s") != 0 || top->n_children < 1 || !top->children)
        return error_new(TARN_INVALID, "the Arrow stream is not one of records with columns");
    size_t count = (size_t)MIN(top->n_children, LIMIT_COLUMNS + 1);
    in->columns = g_new0(arrow_column, count);
    g_autofree const char **names = g_new(const char *, count);
    for (size_t i = 0; i < count; i++) {
        const arrow_schema *field = top->children[i];
        NEED(field);
        g_autofree char *name = g_utf8_make_valid(field->name ? field->name : "", -1);
        TRY_AS(arrow_column_parse(field, &in->columns[i]), "column %s", name);
        schema_add_column(in->schema, name, in->columns[i].type, true);
        names[i] = in->schema->columns[i].name;
    }
    g_autoptr(GArray) links = NULL;
    TRY(mapping_link_table(in->read->mapping, names, count, &links));
    in->sources = mapping_plain_sources(in->read->mapping, links);
    return NULL;
}

static tarn_error *read_schema(intake *in) {
    g_auto(arrow_schema) top = {0};
    int failure = in->stream->get_schema(in->stream, &top);
    return failure ? stream_failure(in->stream, failure) : read_fields(in, &top);
}

static tarn_error *measure(const intake *in, const arrow_array *a, size_t *size_bytes) {
    bool fits = a->length >= 0 && a->offset >= 0 && a->children &&
                a->n_children == (int64_t)in->schema->column_count;
    for (size_t i = 0; fits && i < in->schema->column_count; i++) {
        fits = arrow_column_fits(&in->columns[i], a->children[i], a->offset + a->length);
        *size_bytes += fits ? arrow_column_size_bytes(&in->columns[i], a->children[i]) : 0;
    }
    if (!fits)
        return error_new(TARN_INVALID, "an array of the Arrow stream does not match its schema");
    if (a->null_count != 0 && a->n_buffers > 0 && a->buffers && a->buffers[0])
        return error_hint(error_new(TARN_REFUSED, "the Arrow stream marks whole rows as null"),
                          "give record batches");
    return NULL;
}

static tarn_error *gather(intake *in) {
    g_array_set_size(in->arrays, 0);
    in->rows = 0;
    for (size_t size_bytes = 0; size_bytes < job_memory_bytes(in->job) / MEMORY_SHARE;) {
        TRY(job_check(in->job));
        arrow_array next = {0};
        int failure = in->stream->get_next(in->stream, &next);
        if (failure)
            return stream_failure(in->stream, failure);
        in->has_ended = !next.release;
        if (in->has_ended)
            return NULL;
        g_array_append_val(in->arrays, next);
        TRY(measure(in, &next, &size_bytes));
        size_bytes += (in->schema->column_count + 1) * sizeof next;
        in->rows += next.length;
    }
    return NULL;
}

static tarn_error *add_with_flaws(const intake *in, builder *b, const batch *from,
                                  const arrow_findings *found, int64_t first_place) {
    const schema *s = in->read->sink->schema;
    for (size_t row = 0; row < from->count; row++) {
        builder_begin(b, CHANGE_UPSERT, first_place + (int64_t)row);
        if (found->flaws[row].why)
            builder_refuse(b, from->schema->columns[found->flaws[row].column_index].name, NULL,
                           "%s", found->flaws[row].why);
        for (size_t i = 0; i < s->column_count; i++) {
            size_t source = (size_t)in->sources[i];
            if (in->sources[i] >= 0 && batch_has(from, source, row))
                builder_value(b, i, from->schema->columns[source].type,
                              batch_get(from, source, row));
        }
        TRY(builder_end(b, NULL, 0));
    }
    return NULL;
}

static tarn_error *add_batch(const intake *in, builder *b, const arrow_array *a, int64_t first,
                             size_t count, int64_t first_place) {
    g_autoptr(batch) from = batch_new_unzeroed(in->schema, count);
    from->count = count;
    g_autofree arrow_findings *found = g_new0(arrow_findings, 1);
    for (size_t i = 0; i < in->schema->column_count; i++) {
        found->cut_count = 0;
        arrow_column_read(&in->columns[i], a->children[i], a->offset + first, from, i, found);
        job_warn_counted(in->job, found->cut_count,
                         "column %s: digits finer than a microsecond were cut",
                         in->schema->columns[i].name);
    }
    batch_zero_nulls(from);
    return found->has_flaws
               ? add_with_flaws(in, b, from, found, first_place)
               : builder_add_batch(b, g_steal_pointer(&from), in->sources, first_place);
}

// Of the gathered rows, those from `from` up to `to`.
static tarn_error *add_rows(const intake *in, builder *b, int64_t from, int64_t to) {
    int64_t before = 0;
    for (guint i = 0; i < in->arrays->len; i++) {
        const arrow_array *a = &g_array_index(in->arrays, arrow_array, i);
        int64_t end = MIN(to, before + a->length);
        for (int64_t at = MAX(from, before); at < end; at += BATCH_ROWS)
            TRY(add_batch(in, b, a, at - before, (size_t)MIN(BATCH_ROWS, end - at),
                          in->read->rows + at + 1));
        before += a->length;
    }
    return NULL;
}

static tarn_error *add_piece(void *context, size_t index) {
    const intake *in = context;
    g_autoptr(builder) b =
        builder_new(in->job, in->read->sink, in->lanes->pdata[index], &(value_syntax){0});
    TRY(builder_set_origin(b, in->read->origin));
    int64_t pieces = in->lanes->len, piece = (int64_t)index;
    TRY(add_rows(in, b, in->rows * piece / pieces, in->rows * (piece + 1) / pieces));
    return builder_finish(b);
}

// Few rows join the handler's own lane, so that many small streams do not make as many files.
static tarn_error *add_gathered(intake *in) {
    tarn_read *read = in->read;
    int64_t pieces = MIN(job_threads(in->job), in->rows / LEAST_PIECE_ROWS);
    if (pieces < 2) {
        TRY(read_open_lane(read));
        return add_rows(in, read->builder, 0, in->rows);
    }
    TRY(read_close_lane(read));
    g_ptr_array_set_size(in->lanes, 0);
    for (int64_t i = 0; i < pieces; i++)
        g_ptr_array_add(in->lanes, read->sink->open_lane(read->sink));
    return job_parallel(in->job, in->lanes->len, add_piece, in);
}

static tarn_error *take_stream(tarn_read *read, arrow_stream *stream) {
    NEED(stream);
    if (!stream->release || !stream->get_schema || !stream->get_next)
        return error_hint(error_new(TARN_INVALID, "the Arrow stream has been released"),
                          "a stream is read once, so make a new one for each call");
    g_auto(intake) in = {.read = read,
                         .job = read->call->host->job,
                         .stream = stream,
                         .schema = schema_new(),
                         .arrays = g_array_new(FALSE, FALSE, sizeof(arrow_array)),
                         .lanes = g_ptr_array_new()};
    g_array_set_clear_func(in.arrays, (GDestroyNotify)arrow_array_release);
    TRY(read_schema(&in));
    while (!in.has_ended) {
        TRY(gather(&in));
        TRY(add_gathered(&in));
        read->rows += in.rows;
    }
    return NULL;
}

static tarn_error *upsert_arrow(tarn_read *read, arrow_stream *stream) {
    NEED_SOUND(read);
    return read_note(read, take_stream(read, stream));
}

tarn_error *tarn_upsert_arrow(tarn_read *read, arrow_stream *stream) {
    tarn_error *error = upsert_arrow(read, stream);
    arrow_stream_release(stream);
    return error;
}
