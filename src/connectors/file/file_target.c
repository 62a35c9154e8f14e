#include "connectors/file/file_target.h"

#include <inttypes.h>

#include "connectors/file/place/place.h"
#include "engine/output/rows_file.h"

#define DATASET_NAME "$(dataset)"

typedef struct {
    file_place *place;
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
    output_form form = read_form(write, &faults);
    TRY(faults);
    g_autoptr(file_place) p = NULL;
    TRY(place_open(context, config, &p));
    if (!p->ops->put)
        return error_hint(error_new(TARN_INVALID, "an export cannot write to a web server"),
                          "give it a connector whose root is a folder, s3:// or sftp://");
    file_writer made = {g_steal_pointer(&p), write, form};
    *out = g_memdup2(&made, sizeof made);
    return NULL;
}

static void close_writer(void *self) {
    place_close(((file_writer *)self)->place);
    g_free(self);
}

// Stays the same while the file is as it was written, from that version and in that form.
static tarn_error *stamp_of(const file_writer *w, const char *name, export_position at,
                            char **out) {
    g_autofree char *file = NULL;
    TRY(w->place->ops->stamp_written(w->place, name, &file));
    *out = g_strdup_printf("%s %" PRId64 " %" PRId64 " %d %d %s", at.table_id, at.version,
                           at.created_us, (int)w->form.format, w->form.for_spreadsheet, file);
    return NULL;
}

static tarn_error *send_file(void *self, const export_request *request, txn_result *result) {
    const file_writer *w = self;
    export_feed *feed = request->feed;
    g_autofree char *name = fill_path(options_get(w->write, "path")->text, feed->dataset_id);
    g_autofree char *before = NULL, *after = NULL;
    TRY(place_check_name(w->place, name));
    TRY(stamp_of(w, name, feed->position, &before));
    if (!request->full && json_says(request->note, "file", before))
        return NULL;
    g_autoptr(schema) columns = schema_new();
    for (const column *c = feed->schema->columns;
         columns->column_count < feed->schema->column_count; c++)
        schema_add_column(columns, c->name, c->type, c->nullable);
    g_autoptr(rows_file) rows = NULL;
    const char *made = NULL;
    TRY(rows_file_open(w->place->job, columns, w->form, &rows));
    TRY(feed->read(feed, EXPORT_ALL, NULL, rows_file_put, rows));
    TRY(rows_file_finish(rows, &made));
    if (!request->dry_run)
        TRY(w->place->ops->put(w->place, name, made));
    TRY(stamp_of(w, name, feed->position, &after));
    json_set(request->note, "file", json_new_string(after));
    result->rows_read = result->inserted = rows_file_count(rows);
    result->new_version = true;
    return NULL;
}

const target_ops file_target = {check_write, name_place, open_writer, send_file, close_writer};
