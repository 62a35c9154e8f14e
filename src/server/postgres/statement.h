// A prepared statement, and a portal, which is a statement with its parameters and its place in the
// result. Both are counted by reference.
#pragma once

#include "pgwire/message.h"
#include "pgwire/tokens.h"
#include "server/postgres/session.h"

typedef struct {
    char *text;
    const struct session_command *command; // NULL for a query, and for an empty statement.
    GArray *tokens;                        // Of a command.
    const char *query; // All of the text, or the part that DECLARE names. Else NULL.
    GArray *types;     // The oid of each parameter, which is 0 while it is not known.
    json *columns;     // As the client was last told, or NULL.
    size_t kept_bytes; // What it counts for, among those of its session.
} statement;

// `types` may be NULL.
statement *statement_new(const char *text, const GArray *types);
void statement_unref(statement *st); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(statement, statement_unref)

// Fills in the types of its parameters. `*columns` is NULL for one that gives no rows.
MUST_USE tarn_error *statement_describe(session *s, statement *st, json **columns);

typedef struct {
    session *session;
    statement *statement;
    json *parameters;
    GByteArray *binary_results; // May be NULL.
    json *columns;              // Of a query, once it is open.
    bool is_described;          // The client knows those.
    int64_t cursor;             // 0 once all rows are read.
    bool has_failed;
    bool is_held;      // It outlasts a commit.
    bool is_committed; // It has, and so outlasts a rollback too.
    guint savepoints;  // How many there were when it was made.
} portal;

// Each is an error for a name that is taken, or else puts the portal among the session's and lends
// it. `bind` is NULL for no parameters, and results as text.
MUST_USE tarn_error *portal_bind(session *s, const char *name, statement *st,
                                 const pgwire_message *bind, portal **out);
// Opens the query of a DECLARE.
MUST_USE tarn_error *portal_declare(const portal *declaring, const char *name, portal **out);
MUST_USE tarn_error *portal_find(session *s, const char *name, portal **out);
portal *portal_ref(portal *p);
void portal_unref(portal *p); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(portal, portal_unref)

// Sends up to `most` rows of an open query, as the `expected` columns and in those formats. With
// NULL for `expected` it passes over them.
MUST_USE tarn_error *portal_fetch(portal *p, const json *expected, const GByteArray *binary,
                                  int64_t most, int64_t *count);

// The functions above take one of the server's slots for queries, and start the clock. This gives
// it back, and passes `error` on as query_session_end_work() does.
MUST_USE tarn_error *session_end_work(session *s, tarn_error *error);
