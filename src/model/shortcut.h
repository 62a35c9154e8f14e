// Quick readers of the spellings that most data has, for the builder alone.
//
// They only save time: what one takes, convert.h reads the same, and what it leaves goes there.
#pragma once

#include <string.h>

#include "model/calendar.h"
#include "model/number.h"

// An optional minus, and up to 18 digits with a point among them or
// none.
G_ALWAYS_INLINE static inline bool shortcut_digits(const char *text, size_t size, int64_t *digits,
                                                   int *scale) {
    bool negative = size > 0 && text[0] == '-';
    if (size - negative - 1 >= 18)
        return false;
    int64_t sum = 0;
    *scale = 0;
    for (size_t at = negative; at < size; at++) {
        unsigned digit = (unsigned char)text[at] - (unsigned)'0';
        if (digit < 10)
            sum = sum * 10 + digit;
        else if (text[at] == '.' && *scale == 0 && at + 1 < size)
            *scale = (int)(size - at - 1);
        else
            return false;
    }
    *digits = negative ? -sum : sum;
    return true;
}

G_ALWAYS_INLINE static inline bool shortcut_int64(const char *text, size_t size, int64_t *out) {
    int scale = 0;
    return shortcut_digits(text, size, out, &scale) && scale == 0;
}

G_ALWAYS_INLINE static inline bool shortcut_float64(const char *text, size_t size, double *out) {
    int64_t digits = 0;
    int scale = 0;
    if (!shortcut_digits(text, size, &digits, &scale) || ABS(digits) > INT64_C(1) << 53)
        return false;
    double magnitude = (double)ABS(digits) / (double)(int64_t)powers_of_ten[scale];
    *out = text[0] == '-' ? -magnitude : magnitude;
    return true;
}

G_ALWAYS_INLINE static inline bool shortcut_decimal(const char *text, size_t size, column_type type,
                                                    int128 *out) {
    int64_t digits = 0;
    int scale = 0;
    if (!shortcut_digits(text, size, &digits, &scale) || scale > type.scale ||
        (uint64_t)ABS(digits) >= powers_of_ten[type.precision - type.scale + scale])
        return false;
    *out = digits * (int128)powers_of_ten[type.scale - scale];
    return true;
}

G_ALWAYS_INLINE static inline uint64_t load_word(const char *text) {
    uint64_t word = 0;
    memcpy(&word, text, sizeof word);
    return GUINT64_FROM_LE(word);
}

// Matches eight bytes at once against a pattern, in which 0 stands for any digit. Byte i of
// `*pairs` becomes the number that bytes i and i + 1 spell.
G_ALWAYS_INLINE static inline bool match_word(const char *text, const char *pattern,
                                              uint64_t *pairs) {
    const uint64_t ones = UINT64_C(0x0101010101010101), high_bits = ones * 0x80;
    uint64_t marks = ((load_word(pattern) ^ ones * '0') + ones * 0x7f) & high_bits;
    uint64_t headroom = ones * (0x7f - 9) + (marks >> 7) * 9; // Before a byte's high bit is set.
    uint64_t digits = load_word(text) ^ load_word(pattern);
    *pairs = digits * 10 + (digits >> 8);
    return (((digits + headroom) | digits) & high_bits) == 0;
}

G_ALWAYS_INLINE static inline unsigned pair_at(uint64_t pairs, int index) {
    return (uint8_t)(pairs >> 8 * index);
}

// Reads ten bytes.
G_ALWAYS_INLINE static inline bool shortcut_day(const char *text, int32_t *out) {
    uint64_t start = 0, end = 0;
    if (!match_word(text, "0000-00-", &start) || !match_word(text + 2, "00-00-00", &end))
        return false;
    unsigned year = pair_at(start, 0) * 100 + pair_at(start, 2);
    unsigned month = pair_at(end, 3), day = pair_at(end, 6);
    *out = (int32_t)days_since_1970(year, month, day);
    return year > 0 && day_exists(year, month, day);
}

G_ALWAYS_INLINE static inline bool shortcut_date(const char *text, size_t size, int32_t *out) {
    return size == strlen("2026-01-31") && shortcut_day(text, out);
}

// In UTC, with 0, 3 or 6 fractional digits. Without its Z, it is read only if `may_omit_zone`.
G_ALWAYS_INLINE static inline bool shortcut_timestamp(const char *text, size_t size,
                                                      bool may_omit_zone,
                                                      bool may_have_microseconds, int64_t *out) {
    enum {
        TO_SECONDS = 19,
        TO_MILLISECONDS = 23,
        TO_MICROSECONDS = 26
    };
    int32_t days = 0;
    uint64_t time = 0, fraction = 0;
    if (size < TO_SECONDS || !shortcut_day(text, &days) || (text[10] != 'T' && text[10] != ' ') ||
        !match_word(text + 11, "00:00:00", &time))
        return false;
    unsigned hour = pair_at(time, 0), minute = pair_at(time, 3), second = pair_at(time, 6);
    bool has_zone = text[size - 1] == 'Z';
    if (hour > 23 || minute > 59 || second > 59 || (!has_zone && !may_omit_zone))
        return false;
    *out = days * DAY_US + (hour * 3600 + minute * 60 + second) * SECOND_US;
    size -= has_zone;
    if (size == TO_MILLISECONDS && match_word(text + 15, "0:00.000", &fraction))
        *out += (pair_at(fraction, 5) * 10 + pair_at(fraction, 7) / 10) * MILLISECOND_US;
    else if (size == TO_MICROSECONDS && may_have_microseconds &&
             match_word(text + 18, "0.000000", &fraction))
        *out += pair_at(fraction, 2) * 10000 + pair_at(fraction, 4) * 100 + pair_at(fraction, 6);
    else
        return size == TO_SECONDS;
    return true;
}
