// Change capture for one run of a source, or for a follower.
#pragma once

#include "connectors/common/source.h"
#include "connectors/mysql/read/server.h"

// Call it before the tables are listed. `*out` stays NULL if the source asks for no change capture.
MUST_USE tarn_error *mysql_capture_open(mysql_server *s, const source_request *request,
                                        arena *memory, mysql_capture **out);
void mysql_capture_free(mysql_capture *c); // Accepts NULL.

// As in source_ops.
MUST_USE tarn_error *mysql_capture_has_taken_over(const mysql_capture *c, const json *memory,
                                                  bool *out);
void mysql_capture_review(mysql_capture *c, table_plan *plan);
MUST_USE tarn_error *mysql_capture_check_rights(const mysql_capture *c);
MUST_USE tarn_error *mysql_capture_begin(mysql_capture *c, source_session *session);
MUST_USE tarn_error *mysql_capture_read(mysql_capture *c, table_read_request *request,
                                        batch_sink *sink);
MUST_USE tarn_error *mysql_capture_next_pass(mysql_capture *c);
json *mysql_capture_position(const mysql_capture *c, const table_plan *plan);

// database_read_table() for a table that follows the log, which also gets its position. For a read
// beside a follower's stream, the connector needs no capture.
MUST_USE tarn_error *mysql_capture_read_completely(void *database, table_read_request *request,
                                                   batch_sink *sink);
