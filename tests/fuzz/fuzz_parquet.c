// Seeds: fixtures/parquet/exact.parquet fixtures/parquet/int96.parquet
// Seeds: fixtures/format-1/lake/parts/e49f4b69f27cdbc790bd287203d371c1.parquet
//
// Covers what Tarn itself parses of a Parquet file. DuckDB's reader is left out.
#include <fcntl.h>

#include "base/file.h"
#include "engine/duckdb/raw_values.h"
#include "engine/parquet/own_file.h"
#include "engine/parquet/page_check.h"
#include "engine/parquet/raw_fields.h"
#include "fuzz/fuzz.h"

// Its columns of plain texts and integers, if it passes for one of Tarn's own.
static void read_as_own(char *path, const footer *f) {
    g_autoptr(schema) s = schema_new();
    for (guint i = 1; i < MIN(f->fields->len, 8); i++) {
        const footer_field *field = &g_array_index(f->fields, footer_field, i);
        bool is_text = field->physical == PHYSICAL_BYTES;
        if (is_text || (field->physical == PHYSICAL_INT64 && field->meaning == MEANING_OTHER))
            schema_add_column(s, field->name,
                              (column_type){.kind = is_text ? TYPE_STRING : TYPE_INT64}, true);
    }
    g_autoptr(own_file) own = own_file_open(
        fuzz_sandbox()->job, &(parquet_file){.path = path, .width = s->column_count}, s, s);
    for (int i = 0; own && i < 3; i++) {
        g_autoptr(batch) b = NULL;
        if (!fuzz_passes(own_file_next(own, &b)))
            break;
    }
}

static bool read_footer(const char *bytes, size_t size, footer **out) {
    g_autofree char *path = fuzz_write("t.parquet", bytes, size);
    g_auto(descriptor) fd = open(path, O_RDONLY | O_CLOEXEC);
    if (!fuzz_passes(footer_read(fuzz_sandbox()->job, fd, path, out)))
        return false;
    read_as_own(path, *out);
    bool has_unchecked_text = false;
    fuzz_passes(pages_check(fuzz_sandbox()->job, fd, *out, &has_unchecked_text));
    return true;
}

static void read_raw_values(const char *bytes, size_t size) {
    g_autoptr(arena) memory = arena_new();
    g_autoptr(GString) text = g_string_new(NULL);
    bytes_cell cell;
    bytes_cell_set(&cell, memory, bytes, size % 600);
    fuzz_passes(raw_write_decimal(text, &cell, (int)(size % 50)));
    bytes_cell_set(&cell, memory, bytes, MIN(size, INT96_BYTES));
    int64_t instant_us = 0, cut_count = 0;
    fuzz_passes(raw_read_int96(&cell, &instant_us, &cut_count));
    fuzz_passes(raw_write_time(text, (int64_t)word_load(cell.small.data), 1000, true));
}

// A rewritten footer must be readable, and describe as many fields and chunks.
void fuzz_one(const char *text, size_t size) {
    read_raw_values(text, size);
    g_autoptr(footer) given = NULL, rewritten = NULL;
    g_autoptr(GByteArray) bytes = NULL;
    if (!read_footer(text, size, &given) ||
        !fuzz_passes(raw_fields_rewrite_footer(given, &bytes)) || !bytes)
        return;
    uint32_t footer_size = GUINT32_TO_LE(bytes->len);
    g_byte_array_prepend(bytes, (const uint8_t *)text, (guint)given->start);
    g_byte_array_append(bytes, (const uint8_t *)&footer_size, sizeof footer_size);
    g_byte_array_append(bytes, (const uint8_t *)"PAR1", strlen("PAR1"));
    g_assert_true(read_footer((const char *)bytes->data, bytes->len, &rewritten));
    g_assert_true(rewritten->fields->len == given->fields->len &&
                  rewritten->chunks->len == given->chunks->len);
}
