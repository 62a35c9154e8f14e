// Change capture for one run of a source.
//
// A table's position is a place in the log, below which it has every change, with what guard.h
// needs to trust it. A complete read begins after its position was taken, so the changes that
// follow may be in it already; applying them again in order ends in the same rows.
#pragma once

#include "connectors/postgres/read/server.h"

void pg_capture_check(const options *definition, tarn_error **faults);

// Sets `has_log` on the tables. `*out` stays NULL if the source asks for no change capture.
MUST_USE tarn_error *pg_capture_open(pg_server *s, const source_request *request, arena *memory,
                                     const source_catalog *catalog, pg_capture **out);
void pg_capture_free(pg_capture *c); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pg_capture, pg_capture_free)

// As in source_ops.
MUST_USE tarn_error *pg_capture_check_rights(const pg_capture *c);
void pg_capture_review(pg_capture *c, table_plan *plan);
MUST_USE tarn_error *pg_capture_begin(pg_capture *c, source_session *session);
MUST_USE tarn_error *pg_capture_read(pg_capture *c, table_read_request *request, batch_sink *sink);
void pg_capture_finish(const pg_capture *c, source_session *session);
MUST_USE tarn_error *pg_capture_confirm(pg_capture *c, const source_session *session);
MUST_USE tarn_error *pg_capture_next_pass(pg_capture *c);
json *pg_capture_start_beside(const pg_capture *c, const table_plan *plan); // As `start_position`.

// The position for a complete read that is about to begin. NULL in a dry run that has no slot.
json *pg_capture_start(const pg_capture *c, const table_plan *plan);
// Completes that position, which is the request's `next_position`, once the rows have been read.
MUST_USE tarn_error *pg_capture_end(const pg_capture *c, const table_read_request *request);
