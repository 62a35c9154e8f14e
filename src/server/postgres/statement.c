#include "server/postgres/statement.h"

#include "base/text.h"
#include "pgwire/error.h"
#include "pgwire/parameters.h"
#include "pgwire/types.h"
#include "server/postgres/commands.h"
#include "server/postgres/reply.h"
#include "server/postgres/settings.h"

enum {
    MOST_PORTALS = 32
};

static void count_parameters(statement *st) {
    for (const sql_token *t = (void *)st->tokens->data; t->kind != TOKEN_END; t++) {
        guint64 number = t->kind == TOKEN_PARAMETER ? g_ascii_strtoull(t->text + 1, NULL, 10) : 0;
        if (number > st->types->len && number <= UINT16_MAX)
            g_array_set_size(st->types, (guint)number);
        // To DuckDB that is a list of BIGINT, which asyncpg can send only after this very query.
        if (number > 0 && number <= st->types->len &&
            tokens_take(&(const sql_token *){t + 1}, ":: oid [ ]"))
            g_array_index(st->types, uint32_t, number - 1) =
                g_array_index(st->types, uint32_t, number - 1)
                    ?: pgwire_type_find(PGWIRE_OID)->array_oid;
    }
}

statement *statement_new(const char *text, const GArray *types) {
    statement *st = g_rc_box_new0(statement);
    st->text = g_strdup(text);
    st->tokens = tokens_scan(st->text);
    st->types = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    for (guint i = 0; types && i < types->len; i++) {
        uint32_t oid = g_array_index(types, uint32_t, i);
        g_array_append_vals(st->types, &(uint32_t){oid == PGWIRE_UNKNOWN ? 0 : oid}, 1);
    }
    count_parameters(st);
    session_command_recognize(st);
    if (!st->command)
        g_clear_pointer(&st->tokens, g_array_unref);
    return st;
}

static void statement_clear(void *last_reference) {
    statement *st = last_reference;
    json_free(st->columns);
    g_array_unref(st->types);
    g_clear_pointer(&st->tokens, g_array_unref);
    g_free(st->text);
}

void statement_unref(statement *st) {
    if (st)
        g_rc_box_release_full(st, statement_clear);
}

static tarn_error *begin_work(session *s) {
    if (s->is_working)
        return NULL;
    const services *shared = s->link->services;
    tarn_error *busy = semaphore_acquire(shared->queries, query_session_job(s->queries));
    if (busy && busy->kind == TARN_TRANSIENT)
        return error_deny(error_sqlstate(error_hint(busy, "try again"), "53000"),
                          DENIED_UNANSWERABLE);
    TRY(busy);
    s->is_working = true;
    int64_t limit_us = shared->settings.query_timeout_us;
    return query_session_begin_work(s->queries,
                                    MIN(limit_us, settings_timeout_us(s->settings) ?: limit_us));
}

tarn_error *session_end_work(session *s, tarn_error *error) {
    if (s->is_working)
        semaphore_release(s->link->services->queries);
    s->is_working = false;
    return query_session_end_work(s->queries, error);
}

static json *describe_client(const session *s) {
    json *client = json_new_object();
    json_add(client, "database", json_new_string(s->database));
    json_add(client, "user", json_new_string(s->user));
    json_add(client, "process", json_new_int(s->link->process));
    settings_describe(s->settings, client);
    return client;
}

// `arguments` is NULL for parameters without values.
static tarn_error *read_parameters(const statement *st, const GArray *arguments, json *parameters) {
    for (guint i = 0; i < st->types->len; i++) {
        json *parameter = NULL;
        TRY_AS(pgwire_parameter_read(
                   g_array_index(st->types, uint32_t, i),
                   arguments ? &g_array_index(arguments, pgwire_argument, i) : NULL, &parameter),
               "parameter $%u", i + 1);
        json_push(parameters, parameter);
    }
    return NULL;
}

static tarn_error *describe_query(session *s, statement *st, json **answer) {
    g_autoptr(json) parameters = json_new_array(), client = describe_client(s);
    TRY(read_parameters(st, NULL, parameters));
    TRY(begin_work(s));
    TRY(query_session_describe(s->queries, &(session_query){st->query, parameters, client},
                               answer));
    for (guint i = 0; i < st->types->len; i++) {
        uint32_t *oid = &g_array_index(st->types, uint32_t, i);
        *oid = *oid ?: (uint32_t)json_int(json_at(json_get(*answer, "parameters"), i), PGWIRE_TEXT);
    }
    return NULL;
}

tarn_error *statement_describe(session *s, statement *st, json **columns) {
    g_autoptr(json) answer = NULL;
    if (st->query)
        TRY(describe_query(s, st, &answer));
    if (st->command)
        return session_command_describe(s, st, columns);
    *columns = json_copy(json_get(answer, "columns"));
    return NULL;
}

portal *portal_ref(portal *p) {
    return g_rc_box_acquire(p);
}

static void portal_clear(void *last_reference) {
    portal *p = last_reference;
    query_session_close_cursor(p->session->queries, p->cursor);
    json_free(p->columns);
    g_clear_pointer(&p->binary_results, g_byte_array_unref);
    json_free(p->parameters);
    statement_unref(p->statement);
}

void portal_unref(portal *p) {
    if (p)
        g_rc_box_release_full(p, portal_clear);
}

tarn_error *portal_find(session *s, const char *name, portal **out) {
    *out = g_hash_table_lookup(s->portals, name);
    g_autofree char *shown = *out ? NULL : text_excerpt(name, strlen(name));
    return *out ? NULL
                : error_hint(pgwire_error("34000", "there is no cursor or portal %s", shown),
                             "one lasts only until its transaction ends");
}

static tarn_error *make_room(session *s, const char *name) {
    if (!*name)
        g_hash_table_remove(s->portals, name);
    g_autofree char *shown = text_excerpt(name, strlen(name));
    if (g_hash_table_contains(s->portals, name))
        return error_hint(pgwire_error("42P03", "the cursor or portal %s is open already", shown),
                          "close it first");
    if (*name && g_hash_table_size(s->portals) >= MOST_PORTALS)
        return error_hint(
            pgwire_error("54000", "the session has its %d cursors and portals", MOST_PORTALS),
            "close some, or end the transaction");
    return NULL;
}

static portal *portal_new(session *s, statement *st, json *parameters) {
    portal *p = g_rc_box_new(portal);
    *p = (portal){.session = s,
                  .statement = g_rc_box_acquire(st),
                  .parameters = parameters,
                  .savepoints = s->savepoints->len};
    return p;
}

static tarn_error *open_query(portal *p) {
    session *s = p->session;
    g_autoptr(json) client = describe_client(s);
    TRY(begin_work(s));
    return query_session_open_cursor(s->queries,
                                     &(session_query){p->statement->query, p->parameters, client},
                                     &p->cursor, &p->columns);
}

static tarn_error *take_arguments(portal *p, const pgwire_message *bind) {
    statement *st = p->statement;
    guint count = bind ? bind->arguments->len : 0;
    if (count != st->types->len)
        return pgwire_error(bind ? "08P01" : "42P02",
                            "the statement has %u parameters, and %u were given", st->types->len,
                            count);
    if (!bind)
        return NULL;
    p->binary_results = g_byte_array_ref(bind->binary_results);
    for (guint i = 0; st->query && i < count; i++) {
        g_autoptr(json) answer = NULL;
        if (g_array_index(st->types, uint32_t, i) == PGWIRE_UNSPECIFIED)
            TRY(describe_query(p->session, st, &answer));
    }
    return st->query ? read_parameters(st, bind->arguments, p->parameters) : NULL;
}

tarn_error *portal_bind(session *s, const char *name, statement *st, const pgwire_message *bind,
                        portal **out) {
    TRY(make_room(s, name));
    g_autoptr(portal) p = portal_new(s, st, json_new_array());
    TRY(take_arguments(p, bind));
    if (st->query && !st->command)
        TRY(open_query(p));
    guint formats = bind ? bind->binary_results->len : 0;
    if (p->columns && formats > 1 && formats != json_count(st->columns ?: p->columns))
        return pgwire_error("08P01", "Bind has %u formats for %zu columns", formats,
                            json_count(p->columns));
    g_hash_table_insert(s->portals, g_strdup(name), *out = g_steal_pointer(&p));
    return NULL;
}

tarn_error *portal_declare(const portal *declaring, const char *name, portal **out) {
    session *s = declaring->session;
    TRY(make_room(s, name));
    g_autoptr(portal) p = portal_new(s, declaring->statement, json_copy(declaring->parameters));
    TRY(open_query(p));
    g_hash_table_insert(s->portals, g_strdup(name), *out = g_steal_pointer(&p));
    return NULL;
}

static tarn_error *send_rows(void *context, const char *messages, size_t size) {
    session *s = context;
    g_string_append_len(session_out(s), messages, (gssize)size);
    return channel_flush(&s->channel);
}

static tarn_error *drop_rows(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *messages,
                             G_GNUC_UNUSED size_t size) {
    return NULL;
}

static void send_warning(void *context, const char *text) {
    reply_warning(session_out(context), "01000", text);
}

tarn_error *portal_fetch(portal *p, const json *expected, const GByteArray *binary, int64_t most,
                         int64_t *count) {
    session *s = p->session;
    *count = 0;
    if (p->has_failed)
        return error_hint(pgwire_error("24000", "the cursor has failed, and gives no more rows"),
                          "open it again");
    if (!p->cursor)
        return NULL;
    g_autoptr(json) fields = json_copy(expected ?: p->columns);
    for (size_t i = 0; i < json_count(fields); i++)
        json_add(json_at(fields, i), "binary", json_new_boolean(pgwire_is_binary(binary, i)));
    session_fetch how = {.most_rows = most,
                         .fields = fields,
                         .time_zone = settings_time_zone(s->settings),
                         .context = s,
                         .on_rows = expected ? send_rows : drop_rows,
                         .on_warning = send_warning};
    TRY(begin_work(s));
    tarn_error *error = query_session_fetch(s->queries, &p->cursor, &how, count);
    p->has_failed = error != NULL;
    return error;
}
