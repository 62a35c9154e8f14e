#include "connectors/file/file_target.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/whole_file.h"
#include "connectors/file/file_glob.h"
#include "engine/output/rows_file.h"

#define DATASET_NAME "$(dataset)"

typedef struct {
    job *job;
    char *root_path;
    const options *write;
    output_form form;
} file_writer;

static output_form read_form(const options *write, tarn_error **faults) {
    const options *path = options_get(write, "path");
    output_form form = output_form_of_name(path->text);
    form.format = (output_format)options_choice(write, "format", NAMES(OUTPUT_FORMAT_NAMES),
                                                (int)form.format, faults);
    form.for_spreadsheet = options_boolean(write, "no_formulas", false, faults);
    tarn_error *fault = output_form_check(form, path->text, options_get(write, "format") != NULL);
    if (!fault && form.format == OUTPUT_NONE)
        fault = error_hint(error_new(TARN_INVALID, "the path does not tell the format"),
                           "end it with .csv, .jsonl, .parquet or .xlsx, or set format");
    if (!fault && form.for_spreadsheet && form.format != OUTPUT_CSV)
        fault = error_hint(error_new(TARN_INVALID, "no_formulas applies only to CSV"), "remove it");
    error_add(faults, options_place(path, fault));
    return form;
}

static char *fill_path(const char *pattern, const char *dataset_id) {
    GString *path = g_string_new(pattern);
    g_string_replace(path, DATASET_NAME, dataset_id, 0);
    return g_string_free(path, FALSE);
}

static void check_write(const options *export, const options *write, tarn_error **faults) {
    if (!options_expect(write ?: options_need(export, "write", faults), OPTIONS_MAP, faults))
        return;
    options_allow(write, NAMES("path", "format", "no_formulas"), faults);
    const options *path = options_need(write, "path", faults);
    if (!options_expect(path, OPTIONS_TEXT, faults) || path->unset_variable)
        return;
    read_form(write, faults);
    g_autofree char *rest = fill_path(path->text, "");
    if (strstr(rest, "$("))
        error_add(faults, error_hint(options_fault(path, "the path has an unknown $(name)"),
                                     "only " DATASET_NAME " is filled in"));
}

static char *name_place(const options *write, const char *dataset_id) {
    const options *path = options_get(write, "path");
    return fill_path(path->written ?: path->text, dataset_id);
}

static tarn_error *open_writer(const connector_context *context, const options *config,
                               const options *write, void **out) {
    tarn_error *faults = NULL;
    const char *root = options_text(config, "root", ".", &faults);
    output_form form = read_form(write, &faults);
    TRY(faults);
    file_writer made = {context->job, file_glob_path(context->project_folder, *root ? root : "."),
                        write, form};
    *out = g_memdup2(&made, sizeof made);
    return NULL;
}

static void close_writer(void *self) {
    g_free(((file_writer *)self)->root_path);
    g_free(self);
}

// Stays the same while the file is as it was written, from that version and in that form.
static char *stamp_of(const file_writer *w, const char *path, export_position at) {
    struct stat found = {0};
    stat(path, &found);
    return g_strdup_printf("%s %" PRId64 " %" PRId64 " %d %d %" PRId64 " %" PRId64 ".%ld",
                           at.table_id, at.version, at.created_us, (int)w->form.format,
                           w->form.for_spreadsheet, (int64_t)found.st_size,
                           (int64_t)found.st_mtim.tv_sec, found.st_mtim.tv_nsec);
}

static tarn_error *put_in_place(const char *made, const char *path) {
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return error_hint(error_new(TARN_FAILED, "%s is not a regular file", path),
                          "give the export another path");
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    g_autofree char *prefix = g_strdup_printf(".tarn-%.16s-", digest);
    TRY(file_make_folder(folder));
    g_autoptr(whole_file) f = NULL;
    TRY(whole_file_open(path, prefix, &f));
    whole_file_remove_others(f, prefix);
    TRY(descriptor_write_file(whole_file_descriptor(f), path, made));
    return whole_file_commit(f);
}

static tarn_error *send_file(void *self, const export_request *request, txn_result *result) {
    const file_writer *w = self;
    export_feed *feed = request->feed;
    g_autofree char *name = fill_path(options_get(w->write, "path")->text, feed->dataset_id);
    g_autofree char *path = file_glob_path(w->root_path, name);
    g_autofree char *before = stamp_of(w, path, feed->position);
    if (!request->full && json_says(request->note, "file", before))
        return NULL;
    g_autoptr(schema) columns = schema_new();
    for (const column *c = feed->schema->columns;
         columns->column_count < feed->schema->column_count; c++)
        schema_add_column(columns, c->name, c->type, c->nullable);
    g_autoptr(rows_file) rows = NULL;
    const char *made = NULL;
    TRY(rows_file_open(w->job, columns, w->form, &rows));
    TRY(feed->read(feed, EXPORT_ALL, NULL, rows_file_put, rows));
    TRY(rows_file_finish(rows, &made));
    if (!request->dry_run)
        TRY(put_in_place(made, path));
    g_autofree char *after = stamp_of(w, path, feed->position);
    json_set(request->note, "file", json_new_string(after));
    result->rows_read = result->inserted = rows_file_count(rows);
    result->new_version = true;
    return NULL;
}

const target_ops file_target = {check_write, name_place, open_writer, send_file, close_writer};
