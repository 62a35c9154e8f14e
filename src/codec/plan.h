// The inside of a read_plan, and what it makes of a file's name.
#pragma once

#include "codec/csv_record.h"
#include "codec/decode.h"
#include "codec/mapping.h"
#include "model/builder.h"

typedef enum {
    FILE_CSV,
    FILE_JSON_LINES,
    FILE_JSON,
    FILE_PARQUET,
    FILE_UNKNOWN,
} file_format;

struct read_plan {
    mapping *mapping;
    value_syntax syntax;
    file_format format;   // FILE_UNKNOWN to go by each file's name.
    csv_dialect dialect;  // With a delimiter of 0, likewise.
    const char *rows;     // May be NULL.
    const char *encoding; // NULL for UTF-8.
};

typedef struct {
    file_format format;
    csv_dialect dialect;
    byte_source *(*decompress)(byte_source *inner); // NULL for a plain file.
} file_kind;

MUST_USE tarn_error *read_plan_file_kind(const read_plan *plan, const char *name, file_kind *out);
