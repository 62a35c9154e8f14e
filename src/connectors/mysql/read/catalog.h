// What a MySQL account can read: the tables of the URL's database or, without one, of all
// databases.
#pragma once

#include "connectors/common/source.h"
#include "db/mysql_link.h"

// The `detail` of a table that can resume is the name of its key's index.
MUST_USE tarn_error *mysql_catalog_discover(mysql_link *link, const char *database, arena *memory,
                                            source_catalog *out);
// Fills in the columns of `SELECT * FROM <from>`, without reading a row.
MUST_USE tarn_error *mysql_catalog_describe(mysql_link *link, const char *from, arena *memory,
                                            source_table *out);
// When the table was made or last altered, to the second. `*out` may be NULL, as for a view.
MUST_USE tarn_error *mysql_catalog_find_edition(mysql_link *link, const source_table *table,
                                                char **out);
