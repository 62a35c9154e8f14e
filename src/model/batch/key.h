// A row's key as bytes. Tombstones and files' key ranges store them, so the encoding never changes.
//
// Equal keys have equal bytes, and memcmp (the shorter first, on a tie) orders keys as tuples, the
// way DuckDB sorts their columns.
#pragma once

#include "model/batch/batch.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} key_bytes;

static inline int key_compare(key_bytes a, key_bytes b) {
    size_t common = MIN(a.size, b.size);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

// The key's first eight bytes as a number that sorts as they do. It decides most comparisons.
static inline uint64_t key_head(key_bytes key) {
    return GUINT64_SWAP_LE_BE(key.size >= WORD_BYTES ? word_load(key.data)
                                                     : word_load_part(key.data, key.size));
}

static inline key_bytes key_of_cell(const bytes_cell *cell) {
    return (key_bytes){(const uint8_t *)bytes_cell_data(cell), cell->small.size};
}

static inline bool key_is_plain_bytes(const schema *s) {
    return s->key_count == 1 && type_is_bytes(s->columns[s->key[0]].type.kind);
}

key_bytes key_encode(const batch *b, size_t row, GByteArray *buffer); // For key_of_row().

// The key of a row of a keyed batch. The result borrows from the batch or from `buffer`, until the
// next call: the key of one string or binary column is its bytes, and nothing is copied.
static inline key_bytes key_of_row(const batch *b, size_t row, GByteArray *buffer) {
    if (!key_is_plain_bytes(b->schema))
        return key_encode(b, row, buffer);
    return key_of_cell((const bytes_cell *)b->columns[b->schema->key[0]].cells + row);
}

// A sort key for any columns but floats, nulls last. No such key is a prefix of another. The result
// borrows from `buffer`, until the next call.
key_bytes key_to_sort_by(const batch *b, size_t row, const size_t *columns, size_t count,
                         GByteArray *buffer);
// Sets the key's cells of a row.
void key_decode(key_bytes key, batch *b, size_t row);
// For messages: `id = "a"`, or `(shelf, bin) = ("r1", 23)`.
char *key_describe(const schema *s, key_bytes key);
