#include "connectors/mysql/binlog/bytes.h"

#include <zlib.h>

#include "base/text.h"

// The first byte of a compressed block.
enum {
    METHOD_BITS = 0xf0,
    METHOD_ZLIB = 0x80,
    IS_BARE = 0x08, // Without zlib's header and checksum.
    SIZE_BYTES_BITS = 0x07,
};

enum {
    GREATEST_RATIO = 1032 // That deflate can reach.
};

void append_uuid(GString *out, const char *bytes) {
    g_autofree char *hex = text_hex(bytes, UUID_BYTES);
    g_string_append_printf(out, "%.8s-%.4s-%.4s-%.4s-%s", hex, hex + 8, hex + 12, hex + 16,
                           hex + 20);
}

void append_little(GString *out, uint64_t number, size_t size) {
    uint64_t little = GUINT64_TO_LE(number);
    g_string_append_len(out, (const char *)&little, (gssize)size);
}

bool binlog_inflate(binlog_bytes packed, GString *out) {
    wire w = wire_over(packed);
    uint8_t head = wire_8(&w);
    binlog_bytes digits = wire_slice(&w, head & SIZE_BYTES_BITS), body = wire_rest(&w);
    uint64_t size = load_big(digits.data, digits.size);
    if ((head & METHOD_BITS) != METHOD_ZLIB || size > MIN(body.size * GREATEST_RATIO, UINT32_MAX))
        return false;
    g_string_set_size(out, size);
    z_stream stream = {.next_in = (Bytef *)body.data,
                       .avail_in = (uInt)body.size,
                       .next_out = (Bytef *)out->str,
                       .avail_out = (uInt)size};
    bool is_whole = inflateInit2(&stream, head & IS_BARE ? -MAX_WBITS : MAX_WBITS) == Z_OK &&
                    inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
    inflateEnd(&stream);
    return is_whole;
}

tarn_error *binlog_unreadable(const char *what) {
    return error_new(TARN_CURSOR_GAP, "the binary log has %s that Tarn cannot decode", what);
}
