// Seeds: fuzz/fuzz_parquet_pages.c
//
// Covers the decoding of Tarn's own Parquet pages. The target compresses them itself, since few
// changes to compressed bytes would get past Zstandard.
#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/parquet/column_reader.h"
#include "fuzz/fuzz.h"

// An input is this, a dictionary's bytes, and a data page's. For example, plain texts with a null,
// and indexes of dates:
//   "\x00\x03\x00\x00\x02\0\0\0\x03\x05\x01\0\0\0x\x0d\0\0\0thirteen byte"
//   "\x04\x02\x02\x08\x01\0\0\0\x02\0\0\0\x02\0\0\0\x04\x01\x08\x03\x01\0\0\0\0\0\0\0"
typedef struct {
    uint8_t type, rows, entries, dictionary_size;
} recipe;

static const column_type types[] = {
    {.kind = TYPE_STRING},
    {.kind = TYPE_BINARY},
    {.kind = TYPE_BOOLEAN},
    {.kind = TYPE_INT64},
    {.kind = TYPE_DATE},
    {.kind = TYPE_DECIMAL, .precision = 9},
    {.kind = TYPE_DECIMAL, .precision = 18},
    {.kind = TYPE_DECIMAL, .precision = 38},
};

static void append_page(GByteArray *file, page_kind kind, size_t count, const char *bytes,
                        size_t size) {
    g_autofree uint8_t *compressed = g_malloc(ZSTD_compressBound(size));
    size_t compressed_size = ZSTD_compress(compressed, ZSTD_compressBound(size), bytes, size, 1);
    parquet_describe_page(&(thrift){.out = file}, kind, count, size, compressed_size);
    g_byte_array_append(file, compressed, compressed_size);
}

// In two batches, so that the second starts within a page.
static void read_chunk(const page_source *source, column_type type, const footer_chunk *chunk) {
    g_autoptr(schema) s = schema_new();
    schema_add_column(s, "v", type, true);
    column_reader *r = column_reader_new(source, type);
    column_reader_start_chunk(r, chunk);
    size_t rows = (size_t)chunk->value_count, counts[] = {rows / 3, rows - rows / 3};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        g_autoptr(batch) b = batch_new_unzeroed(s, counts[i]);
        if (!fuzz_passes(column_reader_read(r, counts[i], b->memory, b->columns)))
            break;
        for (size_t row = 0; type.kind == TYPE_STRING && row < counts[i]; row++) {
            value v = batch_has(b, 0, row) ? batch_get(b, 0, row) : (value){.bytes = {"", 0}};
            g_assert_true(text_is_utf8(v.bytes.data, v.bytes.size));
        }
    }
    column_reader_free(r);
}

void fuzz_one(const char *text, size_t size) {
    recipe how = {0};
    memcpy(&how, text, MIN(size, sizeof how));
    size_t page_start = sizeof how + how.dictionary_size;
    if (size < page_start)
        return;
    g_autoptr(GByteArray) file =
        g_byte_array_append(g_byte_array_new(), (const uint8_t *)"PAR1", 4);
    footer_chunk chunk = {
        .start = file->len, .value_count = how.rows, .plain_bytes = (int64_t)size};
    if (how.dictionary_size)
        append_page(file, PAGE_OF_DICTIONARY, how.entries, text + sizeof how, how.dictionary_size);
    append_page(file, how.entries ? PAGE_OF_INDEXES : PAGE_OF_VALUES, how.rows, text + page_start,
                size - page_start);
    chunk.size = file->len - chunk.start;
    g_autofree char *path = fuzz_write("t.parquet", (const char *)file->data, file->len);
    g_auto(descriptor) fd = open(path, O_RDONLY | O_CLOEXEC);
    page_source source = {fd, path, ZSTD_createDCtx()};
    read_chunk(&source, types[how.type % G_N_ELEMENTS(types)], &chunk);
    ZSTD_freeDCtx(source.decompressor);
}
