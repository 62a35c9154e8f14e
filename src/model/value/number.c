#include "model/value/number.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define E19 ((uint128)UINT64_C(10000000000000000000))
#define TEN_POWERS(first)                                                                          \
    (first), (first)*10, (first)*100, (first)*1000, (first)*10000, (first)*100000,                 \
        (first)*1000000, (first)*10000000, (first)*100000000, (first)*1000000000

const uint128 powers_of_ten[DECIMAL_DIGITS + 1] = {
    TEN_POWERS((uint128)1), TEN_POWERS(E19 / 1000000000),
    TEN_POWERS(E19 * 10),   E19 *(E19 / 100000000),
    E19 *(E19 / 10000000),  E19 *(E19 / 1000000),
    E19 *(E19 / 100000),    E19 *(E19 / 10000),
    E19 *(E19 / 1000),      E19 *(E19 / 100),
    E19 *(E19 / 10),        (E19 * E19),
};

enum {
    WORD_DIGITS = 19, // Any so many digits fit 64 bits.
};

static bool read_sign(const char **at, const char *end) {
    return *at < end && (**at == '-' || **at == '+') && *(*at)++ == '-';
}

static bool read_exponent(const char *at, const char *end, int64_t *out) {
    *out = 0;
    if (at == end)
        return true;
    if (g_ascii_tolower(*at++) != 'e')
        return false;
    bool negative = read_sign(&at, end);
    const char *first = at;
    // The cap is beyond the length of any row, so no run of zeros can make up for it.
    for (; at < end && g_ascii_isdigit(*at); at++)
        *out = MIN(*out * 10 + (*at - '0'), INT32_MAX);
    *out = negative ? -*out : *out;
    return at > first && at == end;
}

static void numeral_add_digit(numeral *n, int digit) {
    if (n->digits < powers_of_ten[DECIMAL_DIGITS - 1]) {
        n->digits = n->digits * 10 + (unsigned)digit;
        return;
    }
    n->exponent++;
    n->too_long |= digit != 0;
}

bool numeral_read(const char *text, size_t size, numeral *out) {
    const char *at = text, *end = text + size;
    numeral n = {.negative = read_sign(&at, end)};
    bool has_digit = false, has_point = false;
    for (; at < end; at++) {
        if (g_ascii_isdigit(*at)) {
            numeral_add_digit(&n, *at - '0');
            n.exponent -= has_point;
            has_digit = true;
        } else if (*at == '.' && !has_point) {
            has_point = true;
        } else {
            break;
        }
    }
    int64_t exponent = 0;
    if (!has_digit || !read_exponent(at, end, &exponent))
        return false;
    n.exponent += exponent;
    *out = n;
    return true;
}

numeral numeral_of_scaled(int128 scaled, int scale) {
    return (numeral){
        .digits = int128_magnitude(scaled), .exponent = -scale, .negative = scaled < 0};
}

static numeral without_trailing_zeros(numeral n) {
    if (n.digits == 0)
        return (numeral){.negative = n.negative};
    for (; n.digits > UINT64_MAX; n.digits /= 10, n.exponent++)
        if (n.digits % 10 != 0)
            return n;
    uint64_t digits = (uint64_t)n.digits;
    for (; digits % 10 == 0; digits /= 10)
        n.exponent++;
    n.digits = digits;
    return n;
}

bool numeral_equal(numeral a, numeral b) {
    a = without_trailing_zeros(a);
    b = without_trailing_zeros(b);
    return a.digits == b.digits && a.exponent == b.exponent &&
           (a.negative == b.negative || a.digits == 0);
}

number_fit numeral_to_scaled(const numeral *n, int precision, int scale, int128 *out) {
    int64_t shift = n->digits ? n->exponent + scale : 0;
    uint128 whole = 0;
    bool cut = n->too_long;
    if (shift >= 0) {
        if (shift > precision || n->digits >= powers_of_ten[precision - shift])
            return NUMBER_TOO_LARGE;
        whole = n->digits * powers_of_ten[shift];
    } else if (-shift <= DECIMAL_DIGITS) {
        whole = n->digits / powers_of_ten[-shift];
        if (whole >= powers_of_ten[precision])
            return NUMBER_TOO_LARGE;
        cut |= whole * powers_of_ten[-shift] != n->digits;
    } else {
        cut = true;
    }
    *out = n->negative ? -(int128)whole - cut : (int128)whole;
    return cut ? NUMBER_TOO_FINE : NUMBER_FITS;
}

bool numeral_round(const numeral *n, int precision, int scale, int128 *out) {
    numeral rounded = {n->digits, n->exponent, n->negative, false};
    int64_t extra_digits = -(n->exponent + scale);
    if (extra_digits > DECIMAL_DIGITS) {
        rounded.digits = 0;
    } else if (extra_digits > 0) {
        uint128 unit = powers_of_ten[extra_digits];
        rounded.digits = (n->digits + unit / 2) / unit;
        rounded.exponent = -scale;
    }
    return numeral_to_scaled(&rounded, precision, scale, out) == NUMBER_FITS;
}

number_fit numeral_to_int64(const numeral *n, int64_t *out) {
    int128 whole = 0;
    number_fit fit = numeral_to_scaled(n, WORD_DIGITS, 0, &whole);
    *out = (int64_t)whole;
    return whole < INT64_MIN || whole > INT64_MAX ? NUMBER_TOO_LARGE : fit;
}

// Writes backwards from `end`, and returns the first digit.
static char *write_digits(char *end, uint128 digits) {
    for (; digits > UINT64_MAX; digits /= 10)
        *--end = (char)('0' + (int)(digits % 10));
    uint64_t rest = (uint64_t)digits;
    do
        *--end = (char)('0' + rest % 10);
    while (rest /= 10);
    return end;
}

// The quotient keeps at least 63 bits, and its last says whether anything remained, so that the
// one rounding to 53 bits is the right one.
static double nearest_quotient(uint64_t dividend, uint64_t divisor) {
    int shift = 64 + __builtin_clzll(dividend);
    uint128 wide = (uint128)dividend << shift;
    uint128 quotient = wide / divisor;
    return ldexp((double)(quotient | (quotient * divisor != wide)), -shift);
}

static double nearest_magnitude(const numeral *n) {
    if (n->digits == 0)
        return 0;
    if (n->digits <= UINT64_MAX && n->exponent <= 0 && n->exponent >= -WORD_DIGITS) {
        uint64_t digits = (uint64_t)n->digits, divisor = (uint64_t)powers_of_ten[-n->exponent];
        bool both_exact = digits <= UINT64_C(1) << DBL_MANT_DIG;
        return both_exact ? (double)digits / (double)divisor : nearest_quotient(digits, divisor);
    }
    char text[64];
    char *exponent = text + DECIMAL_DIGITS + 1;
    g_snprintf(exponent, (gulong)(text + sizeof text - exponent), "e%" PRId64, n->exponent);
    return g_ascii_strtod(write_digits(exponent, n->digits), NULL);
}

double numeral_to_float(const numeral *n) {
    double magnitude = nearest_magnitude(n);
    return n->negative ? -magnitude : magnitude;
}

double float_read(const char *text, size_t size) {
    numeral n;
    if (numeral_read(text, size, &n) && !n.too_long)
        return numeral_to_float(&n);
    g_autofree char *terminated = g_strndup(text, size);
    return g_ascii_strtod(terminated, NULL);
}

static numeral rounded_to_digits(double magnitude, int count) {
    char format[16], text[G_ASCII_DTOSTR_BUF_SIZE];
    g_snprintf(format, sizeof format, "%%.%de", count - 1);
    g_ascii_formatd(text, sizeof text, format, magnitude);
    numeral n = {0};
    numeral_read(text, strlen(text), &n);
    return n;
}

static numeral shortest_magnitude(double magnitude) {
    // Up to DBL_DIG digits, only one number reads back as a given normal float.
    if (magnitude < 1e9) {
        numeral n = {.digits = (uint64_t)llround(magnitude * 1e6), .exponent = -6};
        if (nearest_magnitude(&n) == magnitude)
            return n;
    }
    for (int count = magnitude < DBL_MIN ? 1 : DBL_DIG; count < DBL_DECIMAL_DIG; count++) {
        numeral n = rounded_to_digits(magnitude, count);
        if (nearest_magnitude(&n) == magnitude)
            return n;
        // Floats lie further apart above a power of two, so the farther neighbour may serve.
        n.digits++;
        if (nearest_magnitude(&n) == magnitude)
            return n;
    }
    return rounded_to_digits(magnitude, DBL_DECIMAL_DIG);
}

numeral numeral_of_float(double finite) {
    numeral n = without_trailing_zeros(shortest_magnitude(fabs(finite)));
    n.negative = signbit(finite);
    return n;
}

// The digits before any exponent, without the zeros at either end.
static GString *significant_digits(const char *text, size_t size) {
    GString *digits = g_string_new(NULL);
    for (size_t i = 0; i < size && g_ascii_tolower(text[i]) != 'e'; i++) {
        if (g_ascii_isdigit(text[i]) && (digits->len || text[i] != '0'))
            g_string_append_c(digits, text[i]);
    }
    while (digits->len && digits->str[digits->len - 1] == '0')
        g_string_truncate(digits, digits->len - 1);
    return digits;
}

bool float_is_written_in_full(const char *text, size_t size) {
    char full[800]; // No float has more than 767 significant digits.
    g_ascii_formatd(full, sizeof full, "%.766e", float_read(text, size));
    g_autoptr(GString) given = significant_digits(text, size);
    g_autoptr(GString) exact = significant_digits(full, strlen(full));
    return g_string_equal(given, exact);
}

bool float_keeps_digits(const char *text, size_t size) {
    numeral n = {0};
    double magnitude = fabs(float_read(text, size));
    if (!numeral_read(text, size, &n) || isinf(magnitude))
        return false;
    n.negative = false;
    if (!n.too_long && (numeral_equal(n, numeral_of_float(magnitude)) ||
                        numeral_equal(n, rounded_to_digits(magnitude, DBL_DECIMAL_DIG))))
        return true;
    return float_is_written_in_full(text, size);
}

static void write_zeros(GString *out, int64_t count) {
    for (; count > 0; count--)
        g_string_append_c(out, '0');
}

static void write_plainly(GString *out, numeral n) {
    char text[DECIMAL_DIGITS + 1];
    const char *digits = write_digits(text + sizeof text, n.digits);
    int64_t count = text + sizeof text - digits, whole = count + n.exponent;
    if (n.negative)
        g_string_append_c(out, '-');
    if (n.exponent >= 0) {
        g_string_append_len(out, digits, count);
        write_zeros(out, n.exponent);
    } else if (whole > 0) {
        g_string_append_len(out, digits, whole);
        g_string_append_c(out, '.');
        g_string_append_len(out, digits + whole, count - whole);
    } else {
        g_string_append(out, "0.");
        write_zeros(out, -whole);
        g_string_append_len(out, digits, count);
    }
}

void scaled_write(GString *out, int128 scaled, int scale) {
    write_plainly(out, without_trailing_zeros(numeral_of_scaled(scaled, scale)));
}

void float_write(GString *out, double number) {
    if (!isfinite(number)) {
        const char *infinity = number > 0 ? "Infinity" : "-Infinity";
        g_string_append(out, isnan(number) ? "NaN" : infinity);
        return;
    }
    numeral n = numeral_of_float(number);
    int following = 0; // Digits after the first.
    while (n.digits >= powers_of_ten[following + 1])
        following++;
    int64_t order = n.exponent + following;
    if (order >= -4 && order < 16) {
        write_plainly(out, n);
        if (n.exponent >= 0)
            g_string_append(out, ".0");
        return;
    }
    n.exponent = -following;
    write_plainly(out, n);
    g_string_append_printf(out, "e%+" PRId64, order);
}

bool scaled_fits_float(int128 scaled) {
    uint128 digits = int128_magnitude(scaled);
    while (digits >= powers_of_ten[DBL_DIG] && digits % 10 == 0)
        digits /= 10;
    return digits < powers_of_ten[DBL_DIG];
}
