#include "connectors/mysql/read/types.h"

#include <string.h>

#include "base/text.h"
#include "connectors/database/database.h"
#include "model/value/number.h"

enum {
    BINARY_CHARSET = 63,
    UNSIGNED_BIGINT_DIGITS = 20
};

typedef struct {
    const char *conversion; // Follows the column's name where it is selected. May be NULL.
    bool is_number;
    bool can_page;
    bool is_listed;
    bool may_lose_bytes;
    mysql_type type;
} column_traits;

// Selected plainly, a float would arrive rounded to six digits, and a bit as raw bytes.
#define FLOAT_TRAITS                                                                               \
    { .conversion = " * 1e0", .is_number = true }
#define NUMBER_TRAITS                                                                              \
    { .is_number = true, .can_page = true }
#define PAGED_TRAITS                                                                               \
    { .can_page = true }

// Any other type is a string, and cannot page.
static const struct {
    const char *const *names;
    type_kind kind;
    column_traits traits;
} families[] = {
    {NAMES("tinyint", "smallint", "mediumint", "int", "bigint", "year"), TYPE_INT64, NUMBER_TRAITS},
    {NAMES("decimal"), TYPE_DECIMAL, NUMBER_TRAITS},
    {NAMES("float", "double"), TYPE_FLOAT64, FLOAT_TRAITS},
    {NAMES("bit"), TYPE_INT64, {.conversion = " + 0", .is_number = true}},
    {NAMES("date"), TYPE_DATE, PAGED_TRAITS},
    {NAMES("datetime", "timestamp"), TYPE_TIMESTAMP, PAGED_TRAITS},
    {NAMES("char", "varchar", "time", "uuid", "inet4", "inet6"), TYPE_STRING, PAGED_TRAITS},
    {NAMES("enum", "set"), TYPE_STRING, {.is_listed = true}},
    {NAMES("json"), TYPE_JSON, {0}},
    {NAMES("binary", "varbinary"), TYPE_BINARY, PAGED_TRAITS},
    {NAMES("tinyblob", "blob", "mediumblob", "longblob", "vector", "geometry", "point",
           "linestring", "polygon", "multipoint", "multilinestring", "multipolygon",
           "geometrycollection", "geomcollection"),
     TYPE_BINARY,
     {0}},
};

static column_type fit_type(const mysql_type *type, type_kind kind) {
    bool is_bit = g_str_equal(type->name, "bit");
    if (is_bit && type->precision == 1)
        return (column_type){.kind = TYPE_BOOLEAN};
    if (is_bit ? type->precision == 64 : type->is_unsigned && g_str_equal(type->name, "bigint"))
        return (column_type){.kind = TYPE_DECIMAL, .precision = UNSIGNED_BIGINT_DIGITS};
    if (kind != TYPE_DECIMAL)
        return (column_type){.kind = kind, .zoneless = g_str_equal(type->name, "datetime")};
    int precision = MAX(MAX(type->precision, type->scale), 1);
    if (precision > DECIMAL_DIGITS)
        return (column_type){.kind = TYPE_STRING};
    return (column_type){
        .kind = kind, .precision = (uint8_t)precision, .scale = (uint8_t)type->scale};
}

static bool fits_unicode(const char *charset) {
    return g_str_has_prefix(charset, "utf") ||
           g_strv_contains(NAMES("latin1", "ucs2", "binary"), charset);
}

// Other character sets have values that do not come back from Unicode as they were. An index pads a
// char with spaces although its collation says not to.
static bool text_can_page(const mysql_type *type) {
    if (!type->charset || !type->collation)
        return true;
    if (g_str_equal(type->name, "char") && strstr(type->collation, "nopad"))
        return false;
    return fits_unicode(type->charset);
}

void mysql_type_assign(const mysql_type *type, arena *memory, source_column *out) {
    column_traits *traits = arena_alloc(memory, sizeof *traits);
    type_kind kind = TYPE_STRING;
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        if (g_strv_contains(families[i].names, type->name)) {
            kind = families[i].kind;
            *traits = families[i].traits;
        }
    }
    traits->type = *type;
    traits->type.name = arena_strdup(memory, type->name);
    traits->type.charset = arena_strdup(memory, type->charset);
    traits->type.collation = arena_strdup(memory, type->collation);
    traits->can_page &= text_can_page(type);
    traits->may_lose_bytes = kind == TYPE_STRING && type->charset && !fits_unicode(type->charset);
    out->type = fit_type(type, kind);
    out->detail = traits;
}

static bool is_marked_json(const MYSQL_FIELD *field) {
    MARIADB_CONST_STRING format = {0};
    mariadb_field_attr(&format, field, MARIADB_FIELD_ATTR_FORMAT_NAME);
    return format.length == strlen("json") && memcmp(format.str, "json", format.length) == 0;
}

// The name of a type that `families` treats like the field's.
static const char *name_field_type(const MYSQL_FIELD *field) {
    static const char *const names[] = {
        [MYSQL_TYPE_TINY] = "int",          [MYSQL_TYPE_SHORT] = "int",
        [MYSQL_TYPE_INT24] = "int",         [MYSQL_TYPE_LONG] = "int",
        [MYSQL_TYPE_LONGLONG] = "bigint",   [MYSQL_TYPE_YEAR] = "year",
        [MYSQL_TYPE_DECIMAL] = "decimal",   [MYSQL_TYPE_NEWDECIMAL] = "decimal",
        [MYSQL_TYPE_FLOAT] = "float",       [MYSQL_TYPE_DOUBLE] = "double",
        [MYSQL_TYPE_BIT] = "bit",           [MYSQL_TYPE_DATE] = "date",
        [MYSQL_TYPE_DATETIME] = "datetime", [MYSQL_TYPE_TIMESTAMP] = "timestamp",
        [MYSQL_TYPE_TIME] = "time",         [MYSQL_TYPE_JSON] = "json",
        [MYSQL_TYPE_NULL] = "null",         [MYSQL_TYPE_GEOMETRY] = "geometry",
    };
    if (field->type < G_N_ELEMENTS(names) && names[field->type])
        return names[field->type];
    if (field->flags & (ENUM_FLAG | SET_FLAG))
        return "enum";
    if (is_marked_json(field))
        return "json";
    return field->charsetnr == BINARY_CHARSET ? "blob" : "text";
}

// The client library does not know every collation of every server.
static const char *name_charset(const MYSQL_FIELD *field) {
    const MARIADB_CHARSET_INFO *known = mariadb_get_charset_by_nr(field->charsetnr);
    return known ? known->csname : "unknown";
}

void mysql_type_assign_field(const MYSQL_FIELD *field, arena *memory, source_column *out) {
    mysql_type type = {.name = name_field_type(field),
                       .is_unsigned = field->flags & UNSIGNED_FLAG,
                       .precision = (int)MIN(field->length, G_MAXUINT8),
                       .scale = (int)field->decimals,
                       .charset = name_charset(field)};
    if (g_str_equal(type.name, "decimal")) // Its length counts the sign and the point.
        type.precision -= !type.is_unsigned + (type.scale > 0);
    mysql_type_assign(&type, memory, out);
    out->source_type = type.name;
}

static const column_traits *traits_of(const source_column *field) {
    return field->detail;
}

const mysql_type *mysql_column_type(const source_column *field) {
    return &traits_of(field)->type;
}

bool mysql_column_can_page(const source_column *field) {
    return traits_of(field)->can_page;
}

bool mysql_column_is_listed(const source_column *field) {
    return traits_of(field)->is_listed;
}

bool mysql_column_may_lose_bytes(const source_column *field) {
    return traits_of(field)->may_lose_bytes;
}

// The server makes a question mark of what it cannot convert, or in some character sets U+FFFD. A
// round trip would not tell, as some have two codes for one character. No text here is empty,
// which under some values of sql_mode would be null.
static void write_lost_bytes(GString *out, const source_column *field) {
    g_autoptr(GString) name = g_string_new(NULL);
    text_append_quoted(name, '`', field->name);
    g_autofree char *converted =
        g_strdup_printf("CONVERT(%s USING utf8mb4) COLLATE utf8mb4_bin", name->str);
    g_string_append_printf(
        out,
        ", IF(CHAR_LENGTH(REPLACE(%s, '?', '\?\?')) <> CHAR_LENGTH(REPLACE(%s, '?', '\?\?')) "
        "OR (INSTR(%s, _utf8mb4 X'efbfbd') AND CHARSET(%s) NOT REGEXP '^(utf|ucs|gb18030)'), "
        "HEX(CONCAT(%s)), NULL)",
        converted, name->str, converted, name->str, name->str);
}

void mysql_column_write_selected(GString *out, const source_column *field) {
    text_append_quoted(out, '`', field->name);
    if (traits_of(field)->conversion)
        g_string_append(out, traits_of(field)->conversion);
    if (traits_of(field)->may_lose_bytes)
        write_lost_bytes(out, field);
}

// In quotes, the digits of a wide decimal might be compared as a float.
static bool is_wide_number(const source_column *field, value v) {
    numeral unused;
    return traits_of(field)->is_number && numeral_read(v.bytes.data, v.bytes.size, &unused);
}

static void write_moment(GString *out, column_type type, value v) {
    g_autoptr(GString) text = g_string_new(NULL);
    value_write_text(text, type, v);
    g_string_replace(text, "T", " ", 1);
    g_string_replace(text, "Z", "", 1);
    g_string_append_printf(out, "'%s'", text->str);
}

void mysql_column_write_literal(GString *out, const source_column *field, value v) {
    type_kind kind = field->type.kind;
    if (kind == TYPE_DATE || kind == TYPE_TIMESTAMP) {
        write_moment(out, field->type, v);
    } else if (!type_is_bytes(kind) || is_wide_number(field, v)) {
        value_write_text(out, field->type, v);
    } else {
        // A literal yields to the column's collation, so the comparison follows the index.
        g_autofree char *hex = text_hex(v.bytes.data, v.bytes.size);
        g_string_append_printf(out, "%s X'%s'", kind == TYPE_BINARY ? "_binary" : "_utf8mb4", hex);
    }
}
