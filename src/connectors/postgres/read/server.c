#include "connectors/postgres/read/server.h"

#include "connectors/postgres/read/catalog.h"
#include "connectors/postgres/read/watchdog.h"

enum {
    VERSION_WITH_IDLE_SESSION_TIMEOUT = 140000,
    VERSION_WITH_TRANSACTION_TIMEOUT = 170000
};

// A long read must outlast the time limits that are meant for applications, and get every row.
static const char settings[] =
    "set statement_timeout = 0; set lock_timeout = 0; set idle_in_transaction_session_timeout = 0;"
    "set gin_fuzzy_search_limit = 0; set jit = off;"
    "set default_transaction_read_only = on; set default_transaction_isolation = 'read committed';"
    "set timezone = 'UTC'; set datestyle = 'ISO'; set intervalstyle = 'postgres';"
    "set extra_float_digits = 3; set bytea_output = 'hex'; set standard_conforming_strings = on";

tarn_error *pg_server_set_up(const pg_server *s, pg_client *c) {
    TRY(pg_watchdog_start(c, s->job, s->url));
    int version = pg_version(c);
    return pg_execute(
        c, "%s%s%s",
        version >= VERSION_WITH_TRANSACTION_TIMEOUT ? "set transaction_timeout = 0;" : "",
        version >= VERSION_WITH_IDLE_SESSION_TIMEOUT ? "set idle_session_timeout = 0;" : "",
        settings);
}

tarn_error *pg_server_connect(const pg_server *s, pg_client **out) {
    g_autoptr(pg_client) c = NULL;
    TRY(pg_connect(s->job, s->url, &c));
    TRY(pg_server_set_up(s, c));
    *out = g_steal_pointer(&c);
    return NULL;
}

tarn_error *pg_server_client(pg_server *s, pg_client **out) {
    if (s->client && !pg_is_idle(s->client))
        g_clear_pointer(&s->client, pg_close);
    if (!s->client)
        TRY(pg_server_connect(s, &s->client));
    *out = s->client;
    return NULL;
}

tarn_error *pg_server_query(pg_server *s, const char *sql, const char *const *parameters,
                            PGresult **out) {
    pg_client *c = NULL;
    TRY(pg_server_client(s, &c));
    return pg_query(c, sql, parameters, out);
}

void pg_write_literal(GString *out, const char *text) {
    text_append_quoted(out, '\'', text);
}

void pg_write_table(GString *out, const source_table *table) {
    const pg_table *detail = pg_table_of(table);
    bool filters = detail->has_hidden_heirs && detail->listed_heirs;
    g_string_append(out, filters ? "(SELECT * FROM " : "");
    g_string_append(out, detail->is_partitioned || detail->has_hidden_heirs ? "" : "ONLY ");
    text_append_quoted(out, '"', table->schema ? table->schema : DEFAULT_SCHEMA);
    g_string_append_c(out, '.');
    text_append_quoted(out, '"', table->name);
    if (!filters)
        return;
    g_string_append_printf(out, " WHERE tableoid <> ALL ('{%s}')) AS ", detail->listed_heirs);
    text_append_quoted(out, '"', table->name);
}

tarn_error *pg_server_look(pg_server *s, pg_moment *out) {
    g_autoptr(PGresult) rows = NULL;
    TRY(pg_server_query(
        s,
        "select " PG_STARTED_SQL
        "  as started, txid_snapshot_xmax(ids) as next_id, hashtext(ids::text) as ids "
        "from txid_current_snapshot() ids",
        NULL, &rows));
    *out =
        (pg_moment){pg_int(rows, 0, "started"), pg_int(rows, 0, "next_id"), pg_int(rows, 0, "ids")};
    return NULL;
}
