// Proves that the server's log is still the one in which a position was taken.
//
// A server that is restored from a copy, or replaced by a standby that lagged, writes other changes
// at the same LSNs. Its slot is then back where the copy had it. So is the slot of a server that
// merely crashed, but there the slot gives the same transactions again. A position therefore has an
// `anchor`: the LSN and time of the last commit before it or, where none is known, just an LSN from
// which on there was none.
//
// A complete read may also show what was committed after its position, which no anchor covers. Its
// position then says `read_ahead`, with the place where the slot stood. After a restart it holds
// only if the slot has since been advanced to it, which happens after the read.
#pragma once

#include "connectors/postgres/capture/pgoutput.h"
#include "connectors/postgres/read/server.h"

// What one pass over the log has shown.
typedef struct log_history log_history;

// Call it before the pass has chosen where to end.
MUST_USE tarn_error *log_history_open(pg_server *s, log_history **out);
void log_history_free(log_history *h); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(log_history, log_history_free)

// First the positions to prove, which are copied; then each message; then the LSNs between which
// the pass gave every transaction. The last tells whether all the positions hold. Those before
// `from` are not judged: the slot no longer serves them.
void log_history_expect(log_history *h, const json *position);
void log_history_add(log_history *h, const log_message *m);
bool log_history_finish(log_history *h, lsn from, lsn until);

// A later pass over the same connection has ended. It needs no proof of its own.
void log_history_extend(log_history *h, lsn until);

// Sets the position's `lsn` to the end of the pass, and adds what will prove it.
void log_history_mark(const log_history *h, json *position);
// For a position whose complete read has ended, or which has further chunks to read.
MUST_USE tarn_error *log_history_mark_read(const log_history *h, bool has_more, json *position);
// For one whose read goes on while the slot is advanced to it, which then proves nothing.
void log_history_mark_read_beside(const log_history *h, json *position);
// False once the server has started again, when what the pass showed may no longer be true.
MUST_USE tarn_error *log_history_is_current(const log_history *h, bool *out);

lsn position_lsn(const json *position); // 0 for NULL.
