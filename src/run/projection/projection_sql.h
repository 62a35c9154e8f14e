// SQL over the rows that projections supply. Runs and readers share it, so they agree on what an
// id is and on which rows count.
#pragma once

#include "query/query.h"

// A query while it is written.
typedef struct {
    GString *text;
    GPtrArray *tables; // Those that it may name.
} projection_sql;

projection_sql projection_sql_new(void);
void projection_sql_clear(projection_sql *sql);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(projection_sql, projection_sql_clear)

// Takes a table, which may be NULL, and returns it borrowed for as long as `sql` lasts.
table *projection_sql_keep(projection_sql *sql, table *t);

// These write about a kept table that stands as `t`. A column that it lacks is null, as are all if
// the table is NULL.
void projection_sql_column(projection_sql *sql, const table *t, const char *name);
void projection_sql_id(projection_sql *sql, const table *t, const char *name); // Null if blank.
void projection_sql_row_count(projection_sql *sql, const table *t); // With those marked as deleted.
// Writes " from ... as t where ...", which leaves out rows marked as deleted.
void projection_sql_from(projection_sql *sql, const table *t);
// Adds to that clause a condition which spares most of the work for rows whose id, in that column,
// is not in the column `id` of the small relation `ids`. Some such rows may pass all the same.
void projection_sql_narrow(projection_sql *sql, const table *t, const char *name, const char *ids);
void projection_sql_text(projection_sql *sql, const char *text); // As a literal.

MUST_USE tarn_error *projection_sql_open(const projection_sql *sql, lake *l, sql_query **out);

// An id that has no other characters than these is blank.
#define BLANK_CHARACTERS " \t\r\n"
// The index of the column that marks rows as deleted, or -1.
int projection_deleted_column(const schema *s);
