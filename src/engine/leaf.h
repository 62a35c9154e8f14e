// One column of a Parquet file while it is written: its values become compressed pages.
//
// Only what every reader has long understood is used: version 1 pages, plain values or a
// dictionary, and Zstandard.
#pragma once

#include <zstd.h>

#include "engine/thrift.h"
#include "model/batch.h"

typedef struct {
    const char *parent; // The struct that it is a field of, or NULL.
    const char *name;
    column_type type;
    bool bounds_bytes; // Strings get a minimum and a maximum only where they are worth finding.
    size_t siblings;   // How many leaves the file has, which share its memory.
    ZSTD_CCtx *compressor;
} leaf_options;

typedef struct leaf leaf;

leaf *leaf_new(const leaf_options *options); // What the options point to must outlive it.
void leaf_free(leaf *l);

// `parent` has the nulls of the struct, if it is in one.
void leaf_add(leaf *l, const batch_column *values, const batch_column *parent, size_t count);

// Ends the column's chunk of a row group: appends its bytes to `out`, which will lie at `offset` of
// the file, and describes them as a ColumnChunk. Returns their size before compression.
int64_t leaf_end_chunk(leaf *l, GByteArray *out, int64_t offset, thrift *description);
void leaf_describe(const leaf *l, thrift *description); // As a SchemaElement.

enum {
    PARQUET_OPTIONAL = 1
};
