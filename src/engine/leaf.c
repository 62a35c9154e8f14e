#include "engine/leaf.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/limits.h"

// The numbers below, and those of the fields, are from the format's parquet.thrift.
typedef enum {
    PHYSICAL_BOOLEAN = 0,
    PHYSICAL_INT32 = 1,
    PHYSICAL_INT64 = 2,
    PHYSICAL_DOUBLE = 5,
    PHYSICAL_BYTES = 6,
    PHYSICAL_FIXED = 7,
} physical_type;

enum {
    ENCODING_PLAIN = 0,
    ENCODING_RLE = 3,
    ENCODING_DICTIONARY = 8,
    CODEC_ZSTD = 6,
    DATA_PAGE = 0,
    DICTIONARY_PAGE = 2,
    CONVERTED_UTF8 = 0,
    CONVERTED_DECIMAL = 5,
    CONVERTED_DATE = 6,
    CONVERTED_TIMESTAMP_MICROS = 10,
};

enum {
    BYTES_LEVEL = 1,
    NUMBERS_LEVEL = -1, // Numbers gain little from the costlier half of the compression.
    LARGEST_PAGE_BYTES = 256 * 1024,
    LONGEST_WORD_BYTES = 256, // Of a dictionary, and of a bound.
    COPY_SLACK_BYTES = 32,    // A short value is copied with a fixed size.
};
#define ALL_PAGES_BYTES (8 * MIB)

// What tells a dictionary's word: a number, a short cell, or a long cell's head and its hash.
typedef struct {
    uint64_t low, high;
} word_key;

typedef struct {
    word_key key;
    uint32_t offset, size; // In `plain`.
} word;

typedef struct {
    uint16_t *slots; // A word's index plus one, by open addressing. NULL once it is given up.
    size_t limit;
    GArray *words;
    GByteArray *plain;
    bool is_used; // By a finished page of this chunk.
} dictionary;

struct leaf {
    leaf_options options;
    physical_type physical;
    int present_level;
    dictionary dictionary;

    // The open page. Its values, or their 16-bit indexes, follow room for its levels.
    size_t row_limit, byte_limit, headroom;
    uint8_t *levels, *buffer;
    size_t rows, values, size, capacity;

    GByteArray *pages; // The chunk's finished ones.
    int64_t chunk_rows, chunk_values, plain_bytes;
    int64_t least, most;
    GByteArray *least_bytes, *most_bytes;
    bool has_bounds, lost_bounds;
};

static physical_type physical_of(column_type type) {
    static const physical_type types[] = {
        [TYPE_STRING] = PHYSICAL_BYTES,    [TYPE_BOOLEAN] = PHYSICAL_BOOLEAN,
        [TYPE_INT64] = PHYSICAL_INT64,     [TYPE_FLOAT64] = PHYSICAL_DOUBLE,
        [TYPE_DECIMAL] = PHYSICAL_FIXED,   [TYPE_DATE] = PHYSICAL_INT32,
        [TYPE_TIMESTAMP] = PHYSICAL_INT64, [TYPE_JSON] = PHYSICAL_BYTES,
        [TYPE_BINARY] = PHYSICAL_BYTES,
    };
    if (type.kind == TYPE_DECIMAL && type.precision <= 18)
        return type.precision <= 9 ? PHYSICAL_INT32 : PHYSICAL_INT64;
    return types[type.kind];
}

leaf *leaf_new(const leaf_options *options) {
    leaf *l = g_new0(leaf, 1);
    l->options = *options;
    l->physical = physical_of(options->type);
    l->present_level = options->parent ? 2 : 1;
    l->byte_limit = MIN((size_t)1 << (g_bit_storage(ALL_PAGES_BYTES / options->siblings) - 1),
                        LARGEST_PAGE_BYTES);
    l->row_limit = l->byte_limit / 8;
    l->headroom = l->row_limit / 4 + 4 * VARINT_BYTES;
    l->levels = g_malloc(l->row_limit + 8);
    l->size = l->headroom;
    l->capacity = l->headroom + l->byte_limit + LONGEST_WORD_BYTES + 2 * COPY_SLACK_BYTES;
    l->buffer = g_malloc(l->capacity);
    l->pages = g_byte_array_new();
    l->least_bytes = g_byte_array_new();
    l->most_bytes = g_byte_array_new();
    dictionary *d = &l->dictionary;
    d->limit = l->row_limit / 16;
    d->slots = l->physical == PHYSICAL_BOOLEAN ? NULL : g_new0(uint16_t, 4 * d->limit);
    d->words = g_array_new(FALSE, FALSE, sizeof(word));
    d->plain = g_byte_array_new();
    return l;
}

void leaf_free(leaf *l) {
    g_free(l->dictionary.slots);
    g_array_unref(l->dictionary.words);
    g_byte_array_unref(l->dictionary.plain);
    g_byte_array_unref(l->least_bytes);
    g_byte_array_unref(l->most_bytes);
    g_byte_array_unref(l->pages);
    g_free(l->buffer);
    g_free(l->levels);
    g_free(l);
}

// Packs values of `width` bits, 1 or 2, in place. It overwrites up to 7 bytes past them.
static size_t pack_bits(uint8_t *values, size_t count, int width) {
    size_t per_byte = 8 / width, size = (count + 7) / 8 * width;
    memset(values + count, 0, size * per_byte - count);
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = 0;
        for (size_t k = 0; k < per_byte; k++)
            byte |= values[i * per_byte + k] << (k * width);
        values[i] = byte;
    }
    return size;
}

static uint8_t *prepend(uint8_t *start, const void *bytes, size_t size) {
    return memcpy(start - size, bytes, size);
}

static uint8_t *prepend_varint(uint8_t *start, uint64_t number) {
    uint8_t bytes[VARINT_BYTES];
    return prepend(start, bytes, varint_write(bytes, number));
}

// The header of one run of packed values, which counts them in eights.
static uint8_t *prepend_packed_run(uint8_t *start, size_t count) {
    return prepend_varint(start, (count + 7) / 8 << 1 | 1);
}

static uint8_t *prepend_levels(leaf *l, uint8_t *end) {
    uint8_t *start = end;
    if (l->values == l->rows) {
        *--start = l->present_level;
        start = prepend_varint(start, l->rows << 1);
    } else {
        start = prepend(start, l->levels, pack_bits(l->levels, l->rows, l->present_level));
        start = prepend_packed_run(start, l->rows);
    }
    uint32_t size = end - start;
    return prepend(start, &size, sizeof size);
}

// Indexes take one or two whole bytes. Compression wins back the bits that they waste.
static uint8_t *pack_indexes(leaf *l) {
    uint8_t *start = l->buffer + l->headroom;
    size_t width = l->dictionary.words->len > 256 ? 2 : 1, padded = (l->values + 7) / 8 * 8;
    for (size_t i = 0; width == 1 && i < l->values; i++)
        start[i] = start[2 * i];
    memset(start + l->values * width, 0, (padded - l->values) * width);
    l->size = l->headroom + padded * width;
    if (l->values > 0)
        start = prepend_packed_run(start, l->values);
    *--start = 8 * width;
    return start;
}

// Appends a page with its header.
static void write_page(leaf *l, GByteArray *out, int type, int encoding, size_t count,
                       const uint8_t *bytes, size_t size) {
    g_autofree uint8_t *packed = g_malloc(ZSTD_compressBound(size));
    int level = l->physical == PHYSICAL_BYTES ? BYTES_LEVEL : NUMBERS_LEVEL;
    size_t packed_size = ZSTD_compressCCtx(l->options.compressor, packed, ZSTD_compressBound(size),
                                           bytes, size, level);
    if (ZSTD_isError(packed_size)) // Only for want of memory.
        g_abort();
    size_t before = out->len;
    thrift header = {.out = out};
    thrift_i32(&header, 1, type);
    thrift_i32(&header, 2, (int32_t)size);
    thrift_i32(&header, 3, (int32_t)packed_size);
    thrift_begin(&header, type == DATA_PAGE ? 5 : 7);
    thrift_i32(&header, 1, (int32_t)count);
    thrift_i32(&header, 2, encoding);
    if (type == DATA_PAGE) {
        thrift_i32(&header, 3, ENCODING_RLE);
        thrift_i32(&header, 4, ENCODING_RLE);
    }
    thrift_end(&header);
    thrift_end(&header);
    l->plain_bytes += (int64_t)(out->len - before + size);
    g_byte_array_append(out, packed, packed_size);
}

static void end_page(leaf *l) {
    if (l->rows == 0)
        return;
    bool has_indexes = l->dictionary.slots != NULL;
    uint8_t *start = has_indexes ? pack_indexes(l) : l->buffer + l->headroom;
    if (l->physical == PHYSICAL_BOOLEAN)
        l->size = l->headroom + pack_bits(start, l->values, 1);
    start = prepend_levels(l, start);
    write_page(l, l->pages, DATA_PAGE, has_indexes ? ENCODING_DICTIONARY : ENCODING_PLAIN, l->rows,
               start, l->buffer + l->size - start);
    l->dictionary.is_used |= has_indexes;
    l->chunk_rows += (int64_t)l->rows;
    l->chunk_values += (int64_t)l->values;
    l->rows = l->values = 0;
    l->size = l->headroom;
    if (l->capacity > 4 * LARGEST_PAGE_BYTES) // A rare huge value is not held on to.
        l->buffer = g_realloc(l->buffer, l->capacity = 2 * LARGEST_PAGE_BYTES);
}

static inline uint8_t *make_room(leaf *l, size_t size) {
    if (G_UNLIKELY(l->size + size + COPY_SLACK_BYTES > l->capacity)) {
        l->capacity = l->size + size + COPY_SLACK_BYTES + l->size / 2;
        l->buffer = g_realloc(l->buffer, l->capacity);
    }
    return l->buffer + l->size;
}

// For the rest of the file. The open page's indexes become the values that they stand for.
static void give_up_dictionary(leaf *l) {
    dictionary *d = &l->dictionary;
    g_autofree uint16_t *indexes = g_memdup2(l->buffer + l->headroom, 2 * l->values);
    l->size = l->headroom;
    for (size_t i = 0; i < l->values; i++) {
        const word *w = &g_array_index(d->words, word, indexes[i]);
        memcpy(make_room(l, w->size), d->plain->data + w->offset, w->size);
        l->size += w->size;
    }
    g_clear_pointer(&d->slots, g_free);
}

static int compare_with(const GByteArray *bound, const char *data, size_t size) {
    size_t common = MIN(size, bound->len);
    int order = common ? memcmp(data, bound->data, common) : 0;
    return order ? order : (size > bound->len) - (size < bound->len);
}

static void bound_bytes(leaf *l, const bytes_cell *cell) {
    const char *data = bytes_cell_data(cell);
    size_t size = cell->small.size;
    l->lost_bounds |= size > LONGEST_WORD_BYTES;
    if (l->lost_bounds)
        return;
    if (!l->has_bounds || compare_with(l->least_bytes, data, size) < 0)
        g_byte_array_append(g_byte_array_set_size(l->least_bytes, 0), (const guint8 *)data, size);
    if (!l->has_bounds || compare_with(l->most_bytes, data, size) > 0)
        g_byte_array_append(g_byte_array_set_size(l->most_bytes, 0), (const guint8 *)data, size);
    l->has_bounds = true;
}

// The functions from here to leaf_add() are compiled once for each kind of cell.
#define SPECIALISED G_ALWAYS_INLINE static inline

SPECIALISED int64_t integer_at(const void *cell, size_t cell_size) {
    return cell_size == sizeof(int32_t) ? *(const int32_t *)cell : *(const int64_t *)cell;
}

// Appends the value to the page, and returns its size.
SPECIALISED size_t put_plain(leaf *l, physical_type physical, const void *cell, size_t cell_size) {
    uint8_t *at = l->buffer + l->size;
    if (physical == PHYSICAL_BYTES) {
        const bytes_cell *bytes = cell;
        size_t size = sizeof bytes->small.size + bytes->small.size;
        at = make_room(l, size);
        memcpy(at, bytes, sizeof *bytes); // Its size, and its data if that is short.
        if (bytes->small.size > BYTES_CELL_INLINE)
            memcpy(at + sizeof bytes->small.size, bytes->large.data, bytes->large.size);
        if (l->options.bounds_bytes)
            bound_bytes(l, bytes);
        return size;
    }
    at = make_room(l, 0);
    if (physical == PHYSICAL_FIXED) {
        const uint64_t *halves = cell;
        uint64_t big_endian[] = {GUINT64_TO_BE(halves[1]), GUINT64_TO_BE(halves[0])};
        memcpy(at, big_endian, sizeof big_endian);
        return sizeof big_endian;
    }
    if (physical == PHYSICAL_INT32 || physical == PHYSICAL_INT64) {
        int64_t number = integer_at(cell, cell_size);
        l->least = !l->has_bounds || number < l->least ? number : l->least;
        l->most = !l->has_bounds || number > l->most ? number : l->most;
        l->has_bounds = true;
    }
    size_t size = physical == PHYSICAL_BOOLEAN ? 1 : physical == PHYSICAL_INT32 ? 4 : 8;
    memcpy(at, cell, size);
    return size;
}

SPECIALISED bool is_long(physical_type physical, const void *cell) {
    return physical == PHYSICAL_BYTES && ((const bytes_cell *)cell)->small.size > BYTES_CELL_INLINE;
}

// False if the value cannot join the dictionary.
SPECIALISED bool put_index(leaf *l, physical_type physical, const void *cell, size_t cell_size) {
    dictionary *d = &l->dictionary;
    const bytes_cell *bytes = cell;
    word_key key = {0};
    memcpy(&key, cell, cell_size);
    if (is_long(physical, cell)) {
        if (bytes->large.size > LONGEST_WORD_BYTES)
            return false;
        key.high = XXH3_64bits(bytes->large.data, bytes->large.size);
    }
    const uint64_t odd = UINT64_C(0x9E3779B97F4A7C15);
    size_t mask = 4 * d->limit - 1, slot = ((key.low * odd ^ key.high) * odd >> 48) & mask;
    for (; d->slots[slot]; slot = (slot + 1) & mask) {
        const word *w = &g_array_index(d->words, word, d->slots[slot] - 1);
        if (w->key.low == key.low && w->key.high == key.high &&
            (!is_long(physical, cell) || memcmp(d->plain->data + w->offset + sizeof(uint32_t),
                                                bytes->large.data, bytes->large.size) == 0))
            break;
    }
    if (!d->slots[slot]) {
        if (d->words->len == d->limit)
            return false;
        word w = {key, d->plain->len, put_plain(l, physical, cell, cell_size)};
        g_byte_array_append(d->plain, l->buffer + l->size, w.size);
        d->slots[slot] = g_array_append_val(d->words, w)->len;
    }
    uint16_t index = d->slots[slot] - 1;
    memcpy(l->buffer + l->size, &index, sizeof index);
    l->size += sizeof index;
    return true;
}

static inline bool has_bit(const batch_column *c, size_t row) {
    return c->present[row / 64] >> (row % 64) & 1;
}

SPECIALISED void add_cells(leaf *l, const batch_column *values, const batch_column *parent,
                           size_t count, physical_type physical, size_t cell_size) {
    for (size_t row = 0; row < count; row++) {
        if (has_bit(values, row)) {
            const void *cell = (const char *)values->cells + row * cell_size;
            if (l->dictionary.slots && !put_index(l, physical, cell, cell_size))
                give_up_dictionary(l);
            if (!l->dictionary.slots)
                l->size += put_plain(l, physical, cell, cell_size);
            l->values++;
            l->levels[l->rows++] = l->present_level;
        } else {
            l->levels[l->rows++] = parent && has_bit(parent, row);
        }
        if (l->rows == l->row_limit || l->size - l->headroom >= l->byte_limit)
            end_page(l);
    }
}

void leaf_add(leaf *l, const batch_column *values, const batch_column *parent, size_t count) {
    bool is_decimal = l->options.type.kind == TYPE_DECIMAL;
    if (l->physical == PHYSICAL_BYTES)
        add_cells(l, values, parent, count, PHYSICAL_BYTES, sizeof(bytes_cell));
    else if (l->physical == PHYSICAL_BOOLEAN)
        add_cells(l, values, parent, count, PHYSICAL_BOOLEAN, sizeof(bool));
    else if (l->physical == PHYSICAL_DOUBLE)
        add_cells(l, values, parent, count, PHYSICAL_DOUBLE, sizeof(double));
    else if (is_decimal)
        add_cells(l, values, parent, count, l->physical, sizeof(int128));
    else if (l->physical == PHYSICAL_INT32)
        add_cells(l, values, parent, count, PHYSICAL_INT32, sizeof(int32_t));
    else
        add_cells(l, values, parent, count, PHYSICAL_INT64, sizeof(int64_t));
}

static void describe_statistics(const leaf *l, thrift *t) {
    thrift_i64(t, 3, l->chunk_rows - l->chunk_values);
    // Some readers misjudge a decimal's bounds, and so skip rows that they should find.
    if (!l->has_bounds || l->lost_bounds || l->options.type.kind == TYPE_DECIMAL)
        return;
    if (l->physical == PHYSICAL_BYTES) {
        thrift_bytes(t, 5, l->most_bytes->data, l->most_bytes->len);
        thrift_bytes(t, 6, l->least_bytes->data, l->least_bytes->len);
    } else {
        size_t size = l->physical == PHYSICAL_INT32 ? sizeof(int32_t) : sizeof(int64_t);
        thrift_bytes(t, 5, &l->most, size);
        thrift_bytes(t, 6, &l->least, size);
    }
}

static void describe_chunk(const leaf *l, thrift *t, int64_t start, int64_t data, int64_t end) {
    static const int encodings[] = {ENCODING_PLAIN, ENCODING_RLE, ENCODING_DICTIONARY};
    size_t encoding_count = G_N_ELEMENTS(encodings) - !l->dictionary.is_used;
    thrift_begin(t, THRIFT_ITEM);
    thrift_i64(t, 2, start);
    thrift_begin(t, 3);
    thrift_i32(t, 1, l->physical);
    thrift_list(t, 2, THRIFT_I32, encoding_count);
    for (size_t i = 0; i < encoding_count; i++)
        thrift_i32(t, THRIFT_ITEM, encodings[i]);
    thrift_list(t, 3, THRIFT_BYTES, l->options.parent ? 2 : 1);
    if (l->options.parent)
        thrift_text(t, THRIFT_ITEM, l->options.parent);
    thrift_text(t, THRIFT_ITEM, l->options.name);
    thrift_i32(t, 4, CODEC_ZSTD);
    thrift_i64(t, 5, l->chunk_rows);
    thrift_i64(t, 6, l->plain_bytes);
    thrift_i64(t, 7, end - start);
    thrift_i64(t, 9, data);
    if (l->dictionary.is_used)
        thrift_i64(t, 11, start);
    thrift_begin(t, 12);
    describe_statistics(l, t);
    thrift_end(t);
    thrift_end(t);
    thrift_end(t);
}

int64_t leaf_end_chunk(leaf *l, GByteArray *out, int64_t offset, thrift *description) {
    end_page(l);
    dictionary *d = &l->dictionary;
    int64_t start = offset + out->len;
    if (d->is_used)
        write_page(l, out, DICTIONARY_PAGE, ENCODING_PLAIN, d->words->len, d->plain->data,
                   d->plain->len);
    int64_t data = offset + out->len;
    g_byte_array_append(out, l->pages->data, l->pages->len);
    describe_chunk(l, description, start, data, offset + out->len);

    int64_t plain_bytes = l->plain_bytes;
    l->chunk_rows = l->chunk_values = l->plain_bytes = 0;
    l->has_bounds = l->lost_bounds = d->is_used = false;
    g_byte_array_set_size(l->pages, 0);
    g_byte_array_set_size(d->plain, 0);
    g_array_set_size(d->words, 0);
    if (d->slots)
        memset(d->slots, 0, 4 * d->limit * sizeof *d->slots);
    return plain_bytes;
}

// The older "converted" type comes first, for readers that know no logical ones.
static void describe_meaning(column_type type, thrift *t) {
    if (type.kind == TYPE_STRING || type.kind == TYPE_JSON) {
        thrift_i32(t, 6, CONVERTED_UTF8);
        thrift_begin(t, 10);
        thrift_empty(t, 1);
    } else if (type.kind == TYPE_DATE) {
        thrift_i32(t, 6, CONVERTED_DATE);
        thrift_begin(t, 10);
        thrift_empty(t, 6);
    } else if (type.kind == TYPE_DECIMAL) {
        thrift_i32(t, 6, CONVERTED_DECIMAL);
        thrift_i32(t, 7, type.scale);
        thrift_i32(t, 8, type.precision);
        thrift_begin(t, 10);
        thrift_begin(t, 5);
        thrift_i32(t, 1, type.scale);
        thrift_i32(t, 2, type.precision);
        thrift_end(t);
    } else if (type.kind == TYPE_TIMESTAMP) {
        thrift_i32(t, 6, CONVERTED_TIMESTAMP_MICROS);
        thrift_begin(t, 10);
        thrift_begin(t, 8);
        thrift_boolean(t, 1, !type.zoneless);
        thrift_begin(t, 2);
        thrift_empty(t, 2); // Microseconds.
        thrift_end(t);
        thrift_end(t);
    } else {
        return;
    }
    thrift_end(t);
}

void leaf_describe(const leaf *l, thrift *description) {
    thrift_begin(description, THRIFT_ITEM);
    thrift_i32(description, 1, l->physical);
    if (l->physical == PHYSICAL_FIXED)
        thrift_i32(description, 2, sizeof(int128));
    thrift_i32(description, 3, PARQUET_OPTIONAL);
    thrift_text(description, 4, l->options.name);
    describe_meaning(l->options.type, description);
    thrift_end(description);
}
