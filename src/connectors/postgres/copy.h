// The rows of a binary COPY.
#pragma once

#include "connectors/postgres/values.h"

// Zeroed at first, but for the count.
typedef struct {
    size_t cell_count;
    bool has_begun, has_ended;
} copy_framing;

// Takes the next message. `*row` is where its cells begin, and has no `at` if it holds no row.
MUST_USE tarn_error *copy_open_row(copy_framing *f, const char *message, size_t size, wire *row);

// Zeroed at first, but for the decoder and the columns.
typedef struct {
    pg_decoder *decoder;
    // As in a database_select: there is a cell for each that is not NULL.
    const source_column *const *columns;
    size_t column_count;
    copy_framing framing;
    int64_t row_count;
} copy_reader;

// A pg_copy_handler, which upserts each row.
tarn_error *copy_read_message(void *reader, const char *message, size_t size);
