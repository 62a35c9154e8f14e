// Reads and writes the big-endian numbers and the values of PostgreSQL's messages.
#pragma once

#include "db/wire.h"
#include "model/value/value.h"

enum {
    DAYS_FROM_1970_TO_2000 = 10957, // PostgreSQL counts time from the later year.
    // A numeric is groups of digits, counted from the decimal point.
    NUMERIC_GROUP_DIGITS = 4,
    NUMERIC_BASE = 10000,
    NUMERIC_NEGATIVE = 0x4000,
    NUMERIC_NAN = 0xc000,
};

// A value in a row. A negative size is one of the two below.
typedef struct {
    const char *data;
    int32_t size;
} pg_cell;

enum {
    CELL_NULL = -1,
    CELL_KEPT = -2 // The log left it out, because it is large and did not change.
};

static inline uint16_t load_16(const char *at) {
    uint16_t number;
    memcpy(&number, at, sizeof number);
    return GUINT16_FROM_BE(number);
}

static inline uint32_t load_32(const char *at) {
    uint32_t number;
    memcpy(&number, at, sizeof number);
    return GUINT32_FROM_BE(number);
}

static inline uint64_t load_64(const char *at) {
    uint64_t number;
    memcpy(&number, at, sizeof number);
    return GUINT64_FROM_BE(number);
}

static inline uint16_t wire_16(wire *w) {
    const char *at = wire_bytes(w, 2);
    return at ? load_16(at) : 0;
}

static inline uint32_t wire_32(wire *w) {
    const char *at = wire_bytes(w, 4);
    return at ? load_32(at) : 0;
}

static inline uint64_t wire_64(wire *w) {
    const char *at = wire_bytes(w, 8);
    return at ? load_64(at) : 0;
}

// A size, and then so many bytes.
static inline pg_cell wire_cell(wire *w) {
    int32_t size = (int32_t)wire_32(w);
    if (size < 0)
        return (pg_cell){.size = size};
    const char *data = wire_bytes(w, (size_t)size);
    return (pg_cell){data, data ? size : CELL_NULL};
}

static inline void pg_binary_int16(GString *out, int16_t number) {
    uint16_t bytes = GUINT16_TO_BE((uint16_t)number);
    g_string_append_len(out, (const char *)&bytes, sizeof bytes);
}

static inline void pg_binary_int32(GString *out, int32_t number) {
    uint32_t bytes = GUINT32_TO_BE((uint32_t)number);
    g_string_append_len(out, (const char *)&bytes, sizeof bytes);
}

static inline void pg_binary_int64(GString *out, int64_t number) {
    uint64_t bytes = GUINT64_TO_BE((uint64_t)number);
    g_string_append_len(out, (const char *)&bytes, sizeof bytes);
}

// Appends the value after its size, as text, bool, int8, float8, numeric, date, timestamptz, json
// or bytea. A `file_ref` is a json. PostgreSQL's text cannot hold a NUL, which the caller checks.
void pg_binary_write(GString *out, column_type type, value v);
