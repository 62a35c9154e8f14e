// How the files of this folder reach the database.
//
// Their SQL keeps to what SQLite and PostgreSQL both take.
#pragma once

#include "db/db.h"
#include "state/state.h"

struct state_db {
    char *location;
    char *owner; // This process: see base/identity.h.
    commit_witness witness;
    void *witness_context;
    GMutex lock; // Of `db`.
    db *db;      // NULL until it is needed.
};

// Each calls `work` with the connection to itself, and names the database in an error.

// Without a transaction, and not at all if there is no database yet.
MUST_USE tarn_error *state_read(state_db *s, db_work work, void *context);
// In one transaction.
MUST_USE tarn_error *state_write(state_db *s, db_work work, void *context);

// The same for a single statement. An error of the handler's is passed on as it is.
MUST_USE tarn_error *state_query(state_db *s, const db_statement *statement, db_row_handler handler,
                                 void *context);
MUST_USE tarn_error *state_execute(state_db *s, const db_statement *statement);

// The index of a stored name in `names`, which ends with NULL.
int state_name_index(const char *const *names, const char *name, int fallback);

// Brings the tables up to this build's version. A newer one is TARN_INVALID.
MUST_USE tarn_error *state_migrate(db *d);
