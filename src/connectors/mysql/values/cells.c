#include "connectors/mysql/values/cells.h"

#include "connectors/mysql/binlog/document_edits.h"
#include "connectors/mysql/binlog/scalars.h"
#include "connectors/mysql/read/types.h"
#include "connectors/mysql/values/addresses.h"
#include "connectors/mysql/values/charset.h"
#include "connectors/mysql/values/labels.h"

#define DAMAGED_VALUE "a value"

enum {
    FIRST_YEAR = 1900
};

#define AS(form) (1u << (form))
#define AS_BYTES (AS(STORED_BYTES) | AS(STORED_COMPRESSED))

static const struct {
    const char *const *names;
    unsigned forms;
} storage[] = {
    {NAMES("tinyint", "smallint", "mediumint", "int", "bigint"), AS(STORED_INTEGER)},
    {NAMES("float", "double"), AS(STORED_FLOAT)},
    {NAMES("decimal"), AS(STORED_DECIMAL)},
    {NAMES("bit"), AS(STORED_BIT)},
    {NAMES("year"), AS(STORED_YEAR)},
    {NAMES("date"), AS(STORED_DATE)},
    {NAMES("time"), AS(STORED_TIME)},
    {NAMES("datetime"), AS(STORED_DATETIME)},
    {NAMES("timestamp"), AS(STORED_TIMESTAMP)},
    {NAMES("enum"), AS(STORED_ENUM)},
    {NAMES("set"), AS(STORED_SET)},
    {NAMES("json"), AS(STORED_JSON) | AS_BYTES}, // MariaDB's is text.
    {NAMES("char", "binary", "uuid", "inet4", "inet6"), AS(STORED_PADDED)},
    {NAMES("varchar", "tinytext", "text", "mediumtext", "longtext"), AS_BYTES},
};

static unsigned forms_of(const source_column *field) {
    for (size_t i = 0; i < G_N_ELEMENTS(storage); i++)
        if (g_strv_contains(storage[i].names, mysql_column_type(field)->name))
            return storage[i].forms;
    return field->type.kind == TYPE_BINARY ? AS_BYTES : 0;
}

bool mysql_column_is_decodable(const source_column *field) {
    return forms_of(field) != 0;
}

bool mysql_column_is_stored_as(const source_column *field, const stored_column *stored) {
    const mysql_type *type = mysql_column_type(field);
    if (stored->form == STORED_DECIMAL &&
        (stored->precision != type->precision || stored->scale != type->scale))
        return false;
    return forms_of(field) & AS(stored->form);
}

typedef struct {
    mysql_cell_route route;
    bool is_unsigned, is_zero_filled, is_short_year;
    mysql_charset *charset;       // NULL if its bytes need no conversion.
    mysql_labels *labels;         // Of an enum or a set.
    address_writer write_address; // For one of MariaDB's types that are bytes with a text.
} column_decoder;

struct cell_decoder {
    column_decoder *columns;
    size_t column_count;
    GString *from, *text, *bytes, *converted; // All but the table's name are scratch.
};

GHashTable *mysql_charsets_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, mysql_charset_free);
}

static mysql_charset *find_charset(const source_column *field, mysql_link *link,
                                   GHashTable *charsets) {
    const char *name = mysql_column_type(field)->charset;
    if (field->type.kind != TYPE_STRING || !name || g_str_has_prefix(name, "utf8"))
        return NULL;
    if (!g_hash_table_contains(charsets, name))
        g_hash_table_insert(charsets, (char *)name, mysql_charset_new(link, name));
    return g_hash_table_lookup(charsets, name);
}

cell_decoder *cell_decoder_new(const table_plan *plan, mysql_link *link, GHashTable *charsets) {
    cell_decoder *d = g_new(cell_decoder, 1);
    *d = (cell_decoder){g_new(column_decoder, plan->column_count),
                        plan->column_count,
                        g_string_new(NULL),
                        g_string_new(NULL),
                        g_string_new(NULL),
                        g_string_new(NULL)};
    if (plan->table->schema) {
        text_append_quoted(d->from, '`', plan->table->schema);
        g_string_append_c(d->from, '.');
    }
    text_append_quoted(d->from, '`', plan->table->name);
    for (size_t i = 0; i < plan->column_count; i++) {
        const source_column *field = plan->columns[i];
        d->columns[i] = (column_decoder){
            .route = mysql_cell_route_to(plan->schema, i, field, d->converted),
            .is_unsigned = mysql_column_type(field)->is_unsigned,
            .is_zero_filled = g_str_has_suffix(field->source_type, "zerofill"),
            .is_short_year = g_str_equal(field->source_type, "year(2)"),
            .charset = find_charset(field, link, charsets),
            .labels =
                mysql_column_is_listed(field) ? mysql_labels_new(link, d->from->str, field) : NULL,
            .write_address = address_writer_for(mysql_column_type(field)->name)};
    }
    return d;
}

void cell_decoder_free(cell_decoder *d) {
    if (!d)
        return;
    for (size_t i = 0; i < d->column_count; i++)
        mysql_labels_free(d->columns[i].labels);
    g_free(d->columns);
    g_string_free(d->from, TRUE);
    g_string_free(d->text, TRUE);
    g_string_free(d->bytes, TRUE);
    g_string_free(d->converted, TRUE);
    g_free(d);
}

// One cell on its way into a row.
typedef struct {
    cell_decoder *decoder;
    builder *row;
    column_decoder *column;
    const stored_column *stored;
    binlog_bytes bytes;
} setting;

static tarn_error *set_value(const setting *s, value v) {
    builder_value(s->row, s->column->route.column_index, s->column->route.own.type, v);
    return NULL;
}

static tarn_error *set_text(const setting *s, binlog_bytes text) {
    mysql_cell_set(s->row, &s->column->route, text.data, text.size);
    return NULL;
}

static GString *empty_text(const setting *s) {
    return g_string_truncate(s->decoder->text, 0);
}

static tarn_error *set_whole(const setting *s, int128 number) {
    switch (s->column->route.own.type.kind) {
    case TYPE_BOOLEAN:
        return set_value(s, (value){.boolean = number != 0});
    case TYPE_DECIMAL:
        return set_value(s, (value){.decimal = number});
    default:
        return set_value(s, (value){.int64 = (int64_t)number});
    }
}

static tarn_error *set_integer(const setting *s) {
    uint64_t bits = load_little(s->bytes.data, s->bytes.size);
    return set_whole(s, s->column->is_unsigned ? (int128)bits : sign_extend(bits, s->bytes.size));
}

static tarn_error *set_year(const setting *s) {
    int year = *s->bytes.data ? FIRST_YEAR + (uint8_t)*s->bytes.data : 0;
    return set_whole(s, s->column->is_short_year ? year % 100 : year);
}

static tarn_error *set_float(const setting *s) {
    uint64_t bits = load_little(s->bytes.data, s->bytes.size);
    float single;
    memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
    return set_value(
        s, (value){.float64 = s->bytes.size == sizeof single ? single : double_of_bits(bits)});
}

static tarn_error *set_decimal(const setting *s) {
    GString *text = empty_text(s);
    if (!stored_decimal_write(text, s->bytes, s->stored->precision, s->stored->scale))
        return binlog_unreadable(DAMAGED_VALUE);
    size_t full_size = (size_t)s->stored->precision + (s->stored->scale > 0);
    while (s->column->is_zero_filled && text->len < full_size)
        g_string_prepend_c(text, '0');
    return set_text(s, bytes_of(text));
}

static tarn_error *set_moment(const setting *s, stored_moment m) {
    int64_t instant_us;
    if (!stored_moment_to_instant(&m, &instant_us)) { // Which no time of day is.
        stored_moment_write(empty_text(s), &m, s->stored->form, s->stored->scale);
        return set_text(s, bytes_of(s->decoder->text));
    }
    return set_value(s, s->stored->form == STORED_DATE
                            ? (value){.date = (int32_t)(instant_us / DAY_US)}
                            : (value){.timestamp = instant_us});
}

static tarn_error *set_timestamp(const setting *s) {
    int64_t instant_us = stored_timestamp_read(s->stored, s->bytes.data);
    return instant_us ? set_value(s, (value){.timestamp = instant_us})
                      : set_moment(s, (stored_moment){0});
}

static tarn_error *set_listed(const setting *s) {
    TRY(mysql_labels_write(s->column->labels, load_little(s->bytes.data, s->bytes.size),
                           empty_text(s)));
    return set_text(s, bytes_of(s->decoder->text));
}

static tarn_error *set_stored_text(const setting *s, binlog_bytes stored) {
    binlog_bytes text = stored;
    bool is_whole = true;
    if (s->column->charset) {
        TRY(mysql_charset_convert(s->column->charset, stored, empty_text(s), &is_whole));
        text = bytes_of(s->decoder->text);
    }
    while (s->stored->form == STORED_PADDED && text.size && text.data[text.size - 1] == ' ')
        text.size--;
    if (is_whole)
        return set_text(s, text);
    g_autofree char *digits = text_hex(stored.data, stored.size);
    mysql_cell_set_lost(s->row, &s->column->route, digits);
    return NULL;
}

static tarn_error *set_padded(const setting *s) {
    if (s->column->route.own.type.kind != TYPE_BINARY && !s->column->write_address)
        return set_stored_text(s, s->bytes);
    GString *padded = g_string_truncate(s->decoder->bytes, 0);
    g_string_append_len(padded, s->bytes.data, (gssize)s->bytes.size);
    while (padded->len < s->stored->full_size)
        g_string_append_c(padded, '\0');
    if (!s->column->write_address)
        return set_text(s, bytes_of(padded));
    if (!s->column->write_address(empty_text(s), bytes_of(padded)))
        return binlog_unreadable(DAMAGED_VALUE);
    return set_text(s, bytes_of(s->decoder->text));
}

// A value that was not worth compressing follows a zero.
static tarn_error *set_compressed(const setting *s) {
    if (s->bytes.size == 0)
        return set_stored_text(s, s->bytes);
    if (s->bytes.data[0] == 0)
        return set_stored_text(s, (binlog_bytes){s->bytes.data + 1, s->bytes.size - 1});
    if (!binlog_inflate(s->bytes, s->decoder->bytes))
        return binlog_unreadable(DAMAGED_VALUE);
    return set_stored_text(s, bytes_of(s->decoder->bytes));
}

static tarn_error *set_document(const setting *s, const image_cell *edited) {
    GString *text = empty_text(s);
    document_node root = document_read(s->bytes);
    bool is_sound =
        edited
            ? edited->data &&
                  document_write_edited(text, (binlog_bytes){edited->data, edited->size}, s->bytes)
            : document_write(text, &root, s->bytes.size);
    return is_sound ? set_text(s, bytes_of(text)) : binlog_unreadable("a JSON value");
}

tarn_error *cell_decoder_set(cell_decoder *d, builder *b, size_t index, const stored_column *stored,
                             const image_cell *cell, const image_cell *before) {
    const setting s = {d, b, &d->columns[index], stored, {cell->data, cell->size}};
    switch (stored->form) {
    case STORED_INTEGER:
        return set_integer(&s);
    case STORED_FLOAT:
        return set_float(&s);
    case STORED_DECIMAL:
        return set_decimal(&s);
    case STORED_BIT:
        return set_whole(&s, load_big(cell->data, cell->size));
    case STORED_YEAR:
        return set_year(&s);
    case STORED_DATE:
    case STORED_TIME:
    case STORED_DATETIME:
        return set_moment(&s, stored_moment_read(stored, cell->data));
    case STORED_TIMESTAMP:
        return set_timestamp(&s);
    case STORED_ENUM:
    case STORED_SET:
        return set_listed(&s);
    case STORED_PADDED:
        return set_padded(&s);
    case STORED_BYTES:
        return set_stored_text(&s, s.bytes);
    case STORED_COMPRESSED:
        return set_compressed(&s);
    case STORED_JSON:
        return set_document(&s, cell->is_partial ? before : NULL);
    }
    return NULL;
}
