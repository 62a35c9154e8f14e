// The numbers, bitmaps and compressed blocks of the binary log.
#pragma once

#include "db/wire.h"

// Borrowed bytes.
typedef struct {
    const char *data;
    size_t size;
} binlog_bytes;

// Both take up to eight bytes.
static inline uint64_t load_little(const char *at, size_t size) {
    uint64_t number = 0;
    while (size--)
        number = number << 8 | (uint8_t)at[size];
    return number;
}

static inline uint64_t load_big(const char *at, size_t size) {
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | (uint8_t)at[i];
    return number;
}

// The signed number that lies in the low `size` bytes.
static inline int64_t sign_extend(uint64_t bits, size_t size) {
    uint64_t sign = size ? UINT64_C(1) << (8 * size - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

static inline double double_of_bits(uint64_t bits) {
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static inline wire wire_over(binlog_bytes bytes) {
    return (wire){.at = bytes.data, .end = bytes.data + bytes.size};
}

static inline uint64_t wire_little(wire *w, size_t size) {
    const char *at = wire_bytes(w, size);
    return at ? load_little(at, size) : 0;
}

// A number whose first byte is its value, or tells how many bytes follow.
static inline uint64_t wire_packed(wire *w) {
    uint8_t first = wire_8(w);
    return first < 252 ? first : wire_little(w, first == 252 ? 2 : first == 253 ? 3 : 8);
}

// Empty if there are fewer.
static inline binlog_bytes wire_slice(wire *w, size_t size) {
    const char *at = wire_bytes(w, size);
    return at ? (binlog_bytes){at, size} : (binlog_bytes){"", 0};
}

static inline binlog_bytes wire_rest(wire *w) {
    return wire_slice(w, (size_t)(w->end - w->at));
}

static inline bool bytes_equal(binlog_bytes a, binlog_bytes b) {
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static inline binlog_bytes bytes_of(const GString *text) {
    return (binlog_bytes){text->str, text->len};
}

static inline bool bit_is_set(const char *bitmap, size_t index) {
    return (uint8_t)bitmap[index / 8] >> index % 8 & 1;
}

// Moves past `text` if that comes next.
static inline bool wire_skip(wire *w, const char *text) {
    size_t size = strlen(text);
    return size <= (size_t)(w->end - w->at) && memcmp(w->at, text, size) == 0 &&
           wire_bytes(w, size);
}

enum {
    UUID_BYTES = 16
};

void append_uuid(GString *out, const char *bytes); // As text, with its dashes.
void append_little(GString *out, uint64_t number, size_t size);

// Replaces `out` with what MariaDB has compressed, in an event or a column. False if it is damaged.
bool binlog_inflate(binlog_bytes packed, GString *out);

// The error for anything in the log that cannot be decoded. It is TARN_CURSOR_GAP, as the tables
// can still be read.
MUST_USE tarn_error *binlog_unreadable(const char *what);
