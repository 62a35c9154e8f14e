// Carries stored values over to another type of their column.
#pragma once

#include "model/convert/convert.h"

// For one thread. Bytes that it gives are borrowed from it or from the input, until the next call.
typedef struct {
    column_type from, to;
    GString *text, *converted, *text_again, *converted_again;
} retyper;

retyper retyper_new(column_type from, column_type to);
void retyper_clear(retyper *r);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(retyper, retyper_clear)

// As a typed value where that works, or else by way of its text. Faults are TARN_REFUSED.
MUST_USE tarn_error *retype(retyper *r, value v, value *out);
// Whether `converted`, which retype() has just given, converts back to the very same `v`.
bool retype_is_reversible(retyper *r, value v, value converted);
// As retype(), but it refuses a value that would change. A text may lose its spelling, as 19.9 does
// in 19.90, but not a leading zero, plus sign or space, which mark a code and not a number.
MUST_USE tarn_error *retype_exactly(retyper *r, value v, value *out);
