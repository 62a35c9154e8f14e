// Reads the footer of an untrusted Parquet file: its tree of fields, and where their pages lie.
//
// Faults of the file are TARN_REFUSED. The footer owns all that it points to.
#pragma once

#include "base/job/job.h"
#include "engine/parquet/format/parquet_format.h"

#define PARQUET_DAMAGED_HINT "copy or export the file again"

// What a field's bytes mean, as far as Tarn needs to know it.
typedef enum {
    MEANING_OTHER,
    MEANING_DECIMAL,
    MEANING_TIME,
    MEANING_TIMESTAMP,
    MEANING_VARIANT, // Of a group.
} field_meaning;

// One SchemaElement. Fields lie in one array, each group followed by its descendants.
typedef struct {
    const char *name;   // Valid UTF-8 without NUL. May be empty, and may repeat.
    const char *column; // The name of the top-level field that it is, or is in.
    int64_t child_count;
    size_t descendant_count;
    int64_t physical, fixed_size, repetition;
    field_meaning meaning;
    // The older "converted" type that should stand beside its logical type and does not, or -1.
    int missing_converted_type;
    bool is_in_variant;
    int64_t precision, scale; // Of a decimal.
    int64_t unit_ns;          // Of a time or a timestamp.
    bool is_utc;
    size_t start, name_start, name_end, end; // Offsets into the footer's bytes.
} footer_field;

// The field after this one and its descendants: its next sibling, if it has one.
static inline const footer_field *footer_field_after(const footer_field *f) {
    return f + 1 + f->descendant_count;
}

// The pages of one primitive field in one row group.
typedef struct {
    const footer_field *field;
    int64_t codec, value_count;
    int64_t start;             // In the file.
    int64_t size, plain_bytes; // After compression, and before.
} footer_chunk;

typedef struct {
    int64_t start; // In the file.
    uint8_t *bytes;
    size_t size;
    GArray *fields; // Of footer_field. The first is the root, whose children are the columns.
    GArray *chunks; // Of footer_chunk.
    // The most that one batch of any row group holds, if its rows are all of a size.
    size_t batch_bytes;
    bool is_own; // It names Tarn as its writer.
    arena *memory;
} footer;

// `path` is what messages call the file.
MUST_USE tarn_error *footer_read(const job *j, int fd, const char *path, footer **out);
void footer_free(footer *f); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(footer, footer_free)
