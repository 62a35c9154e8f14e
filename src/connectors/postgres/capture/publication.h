// A publication: the tables whose changes the log gives.
#pragma once

#include "connectors/postgres/read/server.h"

typedef struct {
    pg_server *server;
    const char *name;
    bool is_named; // By the user, who may have other uses for it.
    // As last seen:
    int server_version;
    bool exists, is_owned, has_all_tables, has_all_changes, publishes_via_root, publishes_generated;
    // From a table's oid to a text that changes whenever the publication is altered or the table
    // leaves it, even if that is undone.
    GHashTable *members;
} pg_publication;

MUST_USE tarn_error *pg_publication_inspect(pg_publication *p);
// A text that changes whenever it is altered, or gains or loses a member by name.
MUST_USE tarn_error *pg_publication_stamp(const pg_publication *p, char **out);
void pg_publication_clear(pg_publication *p);

// Fails if it does not exist, and the role may not make it.
MUST_USE tarn_error *pg_publication_check_rights(const pg_publication *p);

// NULL unless it gives every change of the table.
const char *pg_publication_member(const pg_publication *p, const source_table *table);
// Why it does not and cannot be made to, or NULL.
const char *pg_publication_obstacle(const pg_publication *p, const source_table *table);
// Why Tarn must not publish a table that the log could serve: the server would refuse its updates
// and deletes after an upgrade or a new column. NULL if there is no such risk.
const char *pg_publication_hazard(const pg_publication *p, const source_table *table);
// Whether the server refuses the table's updates and deletes because it is a member.
bool pg_publication_blocks(const pg_publication *p, const source_table *table);
// The tables that were added by name: rows of `oid`, and of `name`, quoted for SQL.
MUST_USE tarn_error *pg_publication_list(const pg_publication *p, PGresult **out);

// These change the server. pg_publication_inspect() shows their effect.
MUST_USE tarn_error *pg_publication_create(const pg_publication *p); // With no table.
MUST_USE tarn_error *pg_publication_add(const pg_publication *p, const source_table *table);
MUST_USE tarn_error *pg_publication_drop(const pg_publication *p, const char *quoted_table);
// Does nothing where the server has no such option.
MUST_USE tarn_error *pg_publication_include_generated(const pg_publication *p);
