#include "engine/duckdb/vector.h"

#include "base/json_large.h"
#include "engine/duckdb/raw_values.h"
#include "engine/duckdb/relation.h"

static bool is_null(duckdb_vector vector, size_t row) {
    const uint64_t *valid = duckdb()->vector_get_validity(vector);
    return valid && !(valid[row / 64] >> (row % 64) & 1);
}

static int128 decimal_at(const void *cells, size_t row, size_t cell_size) {
    if (cell_size == sizeof(int16_t))
        return ((const int16_t *)cells)[row];
    if (cell_size == sizeof(int32_t))
        return ((const int32_t *)cells)[row];
    if (cell_size == sizeof(int64_t))
        return ((const int64_t *)cells)[row];
    int128 wide; // DuckDB aligns it to only 8 bytes.
    memcpy(&wide, (const char *)cells + row * sizeof wide, sizeof wide);
    return wide;
}

// The conversion of one column, a value at a time.
typedef struct {
    GString *text;
    GString *spelled;  // The last time or wide decimal.
    int64_t cut_count; // Timestamps that lost digits.
} conversion;

static int64_t cut_nanoseconds(conversion *c, int64_t instant_ns) {
    if (instant_ns == INT64_MAX || instant_ns == -INT64_MAX) // The infinities, in any unit.
        return instant_ns;
    c->cut_count += instant_ns % 1000 != 0;
    return instant_ns / 1000 - (instant_ns % 1000 < 0);
}

static value scalar_at(duckdb_vector vector, const shape *s, size_t row) {
    const void *cells = duckdb()->vector_get_data(vector);
    size_t cell_size = vector_cell_size(s->type);
    value v = {0};
    if (type_is_bytes(s->type.kind)) {
        const bytes_cell *cell = (const bytes_cell *)cells + row;
        v.bytes.data = bytes_cell_data(cell);
        v.bytes.size = cell->small.size;
    } else if (s->type.kind == TYPE_DECIMAL) {
        v.decimal = decimal_at(cells, row, cell_size);
    } else {
        memcpy(&v, (const char *)cells + row * cell_size, cell_size);
    }
    return v;
}

// For SHAPE_NANOSECONDS and SHAPE_INT96.
static inline tarn_error *convert_timestamp(conversion *c, const void *cells, const shape *s,
                                            size_t row, int64_t *out) {
    if (s->kind == SHAPE_INT96)
        return raw_read_int96((const bytes_cell *)cells + row, out, &c->cut_count);
    *out = cut_nanoseconds(c, ((const int64_t *)cells)[row]);
    return NULL;
}

// The value of a shape whose cells are not those of its type. Text lasts until the next call.
static tarn_error *convert_scalar(conversion *c, duckdb_vector vector, const shape *s, size_t row,
                                  value *out) {
    const void *cells = duckdb()->vector_get_data(vector);
    const int64_t *counts = cells;
    const bytes_cell *blobs = cells;
    if (s->type.kind == TYPE_TIMESTAMP)
        return convert_timestamp(c, cells, s, row, &out->timestamp);
    g_string_truncate(c->spelled, 0);
    TRY(s->kind == SHAPE_TIME ? raw_write_time(c->spelled, counts[row], s->unit_ns, s->is_utc)
                              : raw_write_decimal(c->spelled, &blobs[row], s->scale));
    *out = (value){.bytes = {c->spelled->str, c->spelled->len}};
    return NULL;
}

// Not DuckDB's to_json(), which rounds the numbers in nested JSON and may write `-.5` or `NaN`.
static tarn_error *write_json(conversion *c, duckdb_vector vector, const shape *s, size_t row);

static void write_scalar(conversion *c, column_type type, value v) {
    if (type.kind == TYPE_INT64 || type.kind == TYPE_DECIMAL || type.is_numeral)
        value_write_text(c->text, type, v);
    else
        value_write_json(c->text, type, v);
}

static tarn_error *write_items(conversion *c, duckdb_vector items, const shape *s,
                               duckdb_list_entry range) {
    g_string_append_c(c->text, '[');
    for (size_t i = 0; i < range.length; i++) {
        g_string_append(c->text, i ? "," : "");
        TRY(write_json(c, items, s, range.offset + i));
    }
    g_string_append_c(c->text, ']');
    return NULL;
}

static tarn_error *write_members(conversion *c, duckdb_vector vector, const shape *s, size_t row) {
    bool is_object = s->kind == SHAPE_STRUCT;
    g_string_append_c(c->text, is_object ? '{' : '[');
    for (size_t i = 0; i < s->member_count; i++) {
        g_string_append(c->text, i ? "," : "");
        if (is_object) {
            json_write_string(c->text, s->members[i].name, strlen(s->members[i].name));
            g_string_append_c(c->text, ':');
        }
        TRY(write_json(c, duckdb()->struct_vector_get_child(vector, i), &s->members[i], row));
    }
    g_string_append_c(c->text, is_object ? '}' : ']');
    return NULL;
}

static tarn_error *write_key(conversion *c, duckdb_vector keys, const shape *s, size_t row) {
    size_t start = c->text->len;
    TRY(write_json(c, keys, s, row));
    if (c->text->str[start] != '"') {
        g_autofree char *spelled = g_strdup(c->text->str + start);
        json_write_string(g_string_truncate(c->text, start), spelled, strlen(spelled));
    }
    g_string_append_c(c->text, ':');
    return NULL;
}

static tarn_error *write_map(conversion *c, duckdb_vector entries, const shape *s,
                             duckdb_list_entry range) {
    g_string_append_c(c->text, '{');
    for (size_t i = 0; i < range.length; i++) {
        size_t row = range.offset + i;
        g_string_append(c->text, i ? "," : "");
        TRY(write_key(c, duckdb()->struct_vector_get_child(entries, 0), &s->members[0], row));
        TRY(write_json(c, duckdb()->struct_vector_get_child(entries, 1), &s->members[1], row));
    }
    g_string_append_c(c->text, '}');
    return NULL;
}

// A union is stored as a struct: the tag, then each member.
static tarn_error *write_union(conversion *c, duckdb_vector vector, const shape *s, size_t row) {
    const uint8_t *tags = duckdb()->vector_get_data(duckdb()->struct_vector_get_child(vector, 0));
    size_t tag = tags[row];
    return write_json(c, duckdb()->struct_vector_get_child(vector, tag + 1), &s->members[tag], row);
}

static duckdb_list_entry list_at(duckdb_vector vector, size_t row) {
    return ((const duckdb_list_entry *)duckdb()->vector_get_data(vector))[row];
}

static tarn_error *write_json(conversion *c, duckdb_vector vector, const shape *s, size_t row) {
    if (is_null(vector, row)) {
        g_string_append(c->text, "null");
        return NULL;
    }
    value converted = {0};
    switch (s->kind) {
    case SHAPE_PLAIN:
        write_scalar(c, s->type, scalar_at(vector, s, row));
        return NULL;
    case SHAPE_JSON: // DuckDB's may span lines, and hold what is not JSON: NaN, or a trailing
                     // comma.
        converted = scalar_at(vector, s, row);
        return json_compact_text(c->text, converted.bytes.data, converted.bytes.size);
    case SHAPE_LIST:
        return write_items(c, duckdb()->list_vector_get_child(vector), s->members,
                           list_at(vector, row));
    case SHAPE_ARRAY:
        return write_items(c, duckdb()->array_vector_get_child(vector), s->members,
                           (duckdb_list_entry){row * s->array_size, s->array_size});
    case SHAPE_STRUCT:
    case SHAPE_TUPLE:
        return write_members(c, vector, s, row);
    case SHAPE_MAP:
        return write_map(c, duckdb()->list_vector_get_child(vector), s, list_at(vector, row));
    case SHAPE_UNION:
        return write_union(c, vector, s, row);
    default:
        TRY(convert_scalar(c, vector, s, row, &converted));
        write_scalar(c, s->type, converted);
        return NULL;
    }
}

static void warn_of_cuts(job *j, const conversion *c, const shape *s) {
    job_warn_counted(j, c->cut_count, "column %s: timestamps were cut to microseconds", s->name);
}

static tarn_error *convert_each(job *j, duckdb_vector vector, const shape *s, batch *b,
                                size_t column_index) {
    g_autoptr(GString) text = g_string_new(NULL), spelled = g_string_new(NULL);
    conversion c = {.text = text, .spelled = spelled};
    bool is_json = s->type.kind == TYPE_JSON || s->type.kind == TYPE_FILE_REF;
    for (size_t row = 0; row < b->count; row++) {
        if (is_null(vector, row))
            continue;
        if (!is_json) {
            value v = {0};
            TRY_AS(convert_scalar(&c, vector, s, row, &v), "column %s", s->name);
            batch_set(b, column_index, row, v);
            continue;
        }
        g_string_truncate(text, 0);
        TRY_AS(write_json(&c, vector, s, row), "column %s", s->name);
        // JSON's own null is a null in every other way into a dataset.
        if (!g_str_equal(text->str, "null"))
            batch_set(b, column_index, row, (value){.bytes = {text->str, text->len}});
    }
    warn_of_cuts(j, &c, s);
    return NULL;
}

static void copy_presence(batch_column *to, const uint64_t *valid, size_t count) {
    for (size_t word = 0; word * 64 < count; word++) {
        size_t rows = count - word * 64;
        to->present[word] = valid ? valid[word] : UINT64_MAX;
        if (rows < 64)
            to->present[word] &= ~(UINT64_MAX << rows);
    }
}

// As convert_each(), but faster: pandas writes nanoseconds by default, and Spark INT96.
static tarn_error *convert_timestamps(job *j, duckdb_vector vector, const shape *s,
                                      batch_column *to, size_t count) {
    const void *cells = duckdb()->vector_get_data(vector);
    conversion c = {0};
    copy_presence(to, duckdb()->vector_get_validity(vector), count);
    for (size_t row = 0; row < count; row++) {
        if (column_has(to, row))
            TRY_AS(convert_timestamp(&c, cells, s, row, (int64_t *)to->cells + row), "column %s",
                   s->name);
    }
    warn_of_cuts(j, &c, s);
    return NULL;
}

static void copy_long_strings(bytes_cell *cells, size_t count, arena *memory) {
    size_t total = 0;
    for (size_t row = 0; row < count; row++)
        total += cells[row].small.size > BYTES_CELL_INLINE ? cells[row].small.size : 0;
    if (total == 0)
        return;
    char *next = arena_bytes(memory, total);
    for (size_t row = 0; row < count; row++) {
        if (cells[row].small.size <= BYTES_CELL_INLINE)
            continue;
        cells[row].large.data = memcpy(next, cells[row].large.data, cells[row].large.size);
        next += cells[row].large.size;
    }
}

static void copy_plain(duckdb_vector vector, column_type type, batch *b, size_t column_index) {
    batch_column *to = &b->columns[column_index];
    const void *cells = duckdb()->vector_get_data(vector);
    const uint64_t *valid = duckdb()->vector_get_validity(vector);
    size_t cell_size = vector_cell_size(type);
    if (cell_size == type_cell_size(type.kind)) {
        memcpy(to->cells, cells, b->count * cell_size);
    } else {
        for (size_t row = 0; row < b->count; row++)
            ((int128 *)to->cells)[row] = decimal_at(cells, row, cell_size);
    }
    copy_presence(to, valid, b->count);
}

tarn_error *chunk_to_batch(job *j, duckdb_data_chunk chunk, const shape *shapes, const schema *s,
                           batch **out) {
    size_t count = duckdb()->data_chunk_get_size(chunk);
    g_autoptr(batch) b = batch_new_unzeroed(s, count);
    b->count = count;
    for (size_t i = 0; i < s->column_count; i++) {
        duckdb_vector vector = duckdb()->data_chunk_get_vector(chunk, i);
        if (shapes[i].kind == SHAPE_PLAIN)
            copy_plain(vector, shapes[i].type, b, i);
        else if (shapes[i].type.kind == TYPE_TIMESTAMP)
            TRY(convert_timestamps(j, vector, &shapes[i], &b->columns[i], count));
        else
            TRY(convert_each(j, vector, &shapes[i], b, i));
    }
    // First, because DuckDB leaves anything in the cell of a null.
    batch_zero_nulls(b);
    for (size_t i = 0; i < s->column_count; i++) {
        if (shapes[i].kind == SHAPE_PLAIN && type_is_bytes(shapes[i].type.kind))
            copy_long_strings(b->columns[i].cells, count, b->memory);
    }
    *out = g_steal_pointer(&b);
    return NULL;
}
