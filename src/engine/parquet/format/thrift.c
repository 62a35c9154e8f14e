#include "engine/parquet/format/thrift.h"

#include <string.h>

size_t varint_write(uint8_t *out, uint64_t number) {
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        out[size++] = number | 0x80;
    out[size] = number;
    return size + 1;
}

static void put_varint(thrift *t, uint64_t number) {
    uint8_t bytes[VARINT_BYTES];
    g_byte_array_append(t->out, bytes, varint_write(bytes, number));
}

static void put_byte(thrift *t, uint8_t byte) {
    g_byte_array_append(t->out, &byte, 1);
}

// None of Parquet's fields that Tarn writes lies more than 15 past the one before.
static void put_field(thrift *t, int field, int type) {
    if (field == THRIFT_ITEM)
        return;
    put_byte(t, (field - t->last_field[t->depth]) << 4 | type);
    t->last_field[t->depth] = field;
}

static void put_number(thrift *t, int field, thrift_type type, int64_t number) {
    put_field(t, field, type);
    put_varint(t, (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0));
}

void thrift_boolean(thrift *t, int field, bool truth) {
    put_field(t, field, truth ? THRIFT_TRUE : THRIFT_FALSE);
}

void thrift_i32(thrift *t, int field, int32_t number) {
    put_number(t, field, THRIFT_I32, number);
}

void thrift_i64(thrift *t, int field, int64_t number) {
    put_number(t, field, THRIFT_I64, number);
}

void thrift_bytes(thrift *t, int field, const void *bytes, size_t size) {
    put_field(t, field, THRIFT_BYTES);
    put_varint(t, size);
    if (size)
        g_byte_array_append(t->out, bytes, size);
}

void thrift_text(thrift *t, int field, const char *text) {
    thrift_bytes(t, field, text, strlen(text));
}

void thrift_list(thrift *t, int field, thrift_type items, size_t count) {
    put_field(t, field, THRIFT_LIST);
    put_byte(t, MIN(count, THRIFT_LONG_LIST) << 4 | items);
    if (count >= THRIFT_LONG_LIST)
        put_varint(t, count);
}

void thrift_begin(thrift *t, int field) {
    put_field(t, field, THRIFT_STRUCT);
    t->last_field[++t->depth] = 0;
}

void thrift_end(thrift *t) {
    put_byte(t, 0);
    t->depth--;
}

void thrift_empty(thrift *t, int field) {
    thrift_begin(t, field);
    thrift_end(t);
}
