// A connection to a MySQL or MariaDB server, in UTF-8 and UTC, which begins as read-only. For one
// thread at a time.
//
// Each statement sees one snapshot, taken as it starts. Every wait ends when the job is cancelled
// or the server has been silent for too long. A connection that is lost is TARN_TRANSIENT, and the
// next statement makes a new one.
#pragma once

#include <mysql.h>

#include "base/job/job.h"
#include "db/mysql_url.h"

typedef struct mysql_link mysql_link;

// Both arguments must outlive the link.
MUST_USE tarn_error *mysql_link_open(job *j, const mysql_url *url, mysql_link **out);
void mysql_link_close(mysql_link *link); // Accepts NULL.

bool mysql_link_is_mariadb(const mysql_link *link);
unsigned long mysql_link_version(const mysql_link *link); // The server's: 80022 for 8.0.22.

// What takes a result. Either function may be NULL; neither may use the link. Their arguments are
// borrowed for the call. A cell is NULL, or `sizes[i]` bytes and a NUL.
typedef struct {
    tarn_error *(*columns)(void *context, const MYSQL_FIELD *fields, size_t count);
    tarn_error *(*row)(void *context, char *const *cells, const unsigned long *sizes);
    void *context;
} mysql_receiver;

// Runs one statement, and hands on its rows as they arrive.
MUST_USE tarn_error *mysql_link_query(mysql_link *link, const char *sql,
                                      const mysql_receiver *receiver);
// After a statement that succeeded: fails if the server has only warned that it cut a value or the
// result at one of its limits.
MUST_USE tarn_error *mysql_link_check_whole(mysql_link *link);
int64_t mysql_link_affected_rows(const mysql_link *link); // Likewise.
// The last cell of the last row, or NULL.
MUST_USE tarn_error *mysql_link_query_text(mysql_link *link, const char *sql, char **out);

// Sends a command that the server answers with packets for ever. It must follow a statement that
// succeeded. From then on the link can only be read, and after a fault only be closed.
MUST_USE tarn_error *mysql_link_start_stream(mysql_link *link, uint8_t command,
                                             const GString *arguments);
// The packet comes without its status byte, and is borrowed for the call.
typedef tarn_error *(*mysql_packet_handler)(void *context, const char *packet, size_t size,
                                            bool *is_enough);
MUST_USE tarn_error *mysql_link_read_stream(mysql_link *link, mysql_packet_handler handler,
                                            void *context);
bool mysql_link_has_input(
    const mysql_link *link); // On its socket. More may have been taken from it.
