// Reads a slot in passes, each up to where the log ended when it began. It consumes nothing.
//
// The server streams the changes. Where it takes no replication connection, a plain run has them
// decoded by a query instead, which collects them all on the server first.
#pragma once

#include "connectors/postgres/capture/slot.h"

typedef struct log_reader log_reader;

// Only one that `is_followed` makes more than one pass. The slot must outlive it.
MUST_USE tarn_error *log_reader_open(pg_slot *slot, bool is_followed, log_reader **out);
void log_reader_close(log_reader *r); // Frees the slot for others. Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(log_reader, log_reader_close)
// Fails if the server could not be followed.
MUST_USE tarn_error *log_reader_check_following(pg_server *s);

typedef struct {
    // All that was committed before it has been given, and is visible to any later snapshot.
    lsn until;
    int64_t as_of_us, covers_us; // As in log_pass.
    bool is_quiet;               // No transaction that wrote has ended since the pass before.
} log_progress;

typedef tarn_error *(*log_message_handler)(void *context, const log_message *m);
// The first pass begins at the slot's `confirmed`, as it is when this returns. TARN_CURSOR_GAP if
// the slot will never give its changes. After a fault the reader can only be closed.
MUST_USE tarn_error *log_reader_pass(log_reader *r, log_message_handler handler, void *context,
                                     log_progress *out);
MUST_USE tarn_error *log_reader_confirm(log_reader *r, lsn place); // If it `is_followed`.
