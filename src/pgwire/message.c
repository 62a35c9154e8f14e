#include "pgwire/message.h"

#include "db/postgres_binary.h"
#include "pgwire/error.h"

enum {
    MAJOR_VERSION = 3,
    // In the place of a version.
    REQUEST = 1234,
    CANCEL_REQUEST = 5678,
    TLS_REQUEST = 5679,
    GSS_REQUEST = 5680,
};

static tarn_error *check_end(const wire *r, const char *what) {
    if (wire_is_read_exactly(r))
        return NULL;
    return pgwire_error("08P01", "%s is too %s for its fields", what,
                        r->is_broken ? "short" : "long");
}

static tarn_error *check_encoding(const char *text) {
    if (!text || g_utf8_validate(text, -1, NULL))
        return NULL;
    return error_hint(pgwire_error("22021", "the message holds text that is not UTF-8"),
                      "set the client's encoding to UTF8");
}

static tarn_error *read_options(wire *r, GPtrArray *options) {
    for (const char *name; *(name = wire_string(r));) {
        const char *text = wire_string(r);
        TRY(check_encoding(name) ?: check_encoding(text));
        g_ptr_array_add(options, (char *)name);
        g_ptr_array_add(options, (char *)text);
    }
    return NULL;
}

tarn_error *pgwire_greeting_parse(const char *body, size_t size, pgwire_greeting *out) {
    wire r = {.at = body, .end = body + size};
    int major = wire_16(&r), minor = wire_16(&r);
    out->options = g_ptr_array_new();
    if (major == MAJOR_VERSION) {
        out->minor_version = minor;
        TRY(read_options(&r, out->options));
    } else if (major == REQUEST && minor == CANCEL_REQUEST) {
        out->kind = PGWIRE_CANCEL;
        out->process = wire_32(&r);
        out->key = wire_32(&r);
    } else if (major == REQUEST && (minor == TLS_REQUEST || minor == GSS_REQUEST)) {
        out->kind = minor == TLS_REQUEST ? PGWIRE_ASK_TLS : PGWIRE_ASK_GSS;
    } else {
        return pgwire_error("08P01", "the client speaks version %d.%d of the protocol, not 3",
                            major, minor);
    }
    return check_end(&r, "the first message");
}

void pgwire_greeting_clear(pgwire_greeting *g) {
    g_clear_pointer(&g->options, g_ptr_array_unref);
}

static void read_parse(wire *r, pgwire_message *m) {
    m->statement = wire_string(r);
    m->text = wire_string(r);
    m->types = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint64_t left = wire_16(r); left > 0 && !r->is_broken; left--)
        g_array_append_vals(m->types, &(uint32_t){wire_32(r)}, 1);
}

static tarn_error *read_formats(wire *r, GByteArray *flags) {
    for (uint64_t left = wire_16(r); left > 0 && !r->is_broken; left--) {
        unsigned code = wire_16(r);
        if (code > 1)
            return pgwire_error("08P01", "the format %u is neither text nor binary", code);
        g_byte_array_append(flags, &(guint8){(guint8)code}, 1);
    }
    return NULL;
}

static tarn_error *read_bind(wire *r, pgwire_message *m) {
    m->portal = wire_string(r);
    m->statement = wire_string(r);
    m->arguments = g_array_new(FALSE, FALSE, sizeof(pgwire_argument));
    m->binary_results = g_byte_array_new();
    g_autoptr(GByteArray) flags = g_byte_array_new();
    TRY(read_formats(r, flags));
    unsigned count = wire_16(r);
    if (flags->len > 1 && flags->len != count)
        return pgwire_error("08P01", "Bind has %u formats for %u parameters", flags->len, count);
    for (size_t i = 0; i < count && !r->is_broken; i++) {
        int64_t size = (int32_t)wire_32(r);
        pgwire_argument argument = {.is_binary = pgwire_is_binary(flags, i)};
        if (size != -1) {
            argument.size = (size_t)size;
            argument.bytes = wire_bytes(r, argument.size);
        }
        g_array_append_val(m->arguments, argument);
    }
    return read_formats(r, m->binary_results);
}

static tarn_error *read_target(wire *r, pgwire_message *m) {
    uint64_t target = wire_8(r);
    if (target != 'S' && target != 'P')
        return pgwire_error("08P01", "the message names neither a statement nor a portal");
    *(target == 'S' ? &m->statement : &m->portal) = wire_string(r);
    return NULL;
}

static void read_execute(wire *r, pgwire_message *m) {
    m->portal = wire_string(r);
    int64_t most = (int32_t)wire_32(r);
    m->most_rows = most > 0 ? most : INT64_MAX;
}

bool pgwire_kind_is_known(char kind) {
    return kind && strchr("pQPBDECHSXF", kind);
}

tarn_error *pgwire_message_parse(char kind, const char *body, size_t size, pgwire_message *out) {
    wire r = {.at = body, .end = body + size};
    out->kind = kind;
    if (kind == PGWIRE_QUERY || kind == PGWIRE_PASSWORD)
        out->text = wire_string(&r);
    else if (kind == PGWIRE_PARSE)
        read_parse(&r, out);
    else if (kind == PGWIRE_BIND)
        TRY(read_bind(&r, out));
    else if (kind == PGWIRE_DESCRIBE || kind == PGWIRE_CLOSE)
        TRY(read_target(&r, out));
    else if (kind == PGWIRE_EXECUTE)
        read_execute(&r, out);
    else if (kind == PGWIRE_CALL)
        return pgwire_error("0A000", "functions cannot be called by their oids; use SELECT");
    TRY(check_end(&r, "the message"));
    return check_encoding(out->text) ?: check_encoding(out->statement) ?: check_encoding(out->portal);
}

void pgwire_message_clear(pgwire_message *m) {
    g_clear_pointer(&m->types, g_array_unref);
    g_clear_pointer(&m->arguments, g_array_unref);
    g_clear_pointer(&m->binary_results, g_byte_array_unref);
}
