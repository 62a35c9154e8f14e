// The tables of `pg_catalog` and `information_schema`, as queries over those of catalog_rows.h.
#pragma once

#include <glib.h>

// Those that a name must be quoted to be, in PostgreSQL or in DuckDB.
#define RESERVED_WORDS                                                                             \
    " all analyse analyze and anti any array as asc asof asymmetric at authorization binary both " \
    "by case cast "                                                                                \
    "check collate collation column concurrently constraint create cross current_catalog "         \
    "current_date current_role "                                                                   \
    "current_schema current_time current_timestamp current_user default deferrable desc describe " \
    "distinct do "                                                                                 \
    "else end except false fetch for foreign freeze from full glob grant group having ilike in "   \
    "initially inner intersect "                                                                   \
    "into is isnull join lambda lateral leading left like limit localtime localtimestamp natural " \
    "not notnull null offset on only "                                                             \
    "or order outer overlaps pivot placing positional primary qualify references returning right " \
    "select semi session_user show "                                                               \
    "similar some summarize symmetric table tablesample then to trailing true union unique "       \
    "unpivot user using variadic "                                                                 \
    "verbose when where window with "

typedef struct {
    const char *schema, *name;
    unsigned oid; // 0 for a view.
    // In it, `@d` stands for the database's name and `@u` for the user's. NULL if it has no rows.
    const char *query;
    // Without a query: groups of a type and its columns' names, with `;` between them.
    const char *columns;
} catalog_table;

extern const catalog_table catalog_tables[]; // Ends with one that has no name.

const catalog_table *catalog_table_find(const char *schema_name, const char *name); // Or NULL.
char *catalog_table_query(const catalog_table *t);                                  // On one line.
