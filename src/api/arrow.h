// The structs of the Arrow C data and stream interfaces, whose layout Arrow's format fixes.
#pragma once

#include "base/error.h"

enum {
    ARROW_NULLABLE = 2
};

typedef struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *self);
    void *private_data;
} arrow_schema;

typedef struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *self);
    void *private_data;
} arrow_array;

typedef struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *self, arrow_schema *out);
    int (*get_next)(struct ArrowArrayStream *self, arrow_array *out);
    const char *(*get_last_error)(struct ArrowArrayStream *self);
    void (*release)(struct ArrowArrayStream *self);
    void *private_data;
} arrow_stream;

// These accept what has been released already.

static inline void arrow_schema_release(arrow_schema *s) {
    if (s->release)
        s->release(s);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(arrow_schema, arrow_schema_release)

static inline void arrow_array_release(arrow_array *a) {
    if (a->release)
        a->release(a);
}

static inline void arrow_stream_release(arrow_stream *stream) {
    if (stream && stream->release)
        stream->release(stream);
}
