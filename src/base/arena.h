// Memory for small things with one lifetime. Not thread-safe.
#pragma once

#include "base/error.h"

typedef struct arena arena;

arena *arena_new(void);
void *arena_alloc(arena *a, size_t size);                     // Zeroed, and aligned for any type.
char *arena_bytes(arena *a, size_t size);                     // Neither zeroed nor aligned.
char *arena_strdup(arena *a, const char *text);               // NULL for NULL.
char *arena_strndup(arena *a, const char *text, size_t size); // Exactly `size` bytes, then a NUL.
char *arena_printf(arena *a, const char *format, ...) PRINTF(2, 3);
size_t arena_size(const arena *a); // Bytes held.
void arena_free(arena *a);         // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(arena, arena_free)
