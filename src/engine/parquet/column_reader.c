#include "engine/parquet/column_reader.h"

#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "engine/parquet/format/page_header.h"
#include "engine/parquet/format/thrift_reader.h"

enum {
    SLACK_BYTES = WORD_BYTES, // Levels are loaded a word at a time, so a page is followed by this.
    LEVELS_AT_ONCE = 56,      // A word holds so many, from whichever bit of a byte they start.
    MOST_ENTRIES = 1 << 16,
};
// A larger page of one row is decompressed into the batch, so that its value is not copied.
#define LARGEST_COPIED_BYTES MIB

// The open page.
typedef struct {
    int64_t offset;          // In the file.
    const uint8_t *at, *end; // The values that are left.
    const uint8_t *levels;   // A bit for each row that is not null. NULL if none is null.
    size_t row, rows;
    size_t index_size; // In bytes. 0 for plain values.
    size_t booleans_read;
    bool is_in_batch;
} page;

struct column_reader {
    const page_source *source;
    type_kind kind;
    physical_type physical;
    size_t cell_size;

    // Of the chunk:
    int64_t next_page, end, plain_bytes;
    int64_t rows_left; // In the pages that are not open yet.
    void *entries;     // The dictionary, as cells. NULL if there is none.
    size_t entry_count;
    arena *entry_memory;

    page page;
    uint8_t *buffer;
    size_t capacity;
};

column_reader *column_reader_new(const page_source *source, column_type type) {
    column_reader *r = g_new0(column_reader, 1);
    r->source = source;
    r->kind = type.kind;
    r->physical = parquet_physical_type(type);
    r->cell_size = type_cell_size(type.kind);
    return r;
}

void column_reader_free(column_reader *r) {
    if (!r)
        return;
    arena_free(r->entry_memory);
    g_free(r->buffer);
    g_free(r);
}

void column_reader_start_chunk(column_reader *r, const footer_chunk *chunk) {
    r->next_page = chunk->start;
    r->end = chunk->start + chunk->size;
    r->plain_bytes = chunk->plain_bytes;
    r->rows_left = chunk->value_count;
    g_clear_pointer(&r->entry_memory, arena_free);
    r->entries = NULL;
    r->entry_count = 0;
    r->page = (page){0};
}

// Functions that return a bool return false if the page is damaged.

// NULL if fewer bytes are left.
static const uint8_t *take_bytes(page *p, size_t size) {
    if (size > (size_t)(p->end - p->at))
        return NULL;
    p->at += size;
    return p->at - size;
}

static bool take_size(page *p, uint32_t *out) {
    const uint8_t *bytes = take_bytes(p, sizeof *out);
    if (bytes)
        memcpy(out, bytes, sizeof *out);
    return bytes != NULL;
}

static bool is_utf8(const uint8_t *start, const uint8_t *end) {
    return text_is_utf8((const char *)start, (size_t)(end - start));
}

// Sizes under 128 are ASCII themselves, so a stretch of short texts is checked as one.
static bool decode_bytes(page *open, bool is_text, size_t count, arena *memory, bytes_cell *cells) {
    page p = *open; // A copy, which the compiler may keep in registers.
    const uint8_t *unchecked = p.at;
    for (size_t i = 0; i < count; i++) {
        uint32_t size = 0;
        const uint8_t *data = take_size(&p, &size) ? take_bytes(&p, size) : NULL;
        if (!data)
            return false;
        if (is_text && size >= 128) {
            if (!is_utf8(unchecked, data - sizeof size))
                return false;
            unchecked = data;
        }
        if (p.is_in_batch && size > BYTES_CELL_INLINE) {
            memcpy(&cells[i], data - sizeof size, sizeof size + sizeof cells->large.prefix);
            cells[i].large.data = (const char *)data;
        } else {
            bytes_cell_set(&cells[i], memory, (const char *)data, size);
        }
    }
    open->at = p.at;
    return !is_text || is_utf8(unchecked, p.at);
}

static bool decode_booleans(page *p, size_t count, bool *cells) {
    page rest = *p; // A batch may end within a byte, so they are not taken from the page itself.
    const uint8_t *bits = take_bytes(&rest, (p->booleans_read + count + 7) / 8);
    if (!bits)
        return false;
    for (size_t i = 0, bit = p->booleans_read; i < count; i++, bit++)
        cells[i] = bits[bit / 8] >> bit % 8 & 1;
    p->booleans_read += count;
    return true;
}

static int128 decimal_at(const uint8_t *at, size_t size) {
    if (size == sizeof(int32_t))
        return (int32_t)word_load_part(at, size);
    if (size == sizeof(int64_t))
        return (int64_t)word_load(at);
    return (int128)((uint128)GUINT64_SWAP_LE_BE(word_load(at)) << 64 |
                    GUINT64_SWAP_LE_BE(word_load(at + WORD_BYTES)));
}

static bool decode_plain(column_reader *r, size_t count, arena *memory, void *cells) {
    if (r->physical == PHYSICAL_BYTES)
        return decode_bytes(&r->page, r->kind != TYPE_BINARY, count, memory, cells);
    if (r->physical == PHYSICAL_BOOLEAN)
        return decode_booleans(&r->page, count, cells);
    size_t size = r->physical == PHYSICAL_FIXED ? 16 : r->physical == PHYSICAL_INT32 ? 4 : 8;
    const uint8_t *values = take_bytes(&r->page, count * size);
    if (values && r->kind != TYPE_DECIMAL)
        memcpy(cells, values, count * size);
    for (size_t i = 0; values && r->kind == TYPE_DECIMAL && i < count; i++)
        ((int128 *)cells)[i] = decimal_at(values + i * size, size);
    return values != NULL;
}

// The size is not known to the compiler, and a call of memcpy() would cost more than the cell.
static inline void copy_cell(char *to, const char *from, size_t cell_size) {
    if (cell_size == 16)
        memmove(to, from, 16);
    else if (cell_size == 8)
        memmove(to, from, 8);
    else if (cell_size == 4)
        memmove(to, from, 4);
    else
        *to = *from;
}

static bool decode_indexes(column_reader *r, size_t count, arena *memory, char *cells) {
    size_t size = r->page.index_size, cell_size = r->cell_size, entry_count = r->entry_count;
    const char *entries = r->entries;
    const uint8_t *at = take_bytes(&r->page, count * size);
    for (size_t i = 0; at && i < count; i++, at += size) {
        size_t index = size == 1 ? at[0] : at[0] | at[1] << 8;
        if (index >= entry_count)
            return false;
        copy_cell(cells + i * cell_size, entries + index * cell_size, cell_size);
    }
    for (size_t i = 0; at && r->physical == PHYSICAL_BYTES && i < count; i++) {
        bytes_cell *cell = (bytes_cell *)cells + i;
        if (cell->small.size > BYTES_CELL_INLINE)
            bytes_cell_set(cell, memory, cell->large.data, cell->large.size);
    }
    return at != NULL;
}

// Levels and indexes are each one run. Its header is twice its length; or for packed values twice
// their number in eights, plus one. Returns 0 if it is damaged.
static uint64_t take_run_header(page *p) {
    thrift_reader r = {.at = p->at, .end = p->end};
    uint64_t header = thrift_read_varint(&r);
    p->at = r.at;
    return r.failed ? 0 : header;
}

static bool take_levels(page *p) {
    uint32_t size = 0;
    const uint8_t *bytes = take_size(p, &size) ? take_bytes(p, size) : NULL;
    if (!bytes)
        return false;
    page run = {.at = bytes, .end = bytes + size};
    uint64_t header = take_run_header(&run);
    if (header == p->rows << 1)
        return run.end - run.at == 1 && *run.at == 1;
    p->levels = run.at;
    size_t eights = (p->rows + 7) / 8;
    return header == (eights << 1 | 1) && (size_t)(run.end - run.at) == eights;
}

static bool take_index_size(page *p) {
    const uint8_t *bits = take_bytes(p, 1);
    if (!bits || (*bits != 8 && *bits != 16))
        return false;
    p->index_size = *bits / 8;
    if (p->at == p->end) // All rows are null.
        return true;
    uint64_t header = take_run_header(p);
    return header == ((size_t)(p->end - p->at) / *bits << 1 | 1);
}

static bool start_data_page(column_reader *r, const page_header *header) {
    if (header->kind != DATA_PAGE || header->value_count < 1 || header->value_count > r->rows_left)
        return false;
    r->rows_left -= header->value_count;
    r->page.rows = (size_t)header->value_count;
    if ((r->rows_left == 0) != (r->next_page == r->end) || !take_levels(&r->page))
        return false;
    if (header->encoding == ENCODING_DICTIONARY)
        return take_index_size(&r->page);
    return header->encoding == ENCODING_PLAIN;
}

static bool read_dictionary(column_reader *r, int64_t count) {
    if (r->entry_memory || count < 0 || count > MOST_ENTRIES)
        return false;
    r->entry_memory = arena_new();
    r->entry_count = (size_t)count;
    r->entries = arena_alloc(r->entry_memory, r->entry_count * r->cell_size);
    if (!decode_plain(r, r->entry_count, r->entry_memory, r->entries))
        return false;
    // Each row gets a copy, so a huge entry could fill the memory.
    for (size_t i = 0; r->physical == PHYSICAL_BYTES && i < r->entry_count; i++)
        if (((bytes_cell *)r->entries)[i].small.size > LONGEST_ENTRY_BYTES)
            return false;
    return true;
}

static tarn_error *damaged(const column_reader *r) {
    return page_damaged(r->page.offset, "is damaged");
}

static uint8_t *make_room(column_reader *r, size_t size) {
    if (size > r->capacity) {
        g_free(r->buffer);
        r->capacity = size + size / 16;
        r->buffer = g_malloc(r->capacity);
    }
    return r->buffer;
}

static tarn_error *decompress(column_reader *r, const page_header *header, arena *memory) {
    const page_source *source = r->source;
    page *p = &r->page;
    if (header->plain_size < 0 || header->plain_size > r->plain_bytes)
        return damaged(r);
    size_t size = (size_t)header->plain_size, compressed_size = (size_t)header->size;
    g_autofree void *compressed = g_malloc(compressed_size);
    TRY(descriptor_read_at(source->fd, source->path, compressed, compressed_size,
                           p->offset + header->header_size));
    p->is_in_batch = header->value_count == 1 && size > LARGEST_COPIED_BYTES;
    uint8_t *plain = p->is_in_batch ? (uint8_t *)arena_bytes(memory, size + SLACK_BYTES)
                                    : make_room(r, size + SLACK_BYTES);
    memset(plain + size, 0, SLACK_BYTES);
    p->at = plain;
    p->end = plain + size;
    size_t given =
        ZSTD_decompressDCtx(source->decompressor, plain, size, compressed, compressed_size);
    return given == size ? NULL : damaged(r);
}

// A dictionary leaves a page without rows.
static tarn_error *open_page(column_reader *r, arena *memory) {
    page_header header = {0};
    r->page = (page){.offset = r->next_page};
    TRY(page_header_read(r->source->fd, r->source->path, r->next_page, r->end, &header));
    r->next_page += header.header_size + header.size;
    TRY(decompress(r, &header, memory));
    bool is_whole = header.kind == DICTIONARY_PAGE && !r->page.is_in_batch
                        ? read_dictionary(r, header.entry_count)
                        : start_data_page(r, &header);
    return is_whole ? NULL : damaged(r);
}

// Returns how many of the rows are not null.
static size_t read_levels(page *p, size_t first, size_t count, batch_column *out) {
    size_t values = 0;
    for (size_t row = first, end = first + count, span = 0; row < end; row += span) {
        span = MIN(MIN(end - row, 64 - row % 64), LEVELS_AT_ONCE);
        uint64_t bits = p->levels ? word_load(p->levels + p->row / 8) >> p->row % 8 : UINT64_MAX;
        bits &= UINT64_MAX >> (64 - span);
        out->present[row / 64] |= bits << row % 64;
        values += (size_t)__builtin_popcountll(bits);
        p->row += span;
    }
    return values;
}

// Moves `values` cells, which lie together from `first` on, to the rows before `end` that have one.
static void spread_cells(batch_column *c, size_t cell_size, size_t first, size_t end,
                         size_t values) {
    char *cells = c->cells;
    for (size_t row = end, from = first + values; from > first && from < row;) {
        row--;
        copy_cell(cells + row * cell_size, cells + (from - 1) * cell_size, cell_size);
        from -= column_has(c, row);
    }
}

// Whether no value is left over, which would mean that the levels are wrong.
static bool is_used_up(const page *p) {
    size_t padding = p->index_size ? 7 * p->index_size : (p->booleans_read + 7) / 8;
    return (size_t)(p->end - p->at) <= padding;
}

tarn_error *column_reader_read(column_reader *r, size_t count, arena *memory, batch_column *out) {
    page *p = &r->page;
    for (size_t first = 0, rows = 0; first < count; first += rows) {
        while (p->row == p->rows)
            TRY(open_page(r, memory));
        rows = MIN(count - first, p->rows - p->row);
        size_t values = read_levels(p, first, rows, out);
        char *cells = (char *)out->cells + first * r->cell_size;
        bool is_whole = p->index_size ? decode_indexes(r, values, memory, cells)
                                      : decode_plain(r, values, memory, cells);
        if (!is_whole || (p->row == p->rows && !is_used_up(p)))
            return damaged(r);
        spread_cells(out, r->cell_size, first, first + rows, values);
    }
    return NULL;
}
