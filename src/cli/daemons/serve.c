#include "cli/daemons/serve.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/daemons/daemon.h"
#include "cli/invocation/flags.h"

static tarn_error *read_timeout(const invocation *call, const char *name, int64_t *out) {
    TRY(flag_duration_us(call, name, out));
    return *out > 0 && *out <= DAY_US ? NULL
                                      : error_new(TARN_INVALID, "%s must be from 1s to 1d", name);
}

static tarn_error *read_postgres_flags(const invocation *call, server_settings *out) {
    out->postgres.listen = flag_text(call, "--postgres");
    out->postgres.certificate = flag_text(call, "--postgres-cert");
    out->postgres.key = flag_text(call, "--postgres-key");
    out->postgres.allows_plaintext = flag_given(call, "--postgres-plaintext");
    if (!out->postgres.certificate != !out->postgres.key)
        return error_new(TARN_INVALID, "--postgres-cert and --postgres-key go together");
    if (!out->postgres.listen && (out->postgres.key || out->postgres.allows_plaintext))
        return error_hint(error_new(TARN_INVALID, "%s needs --postgres",
                                    out->postgres.key ? "--postgres-cert" : "--postgres-plaintext"),
                          "add an address, such as --postgres 127.0.0.1:5433");
    return NULL;
}

tarn_error *serve_start(const invocation *call, host *h, bool signs_in, server **out) {
    server_settings settings = {
        .listen = flag_given(call, "--listen") ? flag_text(call, "--listen") : "127.0.0.1:7411",
        .request_timeout_us = 10 * SECOND_US,
        .query_timeout_us = 30 * SECOND_US,
        .query_rows = 10000,
    };
    TRY(read_timeout(call, "--request-timeout", &settings.request_timeout_us));
    TRY(read_timeout(call, "--query-timeout", &settings.query_timeout_us));
    TRY(flag_count(call, "--query-rows", &settings.query_rows));
    TRY(read_postgres_flags(call, &settings));
    g_autofree char *secret = signs_in ? text_random_hex(SIGN_IN_SECRET_BYTES) : g_strdup("");
    g_strlcpy(settings.sign_in_secret, secret, sizeof settings.sign_in_secret);
    TRY(server_start(h, &settings, out));
    host_note(h, LOG_INFO, "listening on %s", server_url(*out));
    if (server_postgres_url(*out))
        host_note(h, LOG_INFO, "for BI tools: %s, with a token as the password",
                  server_postgres_url(*out));
    // A browser sends no fragment, so the secret reaches no proxy's log.
    host_note(h, LOG_INFO, "the console: %s/%s%s", server_url(*out), signs_in ? "#token=" : "",
              secret);
    host_note(h, LOG_INFO, "to call it: TOKEN=$(tarn token create me --role admin)");
    host_note(h, LOG_INFO, "            curl -H \"Authorization: Bearer $TOKEN\" %s/api/datasets",
              server_url(*out));
    return NULL;
}

static tarn_error *serve(invocation *call) {
    g_autoptr(host) h = daemon_host_new(call);
    g_autoptr(server) s = NULL;
    TRY(serve_start(call, h, false, &s));
    return daemon_run(h, &(daemon_parts){0});
}

const command command_serve = {
    .name = "serve",
    .operands = "",
    .summary = "Serve the console and the HTTP API, and take webhooks",
    .details = "It only queues runs: a worker does them. It speaks plain HTTP, so put a proxy\n"
               "with TLS before it.",
    .flags = FLAGS(SERVER_FLAGS),
    .examples = NAMES("tarn serve", "tarn serve --postgres 127.0.0.1:5433"),
    .writes = true,
    .run = serve,
};
