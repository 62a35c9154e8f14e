// Encodes one column of a Parquet file as compressed pages.
//
// Only what every reader has long understood is used: version 1 pages, plain values or a
// dictionary, and Zstandard. column_reader.h must read all that this has ever written.
#pragma once

#include "engine/parquet/format/parquet_format.h"
#include "engine/parquet/page_compressor.h"

typedef struct {
    parquet_column column;
    // Of the whole file, which each chunk widens. NULL where they are not worth finding.
    bounds *bounds;
    size_t column_count; // The file's primitive columns, which share its memory for pages.
    page_compressor *page_compressor;
} column_writer_options;

typedef struct column_writer column_writer;

// What the options point to must outlive the writer.
column_writer *column_writer_new(const column_writer_options *options);
void column_writer_free(column_writer *w);

// `parent` has the nulls of the struct, if it is in one.
void column_writer_add(column_writer *w, const batch_column *values, const batch_column *parent,
                       size_t count);

// A column's part of a row group. In the file, the pages follow the dictionary.
typedef struct {
    GByteArray *dictionary, *pages;
    int64_t plain_bytes; // Their size before compression.
} encoded_chunk;

void encoded_chunk_clear(encoded_chunk *chunk);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(encoded_chunk, encoded_chunk_clear)

// Ends the chunk, which will lie at `offset` of the file, and describes it as a ColumnChunk. Clear
// the result before adding more values.
encoded_chunk column_writer_end_chunk(column_writer *w, int64_t offset, thrift *description);
const parquet_column *column_writer_column(const column_writer *w);
