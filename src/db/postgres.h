// A connection to PostgreSQL. For one thread at a time.
//
// Every wait ends soon after the job is cancelled. A fault is TARN_TRANSIENT if its SQLSTATE says
// that it may pass, or if the connection broke. No message shows a password, and the server's
// notices are dropped.
#pragma once

#include <libpq-fe.h>

#include "base/job/job.h"

typedef struct pg_client pg_client;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

bool pg_is_url(const char *text); // By its scheme alone.
// A URL, or libpq's "key=value" pairs. The fault is TARN_INVALID and repeats no part of it.
MUST_USE tarn_error *pg_check_address(const char *address);
// `j` must outlive the client. All text is UTF-8.
MUST_USE tarn_error *pg_connect(job *j, const char *address, pg_client **out);
// The same. Sets `*was_refused` if it failed although a server answered, as one with no room does.
MUST_USE tarn_error *pg_try_connect(job *j, const char *address, bool *was_refused,
                                    pg_client **out);
// A session of logical replication. Its statements take no parameters.
MUST_USE tarn_error *pg_connect_replication(job *j, const char *address, pg_client **out);
void pg_close(pg_client *c); // Also stops what the server is doing for it. Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pg_client, pg_close)

bool pg_is_idle(const pg_client *c); // Connected, and in no statement or transaction.
int pg_version(const pg_client *c);  // 150004 for 15.4.
// Whether the server failed the last statement with a SQLSTATE that begins with `state`.
bool pg_failed_with(const pg_client *c, const char *state);

// Is called whenever the server has been silent for another connect_timeout during a statement.
// `count` starts at 1 with each silence. An error ends the wait, and the client can only be closed.
typedef tarn_error *(*pg_silence_handler)(void *context, int64_t count, int64_t silent_us);
// The client calls `free_context`, which may be NULL, when it is closed.
void pg_on_silence(pg_client *c, pg_silence_handler handler, void *context,
                   GDestroyNotify free_context);

// Any number of statements, whose rows are dropped.
MUST_USE tarn_error *pg_execute(pg_client *c, const char *format, ...) PRINTF(2, 3);
// One statement. `parameters` are $1, $2 and so on, and end with NULL. It and `out` may be NULL.
MUST_USE tarn_error *pg_query(pg_client *c, const char *sql, const char *const *parameters,
                              PGresult **out);
// The same, where a parameter may be NULL.
MUST_USE tarn_error *pg_query_counted(pg_client *c, const char *sql, const char *const *parameters,
                                      int count, PGresult **out);
// The columns that a query would give, without running it.
MUST_USE tarn_error *pg_describe(pg_client *c, const char *sql, PGresult **out);

// Runs a COPY TO STDOUT, whose every message holds one row. Once the handler has failed, the client
// can only be closed.
typedef tarn_error *(*pg_copy_handler)(void *context, const char *message, size_t size);
MUST_USE tarn_error *pg_copy(pg_client *c, const char *sql, pg_copy_handler handler, void *context);

// After a COPY FROM STDIN: sends its bytes, in any pieces, and ends it.
MUST_USE tarn_error *pg_copy_in(pg_client *c, const char *bytes, size_t size);
MUST_USE tarn_error *pg_copy_in_end(pg_client *c);

// Runs a replication command that streams in both directions. The client can then only take the
// next three calls, and be closed.
MUST_USE tarn_error *pg_start_streaming(pg_client *c, const char *command);
// The next message, which lasts until the next call. `*size` is 0 if none has come yet. The end of
// the stream is a fault.
MUST_USE tarn_error *pg_receive(pg_client *c, const char **message, size_t *size);
// Waits for more to come, for at most about `limit_us`. 0 sets no limit.
MUST_USE tarn_error *pg_await_input(pg_client *c, int64_t limit_us, bool *has_come);
MUST_USE tarn_error *pg_send(pg_client *c, const void *message, size_t size);

// Cells of a result, by their column's name.
const char *pg_text(const PGresult *rows, int row, const char *name); // NULL for a null.
int64_t pg_int(const PGresult *rows, int row, const char *name);      // 0 for a null.
bool pg_is_true(const PGresult *rows, int row, const char *name);
