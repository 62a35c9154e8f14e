// Reads the events of MySQL's and MariaDB's binary log, however they were fetched, and keeps track
// of files and transactions. What it cannot decode is TARN_CURSOR_GAP, after which it is of no use.
#pragma once

#include "connectors/mysql/binlog/gtids.h"
#include "connectors/mysql/binlog/images.h"
#include "connectors/mysql/binlog/statement.h"

typedef struct {
    uint32_t file; // The number that ends its name.
    uint64_t offset;
} binlog_place;

enum {
    BINLOG_FIRST_OFFSET = 4
};

binlog_place binlog_place_in(const char *file_name, uint64_t offset);

static inline bool binlog_place_is_before(binlog_place a, binlog_place b) {
    return a.file != b.file ? a.file < b.file : a.offset < b.offset;
}

typedef enum {
    BINLOG_TABLE_MAP, // Says what the rows of one statement mean by a table id.
    BINLOG_ROWS,
    BINLOG_STATEMENT,
    BINLOG_PREPARED, // The XA transaction that is about to end is not committed yet.
    BINLOG_END,      // Of a transaction.
    BINLOG_CRASH,    // The server did not close the file before this one.
    BINLOG_LOSS,     // The log lacks something, or has it in a form that names no table.
} binlog_message_kind;

// All is borrowed for the call that is given it.
typedef struct {
    binlog_message_kind kind;
    binlog_place place; // After the start of its transaction, and not after the end.
    uint64_t table_id;  // Of a table map or rows.
    union {
        struct {
            const char *database, *table;
            binlog_bytes description; // For row_layout_read().
        } map;
        struct {
            rows_kind kind;
            size_t width;
            bool is_whole;     // The images have every column.
            bool is_in_xa;     // They count only once their XA transaction is committed.
            bool has_cascades; // What foreign keys did in turn is logged too.
            binlog_bytes images;
        } rows;
        binlog_statement statement;
        const char *loss; // A sentence that says what.
    };
} binlog_message;

typedef tarn_error *(*binlog_handler)(void *context, const binlog_message *m);

// Where a reader stands. Outside a transaction, it is a place from which another could go on.
typedef struct {
    char *file; // NULL until the file's first event has come, which also sets `created`.
    uint32_t created;
    binlog_place place;
    gtid_set *gtids; // All up to there. NULL if the log has transactions without one.
    bool is_in_transaction;
    binlog_place began;   // Where the last transaction did.
    int64_t transactions; // How many it has seen end.
    bool is_idle;         // The last event only said that the server has nothing to send.
} binlog_progress;

typedef struct binlog_reader binlog_reader;

// Takes `gtids`, the transactions before the first event. It and `handler` may be NULL.
binlog_reader *binlog_reader_new(gtid_set *gtids, binlog_handler handler, void *context);
void binlog_reader_free(binlog_reader *r); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(binlog_reader, binlog_reader_free)

MUST_USE tarn_error *binlog_reader_add(binlog_reader *r, binlog_bytes event);
const binlog_progress *binlog_reader_progress(const binlog_reader *r);
