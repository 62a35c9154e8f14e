#include "pgwire/types.h"

const pgwire_type pgwire_types[] = {
    {PGWIRE_BOOL, 1000, "bool", "boolean", 1, 'B', "BOOLEAN"},
    {PGWIRE_BYTEA, 1001, "bytea", "bytea", -1, 'U', "BLOB"},
    {PGWIRE_CHAR, 1002, "char", "\"char\"", 1, 'Z', "VARCHAR"},
    {PGWIRE_NAME, 1003, "name", "name", 64, 'S', "VARCHAR"},
    {PGWIRE_INT8, 1016, "int8", "bigint", 8, 'N', "BIGINT"},
    {PGWIRE_INT2, 1005, "int2", "smallint", 2, 'N', "SMALLINT"},
    {PGWIRE_INT4, 1007, "int4", "integer", 4, 'N', "INTEGER"},
    {PGWIRE_TEXT, 1009, "text", "text", -1, 'S', "VARCHAR"},
    {PGWIRE_OID, 1028, "oid", "oid", 4, 'N', "BIGINT"},
    {PGWIRE_JSON, 199, "json", "json", -1, 'U', "JSON"},
    {PGWIRE_FLOAT4, 1021, "float4", "real", 4, 'N', "FLOAT"},
    {PGWIRE_FLOAT8, 1022, "float8", "double precision", 8, 'N', "DOUBLE"},
    {PGWIRE_BPCHAR, 1014, "bpchar", "character", -1, 'S', "VARCHAR"},
    {PGWIRE_VARCHAR, 1015, "varchar", "character varying", -1, 'S', "VARCHAR"},
    {PGWIRE_DATE, 1182, "date", "date", 4, 'D', "DATE"},
    {PGWIRE_TIME, 1183, "time", "time without time zone", 8, 'D', "TIME"},
    {PGWIRE_TIMESTAMP, 1115, "timestamp", "timestamp without time zone", 8, 'D', "TIMESTAMP"},
    {PGWIRE_TIMESTAMPTZ, 1185, "timestamptz", "timestamp with time zone", 8, 'D', "TIMESTAMPTZ"},
    {PGWIRE_INTERVAL, 1187, "interval", "interval", 16, 'T', "INTERVAL"},
    {PGWIRE_NUMERIC, 1231, "numeric", "numeric", -1, 'N', "DECIMAL"},
    {PGWIRE_UUID, 2951, "uuid", "uuid", 16, 'U', "UUID"},
    {PGWIRE_JSONB, 3807, "jsonb", "jsonb", -1, 'U', "JSON"},
    {0},
};

const pgwire_type *pgwire_type_find(uint32_t oid) {
    for (const pgwire_type *t = pgwire_types; t->name; t++)
        if (t->oid == oid || t->array_oid == oid)
            return t;
    return NULL;
}

int pgwire_type_size(uint32_t oid) {
    const pgwire_type *t = pgwire_type_find(oid);
    return t && t->oid == oid ? t->size : -1;
}

// PGWIRE_UNSPECIFIED for one that PostgreSQL lacks, or that is nested.
static uint32_t oid_of_kind(sql_kind kind) {
    static const uint32_t oids[SQL_MAP + 1] = {
        [SQL_BOOLEAN] = PGWIRE_BOOL,
        [SQL_TINYINT] = PGWIRE_INT2,
        [SQL_UTINYINT] = PGWIRE_INT2,
        [SQL_SMALLINT] = PGWIRE_INT2,
        [SQL_USMALLINT] = PGWIRE_INT4,
        [SQL_INTEGER] = PGWIRE_INT4,
        [SQL_UINTEGER] = PGWIRE_INT8,
        [SQL_BIGINT] = PGWIRE_INT8,
        [SQL_UBIGINT] = PGWIRE_NUMERIC,
        [SQL_HUGEINT] = PGWIRE_NUMERIC,
        [SQL_UHUGEINT] = PGWIRE_NUMERIC,
        [SQL_DECIMAL] = PGWIRE_NUMERIC,
        [SQL_FLOAT] = PGWIRE_FLOAT8,
        [SQL_DOUBLE] = PGWIRE_FLOAT8,
        [SQL_DATE] = PGWIRE_DATE,
        [SQL_TIMESTAMP_S] = PGWIRE_TIMESTAMP,
        [SQL_TIMESTAMP_MS] = PGWIRE_TIMESTAMP,
        [SQL_TIMESTAMP_NS] = PGWIRE_TIMESTAMP,
        [SQL_TIMESTAMP] = PGWIRE_TIMESTAMP,
        [SQL_TIMESTAMPTZ] = PGWIRE_TIMESTAMPTZ,
        [SQL_TIME] = PGWIRE_TIME,
        [SQL_INTERVAL] = PGWIRE_INTERVAL,
        [SQL_UUID] = PGWIRE_UUID,
        [SQL_VARCHAR] = PGWIRE_TEXT,
        [SQL_BLOB] = PGWIRE_BYTEA,
        [SQL_JSON] = PGWIRE_JSON,
    };
    return oids[kind];
}

// The type of a list's elements, or NULL.
static const pgwire_type *element_of(const sql_type *t) {
    bool is_list = t->kind == SQL_LIST || t->kind == SQL_ARRAY;
    return is_list ? pgwire_type_find(oid_of_kind(sql_type_member(t, 0)->kind)) : NULL;
}

uint32_t pgwire_oid_of_parameter(const sql_type *t) {
    const pgwire_type *element = element_of(t);
    return element ? element->array_oid : oid_of_kind(t->kind) ?: PGWIRE_TEXT;
}

uint32_t pgwire_oid_of_column(const column *c) {
    static const uint32_t stored[] = {
        [TYPE_STRING] = PGWIRE_TEXT,
        [TYPE_BOOLEAN] = PGWIRE_BOOL,
        [TYPE_INT64] = PGWIRE_INT8,
        [TYPE_FLOAT64] = PGWIRE_FLOAT8,
        [TYPE_DECIMAL] = PGWIRE_NUMERIC,
        [TYPE_DATE] = PGWIRE_DATE,
        [TYPE_TIMESTAMP] = PGWIRE_TIMESTAMPTZ,
        [TYPE_JSON] = PGWIRE_JSON,
        [TYPE_BINARY] = PGWIRE_BYTEA,
        [TYPE_FILE_REF] = PGWIRE_JSON,
    };
    const sql_type *t = c->sql_type;
    if (!t || t->obstacle)
        return stored[c->type.kind];
    // A list comes from the engine as JSON, which spells just these as PostgreSQL does.
    const pgwire_type *element = element_of(t);
    if (element && strchr("BNS", element->category))
        return element->array_oid;
    return oid_of_kind(t->kind) ?: stored[c->type.kind];
}

int32_t pgwire_modifier_of_column(const column *c) {
    return c->type.kind == TYPE_DECIMAL ? (c->type.precision << 16 | c->type.scale) + 4 : -1;
}

void pgwire_columns(const schema *s, json *out) {
    for (size_t i = 0; i < s->column_count; i++) {
        const column *c = &s->columns[i];
        json *described = json_push(out, json_new_object());
        json_add(described, "name", json_new_string(c->name));
        json_add(described, "oid", json_new_int(pgwire_oid_of_column(c)));
        json_add(described, "modifier", json_new_int(pgwire_modifier_of_column(c)));
    }
}
