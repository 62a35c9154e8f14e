// PostgreSQL behind the table of functions in db.h.
#include <inttypes.h>

#include "base/clock.h"
#include "db/db.h"
#include "db/postgres.h"

// How long a server that has gone is waited for. After that each statement tries just once.
#define RESTART_US (15 * SECOND_US)
#define RECONNECT_PAUSE_US (100 * MILLISECOND_US)
#define STATEMENT_LIMIT_US MINUTE_US

// The server ends the session of a writer that freezes, so that the others get their turn.
#define SESSION_SETTINGS                                                                           \
    "set search_path = tarn; set idle_in_transaction_session_timeout = '10s'; "                    \
    "set lock_timeout = '30s'"
// A stricter isolation would take its snapshot before the wait. The number spells "tarn".
#define BEGIN_IN_TURN                                                                              \
    "begin isolation level read committed; select pg_advisory_xact_lock(1952543342)"

enum {
    BIGINT_OID = 20,
    INTEGER_OID = 23,
};

typedef struct {
    db base;
    char *address;
    job *job;          // Its own: the end of a cancelled run must still be stored.
    pg_client *client; // NULL while the server is away.
    bool in_transaction;
    int64_t patient_until_us; // By the monotonic clock. 0 unless the server is away.
} postgres_db;

// The only way that the job ends is by its time limit, which leaves the client in a statement.
static tarn_error *note_silence(postgres_db *p, tarn_error *error) {
    g_autoptr(tarn_error) late = error ? job_check(p->job) : NULL;
    if (!late)
        return error;
    error_free(error);
    g_clear_pointer(&p->client, pg_close);
    return error_new(TARN_TRANSIENT, "PostgreSQL did not answer in time");
}

static tarn_error *connect_once(postgres_db *p) {
    g_clear_pointer(&p->client, pg_close);
    job_set_time_limit(p->job, STATEMENT_LIMIT_US);
    g_autoptr(pg_client) c = NULL;
    TRY(note_silence(p, pg_connect(p->job, p->address, &c)));
    TRY(note_silence(p, pg_execute(c, SESSION_SETTINGS)));
    p->client = g_steal_pointer(&c);
    return NULL;
}

static bool is_connected(const postgres_db *p) {
    return p->client && pg_is_idle(p->client);
}

typedef tarn_error *(*exchange)(pg_client *c, void *context);

static tarn_error *send_once(postgres_db *p, exchange send, void *context) {
    if (!p->client)
        return error_new(TARN_TRANSIENT, "the connection to PostgreSQL was lost");
    job_set_time_limit(p->job, STATEMENT_LIMIT_US);
    return note_silence(p, send(p->client, context));
}

// For what can safely be sent twice.
static tarn_error *send_through_restart(postgres_db *p, exchange send, void *context) {
    for (;; g_usleep(RECONNECT_PAUSE_US)) {
        tarn_error *error = is_connected(p) ? NULL : connect_once(p);
        if (!error)
            error = send_once(p, send, context);
        if (!error || error->kind != TARN_TRANSIENT || is_connected(p)) {
            p->patient_until_us = 0;
            return error;
        }
        if (!p->patient_until_us)
            p->patient_until_us = g_get_monotonic_time() + RESTART_US;
        if (g_get_monotonic_time() > p->patient_until_us)
            return error;
        error_free(error);
    }
}

// PostgreSQL refuses text that is not UTF-8, even as something to look for.
static char *parameter_to_text(const db_value *v) {
    if (v->is_number)
        return g_strdup_printf("%" PRId64, v->number);
    return v->text ? g_utf8_make_valid(v->text, -1) : NULL;
}

typedef struct {
    const db_statement *statement;
    PGresult **rows;
} question;

static tarn_error *ask(pg_client *c, void *context) {
    const question *q = context;
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < q->statement->parameter_count; i++)
        g_ptr_array_add(texts, parameter_to_text(&q->statement->parameters[i]));
    return pg_query_counted(c, q->statement->sql, (const char *const *)texts->pdata,
                            (int)texts->len, q->rows);
}

static db_value read_cell(const PGresult *rows, int row, int index) {
    if (PQgetisnull(rows, row, index))
        return (db_value){0};
    const char *text = PQgetvalue(rows, row, index);
    Oid type = PQftype(rows, index);
    return type == BIGINT_OID || type == INTEGER_OID ? DB_NUMBER(g_ascii_strtoll(text, NULL, 10))
                                                     : DB_TEXT(text);
}

static tarn_error *postgres_query(db *self, const db_statement *statement, db_row_handler handler,
                                  void *context) {
    postgres_db *p = (postgres_db *)self;
    g_autoptr(PGresult) rows = NULL;
    question q = {statement, &rows};
    TRY(p->in_transaction ? send_once(p, ask, &q) : send_through_restart(p, ask, &q));
    g_autofree db_value *cells = g_new(db_value, PQnfields(rows));
    for (int row = 0; handler && row < PQntuples(rows); row++) {
        for (int i = 0; i < PQnfields(rows); i++)
            cells[i] = read_cell(rows, row, i);
        TRY(handler(context, cells));
    }
    return NULL;
}

static tarn_error *execute(pg_client *c, void *sql) {
    return pg_execute(c, "%s", (const char *)sql);
}

static tarn_error *postgres_begin(db *self) {
    postgres_db *p = (postgres_db *)self;
    TRY(send_through_restart(p, execute, BEGIN_IN_TURN));
    p->in_transaction = true;
    return NULL;
}

static tarn_error *postgres_end(db *self, bool commits) {
    postgres_db *p = (postgres_db *)self;
    p->in_transaction = false;
    return send_once(p, execute, commits ? "commit" : "rollback");
}

static tarn_error *postgres_now(db *self, int64_t *instant_us) {
    return db_query_number(
        self, DB_SQL("select (extract(epoch from clock_timestamp()) * 1000000)::bigint"),
        instant_us);
}

static void postgres_close(db *self) {
    postgres_db *p = (postgres_db *)self;
    pg_close(p->client);
    job_free(p->job);
    g_free(p->address);
    g_free(p);
}

tarn_error *db_open_postgres(const char *address, db **out) {
    static const db_ops ops = {
        .query = postgres_query,
        .begin = postgres_begin,
        .end = postgres_end,
        .now = postgres_now,
        .close = postgres_close,
        .count_tables_named =
            "select count(*) from pg_tables where schemaname = 'tarn' and tablename = $1",
        // "If not exists" would ask for the right to create one, even where it is there.
        .make_room = "do $$ begin if not exists (select from pg_namespace where nspname = 'tarn') "
                     "then create schema tarn; end if; end $$",
    };
    postgres_db *p = g_new(postgres_db, 1);
    *p = (postgres_db){
        .base.ops = &ops, .address = g_strdup(address), .job = job_new(&(job_settings){0})};
    g_autoptr(db) d = &p->base;
    TRY(connect_once(p));
    *out = g_steal_pointer(&d);
    return NULL;
}
