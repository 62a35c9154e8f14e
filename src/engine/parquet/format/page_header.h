// Reads the header of a page of an untrusted Parquet file.
#pragma once

#include "base/error.h"

typedef struct {
    int64_t kind;             // Such as DATA_PAGE.
    int64_t header_size;      // The page's bytes follow it.
    int64_t size, plain_size; // Of those bytes, after compression and before.
    bool has_checksum;
    uint32_t checksum;
    int64_t value_count, encoding; // 0 unless it is a data page.
    int64_t entry_count;           // 0 unless it is a dictionary.
} page_header;

// TARN_REFUSED unless the whole page lies before `end`. `name` is what messages call the file.
MUST_USE tarn_error *page_header_read(int fd, const char *name, int64_t offset, int64_t end,
                                      page_header *out);
// `how` ends the sentence "the page at byte N".
MUST_USE tarn_error *page_damaged(int64_t offset, const char *how);
