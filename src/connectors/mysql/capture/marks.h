// Takes marks in the server's binary log, and finds old ones again. See stream.h for what they
// hold.
//
// A server never adds to a file that it wrote before a restart, a restore or a reset. So a mark
// holds if its file has the same time of creation and is long enough. GTIDs would not prove that,
// since a restored server gives the same ones to other transactions. They find the place where the
// file is gone: on another server of the same replication, or after a purge of only what had been
// read.
#pragma once

#include "connectors/mysql/capture/stream.h"

// Remembers what it has seen of the log, so it serves one moment, such as the start of a pass.
typedef struct log_finder log_finder;

// Both arguments must outlive it.
log_finder *log_finder_new(const mysql_server *s, const log_settings *settings);
void log_finder_free(log_finder *f); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(log_finder, log_finder_free)

// A file is known by the second of its creation. So this waits until the newest is a second old,
// after which no other can be taken for it.
MUST_USE tarn_error *log_finder_settle(log_finder *f);
// A mark at the end of the log, or a little before it.
MUST_USE tarn_error *log_finder_take(log_finder *f, json **out);
// A mark after all that any read has seen so far. It can be proved, but not gone on from.
MUST_USE tarn_error *log_finder_take_beyond(log_finder *f, json **out);

// These are TARN_CURSOR_GAP, with the cause, if the server does not have all that came before the
// mark. The second is also if it has lost any of what came after, and gives the mark for that place
// in this server's log, which the finder owns.
MUST_USE tarn_error *log_finder_prove(log_finder *f, const json *mark);
MUST_USE tarn_error *log_finder_locate(log_finder *f, const json *mark, const json **out);

// A transaction is logged before it is committed. This waits until a read sees all before the mark.
MUST_USE tarn_error *log_finder_await_visible(log_finder *f, const json *mark);

// The GTIDs of what the server has committed. `*out` stays NULL if it has no GTIDs.
MUST_USE tarn_error *log_executed_gtids(const mysql_server *s, const log_settings *settings,
                                        gtid_set **out);
