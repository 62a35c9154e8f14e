// The types of PostgreSQL in which columns are sent and parameters are taken.
#pragma once

#include "model/schema/schema.h"

typedef enum {
    PGWIRE_UNSPECIFIED = 0,
    PGWIRE_BOOL = 16,
    PGWIRE_BYTEA = 17,
    PGWIRE_CHAR = 18,
    PGWIRE_NAME = 19,
    PGWIRE_INT8 = 20,
    PGWIRE_INT2 = 21,
    PGWIRE_INT2VECTOR = 22,
    PGWIRE_INT4 = 23,
    PGWIRE_TEXT = 25,
    PGWIRE_OID = 26,
    PGWIRE_JSON = 114,
    PGWIRE_FLOAT4 = 700,
    PGWIRE_FLOAT8 = 701,
    PGWIRE_UNKNOWN = 705,
    PGWIRE_BPCHAR = 1042,
    PGWIRE_VARCHAR = 1043,
    PGWIRE_DATE = 1082,
    PGWIRE_TIME = 1083,
    PGWIRE_TIMESTAMP = 1114,
    PGWIRE_TIMESTAMPTZ = 1184,
    PGWIRE_INTERVAL = 1186,
    PGWIRE_NUMERIC = 1700,
    PGWIRE_UUID = 2950,
    PGWIRE_JSONB = 3802,
} pgwire_oid;

typedef struct {
    uint32_t oid, array_oid;
    const char *name;
    const char *spelling; // As format_type() gives it.
    int size;             // -1 if it varies.
    char category;        // As in pg_type.
    const char *cast;     // DuckDB's type for a parameter of it.
} pgwire_type;

extern const pgwire_type pgwire_types[]; // Ends with one that has no name.
// The type, or for an array's oid that of its elements. NULL if it is none of them.
const pgwire_type *pgwire_type_find(uint32_t oid);
int pgwire_type_size(uint32_t oid);

// Text, or for what is nested json, where PostgreSQL has nothing nearer.
uint32_t pgwire_oid_of_parameter(const sql_type *t);
uint32_t pgwire_oid_of_column(const column *c);
int32_t pgwire_modifier_of_column(const column *c); // -1, but for a numeric.

// Appends to the array an object for each column, with its `name`, `oid` and `modifier`.
void pgwire_columns(const schema *s, json *out);
