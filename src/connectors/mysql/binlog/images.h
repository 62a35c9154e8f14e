// Cuts the rows of a row event into cells. The log calls a row before or after a change an image.
#pragma once

#include "connectors/mysql/binlog/bytes.h"

// How the log stores a column.
typedef enum {
    STORED_INTEGER, // Of `size` bytes, like the float.
    STORED_FLOAT,
    STORED_DECIMAL,
    STORED_BIT,
    STORED_YEAR,
    STORED_DATE,
    STORED_TIME,
    STORED_DATETIME,
    STORED_TIMESTAMP,
    STORED_ENUM,
    STORED_SET,
    STORED_PADDED, // Text or bytes, without what pads it to `full_size`.
    STORED_BYTES,
    STORED_COMPRESSED,
    STORED_JSON,
} stored_form;

typedef struct {
    stored_form form;
    uint8_t size;             // Of a cell, or of the length that comes before it.
    bool has_length;          // Which of the two.
    uint8_t precision, scale; // Of a decimal. The scale also counts a time's fractional digits.
    uint16_t full_size;
} stored_column;

typedef struct {
    const char *data; // NULL for null.
    size_t size;
    bool is_partial; // It holds edits to the JSON of the image before.
} image_cell;

// A table's columns as a table map describes them, with room for one change.
typedef struct {
    size_t width, json_count;
    stored_column *columns;
    image_cell *before, *after;
} row_layout;

// `description` is the part of a table map from the count of columns to the end of their metadata.
MUST_USE tarn_error *row_layout_read(binlog_bytes description, row_layout **out);
void row_layout_free(row_layout *layout); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(row_layout, row_layout_free)

typedef enum {
    ROWS_INSERTED,
    ROWS_DELETED,
    ROWS_UPDATED,
    ROWS_PARTLY_UPDATED, // As updated, but JSON may be partial.
} rows_kind;

// Fills `before`, `after` or both from images that have every column. False if they are cut short.
bool row_layout_split(row_layout *layout, rows_kind kind, wire *rows);
// Whether an update that was just split has changed that column.
bool row_layout_has_changed(const row_layout *layout, size_t column_index);

size_t stored_digits_size(unsigned digits); // Of either side of a decimal's point.
