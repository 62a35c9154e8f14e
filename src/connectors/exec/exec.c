#include "connectors/exec/exec.h"

#include <string.h>

#include "connectors/common/program.h"
#include "connectors/http/auth.h"

typedef struct {
    connector_context host;
    const options *config;
    char **command;
} exec;

static void check_env(const options *env, tarn_error **faults) {
    if (env->kind != OPTIONS_MAP) {
        error_add(faults, error_hint(options_fault(env, "env must map names to values"),
                                     "write env: {NAME: value}"));
        return;
    }
    for (size_t i = 0; i < env->count; i++) {
        const char *name = env->items[i]->key;
        if (!*name || strchr(name, '='))
            error_add(faults, options_fault(env->items[i],
                                            "a variable's name cannot be empty or hold \"=\""));
        options_text(env, name, NULL, faults);
    }
}

static void exec_check_config(const options *config, tarn_error **faults) {
    options_allow(config, NAMES("type", PROGRAM_KEYS, "config", "env", "auth"), faults);
    auth credentials = auth_read(config, faults);
    if (credentials.type != AUTH_NONE && credentials.type != AUTH_OAUTH)
        error_add(faults, error_hint(options_fault(credentials.definition,
                                                   "a program's auth can only be oauth"),
                                     "hand it other credentials through env"));
    program_check_config(config, faults);
    const options *env = options_get(config, "env");
    if (env)
        check_env(env, faults);
}

// Whatever stands in `read` is the program's own affair.
static void exec_check_read(G_GNUC_UNUSED const options *sync, G_GNUC_UNUSED const options *read,
                            G_GNUC_UNUSED const schema *into, G_GNUC_UNUSED write_mode mode,
                            G_GNUC_UNUSED tarn_error **faults) {
}

static bool exec_reads_range(G_GNUC_UNUSED const options *read, G_GNUC_UNUSED write_mode mode) {
    return true;
}

static tarn_error *exec_open(const connector_context *context, const options *config, void **out) {
    tarn_error *faults = NULL;
    g_auto(GStrv) command = options_texts(config, "command", &faults);
    TRY(faults);
    exec *e = g_new(exec, 1);
    *e = (exec){.host = *context, .config = config, .command = g_steal_pointer(&command)};
    *out = e;
    return NULL;
}

static json *free_form(const options *node) {
    return node ? options_to_json(node) : json_new_object();
}

static json *describe_connection(const oauth_connection *c, const oauth_token *token) {
    json *object = json_new_object();
    json_add(object, "id", json_new_string(c->id));
    json_add(object, "slot", json_new_string(c->slot));
    json *account = json_add(object, "account", json_new_object());
    json_add(account, "id", json_new_string(c->account_id));
    json_add(account, "name", json_new_string(c->account_name));
    json_add(object, "access_token", json_new_string(token->access_token));
    if (token->instance_url)
        json_add(object, "instance_url", json_new_string(token->instance_url));
    return object;
}

static tarn_error *exec_read(void *self, const read_request *request, batch_sink *sink) {
    const exec *e = self;
    g_autoptr(json) context = json_new_object();
    json_add(context, "sync_id", json_new_string(request->sync_id));
    json_add(context, "run_id", json_new_string(request->run_id));
    json_add(context, "config", free_form(options_get(e->config, "config")));
    json_add(context, "read", free_form(request->read));
    json_add(context, "full", json_new_boolean(request->full));
    json_add(context, "from", json_new_string(request->range.from));
    json_add(context, "to", json_new_string(request->range.to));
    if (request->checkpoint->type.any || request->checkpoint->type.fields)
        json_add(context, "checkpoint", json_copy(request->checkpoint->value));
    g_autoptr(oauth_token) token = NULL;
    if (e->host.connection) {
        TRY(e->host.connection->token(e->host.connection, NULL, &token));
        json_add(context, "connection", describe_connection(e->host.connection, token));
    }

    program p = {
        .host = &e->host,
        .command = (const char *const *)e->command,
        .env = options_get(e->config, "env"),
        .definitions = {e->config, request->read},
        .token = token ? token->access_token : NULL,
        .context = context,
        .checkpoint = request->checkpoint,
        .read_timeout_us = program_read_timeout_us(e->config),
        .must_complete = request->full,
    };
    return program_read(&p, sink);
}

static void exec_close(void *self) {
    g_strfreev(((exec *)self)->command);
    g_free(self);
}

const connector_ops exec_connector = {
    .type = "exec",
    .check_config = exec_check_config,
    .check_read = exec_check_read,
    .reads_range = exec_reads_range,
    .open = exec_open,
    .read = exec_read,
    .close = exec_close,
};
