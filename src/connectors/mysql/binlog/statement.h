// What a statement that the log has as text may have done. It errs towards "anything".
#pragma once

#include "connectors/mysql/binlog/bytes.h"

typedef enum {
    STATEMENT_UNKNOWN,  // May have changed any table, be it through a trigger or a view.
    STATEMENT_HARMLESS, // Changed neither rows nor tables.
    STATEMENT_ADDS,     // Changed no rows, but perhaps which tables there are to read.
    STATEMENT_ALTERS,   // May have changed the tables that it names.
    STATEMENT_DROPS_DATABASE,
    STATEMENT_BEGIN,
    STATEMENT_COMMIT,
    STATEMENT_ROLLBACK,
    STATEMENT_ROLLBACK_TO,
    STATEMENT_XA_START,
    STATEMENT_XA_END,
    STATEMENT_XA_COMMIT,
    STATEMENT_XA_ROLLBACK,
} statement_kind;

typedef struct {
    statement_kind kind;
    binlog_bytes database; // The session's default. May be empty.
    binlog_bytes text;     // In the session's character set.
    binlog_bytes rest;     // What follows the words that tell its kind: for XA, the id.
} binlog_statement;

binlog_statement binlog_statement_read(binlog_bytes database, binlog_bytes text);

// These may say yes of a statement that has the name for another reason, but never miss it.
bool binlog_statement_concerns(const binlog_statement *s, const char *database);
bool binlog_statement_may_change(const binlog_statement *s, const char *database,
                                 const char *table);
