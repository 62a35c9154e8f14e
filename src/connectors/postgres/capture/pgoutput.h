// Parses the messages of pgoutput, PostgreSQL's logical decoding plugin, in protocol version 1.
#pragma once

#include "base/clock.h"
#include "db/postgres_binary.h"

typedef uint64_t lsn; // A log sequence number: a byte offset in the write-ahead log.

#define PG_EPOCH_US (DAYS_FROM_1970_TO_2000 * DAY_US)

lsn lsn_read(const char *text); // 0 for NULL, and for text that is no LSN.
char *lsn_to_text(lsn place);

typedef enum {
    MESSAGE_BEGIN = 'B',
    MESSAGE_COMMIT = 'C', // Only its kind is read.
    MESSAGE_RELATION = 'R',
    MESSAGE_INSERT = 'I',
    MESSAGE_UPDATE = 'U',
    MESSAGE_DELETE = 'D',
    MESSAGE_TRUNCATE = 'T',
} message_kind; // Other kinds change no rows, and are skipped.

typedef struct {
    const char *name;
    bool in_identity;
    uint32_t type_oid;
    int32_t modifier;
} log_column;

// Reused from message to message. Its names and cells point into the bytes that were last read.
typedef struct {
    message_kind kind;
    lsn committed_at;     // This and the next two are set by MESSAGE_BEGIN.
    int64_t committed_us; // Since the year 2000.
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
