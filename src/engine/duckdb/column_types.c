#include "engine/duckdb/column_types.h"

#include "engine/duckdb/relation.h"

static shape any_shape(duckdb_logical_type type, bool is_nested, arena *memory);

static shape plain(type_kind kind, bool needs_cast) {
    return (shape){.type.kind = kind, .needs_cast = needs_cast};
}

static shape decimal(uint8_t precision, uint8_t scale, bool needs_cast) {
    return (shape){.type = {.kind = TYPE_DECIMAL, .precision = precision, .scale = scale},
                   .needs_cast = needs_cast};
}

static shape zoneless(shape_kind kind, bool needs_cast) {
    return (shape){
        .kind = kind, .type = {.kind = TYPE_TIMESTAMP, .zoneless = true}, .needs_cast = needs_cast};
}

static shape json_text_shape(bool needs_cast) {
    return (shape){.kind = SHAPE_JSON, .type.kind = TYPE_JSON, .needs_cast = needs_cast};
}

static shape text_shape(duckdb_logical_type type) {
    char *alias = duckdb()->logical_type_get_alias(type);
    bool is_json = g_strcmp0(alias, "JSON") == 0;
    duckdb()->free(alias);
    return is_json ? json_text_shape(false) : plain(TYPE_STRING, false);
}

static shape container(shape_kind kind, size_t member_count, arena *memory) {
    return (shape){.kind = kind,
                   .type.kind = TYPE_JSON,
                   .members = arena_alloc(memory, member_count * sizeof(shape)),
                   .member_count = member_count};
}

// Takes `type` and `name`, which are DuckDB's.
static void set_member(shape *s, size_t index, duckdb_logical_type type, char *name,
                       arena *memory) {
    s->members[index] = any_shape(type, true, memory);
    s->members[index].name = arena_strdup(memory, name);
    s->needs_cast |= s->members[index].needs_cast;
    duckdb()->destroy_logical_type(&type);
    duckdb()->free(name);
}

static bool is_file_ref(const shape *s) {
    size_t i = 0;
    for (; i < s->member_count && file_ref_fields[i]; i++) {
        type_kind kind = g_str_equal(file_ref_fields[i], "size") ? TYPE_INT64 : TYPE_STRING;
        if (!g_str_equal(s->members[i].name, file_ref_fields[i]) || s->members[i].type.kind != kind)
            return false;
    }
    return i == s->member_count && !file_ref_fields[i];
}

void shape_classify_struct(shape *s) {
    bool has_name = s->member_count == 0;
    for (size_t i = 0; i < s->member_count; i++)
        has_name |= *s->members[i].name != '\0';
    s->kind = has_name ? SHAPE_STRUCT : SHAPE_TUPLE;
}

static shape struct_shape(duckdb_logical_type type, arena *memory) {
    shape s = container(SHAPE_STRUCT, duckdb()->struct_type_child_count(type), memory);
    for (size_t i = 0; i < s.member_count; i++)
        set_member(&s, i, duckdb()->struct_type_child_type(type, i),
                   duckdb()->struct_type_child_name(type, i), memory);
    shape_classify_struct(&s);
    if (is_file_ref(&s))
        s.type.kind = TYPE_FILE_REF;
    return s;
}

static shape union_shape(duckdb_logical_type type, arena *memory) {
    shape s = container(SHAPE_UNION, duckdb()->union_type_member_count(type), memory);
    for (size_t i = 0; i < s.member_count; i++)
        set_member(&s, i, duckdb()->union_type_member_type(type, i),
                   duckdb()->union_type_member_name(type, i), memory);
    return s;
}

static shape list_shape(duckdb_logical_type type, arena *memory) {
    shape s = container(SHAPE_LIST, 1, memory);
    set_member(&s, 0, duckdb()->list_type_child_type(type), NULL, memory);
    return s;
}

static shape array_shape(duckdb_logical_type type, arena *memory) {
    shape s = container(SHAPE_ARRAY, 1, memory);
    set_member(&s, 0, duckdb()->array_type_child_type(type), NULL, memory);
    s.array_size = duckdb()->array_type_array_size(type);
    return s;
}

static shape map_shape(duckdb_logical_type type, arena *memory) {
    shape s = container(SHAPE_MAP, 2, memory);
    set_member(&s, 0, duckdb()->map_type_key_type(type), NULL, memory);
    set_member(&s, 1, duckdb()->map_type_value_type(type), NULL, memory);
    return s;
}

static shape any_shape(duckdb_logical_type type, bool is_nested, arena *memory) {
    duckdb_type id = duckdb()->get_type_id(type);
    switch (id) {
    case DUCKDB_TYPE_BOOLEAN:
        return plain(TYPE_BOOLEAN, false);
    case DUCKDB_TYPE_TINYINT:
    case DUCKDB_TYPE_SMALLINT:
    case DUCKDB_TYPE_INTEGER:
    case DUCKDB_TYPE_BIGINT:
    case DUCKDB_TYPE_UTINYINT:
    case DUCKDB_TYPE_USMALLINT:
    case DUCKDB_TYPE_UINTEGER:
        return plain(TYPE_INT64, id != DUCKDB_TYPE_BIGINT);
    case DUCKDB_TYPE_UBIGINT:
    case DUCKDB_TYPE_HUGEINT:
    case DUCKDB_TYPE_UHUGEINT:
        return is_nested ? json_text_shape(true) : decimal(38, 0, true);
    case DUCKDB_TYPE_BIGNUM:
        return is_nested ? json_text_shape(true) : plain(TYPE_STRING, true);
    case DUCKDB_TYPE_FLOAT:
    case DUCKDB_TYPE_DOUBLE:
        return plain(TYPE_FLOAT64, id != DUCKDB_TYPE_DOUBLE);
    case DUCKDB_TYPE_DECIMAL:
        return decimal(duckdb()->decimal_width(type), duckdb()->decimal_scale(type), false);
    case DUCKDB_TYPE_DATE:
        return plain(TYPE_DATE, false);
    case DUCKDB_TYPE_TIMESTAMP_TZ:
        return plain(TYPE_TIMESTAMP, false);
    case DUCKDB_TYPE_TIMESTAMP_S:
    case DUCKDB_TYPE_TIMESTAMP_MS:
    case DUCKDB_TYPE_TIMESTAMP:
        return zoneless(SHAPE_PLAIN, id != DUCKDB_TYPE_TIMESTAMP);
    case DUCKDB_TYPE_TIMESTAMP_NS:
        return zoneless(SHAPE_NANOSECONDS, false);
    case DUCKDB_TYPE_BLOB:
        return plain(TYPE_BINARY, false);
    case DUCKDB_TYPE_VARCHAR:
        return text_shape(type);
    case DUCKDB_TYPE_LIST:
        return list_shape(type, memory);
    case DUCKDB_TYPE_ARRAY:
        return array_shape(type, memory);
    case DUCKDB_TYPE_STRUCT:
        return struct_shape(type, memory);
    case DUCKDB_TYPE_MAP:
        return map_shape(type, memory);
    case DUCKDB_TYPE_UNION:
        return union_shape(type, memory);
    default:
        return plain(TYPE_STRING, true);
    }
}

shape shape_of(duckdb_logical_type type, const char *name, arena *memory) {
    shape s = any_shape(type, false, memory);
    s.name = arena_strdup(memory, name);
    return s;
}

// SQL cannot spell an empty name, and DuckDB matches members by name if the first has one.
bool shape_survives_cast(const shape *s) {
    for (size_t i = 0; i < s->member_count; i++) {
        bool is_unmatched = s->kind == SHAPE_STRUCT && *s->members[0].name && !*s->members[i].name;
        if (is_unmatched || !shape_survives_cast(&s->members[i]))
            return false;
    }
    return true;
}

static void write_members(GString *sql, const char *keyword, const shape *s) {
    g_string_append(sql, keyword);
    for (size_t i = 0; i < s->member_count; i++) {
        g_string_append(sql, i ? ", " : "(");
        if (s->members[i].name && *s->members[i].name)
            quote_name(sql, s->members[i].name);
        else if (s->members[i].name)
            g_string_append_printf(sql, "unnamed_%zu", i);
        g_string_append_c(sql, ' ');
        shape_write_type(sql, &s->members[i]);
    }
    g_string_append_c(sql, ')');
}

void shape_write_type(GString *sql, const shape *s) {
    switch (s->kind) {
    case SHAPE_PLAIN:
    case SHAPE_JSON:
        relation_write_type(sql, s->type, JSON_AS_JSON);
        break;
    case SHAPE_NANOSECONDS:
        g_string_append(sql, "TIMESTAMP_NS");
        break;
    case SHAPE_INT96:
    case SHAPE_WIDE_DECIMAL:
        g_string_append(sql, "BLOB");
        break;
    case SHAPE_TIME:
        g_string_append(sql, "BIGINT");
        break;
    case SHAPE_LIST:
        shape_write_type(sql, s->members);
        g_string_append(sql, "[]");
        break;
    case SHAPE_ARRAY:
        shape_write_type(sql, s->members);
        g_string_append_printf(sql, "[%zu]", s->array_size);
        break;
    case SHAPE_STRUCT:
    case SHAPE_TUPLE:
        write_members(sql, "STRUCT", s);
        break;
    case SHAPE_MAP:
        write_members(sql, "MAP", s);
        break;
    case SHAPE_UNION:
        write_members(sql, "UNION", s);
        break;
    }
}
