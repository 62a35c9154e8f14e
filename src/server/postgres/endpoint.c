#include "server/postgres/endpoint.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "ops/token.h"
#include "server/http/listener.h"
#include "server/postgres/session.h"

#define WATCH_US (500 * MILLISECOND_US)
enum {
    SURPLUS_CONNECTIONS =
        64, // They are told that the server is full, and can still cancel a query.
    ACCEPT_POLL_MS = 100,
};

typedef struct {
    session_link link;
    GThread *thread;
    atomic_bool has_ended;
} client;

struct endpoint {
    services *services;
    descriptor listener;
    char *url;
    SSL_CTX *tls;
    GThread *thread;
    atomic_bool is_stopping;
    uint32_t last_process;

    GMutex lock; // Only `thread` changes the list, and so reads it without this.
    GPtrArray *clients;
};

static void client_free(void *self) {
    client *c = self;
    if (c->thread)
        g_thread_join(c->thread);
    close(c->link.fd);
    g_free(c->link.token);
    g_free(c);
}

static void end_session(client *c, session_ending why) {
    if (atomic_compare_exchange_strong(&c->link.ending, &(session_ending){NOT_ENDING}, why))
        c->link.cancelled = true;
}

static void cancel_query(void *context, uint32_t process, uint32_t key) {
    endpoint *e = context;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&e->lock);
    for (guint i = 0; i < e->clients->len; i++) {
        client *c = e->clients->pdata[i];
        if (c->link.process == process && c->link.key == key)
            c->link.cancelled = true;
    }
}

static void *serve_client(void *self) {
    client *c = self;
    session_serve(&c->link);
    c->has_ended = true;
    shutdown(c->link.fd, SHUT_RDWR); // It is closed once nothing can be polling it.
    return NULL;
}

static void forget_ended(endpoint *e) {
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&e->lock);
    for (guint i = e->clients->len; i-- > 0;)
        if (((client *)e->clients->pdata[i])->has_ended)
            g_ptr_array_remove_index_fast(e->clients, i);
}

static void admit(endpoint *e, int fd) {
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    g_autofree char *key = text_random_hex(sizeof(uint32_t));
    client *c = g_new0(client, 1);
    c->link = (session_link){.services = e->services,
                             .tls = e->tls,
                             .fd = fd,
                             .is_surplus = e->clients->len >= MOST_CONNECTIONS,
                             .process = e->last_process++ % INT32_MAX + 1,
                             .key = (uint32_t)g_ascii_strtoull(key, NULL, 16),
                             .endpoint = e,
                             .cancel_other = cancel_query};
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&e->lock);
    if (e->clients->len < MOST_CONNECTIONS + SURPLUS_CONNECTIONS)
        c->thread = g_thread_try_new("tarn-session", serve_client, c, NULL);
    if (c->thread)
        g_ptr_array_add(e->clients, c);
    else
        client_free(c);
}

// While the state database cannot be read, sessions stay, and no query of theirs begins.
static bool token_is_revoked(endpoint *e, const char *token) {
    g_autoptr(ops_context) ops = ops_open_remote(e->services->host);
    bool holds = true;
    host_note_fault(e->services->host, ops_token_holds(ops, token, &holds));
    return !holds;
}

static void watch_sessions(endpoint *e) {
    g_autoptr(GHashTable) holding = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < e->clients->len; i++) {
        client *c = e->clients->pdata[i];
        char *token = c->link.token;
        if (!token)
            continue;
        if (poll(&(struct pollfd){.fd = c->link.fd, .events = POLLRDHUP}, 1, 0) > 0)
            end_session(c, ENDING_GONE);
        else if (g_hash_table_contains(holding, token) || !token_is_revoked(e, token))
            g_hash_table_add(holding, token);
        else
            end_session(c, ENDING_REVOKED);
    }
}

static void *listen_and_watch(void *self) {
    endpoint *e = self;
    for (int64_t next_watch_us = 0; !e->is_stopping;) {
        poll(&(struct pollfd){.fd = e->listener, .events = POLLIN}, 1, ACCEPT_POLL_MS);
        forget_ended(e);
        int fd = accept4(e->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd >= 0) {
            admit(e, fd);
        } else if (errno == EMFILE || errno == ENFILE) {
            host_note_fault(e->services->host,
                            error_hint(error_from_errno("cannot take a connection at %s", e->url),
                                       "raise the limit of open files; a session takes five"));
            g_usleep(ACCEPT_POLL_MS * MILLISECOND_US);
        }
        if (g_get_monotonic_time() >= next_watch_us) {
            watch_sessions(e);
            next_watch_us = g_get_monotonic_time() + WATCH_US;
        }
    }
    return NULL;
}

tarn_error *endpoint_start(services *shared, endpoint **out) {
    g_autoptr(endpoint) e = g_new0(endpoint, 1);
    e->services = shared;
    e->listener = -1;
    e->clients = g_ptr_array_new_with_free_func(client_free);
    g_mutex_init(&e->lock);
    const server_settings *settings = &shared->settings;
    if (settings->postgres.certificate)
        TRY(tls_context_open(settings->postgres.certificate, settings->postgres.key, &e->tls));
    listener_settings where = {
        .address = settings->postgres.listen, .flag = "--postgres", .scheme = "postgresql"};
    if (!e->tls && !settings->postgres.allows_plaintext)
        where.why_only_loopback =
            "tokens and rows would travel in the clear: add --postgres-cert and "
            "--postgres-key, or on a network that you trust --postgres-plaintext";
    TRY(listener_open(&where, &e->listener, &e->url));
    e->thread = g_thread_new("tarn-postgres", listen_and_watch, e);
    *out = g_steal_pointer(&e);
    return NULL;
}

const char *endpoint_url(const endpoint *e) {
    return e->url;
}

void endpoint_stop(endpoint *e) {
    if (!e)
        return;
    e->is_stopping = true;
    if (e->thread)
        g_thread_join(e->thread);
    descriptor_close(&e->listener);
    for (guint i = 0; i < e->clients->len; i++)
        end_session(e->clients->pdata[i], ENDING_STOPPED);
    // A session may still look through the list, to cancel another's query.
    for (guint i = 0; i < e->clients->len; i++)
        g_thread_join(g_steal_pointer(&((client *)e->clients->pdata[i])->thread));
    g_ptr_array_unref(e->clients);
    g_mutex_clear(&e->lock);
    SSL_CTX_free(e->tls);
    g_free(e->url);
    g_free(e);
}
