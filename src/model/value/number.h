// Numbers to and from digits, exactly and whatever the locale.
#pragma once

#include "model/value/value.h"

enum {
    DECIMAL_DIGITS = 38,
    DEFAULT_DECIMAL_SCALE = 9,
    FLOAT_DECIMAL_SCALE = 18, // For the numbers of a source that computes in binary floats.
};

extern const uint128 powers_of_ten[DECIMAL_DIGITS + 1];

// `digits` times ten to the `exponent`.
typedef struct {
    uint128 digits;
    int64_t exponent;
    bool negative;
    bool too_long; // It has more than DECIMAL_DIGITS significant digits; `digits` holds the first.
} numeral;

typedef enum {
    NUMBER_FITS,
    NUMBER_TOO_FINE,
    NUMBER_TOO_LARGE,
} number_fit;

// An optional sign, digits with an optional point, and an optional exponent.
bool numeral_read(const char *text, size_t size, numeral *out);
numeral numeral_of_scaled(int128 scaled, int scale);
numeral numeral_of_float(double finite); // The shortest that reads back the same.
bool numeral_equal(numeral a, numeral b);

// The number times ten to the `scale`, in at most `precision` digits. What is too fine is rounded
// down, for the caller to refuse or to count.
number_fit numeral_to_scaled(const numeral *n, int precision, int scale, int128 *out);
// The same, rounded to the nearest and half away from zero. False if it is too large.
bool numeral_round(const numeral *n, int precision, int scale, int128 *out);
number_fit numeral_to_int64(const numeral *n, int64_t *out);
double numeral_to_float(const numeral *n); // The nearest. It must not be `too_long`.

// The nearest float to a text that numeral_read() takes. It may be infinite.
double float_read(const char *text, size_t size);
// Whether a text that numeral_read() takes is a float written out to its very last digit, as
// 0.200000000000000011102230246251565404236316680908203125 is.
bool float_is_written_in_full(const char *text, size_t size);
// Whether such a text is one that a float is printed as: its shortest, with 17 digits, or in full.
bool float_keeps_digits(const char *text, size_t size);
// Whether it has at most the 15 significant digits that any float keeps.
bool scaled_fits_float(int128 scaled);
void float_write(GString *out, double number);
void scaled_write(GString *out, int128 scaled, int scale); // Without padding zeros.

static inline uint128 int128_magnitude(int128 number) {
    return number < 0 ? -(uint128)number : (uint128)number;
}
