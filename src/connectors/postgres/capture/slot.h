// A logical replication slot: the server's promise to keep its log from some place on.
#pragma once

#include "connectors/postgres/capture/pgoutput.h"
#include "connectors/postgres/read/server.h"

typedef struct {
    pg_server *server;
    const char *name, *publication;
    // As last seen:
    bool exists, is_lost, is_busy;
    lsn confirmed; // It no longer gives what was committed before this.
    int64_t retained_bytes;
} pg_slot;

// Fails if the role may not use slots, or if there is none by this name and no room for one.
MUST_USE tarn_error *pg_slot_check_rights(const pg_slot *s);
MUST_USE tarn_error *pg_slot_inspect(pg_slot *s);
// The same, after a wait for whoever is using it: the session of a killed run may linger.
MUST_USE tarn_error *pg_slot_await(pg_slot *s);
MUST_USE tarn_error *pg_slot_create(pg_slot *s); // Waits for the transactions that are writing.
MUST_USE tarn_error *pg_slot_drop(pg_slot *s);
MUST_USE tarn_error *pg_slot_advance(pg_slot *s, lsn to);

void pg_slot_write_publication(GString *out, const pg_slot *s); // As pgoutput's option takes it.
// Whether a read of a slot through `c` would fail at the same change in every run: a file of the
// log is gone, the change is older than the publication, or one of its values cannot be sent.
bool pg_slot_fault_lasts(const pg_client *c, const tarn_error *fault);
