#include "engine/parquet/column_writer.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/limits.h"

enum {
    LARGEST_PAGE_BYTES = 256 * 1024,
    COPY_SLACK_BYTES = 32, // A short value is copied with a fixed size.
    RUN_ROWS = 64,         // So many are added at once, and a page may end only between runs.
};
#define ALL_PAGES_BYTES (8 * MIB)
// A larger value has a page to itself, and is compressed from where it lies.
#define LARGEST_COPIED_BYTES MIB
#define KEPT_CHUNK_BYTES (8 * MIB)

// Identifies a dictionary entry: a number, a short cell, or a long cell's head and its hash.
typedef struct {
    uint64_t low, high;
} entry_key;

typedef struct {
    entry_key key;
    uint32_t offset, size; // In `plain`.
} entry;

typedef struct {
    // An entry's index plus one, by open addressing. NULL once the dictionary is given up.
    uint16_t *slots;
    size_t limit;
    GArray *entries;
    GByteArray *plain;
    bool is_used; // By a finished page of this chunk.
} dictionary;

struct column_writer {
    column_writer_options options;
    physical_type physical;
    int present_level;
    dictionary dictionary;

    // The open page. Its values, or their 16-bit indexes, follow room for its levels.
    size_t row_limit, byte_limit, headroom;
    uint8_t *levels, *buffer;
    size_t rows, values, size, capacity;

    compression_choice compression;
    GByteArray *pages; // The chunk's finished ones.
    parquet_chunk chunk;
};

column_writer *column_writer_new(const column_writer_options *options) {
    column_writer *w = g_new0(column_writer, 1);
    w->options = *options;
    w->physical = parquet_physical_type(options->column.type);
    w->compression.is_text = w->physical == PHYSICAL_BYTES;
    w->present_level = options->column.parent ? 2 : 1;
    w->byte_limit = MIN((size_t)1 << (g_bit_storage(ALL_PAGES_BYTES / options->column_count) - 1),
                        LARGEST_PAGE_BYTES);
    w->row_limit = w->byte_limit / 8;
    w->headroom = (w->row_limit + RUN_ROWS) / 4 + 4 * VARINT_BYTES;
    w->levels = g_malloc(w->row_limit + RUN_ROWS + 8);
    w->size = w->headroom;
    w->capacity = w->headroom + w->byte_limit + w->byte_limit / 16;
    w->buffer = g_malloc(w->capacity);
    w->pages = g_byte_array_new();
    dictionary *d = &w->dictionary;
    d->limit = w->row_limit / 16;
    d->slots = w->physical == PHYSICAL_BOOLEAN ? NULL : g_new0(uint16_t, 4 * d->limit);
    d->entries = g_array_new(FALSE, FALSE, sizeof(entry));
    d->plain = g_byte_array_new();
    return w;
}

void column_writer_free(column_writer *w) {
    g_free(w->dictionary.slots);
    g_array_unref(w->dictionary.entries);
    g_byte_array_unref(w->dictionary.plain);
    bounds_clear(&w->chunk.bounds);
    g_byte_array_unref(w->pages);
    g_free(w->buffer);
    g_free(w->levels);
    g_free(w);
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

static uint8_t *prepend_levels(column_writer *w, uint8_t *end) {
    uint8_t *start = end;
    if (w->values == w->rows) {
        *--start = w->present_level;
        start = prepend_varint(start, w->rows << 1);
    } else {
        start = prepend(start, w->levels, pack_bits(w->levels, w->rows, w->present_level));
        start = prepend_packed_run(start, w->rows);
    }
    uint32_t size = end - start;
    return prepend(start, &size, sizeof size);
}

// Indexes take one or two whole bytes. Compression wins back the bits that they waste.
static uint8_t *pack_indexes(column_writer *w) {
    uint8_t *start = w->buffer + w->headroom;
    size_t width = w->dictionary.entries->len > 256 ? 2 : 1, padded = (w->values + 7) / 8 * 8;
    for (size_t i = 0, count = width == 1 ? w->values : 0; i < count; i++)
        start[i] = start[2 * i];
    memset(start + w->values * width, 0, (padded - w->values) * width);
    w->size = w->headroom + padded * width;
    if (w->values > 0)
        start = prepend_packed_run(start, w->values);
    *--start = 8 * width;
    return start;
}

// Appends a page with its header.
static void write_page(column_writer *w, GByteArray *out, page_kind kind, size_t count,
                       page_bytes page) {
    compression_choice in_full = {.is_text = w->compression.is_text, .is_tried = true};
    compression_choice *how = kind == PAGE_OF_VALUES ? &w->compression : &in_full;
    size_t start = out->len, size = page.head_size + page.tail_size;
    page_compressor_compress(w->options.page_compressor, how, page, out);
    size_t compressed_size = out->len - start;
    g_autoptr(GByteArray) header = g_byte_array_new();
    parquet_describe_page(&(thrift){.out = header}, kind, count, size, compressed_size);
    g_byte_array_set_size(out, out->len + header->len);
    memmove(out->data + start + header->len, out->data + start, compressed_size);
    memcpy(out->data + start, header->data, header->len);
    w->chunk.plain_bytes += (int64_t)(header->len + size);
}

// `tail` is the last value's bytes, if they are not in the buffer.
static void end_page(column_writer *w, const void *tail, size_t tail_size) {
    if (w->rows == 0)
        return;
    bool has_indexes = w->dictionary.slots != NULL;
    uint8_t *start = has_indexes ? pack_indexes(w) : w->buffer + w->headroom;
    if (w->physical == PHYSICAL_BOOLEAN)
        w->size = w->headroom + pack_bits(start, w->values, 1);
    start = prepend_levels(w, start);
    write_page(w, w->pages, has_indexes ? PAGE_OF_INDEXES : PAGE_OF_VALUES, w->rows,
               (page_bytes){start, tail, w->buffer + w->size - start, tail_size});
    w->dictionary.is_used |= has_indexes;
    w->chunk.rows += (int64_t)w->rows;
    w->chunk.values += (int64_t)w->values;
    w->rows = w->values = 0;
    w->size = w->headroom;
    if (w->capacity > 4 * LARGEST_PAGE_BYTES) // A rare huge value is not held on to.
        w->buffer = g_realloc(w->buffer, w->capacity = 2 * LARGEST_PAGE_BYTES);
}

static inline uint8_t *make_room(column_writer *w, size_t size) {
    if (G_UNLIKELY(w->size + size + COPY_SLACK_BYTES > w->capacity)) {
        w->capacity = w->size + size + COPY_SLACK_BYTES + w->size / 2;
        w->buffer = g_realloc(w->buffer, w->capacity);
    }
    return w->buffer + w->size;
}

// Switches to plain values for the rest of the file, starting with those of the open page.
static void give_up_dictionary(column_writer *w) {
    dictionary *d = &w->dictionary;
    g_autofree uint16_t *indexes = g_memdup2(w->buffer + w->headroom, 2 * w->values);
    w->size = w->headroom;
    for (size_t i = 0; i < w->values; i++) {
        const entry *found = &g_array_index(d->entries, entry, indexes[i]);
        memcpy(make_room(w, found->size), d->plain->data + found->offset, found->size);
        w->size += found->size;
    }
    g_clear_pointer(&d->slots, g_free);
}

// The functions from here to column_writer_add() are compiled once for each kind of cell.
#define SPECIALISED G_ALWAYS_INLINE static inline

SPECIALISED bool is_long(physical_type physical, const void *cell) {
    return physical == PHYSICAL_BYTES && ((const bytes_cell *)cell)->small.size > BYTES_CELL_INLINE;
}

// Returns the end of the value. It may write up to COPY_SLACK_BYTES past that.
SPECIALISED uint8_t *put_plain(uint8_t *at, physical_type physical, const void *cell) {
    if (physical == PHYSICAL_BYTES) {
        const bytes_cell *bytes = cell;
        size_t size = bytes->small.size;
        memcpy(at, bytes, sizeof *bytes); // Its size, and its data if that is short.
        at += sizeof bytes->small.size;
        if (size > BYTES_CELL_INLINE)
            words_copy((char *)at, bytes->large.data, size);
        return at + size;
    }
    if (physical == PHYSICAL_FIXED) {
        const uint64_t *halves = cell;
        uint64_t high = GUINT64_TO_BE(halves[1]), low = GUINT64_TO_BE(halves[0]);
        return mempcpy(mempcpy(at, &high, sizeof high), &low, sizeof low);
    }
    return mempcpy(at, cell, physical == PHYSICAL_BOOLEAN ? 1 : physical == PHYSICAL_INT32 ? 4 : 8);
}

// Returns its index plus one, or 0 if the dictionary is full.
G_NO_INLINE static uint16_t add_entry(dictionary *d, physical_type physical, const void *cell,
                                      entry_key key) {
    if (d->entries->len == d->limit)
        return 0;
    uint8_t plain[sizeof(uint32_t) + LONGEST_ENTRY_BYTES + COPY_SLACK_BYTES];
    entry found = {key, d->plain->len, put_plain(plain, physical, cell) - plain};
    g_byte_array_append(d->plain, plain, found.size);
    return g_array_append_val(d->entries, found)->len;
}

// Its index plus one, or 0 if the value cannot join the dictionary.
SPECIALISED uint16_t find_entry(dictionary *d, physical_type physical, const void *cell,
                                size_t cell_size) {
    const bytes_cell *bytes = cell;
    entry_key key = {0};
    memcpy(&key, cell, cell_size);
    if (is_long(physical, cell)) {
        if (bytes->large.size > LONGEST_ENTRY_BYTES)
            return 0;
        key.high = XXH3_64bits(bytes->large.data, bytes->large.size);
    }
    const uint64_t odd = UINT64_C(0x9E3779B97F4A7C15);
    size_t mask = 4 * d->limit - 1, slot = ((key.low * odd ^ key.high) * odd >> 48) & mask;
    for (; d->slots[slot]; slot = (slot + 1) & mask) {
        const entry *found = &g_array_index(d->entries, entry, d->slots[slot] - 1);
        if (found->key.low == key.low && found->key.high == key.high &&
            (!is_long(physical, cell) || memcmp(d->plain->data + found->offset + sizeof(uint32_t),
                                                bytes->large.data, bytes->large.size) == 0))
            return d->slots[slot];
    }
    return d->slots[slot] = add_entry(d, physical, cell, key);
}

// Some cells: bit i of `present` stands for the one at `cells + i * cell_size`.
typedef struct {
    physical_type physical;
    size_t cell_size;
    const char *cells;
    uint64_t present;
} run;

SPECIALISED const void *run_first(run r) {
    return r.cells + (size_t)__builtin_ctzll(r.present) * r.cell_size;
}

// Returns the bits of those that are left, if the dictionary is given up.
SPECIALISED uint64_t put_indexes(column_writer *w, run r) {
    uint8_t *start = make_room(w, RUN_ROWS * sizeof(uint16_t)), *at = start;
    for (; r.present; r.present &= r.present - 1) {
        uint16_t index = find_entry(&w->dictionary, r.physical, run_first(r), r.cell_size);
        if (index-- == 0)
            break;
        at = mempcpy(at, &index, sizeof index);
    }
    w->size += (size_t)(at - start);
    w->values += (size_t)(at - start) / sizeof(uint16_t);
    if (r.present)
        give_up_dictionary(w);
    return r.present;
}

// An upper bound on the size of their plain values.
SPECIALISED size_t run_size(run r) {
    size_t size = RUN_ROWS * (r.physical == PHYSICAL_BYTES ? sizeof(uint32_t) : r.cell_size);
    for (; r.physical == PHYSICAL_BYTES && r.present; r.present &= r.present - 1)
        size += ((const bytes_cell *)run_first(r))->small.size;
    return size;
}

SPECIALISED void put_run(column_writer *w, run r) {
    if (w->dictionary.slots)
        r.present = put_indexes(w, r);
    if (!r.present)
        return;
    uint8_t *start = make_room(w, run_size(r)), *at = start;
    size_t count = 0;
    for (; r.present; r.present &= r.present - 1, count++)
        at = put_plain(at, r.physical, run_first(r));
    w->size += (size_t)(at - start);
    w->values += count;
}

static void put_levels(column_writer *w, uint64_t present, uint64_t in_parent, size_t count) {
    uint8_t *levels = w->levels + w->rows;
    w->rows += count;
    if (present == UINT64_MAX >> (RUN_ROWS - count)) {
        memset(levels, w->present_level, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        levels[i] = (present >> i & 1) + (in_parent >> i & 1);
}

G_NO_INLINE static void put_large_value(column_writer *w, const bytes_cell *cell) {
    end_page(w, NULL, 0);
    g_clear_pointer(&w->dictionary.slots, g_free);
    uint32_t size = cell->large.size;
    memcpy(make_room(w, sizeof size), &size, sizeof size);
    w->size += sizeof size;
    w->rows = w->values = 1;
    end_page(w, cell->large.data, size);
}

SPECIALISED void add_cells(column_writer *w, const batch_column *values, const batch_column *parent,
                           size_t count, physical_type physical, size_t cell_size) {
    for (size_t first = 0, rows = 0; first < count; first += rows) {
        rows = MIN(count - first, RUN_ROWS - first % RUN_ROWS);
        run r = {physical, cell_size, (const char *)values->cells + first * cell_size,
                 column_rows(values, first, rows)};
        if (run_size(r) > LARGEST_PAGE_BYTES) { // Large values go one by one.
            rows = 1;
            r.present &= 1;
            if (physical == PHYSICAL_BYTES && run_size(r) > LARGEST_COPIED_BYTES) {
                put_large_value(w, run_first(r));
                continue;
            }
        }
        put_run(w, r);
        put_levels(w, r.present, parent ? column_rows(parent, first, rows) : 0, rows);
        if (w->rows >= w->row_limit || w->size - w->headroom >= w->byte_limit)
            end_page(w, NULL, 0);
    }
}

void column_writer_add(column_writer *w, const batch_column *values, const batch_column *parent,
                       size_t count) {
    type_kind kind = w->options.column.type.kind;
    if (w->options.bounds)
        bounds_add(&w->chunk.bounds, kind, values, count);
    if (w->physical == PHYSICAL_BYTES)
        add_cells(w, values, parent, count, PHYSICAL_BYTES, sizeof(bytes_cell));
    else if (w->physical == PHYSICAL_BOOLEAN)
        add_cells(w, values, parent, count, PHYSICAL_BOOLEAN, sizeof(bool));
    else if (w->physical == PHYSICAL_FIXED)
        add_cells(w, values, parent, count, PHYSICAL_FIXED, sizeof(int128));
    else if (kind == TYPE_DATE)
        add_cells(w, values, parent, count, PHYSICAL_INT32, sizeof(int32_t));
    else if (w->physical == PHYSICAL_INT32)
        add_cells(w, values, parent, count, PHYSICAL_INT32, sizeof(int128));
    else if (kind == TYPE_DECIMAL)
        add_cells(w, values, parent, count, PHYSICAL_INT64, sizeof(int128));
    else // A float's bytes are copied just as an integer's.
        add_cells(w, values, parent, count, PHYSICAL_INT64, sizeof(int64_t));
}

encoded_chunk column_writer_end_chunk(column_writer *w, int64_t offset, thrift *description) {
    end_page(w, NULL, 0);
    dictionary *d = &w->dictionary;
    encoded_chunk done = {.dictionary = g_byte_array_new(), .pages = w->pages};
    if (d->is_used)
        write_page(w, done.dictionary, PAGE_OF_DICTIONARY, d->entries->len,
                   (page_bytes){d->plain->data, .head_size = d->plain->len});
    w->chunk.start = offset;
    w->chunk.data = offset + done.dictionary->len;
    w->chunk.end = w->chunk.data + done.pages->len;
    parquet_describe_chunk(description, &w->options.column, &w->chunk);
    if (w->options.bounds)
        bounds_join(w->options.bounds, &w->chunk.bounds);

    done.plain_bytes = w->chunk.plain_bytes;
    bounds_clear(&w->chunk.bounds);
    w->chunk = (parquet_chunk){0};
    d->is_used = false;
    // An ordinary column's buffer is kept for its next chunk.
    w->pages =
        done.pages->len > KEPT_CHUNK_BYTES ? g_byte_array_new() : g_byte_array_ref(done.pages);
    g_byte_array_set_size(d->plain, 0);
    g_array_set_size(d->entries, 0);
    if (d->slots)
        memset(d->slots, 0, 4 * d->limit * sizeof *d->slots);
    return done;
}

void encoded_chunk_clear(encoded_chunk *chunk) {
    g_byte_array_unref(chunk->dictionary);
    g_byte_array_unref(g_byte_array_set_size(chunk->pages, 0));
}

const parquet_column *column_writer_column(const column_writer *w) {
    return &w->options.column;
}
