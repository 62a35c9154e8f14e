// Single values as PostgreSQL sends them: as text in its default styles, or in binary.
#pragma once

#include "pgwire/types.h"

// Room for `size` more bytes at the end of `out`, whose `len` the caller then raises.
static inline char *pgwire_reserve(GString *out, size_t size) {
    size_t used = out->len;
    if (used + size >= out->allocated_len)
        g_string_set_size(out, used + size)->len = used;
    return out->str + used;
}

// Sets the four bytes at `start` to the number of those that follow, plus `more`.
static inline void pgwire_fill_size(GString *out, size_t start, uint32_t more) {
    uint32_t size = GUINT32_TO_BE((uint32_t)(out->len - start - sizeof size) + more);
    memcpy(out->str + start, &size, sizeof size);
}

// Leaves four bytes for that, and says where.
static inline size_t pgwire_leave_size(GString *out) {
    pgwire_reserve(out, sizeof(uint32_t));
    out->len += sizeof(uint32_t);
    return out->len - sizeof(uint32_t);
}

// In these `oid` is pgwire_oid_of_column()'s for a value that is stored as `type`, and no array's.
// `zone` is NULL for UTC.
void pgwire_write_text(GString *out, uint32_t oid, column_type type, value v, GTimeZone *zone);
void pgwire_write_binary(GString *out, uint32_t oid, column_type type, value v); // After its size.
