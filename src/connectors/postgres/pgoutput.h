// The messages of pgoutput, the server's own decoder of its log, in protocol 1.
#pragma once

#include "connectors/postgres/wire.h"

typedef uint64_t lsn; // A place in the log.

lsn lsn_read(const char *text); // 0 for NULL, and for what is none.
char *lsn_to_text(lsn place);

typedef enum {
    MESSAGE_BEGIN = 'B',
    MESSAGE_RELATION = 'R',
    MESSAGE_INSERT = 'I',
    MESSAGE_UPDATE = 'U',
    MESSAGE_DELETE = 'D',
    MESSAGE_TRUNCATE = 'T',
} message_kind; // Others tell nothing of rows.

typedef struct {
    const char *name;
    bool in_identity;
    uint32_t type_oid;
    int32_t modifier;
} log_column;

// One is reused for every message, and borrows from the last.
typedef struct {
    message_kind kind;
    lsn committed_at; // Of a begin, as is the id.
    uint32_t transaction_id;
    uint32_t table_oid;
    GArray *columns;           // Of log_column.
    GArray *old_row, *new_row; // Of pg_cell. Empty if the message has none.
    GArray *truncated;         // Of uint32_t.
} log_message;

log_message *log_message_new(void);
void log_message_free(log_message *m); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(log_message, log_message_free)

MUST_USE tarn_error *log_message_read(log_message *m, const char *bytes, size_t size);
