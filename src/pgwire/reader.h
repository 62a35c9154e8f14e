// Reads the fields of a message, and never past its end.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// A read that finds too few bytes gives zero, "" or NULL, and sets `is_short`.
typedef struct {
    const char *at;
    size_t left;
    bool is_short;
} pgwire_reader;

static inline const char *pgwire_read_bytes(pgwire_reader *r, size_t size) {
    r->is_short |= size > r->left;
    if (r->is_short)
        return NULL;
    r->at += size;
    r->left -= size;
    return r->at - size;
}

// Of one to eight bytes.
static inline uint64_t pgwire_read_unsigned(pgwire_reader *r, size_t size) {
    const char *bytes = pgwire_read_bytes(r, size);
    uint64_t number = 0;
    for (size_t i = 0; bytes && i < size; i++)
        number = number << 8 | (unsigned char)bytes[i];
    return number;
}

static inline int64_t pgwire_read_signed(pgwire_reader *r, size_t size) {
    return (int64_t)(pgwire_read_unsigned(r, size) << (64 - 8 * size)) >> (64 - 8 * size);
}

static inline const char *pgwire_read_text(pgwire_reader *r) {
    return pgwire_read_bytes(r, strnlen(r->at, r->left) + 1) ?: "";
}

static inline bool pgwire_read_all(const pgwire_reader *r) {
    return !r->is_short && r->left == 0;
}
