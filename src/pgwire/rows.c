#include "pgwire/rows.h"

#include "base/limits.h"
#include "db/postgres_binary.h"
#include "model/value/number.h"
#include "pgwire/error.h"
#include "pgwire/values.h"

// The largest stored row fits, in hexadecimal.
#define MOST_ROW_BYTES (3 * LIMIT_ROW_BYTES)

typedef struct {
    uint32_t oid; // For an array, that of its elements.
    bool is_array;
    bool is_vector; // An array that PostgreSQL's catalog counts from 0, and spells without braces.
    bool is_binary;
    bool is_unexpected; // A null is of any type, and the engine may give that type as any other.
} field;

struct pgwire_row_format {
    field *fields;
    GTimeZone *zone;
};

static tarn_error *refuse_stale(void) {
    return error_hint(pgwire_error("0A000", PGWIRE_STALE_TYPES),
                      "the query's columns have changed; prepare it again");
}

tarn_error *pgwire_row_format_new(const json *columns, const json *fields, const char *time_zone,
                                  pgwire_row_format **out) {
    if (json_count(fields) != json_count(columns))
        return refuse_stale();
    pgwire_row_format *f = g_new(pgwire_row_format, 1);
    f->fields = g_new(field, json_count(columns));
    f->zone = time_zone ? g_time_zone_new_identifier(time_zone) : NULL;
    for (size_t i = 0; i < json_count(columns); i++) {
        uint32_t oid = (uint32_t)json_int(json_get(json_at(columns, i), "oid"), 0);
        uint32_t element = oid == PGWIRE_INT2VECTOR ? PGWIRE_INT2 : pgwire_type_find(oid)->oid;
        f->fields[i] =
            (field){.oid = element,
                    .is_array = element != oid,
                    .is_vector = oid == PGWIRE_INT2VECTOR,
                    .is_binary = json_is_true(json_get(json_at(fields, i), "binary")),
                    .is_unexpected = oid != json_int(json_get(json_at(fields, i), "oid"), 0)};
    }
    *out = f;
    return NULL;
}

void pgwire_row_format_free(pgwire_row_format *f) {
    if (!f)
        return;
    g_clear_pointer(&f->zone, g_time_zone_unref);
    g_free(f->fields);
    g_free(f);
}

static tarn_error *check_text(value v) {
    if (!memchr(v.bytes.data, 0, v.bytes.size))
        return NULL;
    return error_hint(pgwire_error("22021", "a value holds a NUL, which PostgreSQL's text cannot"),
                      "select replace(NAME, chr(0), ''), or encode(NAME) for its bytes");
}

// An item of the JSON in which the engine gives a list.
static tarn_error *read_element(const json *item, uint32_t oid, const sql_type *member,
                                column_type *type, value *v) {
    const char *text = json_text(item);
    numeral n = {0};
    if (oid == PGWIRE_BOOL) {
        type->kind = TYPE_BOOLEAN;
        v->boolean = json_is_true(item);
    } else if (oid == PGWIRE_TEXT) {
        type->kind = TYPE_STRING;
        *v = (value){.bytes = {text, json_text_size(item)}};
        return check_text(*v);
    } else if (oid == PGWIRE_FLOAT8) {
        type->kind = TYPE_FLOAT64;
        v->float64 = g_ascii_strtod(text, NULL);
    } else if (oid == PGWIRE_NUMERIC) {
        *type = (column_type){.kind = TYPE_DECIMAL, .scale = (uint8_t)member->scale};
        if (!numeral_read(text, json_text_size(item), &n) ||
            numeral_to_scaled(&n, DECIMAL_DIGITS, type->scale, &v->decimal) != NUMBER_FITS)
            return error_hint(pgwire_error("22003", "%s has over %d digits", text, DECIMAL_DIGITS),
                              "cast the list to VARCHAR[]");
    } else {
        type->kind = TYPE_INT64;
        v->int64 = json_int(item, 0);
    }
    return NULL;
}

static void write_text_element(GString *out, value v) {
    bool is_plain = v.bytes.size > 0 && !strpbrk(v.bytes.data, "{},\"\\ \t\n\r\v\f") &&
                    g_ascii_strcasecmp(v.bytes.data, "null") != 0;
    g_string_append(out, is_plain ? "" : "\"");
    for (const char *at = v.bytes.data; *at; at++)
        g_string_append_c(*at == '"' || *at == '\\' ? g_string_append_c(out, '\\') : out, *at);
    g_string_append(out, is_plain ? "" : "\"");
}

static tarn_error *write_element(GString *out, const field *f, const sql_type *member,
                                 const json *item) {
    if (json_kind_of(item) == JSON_NULL) {
        if (f->is_binary)
            pg_binary_int32(out, -1);
        else
            g_string_append(out, "NULL");
        return NULL;
    }
    column_type type = {0};
    value v = {0};
    TRY(read_element(item, f->oid, member, &type, &v));
    if (f->is_binary)
        pgwire_write_binary(out, f->oid, type, v);
    else if (f->oid == PGWIRE_TEXT)
        write_text_element(out, v);
    else
        pgwire_write_text(out, f->oid, type, v, NULL);
    return NULL;
}

static void write_array_head(GString *out, const field *f, const json *items) {
    bool has_null = false;
    for (size_t i = 0; i < json_count(items); i++)
        has_null |= json_kind_of(json_at(items, i)) == JSON_NULL;
    pg_binary_int32(out, json_count(items) > 0); // Its dimensions.
    pg_binary_int32(out, has_null);
    pg_binary_int32(out, (int32_t)f->oid);
    if (json_count(items) > 0) {
        pg_binary_int32(out, (int32_t)json_count(items));
        pg_binary_int32(out, !f->is_vector); // The first index.
    }
}

static tarn_error *write_array(GString *out, const field *f, const sql_type *list, value v) {
    g_autoptr(json) items = NULL;
    TRY(json_parse_trusted(v.bytes.data, v.bytes.size, &items));
    bool has_braces = !f->is_binary && !f->is_vector;
    if (f->is_binary)
        write_array_head(out, f, items);
    g_string_append(out, has_braces ? "{" : "");
    for (size_t i = 0; i < json_count(items); i++) {
        if (i > 0 && !f->is_binary)
            g_string_append_c(out, has_braces ? ',' : ' ');
        TRY(write_element(out, f, sql_type_member(list, 0), json_at(items, i)));
    }
    g_string_append(out, has_braces ? "}" : "");
    return NULL;
}

static tarn_error *refuse_size(void) {
    return error_hint(pgwire_error("54000", "a row is larger than %zu MiB", MOST_ROW_BYTES / MIB),
                      "select parts of its values");
}

static tarn_error *write_cell(GString *out, const field *f, const column *c, value v,
                              GTimeZone *zone) {
    if (f->is_unexpected)
        return refuse_stale();
    if (c->type.kind == TYPE_STRING)
        TRY(check_text(v));
    if (f->is_binary && !f->is_array) {
        pgwire_write_binary(out, f->oid, c->type, v);
        return NULL;
    }
    size_t start = pgwire_leave_size(out);
    if (f->is_array)
        TRY(write_array(out, f, c->sql_type, v));
    else
        pgwire_write_text(out, f->oid, c->type, v, zone);
    pgwire_fill_size(out, start, 0);
    return NULL;
}

tarn_error *pgwire_row_write(GString *out, const pgwire_row_format *f, const batch *b, size_t row) {
    size_t start = pgwire_leave_size(g_string_append_c(out, 'D'));
    size_t count = b->schema->column_count;
    g_string_append_c(g_string_append_c(out, (char)(count >> 8)), (char)count);
    for (size_t i = 0; i < count; i++) {
        const column *c = &b->schema->columns[i];
        if (batch_has(b, i, row))
            TRY_AS(write_cell(out, &f->fields[i], c, batch_get(b, i, row), f->zone), "column %s",
                   c->name);
        else
            pg_binary_int32(out, -1);
    }
    if (out->len - start > MOST_ROW_BYTES)
        return refuse_size();
    pgwire_fill_size(out, start, sizeof(uint32_t));
    return NULL;
}
