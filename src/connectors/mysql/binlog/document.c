#include "connectors/mysql/binlog/document.h"

#include <inttypes.h>
#include <math.h>
#include <mysql.h>

#include "base/limits.h"
#include "connectors/mysql/binlog/scalars.h"
#include "model/value/number.h"

enum {
    NODE_SMALL_OBJECT,
    NODE_LARGE_OBJECT,
    NODE_SMALL_ARRAY,
    NODE_LARGE_ARRAY,
    NODE_LITERAL,
    NODE_INT16,
    NODE_UINT16,
    NODE_INT32,
    NODE_UINT32,
    NODE_INT64,
    NODE_UINT64,
    NODE_DOUBLE,
    NODE_STRING,
    NODE_OPAQUE = 15, // A value of a column's type.
};

enum {
    // No byte makes more text than this. Only damaged members, which share bytes, could.
    MOST_GROWTH = 16,
    PLAIN_DIGITS = 15, // A double that is further from 1 gets an exponent.
    BASE64_LINE = 76,
};

document_node document_read(binlog_bytes cell) {
    if (cell.size == 0) // A column that is NOT NULL and was given no value.
        return (document_node){.type = NODE_LITERAL, .stored = {"", 1}};
    return (document_node){.type = (uint8_t)cell.data[0], .stored = {cell.data + 1, cell.size - 1}};
}

bool document_is_object(const document_node *node) {
    return node->type <= NODE_LARGE_OBJECT;
}

bool document_is_array(const document_node *node) {
    return node->type == NODE_SMALL_ARRAY || node->type == NODE_LARGE_ARRAY;
}

int document_compare_keys(binlog_bytes a, binlog_bytes b) {
    return a.size == b.size ? memcmp(a.data, b.data, a.size) : a.size < b.size ? -1 : 1;
}

// An object or an array is a count, a size, an entry for each key, one for each value, and then
// what the entries point to.
typedef struct {
    binlog_bytes stored;
    size_t count, offset_size;
    bool has_keys;
    wire keys, values;
} member_reader;

static bool start_members(const document_node *container, member_reader *r) {
    size_t offset_size = container->type % 2 ? 4 : 2;
    wire w = wire_over(container->stored);
    *r = (member_reader){.stored = container->stored,
                         .count = wire_little(&w, offset_size),
                         .offset_size = offset_size,
                         .has_keys = document_is_object(container)};
    wire_bytes(&w, offset_size);
    r->keys = wire_over(wire_slice(&w, r->has_keys ? r->count * (offset_size + 2) : 0));
    r->values = wire_over(wire_slice(&w, r->count * (offset_size + 1)));
    return !w.is_broken;
}

static bool next_member(member_reader *r, binlog_bytes *key, document_node *node) {
    wire at_key = wire_over(r->stored), at_value = at_key;
    if (r->has_keys) {
        wire_bytes(&at_key, wire_little(&r->keys, r->offset_size));
        *key = wire_slice(&at_key, wire_little(&r->keys, 2));
    }
    *node = (document_node){.type = wire_8(&r->values)};
    node->stored = wire_slice(&r->values, r->offset_size);
    uint8_t last_inline = r->offset_size == 4 ? NODE_UINT32 : NODE_UINT16;
    if (node->type < NODE_LITERAL || node->type > last_inline) {
        wire_bytes(&at_value, load_little(node->stored.data, node->stored.size));
        node->stored = wire_rest(&at_value);
    }
    return !at_key.is_broken && !at_value.is_broken;
}

bool document_open(document_node *container, arena *memory) {
    member_reader r;
    if (container->is_open || !start_members(container, &r))
        return container->is_open;
    container->members = arena_alloc(memory, (r.count + 1) * sizeof(document_member));
    document_node *nodes = arena_alloc(memory, (r.count + 1) * sizeof *nodes);
    for (size_t i = 0; i < r.count; i++) {
        container->members[i].node = &nodes[i];
        if (!next_member(&r, &container->members[i].key, &nodes[i]))
            return false;
    }
    container->count = r.count;
    container->capacity = r.count + 1;
    return container->is_open = true;
}

static void write_string(GString *out, binlog_bytes text) {
    static const char escaped[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    g_string_append_c(out, '"');
    for (const char *c = text.data; c < text.data + text.size; c++) {
        if ((uint8_t)*c >= ' ' && *c != '"' && *c != '\\')
            g_string_append_c(out, *c);
        else if (*c && strchr(escaped, *c))
            g_string_append_printf(out, "\\%c", letters[strchr(escaped, *c) - escaped]);
        else
            g_string_append_printf(out, "\\u%04x", *c);
    }
    g_string_append_c(out, '"');
}

static void append_zeros(GString *out, int64_t count) {
    while (count-- > 0)
        g_string_append_c(out, '0');
}

static void write_double(GString *out, double number) {
    numeral n = numeral_of_float(number);
    for (; n.digits && n.digits % 10 == 0; n.digits /= 10)
        n.exponent++;
    char digits[24];
    int count = g_snprintf(digits, sizeof digits, "%" PRIu64, (uint64_t)n.digits);
    int point = n.digits ? count + (int)n.exponent : 1; // How many digits come before it.
    g_string_append(out, signbit(number) ? "-" : "");
    if (point <= -PLAIN_DIGITS || (point > PLAIN_DIGITS && count <= point)) {
        g_string_append_printf(out, "%c%s%se%d", *digits, count > 1 ? "." : "", digits + 1,
                               point - 1);
    } else if (point <= 0) {
        append_zeros(g_string_append(out, "0."), -point);
        g_string_append(out, digits);
    } else {
        append_zeros(g_string_append_len(out, digits, MIN(point, count)), point - count);
        g_string_append_printf(out, ".%s", point < count ? digits + point : "0");
    }
}

// Its size comes first, in seven bits to a byte.
static binlog_bytes read_sized(wire *w) {
    uint64_t size = 0;
    uint8_t byte = 0x80;
    for (unsigned shift = 0; byte & 0x80 && shift < 35; shift += 7) {
        byte = wire_8(w);
        size |= (uint64_t)(byte & 0x7f) << shift;
    }
    return wire_slice(w, size);
}

static void write_base64(GString *out, uint8_t type, binlog_bytes bytes) {
    g_autofree char *text = g_base64_encode((const guchar *)bytes.data, bytes.size);
    g_string_append_printf(out, "\"base64:type%u:", type);
    for (size_t at = 0, size = strlen(text); at < size; at += BASE64_LINE)
        g_string_append_len(g_string_append(out, at ? "\\n" : ""), text + at,
                            (gssize)MIN(BASE64_LINE, size - at));
    g_string_append_c(out, '"');
}

static bool write_moment(GString *out, wire *w, stored_form form) {
    stored_moment m = stored_moment_unpack((int64_t)wire_little(w, 8), form);
    stored_moment_write(g_string_append_c(out, '"'), &m, form, 6);
    g_string_append_c(out, '"');
    return !w->is_broken;
}

static bool write_opaque(GString *out, uint8_t type, binlog_bytes bytes) {
    wire w = wire_over(bytes);
    switch (type) {
    case MYSQL_TYPE_NEWDECIMAL: {
        unsigned precision = wire_8(&w), scale = wire_8(&w);
        return stored_decimal_write(out, wire_rest(&w), precision, scale);
    }
    case MYSQL_TYPE_DATE:
        return write_moment(out, &w, STORED_DATE);
    case MYSQL_TYPE_TIME:
        return write_moment(out, &w, STORED_TIME);
    case MYSQL_TYPE_DATETIME:
    case MYSQL_TYPE_TIMESTAMP:
        return write_moment(out, &w, STORED_DATETIME);
    case MYSQL_TYPE_VAR_STRING:
        write_string(out, bytes);
        return true;
    default:
        write_base64(out, type, bytes);
        return true;
    }
}

static bool write_scalar(GString *out, uint8_t type, wire *w) {
    static const char *const literals[] = {"null", "true", "false"};
    switch (type) {
    case NODE_LITERAL: {
        uint8_t which = wire_8(w);
        return which < G_N_ELEMENTS(literals) && g_string_append(out, literals[which]);
    }
    case NODE_INT16:
    case NODE_INT32:
    case NODE_INT64: {
        size_t size = (size_t)2 << (type - NODE_INT16) / 2;
        scaled_write(out, sign_extend(wire_little(w, size), size), 0);
        return true;
    }
    case NODE_UINT16:
    case NODE_UINT32:
    case NODE_UINT64:
        scaled_write(out, wire_little(w, (size_t)2 << (type - NODE_UINT16) / 2), 0);
        return true;
    case NODE_DOUBLE: {
        double number = double_of_bits(wire_little(w, 8));
        if (isfinite(number))
            write_double(out, number);
        return isfinite(number);
    }
    case NODE_STRING:
        write_string(out, read_sized(w));
        return true;
    case NODE_OPAQUE: {
        uint8_t column_type_code = wire_8(w);
        return write_opaque(out, column_type_code, read_sized(w));
    }
    default:
        return false;
    }
}

typedef struct {
    GString *out;
    size_t most_bytes;
} writer;

static bool write_node(const writer *to, const document_node *node, int depth);

static bool write_container(const writer *to, const document_node *node, int depth) {
    member_reader r = {.count = node->count};
    if (!node->is_open && !start_members(node, &r))
        return false;
    bool is_object = document_is_object(node);
    g_string_append_c(to->out, is_object ? '{' : '[');
    for (size_t i = 0; i < r.count; i++) {
        document_node read;
        document_member m = node->is_open ? node->members[i] : (document_member){.node = &read};
        if (!node->is_open && !next_member(&r, &m.key, &read))
            return false;
        g_string_append(to->out, i ? ", " : "");
        if (is_object) {
            write_string(to->out, m.key);
            g_string_append(to->out, ": ");
        }
        if (!write_node(to, m.node, depth + 1))
            return false;
    }
    g_string_append_c(to->out, is_object ? '}' : ']');
    return true;
}

static bool write_node(const writer *to, const document_node *node, int depth) {
    if (depth > LIMIT_JSON_DEPTH || to->out->len > to->most_bytes)
        return false;
    if (node->type < NODE_LITERAL)
        return write_container(to, node, depth);
    wire w = wire_over(node->stored);
    return write_scalar(to->out, node->type, &w) && !w.is_broken;
}

bool document_write(GString *out, const document_node *node, size_t stored_size) {
    return write_node(&(writer){out, out->len + MOST_GROWTH * stored_size}, node, 0);
}
