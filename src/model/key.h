// A row's key as bytes. Tombstones and files' key ranges store them, so the encoding never changes.
//
// Equal keys have equal bytes, and memcmp (the shorter first, on a tie) orders keys as tuples, the
// way DuckDB sorts their columns.
#pragma once

#include "model/batch.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} key_bytes;

static inline int key_compare(key_bytes a, key_bytes b) {
    size_t common = MIN(a.size, b.size);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

// The key of a row of a keyed batch. The result borrows from the batch or from `buffer`, until the
// next call: the key of one string or binary column is its bytes, and nothing is copied.
key_bytes key_of_row(const batch *b, size_t row, GByteArray *buffer);
// Bytes that order rows by any columns but floats, nulls last. None begins with another. The result
// borrows from `buffer`, until the next call.
key_bytes key_to_sort_by(const batch *b, size_t row, const size_t *columns, size_t count,
                         GByteArray *buffer);
// For messages: `id = "a"`, or `(shelf, bin) = ("r1", 23)`.
char *key_describe(const schema *s, key_bytes key);
