// A slot's changes as the server streams them, over a connection of its own.
#pragma once

#include "connectors/postgres/capture/slot.h"

typedef struct pg_replication pg_replication;

// Connects, and starts nothing yet. A pooler may refuse that, or a server without wal senders.
MUST_USE tarn_error *pg_replication_connect(const pg_server *s, pg_replication **out);
void pg_replication_close(pg_replication *r); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pg_replication, pg_replication_close)

int64_t pg_replication_server_started_us(const pg_replication *r); // As in pg_moment.
// Whether the server's last fault was one of the log itself: see pg_slot_fault_lasts().
bool pg_replication_fault_lasts(const pg_replication *r, const tarn_error *fault);

// Takes the slot, and has the server stream from where that was last confirmed. Until the stream is
// closed, a thread tells the server now and then that the client is alive.
MUST_USE tarn_error *pg_replication_start(pg_replication *r, const pg_slot *slot);

typedef struct {
    // One of pgoutput's messages, which lasts until the next call. If NULL, the server has only
    // said that it has sent every transaction that committed before `sent`.
    const char *bytes;
    size_t size;
    lsn sent;
    bool is_stalled; // It had to be asked, and has got no further since it last said so.
} replication_message;

MUST_USE tarn_error *pg_replication_next(pg_replication *r, replication_message *out);
// Lets the server forget what was committed before `place`.
MUST_USE tarn_error *pg_replication_confirm(pg_replication *r, lsn place);
