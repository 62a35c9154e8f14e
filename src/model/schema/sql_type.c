#include "model/schema/sql_type.h"

#include "base/text.h"

enum {
    MOST_DIGITS = 38,
    LONGEST_ARRAY = 100000, // DuckDB's limit.
};

// The names are stored.
static const struct {
    const char *name;
    type_kind stored;
    bool is_implied;
    int bits; // Of an integer, without its sign.
    bool is_signed;
} kinds[] = {
    [SQL_BOOLEAN] = {"BOOLEAN", TYPE_BOOLEAN, .is_implied = true},
    [SQL_TINYINT] = {"TINYINT", TYPE_INT64, .bits = 7, .is_signed = true},
    [SQL_SMALLINT] = {"SMALLINT", TYPE_INT64, .bits = 15, .is_signed = true},
    [SQL_INTEGER] = {"INTEGER", TYPE_INT64, .bits = 31, .is_signed = true},
    [SQL_BIGINT] = {"BIGINT", TYPE_INT64, .is_implied = true, .bits = 63, .is_signed = true},
    [SQL_HUGEINT] = {"HUGEINT", TYPE_DECIMAL, .bits = 127, .is_signed = true},
    [SQL_UTINYINT] = {"UTINYINT", TYPE_INT64, .bits = 8},
    [SQL_USMALLINT] = {"USMALLINT", TYPE_INT64, .bits = 16},
    [SQL_UINTEGER] = {"UINTEGER", TYPE_INT64, .bits = 32},
    [SQL_UBIGINT] = {"UBIGINT", TYPE_DECIMAL, .bits = 64},
    [SQL_UHUGEINT] = {"UHUGEINT", TYPE_DECIMAL, .bits = 128},
    [SQL_BIGNUM] = {"BIGNUM", .stored = TYPE_STRING},
    [SQL_FLOAT] = {"FLOAT", .stored = TYPE_FLOAT64},
    [SQL_DOUBLE] = {"DOUBLE", TYPE_FLOAT64, .is_implied = true},
    [SQL_DECIMAL] = {"DECIMAL", TYPE_DECIMAL, .is_implied = true},
    [SQL_DATE] = {"DATE", TYPE_DATE, .is_implied = true},
    [SQL_TIMESTAMP_S] = {"TIMESTAMP_S", .stored = TYPE_TIMESTAMP},
    [SQL_TIMESTAMP_MS] = {"TIMESTAMP_MS", .stored = TYPE_TIMESTAMP},
    [SQL_TIMESTAMP_NS] = {"TIMESTAMP_NS", .stored = TYPE_TIMESTAMP},
    [SQL_TIMESTAMP] = {"TIMESTAMP", .stored = TYPE_TIMESTAMP},
    [SQL_TIMESTAMPTZ] = {"TIMESTAMPTZ", TYPE_TIMESTAMP, .is_implied = true},
    [SQL_TIME] = {"TIME", .stored = TYPE_STRING},
    [SQL_TIME_NS] = {"TIME_NS", .stored = TYPE_STRING},
    [SQL_TIMETZ] = {"TIMETZ", .stored = TYPE_STRING},
    [SQL_INTERVAL] = {"INTERVAL", .stored = TYPE_STRING},
    [SQL_UUID] = {"UUID", .stored = TYPE_STRING},
    [SQL_BIT] = {"BIT", .stored = TYPE_STRING},
    [SQL_ENUM] = {"ENUM", .stored = TYPE_STRING},
    [SQL_VARCHAR] = {"VARCHAR", TYPE_STRING, .is_implied = true},
    [SQL_BLOB] = {"BLOB", TYPE_BINARY, .is_implied = true},
    [SQL_JSON] = {"JSON", TYPE_JSON, .is_implied = true},
    [SQL_LIST] = {"LIST", .stored = TYPE_JSON},
    [SQL_ARRAY] = {"ARRAY", .stored = TYPE_JSON},
    [SQL_STRUCT] = {"STRUCT", .stored = TYPE_JSON},
    [SQL_MAP] = {"MAP", .stored = TYPE_JSON},
};

sql_type *sql_type_new(sql_kind kind) {
    sql_type *t = g_atomic_rc_box_new0(sql_type);
    t->kind = kind;
    t->members = g_ptr_array_new_with_free_func((GDestroyNotify)sql_type_unref);
    t->names = g_ptr_array_new_with_free_func(g_free);
    return t;
}

sql_type *sql_type_ref(const sql_type *t) {
    return t ? g_atomic_rc_box_acquire((sql_type *)t) : NULL;
}

static void sql_type_clear(void *box) {
    sql_type *t = box;
    g_ptr_array_unref(t->members);
    g_ptr_array_unref(t->names);
}

void sql_type_unref(sql_type *t) {
    if (t)
        g_atomic_rc_box_release_full(t, sql_type_clear);
}

type_kind sql_kind_stored_as(sql_kind kind) {
    return kinds[kind].stored;
}

bool sql_kind_is_implied(sql_kind kind) {
    return kinds[kind].is_implied;
}

bool sql_type_has(const sql_type *t, bool (*test)(const sql_type *)) {
    bool has = test(t);
    for (guint i = 0; !has && i < t->members->len; i++)
        has = sql_type_has(sql_type_member(t, i), test);
    return has;
}

bool sql_type_equal(const sql_type *a, const sql_type *b) {
    if (!a || !b || a == b)
        return a == b;
    bool same = a->kind == b->kind && a->size == b->size && a->scale == b->scale &&
                a->members->len == b->members->len && a->names->len == b->names->len;
    for (guint i = 0; same && i < a->names->len; i++)
        same = g_str_equal(a->names->pdata[i], b->names->pdata[i]);
    for (guint i = 0; same && i < a->members->len; i++)
        same = sql_type_equal(sql_type_member(a, i), sql_type_member(b, i));
    return same;
}

// A struct's members are matched by name, and the others' by position.
static bool holds_parts(const sql_type *wide, const sql_type *narrow) {
    for (guint i = 0; i < MAX(narrow->members->len, narrow->names->len); i++) {
        guint at = i;
        if (narrow->names->len && !g_ptr_array_find_with_equal_func(
                                      wide->names, narrow->names->pdata[i], g_str_equal, &at))
            return false;
        if (narrow->members->len &&
            (at >= wide->members->len ||
             !sql_type_holds(sql_type_member(wide, at), sql_type_member(narrow, i))))
            return false;
    }
    return true;
}

bool sql_type_holds(const sql_type *wide, const sql_type *narrow) {
    if (!wide || !narrow)
        return !wide;
    sql_kind to = wide->kind, from = narrow->kind;
    if (to == SQL_JSON || sql_type_equal(wide, narrow))
        return true;
    if (kinds[to].bits && kinds[from].bits)
        return kinds[to].bits >= kinds[from].bits && kinds[to].is_signed >= kinds[from].is_signed;
    if (to == SQL_DECIMAL)
        return from == to && wide->scale >= narrow->scale &&
               wide->size - wide->scale >= narrow->size - narrow->scale;
    if (kinds[to].stored != kinds[from].stored)
        return false;
    if (to == SQL_TIMESTAMP_MS || to == SQL_TIMESTAMP)
        return from < to;
    if (to == SQL_LIST && from == SQL_ARRAY)
        return holds_parts(wide, narrow);
    return kinds[to].is_implied ||
           (to == from && wide->size == narrow->size && holds_parts(wide, narrow));
}

bool sql_type_pick_wider(const sql_type *a, const sql_type *b, const sql_type **out) {
    *out = sql_type_holds(a, b) ? a : b;
    return sql_type_holds(*out, a);
}

static void write_parts(GString *sql, const sql_type *t) {
    g_string_append(sql, kinds[t->kind].name);
    guint count = MAX(t->members->len, t->names->len);
    for (guint i = 0; i < count; i++) {
        g_string_append(sql, i ? ", " : "(");
        if (t->names->len)
            text_append_quoted(sql, t->kind == SQL_ENUM ? '\'' : '"', t->names->pdata[i]);
        if (t->members->len)
            sql_type_write(g_string_append(sql, t->names->len ? " " : ""), sql_type_member(t, i));
    }
    g_string_append(sql, count ? ")" : "");
}

void sql_type_write(GString *sql, const sql_type *t) {
    if (t->kind == SQL_DECIMAL) {
        g_string_append_printf(sql, "DECIMAL(%d,%d)", t->size, t->scale);
    } else if (t->kind == SQL_LIST) {
        sql_type_write(sql, sql_type_member(t, 0));
        g_string_append(sql, "[]");
    } else if (t->kind == SQL_ARRAY) {
        sql_type_write(sql, sql_type_member(t, 0));
        g_string_append_printf(sql, "[%d]", t->size);
    } else {
        write_parts(sql, t);
    }
}

char *sql_type_to_text(const sql_type *t, column_type stored) {
    g_autoptr(sql_type) implied = sql_type_new(SQL_JSON);
    for (sql_kind kind = 0; kind < G_N_ELEMENTS(kinds); kind++)
        if (kinds[kind].is_implied && kinds[kind].stored == stored.kind)
            implied->kind = kind;
    implied->size = stored.precision;
    implied->scale = stored.scale;
    GString *text = g_string_new(NULL);
    sql_type_write(text, t ? t : implied);
    return g_string_free(text, FALSE);
}

json *sql_type_to_json(const sql_type *t) {
    json *j = json_new_object();
    json_add(j, "kind", json_new_string(kinds[t->kind].name));
    if (t->size)
        json_add(j, "size", json_new_int(t->size));
    if (t->scale)
        json_add(j, "scale", json_new_int(t->scale));
    json *names = t->names->len ? json_add(j, "names", json_new_array()) : NULL;
    for (guint i = 0; i < t->names->len; i++)
        json_push(names, json_new_string(t->names->pdata[i]));
    json *members = t->members->len ? json_add(j, "members", json_new_array()) : NULL;
    for (guint i = 0; i < t->members->len; i++)
        json_push(members, sql_type_to_json(sql_type_member(t, i)));
    return j;
}

static bool has_its_parts(const sql_type *t) {
    guint members = t->members->len, names = t->names->len;
    if (t->kind == SQL_STRUCT)
        return members > 0 && names == members;
    if (t->kind == SQL_ENUM)
        return members == 0 && names > 0;
    if (t->kind == SQL_MAP)
        return names == 0 && members == 2 && !sql_type_is_nested(sql_type_member(t, 0));
    return names == 0 && members == sql_type_is_nested(t);
}

static bool read_sizes(const json *j, sql_type *t) {
    int64_t size = json_int(json_get(j, "size"), 0), scale = json_int(json_get(j, "scale"), 0);
    t->size = (int)size;
    t->scale = (int)scale;
    if (t->kind == SQL_DECIMAL)
        return size >= 1 && size <= MOST_DIGITS && scale >= 0 && scale <= size;
    return scale == 0 && (t->kind == SQL_ARRAY ? size >= 1 && size <= LONGEST_ARRAY : size == 0);
}

static sql_type *read_type(const json *j, int depth) {
    sql_kind kind = 0;
    while (kind < G_N_ELEMENTS(kinds) && !json_says(j, "kind", kinds[kind].name))
        kind++;
    if (kind == G_N_ELEMENTS(kinds) || depth > SQL_TYPE_DEPTH)
        return NULL;
    g_autoptr(sql_type) t = sql_type_new(kind);
    const json *names = json_get(j, "names"), *members = json_get(j, "members");
    for (size_t i = 0; i < json_count(names); i++) {
        if (!json_text(json_at(names, i)))
            return NULL;
        g_ptr_array_add(t->names, g_strdup(json_text(json_at(names, i))));
    }
    for (size_t i = 0; i < json_count(members); i++) {
        sql_type *member = read_type(json_at(members, i), depth + 1);
        if (!member)
            return NULL;
        g_ptr_array_add(t->members, member);
    }
    return read_sizes(j, t) && has_its_parts(t) ? g_steal_pointer(&t) : NULL;
}

sql_type *sql_type_from_json(const json *j, column_type stored) {
    g_autoptr(sql_type) t = read_type(j, 0);
    bool fits = t && !kinds[t->kind].is_implied && kinds[t->kind].stored == stored.kind &&
                (stored.kind != TYPE_DECIMAL || stored.scale == 0);
    return fits ? g_steal_pointer(&t) : NULL;
}
