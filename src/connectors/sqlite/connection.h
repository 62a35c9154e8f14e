// An open SQLite file, whose waits and statements end when the job is cancelled.
#pragma once

#include <sqlite3.h>

#include "connectors/common/connector.h"

typedef struct {
    job *job;
    sqlite3 *file;
    char *shown; // The path, for messages.
} connection;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

typedef enum {
    FILE_READ,
    FILE_WRITTEN,   // It is made if it is missing.
    FILE_REHEARSED, // It is only read, and one that is missing seems empty.
} file_use;

MUST_USE tarn_error *sqlite_file_open(const connector_context *context, const options *config,
                                      file_use use, connection **out);
void sqlite_file_close(void *self);                          // Accepts NULL.
MUST_USE tarn_error *sqlite_file_fault(const connection *c); // That of its last call.
MUST_USE tarn_error *sqlite_file_prepare(const connection *c, const char *sql, sqlite3_stmt **out);
