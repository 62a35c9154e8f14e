// The statements that are no queries: those of transactions, settings and cursors, which the
// session answers itself, and those that it refuses.
#pragma once

#include "server/postgres/statement.h"

// Sets its `command` and its `query`, by its tokens.
void session_command_recognize(statement *st);
// Refuses what a failed transaction cannot do.
MUST_USE tarn_error *session_command_check_allowed(const session *s, const statement *st);
// `*columns` is NULL for one that gives no rows.
MUST_USE tarn_error *session_command_describe(session *s, const statement *st, json **columns);
// For a FETCH that no Bind has given formats: those that its cursor was declared with. Else NULL.
const GByteArray *session_command_cursor_formats(portal *p);
// Sends any rows, and the message that says that it is complete.
MUST_USE tarn_error *session_command_run(portal *p);

// Forgets a prepared statement, and says whether there was one.
bool session_forget_statement(session *s, const char *name);
