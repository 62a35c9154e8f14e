// Receives requests through libmicrohttpd, and sends their replies.
#include "server/server.h"

#include <microhttpd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "server/dispatch.h"
#include "server/http/connections.h"
#include "server/http/listener.h"
#include "server/postgres/endpoint.h"

#define USUAL_BODY_BYTES MIB
// Bodies are held before their senders are known, so all together have a limit too.
#define ALL_BODIES_BYTES (256 * MIB)
enum {
    HEADER_BYTES = 64 * 1024,
};

struct server {
    services services;
    char *url;
    connections *connections;
    struct MHD_Daemon *daemon;
    endpoint *postgres; // May be NULL.
    atomic_size_t held_bytes;
};

static connection *connection_of(struct MHD_Connection *wire) {
    return MHD_get_connection_info(wire, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void on_connection(void *context, struct MHD_Connection *wire, void **own,
                          enum MHD_ConnectionNotificationCode event) {
    server *s = context;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        connection_free(*own);
        return;
    }
    int fd = MHD_get_connection_info(wire, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    *own = connection_new(s->connections, fd);
}

static void *on_request_line(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *target,
                             struct MHD_Connection *wire) {
    connection_begin_request(connection_of(wire));
    return NULL;
}

// Paths are unescaped only once they are split, or %2F and %00 would change them.
static size_t leave_escaped(G_GNUC_UNUSED void *context, G_GNUC_UNUSED struct MHD_Connection *wire,
                            char *text) {
    return strlen(text);
}

static const char *header_of(const request *r, const char *name) {
    return MHD_lookup_connection_value(r->wire, MHD_HEADER_KIND, name);
}

static enum MHD_Result add_argument(void *context, G_GNUC_UNUSED enum MHD_ValueKind kind,
                                    const char *name, const char *text) {
    request *r = context;
    g_ptr_array_add(r->arguments, g_strdup(name));
    g_ptr_array_add(r->arguments, g_strdup(text ? text : ""));
    return MHD_YES;
}

static size_t body_limit(const request *r) {
    return r->route && r->route->most_body_bytes ? r->route->most_body_bytes : USUAL_BODY_BYTES;
}

// libmicrohttpd cannot reply in the middle of a body, so the connection does.
static enum MHD_Result refuse_body(request *r, http_status status, const char *detail) {
    metrics_count(r->services->metrics, r->route ? r->route->path : NULL, status);
    connection_refuse(connection_of(r->wire), status, detail);
    return MHD_NO;
}

static enum MHD_Result refuse_size(request *r) {
    g_autofree char *detail =
        g_strdup_printf("the body is larger than the limit of %zu MiB", body_limit(r) / MIB);
    return refuse_body(r, HTTP_TOO_LARGE, detail);
}

static enum MHD_Result take_headers(request *r) {
    MHD_get_connection_values(r->wire, MHD_GET_ARGUMENT_KIND, add_argument, r);
    route_match(r);
    const char *length = header_of(r, "Content-Length");
    return length && g_ascii_strtoull(length, NULL, 10) > body_limit(r) ? refuse_size(r) : MHD_YES;
}

static enum MHD_Result take_body(server *s, request *r, const char *bytes, size_t size) {
    if (r->body->len + size > body_limit(r))
        return refuse_size(r);
    g_string_append_len(r->body, bytes, (gssize)size);
    if (atomic_fetch_add(&s->held_bytes, size) + size > ALL_BODIES_BYTES)
        return refuse_body(r, HTTP_UNAVAILABLE, "too many large bodies are arriving at once");
    connection_credit(connection_of(r->wire), size);
    return MHD_YES;
}

static enum MHD_Result answer(request *r) {
    connection *c = connection_of(r->wire);
    if (!connection_begin_work(c))
        return MHD_NO;
    route_answer(r);
    connection_begin_reply(c, r->reply->len);
    // The request, which owns the bytes, lasts until they are sent.
    struct MHD_Response *response =
        MHD_create_response_from_buffer(r->reply->len, r->reply->str, MHD_RESPMEM_PERSISTENT);
    MHD_add_response_header(response, "Content-Type", r->media_type);
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    for (guint i = 0; i < r->reply_headers->len; i += 2)
        MHD_add_response_header(response, r->reply_headers->pdata[i],
                                r->reply_headers->pdata[i + 1]);
    enum MHD_Result queued = MHD_queue_response(r->wire, r->status, response);
    MHD_destroy_response(response);
    return queued;
}

// Called for the headers, for each piece of the body, and once more at its end.
static enum MHD_Result on_progress(void *context, struct MHD_Connection *wire, const char *path,
                                   const char *method, G_GNUC_UNUSED const char *version,
                                   const char *bytes, size_t *size, void **own) {
    server *s = context;
    request *r = *own;
    if (!r) {
        *own = r = request_new(&s->services, method, path);
        r->wire = wire;
        r->header = header_of;
        return take_headers(r);
    }
    size_t taken = *size;
    *size = 0;
    return taken ? take_body(s, r, bytes, taken) : answer(r);
}

static void on_end(void *context, struct MHD_Connection *wire, void **own,
                   G_GNUC_UNUSED enum MHD_RequestTerminationCode how) {
    server *s = context;
    request *r = g_steal_pointer(own);
    if (r)
        s->held_bytes -= r->body->len;
    request_free(r);
    connection_end_request(connection_of(wire));
}

static struct MHD_Daemon *start_daemon(server *s, int fd) {
    // clang-format off
    return MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
        0, NULL, NULL, on_progress, s,
        MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEADER_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, s,
        MHD_OPTION_URI_LOG_CALLBACK, on_request_line, s,
        MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, s,
        MHD_OPTION_NOTIFY_COMPLETED, on_end, s,
        MHD_OPTION_END);
    // clang-format on
}

tarn_error *server_start(host *h, const server_settings *settings, server **out) {
    g_autoptr(server) s = g_new0(server, 1);
    g_auto(descriptor) fd = -1;
    TRY(listener_open(
        &(listener_settings){.address = settings->listen, .flag = "--listen", .scheme = "http"},
        &fd, &s->url));
    TRY(services_open(h, settings, &s->services));
    if (settings->postgres.listen)
        TRY(endpoint_start(&s->services, &s->postgres));
    s->connections = connections_new(settings->request_timeout_us);
    s->daemon = start_daemon(s, fd);
    if (!s->daemon)
        return error_new(TARN_FAILED, "cannot start the server at %s", s->url);
    fd = -1; // The daemon closes it.
    *out = g_steal_pointer(&s);
    return NULL;
}

const char *server_url(const server *s) {
    return s->url;
}

const char *server_postgres_url(const server *s) {
    return s->postgres ? endpoint_url(s->postgres) : NULL;
}

void server_stop(server *s) {
    if (!s)
        return;
    endpoint_stop(s->postgres);
    if (s->daemon) {
        connections_drain(s->connections);
        MHD_stop_daemon(s->daemon);
    }
    connections_free(s->connections);
    services_clear(&s->services);
    g_free(s->url);
    g_free(s);
}
