// A remote caller's queries, one after another, in a child process that stays warm between them.
//
// Results are in PostgreSQL's protocol. Each query sees the datasets that the token may view at
// that moment. A cancellation or a limit kills the child, and with it the open cursors. A fault
// without a `denial` is the server's own. For one thread at a time.
#pragma once

#include "base/json.h"
#include "ops/context.h"

typedef struct query_session query_session;

// DENIED_UNAUTHENTICATED unless the token holds. Setting `*cancelled` stops the work in hand; the
// caller clears it. That and `h` must outlive the session.
MUST_USE tarn_error *query_session_open(host *h, const char *token, const atomic_bool *cancelled,
                                        query_session **out);
void query_session_close(query_session *s); // Accepts NULL.
job *query_session_job(query_session *s);

// These two enclose each piece of work, which may be several of the calls below. Beginning checks
// the token again.
MUST_USE tarn_error *query_session_begin_work(query_session *s, int64_t limit_us);
// Takes the work's error, which may be NULL, and returns it, or what cut the work short.
MUST_USE tarn_error *query_session_end_work(query_session *s, tarn_error *error);

typedef struct {
    const char *sql;
    const json *parameters; // As for sql_globals_set_parameters().
    const json *client;     // As in a client_query.
} session_query;

// `*out` has `parameters`, with an oid for each that had no type, and `columns`, as
// pgwire_columns().
MUST_USE tarn_error *query_session_describe(query_session *s, const session_query *query,
                                            json **out);
// Binds it, and runs nothing. A cursor's number is never 0.
MUST_USE tarn_error *query_session_open_cursor(query_session *s, const session_query *query,
                                               int64_t *cursor, json **columns);

typedef struct {
    int64_t most_rows;
    const json *fields; // As for pgwire_row_format_new(), like `time_zone`.
    const char *time_zone;
    void *context;
    tarn_error *(*on_rows)(void *context, const char *messages, size_t size);
    void (*on_warning)(void *context, const char *text);
} session_fetch;

// Closes the cursor, and sets it to 0, if it fails or gives fewer rows than `most_rows`.
MUST_USE tarn_error *query_session_fetch(query_session *s, int64_t *cursor,
                                         const session_fetch *how, int64_t *count);
void query_session_close_cursor(query_session *s, int64_t cursor); // Accepts 0.

// Until this is called, all queries read a dataset at the version that the first of them read.
void query_session_end_transaction(query_session *s);
// Ends a child that is old and holds nothing, which frees its memory and its copies of a bucket's
// files. Call it now and then while the caller is idle.
void query_session_rest(query_session *s);
