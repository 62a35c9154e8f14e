// Calls a program's handler, and gives it its context and its checkpoint.
#include "api/read.h"

tarn_error *read_note(tarn_read *read, tarn_error *error) {
    if (!read->failure)
        read->failure = error_copy(error);
    return error;
}

tarn_error *read_open_lane(tarn_read *read) {
    if (read->builder)
        return NULL;
    read->builder = builder_new(read->call->host->job, read->sink,
                                read->sink->open_lane(read->sink), &(value_syntax){0});
    read->row = mapped_row_new(read->mapping, read->builder);
    return builder_set_origin(read->builder, read->origin);
}

tarn_error *read_close_lane(tarn_read *read) {
    g_clear_pointer(&read->row, mapped_row_free);
    g_autoptr(builder) b = g_steal_pointer(&read->builder);
    return b ? builder_finish(b) : NULL;
}

static void read_clear(tarn_read *read) {
    mapped_row_free(read->row);
    builder_free(read->builder);
    mapping_free(read->mapping);
    origin_unref(read->origin);
    json_free(read->position);
    error_free(read->failure);
    g_free(read->options_text);
    g_free(read->config_text);
    g_free(read->inputs_text);
    g_free(read->found_text);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tarn_read, read_clear)

static const json *found_position(const tarn_read *read) {
    return read && read->call->checkpoint ? read->call->checkpoint->value : NULL;
}

static char *text_of_options(const options *written) {
    g_autoptr(json) tree = written ? options_to_json(written) : NULL;
    return tree ? json_to_text(tree) : NULL;
}

static void describe_call(tarn_read *read, tarn_project *owner) {
    const code_call *call = read->call;
    read->options_text = text_of_options(call->read);
    read->config_text = text_of_options(call->config);
    read->inputs_text = call->input_facts ? json_to_text(call->input_facts) : NULL;
    read->found_text = found_position(read) ? json_to_text(found_position(read)) : NULL;
    const oauth_connection *account = call->host->connection;
    if (account)
        read->connection = (tarn_connection){account->id, account->slot, account->account_id,
                                             account->account_name};
    read->context = (tarn_context){.project = owner,
                                   .project_id = call->host->project_id,
                                   .id = call->id,
                                   .run_id = call->run_id,
                                   .pipeline_id = call->pipeline_id,
                                   .read = read->options_text,
                                   .full = call->full,
                                   .connection = account ? &read->connection : NULL,
                                   .config = read->config_text,
                                   .inputs = read->inputs_text,
                                   .from = call->range.from,
                                   .to = call->range.to};
}

static tarn_error *finish(tarn_read *read) {
    TRY(tarn_check_cancelled(read));
    TRY(read_close_lane(read));
    if (read->call->must_complete && !read->is_complete)
        return error_hint(error_new(TARN_FAILED, "in a full run the handler must vouch that it "
                                                 "read everything, and it did not"),
                          "have it call tarn_complete() after a complete read");
    return read->position ? checkpoint_set(read->call->checkpoint, read->position) : NULL;
}

static tarn_error *produce(const code *self, const code_call *call, batch_sink *sink) {
    const handler_code *attached = (const handler_code *)self;
    tarn_error *faults = NULL;
    g_auto(tarn_read) read = {.call = call,
                              .sink = sink,
                              .origin = origin_new("handler", true),
                              .mapping = mapping_new(NULL, sink->schema, sink->mode, &faults)};
    TRY(faults);
    describe_call(&read, attached->owner);
    TRY(tarn_check_cancelled(&read));
    g_autoptr(tarn_error) returned = attached->handler(call->client, &read);
    TRY(g_steal_pointer(&read.failure));
    TRY(g_steal_pointer(&returned));
    return finish(&read);
}

handler_code handler_code_new(tarn_project *owner, tarn_handler handler, void *client) {
    return (handler_code){{client, handler ? produce : NULL}, handler, owner};
}

const tarn_context *tarn_context_of(const tarn_read *read) {
    return read ? &read->context : NULL;
}

tarn_error *tarn_access_token(tarn_read *read, const char *rejected, char **out) {
    NEED_OUT(out);
    NEED(read);
    oauth_connection *account = read->call->host->connection;
    if (!account)
        return error_hint(error_new(TARN_INVALID, "this read has no connection"),
                          "only a sync whose connector uses OAuth has one");
    g_autoptr(oauth_token) token = NULL;
    TRY(account->token(account, rejected, &token));
    *out = g_strdup(token->access_token);
    return NULL;
}

tarn_error *tarn_check_cancelled(const tarn_read *read) {
    NEED(read);
    return job_check(read->call->host->job);
}

void tarn_log(tarn_read *read, tarn_log_level level, const char *line) {
    if (!read || !line)
        return;
    g_autofree char *valid = g_utf8_make_valid(line, -1);
    if (level == TARN_LOG_WARNING)
        job_warn(read->call->host->job, "%s", valid);
    else
        job_log(read->call->host->job, level == TARN_LOG_ERROR ? LOG_ERROR : LOG_INFO, "%s", valid);
}

void tarn_complete(tarn_read *read) {
    if (read)
        read->is_complete = true;
}

const char *tarn_checkpoint_string(const tarn_read *read, const char *field) {
    return field ? json_text_at(found_position(read), field) : NULL;
}

int64_t tarn_checkpoint_int64(const tarn_read *read, const char *field, int64_t fallback) {
    return field ? json_int(json_get(found_position(read), field), fallback) : fallback;
}

const char *tarn_checkpoint_json(const tarn_read *read) {
    return read ? read->found_text : NULL;
}

static tarn_error *need_checkpoint(const tarn_read *read) {
    if (read->call->checkpoint)
        return NULL;
    return error_new(TARN_INVALID, "only a sync has a checkpoint");
}

// Takes `given`.
static tarn_error *set_field(tarn_read *read, const char *field, json *given) {
    g_autoptr(json) taken = given;
    NEED(field);
    TRY(need_checkpoint(read));
    const char *text = json_text(taken);
    if (!g_utf8_validate(field, -1, NULL) || (text && !g_utf8_validate(text, -1, NULL)))
        return error_hint(error_new(TARN_REFUSED, "the checkpoint is not UTF-8"),
                          "encode other bytes, for instance as base64");
    if (!read->position)
        read->position = json_copy(found_position(read));
    if (json_kind_of(read->position) != JSON_OBJECT) {
        json_free(read->position);
        read->position = json_new_object();
    }
    json_set(read->position, field, g_steal_pointer(&taken));
    return NULL;
}

tarn_error *tarn_set_checkpoint_string(tarn_read *read, const char *field, const char *text) {
    NEED_SOUND(read);
    return read_note(read, set_field(read, field, json_new_string(text)));
}

tarn_error *tarn_set_checkpoint_int64(tarn_read *read, const char *field, int64_t number) {
    NEED_SOUND(read);
    return read_note(read, set_field(read, field, json_new_int(number)));
}

static tarn_error *set_position(tarn_read *read, const char *text) {
    NEED(text);
    TRY(need_checkpoint(read));
    g_clear_pointer(&read->position, json_free);
    TRY_AS(json_parse(text, strlen(text), &read->position), "the checkpoint");
    return NULL;
}

tarn_error *tarn_set_checkpoint_json(tarn_read *read, const char *text) {
    NEED_SOUND(read);
    return read_note(read, set_position(read, text));
}
