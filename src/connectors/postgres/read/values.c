#include "connectors/postgres/read/values.h"

#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>

#include "base/text.h"
#include "connectors/postgres/read/array.h"
#include "model/value/number.h"

enum {
    UUID_BYTES = 16,
    JSONB_VERSION = 1,
};

#define NO_REAL_DATE "is outside the years 1 to 9999"
#define NO_NUMBER "is not a number"

pg_decoder *pg_decoder_new(job *j, const batch_sink *sink, batch_lane *lane) {
    pg_decoder *d = g_new(pg_decoder, 1);
    *d = (pg_decoder){.job = j,
                      .schema = sink->schema,
                      .rows = builder_new(j, sink, lane, &(value_syntax){.exact_numbers = true}),
                      .buffer = g_string_new(NULL)};
    return d;
}

void pg_decoder_free(pg_decoder *d) {
    if (!d)
        return;
    builder_free(d->rows);
    g_string_free(d->buffer, TRUE);
    g_free(d);
}

static void put(pg_decoder *d, size_t index, const pg_column *from, value v) {
    column_type type = from->type;
    type.zoneless = from->form == FORM_TIMESTAMP;
    builder_value(d->rows, index, type, v);
}

static void put_buffer(pg_decoder *d, size_t index, const pg_column *from) {
    put(d, index, from, (value){.bytes = {d->buffer->str, d->buffer->len}});
}

static bool check_text(pg_decoder *d, size_t index, const char *text, size_t size) {
    if (text_is_utf8(text, size))
        return true;
    builder_misfit(d->rows, index, text, size, "is not valid UTF-8");
    return false;
}

static void *make_plain_locale(G_GNUC_UNUSED void *nothing) {
    return newlocale(LC_ALL_MASK, "C", NULL);
}

// Reading a float and reading a double to narrow it round differently, for a few values.
static double read_float(pg_decoder *d, const pg_column *from, const char *text, size_t size) {
    static GOnce made = G_ONCE_INIT;
    locale_t plain = g_once(&made, make_plain_locale, NULL);
    g_string_append_len(g_string_truncate(d->buffer, 0), text, (gssize)size);
    return from->form == FORM_FLOAT4 ? strtof_l(d->buffer->str, NULL, plain)
                                     : strtod_l(d->buffer->str, NULL, plain);
}

static void decode_number_text(pg_decoder *d, size_t index, const pg_column *from, const char *text,
                               size_t size) {
    numeral n;
    value v;
    bool is_whole = from->type.kind == TYPE_INT64;
    if (!numeral_read(text, size, &n) ||
        (is_whole ? numeral_to_int64(&n, &v.int64)
                  : numeral_to_scaled(&n, from->type.precision, from->type.scale, &v.decimal)))
        builder_unheld(d->rows, index, text, size, NO_NUMBER);
    else
        put(d, index, from, v);
}

// Whatever the locale, the digits are those of the smallest unit.
static int128 read_money(const char *text, size_t size) {
    uint64_t units = 0;
    for (size_t i = 0; i < size; i++)
        if (g_ascii_isdigit(text[i]))
            units = units * 10 + (uint64_t)(text[i] - '0');
    return memchr(text, '-', size) || memchr(text, '(', size) ? -(int128)units : units;
}

static void decode_moment_text(pg_decoder *d, size_t index, const pg_column *from, const char *text,
                               size_t size) {
    moment m;
    if (moment_read_iso(text, size, &m) != MOMENT_READ ||
        !timestamp_in_range(m.local_us - m.offset_us))
        builder_unheld(d->rows, index, text, size, NO_REAL_DATE);
    else if (from->form == FORM_DATE)
        put(d, index, from, (value){.date = (int32_t)(m.local_us / DAY_US)});
    else
        put(d, index, from, (value){.timestamp = m.local_us - m.offset_us});
}

static void decode_hex(pg_decoder *d, size_t index, const pg_column *from, const char *text,
                       size_t size) {
    g_string_truncate(d->buffer, 0);
    for (size_t i = strlen("\\x"); i + 1 < size; i += 2)
        g_string_append_c(d->buffer, (char)(g_ascii_xdigit_value(text[i]) * 16 +
                                            g_ascii_xdigit_value(text[i + 1])));
    put_buffer(d, index, from);
}

// A column that is to hold numbers takes it as one, and a string keeps its padding zeros.
static void decode_numeral(pg_decoder *d, size_t index, const char *text, size_t size) {
    numeral n;
    if (d->schema->columns[index].type.kind != TYPE_STRING && numeral_read(text, size, &n))
        builder_json_text(d->rows, index, text, size);
    else
        builder_unheld(d->rows, index, text, size, NO_NUMBER);
}

// A string column takes a document's text, which is how a key of such a type is kept.
static void decode_document(pg_decoder *d, size_t index, const pg_column *from, const char *text,
                            size_t size) {
    if (d->schema->columns[index].type.kind == TYPE_STRING)
        builder_json_string(d->rows, index, text, size);
    else
        put(d, index, from, (value){.bytes = {text, size}});
}

static void decode_array(pg_decoder *d, size_t index, const pg_column *from, const char *text,
                         size_t size) {
    const column *into = &d->schema->columns[index];
    if (into->type.kind == TYPE_STRING ||
        !pg_array_to_json(g_string_truncate(d->buffer, 0), from, text, size)) {
        builder_unheld(d->rows, index, text, size, "is not an array");
        return;
    }
    if (*text == '[')
        job_warn_counted(d->job, 1, "column %s: an array's own bounds are not kept", into->name);
    put_buffer(d, index, from);
}

void pg_decode_text(pg_decoder *d, size_t index, const pg_column *from, pg_cell cell) {
    const char *text = cell.data;
    size_t size = (size_t)cell.size;
    if (!check_text(d, index, text, size))
        return;
    switch (from->form) {
    case FORM_BOOLEAN:
        put(d, index, from, (value){.boolean = size > 0 && *text == 't'});
        break;
    case FORM_INTEGER:
    case FORM_OID:
    case FORM_DECIMAL:
        decode_number_text(d, index, from, text, size);
        break;
    case FORM_FLOAT4:
    case FORM_FLOAT8:
        put(d, index, from, (value){.float64 = read_float(d, from, text, size)});
        break;
    case FORM_MONEY:
        put(d, index, from, (value){.decimal = read_money(text, size)});
        break;
    case FORM_DATE:
    case FORM_TIMESTAMP:
    case FORM_TIMESTAMPTZ:
        decode_moment_text(d, index, from, text, size);
        break;
    case FORM_BYTES:
        decode_hex(d, index, from, text, size);
        break;
    case FORM_JSON:
    case FORM_JSONB:
        decode_document(d, index, from, text, size);
        break;
    case FORM_NUMERAL:
        decode_numeral(d, index, text, size);
        break;
    case FORM_ARRAY:
        decode_array(d, index, from, text, size);
        break;
    default:
        put(d, index, from, (value){.bytes = {text, size}});
    }
}

// A count of groups of four digits, the first group's power of 10,000, a sign, a scale, the groups.
static bool decode_numeric(pg_decoder *d, size_t index, const pg_column *from, pg_cell cell) {
    const size_t header = 8;
    if ((size_t)cell.size < header || (size_t)cell.size != header + 2 * (size_t)load_16(cell.data))
        return false;
    unsigned count = load_16(cell.data), sign = load_16(cell.data + 4);
    if (sign == NUMERIC_NAN) { // A numeric that has a precision holds no infinity.
        builder_unheld(d->rows, index, "NaN", strlen("NaN"), NO_NUMBER);
        return true;
    }
    // The power of ten that the next group stands for in the result.
    int power = (int16_t)load_16(cell.data + 2) * NUMERIC_GROUP_DIGITS + from->type.scale;
    uint128 scaled = 0;
    for (unsigned i = 0; i < count; i++, power -= NUMERIC_GROUP_DIGITS) {
        unsigned group = load_16(cell.data + header + (size_t)2 * i);
        if (power >= DECIMAL_DIGITS || power <= -NUMERIC_GROUP_DIGITS || group >= NUMERIC_BASE)
            return false;
        uint128 part = 0;
        if (power < 0) // Only padding zeros lie past the scale.
            part = group / (unsigned)powers_of_ten[-power];
        else if (__builtin_mul_overflow(powers_of_ten[power], group, &part))
            return false;
        if (part >= powers_of_ten[from->type.precision])
            return false;
        scaled += part;
    }
    put(d, index, from, (value){.decimal = (int128)(sign == NUMERIC_NEGATIVE ? -scaled : scaled)});
    return (sign & ~NUMERIC_NEGATIVE) == 0;
}

static int64_t divide_down(int64_t number, int64_t divisor) {
    return number / divisor - (number % divisor < 0);
}

static void spell_time(GString *out, int64_t time_us) {
    g_string_append_printf(out, " %02d:%02d:%02d.%06d", (int)(time_us / HOUR_US),
                           (int)(time_us / MINUTE_US % 60), (int)(time_us / SECOND_US % 60),
                           (int)(time_us % SECOND_US));
    while (out->str[out->len - 1] == '0')
        g_string_truncate(out, out->len - 1);
    if (out->str[out->len - 1] == '.')
        g_string_truncate(out, out->len - 1);
}

// As the server would, so that the log and COPY leave the same text. The calendar repeats itself
// every 400 years, and one cycle begins in 2000.
static void spell_moment(GString *out, pg_form form, int64_t days_since_2000, int64_t time_us) {
    int64_t cycles = divide_down(days_since_2000, DAYS_IN_400_YEARS);
    GDate day;
    g_date_clear(&day, 1);
    g_date_set_dmy(&day, 1, G_DATE_JANUARY, 2000);
    g_date_add_days(&day, (guint)(days_since_2000 - cycles * DAYS_IN_400_YEARS));
    int64_t year = g_date_get_year(&day) + cycles * 400;
    g_string_printf(out, "%04" PRId64 "-%02d-%02d", year > 0 ? year : 1 - year,
                    g_date_get_month(&day), g_date_get_day(&day));
    if (form != FORM_DATE)
        spell_time(out, time_us);
    g_string_append(out, form == FORM_TIMESTAMPTZ ? "+00" : "");
    g_string_append(out, year > 0 ? "" : " BC");
}

// `since_2000` counts days for a date, and else microseconds.
G_NO_INLINE static void decode_unreal_moment(pg_decoder *d, size_t index, pg_form form,
                                             int64_t since_2000) {
    int64_t infinity = form == FORM_DATE ? INT32_MAX : INT64_MAX;
    if (since_2000 == infinity || since_2000 == -infinity - 1)
        g_string_assign(d->buffer, since_2000 > 0 ? "infinity" : "-infinity");
    else if (form == FORM_DATE)
        spell_moment(d->buffer, form, since_2000, 0);
    else
        spell_moment(d->buffer, form, divide_down(since_2000, DAY_US),
                     (since_2000 % DAY_US + DAY_US) % DAY_US);
    builder_unheld(d->rows, index, d->buffer->str, d->buffer->len, NO_REAL_DATE);
}

static void decode_date(pg_decoder *d, size_t index, const pg_column *from, int64_t since_2000) {
    int64_t days = since_2000 + DAYS_FROM_1970_TO_2000;
    if (date_in_range(days))
        put(d, index, from, (value){.date = (int32_t)days});
    else
        decode_unreal_moment(d, index, from->form, since_2000);
}

static void decode_timestamp(pg_decoder *d, size_t index, const pg_column *from,
                             int64_t since_2000) {
    int64_t instant_us = 0;
    if (!__builtin_add_overflow(since_2000, DAYS_FROM_1970_TO_2000 * DAY_US, &instant_us) &&
        timestamp_in_range(instant_us))
        put(d, index, from, (value){.timestamp = instant_us});
    else
        decode_unreal_moment(d, index, from->form, since_2000);
}

static void decode_uuid(pg_decoder *d, size_t index, const pg_column *from, const char *bytes) {
    char text[2 * UUID_BYTES + 4], *at = text;
    for (int i = 0; i < UUID_BYTES; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *at++ = '-';
        *at++ = "0123456789abcdef"[(uint8_t)bytes[i] / 16];
        *at++ = "0123456789abcdef"[(uint8_t)bytes[i] % 16];
    }
    put(d, index, from, (value){.bytes = {text, sizeof text}});
}

static bool decode_integer(pg_decoder *d, size_t index, const pg_column *from, pg_cell cell) {
    if (cell.size == 2)
        put(d, index, from, (value){.int64 = (int16_t)load_16(cell.data)});
    else if (cell.size == 4)
        put(d, index, from, (value){.int64 = (int32_t)load_32(cell.data)});
    else if (cell.size == 8)
        put(d, index, from, (value){.int64 = (int64_t)load_64(cell.data)});
    return cell.size == 2 || cell.size == 4 || cell.size == 8;
}

static double load_float4(const char *at) {
    union {
        uint32_t bits;
        float number;
    } cell = {load_32(at)};
    return cell.number;
}

// 0 where it varies.
static const uint8_t binary_sizes[FORM_OTHER + 1] = {
    [FORM_BOOLEAN] = 1,   [FORM_OID] = 4,         [FORM_FLOAT4] = 4,
    [FORM_FLOAT8] = 8,    [FORM_MONEY] = 8,       [FORM_DATE] = 4,
    [FORM_TIMESTAMP] = 8, [FORM_TIMESTAMPTZ] = 8, [FORM_UUID] = UUID_BYTES};

bool pg_decode_binary(pg_decoder *d, size_t index, const pg_column *from, pg_cell cell) {
    if (binary_sizes[from->form] && binary_sizes[from->form] != cell.size)
        return false;
    switch (from->form) {
    case FORM_STRING:
        if (check_text(d, index, cell.data, (size_t)cell.size))
            put(d, index, from, (value){.bytes = {cell.data, (size_t)cell.size}});
        return true;
    case FORM_BOOLEAN:
        put(d, index, from, (value){.boolean = *cell.data != 0});
        return true;
    case FORM_INTEGER:
        return decode_integer(d, index, from, cell);
    case FORM_OID:
        put(d, index, from, (value){.int64 = load_32(cell.data)});
        return true;
    case FORM_FLOAT4:
        put(d, index, from, (value){.float64 = load_float4(cell.data)});
        return true;
    case FORM_FLOAT8: // The union reads these bits as a float.
        put(d, index, from, (value){.int64 = (int64_t)load_64(cell.data)});
        return true;
    case FORM_DECIMAL:
        return decode_numeric(d, index, from, cell);
    case FORM_MONEY:
        put(d, index, from, (value){.decimal = (int64_t)load_64(cell.data)});
        return true;
    case FORM_DATE:
        decode_date(d, index, from, (int32_t)load_32(cell.data));
        return true;
    case FORM_TIMESTAMP:
    case FORM_TIMESTAMPTZ:
        decode_timestamp(d, index, from, (int64_t)load_64(cell.data));
        return true;
    case FORM_BYTES:
        put(d, index, from, (value){.bytes = {cell.data, (size_t)cell.size}});
        return true;
    case FORM_UUID:
        decode_uuid(d, index, from, cell.data);
        return true;
    case FORM_JSONB:
        if (cell.size == 0 || *cell.data != JSONB_VERSION)
            return false;
        pg_decode_text(d, index, from, (pg_cell){cell.data + 1, cell.size - 1});
        return true;
    default:
        pg_decode_text(d, index, from, cell);
        return true;
    }
}
