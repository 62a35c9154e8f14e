#include "server/postgres/session.h"

#include <inttypes.h>

#include "base/limits.h"
#include "base/text.h"
#include "db/postgres_binary.h"
#include "pgwire/error.h"
#include "pgwire/types.h"
#include "server/postgres/commands.h"
#include "server/postgres/reply.h"
#include "server/postgres/settings.h"
#include "server/postgres/startup.h"
#include "server/postgres/transaction.h"

#define MESSAGE_BYTES MIB
#define ALL_STATEMENTS_BYTES (32 * MIB)
enum {
    STATEMENT_BYTES = 1024, // What each is counted as, beside its text.
    FLUSH_BYTES = 64 * 1024,
};

static tarn_error *check_ending(const session *s) {
    switch (atomic_load(&s->link->ending)) {
    case NOT_ENDING:
        return NULL;
    case ENDING_REVOKED:
        return pgwire_error("28000", "the session's token was revoked, or has expired");
    default:
        return pgwire_error("57P01", "the server is stopping");
    }
}

static tarn_error *check_wait(void *context) {
    session *s = context;
    TRY(check_ending(s));
    if (s->is_working)
        return job_check(query_session_job(s->queries));
    if (s->queries)
        query_session_rest(s->queries);
    else if (g_get_monotonic_time() > s->sign_in_deadline_us)
        return pgwire_error("08006", "the client took too long to sign in");
    return NULL;
}

static tarn_error *find_statement(session *s, const char *name, statement **out) {
    *out = g_hash_table_lookup(s->statements, name);
    if (*out)
        return session_command_check_allowed(s, *out);
    g_autofree char *shown = text_excerpt(name, strlen(name));
    return pgwire_error("26000", "there is no prepared statement %s", shown);
}

static tarn_error *describe_portal(portal *p, bool says_if_none) {
    statement *st = p->statement;
    g_autoptr(json) columns = json_copy(p->columns);
    if (!columns && st->command)
        TRY(session_command_describe(p->session, st, &columns));
    const GByteArray *binary = p->binary_results ?: session_command_cursor_formats(p);
    if (columns || says_if_none)
        reply_columns(session_out(p->session), columns, binary);
    p->is_described = true;
    json_free(st->columns);
    st->columns = g_steal_pointer(&columns);
    return NULL;
}

static tarn_error *execute(portal *p, int64_t most) {
    GString *out = session_out(p->session);
    TRY(session_command_check_allowed(p->session, p->statement));
    if (!p->columns && p->statement->command)
        return session_command_run(p);
    if (!p->columns) {
        reply_bare(out, REPLY_EMPTY_QUERY);
        return NULL;
    }
    // A client that has not asked counts on what it was told of the statement.
    const json *expected = p->is_described ? p->columns : p->statement->columns ?: p->columns;
    int64_t count = 0;
    TRY(portal_fetch(p, expected, p->binary_results, most, &count));
    if (p->cursor)
        reply_bare(out, REPLY_SUSPENDED);
    else
        reply_complete(out, "SELECT %" PRId64, count);
    return NULL;
}

// Gives the text of each statement that is not empty.
static GPtrArray *split_statements(const char *text) {
    GPtrArray *statements = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) tokens = tokens_scan(text);
    const sql_token *first = (void *)tokens->data;
    for (guint i = 0; i < tokens->len; i++) {
        const sql_token *t = &g_array_index(tokens, sql_token, i);
        if (t->kind != TOKEN_END && !token_is(t, ";"))
            continue;
        const char *start = first->text - first->gap;
        if (t > first)
            g_ptr_array_add(statements, g_strndup(start, (size_t)(t->text - start)));
        first = t + 1;
    }
    return statements;
}

static tarn_error *run_statement(session *s, const char *text) {
    g_autoptr(statement) st = statement_new(text, NULL);
    portal *p = NULL;
    TRY(session_command_check_allowed(s, st));
    TRY(portal_bind(s, "", st, NULL, &p));
    TRY(describe_portal(p, false));
    return execute(p, INT64_MAX);
}

static tarn_error *on_query(session *s, const pgwire_message *m) {
    g_autoptr(GPtrArray) statements = split_statements(m->text);
    session_forget_statement(s, "");
    if (statements->len == 0)
        reply_bare(session_out(s), REPLY_EMPTY_QUERY);
    for (guint i = 0; i < statements->len; i++)
        TRY(session_end_work(s, run_statement(s, statements->pdata[i])));
    return NULL;
}

static tarn_error *on_parse(session *s, const pgwire_message *m) {
    g_autofree char *shown = text_excerpt(m->statement, strlen(m->statement));
    if (!*m->statement)
        session_forget_statement(s, "");
    if (g_hash_table_contains(s->statements, m->statement))
        return pgwire_error("42P05", "the prepared statement %s exists already", shown);
    g_autoptr(GPtrArray) texts = split_statements(m->text);
    if (texts->len > 1)
        return error_hint(pgwire_error("42601", "a prepared statement cannot hold several"),
                          "send them one by one");
    g_autoptr(statement) st = statement_new(texts->len ? texts->pdata[0] : "", m->types);
    TRY(session_command_check_allowed(s, st));
    st->kept_bytes = STATEMENT_BYTES + strlen(m->statement) + strlen(m->text) +
                     st->types->len * sizeof(uint32_t) +
                     (st->tokens ? st->tokens->len * sizeof(sql_token) : 0);
    if (s->statement_bytes + st->kept_bytes > ALL_STATEMENTS_BYTES)
        return error_hint(pgwire_error("54000",
                                       "the session's prepared statements are over %zu MiB",
                                       ALL_STATEMENTS_BYTES / MIB),
                          "DEALLOCATE some");
    s->statement_bytes += st->kept_bytes;
    g_hash_table_insert(s->statements, g_strdup(m->statement), g_steal_pointer(&st));
    reply_bare(session_out(s), REPLY_PARSED);
    return NULL;
}

static tarn_error *on_bind(session *s, const pgwire_message *m) {
    statement *st = NULL;
    TRY(find_statement(s, m->statement, &st));
    TRY(portal_bind(s, m->portal, st, m, &(portal *){NULL}));
    reply_bare(session_out(s), REPLY_BOUND);
    return NULL;
}

static tarn_error *on_describe(session *s, const pgwire_message *m) {
    portal *p = NULL;
    if (m->portal)
        return portal_find(s, m->portal, &p) ?: describe_portal(p, true);
    statement *st = NULL;
    TRY(find_statement(s, m->statement, &st));
    g_clear_pointer(&st->columns, json_free);
    TRY(statement_describe(s, st, &st->columns));
    GString *out = session_out(s);
    size_t begun = reply_begin(out, 't');
    pg_binary_int16(out, (int16_t)st->types->len);
    for (guint i = 0; i < st->types->len; i++)
        pg_binary_int32(out, (int32_t)(g_array_index(st->types, uint32_t, i) ?: PGWIRE_TEXT));
    reply_end(out, begun);
    reply_columns(out, st->columns, NULL);
    return NULL;
}

static void on_close(session *s, const pgwire_message *m) {
    if (m->portal)
        g_hash_table_remove(s->portals, m->portal);
    else
        session_forget_statement(s, m->statement);
    reply_bare(session_out(s), REPLY_CLOSED);
}

// Flush needs nothing: all is sent before the session waits for more.
static tarn_error *answer(session *s, char kind, const char *body, size_t size) {
    g_auto(pgwire_message) m = {0};
    TRY(pgwire_message_parse(kind, body, size, &m));
    portal *p = NULL;
    switch (kind) {
    case PGWIRE_QUERY:
        return on_query(s, &m);
    case PGWIRE_PARSE:
        return on_parse(s, &m);
    case PGWIRE_BIND:
        return on_bind(s, &m);
    case PGWIRE_DESCRIBE:
        return on_describe(s, &m);
    case PGWIRE_EXECUTE:
        return portal_find(s, m.portal, &p) ?: execute(p, m.most_rows);
    case PGWIRE_CLOSE:
        on_close(s, &m);
        return NULL;
    default:
        return NULL;
    }
}

// Takes the error.
static void report(session *s, tarn_error *error, bool is_fatal) {
    g_autoptr(tarn_error) told =
        error->denial ? error : services_conceal(s->link->services, "a PostgreSQL session", error);
    reply_error(session_out(s), told, is_fatal);
}

static void become_ready(session *s, bool has_failed) {
    if (!transaction_is_open(s))
        transaction_end(s, !has_failed);
    GString *out = session_out(s);
    settings_report(s->settings, &s->reported_settings, out);
    size_t begun = reply_begin(out, 'Z');
    g_string_append_c(out, s->has_failed ? 'E' : transaction_is_open(s) ? 'T' : 'I');
    reply_end(out, begun);
}

static tarn_error *read_message(session *s, char *kind, const char **body, size_t *size) {
    if (session_out(s)->len >= FLUSH_BYTES)
        TRY(channel_flush(&s->channel));
    TRY(channel_read(&s->channel, 1, body));
    *kind = **body;
    if (!pgwire_kind_is_known(*kind) || *kind == PGWIRE_PASSWORD)
        return pgwire_error("08P01", "a session takes no message of the type %d", (guchar)*kind);
    return startup_read_body(&s->channel, MESSAGE_BYTES, body, size);
}

// Answers the messages up to the next that the client waits after, or sets `*has_left`. After a
// fault it passes over them. An error ends the session.
static tarn_error *answer_round(session *s, bool *has_left) {
    bool has_failed = false;
    for (bool is_first = true;; is_first = false) {
        char kind = 0;
        const char *body = NULL;
        size_t size = 0;
        TRY(read_message(s, &kind, &body, &size));
        *has_left = kind == PGWIRE_TERMINATE;
        if (*has_left)
            return NULL;
        if (is_first) // A request to cancel may come too late for the query that it meant.
            s->link->cancelled = false;
        TRY(check_ending(s));
        if (has_failed && kind != PGWIRE_SYNC)
            continue;
        g_autoptr(tarn_error) fault = session_end_work(s, answer(s, kind, body, size));
        TRY(check_ending(s));
        if (fault && (s->channel.is_broken || fault->denial == DENIED_UNAUTHENTICATED))
            return g_steal_pointer(&fault);
        if (fault) {
            report(s, g_steal_pointer(&fault), false);
            has_failed = true;
            s->has_failed = transaction_is_open(s);
        }
        if (kind == PGWIRE_SYNC || kind == PGWIRE_QUERY || kind == PGWIRE_CALL) {
            become_ready(s, has_failed);
            return NULL;
        }
    }
}

static tarn_error *converse(session *s) {
    TRY(startup_admit(s));
    bool has_left = !s->queries;
    if (!has_left)
        become_ready(s, false);
    while (!has_left)
        TRY(answer_round(s, &has_left));
    return NULL;
}

static void session_clear(session *s) {
    g_hash_table_unref(s->portals);
    g_hash_table_unref(s->statements);
    s->link->cancelled = false; // So that an idle child is given its time to end.
    query_session_close(s->queries);
    g_ptr_array_unref(s->savepoints);
    json_free(s->settings);
    json_free(s->lasting_settings);
    json_free(s->initial_settings);
    json_free(s->reported_settings);
    g_free(s->user);
    g_free(s->database);
    channel_clear(&s->channel);
}

void session_serve(session_link *link) {
    session s = {
        .link = link,
        .sign_in_deadline_us = g_get_monotonic_time() + link->services->settings.request_timeout_us,
        .settings = json_new_object(),
        .savepoints = savepoints_new(),
        .statements =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)statement_unref),
        .portals =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)portal_unref),
    };
    channel_init(&s.channel, link->fd, check_wait, &s);
    g_autoptr(tarn_error) error = converse(&s);
    link->ending = ENDING_GONE; // The last words are not waited with.
    if (!s.channel.is_broken) {
        if (error)
            report(&s, g_steal_pointer(&error), true);
        error_free(channel_flush(&s.channel));
    }
    session_clear(&s);
}
