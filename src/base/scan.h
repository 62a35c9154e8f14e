// Finds the next byte of interest in text, sixteen bytes at a time where the processor can.
//
// Each search also stops at every byte beyond ASCII, so that its caller validates UTF-8 in the same
// pass. It returns `end` if it finds nothing, and never reads from there on.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// Stops at `a`, `b` and control characters, which include line ends.
static inline const char *scan_text_portable(const char *at, const char *end, char a, char b) {
    while (at < end && *at != a && *at != b && (signed char)*at >= ' ')
        at++;
    return at;
}

static inline const char *scan_text(const char *at, const char *end, char a, char b) {
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        __m128i named = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(a)),
                                     _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b)));
        __m128i unusual = _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '));
        unsigned found = (unsigned)_mm_movemask_epi8(_mm_or_si128(named, unusual));
        if (found)
            return at + __builtin_ctz(found);
    }
#endif
    return scan_text_portable(at, end, a, b);
}

enum {
    UTF8_INVALID = 0,
    UTF8_CUT_OFF = -1
};

// The size of the character beyond ASCII that starts at `at`, or one of the two above.
static inline int scan_utf8(const char *at, const char *end) {
    uint8_t first = (uint8_t)*at;
    if (first < 0xc2 || first > 0xf4)
        return UTF8_INVALID;
    int size = 2 + (first >= 0xe0) + (first >= 0xf0);
    // The range of the second byte rules out long forms, surrogates and what lies past U+10FFFF.
    int least = 0x80 + 0x20 * (first == 0xe0) + 0x10 * (first == 0xf0);
    int most = 0xbf - 0x20 * (first == 0xed) - 0x30 * (first == 0xf4);
    for (int i = 1; i < size; i++, least = 0x80, most = 0xbf) {
        if (at + i == end)
            return UTF8_CUT_OFF;
        if ((uint8_t)at[i] < least || (uint8_t)at[i] > most)
            return UTF8_INVALID;
    }
    return size;
}
