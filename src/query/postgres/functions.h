// PostgreSQL's functions about the session and the catalog, as DuckDB's SQL.
#pragma once

#include "query/postgres/client.h"

typedef enum {
    OF_SESSION, // Any query may call it.
    OF_CATALOG, // A query that calls it is one of the catalog.
    IN_CATALOG, // It is PostgreSQL's only in such a query.
} function_scope;

typedef struct {
    const char *names; // Each with a space before and after.
    function_scope scope;
    const char *body; // A template.
} postgres_function;

const postgres_function *postgres_function_find(const char *name); // Or NULL.

// Appends a template, in which these stand for:
//
//   @1, @2      the arguments, which are SQL, or NULL where there are too few
//   @z, @*      the last argument, and all of them
//   @d, @u, @p  the client's database, user and process number
//   @s          its search path
//
// `arguments` may be NULL.
void template_write(GString *sql, const char *template, const GPtrArray *arguments,
                    const json *client);
