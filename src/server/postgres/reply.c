#include "server/postgres/reply.h"

#include "db/postgres_binary.h"
#include "pgwire/message.h"
#include "pgwire/rows.h"
#include "pgwire/values.h"

size_t reply_begin(GString *out, char kind) {
    return pgwire_leave_size(g_string_append_c(out, kind));
}

void reply_end(GString *out, size_t begun) {
    pgwire_fill_size(out, begun, sizeof(uint32_t));
}

void reply_add_text(GString *out, const char *text) {
    g_string_append_len(out, text, (gssize)strlen(text) + 1);
}

void reply_bare(GString *out, bare_reply kind) {
    reply_end(out, reply_begin(out, (char)kind));
}

void reply_complete(GString *out, const char *tag_format, ...) {
    size_t begun = reply_begin(out, 'C');
    va_list arguments;
    va_start(arguments, tag_format);
    g_string_append_vprintf(out, tag_format, arguments);
    va_end(arguments);
    reply_end(g_string_append_c(out, '\0'), begun);
}

void reply_setting(GString *out, const char *name, const char *text) {
    size_t begun = reply_begin(out, 'S');
    reply_add_text(out, name);
    reply_add_text(out, text);
    reply_end(out, begun);
}

void reply_columns(GString *out, const json *columns, const GByteArray *binary) {
    if (!columns) {
        reply_bare(out, REPLY_NO_COLUMNS);
        return;
    }
    size_t begun = reply_begin(out, 'T');
    pg_binary_int16(out, (int16_t)json_count(columns));
    for (size_t i = 0; i < json_count(columns); i++) {
        const json *c = json_at(columns, i);
        uint32_t oid = (uint32_t)json_int(json_get(c, "oid"), 0);
        reply_add_text(out, json_text_at(c, "name"));
        pg_binary_int32(out, 0); // The table that it comes from, and its place there.
        pg_binary_int16(out, 0);
        pg_binary_int32(out, (int32_t)oid);
        pg_binary_int16(out, (int16_t)pgwire_type_size(oid));
        pg_binary_int32(out, (int32_t)json_int(json_get(c, "modifier"), -1));
        pg_binary_int16(out, pgwire_is_binary(binary, i));
    }
    reply_end(out, begun);
}

void reply_text_row(GString *out, const char *text) {
    size_t begun = reply_begin(out, 'D');
    pg_binary_int16(out, 1);
    pg_binary_int32(out, (int32_t)strlen(text));
    reply_end(g_string_append(out, text), begun);
}

static void add_field(GString *out, char kind, const char *text) {
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    if (valid)
        reply_add_text(g_string_append_c(out, kind), valid);
}

static size_t begin_report(GString *out, char kind, const char *severity, const char *sqlstate,
                           const char *message) {
    size_t begun = reply_begin(out, kind);
    add_field(out, 'S', severity);
    add_field(out, 'V', severity);
    add_field(out, 'C', sqlstate);
    add_field(out, 'M', message);
    return begun;
}

void reply_warning(GString *out, const char *sqlstate, const char *text) {
    size_t begun = begin_report(out, 'N', "WARNING", sqlstate, text);
    reply_end(g_string_append_c(out, '\0'), begun);
}

static const char *sqlstate_of(const tarn_error *error) {
    if (*error->sqlstate)
        return error->sqlstate;
    switch (error->denial) {
    case DENIED_BAD_REQUEST:
        return "42000";
    case DENIED_FORBIDDEN:
        return "42501";
    case DENIED_UNANSWERABLE:
        return "22000";
    default:
        return error->kind == TARN_TRANSIENT ? "53000" : "XX000";
    }
}

void reply_error(GString *out, const tarn_error *error, bool is_fatal) {
    size_t begun =
        begin_report(out, 'E', is_fatal ? "FATAL" : "ERROR", sqlstate_of(error), error->message);
    g_autofree char *others = error->next ? error_describe(error->next) : NULL;
    add_field(out, 'D', others);
    add_field(out, 'H', error->hint);
    // Some drivers look for the routine in which PostgreSQL finds it.
    if (g_str_has_suffix(error->message, PGWIRE_STALE_TYPES))
        add_field(out, 'R', "RevalidateCachedQuery");
    reply_end(g_string_append_c(out, '\0'), begun);
}
