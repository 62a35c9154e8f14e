// Reads the binary messages of a database's protocol. Past the end it gives zeros, and remembers
// the fault.
#pragma once

#include <string.h>

#include "base/error.h"

typedef struct {
    const char *at, *end;
    bool is_broken;
} wire;

// NULL if there are fewer.
static inline const char *wire_bytes(wire *w, size_t size) {
    if (G_UNLIKELY(size > (size_t)(w->end - w->at))) {
        w->is_broken = true;
        w->at = w->end;
        return NULL;
    }
    w->at += size;
    return w->at - size;
}

static inline bool wire_is_read_exactly(const wire *w) {
    return !w->is_broken && w->at == w->end;
}

static inline uint8_t wire_8(wire *w) {
    const char *at = wire_bytes(w, 1);
    return at ? (uint8_t)*at : 0;
}

static inline const char *wire_string(wire *w) {
    const char *at = wire_bytes(w, strnlen(w->at, (size_t)(w->end - w->at)) + 1);
    return at ? at : "";
}
