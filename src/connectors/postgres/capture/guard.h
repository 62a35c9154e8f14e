// Decides whether the log may be trusted to bring each table up to date from its position. It sees
// only the catalog and pgoutput's messages, so it holds however those are fetched.
//
// A position has what history.h adds, the table's `fingerprint`, and the `generation` that the
// source's memory had. That number rises whenever the log may have become another, which voids all
// positions, also those of tables that the run leaves out.
#pragma once

#include "connectors/postgres/capture/pgoutput.h"
#include "connectors/postgres/capture/publication.h"

// For one pass over the log, and those that go on from it over the same connection.
typedef struct log_guard log_guard;

// Call it before the pass has chosen where to end. The publication and the session must outlive it.
MUST_USE tarn_error *log_guard_open(pg_publication *p, source_session *session, log_guard **out);
void log_guard_free(log_guard *g); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(log_guard, log_guard_free)

void log_guard_add(log_guard *g, const log_message *m);
// The pass has given every transaction that commits from `from` on and before `until`.
MUST_USE tarn_error *log_guard_finish(log_guard *g, lsn from, lsn until);
void log_guard_extend(log_guard *g, lsn until); // So has a later one.
// Looks at the catalog again. Until then, it judges by the catalog at the end of the first pass.
MUST_USE tarn_error *log_guard_look_again(log_guard *g);

// Why the passes may not tell all that happened since the position, or NULL.
const char *log_guard_find_doubt(const log_guard *g, const table_plan *plan, const json *position);
json *log_guard_pass_position(const log_guard *g); // As in log_pass.
// The table's position at the end of the pass. After a complete read, or its first chunk, it must
// go through log_guard_note_read() before it is stored.
json *log_guard_position(const log_guard *g, const table_plan *plan);
MUST_USE tarn_error *log_guard_note_read(const log_guard *g, bool has_more, json *position);
// The same two in one, for a read that begins now and goes on beside the stream.
json *log_guard_position_beside(const log_guard *g, const table_plan *plan);
// Keeps the end of the pass in the memory, to be proved even if no table has a position there.
void log_guard_remember(const log_guard *g);
// How far the slot may be advanced: to the lowest position that still holds.
lsn log_guard_find_needed(const log_guard *g);
MUST_USE tarn_error *log_guard_is_same_server(const log_guard *g, bool *out); // As at the pass.

// Voids all positions, durably. Call it before a slot is made.
MUST_USE tarn_error *log_guard_void_positions(source_session *session);
