// Decodes one column of a Parquet file from the pages that column_writer.h makes, and no others.
//
// The bytes are not trusted: a page that is in any other form is TARN_REFUSED.
#pragma once

#include <zstd.h>

#include "engine/parquet/format/footer.h"

// What the columns of one file share.
typedef struct {
    int fd;
    const char *path;
    ZSTD_DCtx *decompressor;
} page_source;

typedef struct column_reader column_reader;

// `source` must outlive the reader. The type is not a file_ref.
column_reader *column_reader_new(const page_source *source, column_type type);
void column_reader_free(column_reader *r); // Accepts NULL.

// The chunk must lie within the file. Its `plain_bytes` bounds the memory that a page may take.
void column_reader_start_chunk(column_reader *r, const footer_chunk *chunk);
// Fills a column that has only nulls with the chunk's next `count` rows, which it must have left.
// Long values go into `memory`. The cells of nulls hold garbage.
MUST_USE tarn_error *column_reader_read(column_reader *r, size_t count, arena *memory,
                                        batch_column *out);
