// The calls into DuckDB that parse, bind or optimise a statement.
//
// DuckDB looks for an interrupt only while it executes, and planning a user's SQL can take minutes.
// So on a connection that `may_abandon`, a thread of its own makes the calls. If that is still at
// work a second after the job has stopped, the caller goes on without it.
#pragma once

#include "engine/duckdb/duck.h"

typedef struct {
    enum {
        CALL_QUERY,   // `text` to `result`.
        CALL_PREPARE, // `text` to `statement`.
        CALL_EXECUTE, // `statement` to `result`.
        CALL_STREAM,  // Likewise, and the result streams.
    } kind;
    const char *text;
    duckdb_prepared_statement statement;
    duckdb_result result;
    bool has_failed; // Then what the call has made holds DuckDB's report.
} duck_call;

// The caller owns what the call makes. An error is the job's, and then nothing was made.
MUST_USE tarn_error *connection_call(connection *c, duck_call *call);
void call_thread_stop(call_thread *t); // For connection_close(). Accepts NULL.

// Frees the owner of a connection that `may_abandon`, with its statements and its instance: at
// once, or on another thread when an abandoned call has returned. `free_owner` must not use the
// job. `c` may be NULL.
void connection_free_owner(connection *c, GDestroyNotify free_owner, void *owner);
