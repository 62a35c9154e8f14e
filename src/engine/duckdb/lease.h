// A connection for one piece of users' SQL, for engine/ alone.
//
// After engine_share_instance() it is to the engine's one instance, which is locked already, and
// else to an instance of its own. Temporary objects go with the connection. Views in schemas do
// not, so one lease at a time holds the shared catalog, and empties it at its end.
#pragma once

#include "engine/duckdb/pool.h"

typedef enum {
    LEASE_TEMPORARY, // It creates only temporary objects, and may read a batch_table.
    LEASE_CATALOG,   // While another has the shared catalog, this gets an instance of its own.
    LEASE_ALONE,
} lease_kind;

typedef struct {
    engine *engine;
    connection *connection; // It `may_abandon`. The lease's owner closes it, after lease_end().
    lease_kind kind;
    instance *shared; // NULL for one of its own.
} lease;

MUST_USE tarn_error *lease_open(engine *e, lease_kind kind, lease *out);
// Whether its SQL could open these files. An instance of its own can open any, until it is locked.
bool lease_reaches(const lease *l, const GPtrArray *paths);
// For one that does not reach them and has created nothing: gives it another connection, that does.
MUST_USE tarn_error *lease_move(lease *l, const GPtrArray *paths);
// Limits and locks an instance of its own, before any of the user's SQL is bound. `paths` may be
// NULL.
MUST_USE tarn_error *lease_lock(const lease *l, const GPtrArray *paths, bool may_spill);
// `undo` (may be NULL) removes what it has put in the catalog. If that fails, an error was fatal,
// or a call was abandoned, the engine starts another instance for the next. Accepts a zeroed lease.
void lease_end(lease *l, const char *undo);

bool engine_has_shared_instance(engine *e); // Whether one has been started.
