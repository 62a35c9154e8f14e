#include "engine/parquet/format/thrift_reader.h"

enum {
    MOST_DEPTH = 32 // Parquet's own structs nest less than half as deep.
};

static uint64_t fail(thrift_reader *r) {
    r->failed = true;
    r->at = r->end;
    return 0;
}

static uint8_t take_byte(thrift_reader *r) {
    return r->at < r->end ? *r->at++ : fail(r);
}

uint64_t thrift_read_varint(thrift_reader *r) {
    uint64_t number = 0;
    for (int shift = 0; shift < 7 * VARINT_BYTES; shift += 7) {
        uint8_t byte = take_byte(r);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    return fail(r);
}

static int64_t take_signed(thrift_reader *r) {
    uint64_t zigzag = thrift_read_varint(r);
    return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

// A count of things that each take at least one of the remaining bytes.
static size_t check_count(thrift_reader *r, uint64_t count) {
    return count <= (uint64_t)(r->end - r->at) ? count : fail(r);
}

static size_t skip_bytes(thrift_reader *r, uint64_t count) {
    size_t size = check_count(r, count);
    r->at += size;
    return size;
}

static size_t take_list_header(thrift_reader *r, int *item_type) {
    uint8_t byte = take_byte(r);
    *item_type = byte & 0x0f;
    return check_count(r,
                       byte >> 4 == THRIFT_LONG_LIST ? thrift_read_varint(r) : (uint64_t)byte >> 4);
}

static bool take_field_header(thrift_reader *r, thrift_field *f) {
    uint8_t byte = take_byte(r);
    f->unread_type = byte & 0x0f;
    if (f->unread_type)
        f->id = (int16_t)(byte >> 4 ? f->id + (byte >> 4) : take_signed(r));
    return f->unread_type && !r->failed;
}

static void skip_value(thrift_reader *r, int type, int depth);

// A boolean field has its value in its header.
static void skip_field(thrift_reader *r, const thrift_field *f, int depth) {
    if (f->unread_type > THRIFT_FALSE)
        skip_value(r, f->unread_type, depth);
}

static void skip_container(thrift_reader *r, int type, int depth) {
    if (type == THRIFT_STRUCT) {
        for (thrift_field f = {0}; take_field_header(r, &f);)
            skip_field(r, &f, depth);
    } else if (type == THRIFT_MAP) {
        size_t count = check_count(r, thrift_read_varint(r));
        for (int types = count ? take_byte(r) : 0; count > 0 && !r->failed; count--) {
            skip_value(r, types >> 4, depth);
            skip_value(r, types & 0x0f, depth);
        }
    } else {
        int item_type = 0;
        for (size_t count = take_list_header(r, &item_type); count > 0 && !r->failed; count--)
            skip_value(r, item_type, depth);
    }
}

static void skip_value(thrift_reader *r, int type, int depth) {
    if (type >= THRIFT_TRUE && type <= THRIFT_I8)
        skip_bytes(r, 1);
    else if (type >= THRIFT_I16 && type <= THRIFT_I64)
        thrift_read_varint(r);
    else if (type == THRIFT_DOUBLE)
        skip_bytes(r, sizeof(double));
    else if (type == THRIFT_BYTES)
        skip_bytes(r, thrift_read_varint(r));
    else if (type >= THRIFT_LIST && type <= THRIFT_STRUCT && depth < MOST_DEPTH)
        skip_container(r, type, depth + 1);
    else
        fail(r);
}

bool thrift_next(thrift_reader *r, thrift_field *f) {
    skip_field(r, f, 0);
    return take_field_header(r, f);
}

// Marks the field as read, if its type is in that range.
static bool take_if(thrift_field *f, int first_type, int last_type) {
    if (f->unread_type < first_type || f->unread_type > last_type)
        return false;
    f->unread_type = 0;
    return true;
}

int64_t thrift_read_int(thrift_reader *r, thrift_field *f) {
    return take_if(f, THRIFT_I16, THRIFT_I64) ? take_signed(r) : 0;
}

bool thrift_read_boolean(thrift_field *f) {
    return take_if(f, THRIFT_TRUE, THRIFT_TRUE);
}

const char *thrift_read_bytes(thrift_reader *r, thrift_field *f, size_t *size) {
    *size = 0;
    if (!take_if(f, THRIFT_BYTES, THRIFT_BYTES))
        return NULL;
    *size = skip_bytes(r, thrift_read_varint(r));
    return (const char *)r->at - *size;
}

bool thrift_read_struct(thrift_field *f) {
    return take_if(f, THRIFT_STRUCT, THRIFT_STRUCT);
}

size_t thrift_read_structs(thrift_reader *r, thrift_field *f) {
    int item_type = 0;
    size_t count = take_if(f, THRIFT_LIST, THRIFT_LIST) ? take_list_header(r, &item_type) : 0;
    return count == 0 || item_type == THRIFT_STRUCT ? count : fail(r);
}
