#include "server/postgres/startup.h"

#include "db/postgres_binary.h"
#include "pgwire/error.h"
#include "pgwire/message.h"
#include "server/postgres/reply.h"
#include "server/postgres/settings.h"

#define EXTENSION_PREFIX "_pq_."
enum {
    GREETING_BYTES = 10000,
    PROTOCOL_3_0 = 3 << 16,
    ADMITTED = 0,
    // Only a token's digest is stored, from which no challenge can be made.
    ASK_PLAIN_PASSWORD = 3,
};

tarn_error *startup_read_body(channel *c, size_t most_bytes, const char **body, size_t *size) {
    const char *head = NULL;
    TRY(channel_read(c, sizeof(uint32_t), &head));
    *size = load_32(head) - sizeof(uint32_t);
    if (*size > most_bytes)
        return pgwire_error("08P01",
                            "the message is not PostgreSQL's, or is over the limit of %zu bytes",
                            most_bytes);
    return channel_read(c, *size, body);
}

static tarn_error *answer_encryption(session *s, bool wants_tls) {
    bool accepts = wants_tls && s->link->tls;
    g_string_append_c(session_out(s), accepts ? 'S' : 'N');
    if (!accepts)
        return NULL;
    // Anyone on the way could have put them there.
    if (channel_has_unread(&s->channel)) {
        g_string_truncate(session_out(s), 0);
        return pgwire_error("08P01", "the client sent more before TLS had begun");
    }
    return channel_start_tls(&s->channel, s->link->tls);
}

// Reads up to the message that starts a session or cancels a query.
static tarn_error *read_greeting(session *s, pgwire_greeting *out) {
    for (unsigned asked = 0;; pgwire_greeting_clear(out), *out = (pgwire_greeting){0}) {
        const char *body = NULL;
        size_t size = 0;
        TRY(startup_read_body(&s->channel, GREETING_BYTES, &body, &size));
        TRY(pgwire_greeting_parse(body, size, out));
        if (out->kind == PGWIRE_START || out->kind == PGWIRE_CANCEL)
            return NULL;
        if (s->channel.tls || asked & 1U << out->kind)
            return pgwire_error("08P01", "the client asked for encryption twice");
        asked |= 1U << out->kind;
        TRY(answer_encryption(s, out->kind == PGWIRE_ASK_TLS));
    }
}

// Such as `-c search_path=shop --statement-timeout=5s`. A backslash keeps a space.
static tarn_error *read_switches(json *settings, const char *text) {
    g_auto(GStrv) words = g_regex_split_simple("(?<!\\\\)\\s+", text, 0, 0);
    for (char **word = words; *word; word++) {
        bool has_switch = g_str_has_prefix(*word, "-c") || g_str_has_prefix(*word, "--");
        g_auto(GStrv) parts = g_strsplit(*word + (has_switch ? 2 : 0), "=", 2);
        if (!parts[0])
            continue;
        g_autoptr(GString) given = g_string_new(parts[1]);
        g_string_replace(given, "\\ ", " ", 0);
        TRY(settings_set(settings, NULL, g_strdelimit(parts[0], "-", '_'), given->str));
    }
    return NULL;
}

static tarn_error *take_option(session *s, const char *name, const char *text) {
    char **own = g_str_equal(name, "user")       ? &s->user
                 : g_str_equal(name, "database") ? &s->database
                                                 : NULL;
    if (own) {
        g_free(*own);
        *own = *text ? g_strdup(text) : NULL;
        return NULL;
    }
    return g_str_equal(name, "options") ? read_switches(s->settings, text)
                                        : settings_set(s->settings, NULL, name, text);
}

static void decline_extensions(GString *out, const GPtrArray *names) {
    size_t begun = reply_begin(out, 'v');
    pg_binary_int32(out, PROTOCOL_3_0);
    pg_binary_int32(out, (int32_t)names->len);
    for (guint i = 0; i < names->len; i++)
        reply_add_text(out, names->pdata[i]);
    reply_end(out, begun);
}

static tarn_error *take_options(session *s, const pgwire_greeting *g) {
    g_autoptr(GPtrArray) extensions = g_ptr_array_new();
    for (guint i = 0; i < g->options->len; i += 2) {
        if (g_str_has_prefix(g->options->pdata[i], EXTENSION_PREFIX))
            g_ptr_array_add(extensions, g->options->pdata[i]);
        else
            TRY(take_option(s, g->options->pdata[i], g->options->pdata[i + 1]));
    }
    if (g->minor_version > 0 || extensions->len > 0)
        decline_extensions(session_out(s), extensions);
    s->user = s->user ?: g_strdup("tarn");
    s->database = s->database ?: g_strdup(s->user);
    s->initial_settings = json_copy(s->settings);
    s->lasting_settings = json_copy(s->settings);
    return NULL;
}

static void reply_authentication(GString *out, int32_t code) {
    size_t begun = reply_begin(out, 'R');
    pg_binary_int32(out, code);
    reply_end(out, begun);
}

static tarn_error *sign_in(session *s) {
    session_link *link = s->link;
    reply_authentication(session_out(s), ASK_PLAIN_PASSWORD);
    const char *bytes = NULL;
    size_t size = 0;
    TRY(channel_read(&s->channel, 1, &bytes));
    if (*bytes != PGWIRE_PASSWORD)
        return pgwire_error("08P01", "the client sent no password");
    TRY(startup_read_body(&s->channel, GREETING_BYTES, &bytes, &size));
    g_auto(pgwire_message) password = {0};
    TRY(pgwire_message_parse(PGWIRE_PASSWORD, bytes, size, &password));
    TRY(query_session_open(link->services->host, password.text, &link->cancelled, &s->queries));
    link->token = g_strdup(password.text);
    reply_authentication(session_out(s), ADMITTED);
    size_t begun = reply_begin(session_out(s), 'K');
    pg_binary_int32(session_out(s), (int32_t)link->process);
    pg_binary_int32(session_out(s), (int32_t)link->key);
    reply_end(session_out(s), begun);
    return NULL;
}

tarn_error *startup_admit(session *s) {
    const session_link *link = s->link;
    g_auto(pgwire_greeting) greeting = {0};
    TRY(read_greeting(s, &greeting));
    if (greeting.kind == PGWIRE_CANCEL) {
        link->cancel_other(link->endpoint, greeting.process, greeting.key);
        return NULL;
    }
    if (link->is_surplus)
        return error_hint(
            pgwire_error("53300", "the server has its %d connections", MOST_CONNECTIONS),
            "close some, or make the clients' pools smaller");
    if (link->tls && !s->channel.tls && !link->services->settings.postgres.allows_plaintext)
        return error_hint(pgwire_error("28000", "the server takes only connections with TLS"),
                          "connect with sslmode=require or sslmode=verify-full");
    TRY(take_options(s, &greeting));
    return sign_in(s);
}
