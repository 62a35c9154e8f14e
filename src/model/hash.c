#include "model/hash.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

// Cells are copied as they lie in memory, and the encoding is little-endian.
G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

// The most that a column adds, apart from bytes that lie outside its cell.
enum {
    FIELD_BYTES = sizeof(uint64_t) + sizeof(int128) + 1
};

typedef struct {
    const char *name;
    uint64_t tag;
    size_t index;
    column_type type;
} field;

struct row_hasher {
    schema *schema;
    field *fields; // By name.
    size_t field_count;
    char *bytes; // The encoded row.
    size_t capacity;
    GString *canonical;
};

static int compare_fields(const void *a, const void *b) {
    return strcmp(((const field *)a)->name, ((const field *)b)->name);
}

row_hasher *row_hasher_new(const schema *s) {
    row_hasher *h = g_new0(row_hasher, 1);
    h->schema = schema_ref(s);
    h->fields = g_new(field, s->column_count + 1);
    for (size_t i = 0; i < s->column_count; i++) {
        const column *c = &s->columns[i];
        if (!g_str_equal(c->name, "_synced_at"))
            h->fields[h->field_count++] =
                (field){c->name, XXH3_64bits(c->name, strlen(c->name)), i, c->type};
    }
    qsort(h->fields, h->field_count, sizeof(field), compare_fields);
    h->capacity = (h->field_count + 1) * FIELD_BYTES;
    h->bytes = g_malloc(h->capacity);
    h->canonical = g_string_new(NULL);
    return h;
}

void row_hasher_free(row_hasher *h) {
    if (!h)
        return;
    schema_unref(h->schema);
    g_free(h->fields);
    g_free(h->bytes);
    g_string_free(h->canonical, TRUE);
    g_free(h);
}

static inline char *put(char *at, const void *bytes, size_t size) {
    return (char *)memcpy(at, bytes, size) + size;
}

// Leaves room for every field that may follow, so that only this function need check.
static inline char *put_long(row_hasher *h, const char *at, const char *data, size_t size) {
    size_t used = (size_t)(at - h->bytes);
    size_t needed = used + size + h->field_count * FIELD_BYTES;
    if (needed > h->capacity) {
        h->capacity = needed + needed / 4;
        h->bytes = g_realloc(h->bytes, h->capacity);
    }
    uint32_t length = (uint32_t)size;
    return put(put(h->bytes + used, &length, sizeof length), data, size);
}

static inline char *put_bytes(row_hasher *h, char *at, const bytes_cell *cell) {
    if (cell->small.size > BYTES_CELL_INLINE)
        return put_long(h, at, cell->large.data, cell->large.size);
    memcpy(at, cell, sizeof *cell);
    return at + sizeof cell->small.size + cell->small.size;
}

static char *put_json(row_hasher *h, char *at, const bytes_cell *cell) {
    g_autoptr(json) j = NULL;
    g_autoptr(tarn_error) fault = json_parse(bytes_cell_data(cell), cell->small.size, &j);
    // Only another engine can have stored what is no JSON, and the digest then shows its change.
    if (fault)
        return put_bytes(h, at, cell);
    json_write_canonical(g_string_truncate(h->canonical, 0), j);
    return put_long(h, at, h->canonical->str, h->canonical->len);
}

static inline void drop_zeros(int64_t *digits, int *scale, int count, int64_t power) {
    while (*scale >= count && *digits % power == 0) {
        *digits /= power;
        *scale -= count;
    }
}

// Without the zeros that pad it to its column's scale. Dividing 128 bits is slow, and rarely
// needed.
static inline char *put_decimal(char *at, int128 scaled, int scale) {
    for (; scaled != (int64_t)scaled && scale > 0 && scaled % 10 == 0; scale--)
        scaled /= 10;
    if (scaled == (int64_t)scaled) {
        int64_t digits = (int64_t)scaled;
        drop_zeros(&digits, &scale, 7, 10000000);
        drop_zeros(&digits, &scale, 1, 10);
        scaled = digits;
    }
    at = put(at, &scaled, sizeof scaled);
    *at = (char)scale;
    return at + 1;
}

static inline char *put_value(row_hasher *h, char *at, column_type type, const void *cells,
                              size_t row) {
    switch (type.kind) {
    case TYPE_BOOLEAN:
        return put(at, (const bool *)cells + row, sizeof(bool));
    case TYPE_DATE:
        return put(at, (const int32_t *)cells + row, sizeof(int32_t));
    case TYPE_INT64:
    case TYPE_TIMESTAMP:
        return put(at, (const int64_t *)cells + row, sizeof(int64_t));
    case TYPE_FLOAT64: {
        double number = ((const double *)cells)[row] + 0.0; // Makes -0.0 positive.
        return put(at, &number, sizeof number);
    }
    case TYPE_DECIMAL:
        return put_decimal(at, ((const int128 *)cells)[row], type.scale);
    case TYPE_STRING:
    case TYPE_BINARY:
        return put_bytes(h, at, (const bytes_cell *)cells + row);
    default:
        return put_json(h, at, (const bytes_cell *)cells + row);
    }
}

uint128 row_hasher_row(row_hasher *h, const batch *b, size_t row) {
    char *at = h->bytes;
    for (const field *f = h->fields, *end = f + h->field_count; f < end; f++) {
        if (!batch_has(b, f->index, row))
            continue;
        const void *cells = b->columns[f->index].cells;
        at = put_value(h, put(at, &f->tag, sizeof f->tag), f->type, cells, row);
    }
    XXH128_hash_t hash = XXH3_128bits(h->bytes, (size_t)(at - h->bytes));
    return (uint128)hash.high64 << 64 | hash.low64;
}

void row_hasher_batch(row_hasher *h, const batch *b, uint128 *out) {
    for (size_t row = 0; row < b->count; row++)
        out[row] = row_hasher_row(h, b, row);
}
