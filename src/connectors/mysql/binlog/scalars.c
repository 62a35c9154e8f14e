#include "connectors/mysql/binlog/scalars.h"

#include "model/value/calendar.h"
#include "model/value/number.h"

enum {
    GROUP_DIGITS = 9,
    MICROSECOND_DIGITS = 6,
    FRACTION_BITS = 24
};

// A decimal is stored as groups of nine digits, with a shorter one at either end. All bits are
// inverted if it is negative, and the first is inverted once more.
typedef struct {
    wire bytes;
    const char *start;
    bool is_negative;
} decimal_reader;

static void write_group(decimal_reader *d, unsigned digits, GString *out) {
    binlog_bytes group = wire_slice(&d->bytes, stored_digits_size(digits));
    if (group.size == 0)
        return;
    size_t bits = group.size * 8;
    uint64_t number = load_big(group.data, group.size);
    number ^= d->is_negative ? (UINT64_C(1) << bits) - 1 : 0;
    number ^= group.data == d->start ? UINT64_C(1) << (bits - 1) : 0;
    char text[GROUP_DIGITS];
    for (unsigned i = digits; i--; number /= 10)
        text[i] = (char)('0' + number % 10);
    g_string_append_len(out, text, digits);
    d->bytes.is_broken |= number > 0;
}

bool stored_decimal_write(GString *out, binlog_bytes stored, unsigned precision, unsigned scale) {
    if (stored.size == 0 || scale > precision)
        return false;
    decimal_reader d = {wire_over(stored), stored.data, !(stored.data[0] & 0x80)};
    if (d.is_negative)
        g_string_append_c(out, '-');
    size_t start = out->len;
    unsigned whole = precision - scale;
    g_string_append_c(out, '0');
    write_group(&d, whole % GROUP_DIGITS, out);
    for (unsigned i = 0; i < whole / GROUP_DIGITS; i++)
        write_group(&d, GROUP_DIGITS, out);
    g_string_erase(out, (gssize)start,
                   (gssize)MIN(strspn(out->str + start, "0"), out->len - start - 1));
    if (scale)
        g_string_append_c(out, '.');
    for (unsigned left = scale; left; left -= MIN(left, GROUP_DIGITS))
        write_group(&d, MIN(left, GROUP_DIGITS), out);
    return !d.bytes.is_broken;
}

// `fields` has, from its lowest bit: the second, the minute, the hour and, unless it is a time, the
// day and the months since year 0, of which a year has 13.
static stored_moment split_fields(uint64_t fields, uint64_t microsecond, bool is_time) {
    stored_moment m = {.second = fields & 63,
                       .minute = fields >> 6 & 63,
                       .hour = fields >> 12 & (is_time ? 1023 : 31),
                       .microsecond = (unsigned)microsecond};
    if (!is_time) {
        m.day = fields >> 17 & 31;
        m.month = (unsigned)((fields >> 22) % 13);
        m.year = (unsigned)((fields >> 22) / 13);
    }
    return m;
}

stored_moment stored_moment_unpack(int64_t packed, stored_form form) {
    uint64_t size = packed < 0 ? -(uint64_t)packed : (uint64_t)packed;
    stored_moment m =
        split_fields(size >> FRACTION_BITS, size & ((1 << FRACTION_BITS) - 1), form == STORED_TIME);
    m.is_negative = packed < 0;
    return m;
}

// The last bytes of a cell hold two fractional digits each. Gives what is before them.
static uint64_t split_fraction(const stored_column *c, uint64_t number, uint64_t *microsecond) {
    unsigned bytes = (c->scale + 1u) / 2;
    *microsecond = (number & ((UINT64_C(1) << 8 * bytes) - 1)) *
                   (uint64_t)powers_of_ten[MICROSECOND_DIGITS - 2 * bytes];
    return number >> 8 * bytes;
}

stored_moment stored_moment_read(const stored_column *c, const char *cell) {
    if (c->form == STORED_DATE) {
        unsigned fields = (unsigned)load_little(cell, c->size);
        return (stored_moment){.year = fields >> 9, .month = fields >> 5 & 15, .day = fields & 31};
    }
    uint64_t stored = load_big(cell, c->size), zero = UINT64_C(1) << (8 * c->size - 1), microsecond;
    uint64_t fields =
        split_fraction(c, stored < zero ? zero - stored : stored - zero, &microsecond);
    stored_moment m = split_fields(fields, microsecond, c->form == STORED_TIME);
    m.is_negative = stored < zero;
    return m;
}

int64_t stored_timestamp_read(const stored_column *c, const char *cell) {
    uint64_t microsecond, seconds = split_fraction(c, load_big(cell, c->size), &microsecond);
    return (int64_t)(seconds * SECOND_US + microsecond);
}

bool stored_moment_to_instant(const stored_moment *m, int64_t *out_us) {
    if (m->year < 1 || m->year > 9999 || !day_exists(m->year, m->month, m->day))
        return false;
    *out_us = days_since_1970(m->year, m->month, m->day) * DAY_US + m->hour * HOUR_US +
              m->minute * MINUTE_US + m->second * SECOND_US + m->microsecond;
    return true;
}

void stored_moment_write(GString *out, const stored_moment *m, stored_form form, unsigned scale) {
    if (form != STORED_TIME)
        g_string_append_printf(out, "%04u-%02u-%02u", m->year, m->month, m->day);
    if (form == STORED_DATE)
        return;
    const char *before = form != STORED_TIME ? " " : m->is_negative ? "-" : "";
    g_string_append_printf(out, "%s%02u:%02u:%02u", before, m->hour, m->minute, m->second);
    if (scale)
        g_string_append_printf(out, ".%0*u", (int)scale,
                               m->microsecond /
                                   (unsigned)powers_of_ten[MICROSECOND_DIGITS - scale]);
}
