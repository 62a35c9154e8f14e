// Writes Thrift's compact protocol, in which Parquet describes its pages and itself.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    THRIFT_TRUE = 1,
    THRIFT_FALSE = 2,
    THRIFT_I8 = 3,
    THRIFT_I16 = 4,
    THRIFT_I32 = 5,
    THRIFT_I64 = 6,
    THRIFT_DOUBLE = 7,
    THRIFT_BYTES = 8,
    THRIFT_LIST = 9,
    THRIFT_SET = 10,
    THRIFT_MAP = 11,
    THRIFT_STRUCT = 12,
} thrift_type;

enum {
    THRIFT_DEPTH = 8,
    THRIFT_LONG_LIST = 15, // From this length on, a list gives it after its header.
};

// Zeroed but for `out`, it is inside the outermost struct, which thrift_end() closes like any
// other.
typedef struct {
    GByteArray *out;
    int depth;
    int last_field[THRIFT_DEPTH];
} thrift;

// Fields come in rising order. THRIFT_ITEM stands for the field of a list's item.
enum {
    THRIFT_ITEM = 0
};
void thrift_boolean(thrift *t, int field, bool truth);
void thrift_i32(thrift *t, int field, int32_t number);
void thrift_i64(thrift *t, int field, int64_t number);
void thrift_bytes(thrift *t, int field, const void *bytes, size_t size);
void thrift_text(thrift *t, int field, const char *text);
void thrift_list(thrift *t, int field, thrift_type items, size_t count); // The items follow.
void thrift_begin(thrift *t, int field);                                 // A struct.
void thrift_end(thrift *t);
void thrift_empty(thrift *t, int field); // A struct with no field.

// Seven bits a byte, lowest first. Returns how many bytes it wrote, at most VARINT_BYTES.
enum {
    VARINT_BYTES = 10
};
size_t varint_write(uint8_t *out, uint64_t number);
