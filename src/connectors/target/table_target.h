// What exports to SQL databases share. Each supplies a dialect; which rows are sent, the position
// and the rules for a table's shape exist once, here.
//
// A table that Tarn has made has a constraint whose name begins with OWN_PREFIX, which a dump
// keeps. Its position is a row of POSITIONS_TABLE in the same schema, and commits with its rows.
#pragma once

#include "connectors/common/connector.h"
#include "db/db.h"

#define OWN_PREFIX "_tarn_"
#define POSITIONS_TABLE OWN_PREFIX "exports"

// A column that the target's table has.
typedef struct {
    const char *name, *type, *comment;
    bool is_required; // An insert must give it a value.
    int key_place;    // From 1, or 0.
    // What has to change before the dataset's rows fit.
    const char *new_type; // Or NULL.
    bool must_allow_null;
} target_column;

typedef struct target_dialect target_dialect;

// One dataset on its way into one table.
typedef struct {
    const target_dialect *dialect;
    void *link; // What the dialect's `connect` gave.
    job *job;
    arena *memory;
    const char *schema_name, *name; // The first is NULL where there are no schemas.
    const char *quoted;             // Both, for SQL.
    const char *filled;             // Likewise, the table that takes the rows. At first the same.
    const schema *columns;          // The dataset's.
    // As it was found.
    bool exists, is_own, has_key, has_other_key;
    const char *identity; // Changes when the table is made again, as from a dump.
    const char *comment;
    GArray *found; // Of target_column.
} target_table;

struct target_dialect {
    const char *name; // For messages.
    char quote;
    size_t longest_name;    // In bytes, or 0.
    size_t longest_comment; // In characters, or 0.
    bool tells_case;        // Of columns' names.
    bool shares_identity;   // All tables have one, which changes with any of them.
    bool marks_column;      // A constraint that names no column would go when any is dropped.
    const char *name_type;  // For a key that holds a table's name.
    const char *(*table_options)(const target_table *t); // End a CREATE TABLE. May be NULL.

    tarn_error *(*connect)(const connector_context *context, const options *config, void **out);
    void (*close)(void *link); // Undoes what is not committed.
    // One statement. A cell is a text or a null. `handler` and `affected` may be NULL.
    tarn_error *(*run)(void *link, const char *sql, db_row_handler handler, void *context,
                       int64_t *affected);
    const char *current_schema_sql; // NULL where there are no schemas.

    // Begins the transaction, once no other export is at the table. With `writes`, it makes the
    // schema if that is missing.
    tarn_error *(*begin)(const target_table *t, bool writes);
    // These two are SQL in which $1 stands for the schema's name, and $2 for the table's.
    // One row if anything has that name: its identity, 1 if it is Tarn's, and its comment.
    const char *table_sql;
    // For each column: name, type as write_type() spells it, comment, 1 if it is required, and
    // its place in the key.
    const char *columns_sql;

    void (*write_type)(GString *out, const schema *s, size_t column_index);
    void (*write_literal)(GString *out, column_type type, value v);
    // Why the column cannot hold the value, or NULL.
    const char *(*find_obstacle)(const schema *s, size_t column_index, value v);

    // Leaves `filled` empty, with the dataset's columns and those that it had besides. Views,
    // grants and indexes stay. `finish` follows its rows, and may be NULL.
    tarn_error *(*rebuild)(target_table *t);
    tarn_error *(*finish)(target_table *t);
    // Of a column, or with -1 of the table. May be NULL.
    tarn_error *(*set_comment)(const target_table *t, int column_index, const char *literal);
    tarn_error *(*insert)(const target_table *t, const batch *b);
    tarn_error *(*end_inserts)(const target_table *t); // Before any other statement. May be NULL.
    // Deletes the rows with those keys, and adds their number to `*count`.
    tarn_error *(*remove)(const target_table *t, const batch *keys, int64_t *count);
};

// A connector's target_ops are these, with an `open` that calls table_target_open().
void table_target_check(const options *export, const options *write, tarn_error **faults);
char *table_target_place(const options *write, const char *dataset_id);
MUST_USE tarn_error *table_target_open(const target_dialect *dialect,
                                       const connector_context *context, const options *config,
                                       const options *write, void **out);
MUST_USE tarn_error *table_target_send(void *self, const export_request *request,
                                       txn_result *result);
void table_target_close(void *self);
