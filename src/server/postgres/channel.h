// A client's socket, with or without TLS, and buffers in both directions. For one thread.
#pragma once

#include <openssl/ssl.h>

#include "base/error.h"

typedef struct {
    int fd;   // Does not block. Borrowed.
    SSL *tls; // NULL until it is started.
    // Called a few times a second while the channel waits. Its error ends the wait.
    tarn_error *(*check)(void *context);
    void *context;
    bool is_broken; // The client has gone.

    GString *in, *out; // Replies are appended to `out`.
    size_t in_used, out_sent;
} channel;

void channel_init(channel *c, int fd, tarn_error *(*check)(void *context), void *context);
void channel_clear(channel *c);

// Sends what is in `out` before it waits. `*bytes` lasts until the next read.
MUST_USE tarn_error *channel_read(channel *c, size_t size, const char **bytes);
// If the wait is ended, what was not sent stays for the next time.
MUST_USE tarn_error *channel_flush(channel *c);
static inline bool channel_has_unread(const channel *c) {
    return c->in_used < c->in->len;
}

// For TLS 1.2 and later. The key must not be encrypted.
MUST_USE tarn_error *tls_context_open(const char *certificate, const char *key, SSL_CTX **out);
MUST_USE tarn_error *channel_start_tls(channel *c, SSL_CTX *context);
