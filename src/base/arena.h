// An arena allocator, for many small things with one lifetime. The arena owns all that it hands
// out, until arena_free(). Not thread-safe.
#pragma once

#include "base/error.h"

// Its members are private, and here only so that arena_bytes() needs no call.
typedef struct {
    struct arena_block *newest;
    char *bytes; // Those of the newest block.
    size_t used, capacity;
    size_t total;
} arena;

arena *arena_new(void);
void *arena_alloc(arena *a, size_t size);                     // Zeroed, and aligned for any type.
char *arena_strdup(arena *a, const char *text);               // NULL for NULL.
char *arena_strndup(arena *a, const char *text, size_t size); // Exactly `size` bytes, then a NUL.
char *arena_printf(arena *a, const char *format, ...) PRINTF(2, 3);
void *arena_copy_array(arena *a, GArray *array); // Its elements, then a zeroed one.
size_t arena_size(const arena *a);               // Bytes held.
void arena_free(arena *a);                       // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(arena, arena_free)

void arena_add_block(arena *a, size_t least_size); // Private.

// Neither zeroed nor aligned.
static inline char *arena_bytes(arena *a, size_t size) {
    if (G_UNLIKELY(!a->newest || a->used + size > a->capacity))
        arena_add_block(a, size);
    a->used += size;
    return a->bytes + a->used - size;
}
