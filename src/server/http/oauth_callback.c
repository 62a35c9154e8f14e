#include "server/http/oauth_callback.h"

#include <microhttpd.h>

#include "server/http/listener.h"
#include "server/http/problem.h"

enum {
    IDLE_SECONDS = 10
};

typedef struct MHD_Daemon listening;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(listening, MHD_stop_daemon)

typedef struct {
    ops_context *ops;
    json *account;
    tarn_error *error;
    struct MHD_Connection *decisive; // The visit that settled it.
    bool is_over;                    // That visit has had its reply.
} waiting;

static enum MHD_Result say(struct MHD_Connection *wire, http_status status, const char *text) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (char *)text, MHD_RESPMEM_PERSISTENT);
    MHD_add_response_header(response, "Content-Type", "text/plain; charset=utf-8");
    enum MHD_Result queued = MHD_queue_response(wire, status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result on_visit(void *context, struct MHD_Connection *wire, const char *path,
                                G_GNUC_UNUSED const char *method, G_GNUC_UNUSED const char *version,
                                G_GNUC_UNUSED const char *bytes, G_GNUC_UNUSED size_t *size,
                                G_GNUC_UNUSED void **own) {
    waiting *w = context;
    if (w->decisive || !g_str_equal(path, CALLBACK_PATH))
        return say(wire, HTTP_NOT_FOUND, "There is nothing here.\n");
    consent_answer answer = {MHD_lookup_connection_value(wire, MHD_GET_ARGUMENT_KIND, "state"),
                             MHD_lookup_connection_value(wire, MHD_GET_ARGUMENT_KIND, "code"),
                             MHD_lookup_connection_value(wire, MHD_GET_ARGUMENT_KIND, "error")};
    g_autoptr(tarn_error) error = ops_finish_consent(w->ops, &answer, &w->account);
    if (error && error->kind == TARN_INVALID) // Not the visit that is awaited.
        return say(wire, HTTP_BAD_REQUEST, "This link is unknown, spent or expired.\n");
    w->decisive = wire;
    w->error = g_steal_pointer(&error);
    return w->error ? say(wire, HTTP_BAD_REQUEST, "Not connected. The terminal says why.\n")
                    : say(wire, HTTP_OK, "Connected. You can close this page.\n");
}

static void on_end(void *context, struct MHD_Connection *wire, G_GNUC_UNUSED void **own,
                   G_GNUC_UNUSED enum MHD_RequestTerminationCode how) {
    waiting *w = context;
    w->is_over |= wire == w->decisive;
}

tarn_error *callback_connect(ops_context *ops, const char *connector_id, const char *slot,
                             const char *address, void (*show)(const char *url), json **out) {
    g_auto(descriptor) fd = -1;
    g_autofree char *home = NULL, *url = NULL;
    TRY(listener_open(
        &(listener_settings){.address = address, .flag = "--listen", .scheme = "http"}, &fd,
        &home));
    g_autofree char *redirect_uri = g_strconcat(home, CALLBACK_PATH, NULL);
    TRY(ops_begin_consent(ops, connector_id, slot, redirect_uri, &url));
    waiting w = {.ops = ops};
    g_autoptr(listening) ear = MHD_start_daemon(
        0, 0, NULL, NULL, on_visit, &w, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_SECONDS, MHD_OPTION_NOTIFY_COMPLETED, on_end, &w, MHD_OPTION_END);
    if (!ear)
        return error_new(TARN_FAILED, "cannot listen at %s", home);
    fd = -1; // The daemon closes it.
    show(url);
    int64_t end_us = clock_now_us() + CONSENT_LIFE_US;
    while (!w.is_over) {
        if (!w.decisive)
            TRY(job_check(ops_job(ops)));
        if (!w.decisive && clock_now_us() > end_us)
            return error_new(TARN_FAILED, "nobody consented within ten minutes");
        MHD_run_wait(ear, JOB_POLL_MS);
    }
    *out = w.account;
    return w.error;
}
