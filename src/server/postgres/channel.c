#include "server/postgres/channel.h"

#include <errno.h>
#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>

enum {
    CHECK_MS = 250,
    READ_BYTES = 16 * 1024,
};

void channel_init(channel *c, int fd, tarn_error *(*check)(void *context), void *context) {
    *c = (channel){.fd = fd,
                   .check = check,
                   .context = context,
                   .in = g_string_new(NULL),
                   .out = g_string_new(NULL)};
}

void channel_clear(channel *c) {
    if (c->tls && !c->is_broken)
        SSL_shutdown(c->tls);
    SSL_free(c->tls);
    g_string_free(c->in, TRUE);
    g_string_free(c->out, TRUE);
}

// After a read, a write or a handshake that returned `result`, which is not above 0. Without TLS it
// waits for `events`.
static tarn_error *wait_to_retry(channel *c, ssize_t result, short events) {
    int reason = c->tls ? SSL_get_error(c->tls, (int)result) : 0;
    if (c->tls)
        events = reason == SSL_ERROR_WANT_READ    ? POLLIN
                 : reason == SSL_ERROR_WANT_WRITE ? POLLOUT
                                                  : 0;
    else if (result == 0 || (errno != EAGAIN && errno != EINTR))
        events = 0;
    c->is_broken |= !events;
    if (c->is_broken)
        return error_new(TARN_CANCELLED, "the client has gone");
    TRY(c->check(c->context));
    poll(&(struct pollfd){.fd = c->fd, .events = events}, 1, CHECK_MS);
    return NULL;
}

tarn_error *channel_flush(channel *c) {
    while (c->out_sent < c->out->len) {
        const char *bytes = c->out->str + c->out_sent;
        size_t size = c->out->len - c->out_sent;
        ERR_clear_error();
        ssize_t sent =
            c->tls ? SSL_write(c->tls, bytes, (int)size) : send(c->fd, bytes, size, MSG_NOSIGNAL);
        if (sent > 0)
            c->out_sent += (size_t)sent;
        else
            TRY(wait_to_retry(c, sent, POLLOUT));
    }
    g_string_truncate(c->out, 0);
    c->out_sent = 0;
    return NULL;
}

static tarn_error *receive(channel *c) {
    TRY(channel_flush(c));
    g_string_erase(c->in, 0, (gssize)c->in_used);
    c->in_used = 0;
    char bytes[READ_BYTES];
    ERR_clear_error();
    ssize_t size =
        c->tls ? SSL_read(c->tls, bytes, sizeof bytes) : recv(c->fd, bytes, sizeof bytes, 0);
    if (size <= 0)
        return wait_to_retry(c, size, POLLIN);
    g_string_append_len(c->in, bytes, size);
    return NULL;
}

tarn_error *channel_read(channel *c, size_t size, const char **bytes) {
    while (c->in->len - c->in_used < size)
        TRY(receive(c));
    *bytes = c->in->str + c->in_used;
    c->in_used += size;
    return NULL;
}

static tarn_error *refuse_file(const char *flag, const char *path, const char *hint) {
    unsigned long code = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? g_strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return error_hint(
        error_new(TARN_INVALID, "%s: cannot use %s: %s", flag, path, reason ?: "it is not PEM"),
        "%s", hint);
}

tarn_error *tls_context_open(const char *certificate, const char *key, SSL_CTX **out) {
    SSL_CTX *context = *out = SSL_CTX_new(TLS_server_method());
    if (!context)
        return error_new(TARN_FAILED, "cannot start OpenSSL");
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); // Or it would ask at the terminal.
    if (SSL_CTX_use_certificate_chain_file(context, certificate) != 1)
        return refuse_file("--postgres-cert", certificate,
                           "give the certificate in PEM, followed by any that sign it");
    if (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return refuse_file("--postgres-key", key,
                           "give the certificate's own key, in PEM and without a passphrase");
    return NULL;
}

tarn_error *channel_start_tls(channel *c, SSL_CTX *context) {
    TRY(channel_flush(c));
    c->tls = SSL_new(context);
    if (!c->tls || SSL_set_fd(c->tls, c->fd) != 1) {
        c->is_broken = true;
        return error_new(TARN_FAILED, "cannot start TLS");
    }
    for (;;) {
        ERR_clear_error();
        int result = SSL_accept(c->tls);
        if (result == 1)
            return NULL;
        tarn_error *error = wait_to_retry(c, result, POLLIN);
        c->is_broken |= error != NULL;
        TRY(error);
    }
}
