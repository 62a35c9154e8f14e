#include "connectors/mysql/binlog/images.h"

// The codes of a table map. The client library's header lacks several.
enum {
    CODE_TINY = 1,
    CODE_SHORT = 2,
    CODE_LONG = 3,
    CODE_FLOAT = 4,
    CODE_DOUBLE = 5,
    CODE_LONGLONG = 8,
    CODE_INT24 = 9,
    CODE_DATE = 10,
    CODE_YEAR = 13,
    CODE_VARCHAR = 15,
    CODE_BIT = 16,
    CODE_TIMESTAMP = 17,
    CODE_DATETIME = 18,
    CODE_TIME = 19,
    CODE_COMPRESSED_BLOB = 140,
    CODE_COMPRESSED_VARCHAR = 141,
    CODE_VECTOR = 242,
    CODE_JSON = 245,
    CODE_DECIMAL = 246,
    CODE_ENUM = 247,
    CODE_SET = 248,
    CODE_BLOB = 252,
    CODE_STRING = 254,
    CODE_GEOMETRY = 255,
};

enum {
    MOST_FRACTION_DIGITS = 6,
    MOST_DECIMAL_DIGITS = 65,
    HAS_PARTIAL_JSON = 1
};

size_t stored_digits_size(unsigned digits) {
    return digits / 9 * 4 + (digits % 9 + 1) / 2;
}

// The functions that describe a column give the size 0 for metadata that makes no sense.

static stored_column fixed(stored_form form, size_t size) {
    return (stored_column){.form = form, .size = size <= 8 ? (uint8_t)size : 0};
}

static stored_column with_length(stored_form form, uint8_t size) {
    return (stored_column){.form = form, .size = size <= 4 ? size : 0, .has_length = true};
}

static stored_column up_to(stored_form form, uint64_t full_size) {
    stored_column c = with_length(form, full_size > UINT8_MAX ? 2 : 1);
    c.full_size = (uint16_t)full_size;
    return c;
}

static stored_column with_fraction(stored_form form, size_t size, uint8_t digits) {
    stored_column c = fixed(form, digits <= MOST_FRACTION_DIGITS ? size + (digits + 1) / 2 : 0);
    c.scale = digits;
    return c;
}

static stored_column describe_decimal(wire *metadata) {
    stored_column c = {.form = STORED_DECIMAL};
    c.precision = wire_8(metadata);
    c.scale = wire_8(metadata);
    if (c.scale <= c.precision && c.precision <= MOST_DECIMAL_DIGITS)
        c.size = (uint8_t)(stored_digits_size(c.precision - c.scale) + stored_digits_size(c.scale));
    return c;
}

// The metadata has the true code, two of whose bits are borrowed for the size of a long char.
static stored_column describe_string(wire *metadata) {
    uint8_t code = wire_8(metadata), size = wire_8(metadata);
    if (code == CODE_ENUM || code == CODE_SET)
        return fixed(code == CODE_ENUM ? STORED_ENUM : STORED_SET, size);
    return up_to(STORED_PADDED, size | (~code & 0x30u) << 4);
}

static stored_column describe_column(uint8_t code, wire *metadata) {
    switch (code) {
    case CODE_TINY:
    case CODE_SHORT:
        return fixed(STORED_INTEGER, code);
    case CODE_INT24:
        return fixed(STORED_INTEGER, 3);
    case CODE_LONG:
        return fixed(STORED_INTEGER, 4);
    case CODE_LONGLONG:
        return fixed(STORED_INTEGER, 8);
    case CODE_FLOAT:
    case CODE_DOUBLE:
        wire_8(metadata);
        return fixed(STORED_FLOAT, code == CODE_FLOAT ? sizeof(float) : sizeof(double));
    case CODE_DECIMAL:
        return describe_decimal(metadata);
    case CODE_BIT: {
        bool has_odd_bits = wire_8(metadata);
        return fixed(STORED_BIT, (size_t)wire_8(metadata) + has_odd_bits);
    }
    case CODE_YEAR:
        return fixed(STORED_YEAR, 1);
    case CODE_DATE:
        return fixed(STORED_DATE, 3);
    case CODE_TIME:
        return with_fraction(STORED_TIME, 3, wire_8(metadata));
    case CODE_TIMESTAMP:
        return with_fraction(STORED_TIMESTAMP, 4, wire_8(metadata));
    case CODE_DATETIME:
        return with_fraction(STORED_DATETIME, 5, wire_8(metadata));
    case CODE_STRING:
        return describe_string(metadata);
    case CODE_VARCHAR:
        return up_to(STORED_BYTES, wire_little(metadata, 2));
    case CODE_COMPRESSED_VARCHAR:
        return up_to(STORED_COMPRESSED, wire_little(metadata, 2));
    case CODE_BLOB:
    case CODE_GEOMETRY:
    case CODE_VECTOR:
        return with_length(STORED_BYTES, wire_8(metadata));
    case CODE_COMPRESSED_BLOB:
        return with_length(STORED_COMPRESSED, wire_8(metadata));
    case CODE_JSON:
        return with_length(STORED_JSON, wire_8(metadata));
    default:
        return (stored_column){0};
    }
}

tarn_error *row_layout_read(binlog_bytes description, row_layout **out) {
    wire w = wire_over(description);
    binlog_bytes codes = wire_slice(&w, wire_packed(&w));
    wire metadata = wire_over(wire_slice(&w, wire_packed(&w)));
    g_autoptr(row_layout) layout = g_new(row_layout, 1);
    *layout = (row_layout){.width = codes.size,
                           .columns = g_new(stored_column, codes.size),
                           .before = g_new0(image_cell, codes.size),
                           .after = g_new0(image_cell, codes.size)};
    for (size_t i = 0; i < codes.size; i++) {
        layout->columns[i] = describe_column((uint8_t)codes.data[i], &metadata);
        if (layout->columns[i].size == 0)
            return binlog_unreadable("a column of a type");
        layout->json_count += layout->columns[i].form == STORED_JSON;
    }
    if (codes.size == 0 || w.is_broken || metadata.is_broken || metadata.at != metadata.end)
        return binlog_unreadable("a table map");
    *out = g_steal_pointer(&layout);
    return NULL;
}

void row_layout_free(row_layout *layout) {
    if (!layout)
        return;
    g_free(layout->columns);
    g_free(layout->before);
    g_free(layout->after);
    g_free(layout);
}

static void split_image(const row_layout *layout, wire *w, image_cell *cells) {
    const char *nulls = wire_bytes(w, (layout->width + 7) / 8);
    for (size_t i = 0; nulls && i < layout->width; i++) {
        const stored_column *c = &layout->columns[i];
        cells[i] = (image_cell){0};
        if (bit_is_set(nulls, i))
            continue;
        cells[i].size = c->has_length ? wire_little(w, c->size) : c->size;
        cells[i].data = wire_bytes(w, cells[i].size);
    }
}

static void split_partial_image(row_layout *layout, wire *w) {
    bool has_bitmap = wire_packed(w) & HAS_PARTIAL_JSON;
    const char *partial = has_bitmap ? wire_bytes(w, (layout->json_count + 7) / 8) : NULL;
    split_image(layout, w, layout->after);
    for (size_t i = 0, counted = 0; partial && i < layout->width; i++)
        if (layout->columns[i].form == STORED_JSON)
            layout->after[i].is_partial = bit_is_set(partial, counted++);
}

bool row_layout_split(row_layout *layout, rows_kind kind, wire *rows) {
    if (kind != ROWS_INSERTED)
        split_image(layout, rows, layout->before);
    if (kind == ROWS_PARTLY_UPDATED)
        split_partial_image(layout, rows);
    else if (kind != ROWS_DELETED)
        split_image(layout, rows, layout->after);
    return !rows->is_broken;
}

bool row_layout_has_changed(const row_layout *layout, size_t column_index) {
    image_cell old = layout->before[column_index], now = layout->after[column_index];
    if (!old.data || !now.data)
        return old.data != now.data;
    return old.size != now.size || memcmp(old.data, now.data, old.size) != 0;
}
