// Values in PostgreSQL's binary format, as COPY and its protocol's rows carry them.
#pragma once

#include "model/value/value.h"

static inline void pg_binary_int16(GString *out, int16_t number) {
    uint16_t bytes = GUINT16_TO_BE((uint16_t)number);
    g_string_append_len(out, (const char *)&bytes, sizeof bytes);
}

static inline void pg_binary_int32(GString *out, int32_t number) {
    uint32_t bytes = GUINT32_TO_BE((uint32_t)number);
    g_string_append_len(out, (const char *)&bytes, sizeof bytes);
}

// Appends the value after its size, as text, bool, int8, float8, numeric, date, timestamptz, json
// or bytea. A `file_ref` is a json. PostgreSQL's text cannot hold a NUL, which the caller checks.
void pg_binary_write(GString *out, column_type type, value v);
