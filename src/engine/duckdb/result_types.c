#include "engine/duckdb/result_types.h"

static bool is_json(duckdb_logical_type type) {
    char *alias = duckdb()->logical_type_get_alias(type);
    bool is = g_strcmp0(alias, "JSON") == 0;
    duckdb()->free(alias);
    return is;
}

static bool find_kind(duckdb_logical_type type, sql_kind *out) {
    static const struct {
        duckdb_type id;
        sql_kind kind;
    } kinds[] = {
        {DUCKDB_TYPE_BOOLEAN, SQL_BOOLEAN},
        {DUCKDB_TYPE_TINYINT, SQL_TINYINT},
        {DUCKDB_TYPE_SMALLINT, SQL_SMALLINT},
        {DUCKDB_TYPE_INTEGER, SQL_INTEGER},
        {DUCKDB_TYPE_BIGINT, SQL_BIGINT},
        {DUCKDB_TYPE_HUGEINT, SQL_HUGEINT},
        {DUCKDB_TYPE_UTINYINT, SQL_UTINYINT},
        {DUCKDB_TYPE_USMALLINT, SQL_USMALLINT},
        {DUCKDB_TYPE_UINTEGER, SQL_UINTEGER},
        {DUCKDB_TYPE_UBIGINT, SQL_UBIGINT},
        {DUCKDB_TYPE_UHUGEINT, SQL_UHUGEINT},
        {DUCKDB_TYPE_BIGNUM, SQL_BIGNUM},
        {DUCKDB_TYPE_FLOAT, SQL_FLOAT},
        {DUCKDB_TYPE_DOUBLE, SQL_DOUBLE},
        {DUCKDB_TYPE_DECIMAL, SQL_DECIMAL},
        {DUCKDB_TYPE_DATE, SQL_DATE},
        {DUCKDB_TYPE_TIMESTAMP_S, SQL_TIMESTAMP_S},
        {DUCKDB_TYPE_TIMESTAMP_MS, SQL_TIMESTAMP_MS},
        {DUCKDB_TYPE_TIMESTAMP_NS, SQL_TIMESTAMP_NS},
        {DUCKDB_TYPE_TIMESTAMP, SQL_TIMESTAMP},
        {DUCKDB_TYPE_TIMESTAMP_TZ, SQL_TIMESTAMPTZ},
        {DUCKDB_TYPE_TIME, SQL_TIME},
        {DUCKDB_TYPE_TIME_NS, SQL_TIME_NS},
        {DUCKDB_TYPE_TIME_TZ, SQL_TIMETZ},
        {DUCKDB_TYPE_INTERVAL, SQL_INTERVAL},
        {DUCKDB_TYPE_UUID, SQL_UUID},
        {DUCKDB_TYPE_BIT, SQL_BIT},
        {DUCKDB_TYPE_ENUM, SQL_ENUM},
        {DUCKDB_TYPE_BLOB, SQL_BLOB},
        {DUCKDB_TYPE_LIST, SQL_LIST},
        {DUCKDB_TYPE_ARRAY, SQL_ARRAY},
        {DUCKDB_TYPE_STRUCT, SQL_STRUCT},
        {DUCKDB_TYPE_MAP, SQL_MAP},
        {DUCKDB_TYPE_VARCHAR, SQL_VARCHAR},
        {DUCKDB_TYPE_SQLNULL, SQL_VARCHAR},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (kinds[i].id != duckdb()->get_type_id(type))
            continue;
        *out = kinds[i].kind == SQL_VARCHAR && is_json(type) ? SQL_JSON : kinds[i].kind;
        return true;
    }
    return false;
}

static sql_type *sql_type_of(duckdb_logical_type type, int depth);

// These two take what they add, which is DuckDB's.
static void add_sql_member(sql_type *t, duckdb_logical_type member, int depth) {
    sql_type *added = sql_type_of(member, depth + 1);
    t->obstacle = t->obstacle ?: added->obstacle;
    g_ptr_array_add(t->members, added);
    duckdb()->destroy_logical_type(&member);
}

static void add_sql_name(sql_type *t, char *name) {
    if (*name || t->kind == SQL_ENUM)
        g_ptr_array_add(t->names, g_strdup(name));
    duckdb()->free(name);
}

static void add_sql_parts(sql_type *t, duckdb_logical_type type, int depth) {
    for (idx_t i = 0; t->kind == SQL_ENUM && i < duckdb()->enum_dictionary_size(type); i++)
        add_sql_name(t, duckdb()->enum_dictionary_value(type, i));
    for (idx_t i = 0; t->kind == SQL_STRUCT && i < duckdb()->struct_type_child_count(type); i++) {
        add_sql_name(t, duckdb()->struct_type_child_name(type, i));
        add_sql_member(t, duckdb()->struct_type_child_type(type, i), depth);
    }
    if (t->kind == SQL_DECIMAL) {
        t->size = duckdb()->decimal_width(type);
        t->scale = duckdb()->decimal_scale(type);
    } else if (t->kind == SQL_LIST) {
        add_sql_member(t, duckdb()->list_type_child_type(type), depth);
    } else if (t->kind == SQL_ARRAY) {
        t->size = (int)duckdb()->array_type_array_size(type);
        add_sql_member(t, duckdb()->array_type_child_type(type), depth);
    } else if (t->kind == SQL_MAP) {
        add_sql_member(t, duckdb()->map_type_key_type(type), depth);
        add_sql_member(t, duckdb()->map_type_value_type(type), depth);
    }
}

// A map's keys are stored as strings, and SQL cannot spell the other types.
static const char *find_obstacle(const sql_type *t) {
    if (t->kind == SQL_MAP && sql_kind_stored_as(sql_type_member(t, 0)->kind) == TYPE_JSON)
        return "a MAP whose keys are JSON, lists, structs or maps";
    if (t->kind == SQL_STRUCT && (t->names->len != t->members->len || t->names->len == 0))
        return "a STRUCT without names";
    return t->kind == SQL_ENUM && t->names->len == 0 ? "an ENUM without values" : NULL;
}

static sql_type *sql_type_of(duckdb_logical_type type, int depth) {
    sql_type *t = sql_type_new(SQL_JSON);
    if (duckdb()->get_type_id(type) == DUCKDB_TYPE_UNION)
        t->obstacle = "a UNION";
    else if (!find_kind(type, &t->kind))
        t->obstacle = "a VARIANT, a GEOMETRY or another type that is stored as text";
    else if (sql_type_is_nested(t) && depth == SQL_TYPE_DEPTH)
        t->obstacle = "lists, structs or maps more than 32 deep";
    else
        add_sql_parts(t, type, depth);
    t->obstacle = t->obstacle ?: find_obstacle(t);
    return t;
}

sql_type *sql_type_of_logical(duckdb_logical_type type) {
    return sql_type_of(type, 0);
}

sql_type *sql_type_of_column(duckdb_logical_type type, column_type stored) {
    g_autoptr(sql_type) t = sql_type_of(type, 0);
    bool adds_nothing = sql_kind_is_implied(t->kind) || stored.kind == TYPE_FILE_REF;
    return adds_nothing && !t->obstacle ? NULL : g_steal_pointer(&t);
}
