#include "model/batch/batch.h"

#include <inttypes.h>

origin *origin_new(const char *name, bool counts_rows) {
    origin *o = g_atomic_rc_box_new0(origin);
    o->name = g_strdup(name);
    o->counts_rows = counts_rows;
    return o;
}

origin *origin_ref(origin *o) {
    return o ? g_atomic_rc_box_acquire(o) : NULL;
}

static void origin_clear(void *o) {
    g_free(((origin *)o)->name);
}

void origin_unref(origin *o) {
    if (o)
        g_atomic_rc_box_release_full(o, origin_clear);
}

char *origin_describe(const origin *o, int64_t place) {
    if (!o)
        return g_strdup_printf("row %" PRId64, place);
    return g_strdup_printf("%s:%s%" PRId64, o->name, o->counts_rows ? " row " : "",
                           o->base + place);
}

size_t type_cell_size(type_kind kind) {
    switch (kind) {
    case TYPE_BOOLEAN:
        return sizeof(bool);
    case TYPE_DATE:
        return sizeof(int32_t);
    case TYPE_INT64:
    case TYPE_FLOAT64:
    case TYPE_TIMESTAMP:
        return sizeof(int64_t);
    case TYPE_DECIMAL:
        return sizeof(int128);
    default:
        return sizeof(bytes_cell);
    }
}

static size_t cell_size(const batch *b, size_t column_index) {
    return type_cell_size(b->schema->columns[column_index].type.kind);
}

static char *cell_at(const batch *b, size_t column_index, size_t row) {
    return (char *)b->columns[column_index].cells + row * cell_size(b, column_index);
}

batch *batch_new_unzeroed(const schema *s, size_t capacity) {
    g_assert(capacity <= BATCH_ROWS);
    batch *b = g_new(batch, 1);
    *b = (batch){
        .schema = schema_ref(s),
        .capacity = capacity,
        .columns = g_new0(batch_column, s->column_count),
        .changes = g_new0(uint8_t, capacity),
        .places = g_new0(int64_t, capacity),
        .memory = arena_new(),
    };
    for (size_t i = 0; i < s->column_count; i++)
        b->columns[i].cells = g_malloc(MAX(capacity, 1) * cell_size(b, i));
    return b;
}

batch *batch_new(const schema *s, size_t capacity) {
    batch *b = batch_new_unzeroed(s, capacity);
    for (size_t i = 0; i < s->column_count; i++)
        memset(b->columns[i].cells, 0, capacity * cell_size(b, i));
    return b;
}

void batch_zero_nulls(batch *b) {
    for (size_t i = 0; i < b->schema->column_count; i++) {
        size_t size = cell_size(b, i);
        for (size_t first = 0; first < b->count; first += 64) {
            char *cells = cell_at(b, i, first);
            size_t count = MIN(b->count - first, 64);
            uint64_t present = b->columns[i].present[first / 64];
            if (!present) {
                memset(cells, 0, count * size);
                continue;
            }
            for (uint64_t nulls = ~present & UINT64_MAX >> (64 - count); nulls; nulls &= nulls - 1)
                memset(cells + (size_t)__builtin_ctzll(nulls) * size, 0, size);
        }
    }
}

void batch_free(batch *b) {
    if (!b)
        return;
    for (size_t i = 0; i < b->schema->column_count; i++)
        g_free(b->columns[i].cells);
    g_free(b->columns);
    g_free(b->changes);
    g_free(b->places);
    g_clear_pointer(&b->refusals, g_array_unref);
    origin_unref(b->origin);
    arena_free(b->memory);
    schema_unref(b->schema);
    g_free(b);
}

size_t batch_size_bytes(const batch *b) {
    size_t row_bytes = sizeof *b->changes + sizeof *b->places;
    for (size_t i = 0; i < b->schema->column_count; i++)
        row_bytes += cell_size(b, i);
    return b->capacity * row_bytes + b->schema->column_count * sizeof(batch_column) +
           arena_size(b->memory);
}

value batch_get(const batch *b, size_t column_index, size_t row) {
    const void *cells = b->columns[column_index].cells;
    switch (b->schema->columns[column_index].type.kind) {
    case TYPE_BOOLEAN:
        return (value){.boolean = ((const bool *)cells)[row]};
    case TYPE_DATE:
        return (value){.date = ((const int32_t *)cells)[row]};
    case TYPE_INT64:
    case TYPE_TIMESTAMP:
        return (value){.int64 = ((const int64_t *)cells)[row]};
    case TYPE_FLOAT64:
        return (value){.float64 = ((const double *)cells)[row]};
    case TYPE_DECIMAL:
        return (value){.decimal = ((const int128 *)cells)[row]};
    default: {
        const bytes_cell *cell = (const bytes_cell *)cells + row;
        return (value){.bytes = {bytes_cell_data(cell), cell->small.size}};
    }
    }
}

static void mark(batch_column *c, size_t row, bool present) {
    uint64_t *word = &c->present[row / 64];
    *word = (*word & ~(UINT64_C(1) << row % 64)) | (uint64_t)present << row % 64;
}

void batch_set(batch *b, size_t column_index, size_t row, value v) {
    void *cells = b->columns[column_index].cells;
    mark(&b->columns[column_index], row, true);
    switch (b->schema->columns[column_index].type.kind) {
    case TYPE_BOOLEAN:
        ((bool *)cells)[row] = v.boolean;
        break;
    case TYPE_DATE:
        ((int32_t *)cells)[row] = v.date;
        break;
    case TYPE_INT64:
    case TYPE_TIMESTAMP:
        ((int64_t *)cells)[row] = v.int64;
        break;
    case TYPE_FLOAT64:
        ((double *)cells)[row] = v.float64;
        break;
    case TYPE_DECIMAL:
        ((int128 *)cells)[row] = v.decimal;
        break;
    default: {
        bytes_cell cell; // The value may be borrowed from the very cell that it replaces.
        bytes_cell_set(&cell, b->memory, v.bytes.data, v.bytes.size);
        ((bytes_cell *)cells)[row] = cell;
    }
    }
}

void batch_set_null(batch *b, size_t column_index, size_t row) {
    mark(&b->columns[column_index], row, false);
    memset(cell_at(b, column_index, row), 0, cell_size(b, column_index));
}

// Moves bits down, as many at a time as lie in one word both here and there.
static void move_presence(batch_column *c, size_t to, size_t from, size_t count) {
    for (size_t span = 0; count > 0; to += span, from += span, count -= span) {
        span = MIN(count, 64 - MAX(to % 64, from % 64));
        uint64_t bits = column_rows(c, from, span), mask = UINT64_MAX >> (64 - span);
        c->present[to / 64] = (c->present[to / 64] & ~(mask << to % 64)) | bits << to % 64;
    }
}

// Moves `count` rows from `from` down to `to`.
static void move_rows(batch *b, size_t to, size_t from, size_t count) {
    memmove(b->changes + to, b->changes + from, count * sizeof *b->changes);
    memmove(b->places + to, b->places + from, count * sizeof *b->places);
    for (size_t i = 0; i < b->schema->column_count; i++) {
        memmove(cell_at(b, i, to), cell_at(b, i, from), count * cell_size(b, i));
        move_presence(&b->columns[i], to, from, count);
    }
}

static void truncate_rows(batch *b, size_t count) {
    memset(b->changes + count, CHANGE_UPSERT, b->count - count);
    for (size_t i = 0; i < b->schema->column_count; i++) {
        memset(cell_at(b, i, count), 0, (b->count - count) * cell_size(b, i));
        for (size_t row = count; row < b->count; row++)
            mark(&b->columns[i], row, false);
    }
    b->count = count;
}

void batch_keep(batch *b, const bool *flags) {
    size_t kept = 0;
    for (size_t row = 0; row < b->count; row++) {
        size_t first = row;
        while (row < b->count && flags[row])
            row++;
        if (row > first && first > kept)
            move_rows(b, kept, first, row - first);
        kept += row - first;
    }
    if (kept < b->count)
        truncate_rows(b, kept);
}

batch *batch_slice(const batch *b, size_t first, size_t count) {
    batch *slice = batch_new(b->schema, count);
    slice->count = count;
    slice->origin = origin_ref(b->origin);
    for (size_t row = 0; row < count; row++) {
        slice->changes[row] = b->changes[first + row];
        slice->places[row] = b->places[first + row];
    }
    for (size_t i = 0; i < b->schema->column_count; i++)
        for (size_t row = 0; row < count; row++)
            if (batch_has(b, i, first + row))
                batch_set(slice, i, row, batch_get(b, i, first + row));
    return slice;
}

batch *batch_copy_as(const batch *b, const schema *s, const bool *flags) {
    size_t rows[BATCH_ROWS], count = 0;
    for (size_t row = 0; row < b->count; row++)
        if (!flags || flags[row])
            rows[count++] = row;
    batch *copy = batch_new(s, count);
    copy->count = count;
    for (size_t i = 0; i < s->column_count; i++) {
        const char *name = s->columns[i].name;
        bool is_in_place =
            i < b->schema->column_count && g_str_equal(b->schema->columns[i].name, name);
        int from = is_in_place ? (int)i : schema_find(b->schema, name);
        for (size_t row = 0; from >= 0 && row < count; row++)
            if (batch_has(b, from, rows[row]))
                batch_set(copy, i, row, batch_get(b, from, rows[row]));
    }
    return copy;
}

static const char *keep_text(batch *b, const char *text) {
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return arena_strdup(b->memory, valid);
}

void batch_add_refusal(batch *b, const refusal *r) {
    refusal kept = *r;
    kept.column = keep_text(b, r->column);
    kept.cause = keep_text(b, r->cause);
    kept.hint = keep_text(b, r->hint);
    kept.row = keep_text(b, r->row);
    kept.cells = keep_text(b, r->cells);
    if (!b->refusals)
        b->refusals = g_array_new(FALSE, FALSE, sizeof(refusal));
    guint at = b->refusals->len;
    while (at > 0 && g_array_index(b->refusals, refusal, at - 1).place > r->place)
        at--;
    g_array_insert_val(b->refusals, at, kept);
}

void batch_refuse(batch *b, size_t row, const char *column_name, const char *cause) {
    g_autoptr(GString) text = g_string_new(NULL);
    batch_write_json(text, b, row);
    batch_add_refusal(b, &(refusal){.place = b->places[row],
                                    .column = column_name,
                                    .cause = cause,
                                    .row = text->str,
                                    .has_key = b->schema->key_count > 0});
    b->changes[row] = CHANGE_SEEN;
    for (size_t i = 0; i < b->schema->column_count; i++)
        if (!schema_in_key(b->schema, i))
            batch_set_null(b, i, row);
}

void batch_write_json(GString *out, const batch *b, size_t row) {
    g_string_append_c(out, '{');
    for (size_t i = 0; i < b->schema->column_count; i++) {
        const column *c = &b->schema->columns[i];
        if (i > 0)
            g_string_append_c(out, ',');
        json_write_string(out, c->name, strlen(c->name));
        g_string_append_c(out, ':');
        if (batch_has(b, i, row))
            value_write_json(out, c->type, batch_get(b, i, row));
        else
            g_string_append(out, "null");
    }
    g_string_append_c(out, '}');
}

tarn_error *refusal_to_error(const refusal *r) {
    tarn_error *e = r->column ? error_new(TARN_REFUSED, "column %s: %s", r->column, r->cause)
                              : error_new(TARN_REFUSED, "%s", r->cause);
    return r->hint ? error_hint(e, "%s", r->hint) : e;
}
