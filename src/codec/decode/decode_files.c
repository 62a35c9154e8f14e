// Decodes files in parallel. A lane is one thread's ordered share of the rows; a piece is the part
// of one file that falls to one lane.
//
// The files are laid end to end and cut into lanes of about equal work. An uncompressed CSV or JSON
// Lines file may be cut anywhere: a row belongs to the piece in which it starts.
#include <inttypes.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "codec/csv/csv.h"
#include "codec/decode/table_reader.h"
#include "codec/json/json_decode.h"
#include "codec/typed/typed_rows.h"

// About 100,000 ordinary rows, below which a lane's own data file is not worth having.
#define LEAST_LANE_BYTES (16 * MIB)
// How much more a compressed file is taken to hold than its size.
#define COMPRESSION_RATIO 4
// Past any byte-order mark, so that the first line starts in the first piece.
#define FIRST_CUT_OFFSET 4
// How far before a piece the search for the end of a CSV record begins.
#define LOOK_BACK_BYTES ((int64_t)(128 * 1024))

typedef struct {
    const input_file *file;
    file_kind kind;
    GMutex seeking;   // Held while it is surveyed, and while looking for where its pieces start.
    bool is_surveyed; // Then the dialect of `kind` is settled, and so is `syntax`.
    value_syntax syntax;
} planned_file;

typedef struct {
    planned_file *file;
    int64_t from, to;
    int64_t start; // Of its first CSV record, or 0 while that is unknown.
    origin *origin;
    int64_t lines; // The line ends that it passed, or -1 where it has no lines.
} piece;

typedef struct {
    batch_lane *lane;
    size_t first, count; // Of its pieces.
    bool finished;
    bool skipped_for_lack, saw_tested_field; // As its mapped_row has them.
    const piece *blamed;                     // Where the error lies, if in the input.
} lane_work;

typedef struct {
    const file_input *input;
    batch_sink *sink;
    planned_file *files;
    GArray *pieces; // Of piece.
    GArray *lanes;  // Of lane_work.
} decoding;

static void decoding_clear(decoding *d) {
    for (guint i = 0; i < d->pieces->len; i++)
        origin_unref(g_array_index(d->pieces, piece, i).origin);
    for (size_t i = 0; i < d->input->file_count; i++)
        g_mutex_clear(&d->files[i].seeking);
    g_array_unref(d->pieces);
    g_array_unref(d->lanes);
    g_free(d->files);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(decoding, decoding_clear)

static tarn_error *plan_file(const read_plan *plan, planned_file *f) {
    TRY(read_plan_inspect(plan, f->file, &f->kind));
    return read_plan_check_format(plan, f->kind.format);
}

static int64_t work_of(const planned_file *f) {
    return f->kind.decompress || f->kind.format >= FILE_PARQUET ? f->kind.size * COMPRESSION_RATIO
                                                                : f->kind.size;
}

static int64_t choose_lane_bytes(const decoding *d) {
    if (d->input->piece_bytes)
        return (int64_t)d->input->piece_bytes;
    int64_t total = 0;
    for (size_t i = 0; i < d->input->file_count; i++)
        total += work_of(&d->files[i]);
    int64_t lanes = CLAMP(total / (int64_t)LEAST_LANE_BYTES, 1, job_threads(d->input->job));
    return total / lanes + 1;
}

static void add_piece(decoding *d, planned_file *f, int64_t from, int64_t to) {
    bool counts_rows = f->kind.format == FILE_JSON || f->kind.format == FILE_PARQUET;
    piece p = {.file = f, .from = from, .to = to, .origin = origin_new(f->file->name, counts_rows)};
    g_array_append_val(d->pieces, p);
    g_array_index(d->lanes, lane_work, d->lanes->len - 1).count++;
}

static void plan_lanes(decoding *d) {
    int64_t lane_bytes = choose_lane_bytes(d), room = 0;
    for (planned_file *f = d->files; f < d->files + d->input->file_count; f++) {
        bool may_be_cut = (f->kind.format == FILE_CSV || f->kind.format == FILE_JSON_LINES) &&
                          !f->kind.decompress && !d->input->plan->encoding;
        for (int64_t from = 0, to = 0; to != TO_THE_END; from = to) {
            if (room <= 0) {
                lane_work lane = {.lane = d->sink->open_lane(d->sink), .first = d->pieces->len};
                g_array_append_val(d->lanes, lane);
                room = lane_bytes;
            }
            to = MAX(from + room, FIRST_CUT_OFFSET);
            if (!may_be_cut || to >= f->kind.size)
                to = TO_THE_END;
            add_piece(d, f, from, to);
            room -= work_of(f) - from;
        }
    }
}

static tarn_error *open_window(const file_input *in, const planned_file *f, int64_t offset,
                               window **out) {
    return read_plan_open(in->plan, in->job, f->file->path, &f->kind, offset, in->buffer_bytes,
                          out);
}

static tarn_error *survey_once(const table_file *table, planned_file *f, mapped_row *row) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&f->seeking);
    if (!f->is_surveyed) {
        csv_dialect dialect;
        TRY(table_sniff(table, &dialect, &f->syntax));
        f->kind.dialect = dialect;
        f->is_surveyed = true;
    }
    builder_set_syntax(row->builder, &f->syntax);
    return NULL;
}

// Leaves `*out` NULL unless the text just before the piece shows where its records end.
static tarn_error *open_near_start(const file_input *in, const piece *p, int64_t header_end,
                                   window **out) {
    if (p->from <= header_end)
        return NULL;
    g_autoptr(window) w = NULL;
    bool found = false;
    TRY(open_window(in, p->file, MAX(p->from - LOOK_BACK_BYTES, (header_end + p->from) / 2), &w));
    TRY(csv_find_record_end(w, &p->file->kind.dialect, p->from, &found));
    *out = found ? g_steal_pointer(&w) : NULL;
    return NULL;
}

// Finds where `p` starts, if need be by going on from the nearest piece that knows its own start.
static tarn_error *find_csv_start(const file_input *in, piece *p, int64_t header_end) {
    g_autoptr(window) w = NULL;
    TRY(open_near_start(in, p, header_end, &w));
    piece *known = w ? p - 1 : p;
    while (!w && known->from > 0 && !known->start)
        known--;
    if (!w)
        TRY(open_window(in, p->file, known->start ? known->start : header_end, &w));
    while (known++ < p) {
        TRY(csv_seek(w, &p->file->kind.dialect, known->from));
        known->start = window_offset(w);
    }
    return NULL;
}

static tarn_error *decode_csv(const file_input *in, piece *p, mapped_row *row, window **w) {
    const csv_dialect *dialect = &p->file->kind.dialect;
    g_autoptr(csv_header) header = NULL;
    table_file table = {in->job,
                        in->plan,
                        p->file->file->path,
                        p->file->file->name,
                        &p->file->kind,
                        .buffer_bytes = in->buffer_bytes};
    TRY(survey_once(&table, p->file, row));
    TRY(open_window(in, p->file, 0, w));
    TRY(csv_read_header(*w, dialect, row->mapping, &header));
    if (p->from > 0) {
        int64_t header_end = window_offset(*w);
        g_clear_pointer(w, window_free);
        g_mutex_lock(&p->file->seeking);
        tarn_error *error = find_csv_start(in, p, header_end);
        g_mutex_unlock(&p->file->seeking);
        TRY(error);
        TRY(open_window(in, p->file, p->start, w));
    }
    return csv_decode(*w, p->to, dialect, header, row);
}

static tarn_error *decode_json_lines(const file_input *in, const piece *p, mapped_row *row,
                                     window **w) {
    TRY(open_window(in, p->file, MAX(p->from - 1, 0), w));
    if (p->from > 0)
        TRY(json_lines_seek(*w, p->to));
    return json_lines_decode(*w, p->to, row);
}

static tarn_error *decode_parquet(const file_input *in, const char *path, mapped_row *row) {
    void *reader = NULL;
    TRY(in->parquet->open(in->parquet->context, path, &reader));
    tarn_error *error =
        typed_decode(in->job, in->parquet, reader, in->plan->dialect.null_values, row);
    in->parquet->close(reader);
    return error;
}

static tarn_error *decode_workbook(const file_input *in, planned_file *f, const char *path,
                                   mapped_row *row) {
    g_autoptr(xlsx_book) book = NULL;
    TRY(xlsx_book_open(in->job, path, f->kind.unpack_limit_bytes, &book));
    const GPtrArray *sheets = xlsx_book_shown_sheets(book);
    const char *sheet = in->plan->sheet ? in->plan->sheet : sheets->pdata[0];
    g_autofree char *shown = text_excerpt(sheet, strlen(sheet));
    if (!in->plan->sheet && sheets->len > 1)
        job_warn(in->job, "%s: only the first of %u sheets is read, %s; set sheet to choose one",
                 f->file->name, sheets->len, shown);
    table_file table = {in->job, in->plan, path, f->file->name, &f->kind, book, sheet, 0};
    TRY_AS(survey_once(&table, f, row), "sheet %s", shown);
    g_autoptr(table_reader) reader = NULL;
    TRY(table_reader_open(&table, &f->kind.dialect, &reader));
    tarn_error *error = sheet_decode(&table, reader, row);
    return error && mapped_row_blames_input(row, in->job) ? error_wrap(error, "sheet %s", shown)
                                                          : error;
}

static tarn_error *decode_unpacked(const file_input *in, planned_file *f, mapped_row *row) {
    g_autofree char *unpacked = NULL;
    TRY(file_kind_unpack(&f->kind, in->job, f->file->path, &unpacked));
    const char *path = unpacked ? unpacked : f->file->path;
    TRY(f->kind.format == FILE_XLSX ? decode_workbook(in, f, path, row)
                                    : decode_parquet(in, path, row));
    return unpacked ? file_remove_tree(unpacked) : NULL;
}

// Leaves in `*w` the window, if any, at the place where it stopped.
static tarn_error *decode_format(const file_input *in, piece *p, mapped_row *row, window **w) {
    switch (p->file->kind.format) {
    case FILE_CSV:
        return decode_csv(in, p, row, w);
    case FILE_JSON_LINES:
        return decode_json_lines(in, p, row, w);
    case FILE_JSON:
        TRY(open_window(in, p->file, 0, w));
        return json_document_decode(*w, in->plan->rows, row);
    default:
        return decode_unpacked(in, p->file, row);
    }
}

static tarn_error *decode_piece(const file_input *in, lane_work *lane, piece *p, mapped_row *row) {
    TRY(builder_set_origin(row->builder, p->origin));
    builder_set_syntax(row->builder, &in->plan->syntax);
    g_autofree char *base =
        g_path_get_basename(p->file->file->original_path ?: p->file->file->path);
    g_autofree char *name = g_utf8_make_valid(base, -1);
    row->file_name =
        (field_value){.data = name, .size = (uint32_t)strlen(name), .kind = VALUE_QUOTED_CELL};
    g_autoptr(window) w = NULL;
    tarn_error *error = decode_format(in, p, row, &w);
    p->lines = w ? w->lines : -1;
    if (error && mapped_row_blames_input(row, in->job))
        lane->blamed = p;
    return error;
}

static tarn_error *decode_lane(void *context, size_t index) {
    decoding *d = context;
    const read_plan *plan = d->input->plan;
    lane_work *lane = &g_array_index(d->lanes, lane_work, index);
    g_autoptr(builder) b = builder_new(d->input->job, d->sink, lane->lane, &plan->syntax);
    g_autoptr(mapped_row) row = mapped_row_new(plan->mapping, b);
    for (size_t i = lane->first; i < lane->first + lane->count; i++)
        TRY(decode_piece(d->input, lane, &g_array_index(d->pieces, piece, i), row));
    TRY(builder_finish(b));
    lane->finished = true;
    lane->skipped_for_lack = row->skipped_for_lack;
    lane->saw_tested_field = row->saw_tested_field;
    return NULL;
}

// JSON has no header in which to miss a misspelt field.
static void warn_if_no_row_was_tested(const decoding *d) {
    bool skipped = false;
    for (guint i = 0; i < d->lanes->len; i++) {
        const lane_work *lane = &g_array_index(d->lanes, lane_work, i);
        if (lane->saw_tested_field)
            return;
        skipped |= lane->skipped_for_lack;
    }
    const mapping *m = d->input->plan->mapping;
    if (skipped)
        job_warn(d->input->job, "only_when skipped every row, as none has the field %s",
                 mapping_field(m, m->only_when.field)->path);
}

static void set_bases(decoding *d) {
    for (guint i = 1; i < d->pieces->len; i++) {
        const piece *p = &g_array_index(d->pieces, piece, i), *before = p - 1;
        if (p->from > 0)
            p->origin->base = before->origin->base + before->lines;
    }
}

// The error is that of the first lane that did not finish.
static tarn_error *place_error(const decoding *d, tarn_error *error) {
    const lane_work *lane = &g_array_index(d->lanes, lane_work, 0);
    while (lane->finished)
        lane++;
    const piece *p = lane->blamed;
    if (!p)
        return error;
    if (p->lines < 0)
        return error_wrap(error, "%s", p->origin->name);
    return error_wrap(error, "%s:%" PRId64, p->origin->name, p->origin->base + p->lines + 1);
}

tarn_error *decode_files(const file_input *input, batch_sink *sink) {
    g_auto(decoding) d = {.input = input,
                          .sink = sink,
                          .files = g_new0(planned_file, input->file_count),
                          .pieces = g_array_new(FALSE, FALSE, sizeof(piece)),
                          .lanes = g_array_new(FALSE, FALSE, sizeof(lane_work))};
    for (size_t i = 0; i < input->file_count; i++) {
        d.files[i].file = &input->files[i];
        g_mutex_init(&d.files[i].seeking);
    }
    for (size_t i = 0; i < input->file_count; i++)
        TRY_AS(plan_file(input->plan, &d.files[i]), "%s", input->files[i].name);
    plan_lanes(&d);
    tarn_error *error = job_parallel(input->job, d.lanes->len, decode_lane, &d);
    set_bases(&d);
    if (!error)
        warn_if_no_row_was_tested(&d);
    return error ? place_error(&d, error) : NULL;
}
