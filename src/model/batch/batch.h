// A batch: up to BATCH_ROWS changes to a dataset, stored by column, with the rows that were refused
// among them.
//
// A batch owns all its bytes and belongs to one thread at a time.
#pragma once

#include "base/arena.h"
#include "base/word.h"
#include "model/schema/schema.h"

enum {
    BATCH_ROWS = 2048
}; // At most; wide rows make shorter batches.

typedef enum {
    CHANGE_UPSERT,
    CHANGE_DELETE, // Only the key, and the sequence where there is one, are set.
    CHANGE_SEEN,   // Only the key is set: its stored row stays as it is.
} change_kind;

// The input that rows come from, such as a file. A row's "place" is its line or number there.
// Counted by reference.
typedef struct {
    char *name;
    bool counts_rows; // Places read "name: row 7", not "name:7".
    // Added to each place. A thread that starts in the middle of a file counts places from there.
    // If all earlier pieces were read, the reader sets this before it returns, also on failure.
    int64_t base;
} origin;

origin *origin_new(const char *name, bool counts_rows);
origin *origin_ref(origin *o);
void origin_unref(origin *o); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(origin, origin_unref)
char *origin_describe(const origin *o, int64_t place);

// A row that cannot enter the dataset. Its strings live in the batch, and are valid UTF-8.
typedef struct {
    int64_t place;
    const char *column; // NULL where the fault is the whole row's.
    const char *cause;  // Names the value: `"abc" is not a whole number`.
    const char *hint;   // May be NULL.
    const char *row;    // As the source spelled it, or as JSON.
    const char *cells;  // The short values that could be read, as a JSON object. May be NULL.
    bool has_key;       // The batch holds the row's key, as a CHANGE_SEEN.
} refusal;

MUST_USE tarn_error *refusal_to_error(const refusal *r); // Without its place.

// A run of bytes, laid out as DuckDB's vectors hold one, so that columns move by memcpy. Up to 12
// bytes lie in the cell, padded with zeros; longer runs repeat their first 4 there.
enum {
    BYTES_CELL_INLINE = 12
};
typedef union {
    struct {
        uint32_t size;
        char data[BYTES_CELL_INLINE];
    } small;
    struct {
        uint32_t size;
        char prefix[4];
        const char *data;
    } large;
} bytes_cell;

typedef struct {
    void *cells; // An array of the member of `value` that the type names, or of bytes_cell.
    uint64_t present[BATCH_ROWS / 64]; // A set bit for each cell that is not null.
} batch_column;

typedef struct {
    schema *schema;
    size_t count, capacity;
    batch_column *columns;
    uint8_t *changes; // A change_kind for each row.
    int64_t *places;  // The line or number of each row.
    origin *origin;   // NULL for stored rows.
    GArray *refusals; // Of refusal, by place. NULL if there are none.
    arena *memory;
} batch;

// Empty, with every cell null and every change an upsert. `capacity` is at most BATCH_ROWS.
batch *batch_new(const schema *s, size_t capacity);
// The same, but its cells hold garbage: once it is filled, call batch_zero_nulls().
batch *batch_new_unzeroed(const schema *s, size_t capacity);
// Null cells are zeros in any batch that is handed on, so that whole columns can be copied.
void batch_zero_nulls(batch *b);
void batch_free(batch *b); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(batch, batch_free)

size_t type_cell_size(type_kind kind);
size_t batch_size_bytes(const batch *b);

static inline bool column_has(const batch_column *c, size_t row) {
    return c->present[row / 64] >> (row % 64) & 1;
}

// A bit for each of `count` rows from `first` on that is not null. They are at least one, and lie
// in one word of `present`.
static inline uint64_t column_rows(const batch_column *c, size_t first, size_t count) {
    return c->present[first / 64] >> first % 64 & UINT64_MAX >> (64 - count);
}

static inline bool batch_has(const batch *b, size_t column_index, size_t row) {
    return column_has(&b->columns[column_index], row);
}

static inline const char *bytes_cell_data(const bytes_cell *cell) {
    return cell->small.size <= BYTES_CELL_INLINE ? cell->small.data : cell->large.data;
}

// Copies the bytes into the cell, or into `memory` if they are too many. Short runs are moved in
// overlapping pieces of fixed size, which need no call.
static inline void bytes_cell_set(bytes_cell *cell, arena *memory, const char *data, size_t size) {
    *cell = (bytes_cell){.small.size = (uint32_t)size};
    char *into = cell->small.data;
    if (size > BYTES_CELL_INLINE) {
        memcpy(cell->large.prefix, data, sizeof cell->large.prefix);
        into = arena_bytes(memory, size);
        words_copy(into, data, size);
        cell->large.data = into;
    } else if (size >= 4) {
        memcpy(into, data, 4);
        memcpy(into + size / 2 - 2, data + size / 2 - 2, 4);
        memcpy(into + size - 4, data + size - 4, 4);
    } else if (size > 0) {
        into[0] = data[0];
        into[size / 2] = data[size / 2];
        into[size - 1] = data[size - 1];
    }
}

// The cell must not be null. Bytes are borrowed from the batch.
value batch_get(const batch *b, size_t column_index, size_t row);
// Unchecked: for values that have been through a builder before. Bytes are copied.
void batch_set(batch *b, size_t column_index, size_t row, value v);
void batch_set_null(batch *b, size_t column_index, size_t row);
// Keeps the rows whose flag is set, in order.
void batch_keep(batch *b, const bool *flags);
// A copy of `count` rows from `first` on, without the refusals.
batch *batch_slice(const batch *b, size_t first, size_t count);
// A copy of the rows whose flag is set, or with NULL of all, in the columns of `s`. Those are
// matched by name, must have the same types, and are null where `b` lacks them.
batch *batch_copy_as(const batch *b, const schema *s, const bool *flags);
// Keeps a copy of the refusal, in order of place, and mends any text that is not valid UTF-8.
void batch_add_refusal(batch *b, const refusal *r);
// Refuses a row that a later check found wrong. It becomes a CHANGE_SEEN, keyed dataset or not.
void batch_refuse(batch *b, size_t row, const char *column_name, const char *cause);

// Appends the row as a JSON object in canonical form, with no line end.
void batch_write_json(GString *out, const batch *b, size_t row);

// Takes the batch, also when it fails.
typedef tarn_error *(*batch_handler)(void *context, batch *b);
