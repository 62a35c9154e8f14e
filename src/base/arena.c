#include "base/arena.h"

#include <stdalign.h>
#include <string.h>

enum {
    FIRST_BLOCK_BYTES = 4096,
    LARGEST_BLOCK_BYTES = 64 * 1024
};

typedef struct arena_block {
    struct arena_block *previous;
    alignas(max_align_t) char bytes[];
} block;

arena *arena_new(void) {
    return g_new0(arena, 1);
}

void arena_add_block(arena *a, size_t least_size) {
    a->capacity = MAX(least_size, CLAMP(a->total, FIRST_BLOCK_BYTES, LARGEST_BLOCK_BYTES));
    block *fresh = g_malloc(sizeof(block) + a->capacity);
    fresh->previous = a->newest;
    a->newest = fresh;
    a->bytes = fresh->bytes;
    a->used = 0;
    a->total += a->capacity;
}

void *arena_alloc(arena *a, size_t size) {
    a->used = (a->used + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    return memset(arena_bytes(a, size), 0, size);
}

char *arena_strndup(arena *a, const char *text, size_t size) {
    char *copy = memcpy(arena_bytes(a, size + 1), text, size);
    copy[size] = '\0';
    return copy;
}

char *arena_strdup(arena *a, const char *text) {
    return text ? arena_strndup(a, text, strlen(text)) : NULL;
}

char *arena_printf(arena *a, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return arena_strdup(a, text);
}

void *arena_copy_array(arena *a, GArray *array) {
    size_t size = g_array_get_element_size(array);
    void *copy = arena_alloc(a, (array->len + 1) * size);
    return array->len ? memcpy(copy, array->data, array->len * size) : copy;
}

size_t arena_size(const arena *a) {
    return a->total;
}

void arena_free(arena *a) {
    if (!a)
        return;
    while (a->newest) {
        block *previous = a->newest->previous;
        g_free(a->newest);
        a->newest = previous;
    }
    g_free(a);
}
