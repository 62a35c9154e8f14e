#include "connectors/mysql/values/addresses.h"

enum {
    GROUPS = 8 // Of two bytes each, in an inet6.
};

static bool write_uuid(GString *out, binlog_bytes stored) {
    if (stored.size == UUID_BYTES)
        append_uuid(out, stored.data);
    return stored.size == UUID_BYTES;
}

static bool write_inet4(GString *out, binlog_bytes stored) {
    for (size_t i = 0; i < stored.size; i++)
        g_string_append_printf(out, "%s%u", i ? "." : "", (uint8_t)stored.data[i]);
    return stored.size == 4;
}

// Unlike inet_ntop(), the server shortens even a single group of zeros.
static bool write_inet6(GString *out, binlog_bytes stored) {
    if (stored.size != (size_t)2 * GROUPS)
        return false;
    unsigned groups[GROUPS];
    size_t gap = GROUPS, gap_size = 0;
    for (size_t i = 0, zeros = 0; i < GROUPS; i++) {
        groups[i] = (unsigned)load_big(stored.data + 2 * i, 2);
        zeros = groups[i] ? 0 : zeros + 1;
        if (zeros > gap_size) {
            gap_size = zeros;
            gap = i + 1 - zeros;
        }
    }
    if (gap == 0 && (gap_size == 6 || (gap_size == 5 && groups[5] == 0xffff)))
        return write_inet4(g_string_append(out, gap_size == 6 ? "::" : "::ffff:"),
                           (binlog_bytes){stored.data + stored.size - 4, 4});
    for (size_t i = 0; i < GROUPS; i += i == gap ? gap_size : 1) {
        if (i == gap)
            g_string_append(out, i ? ":" : "::");
        else
            g_string_append_printf(out, "%x%s", groups[i], i + 1 < GROUPS ? ":" : "");
    }
    return true;
}

address_writer address_writer_for(const char *type_name) {
    if (g_str_equal(type_name, "uuid"))
        return write_uuid;
    if (g_str_equal(type_name, "inet4"))
        return write_inet4;
    return g_str_equal(type_name, "inet6") ? write_inet6 : NULL;
}
