#include "connectors/mysql/binlog/payload.h"

#include <zstd.h>

#include "base/limits.h"

#define PAYLOAD "a compressed transaction"

enum {
    FIELD_END = 0,
    FIELD_METHOD = 2,
    METHOD_ZSTD = 0,
    METHOD_NONE = 255
};

struct payload_reader {
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer input;
    bool is_compressed;
    GString *event;
};

payload_reader *payload_reader_new(void) {
    payload_reader *p = g_new(payload_reader, 1);
    *p = (payload_reader){.zstd = ZSTD_createDCtx(), .event = g_string_new(NULL)};
    if (!p->zstd)
        g_error("out of memory");
    return p;
}

void payload_reader_free(payload_reader *p) {
    if (!p)
        return;
    ZSTD_freeDCtx(p->zstd);
    g_string_free(p->event, TRUE);
    g_free(p);
}

tarn_error *payload_reader_start(payload_reader *p, binlog_bytes body) {
    wire w = wire_over(body);
    uint64_t method = METHOD_NONE;
    for (uint64_t field = wire_packed(&w); field != FIELD_END; field = wire_packed(&w)) {
        wire value = wire_over(wire_slice(&w, wire_packed(&w)));
        if (field == FIELD_METHOD)
            method = wire_packed(&value);
    }
    binlog_bytes packed = wire_rest(&w);
    p->input = (ZSTD_inBuffer){packed.data, packed.size, 0};
    p->is_compressed = method == METHOD_ZSTD;
    ZSTD_DCtx_reset(p->zstd, ZSTD_reset_session_only);
    bool is_known = method == METHOD_ZSTD || method == METHOD_NONE;
    return is_known && !w.is_broken ? NULL : binlog_unreadable(PAYLOAD);
}

static bool unpack_some(payload_reader *p, ZSTD_outBuffer *output) {
    if (p->is_compressed)
        return !ZSTD_isError(ZSTD_decompressStream(p->zstd, output, &p->input));
    size_t size = MIN(output->size - output->pos, p->input.size - p->input.pos);
    memcpy((char *)output->dst + output->pos, (const char *)p->input.src + p->input.pos, size);
    output->pos += size;
    p->input.pos += size;
    return true;
}

// Brings the event to that size, or as near as the input allows. Memory is taken as bytes come, and
// not on the word of a header.
static tarn_error *unpack(payload_reader *p, size_t size) {
    for (bool moves = true; moves && p->event->len < size;) {
        size_t had = p->event->len, taken = p->input.pos;
        g_string_set_size(p->event, MIN(size, had + MIB));
        ZSTD_outBuffer output = {p->event->str, p->event->len, had};
        if (!unpack_some(p, &output))
            return binlog_unreadable(PAYLOAD);
        g_string_truncate(p->event, output.pos);
        moves = output.pos > had || p->input.pos > taken;
    }
    return NULL;
}

tarn_error *payload_reader_next(payload_reader *p, binlog_bytes *out) {
    g_string_truncate(p->event, 0);
    TRY(unpack(p, EVENT_HEADER_BYTES));
    size_t size = 0;
    if (p->event->len == EVENT_HEADER_BYTES)
        size = load_little(p->event->str + EVENT_SIZE_AT, 4);
    TRY(unpack(p, size));
    *out = bytes_of(p->event);
    return out->size == size ? NULL : binlog_unreadable(PAYLOAD);
}
