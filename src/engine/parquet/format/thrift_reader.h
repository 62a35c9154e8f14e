// Reads Thrift's compact protocol from untrusted bytes, which it borrows.
//
// After any fault `failed` is set and every call yields nothing, so callers check once, at the end.
// As in Thrift itself, a field that is not read, or is of another type than expected, is skipped.
#pragma once

#include "engine/parquet/format/thrift.h"

typedef struct {
    const uint8_t *at, *end;
    bool failed;
} thrift_reader;

// The current field of one struct. Zeroed, it stands before the first.
typedef struct {
    int id;
    int unread_type; // 0 once its value has been read.
} thrift_field;

uint64_t thrift_read_varint(thrift_reader *r); // Outside any struct: see varint_write().

// Moves to the struct's next field. False after the last.
bool thrift_next(thrift_reader *r, thrift_field *f);

int64_t thrift_read_int(thrift_reader *r, thrift_field *f); // Of any width. 0 for another type.
bool thrift_read_boolean(thrift_field *f);
const char *thrift_read_bytes(thrift_reader *r, thrift_field *f, size_t *size); // Or NULL.
// Whether the field is a struct. The caller must then go through all its fields.
bool thrift_read_struct(thrift_field *f);
// The length of a list of structs. The caller must then go through all their fields.
size_t thrift_read_structs(thrift_reader *r, thrift_field *f);
