// A connection to a SQL database, behind one table of functions. For one thread at a time.
//
// Statements name their parameters $1, $2 and so on. A database that is busy for too long is
// TARN_TRANSIENT.
#pragma once

#include "base/error.h"

// A parameter, or a cell of a result. Zeroed, it is null. A null cell reads as 0 and as NULL.
typedef struct {
    bool is_number;
    int64_t number;
    const char *text;
} db_value;

#define DB_NUMBER(n) ((db_value){.is_number = true, .number = (n)})
#define DB_TEXT(t) ((db_value){.text = (t)})

typedef struct {
    const char *sql; // One statement.
    const db_value *parameters;
    size_t parameter_count;
} db_statement;

#define DB_SQL(text) (&(db_statement){.sql = (text)})
#define DB_SQL_WITH(text, ...)                                                                     \
    (&(db_statement){.sql = (text),                                                                \
                     .parameters = (db_value[]){__VA_ARGS__},                                      \
                     .parameter_count = sizeof((db_value[]){__VA_ARGS__}) / sizeof(db_value)})

// The cells are borrowed for the call. The handler must not use the connection.
typedef tarn_error *(*db_row_handler)(void *context, const db_value *cells);

typedef struct db db;

typedef struct {
    tarn_error *(*query)(db *self, const db_statement *statement, db_row_handler handler,
                         void *context); // `handler` may be NULL.
    // Begins a transaction that waits for other writers at its start, not in its middle.
    tarn_error *(*begin)(db *self);
    tarn_error *(*end)(db *self, bool commits);
    tarn_error *(*now)(db *self, int64_t *instant_us);
    void (*close)(db *self);
    // Statements in the database's own dialect.
    const char *count_tables_named; // $1
    const char *make_room;          // What must come before the first table. May be NULL.
} db_ops;

struct db {
    const db_ops *ops;
};

// Opens the file, making it if need be, for several processes to share. A power cut may undo the
// last transactions, but does not damage it.
MUST_USE tarn_error *db_open_sqlite(const char *path, db **out);
// Keeps to the schema `tarn`. Writers take turns, as they do in SQLite. A connection that is lost
// is made again between transactions, waiting some seconds for a server that restarts; a statement
// outside a transaction may then be sent twice.
MUST_USE tarn_error *db_open_postgres(const char *address, db **out);
void db_close(db *d); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(db, db_close)

MUST_USE tarn_error *db_query(db *d, const db_statement *statement, db_row_handler handler,
                              void *context);
MUST_USE tarn_error *db_execute(db *d, const db_statement *statement);
// A row handler that stores the first cell in the int64_t at `out`.
tarn_error *db_keep_number(void *out, const db_value *cells);
// The first cell of the last row. `*out` stays as it is if there is no row.
MUST_USE tarn_error *db_query_number(db *d, const db_statement *statement, int64_t *out);

MUST_USE tarn_error *db_has_table(db *d, const char *name, bool *out);

typedef tarn_error *(*db_work)(db *d, void *context);
// Commits what `work` did if it succeeds, and else undoes it.
MUST_USE tarn_error *db_transact(db *d, db_work work, void *context);
