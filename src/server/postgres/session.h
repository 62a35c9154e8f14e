// One client's connection, from its first message to its last.
#pragma once

#include "ops/data/query_session.h"
#include "server/http/services.h"
#include "server/postgres/channel.h"

typedef enum {
    NOT_ENDING,
    ENDING_REVOKED,
    ENDING_STOPPED,
    ENDING_GONE,
} session_ending;

// What a session shares with the endpoint, which owns it.
typedef struct session_link {
    services *services;
    SSL_CTX *tls; // NULL without a certificate.
    int fd;
    bool is_surplus; // It may only cancel a query.
    uint32_t process, key;
    void *endpoint;
    void (*cancel_other)(void *endpoint, uint32_t process, uint32_t key);

    _Atomic(char *) token; // Set once by the session, when it has signed in.
    atomic_bool cancelled; // Stops the query in hand. Set it after `ending`.
    _Atomic session_ending ending;
} session_link;

// Returns when the client has left, or soon after the link is `ending`.
void session_serve(session_link *link);

// The rest is for the other files of this folder.

typedef struct {
    session_link *link;
    channel channel;
    int64_t sign_in_deadline_us;
    query_session *queries; // NULL until it has signed in.
    char *user, *database;
    bool is_working; // It holds one of the server's slots for queries.

    json *settings;
    json *lasting_settings; // Without those of SET LOCAL.
    json *initial_settings, *reported_settings;

    GPtrArray *savepoints; // The first is the transaction's beginning. Empty outside one.
    bool has_failed;       // Within a transaction.

    GHashTable *statements, *portals; // By name.
    size_t statement_bytes;
} session;

static inline GString *session_out(session *s) {
    return s->channel.out;
}
