#include "codec/window.h"

#include <string.h>

#include "base/limits.h"

enum {
    // Small enough to stay in the processor's cache between the read and the decoding.
    DEFAULT_CAPACITY = 256 * 1024,
    LINE_END_ROOM = 2,
};

window *window_new(job *j, byte_source *source, int64_t offset, size_t capacity) {
    window *w = g_new0(window, 1);
    w->job = j;
    w->source = source;
    w->capacity = capacity ? capacity : DEFAULT_CAPACITY;
    w->at = w->end = w->buffer = g_malloc(w->capacity);
    w->end_offset = offset;
    return w;
}

void window_free(window *w) {
    if (!w)
        return;
    byte_source_free(w->source);
    g_free(w->buffer);
    g_free(w);
}

tarn_error *window_check_row(size_t size) {
    if (size <= LIMIT_ROW_BYTES)
        return NULL;
    tarn_error *e = error_new(TARN_REFUSED, "the row is longer than the limit of %zu MiB",
                              LIMIT_ROW_BYTES / MIB);
    return error_hint(e, "look for a missing line end or closing quote; keep large values as "
                         "blobs, in a file_ref column");
}

static tarn_error *make_room(window *w) {
    size_t held = window_size(w);
    if (held >= LIMIT_ROW_BYTES + LINE_END_ROOM)
        return window_check_row(held);
    if (w->at != w->buffer)
        memmove(w->buffer, w->at, held);
    if (held == w->capacity) {
        w->capacity = 2 * held < LIMIT_ROW_BYTES ? 2 * held : LIMIT_ROW_BYTES + LINE_END_ROOM;
        w->buffer = g_realloc(w->buffer, w->capacity);
    }
    w->at = w->buffer;
    w->end = w->buffer + held;
    return NULL;
}

// A fault of the source lies after all that it gave, however far the decoder has come.
static void pass_all(window *w) {
    for (char before = '\0'; w->at < w->end; before = *w->at++)
        w->lines += *w->at == '\r' || (*w->at == '\n' && before != '\r');
}

tarn_error *window_read(window *w) {
    TRY(job_check(w->job));
    TRY(make_room(w));
    size_t held = window_size(w), got = 0;
    tarn_error *error = w->source->read(w->source, w->buffer + held, w->capacity - held, &got);
    if (error) {
        pass_all(w);
        return error;
    }
    w->end += got;
    w->end_offset += (int64_t)got;
    w->ended = got == 0;
    return NULL;
}

tarn_error *window_fill(window *w) {
    do
        TRY(window_read(w));
    while (!w->ended && window_size(w) < w->capacity);
    return NULL;
}

tarn_error *window_skip_mark(window *w) {
    static const char mark[] = {'\xef', '\xbb', '\xbf'};
    while (!w->ended && window_size(w) < sizeof mark)
        TRY(window_read(w));
    if (window_size(w) >= sizeof mark && memcmp(w->at, mark, sizeof mark) == 0)
        w->at += sizeof mark;
    return NULL;
}
