// Runs and writes that a program asks for, and what it learns of them.
#include "api/api.h"
#include "api/arrow.h"
#include "codec/decode/decode.h"
#include "ops/runs/start.h"

tarn_cancellation *tarn_cancellation_new(void) {
    return g_new0(tarn_cancellation, 1);
}

void tarn_cancel(tarn_cancellation *cancellation) {
    if (cancellation)
        cancellation->is_set = true;
}

void tarn_cancellation_free(tarn_cancellation *cancellation) {
    g_free(cancellation);
}

tarn_result *result_new(const run_record *record) {
    g_autoptr(json) whole = run_record_to_json(record);
    tarn_result *result = g_new(tarn_result, 1);
    *result = (tarn_result){.run_id = g_strdup(record->run_id),
                            .id = g_strdup(record->id),
                            .status = run_status_names[record->status],
                            .rows_read = record->result.rows_read,
                            .inserted = record->result.inserted,
                            .updated = record->result.updated,
                            .deleted = record->result.deleted,
                            .rejected = record->result.rejected,
                            .version = record->result.version,
                            .new_version = record->result.new_version,
                            .json = json_to_text(whole),
                            .up_to_date = record->up_to_date};
    return result;
}

void tarn_result_free(tarn_result *result) {
    if (!result)
        return;
    g_free((char *)result->run_id);
    g_free((char *)result->id);
    g_free((char *)result->json);
    g_free(result);
}

tarn_log_level log_level_to_public(log_level level) {
    return level == LOG_ERROR     ? TARN_LOG_ERROR
           : level == LOG_WARNING ? TARN_LOG_WARNING
                                  : TARN_LOG_INFO;
}

static void pass_log(void *context, G_GNUC_UNUSED const run_record *run, log_level level,
                     const char *line) {
    const tarn_run_options *given = context;
    given->on_log(given->context, log_level_to_public(level), line);
}

// Never NULL, and with its result cleared.
static const tarn_run_options *prepare_options(const tarn_run_options *given) {
    static const tarn_run_options usual = {0};
    if (given && given->result)
        *given->result = NULL;
    return given ? given : &usual;
}

// Runs the definition `id`, or with `rows` writes to the dataset `id`.
static tarn_error *perform(tarn_project *owner, const char *id, const code *rows, write_mode mode,
                           const tarn_run_options *given) {
    workspace_settings settings = {.cancelled =
                                       given->cancellation ? &given->cancellation->is_set : NULL,
                                   .context = (void *)given,
                                   .on_log = given->on_log ? pass_log : NULL};
    g_auto(api_call) v = {0};
    TRY(api_call_open(owner, settings, &v));
    run_options asked = {.full = given->full,
                         .force = given->force,
                         .allow_shrink = given->allow_shrink,
                         .dry_run = given->dry_run,
                         .range = {given->from, given->to},
                         .table = given->table,
                         .expects_version = given->expect_version != NULL,
                         .expected_version = given->expect_version ? *given->expect_version : 0};
    g_autoptr(run_record) record = NULL;
    TRY(rows ? ops_write(v.ops, &(write_request){id, mode, .handler = rows}, &asked, &record)
             : ops_run(v.ops, id, &asked, &record));
    if (given->result)
        *given->result = result_new(record);
    TRY_AS(error_copy(record->error), "%s", record->id);
    return NULL;
}

tarn_error *tarn_run(tarn_project *owner, const char *id, const tarn_run_options *given) {
    given = prepare_options(given);
    NEED(owner);
    NEED(id);
    KNOW_FIELDS(given);
    return perform(owner, id, NULL, MODE_SNAPSHOT, given);
}

static tarn_error *write_rows(tarn_project *owner, const char *dataset, tarn_mode mode,
                              const code *rows, const tarn_run_options *given) {
    given = prepare_options(given);
    NEED(owner);
    NEED(dataset);
    KNOW_FIELDS(given);
    TRY(mode_check(mode));
    if (given->full || given->allow_shrink || given->table || given->from || given->to)
        return error_hint(
            error_new(TARN_INVALID, "full, allow_shrink, table, from and to do not fit a write"),
            "to replace all rows, write with TARN_SNAPSHOT");
    return perform(owner, dataset, rows, (write_mode)mode, given);
}

tarn_error *tarn_write(tarn_project *owner, const char *dataset, tarn_mode mode,
                       tarn_handler handler, void *client, const tarn_run_options *given) {
    given = prepare_options(given);
    NEED(handler);
    handler_code rows = handler_code_new(owner, handler, client);
    return write_rows(owner, dataset, mode, &rows.code, given);
}

static tarn_error *take_text(void *context, char *bytes, size_t capacity, size_t *size) {
    const char **left = context;
    *size = strnlen(*left, capacity);
    memcpy(bytes, *left, *size);
    *left += *size;
    return NULL;
}

static tarn_error *produce_lines(G_GNUC_UNUSED const code *self, const code_call *call,
                                 batch_sink *sink) {
    const char *left = call->client;
    return decode_pipe(&(pipe_input){.job = call->host->job,
                                     .name = "lines",
                                     .exact_numbers = true,
                                     .fd = -1,
                                     .read = take_text,
                                     .context = &left},
                       sink);
}

tarn_error *tarn_write_json(tarn_project *owner, const char *dataset, tarn_mode mode,
                            const char *lines, const tarn_run_options *given) {
    given = prepare_options(given);
    NEED(lines);
    return write_rows(owner, dataset, mode, &(code){(char *)lines, produce_lines}, given);
}

static tarn_error *give_stream(void *stream, tarn_read *read) {
    return tarn_upsert_arrow(read, stream);
}

tarn_error *tarn_write_arrow(tarn_project *owner, const char *dataset, tarn_mode mode,
                             struct ArrowArrayStream *stream, const tarn_run_options *given) {
    given = prepare_options(given);
    NEED(stream);
    tarn_error *error = tarn_write(owner, dataset, mode, give_stream, stream, given);
    arrow_stream_release(stream);
    return error;
}
