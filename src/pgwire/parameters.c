#include "pgwire/parameters.h"

#include <inttypes.h>

#include "base/options.h"
#include "base/text.h"
#include "db/postgres_binary.h"
#include "model/value/calendar.h"
#include "model/value/number.h"
#include "pgwire/error.h"
#include "pgwire/types.h"

typedef struct {
    const pgwire_type *type; // Of the value, or of its elements.
    int whole_digits, scale; // The most in any numeric so far.
} conversion;

static tarn_error *refuse_text(const conversion *c, const char *text) {
    g_autofree char *shown = text_excerpt(text, strlen(text));
    return pgwire_error("22P02", "%s is not a value of the type %s", shown, c->type->spelling);
}

static tarn_error *refuse_binary(const conversion *c) {
    return pgwire_error("22P03", "the bytes are not a value of the type %s", c->type->spelling);
}

// As DuckDB reads a BLOB.
static void write_bytes(GString *out, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(out, "\\x%02x", (guchar)bytes[i]);
}

static int64_t read_integer(wire *r, const pgwire_type *type) {
    return type->size == 2   ? (int16_t)wire_16(r)
           : type->size == 4 ? (int32_t)wire_32(r)
                             : (int64_t)wire_64(r);
}

// These write a binary value as the text that a client could have sent in its place.

static bool spell_numeric(GString *out, wire *r) {
    uint64_t count = wire_16(r);
    int64_t weight = (int16_t)wire_16(r);
    uint64_t sign = wire_16(r);
    wire_bytes(r, 2); // How many digits of the fraction to show.
    g_string_append(out, sign == 0 ? "0" : sign == NUMERIC_NEGATIVE ? "-0" : "NaN or infinity ");
    for (uint64_t i = 0; i < count && !r->is_broken; i++) {
        unsigned group = wire_16(r);
        if (group >= NUMERIC_BASE)
            return false;
        g_string_append_printf(out, "%04u", group);
    }
    g_string_append_printf(out, "e%" PRId64, 4 * (weight + 1 - (int64_t)count));
    return true;
}

static void spell_float(GString *out, wire *r, size_t size) {
    union {
        uint64_t wide_bits;
        uint32_t narrow_bits;
        double wide;
        float narrow;
    } number;
    if (size == sizeof(double))
        number.wide_bits = wire_64(r);
    else
        number.narrow_bits = wire_32(r);
    float_write(out, size == sizeof(double) ? number.wide : number.narrow);
}

static bool spell_moment(GString *out, wire *r, const pgwire_type *type) {
    bool is_date = type->oid == PGWIRE_DATE;
    int64_t count = read_integer(r, type);
    int64_t largest = is_date ? INT32_MAX : INT64_MAX;
    int64_t offset = DAYS_FROM_1970_TO_2000 * (is_date ? 1 : DAY_US);
    bool is_infinite = count == largest || count == -largest - 1;
    if (!is_infinite && count >= largest - offset)
        return false;
    count += is_infinite ? 0 : offset;
    if (is_date)
        date_write(out, (int32_t)count);
    else
        timestamp_write(out, count);
    if (out->str[0] == '+')
        g_string_erase(out, 0, 1);
    return true;
}

static bool spell_time(GString *out, int64_t time_us) {
    g_string_printf(out, "%02" PRId64 ":%02" PRId64 ":%02" PRId64 ".%06" PRId64, time_us / HOUR_US,
                    time_us / MINUTE_US % 60, time_us / SECOND_US % 60, time_us % SECOND_US);
    return time_us >= 0 && time_us <= DAY_US;
}

static void spell_interval(GString *out, wire *r) {
    int64_t time_us = (int64_t)wire_64(r), days = (int32_t)wire_32(r);
    g_string_printf(out, "%" PRId32 " months %" PRId64 " days %" PRId64 " microseconds",
                    (int32_t)wire_32(r), days, time_us);
}

static void spell_rest(GString *out, wire *r, bool as_hex) {
    size_t size = (size_t)(r->end - r->at);
    const char *bytes = wire_bytes(r, size);
    g_autofree char *hex = as_hex ? text_hex(bytes, size) : NULL;
    g_string_append_len(out, hex ?: bytes, (gssize)(hex ? 2 * size : size));
}

static bool spell(GString *out, wire *r, const pgwire_type *type) {
    switch (type->oid) {
    case PGWIRE_BOOL:
        g_string_append(out, wire_8(r) ? "t" : "f");
        return true;
    case PGWIRE_INT2:
    case PGWIRE_INT4:
    case PGWIRE_INT8:
        g_string_printf(out, "%" PRId64, read_integer(r, type));
        return true;
    case PGWIRE_OID:
        g_string_printf(out, "%" PRIu32, wire_32(r));
        return true;
    case PGWIRE_FLOAT4:
    case PGWIRE_FLOAT8:
        spell_float(out, r, (size_t)type->size);
        return true;
    case PGWIRE_NUMERIC:
        return spell_numeric(out, r);
    case PGWIRE_DATE:
    case PGWIRE_TIMESTAMP:
    case PGWIRE_TIMESTAMPTZ:
        return spell_moment(out, r, type);
    case PGWIRE_TIME:
        return spell_time(out, (int64_t)wire_64(r));
    case PGWIRE_INTERVAL:
        spell_interval(out, r);
        return true;
    case PGWIRE_UUID:
        spell_rest(out, r, true);
        return out->len == 2 * (size_t)type->size;
    case PGWIRE_BYTEA:
        spell_rest(g_string_append(out, "\\x"), r, true);
        return true;
    default: // A jsonb begins with its version.
        if (type->oid == PGWIRE_JSONB && wire_8(r) != 1)
            return false;
        spell_rest(out, r, false);
        return true;
    }
}

// These write a text as DuckDB's cast reads it exactly, which by itself would round or cut some.

static bool respell_boolean(GString *out, const char *text) {
    g_autofree char *word = g_ascii_strdown(text, -1);
    bool is_true = g_strv_contains(NAMES("t", "true", "y", "yes", "on", "1"), word);
    g_string_append(out, is_true ? "true" : "false");
    return is_true || g_strv_contains(NAMES("f", "false", "n", "no", "off", "0"), word);
}

static bool respell_integer(GString *out, const char *text) {
    numeral n = {0};
    int64_t number = 0;
    if (!numeral_read(text, strlen(text), &n) || numeral_to_int64(&n, &number) != NUMBER_FITS)
        return false;
    g_string_printf(out, "%" PRId64, number);
    return true;
}

static tarn_error *respell_numeric(conversion *c, GString *out, const char *text) {
    numeral n = {0};
    if (!numeral_read(text, strlen(text), &n))
        return refuse_text(c, text);
    int128 scaled = 0;
    int scale = 0;
    while (scale <= DECIMAL_DIGITS &&
           numeral_to_scaled(&n, DECIMAL_DIGITS, scale, &scaled) != NUMBER_FITS)
        scale++;
    int digits = 1;
    while (digits < DECIMAL_DIGITS && int128_magnitude(scaled) >= powers_of_ten[digits])
        digits++;
    c->whole_digits = MAX(c->whole_digits, digits - scale);
    c->scale = MAX(c->scale, scale);
    if (c->whole_digits + c->scale > DECIMAL_DIGITS)
        return error_hint(pgwire_error("22003", "the number needs over %d digits", DECIMAL_DIGITS),
                          "round it, or send it as a float8");
    scaled_write(out, scaled, scale);
    return NULL;
}

static bool is_octal(const char *at) {
    return at[0] >= '0' && at[0] <= '3' && strspn(at, "01234567") >= 3;
}

// In hexadecimal after `\x`, or else with `\\` and `\ooo`.
static bool respell_bytes(GString *out, const char *text) {
    bool is_hex = g_str_has_prefix(text, "\\x");
    for (const char *at = is_hex ? text + 2 : text; *at; at++) {
        char byte = *at;
        if (is_hex && g_ascii_isxdigit(at[0]) && g_ascii_isxdigit(at[1])) {
            byte = (char)(g_ascii_xdigit_value(at[0]) * 16 + g_ascii_xdigit_value(at[1]));
            at++;
        } else if (!is_hex && *at == '\\' && is_octal(at + 1)) {
            byte = (char)((at[1] - '0') * 64 + (at[2] - '0') * 8 + at[3] - '0');
            at += 3;
        } else if (is_hex || (*at == '\\' && *++at != '\\')) {
            return false;
        }
        write_bytes(out, &byte, 1);
    }
    return true;
}

static tarn_error *respell_moment(GString *out, const char *text) {
    if (strcasestr(text, "BC"))
        return error_hint(pgwire_error("22008", "a date cannot be given as BC"),
                          "write a negative year: 1 BC is 0000, and 2 BC is -0001");
    g_string_append(out, text);
    // JDBC sends a date as `2026-01-31 +01`, also where a timestamp is wanted.
    size_t size = strlen("2026-01-31 ");
    if (out->len > size && text[4] == '-' && text[size - 1] == ' ' && strchr("+-", text[size]))
        g_string_insert(out, (gssize)size, "00:00:00");
    return NULL;
}

static tarn_error *respell(conversion *c, GString *out, const char *text) {
    switch (c->type->oid) {
    case PGWIRE_BOOL:
        return respell_boolean(out, text) ? NULL : refuse_text(c, text);
    case PGWIRE_INT2:
    case PGWIRE_INT4:
    case PGWIRE_INT8:
    case PGWIRE_OID:
        return respell_integer(out, text) ? NULL : refuse_text(c, text);
    case PGWIRE_NUMERIC:
        return respell_numeric(c, out, text);
    case PGWIRE_BYTEA:
        return respell_bytes(out, text) ? NULL : refuse_text(c, text);
    case PGWIRE_DATE:
    case PGWIRE_TIMESTAMP:
    case PGWIRE_TIMESTAMPTZ:
        return respell_moment(out, text);
    default:
        g_string_append(out, text);
        return NULL;
    }
}

static tarn_error *check_text(const GString *text) {
    if (g_utf8_validate_len(text->str, text->len, NULL))
        return NULL;
    return error_hint(pgwire_error("22021", "the text holds a NUL, or is not UTF-8"),
                      "send bytes as a bytea");
}

// Appends the value to `values`.
static tarn_error *read_scalar(conversion *c, const pgwire_argument *a, json *values) {
    if (!a->bytes) {
        json_push(values, json_new_null());
        return NULL;
    }
    g_autoptr(GString) given = g_string_new(NULL), exact = g_string_new(NULL);
    wire r = {.at = a->bytes, .end = a->bytes + a->size};
    if (!a->is_binary)
        g_string_append_len(given, a->bytes, (gssize)a->size);
    else if (!spell(given, &r, c->type) || !wire_is_read_exactly(&r))
        return refuse_binary(c);
    TRY(check_text(given));
    bool keeps_spaces = strchr("SZU", c->type->category);
    TRY(respell(c, exact, keeps_spaces ? given->str : g_strstrip(given->str)));
    json_push(values, json_new_string(exact->str));
    return NULL;
}

static tarn_error *refuse_array(void) {
    return pgwire_error("22P02", "the value is not an array of one dimension, such as {1,2}");
}

static tarn_error *read_binary_array(conversion *c, const pgwire_argument *a, json *values) {
    wire r = {.at = a->bytes, .end = a->bytes + a->size};
    uint64_t dimensions = wire_32(&r);
    wire_bytes(&r, 4); // Whether it has nulls.
    if (dimensions > 1 || wire_32(&r) != c->type->oid)
        return refuse_array();
    uint64_t count = dimensions ? wire_32(&r) : 0;
    wire_bytes(&r, 4 * dimensions); // The first index.
    for (; count > 0 && !r.is_broken; count--) {
        int64_t size = (int32_t)wire_32(&r);
        const char *bytes = size == -1 ? NULL : wire_bytes(&r, (size_t)size);
        TRY(read_scalar(c, &(pgwire_argument){bytes, (size_t)size, true}, values));
    }
    return wire_is_read_exactly(&r) ? NULL : refuse_array();
}

static const char *skip_spaces(const char *at) {
    while (g_ascii_isspace(*at))
        at++;
    return at;
}

// Reads up to the comma or brace after an element, and returns that. NULL if there is none.
static const char *read_element(const char *at, GString *out, bool *is_null) {
    bool is_quoted = *at == '"', is_escaped = false;
    size_t kept = 0; // Without the spaces at its end.
    for (at += is_quoted; *at && !strchr(is_quoted ? "\"" : "\",{}", *at); at++) {
        bool escapes = *at == '\\' && at[1];
        at += escapes;
        is_escaped |= escapes;
        g_string_append_c(out, *at);
        if (is_quoted || escapes || !g_ascii_isspace(*at))
            kept = out->len;
    }
    g_string_truncate(out, kept);
    *is_null = !is_quoted && !is_escaped && g_ascii_strcasecmp(out->str, "null") == 0;
    if (is_quoted && *at)
        at = skip_spaces(at + 1);
    return (*at == ',' || *at == '}') && (is_quoted || kept > 0) ? at : NULL;
}

static tarn_error *read_text_array(conversion *c, const pgwire_argument *a, json *values) {
    g_autoptr(GString) text = g_string_new_len(a->bytes, (gssize)a->size);
    TRY(check_text(text));
    const char *at = skip_spaces(text->str);
    if (*at != '{')
        return refuse_array();
    if (*skip_spaces(at + 1) == '}')
        at = skip_spaces(at + 1);
    while (*at != '}') {
        g_autoptr(GString) item = g_string_new(NULL);
        bool is_null = false;
        at = read_element(skip_spaces(at + 1), item, &is_null);
        if (!at)
            return refuse_array();
        TRY(read_scalar(c, &(pgwire_argument){is_null ? NULL : item->str, item->len, false},
                        values));
    }
    return *skip_spaces(at + 1) ? refuse_array() : NULL;
}

static tarn_error *read_value(conversion *c, bool is_array, const pgwire_argument *a, json *into) {
    if (is_array && a->bytes) {
        json *values = json_add(into, "value", json_new_array());
        return a->is_binary ? read_binary_array(c, a, values) : read_text_array(c, a, values);
    }
    g_autoptr(json) one = json_new_array();
    TRY(read_scalar(c, a, one));
    json_add(into, "value", json_copy(json_at(one, 0)));
    return NULL;
}

tarn_error *pgwire_parameter_read(uint32_t oid, const pgwire_argument *argument, json **out) {
    g_autoptr(json) parameter = json_new_object();
    conversion c = {.type = pgwire_type_find(oid)};
    if (!c.type && (oid || argument))
        return error_hint(pgwire_error("0A000", "the type with the oid %u is not supported", oid),
                          "send it as text, and cast it in the query");
    if (c.type) {
        bool is_array = c.type->oid != oid;
        if (argument)
            TRY(read_value(&c, is_array, argument, parameter));
        g_autoptr(GString) cast = g_string_new(c.type->cast);
        if (c.whole_digits + c.scale > 0)
            g_string_append_printf(cast, "(%d,%d)", c.whole_digits + c.scale, c.scale);
        json_add(parameter, "type",
                 json_new_string(g_string_append(cast, is_array ? "[]" : "")->str));
    }
    *out = g_steal_pointer(&parameter);
    return NULL;
}
