// A connection over which the server sends its binary log, as it does to a replica.
//
// A mark is a place between two transactions, as JSON: the `server`'s id, the `file` and when it
// was `created`, the `offset`, and where the server has them, the `gtids` of all that came before.
#pragma once

#include "base/json.h"
#include "connectors/mysql/capture/settings.h"

binlog_place mark_place(const json *mark);

typedef struct log_stream log_stream;

// Goes on from the mark or, if that names no file, from the first transaction that its GTIDs lack.
// It returns once that file has begun. TARN_CURSOR_GAP if the server does not have it. The server
// and the settings must outlive the stream. `handler` may be NULL.
MUST_USE tarn_error *log_stream_open(const mysql_server *s, const log_settings *settings,
                                     const json *mark, binlog_handler handler, void *context,
                                     log_stream **out);
void log_stream_close(log_stream *stream); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(log_stream, log_stream_close)

// After a fault of any of these, the stream can only be closed.

// Reads all that lies before `end`, which the server must have written, and perhaps some more.
MUST_USE tarn_error *log_stream_read_to(log_stream *stream, binlog_place end);
// The same, but it stops as soon as a transaction has begun, and can then only be closed.
MUST_USE tarn_error *log_stream_find_transaction(log_stream *stream, binlog_place end);

const binlog_progress *log_stream_progress(const log_stream *stream);
json *log_stream_mark(const log_stream *stream); // Before the open transaction, if there is one.
