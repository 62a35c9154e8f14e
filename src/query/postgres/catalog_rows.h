// The facts from which PostgreSQL's catalog is made, as tables that a query may name:
//
//   "pg schemas", "pg tables", "pg columns"   The datasets that the query's scope may see
//   "pg types", "pg settings"
//   "pg names"                                What casts such as `::regclass` look up
//
// Their columns begin with `_`, so that they capture no name of the query around them. A table's
// oid follows from its id, and so lasts. Its key's index and constraint have the two after that.
#pragma once

#include "query/postgres/client.h"
#include "query/query.h"

typedef struct catalog_rows catalog_rows;

// Borrows both, and reads nothing yet.
catalog_rows *catalog_rows_new(dataset_catalog *datasets, const json *client);
void catalog_rows_free(catalog_rows *c); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(catalog_rows, catalog_rows_free)

// Fills `out` as a sql_resolver does, or leaves it zeroed if `name` is none of these.
MUST_USE tarn_error *catalog_rows_resolve(catalog_rows *c, const char *name, sql_table *out);
// The oid that a cast to `kind`, such as regclass, gives for that text. 0 if there is none.
MUST_USE tarn_error *catalog_rows_find_oid(catalog_rows *c, const char *kind, const char *text,
                                           int64_t *out);
