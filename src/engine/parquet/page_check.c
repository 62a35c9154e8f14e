// The numbers of the enums are from the format's parquet.thrift.
#include "engine/parquet/page_check.h"

#include <zlib.h>

#include "base/file.h"
#include "engine/parquet/format/page_header.h"

enum {
    CODEC_LZO = 3,
    CODEC_FRAMED_LZ4 = 5,
    ENCODING_DELTA_LENGTH = 6,
    ENCODING_BYTE_STREAM_SPLIT = 9,
    PIECE_BYTES = 128 * 1024,
};
#define FILE_NAME "the Parquet file"

typedef struct {
    const job *job;
    int fd;
    int64_t end; // Of the last page.
    bool has_unchecked_text;
} page_file;

static tarn_error *verify_checksum(const page_file *file, int64_t offset, const page_header *p) {
    g_autofree uint8_t *piece = g_malloc((size_t)MIN(p->size, PIECE_BYTES));
    uLong checksum = 0;
    for (int64_t done = 0; done < p->size; done += PIECE_BYTES) {
        size_t size = (size_t)MIN(p->size - done, PIECE_BYTES);
        TRY(descriptor_read_at(file->fd, FILE_NAME, piece, size, offset + p->header_size + done));
        checksum = crc32_z(checksum, piece, size);
    }
    return checksum == p->checksum ? NULL : page_damaged(offset, "does not match its checksum");
}

static tarn_error *check_codec(int64_t codec) {
    if (codec != CODEC_LZO && codec != CODEC_FRAMED_LZ4)
        return NULL;
    return error_hint(error_new(TARN_REFUSED, "Tarn cannot read its compression, %s",
                                codec == CODEC_LZO ? "LZO" : "the deprecated LZ4 codec"),
                      "write the file with zstd, snappy, gzip, brotli or LZ4_RAW");
}

static tarn_error *check_encoding(page_file *file, const footer_field *field,
                                  const page_header *p) {
    // DuckDB checks such a page's strings as one text, so a character may be split between two.
    file->has_unchecked_text |= p->encoding == ENCODING_DELTA_LENGTH;
    if (p->encoding != ENCODING_BYTE_STREAM_SPLIT || field->physical == PHYSICAL_FLOAT ||
        field->physical == PHYSICAL_DOUBLE)
        return NULL;
    return error_hint(error_new(TARN_REFUSED, "Tarn reads the encoding BYTE_STREAM_SPLIT only for "
                                              "floats of 32 or 64 bits"),
                      "write this column in another encoding, such as PLAIN");
}

// Goes by the count of values, as readers do: old writers understate a chunk's size.
static tarn_error *check_chunk(page_file *file, const footer_chunk *chunk) {
    int64_t offset = chunk->start;
    for (int64_t values_left = chunk->value_count; values_left > 0;) {
        page_header p = {0};
        TRY(job_check(file->job));
        TRY(check_codec(chunk->codec));
        TRY(page_header_read(file->fd, FILE_NAME, offset, file->end, &p));
        TRY(check_encoding(file, chunk->field, &p));
        if (p.has_checksum)
            TRY(verify_checksum(file, offset, &p));
        offset += p.header_size + p.size;
        values_left -= p.value_count;
    }
    return NULL;
}

tarn_error *pages_check(const job *j, int fd, const footer *f, bool *has_unchecked_text) {
    page_file file = {.job = j, .fd = fd, .end = f->start};
    for (guint i = 0; i < f->chunks->len; i++) {
        const footer_chunk *chunk = &g_array_index(f->chunks, footer_chunk, i);
        tarn_error *error = check_chunk(&file, chunk);
        if (error)
            return error->kind == TARN_REFUSED
                       ? error_wrap(error, "column %s", chunk->field->column)
                       : error;
    }
    *has_unchecked_text = file.has_unchecked_text;
    return NULL;
}
