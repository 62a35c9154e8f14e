// The numbers of the fields are from the format's parquet.thrift.
#include "engine/parquet/format/page_header.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/limits.h"
#include "engine/parquet/format/footer.h"
#include "engine/parquet/format/thrift_reader.h"

enum {
    USUAL_HEADER_BYTES = 256
};
// A header may hold the page's least and greatest values.
#define LARGEST_HEADER_BYTES (2 * LIMIT_ROW_BYTES)

static void read_data_header(thrift_reader *r, int encoding_field, page_header *p) {
    for (thrift_field f = {0}; thrift_next(r, &f);) {
        if (f.id == 1)
            p->value_count = thrift_read_int(r, &f);
        else if (f.id == encoding_field)
            p->encoding = thrift_read_int(r, &f);
    }
}

static void read_dictionary_header(thrift_reader *r, page_header *p) {
    for (thrift_field f = {0}; thrift_next(r, &f);) {
        if (f.id == 1)
            p->entry_count = thrift_read_int(r, &f);
    }
}

static bool parse_header(const uint8_t *bytes, size_t size, page_header *p) {
    thrift_reader r = {.at = bytes, .end = bytes + size};
    *p = (page_header){.size = -1};
    int64_t *const numbers[] = {[1] = &p->kind, [2] = &p->plain_size, [3] = &p->size};
    for (thrift_field f = {0}; thrift_next(&r, &f);) {
        if ((size_t)f.id < G_N_ELEMENTS(numbers) && numbers[f.id]) {
            *numbers[f.id] = thrift_read_int(&r, &f);
        } else if (f.id == 4) {
            p->has_checksum = true;
            p->checksum = (uint32_t)thrift_read_int(&r, &f);
        } else if ((f.id == 5 || f.id == 8) && thrift_read_struct(&f)) {
            read_data_header(&r, f.id == 5 ? 2 : 4, p); // Of a page of version 1, or 2.
        } else if (f.id == 7 && thrift_read_struct(&f)) {
            read_dictionary_header(&r, p);
        }
    }
    p->header_size = r.at - bytes;
    return !r.failed;
}

tarn_error *page_damaged(int64_t offset, const char *how) {
    return error_hint(error_new(TARN_REFUSED, "the page at byte %" PRId64 " %s", offset, how),
                      PARQUET_DAMAGED_HINT);
}

// A header does not give its own size, so this reads more until one is complete.
tarn_error *page_header_read(int fd, const char *name, int64_t offset, int64_t end,
                             page_header *out) {
    size_t left = offset > 0 && offset < end ? (size_t)(end - offset) : 0;
    size_t most = MIN(left, LARGEST_HEADER_BYTES);
    for (size_t size = 0; size < most;) {
        size = MIN(MAX(16 * size, USUAL_HEADER_BYTES), most);
        g_autofree uint8_t *bytes = g_malloc(size);
        TRY(descriptor_read_at(fd, name, bytes, size, offset));
        if (!parse_header(bytes, size, out))
            continue;
        if (out->size >= 0 && out->size <= (int64_t)left - out->header_size &&
            out->value_count >= 0)
            return NULL;
        break;
    }
    return page_damaged(offset, "has a damaged header");
}
