#include "engine/output/rows_file.h"

#include <unistd.h>
#include <zlib.h>

#include "base/options.h"
#include "codec/print/encode.h"
#include "codec/print/sheet.h"
#include "engine/parquet/parquet.h"

struct rows_file {
    job *job;
    schema *schema;
    output_form form;
    char *path, *book_path; // A workbook's sheet is written to the first.
    int64_t count;
    engine *engine;
    parquet_writer *parquet;
    gzFile stream; // For the other formats.
    GString *text;
};

static char *suffix_of(const char *name) {
    g_autofree char *lower = g_ascii_strdown(name, -1);
    if (g_str_has_suffix(lower, ".gz"))
        *strrchr(lower, '.') = '\0';
    return g_strdup(strrchr(lower, '.') ? strrchr(lower, '.') + 1 : "");
}

output_form output_form_of_name(const char *name) {
    static const char *const suffixes[] = {OUTPUT_FORMAT_NAMES};
    g_autofree char *suffix = suffix_of(name);
    output_form form = {g_str_equal(suffix, "ndjson") ? OUTPUT_JSONL : OUTPUT_NONE,
                        .is_gzipped = g_ascii_strcasecmp(strrchr(name, '.') ?: "", ".gz") == 0};
    for (output_format each = 0; each < OUTPUT_NONE; each++)
        if (g_str_equal(suffix, suffixes[each]))
            form.format = each;
    return form;
}

tarn_error *output_form_check(output_form form, const char *name, bool is_given) {
    g_autofree char *suffix = suffix_of(name);
    const char *const *binary = NAMES("xlsm", "xls", "ods", "zst", "zip", "bz2", "xz", "lz4",
                                      "arrow", "feather", "avro", "orc", "db", "sqlite", "duckdb");
    const char *const *text = NAMES("json", "tsv", "xml", "html", "yaml", "sql");
    if (form.is_gzipped && form.format != OUTPUT_CSV && form.format != OUTPUT_JSONL)
        return error_hint(error_new(TARN_INVALID, "cannot write a .gz file of that format"),
                          "name it .csv.gz or .jsonl.gz");
    if (g_str_equal(suffix, "xlsx") && form.format != OUTPUT_XLSX)
        return error_hint(error_new(TARN_INVALID, "cannot write a .xlsx file in another format"),
                          "leave the format out");
    if (!g_strv_contains(binary, suffix) && (is_given || !g_strv_contains(text, suffix)))
        return NULL;
    return error_hint(error_new(TARN_INVALID, "cannot write a .%s file", suffix),
                      "name it .csv, .jsonl, .parquet or .xlsx; the first two may add .gz");
}

static tarn_error *write_text(rows_file *f) {
    if (gzfwrite(f->text->str, 1, f->text->len, f->stream) != f->text->len)
        return error_from_errno("cannot write %s", f->path);
    g_string_truncate(f->text, 0);
    return NULL;
}

static tarn_error *open_text(rows_file *f) {
    f->stream = gzopen(f->path, f->form.is_gzipped ? "we" : "weT"); // T leaves it as it is.
    if (!f->stream)
        return error_from_errno("cannot write %s", f->path);
    if (f->form.format == OUTPUT_CSV)
        encode_csv_header(f->text, f->schema, f->form.for_spreadsheet);
    if (f->form.format == OUTPUT_XLSX)
        sheet_begin(f->text, f->schema);
    return NULL;
}

tarn_error *rows_file_open(job *j, const schema *s, output_form form, rows_file **out) {
    g_autoptr(rows_file) f = g_new(rows_file, 1);
    *f = (rows_file){j, schema_ref(s), form, .engine = engine_new(j), .text = g_string_new(NULL)};
    TRY(job_scratch_path(j, ".rows", &f->path));
    TRY(form.format == OUTPUT_PARQUET ? parquet_writer_open(f->engine, s, f->path, &f->parquet)
                                      : open_text(f));
    *out = g_steal_pointer(&f);
    return NULL;
}

tarn_error *rows_file_put(void *self, batch *taken) {
    rows_file *f = self;
    g_autoptr(batch) b = taken;
    TRY(job_check(f->job));
    int64_t before = f->count;
    f->count += (int64_t)b->count;
    if (f->parquet)
        return parquet_writer_put(f->parquet, g_steal_pointer(&b));
    batch renamed = *b;
    renamed.schema = f->schema;
    if (f->form.format == OUTPUT_XLSX)
        TRY(sheet_add(f->job, f->text, &renamed, before));
    else if (f->form.format == OUTPUT_CSV)
        encode_csv(f->job, f->text, &renamed, f->form.for_spreadsheet);
    else
        encode_jsonl(f->text, &renamed);
    return write_text(f);
}

tarn_error *rows_file_finish(rows_file *f, const char **path) {
    *path = f->path;
    if (f->parquet)
        return parquet_writer_close(f->parquet);
    if (f->form.format == OUTPUT_XLSX)
        sheet_end(f->text);
    TRY(write_text(f));
    if (gzclose(g_steal_pointer(&f->stream)) != Z_OK)
        return error_from_errno("cannot write %s", f->path);
    if (f->form.format != OUTPUT_XLSX)
        return NULL;
    TRY(job_scratch_path(f->job, ".xlsx", &f->book_path));
    *path = f->book_path;
    return sheet_pack(f->job, f->path, f->book_path);
}

int64_t rows_file_count(const rows_file *f) {
    return f->count;
}

static void remove_file(char *path) {
    if (path)
        unlink(path);
    g_free(path);
}

void rows_file_free(rows_file *f) {
    if (!f)
        return;
    g_clear_pointer(&f->stream, gzclose);
    parquet_writer_free(f->parquet);
    engine_free(f->engine);
    remove_file(f->path);
    remove_file(f->book_path);
    g_string_free(f->text, TRUE);
    schema_unref(f->schema);
    g_free(f);
}
