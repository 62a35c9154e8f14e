// How a Parquet file describes its columns, their chunks and their pages.
//
// The numbers here, and those of the fields, are from the format's parquet.thrift.
#pragma once

#include "engine/parquet/format/thrift.h"
#include "model/batch/bounds.h"

typedef enum {
    PHYSICAL_BOOLEAN = 0,
    PHYSICAL_INT32 = 1,
    PHYSICAL_INT64 = 2,
    PHYSICAL_INT96 = 3,
    PHYSICAL_FLOAT = 4,
    PHYSICAL_DOUBLE = 5,
    PHYSICAL_BYTES = 6,
    PHYSICAL_FIXED = 7,
} physical_type;

enum {
    ENCODING_PLAIN = 0,
    ENCODING_RLE = 3,
    ENCODING_DICTIONARY = 8,
    CODEC_ZSTD = 6,
    DATA_PAGE = 0,
    DICTIONARY_PAGE = 2,
};

enum {
    LONGEST_ENTRY_BYTES = 256 // In a dictionary that Tarn writes.
};
// How the `created_by` of Tarn's own files begins.
#define PARQUET_OWN_WRITER "tarn version "

physical_type parquet_physical_type(column_type type);

// A primitive column: one that holds values, unlike a struct.
typedef struct {
    const char *parent; // The struct that it is a field of, or NULL.
    const char *name;
    column_type type;
} parquet_column;

// As SchemaElements. A struct's fields follow it, and the root is one without a parent.
void parquet_describe_column(thrift *t, const parquet_column *c);
void parquet_describe_struct(thrift *t, const char *name, size_t field_count, bool is_root);

typedef enum {
    PAGE_OF_VALUES,
    PAGE_OF_INDEXES,
    PAGE_OF_DICTIONARY, // The dictionary.
} page_kind;

void parquet_describe_page(thrift *t, page_kind kind, size_t count, size_t size,
                           size_t compressed_size);

// A column's part of a row group.
typedef struct {
    int64_t rows, values;
    int64_t plain_bytes;      // Before compression.
    int64_t start, data, end; // In the file. Its dictionary lies before `data`.
    bounds bounds;
} parquet_chunk;

void parquet_describe_chunk(thrift *t, const parquet_column *c, const parquet_chunk *chunk);
