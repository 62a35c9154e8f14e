#include "model/batch/key.h"

#include "base/text.h"

// In a key of several columns a run of bytes ends with two zeros, and a zero within it is followed
// by this.
enum {
    ESCAPED_ZERO = 0xff
};

#define SIGN_32 (UINT32_C(1) << 31)
#define SIGN_64 (UINT64_C(1) << 63)

// The buffer only grows, as resizing it for each key would cost more than the key.
static uint8_t *room(GByteArray *buffer, size_t used, size_t more) {
    if (buffer->len < used + more)
        g_byte_array_set_size(buffer, (guint)(used + more));
    return buffer->data + used;
}

static size_t put_word(uint8_t *at, uint64_t word) {
    word = GUINT64_TO_BE(word);
    memcpy(at, &word, sizeof word);
    return sizeof word;
}

static size_t put_escaped(uint8_t *at, const bytes_cell *cell) {
    const char *data = bytes_cell_data(cell);
    size_t size = 0;
    for (size_t i = 0, count = cell->small.size; i < count; i++) {
        at[size++] = (uint8_t)data[i];
        if (data[i] == '\0')
            at[size++] = ESCAPED_ZERO;
    }
    at[size++] = 0;
    at[size++] = 0;
    return size;
}

static size_t put_fixed(uint8_t *at, type_kind kind, const void *cells, size_t row) {
    switch (kind) {
    case TYPE_BOOLEAN:
        *at = ((const bool *)cells)[row];
        return 1;
    case TYPE_DATE: {
        uint32_t days = GUINT32_TO_BE(((const uint32_t *)cells)[row] ^ SIGN_32);
        memcpy(at, &days, sizeof days);
        return sizeof days;
    }
    case TYPE_DECIMAL: {
        uint128 scaled = ((const uint128 *)cells)[row];
        put_word(at, (uint64_t)(scaled >> 64) ^ SIGN_64);
        put_word(at + sizeof(uint64_t), (uint64_t)scaled);
        return sizeof scaled;
    }
    default:
        return put_word(at, ((const uint64_t *)cells)[row] ^ SIGN_64);
    }
}

static inline size_t put_cell(GByteArray *buffer, size_t used, const batch *b, size_t column_index,
                              size_t row) {
    type_kind kind = b->schema->columns[column_index].type.kind;
    const void *cells = b->columns[column_index].cells;
    if (!type_is_bytes(kind))
        return put_fixed(room(buffer, used, sizeof(int128)), kind, cells, row);
    const bytes_cell *cell = (const bytes_cell *)cells + row;
    return put_escaped(room(buffer, used, 2 * (size_t)cell->small.size + 2), cell);
}

key_bytes key_encode(const batch *b, size_t row, GByteArray *buffer) {
    const schema *s = b->schema;
    size_t size = 0;
    for (size_t i = 0; i < s->key_count; i++)
        size += put_cell(buffer, size, b, s->key[i], row);
    return (key_bytes){buffer->data, size};
}

key_bytes key_to_sort_by(const batch *b, size_t row, const size_t *columns, size_t count,
                         GByteArray *buffer) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_null = !batch_has(b, columns[i], row);
        *room(buffer, size++, 1) = is_null;
        size += is_null ? 0 : put_cell(buffer, size, b, columns[i], row);
    }
    return (key_bytes){buffer->data, size};
}

// Gives 0 past the end, so that a damaged key is described and not overrun.
static uint8_t take_byte(key_bytes *rest) {
    if (rest->size == 0)
        return 0;
    rest->size--;
    return *rest->data++;
}

static value take_escaped(key_bytes *rest, GString *buffer) {
    g_string_truncate(buffer, 0);
    for (;;) {
        uint8_t byte = take_byte(rest);
        if (byte == 0 && take_byte(rest) != ESCAPED_ZERO)
            return (value){.bytes = {buffer->str, buffer->len}};
        g_string_append_c(buffer, (char)byte);
    }
}

static value take_fixed(key_bytes *rest, type_kind kind) {
    uint128 bits = 0;
    for (size_t i = 0; i < type_cell_size(kind); i++)
        bits = bits << 8 | take_byte(rest);
    switch (kind) {
    case TYPE_BOOLEAN:
        return (value){.boolean = bits != 0};
    case TYPE_DATE:
        return (value){.date = (int32_t)(bits ^ SIGN_32)};
    case TYPE_DECIMAL:
        return (value){.decimal = (int128)(bits ^ (uint128)SIGN_64 << 64)};
    default:
        return (value){.int64 = (int64_t)(bits ^ SIGN_64)};
    }
}

// The value may borrow from the key or from `buffer`.
static value take_part(const schema *s, type_kind kind, key_bytes *rest, GString *buffer) {
    if (key_is_plain_bytes(s))
        return (value){.bytes = {(const char *)rest->data, rest->size}};
    return type_is_bytes(kind) ? take_escaped(rest, buffer) : take_fixed(rest, kind);
}

void key_decode(key_bytes key, batch *b, size_t row) {
    const schema *s = b->schema;
    g_autoptr(GString) buffer = g_string_new(NULL);
    for (size_t i = 0; i < s->key_count; i++)
        batch_set(b, s->key[i], row, take_part(s, s->columns[s->key[i]].type.kind, &key, buffer));
}

static void describe_part(GString *out, const schema *s, column_type type, key_bytes *rest) {
    g_autoptr(GString) bytes = g_string_new(NULL), text = g_string_new(NULL);
    value_write_text(text, type, take_part(s, type.kind, rest, bytes));
    g_autofree char *shown =
        type_is_bytes(type.kind) ? text_excerpt(text->str, text->len) : g_strdup(text->str);
    g_string_append(out, shown);
}

char *key_describe(const schema *s, key_bytes key) {
    g_autoptr(GString) names = g_string_new(NULL), values = g_string_new(NULL);
    for (size_t i = 0; i < s->key_count; i++) {
        const column *c = &s->columns[s->key[i]];
        g_string_append_printf(names, "%s%s", i ? ", " : "", c->name);
        g_string_append(values, i ? ", " : "");
        describe_part(values, s, c->type, &key);
    }
    if (s->key_count == 1)
        return g_strdup_printf("%s = %s", names->str, values->str);
    return g_strdup_printf("(%s) = (%s)", names->str, values->str);
}
