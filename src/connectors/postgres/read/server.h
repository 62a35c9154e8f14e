// The state of an open `postgres` connector: the server's address and the main session with it.
#pragma once

#include "connectors/database/database.h"
#include "db/postgres.h"

typedef struct pg_capture pg_capture;

typedef struct {
    job *job;
    const char *project_id;
    char *url;
    pg_client *client;   // Reached through pg_server_client().
    pg_capture *capture; // NULL without change capture.
    char *catalog_stamp; // From before the tables were last looked at. Only a follower has one.
} pg_server;

// Opens a further read-only session, with the output formats that values.h expects.
MUST_USE tarn_error *pg_server_connect(const pg_server *s, pg_client **out);
// Gives those settings to a session that the caller has opened.
MUST_USE tarn_error *pg_server_set_up(const pg_server *s, pg_client *c);
// The main session, borrowed until the next call. One that broke, or that a failure left in
// a transaction, is replaced.
MUST_USE tarn_error *pg_server_client(pg_server *s, pg_client **out);
// pg_query() in that session.
MUST_USE tarn_error *pg_server_query(pg_server *s, const char *sql, const char *const *parameters,
                                     PGresult **out);

// Where the server stands. While `started_us` stays the same, its history has only grown; a server
// that has started again may have been restored from a backup, or be a standby that took over.
typedef struct {
    int64_t started_us;
    int64_t next_transaction_id;
    int64_t snapshot_hash; // Changes whenever a transaction that wrote has ended.
} pg_moment;

#define PG_STARTED_SQL "(extract(epoch from pg_postmaster_start_time()) * 1e6)::int8"

MUST_USE tarn_error *pg_server_look(pg_server *s, pg_moment *out);

void pg_write_literal(GString *out, const char *text);
// The table for FROM, without the rows of tables that inherit from it and are listed themselves.
// Unless it `has_hidden_heirs` this is a name, which also serves LOCK and ALTER PUBLICATION.
void pg_write_table(GString *out, const source_table *table);
