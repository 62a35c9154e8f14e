#include "engine/parquet/format/parquet_format.h"

enum {
    CONVERTED_UTF8 = 0,
    CONVERTED_DECIMAL = 5,
    CONVERTED_DATE = 6,
    CONVERTED_TIMESTAMP_MICROS = 10,
    OPTIONAL = 1,
};

enum {
    LONGEST_BOUND_BYTES = 256
};

physical_type parquet_physical_type(column_type type) {
    static const physical_type types[] = {
        [TYPE_STRING] = PHYSICAL_BYTES,    [TYPE_BOOLEAN] = PHYSICAL_BOOLEAN,
        [TYPE_INT64] = PHYSICAL_INT64,     [TYPE_FLOAT64] = PHYSICAL_DOUBLE,
        [TYPE_DECIMAL] = PHYSICAL_FIXED,   [TYPE_DATE] = PHYSICAL_INT32,
        [TYPE_TIMESTAMP] = PHYSICAL_INT64, [TYPE_JSON] = PHYSICAL_BYTES,
        [TYPE_BINARY] = PHYSICAL_BYTES,
    };
    if (type.kind == TYPE_DECIMAL && type.precision <= 18)
        return type.precision <= 9 ? PHYSICAL_INT32 : PHYSICAL_INT64;
    return types[type.kind];
}

// The older "converted" type comes first, for readers that know no logical ones.
static void describe_meaning(column_type type, thrift *t) {
    if (type.kind == TYPE_STRING || type.kind == TYPE_JSON) {
        thrift_i32(t, 6, CONVERTED_UTF8);
        thrift_begin(t, 10);
        thrift_empty(t, 1);
    } else if (type.kind == TYPE_DATE) {
        thrift_i32(t, 6, CONVERTED_DATE);
        thrift_begin(t, 10);
        thrift_empty(t, 6);
    } else if (type.kind == TYPE_DECIMAL) {
        thrift_i32(t, 6, CONVERTED_DECIMAL);
        thrift_i32(t, 7, type.scale);
        thrift_i32(t, 8, type.precision);
        thrift_begin(t, 10);
        thrift_begin(t, 5);
        thrift_i32(t, 1, type.scale);
        thrift_i32(t, 2, type.precision);
        thrift_end(t);
    } else if (type.kind == TYPE_TIMESTAMP) {
        thrift_i32(t, 6, CONVERTED_TIMESTAMP_MICROS);
        thrift_begin(t, 10);
        thrift_begin(t, 8);
        thrift_boolean(t, 1, !type.zoneless);
        thrift_begin(t, 2);
        thrift_empty(t, 2); // Microseconds.
        thrift_end(t);
        thrift_end(t);
    } else {
        return;
    }
    thrift_end(t);
}

void parquet_describe_column(thrift *t, const parquet_column *c) {
    physical_type physical = parquet_physical_type(c->type);
    thrift_begin(t, THRIFT_ITEM);
    thrift_i32(t, 1, physical);
    if (physical == PHYSICAL_FIXED)
        thrift_i32(t, 2, sizeof(int128));
    thrift_i32(t, 3, OPTIONAL);
    thrift_text(t, 4, c->name);
    describe_meaning(c->type, t);
    thrift_end(t);
}

void parquet_describe_struct(thrift *t, const char *name, size_t field_count, bool is_root) {
    thrift_begin(t, THRIFT_ITEM);
    if (!is_root)
        thrift_i32(t, 3, OPTIONAL);
    thrift_text(t, 4, name);
    thrift_i32(t, 5, (int32_t)field_count);
    thrift_end(t);
}

void parquet_describe_page(thrift *t, page_kind kind, size_t count, size_t size,
                           size_t compressed_size) {
    bool is_data = kind != PAGE_OF_DICTIONARY;
    thrift_i32(t, 1, is_data ? DATA_PAGE : DICTIONARY_PAGE);
    thrift_i32(t, 2, (int32_t)size);
    thrift_i32(t, 3, (int32_t)compressed_size);
    thrift_begin(t, is_data ? 5 : 7);
    thrift_i32(t, 1, (int32_t)count);
    thrift_i32(t, 2, kind == PAGE_OF_INDEXES ? ENCODING_DICTIONARY : ENCODING_PLAIN);
    if (is_data) {
        thrift_i32(t, 3, ENCODING_RLE);
        thrift_i32(t, 4, ENCODING_RLE);
    }
    thrift_end(t);
    thrift_end(t);
}

static void describe_bounds(thrift *t, physical_type physical, const bounds *b) {
    if (physical != PHYSICAL_BYTES) {
        size_t size = physical == PHYSICAL_INT32 ? sizeof(int32_t) : sizeof(int64_t);
        thrift_bytes(t, 5, &b->most, size);
        thrift_bytes(t, 6, &b->least, size);
    } else if (MAX(b->most_bytes->len, b->least_bytes->len) <= LONGEST_BOUND_BYTES) {
        thrift_bytes(t, 5, b->most_bytes->str, b->most_bytes->len);
        thrift_bytes(t, 6, b->least_bytes->str, b->least_bytes->len);
    }
}

void parquet_describe_chunk(thrift *t, const parquet_column *c, const parquet_chunk *chunk) {
    static const int encodings[] = {ENCODING_PLAIN, ENCODING_RLE, ENCODING_DICTIONARY};
    bool has_dictionary = chunk->data > chunk->start;
    size_t encoding_count = G_N_ELEMENTS(encodings) - !has_dictionary;
    thrift_begin(t, THRIFT_ITEM);
    thrift_i64(t, 2, chunk->start);
    thrift_begin(t, 3);
    thrift_i32(t, 1, parquet_physical_type(c->type));
    thrift_list(t, 2, THRIFT_I32, encoding_count);
    for (size_t i = 0; i < encoding_count; i++)
        thrift_i32(t, THRIFT_ITEM, encodings[i]);
    thrift_list(t, 3, THRIFT_BYTES, c->parent ? 2 : 1);
    if (c->parent)
        thrift_text(t, THRIFT_ITEM, c->parent);
    thrift_text(t, THRIFT_ITEM, c->name);
    thrift_i32(t, 4, CODEC_ZSTD);
    thrift_i64(t, 5, chunk->rows);
    thrift_i64(t, 6, chunk->plain_bytes);
    thrift_i64(t, 7, chunk->end - chunk->start);
    thrift_i64(t, 9, chunk->data);
    if (has_dictionary)
        thrift_i64(t, 11, chunk->start);
    thrift_begin(t, 12);
    thrift_i64(t, 3, chunk->rows - chunk->values);
    if (chunk->bounds.values > 0)
        describe_bounds(t, parquet_physical_type(c->type), &chunk->bounds);
    thrift_end(t);
    thrift_end(t);
    thrift_end(t);
}
