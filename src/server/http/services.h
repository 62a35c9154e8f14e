// A server's settings, and what all its requests share. Thread-safe.
#pragma once

#include "ops/runs/webhooks.h"
#include "server/http/metrics.h"
#include "server/http/recent_deliveries.h"

enum {
    SIGN_IN_SECRET_BYTES = 24,
    MOST_CONNECTIONS = 512, // Of each protocol.
};

typedef struct {
    const char *listen;         // HOST:PORT. Port 0 takes a free one. Needed only to start.
    int64_t request_timeout_us; // For a request to arrive, and more for a body that keeps coming.
    int64_t query_timeout_us;
    int64_t query_rows;
    // PostgreSQL's protocol. These too are needed only to start.
    struct {
        const char *listen;            // NULL for none.
        const char *certificate, *key; // Files in PEM. Both or neither.
        bool allows_plaintext;         // Also beyond loopback, and beside TLS.
    } postgres;
    // Unless empty, it serves as a token of the role admin for as long as the server is up.
    char sign_in_secret[2 * SIGN_IN_SECRET_BYTES + 1];
} server_settings;

// Lets only a few requests do something costly at once. It holds one item for each free slot.
typedef GAsyncQueue semaphore;

typedef struct {
    host *host;
    server_settings settings;
    metrics *metrics;
    recent_deliveries *recent_deliveries;
    semaphore *queries, *row_reads, *surveys;
    webhook_intake *intake;
} services;

// Fills the zeroed `out`, which is to be cleared also after a failure.
MUST_USE tarn_error *services_open(host *h, const server_settings *settings, services *out);
void services_clear(services *s);

// A fault of the server's own may name paths and datasets that are not the caller's to see. Takes
// it, logs it as one of `place`, and gives what to tell the caller: TARN_TRANSIENT if it will pass.
MUST_USE tarn_error *services_conceal(services *s, const char *place, tarn_error *fault);

// Waits a while for a slot, and is TARN_TRANSIENT if none comes.
MUST_USE tarn_error *semaphore_acquire(semaphore *s, const job *j);
void semaphore_release(semaphore *s);
