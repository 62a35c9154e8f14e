// Lists, structs and maps are stored as the JSON that vector.c writes, and read by DuckDB's
// json_transform() and a cast.
#include "engine/duckdb/typed_query.h"

#include "engine/duckdb/castable_function.h"
#include "model/convert/castable_json.h"

enum {
    NARROW_DIGITS = 18 // DuckDB holds a decimal of up to so many in 64 bits.
};

// A copy in which `replace` has given each part that has no members.
static sql_type *with_scalars(const sql_type *t, sql_type *(*replace)(const sql_type *)) {
    if (!sql_type_is_nested(t))
        return replace(t);
    sql_type *copy = sql_type_new(t->kind == SQL_ARRAY ? SQL_LIST : t->kind);
    for (guint i = 0; i < t->names->len; i++)
        g_ptr_array_add(copy->names, g_strdup(t->names->pdata[i]));
    for (guint i = 0; i < t->members->len; i++)
        g_ptr_array_add(copy->members, t->kind == SQL_MAP && i == 0
                                           ? sql_type_new(SQL_VARCHAR)
                                           : with_scalars(sql_type_member(t, i), replace));
    return copy;
}

// json_transform() gives null for a field that an older row lacks, but also for a value that it
// cannot convert. So it is asked only for types that take every value, and a cast does the rest.
static sql_type *lenient_scalar(const sql_type *t) {
    type_kind stored = sql_kind_stored_as(t->kind);
    if (stored == TYPE_BOOLEAN || stored == TYPE_INT64)
        return sql_type_ref(t);
    return sql_type_new(stored == TYPE_FLOAT64 ? SQL_DOUBLE : SQL_VARCHAR);
}

static bool is_wide_decimal(const sql_type *t) {
    return t->kind == SQL_DECIMAL && t->size > NARROW_DIGITS && t->scale < NARROW_DIGITS;
}

static sql_type *narrow_scalar(const sql_type *t) {
    if (!is_wide_decimal(t))
        return sql_type_ref(t);
    sql_type *narrow = sql_type_new(SQL_DECIMAL);
    narrow->size = NARROW_DIGITS;
    narrow->scale = t->scale;
    return narrow;
}

static bool is_array(const sql_type *t) {
    return t->kind == SQL_ARRAY;
}

static void write_cast(GString *sql, const sql_type *t) {
    sql_type_write(g_string_append(sql, "::"), t);
}

static void write_json_literal(GString *sql, json *taken) {
    g_autoptr(json) j = taken;
    g_autofree char *text = json_to_text(j);
    quote_text(sql, text);
}

static void write_transform(GString *sql, const char *name, const sql_type *t) {
    if (castable_json_is_needed(t)) {
        g_string_append_printf(sql, "json_transform(" CASTABLE_FUNCTION "(stored.%s::VARCHAR, ",
                               name);
        write_json_literal(sql, sql_type_to_json(t));
        g_string_append(sql, "), ");
    } else {
        g_string_append_printf(sql, "json_transform(stored.%s::VARCHAR, ", name);
    }
    g_autoptr(sql_type) lenient = with_scalars(t, lenient_scalar);
    g_autofree char *spelled = sql_type_to_text(lenient, (column_type){0});
    write_json_literal(sql, json_new_string(spelled));
    g_string_append_c(sql, ')');
}

// DuckDB casts text to a wide decimal a hundred times slower than to a narrow one, so that is tried
// first. coalesce() takes no arrays.
static void write_nested(GString *sql, const char *name, const sql_type *t) {
    bool tries_narrow = sql_type_has(t, is_wide_decimal) && !sql_type_has(t, is_array);
    if (tries_narrow) {
        g_autoptr(sql_type) narrow = with_scalars(t, narrow_scalar);
        write_transform(g_string_append(sql, "coalesce(try("), name, t);
        write_cast(sql, narrow);
        write_cast(g_string_append_c(sql, ')'), t);
        g_string_append(sql, ", ");
    }
    write_transform(sql, name, t);
    write_cast(sql, t);
    g_string_append(sql, tries_narrow ? ")" : "");
}

static void write_column(GString *sql, const column *c) {
    g_autoptr(GString) name = g_string_new(NULL);
    quote_name(name, c->name);
    if (!c->sql_type) {
        g_string_append(sql, name->str);
    } else if (sql_type_is_nested(c->sql_type)) {
        write_nested(sql, name->str, c->sql_type);
    } else {
        // A cast from TIMESTAMPTZ would ask the calendar for each value, at ten times the cost.
        g_string_append_printf(
            sql,
            c->type.kind == TYPE_TIMESTAMP ? "make_timestamp(epoch_us(stored.%s))" : "stored.%s",
            name->str);
        write_cast(sql, c->sql_type);
    }
    g_string_append_printf(sql, " AS %s, ", name->str);
}

void typed_query_wrap(GString *sql, size_t start, const schema *s) {
    if (!schema_has_sql_types(s))
        return;
    g_autoptr(GString) head = g_string_new("SELECT ");
    for (size_t i = 0; i < s->column_count; i++)
        write_column(head, &s->columns[i]);
    g_string_insert(sql, (gssize)start, g_string_append(head, "FROM (")->str);
    g_string_append(sql, ") AS stored");
}
