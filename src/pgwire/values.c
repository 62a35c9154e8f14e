#include "pgwire/values.h"

#include <inttypes.h>

#include "db/postgres_binary.h"
#include "model/value/calendar.h"
#include "model/value/number.h"

enum {
    CHUNK_DIGITS = 19, // A uint64_t holds them.
    FRACTION_DIGITS = 6,
};

static void append(GString *out, const char *bytes, size_t size) {
    memcpy(pgwire_reserve(out, size), bytes, size);
    out->len += size;
}

// Writes at least `width` digits that end at `end`, and returns their start.
static char *digits_before(char *end, uint64_t number, int width) {
    char *at = end;
    for (; number >= 10; number /= 100) {
        *--at = (char)('0' + number % 10);
        *--at = (char)('0' + number % 100 / 10);
    }
    if (number)
        *--at = (char)('0' + number);
    while (end - at < width)
        *--at = '0';
    return at;
}

// With all the digits of its scale.
static void write_scaled(GString *out, int128 scaled, int scale) {
    char digits[DECIMAL_DIGITS + 2], *end = digits + sizeof digits, *at = end;
    uint128 rest = int128_magnitude(scaled);
    if (rest > UINT64_MAX) {
        at = digits_before(at, (uint64_t)(rest % powers_of_ten[CHUNK_DIGITS]), CHUNK_DIGITS);
        rest /= powers_of_ten[CHUNK_DIGITS];
    }
    at = digits_before(at, (uint64_t)rest, scale + 1 - (int)(end - at));
    if (scaled < 0)
        append(out, "-", 1);
    append(out, at, (size_t)(end - at - scale));
    if (scale) {
        append(out, ".", 1);
        append(out, end - scale, (size_t)scale);
    }
}

static void write_float(GString *out, double number) {
    size_t start = out->len;
    float_write(out, number);
    if (out->str[out->len - 2] == '.' && out->str[out->len - 1] == '0')
        out->len -= 2;
    else if (out->len - start > 3 && memcmp(out->str + out->len - 3, "e-", 2) == 0)
        g_string_insert_c(out, (gssize)out->len - 1, '0');
}

// Returns whether it lies before year 1, which the end of the value must then say.
static bool write_day(GString *out, int32_t days) {
    size_t start = out->len;
    date_write(out, days);
    if (date_in_range(days))
        return false;
    char *rest = NULL;
    int64_t year = g_ascii_strtoll(out->str + start, &rest, 10);
    g_autofree char *month_and_day = g_strdup(rest);
    g_string_append_printf(g_string_truncate(out, start), "%04" PRId64 "%s",
                           year < 1 ? 1 - year : year, month_and_day);
    return year < 1;
}

static void write_date(GString *out, int32_t days) {
    if (days == INT32_MAX || days <= -INT32_MAX)
        date_write(out, days);
    else if (write_day(out, days))
        g_string_append(out, " BC");
}

static void write_pair(GString *out, char before, int64_t number) {
    append(out, (char[]){before, (char)('0' + number / 10), (char)('0' + number % 10)}, 3);
}

static void write_time_of_day(GString *out, int64_t time_us) {
    write_pair(out, ' ', time_us / HOUR_US);
    write_pair(out, ':', time_us / MINUTE_US % 60);
    write_pair(out, ':', time_us / SECOND_US % 60);
    if (time_us % SECOND_US == 0)
        return;
    char fraction[1 + FRACTION_DIGITS] = ".";
    size_t size = sizeof fraction;
    digits_before(fraction + size, (uint64_t)(time_us % SECOND_US), FRACTION_DIGITS);
    while (fraction[size - 1] == '0')
        size--;
    append(out, fraction, size);
}

static void write_offset(GString *out, int seconds) {
    write_pair(out, seconds < 0 ? '-' : '+', ABS(seconds) / 3600);
    if (seconds % 3600)
        write_pair(out, ':', ABS(seconds) / 60 % 60);
    if (seconds % 60)
        write_pair(out, ':', ABS(seconds) % 60);
}

static int offset_seconds(GTimeZone *zone, int64_t instant_us) {
    if (!zone || !timestamp_in_range(instant_us))
        return 0;
    int64_t seconds = instant_us / SECOND_US - (instant_us % SECOND_US < 0);
    return g_time_zone_get_offset(zone,
                                  g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, seconds));
}

static void write_timestamp(GString *out, int64_t instant_us, bool has_zone, GTimeZone *zone) {
    if (instant_us == INT64_MAX || instant_us <= -INT64_MAX) {
        timestamp_write(out, instant_us);
        return;
    }
    int offset = has_zone ? offset_seconds(zone, instant_us) : 0;
    int64_t local_us = instant_us + offset * SECOND_US, time_us = local_us % DAY_US;
    bool is_bc = write_day(out, (int32_t)(local_us / DAY_US - (time_us < 0)));
    write_time_of_day(out, time_us < 0 ? time_us + DAY_US : time_us);
    if (has_zone)
        write_offset(out, offset);
    if (is_bc)
        g_string_append(out, " BC");
}

static void write_hex(GString *out, value v) {
    append(out, "\\x", 2);
    char *at = pgwire_reserve(out, 2 * v.bytes.size);
    for (size_t i = 0; i < v.bytes.size; i++) {
        *at++ = "0123456789abcdef"[(guchar)v.bytes.data[i] >> 4];
        *at++ = "0123456789abcdef"[v.bytes.data[i] & 15];
    }
    out->len += 2 * v.bytes.size;
}

// PostgreSQL has "mon" for DuckDB's "month", a plural for -1, and a + after a negative part.
static void write_interval_text(GString *out, value v) {
    g_autoptr(GString) text = g_string_new_len(v.bytes.data, (gssize)v.bytes.size);
    g_string_replace(g_string_append_c(text, ' '), "month", "mon", 1);
    g_string_replace(text, "-1 year ", "-1 years ", 1);
    g_string_replace(text, "-1 mon ", "-1 mons ", 1);
    g_string_replace(text, "-1 day ", "-1 days ", 1);
    g_string_truncate(text, text->len - 1);
    bool follows_negative = false;
    for (const char *at = text->str; *at; at++) {
        if ((at == text->str || at[-1] == ' ') && !g_ascii_isalpha(*at)) {
            if (follows_negative && *at != '-')
                g_string_append_c(out, '+');
            follows_negative = *at == '-';
        }
        g_string_append_c(out, *at);
    }
}

void pgwire_write_text(GString *out, uint32_t oid, column_type type, value v, GTimeZone *zone) {
    switch (type.kind) {
    case TYPE_BOOLEAN:
        append(out, v.boolean ? "t" : "f", 1);
        break;
    case TYPE_INT64:
        write_scaled(out, v.int64, 0);
        break;
    case TYPE_FLOAT64:
        write_float(out, v.float64);
        break;
    case TYPE_DECIMAL:
        write_scaled(out, v.decimal, type.scale);
        break;
    case TYPE_DATE:
        write_date(out, v.date);
        break;
    case TYPE_TIMESTAMP:
        write_timestamp(out, v.timestamp, oid == PGWIRE_TIMESTAMPTZ, zone);
        break;
    case TYPE_BINARY:
        write_hex(out, v);
        break;
    default:
        if (oid == PGWIRE_INTERVAL)
            write_interval_text(out, v);
        else
            append(out, v.bytes.data, v.bytes.size);
    }
}

// DuckDB's `-100:02:03.5`.
static int64_t read_clock_us(const char *text) {
    bool is_negative = *text == '-';
    char *at = NULL;
    uint64_t time_us = g_ascii_strtoull(text + is_negative, &at, 10) * HOUR_US;
    time_us += g_ascii_strtoull(at + 1, &at, 10) * MINUTE_US;
    time_us += g_ascii_strtoull(at + 1, &at, 10) * SECOND_US;
    for (uint64_t unit_us = SECOND_US / 10; *at && at[1]; unit_us /= 10)
        time_us += (uint64_t)(*++at - '0') * unit_us;
    return (int64_t)(is_negative ? -time_us : time_us);
}

// From DuckDB's `1 year 2 months 3 days 04:05:06`, any part of which may be missing.
static void write_interval(GString *out, const char *text) {
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    int64_t months = 0, days = 0;
    char **at = words;
    for (; at[0] && at[1]; at += 2) {
        int64_t count = g_ascii_strtoll(at[0], NULL, 10);
        if (*at[1] == 'd')
            days = count;
        else
            months += *at[1] == 'y' ? 12 * count : count;
    }
    pg_binary_int64(out, *at ? read_clock_us(*at) : 0);
    pg_binary_int32(out, (int32_t)days);
    pg_binary_int32(out, (int32_t)months);
}

static void write_uuid(GString *out, const char *text) {
    for (const char *at = text; *at; at += 2) {
        at += *at == '-';
        g_string_append_c(out,
                          (char)(g_ascii_xdigit_value(at[0]) * 16 + g_ascii_xdigit_value(at[1])));
    }
}

// For the types that the engine gives as their text.
static void write_from_text(GString *out, uint32_t oid, value v) {
    g_autofree char *text = g_strndup(v.bytes.data, v.bytes.size);
    pg_binary_int32(out, pgwire_type_size(oid));
    if (oid == PGWIRE_TIME)
        pg_binary_int64(out, read_clock_us(text));
    else if (oid == PGWIRE_INTERVAL)
        write_interval(out, text);
    else
        write_uuid(out, text);
}

void pgwire_write_binary(GString *out, uint32_t oid, column_type type, value v) {
    switch (oid) {
    case PGWIRE_INT2:
        pg_binary_int32(out, sizeof(int16_t));
        pg_binary_int16(out, (int16_t)v.int64);
        break;
    case PGWIRE_INT4:
    case PGWIRE_OID:
        pg_binary_int32(out, sizeof(int32_t));
        pg_binary_int32(out, (int32_t)v.int64);
        break;
    case PGWIRE_TIME:
    case PGWIRE_INTERVAL:
    case PGWIRE_UUID:
        write_from_text(out, oid, v);
        break;
    default:
        pg_binary_write(out, type, v);
    }
}
