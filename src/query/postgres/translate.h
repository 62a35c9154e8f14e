// Turns a client's query into one for DuckDB.
//
// A query over datasets is DuckDB's already, and only its calls such as version() are replaced. One
// that names PostgreSQL's catalog was written by a driver, for PostgreSQL. It gets the catalog's
// tables as common tables, and keeps the meaning of its operators, casts and functions. The result
// is vetted like any other SQL.
#pragma once

#include "query/postgres/catalog_rows.h"

// `*out` has the lines of `text`.
MUST_USE tarn_error *postgres_translate(const char *text, catalog_rows *rows, const json *client,
                                        char **out, bool *is_of_catalog);
