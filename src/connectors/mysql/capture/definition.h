// What SHOW CREATE TABLE tells of a table. Only there does MariaDB show an account that may just
// read what its foreign keys do.
#pragma once

#include "connectors/mysql/read/server.h"

typedef struct {
    const char *name;
    const char *text; // The rest of its line.
} defined_column;

typedef enum {
    ACTION_NONE,
    ACTION_CASCADE,
    ACTION_SET, // To null or to the default.
} key_action;

// A foreign key with an action.
typedef struct {
    const char *database, *table;       // Those of the parent.
    const char **columns, **referenced; // Each ends with NULL.
    key_action on_delete, on_update;
} foreign_key;

typedef struct {
    const char *database, *name;
    const char *unknown;           // Why nothing more could be learnt of it, or NULL.
    const defined_column *columns; // All of them, in the order of the log's.
    size_t column_count;
    const foreign_key *keys;
    size_t key_count;
    bool is_innodb, is_versioned;
    bool has_hash_columns; // MariaDB's, for long unique keys. The log has them after the others.
} table_definition;

// The result lives in `memory`.
table_definition *table_definition_parse(const char *database, const char *name, const char *text,
                                         arena *memory);
MUST_USE tarn_error *table_definition_read(const mysql_server *s, const char *database,
                                           const char *name, arena *memory, table_definition **out);
int table_definition_find(const table_definition *d, const char *column_name); // Or -1.

// Whether the log's rows of the table may have so many columns.
static inline bool table_definition_has_width(const table_definition *d, size_t width) {
    return d->has_hash_columns ? width >= d->column_count : width == d->column_count;
}
