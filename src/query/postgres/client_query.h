// Opens a query from one of PostgreSQL's clients.
//
// Beside the names that any query may use, it finds a dataset by its schema, which is all of its id
// before the last dot or else `public`, by the search path, and after the client's database. It may
// also read `pg_catalog` and `information_schema`, which show the datasets of its scope.
#pragma once

#include "query/postgres/client.h"
#include "query/query.h"

typedef struct {
    query_scope scope;
    const json *client;
    const char *text;
} client_query;

// Both append to `columns` as pgwire_columns() does.
MUST_USE tarn_error *client_query_open(const client_query *query, sql_query **out, json *columns);
// As sql_describe(). Appends an oid for each parameter, which is 0 for one that has a type.
MUST_USE tarn_error *client_query_describe(const client_query *query, json *parameters,
                                           json *columns);
