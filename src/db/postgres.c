#include "db/postgres.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"

enum {
    CONNECT_TIMEOUT_SECONDS = 15,
    STATE_SIZE = 5
};

struct pg_client {
    job *job;
    PGconn *connection;
    bool is_for_replication;
    char *received; // The last message of a stream.
    char state[STATE_SIZE + 1];
    int64_t connect_timeout_us; // 0 for none.
    struct {
        pg_silence_handler handler; // May be NULL.
        void *context;
        GDestroyNotify free_context;
    } silence;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PQconninfoOption, PQconninfoFree)

bool pg_is_url(const char *text) {
    return g_str_has_prefix(text, "postgresql://") || g_str_has_prefix(text, "postgres://");
}

// libpq ends the password at its first @ or /, and its messages would show the rest as a host or a
// database.
static bool has_stray_at_sign(const char *address) {
    if (!pg_is_url(address))
        return false;
    const char *rest = strstr(address, "://") + 3;
    size_t credentials = strcspn(rest, "@/");
    if (rest[credentials] == '@')
        rest += credentials + 1;
    return rest[strcspn(rest, "@?")] == '@';
}

tarn_error *pg_check_address(const char *address) {
    g_autoptr(PQconninfoOption) parsed = PQconninfoParse(address, NULL);
    if (parsed && !has_stray_at_sign(address))
        return NULL;
    return error_hint(error_new(TARN_INVALID, "the address is not a valid PostgreSQL URL"),
                      "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE; in a password, write @ "
                      "as %%40, / as %%2F and %% as %%25");
}

// Whether the state begins with one of the words.
static bool state_is_among(const char *state, const char *words) {
    g_auto(GStrv) prefixes = g_strsplit(words, " ", -1);
    for (char **prefix = prefixes; *prefix; prefix++)
        if (g_str_has_prefix(state, *prefix))
            return true;
    return false;
}

static tarn_error *state_to_error(const char *state, const char *message) {
    // A broken connection, a conflict, a lack of resources, something busy, a stopping server.
    bool passes = !*state || state_is_among(state, "08 40 53 55006 55P03 57");
    tarn_error *e = error_new(passes ? TARN_TRANSIENT : TARN_FAILED, "PostgreSQL: %s", message);
    if (state_is_among(state, "28"))
        return error_hint(e, "check the user and the password in the connector's url");
    if (state_is_among(state, "3D"))
        return error_hint(e, "check the database's name in the connector's url");
    if (state_is_among(state, "42501"))
        return error_hint(e, "grant this to the connector's user; "
                             "docs/reference/connectors/postgres.md lists what it "
                             "needs");
    return e;
}

static char *first_line(const char *text) {
    return g_utf8_make_valid(text, (gssize)strcspn(text, "\n"));
}

static tarn_error *lost_connection(const pg_client *c) {
    g_autofree char *cause = first_line(PQerrorMessage(c->connection));
    return error_hint(error_new(TARN_TRANSIENT, "the connection to PostgreSQL was lost: %s", cause),
                      "run it again once the server can be reached");
}

static tarn_error *result_to_error(pg_client *c, const PGresult *result) {
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !message)
        return lost_connection(c);
    g_strlcpy(c->state, state, sizeof c->state);
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    return state_to_error(state, valid);
}

// While connecting, libpq tells the SQLSTATE only within a verbose message.
static tarn_error *refused_connection(const pg_client *c, bool *by_server) {
    const char *message = PQerrorMessage(c->connection);
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    g_autoptr(GRegex) pattern = g_regex_new(":  ([0-9A-Z]{5}): (.*)", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    *by_server = g_regex_match(pattern, valid, 0, &match);
    if (*by_server) {
        g_autofree char *state = g_match_info_fetch(match, 1);
        g_autofree char *cause = g_match_info_fetch(match, 2);
        return state_to_error(state, cause);
    }
    g_autofree char *cause = first_line(message);
    if (PQconnectionNeedsPassword(c->connection))
        return state_to_error("28000", cause);
    return error_hint(state_to_error("", cause),
                      "check the host and the port in the connector's url, and that the server is "
                      "running");
}

// When the next connect_timeout will have passed, on the monotonic clock.
static int64_t next_deadline_us(const pg_client *c) {
    return c->connect_timeout_us ? g_get_monotonic_time() + c->connect_timeout_us : INT64_MAX;
}

static tarn_error *await_socket(const pg_client *c, short events, int64_t deadline_us,
                                bool *is_ready) {
    struct pollfd socket = {.fd = PQsocket(c->connection), .events = events};
    if (socket.fd < 0)
        return lost_connection(c);
    for (;;) {
        TRY(job_check(c->job));
        int ready = poll(&socket, 1, JOB_POLL_MS);
        if (ready < 0 && errno != EINTR)
            return error_from_errno("waiting for PostgreSQL");
        *is_ready = ready > 0;
        if (*is_ready || g_get_monotonic_time() > deadline_us)
            return NULL;
    }
}

// libpq leaves connect_timeout to those who connect without blocking.
static int64_t read_connect_timeout_us(const pg_client *c) {
    g_autoptr(PQconninfoOption) settings = PQconninfo(c->connection);
    int64_t seconds = CONNECT_TIMEOUT_SECONDS;
    for (const PQconninfoOption *s = settings; s && s->keyword; s++)
        if (s->val && strcmp(s->keyword, "connect_timeout") == 0)
            seconds = MIN(g_ascii_strtoll(s->val, NULL, 10), INT32_MAX);
    return MAX(seconds, 0) * SECOND_US;
}

static void drop_notice(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const PGresult *notice) {
}

static tarn_error *open_client(job *j, const char *address, bool for_replication, bool *was_refused,
                               pg_client **out) {
    TRY(pg_check_address(address));
    // The address overrides what stands before it.
    const char *keys[] = {"fallback_application_name",
                          "keepalives_idle",
                          "keepalives_interval",
                          "dbname",
                          "client_encoding",
                          "replication",
                          NULL};
    const char *values[] = {
        "tarn", "60", "10", address, "UTF8", for_replication ? "database" : NULL, NULL};
    g_autoptr(pg_client) c = g_new0(pg_client, 1);
    c->job = j;
    c->is_for_replication = for_replication;
    c->connection = PQconnectStartParams(keys, values, true);
    PQsetNoticeReceiver(c->connection, drop_notice, NULL);
    PQsetErrorVerbosity(c->connection, PQERRORS_VERBOSE);
    c->connect_timeout_us = read_connect_timeout_us(c);
    int64_t deadline_us = next_deadline_us(c);
    PostgresPollingStatusType next = PGRES_POLLING_WRITING;
    while (next != PGRES_POLLING_OK) {
        if (PQstatus(c->connection) == CONNECTION_BAD)
            return refused_connection(c, was_refused);
        bool is_ready = false;
        TRY(await_socket(c, next == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline_us,
                         &is_ready));
        if (!is_ready)
            return error_hint(error_new(TARN_TRANSIENT, "PostgreSQL did not answer in time"),
                              "check the host and the port, or raise connect_timeout in the url");
        next = PQconnectPoll(c->connection);
    }
    PQsetErrorVerbosity(c->connection, PQERRORS_TERSE);
    PQsetnonblocking(c->connection, true);
    *out = g_steal_pointer(&c);
    return NULL;
}

tarn_error *pg_connect(job *j, const char *address, pg_client **out) {
    return open_client(j, address, false, &(bool){false}, out);
}

tarn_error *pg_try_connect(job *j, const char *address, bool *was_refused, pg_client **out) {
    return open_client(j, address, false, was_refused, out);
}

tarn_error *pg_connect_replication(job *j, const char *address, pg_client **out) {
    return open_client(j, address, true, &(bool){false}, out);
}

typedef struct {
    PGcancel *request;
    GAsyncQueue *done;
} cancellation;

static void *send_cancellation(void *taken) {
    g_autofree cancellation *cancel = taken;
    char ignored[256];
    PQcancel(cancel->request, ignored, sizeof ignored);
    PQfreeCancel(cancel->request);
    g_async_queue_push(cancel->done, cancel->done);
    g_async_queue_unref(cancel->done);
    return NULL;
}

// A server notices a closed connection only when it next writes to it. PQcancel() has no time
// limit, so it gets a thread, which is left behind if the server does not answer.
static void stop_statement(const pg_client *c) {
    g_autoptr(GAsyncQueue) done = g_async_queue_new();
    cancellation *cancel = g_new(cancellation, 1);
    *cancel = (cancellation){PQgetCancel(c->connection), g_async_queue_ref(done)};
    g_autoptr(GThread) sender = g_thread_new("cancel", send_cancellation, cancel);
    if (g_async_queue_timeout_pop(done, SECOND_US))
        g_thread_join(g_steal_pointer(&sender));
}

void pg_close(pg_client *c) {
    if (!c)
        return;
    // A server that streams reads from its client as it goes.
    if (PQtransactionStatus(c->connection) == PQTRANS_ACTIVE && !c->is_for_replication)
        stop_statement(c);
    PQfreemem(c->received);
    PQfinish(c->connection);
    if (c->silence.free_context)
        c->silence.free_context(c->silence.context);
    g_free(c);
}

bool pg_is_idle(const pg_client *c) {
    // An idle server speaks only to say that it is closing the connection.
    struct pollfd socket = {.fd = PQsocket(c->connection), .events = POLLIN};
    return PQtransactionStatus(c->connection) == PQTRANS_IDLE && poll(&socket, 1, 0) == 0;
}

int pg_version(const pg_client *c) {
    return PQserverVersion(c->connection);
}

bool pg_failed_with(const pg_client *c, const char *state) {
    return *c->state && g_str_has_prefix(c->state, state);
}

void pg_on_silence(pg_client *c, pg_silence_handler handler, void *context,
                   GDestroyNotify free_context) {
    c->silence.handler = handler;
    c->silence.context = context;
    c->silence.free_context = free_context;
}

static tarn_error *await_server(const pg_client *c, short events) {
    int64_t since_us = g_get_monotonic_time();
    for (int64_t count = 1;; count++) {
        bool is_ready = false;
        TRY(await_socket(c, events, next_deadline_us(c), &is_ready));
        if (is_ready)
            return NULL;
        if (c->silence.handler)
            TRY(c->silence.handler(c->silence.context, count, g_get_monotonic_time() - since_us));
    }
}

// Sends what is waiting to go, and takes in what has come.
static tarn_error *exchange(const pg_client *c) {
    int unsent = PQflush(c->connection);
    if (unsent < 0)
        return lost_connection(c);
    TRY(await_server(c, unsent ? POLLIN | POLLOUT : POLLIN));
    return PQconsumeInput(c->connection) ? NULL : lost_connection(c);
}

// Takes the results of what was sent, up to the last or the start of a COPY, which is `*out`.
static tarn_error *collect(pg_client *c, bool was_sent, PGresult **out) {
    *c->state = '\0';
    if (!was_sent)
        return lost_connection(c);
    g_autoptr(tarn_error) fault = NULL;
    g_autoptr(PGresult) last = NULL;
    while (PQresultStatus(last) != PGRES_COPY_OUT && PQresultStatus(last) != PGRES_COPY_BOTH &&
           PQresultStatus(last) != PGRES_COPY_IN) {
        while (PQisBusy(c->connection)) {
            g_autoptr(tarn_error) broke = exchange(c);
            if (broke) // A server that ends a session says why first.
                return fault ? g_steal_pointer(&fault) : g_steal_pointer(&broke);
        }
        PGresult *result = PQgetResult(c->connection);
        if (!result)
            break;
        PQclear(last);
        last = result;
        if (!fault && PQresultStatus(result) == PGRES_FATAL_ERROR)
            fault = result_to_error(c, result);
    }
    if (out && !fault)
        *out = g_steal_pointer(&last);
    return g_steal_pointer(&fault);
}

tarn_error *pg_execute(pg_client *c, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sql = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return collect(c, PQsendQuery(c->connection, sql), NULL);
}

tarn_error *pg_query(pg_client *c, const char *sql, const char *const *parameters, PGresult **out) {
    int count = parameters ? (int)g_strv_length((char **)parameters) : 0;
    return pg_query_counted(c, sql, parameters, count, out);
}

tarn_error *pg_query_counted(pg_client *c, const char *sql, const char *const *parameters,
                             int count, PGresult **out) {
    if (c->is_for_replication)
        return collect(c, PQsendQuery(c->connection, sql), out);
    return collect(c, PQsendQueryParams(c->connection, sql, count, NULL, parameters, NULL, NULL, 0),
                   out);
}

tarn_error *pg_describe(pg_client *c, const char *sql, PGresult **out) {
    TRY(collect(c, PQsendPrepare(c->connection, "", sql, 0, NULL), NULL));
    return collect(c, PQsendDescribePrepared(c->connection, ""), out);
}

tarn_error *pg_copy(pg_client *c, const char *sql, pg_copy_handler handler, void *context) {
    TRY(pg_query(c, sql, NULL, NULL));
    for (;;) {
        char *message = NULL;
        int size = PQgetCopyData(c->connection, &message, true);
        if (size == -1)
            return collect(c, true, NULL);
        if (size < 0)
            return lost_connection(c);
        tarn_error *fault = size ? handler(context, message, (size_t)size) : exchange(c);
        PQfreemem(message);
        TRY(fault);
    }
}

// libpq would buffer any amount.
static tarn_error *send_all(const pg_client *c, bool is_queued) {
    for (int unsent; is_queued && (unsent = PQflush(c->connection)) >= 0;) {
        if (!unsent)
            return NULL;
        TRY(await_server(c, POLLIN | POLLOUT));
        is_queued = PQconsumeInput(c->connection);
    }
    return lost_connection(c);
}

tarn_error *pg_copy_in(pg_client *c, const char *bytes, size_t size) {
    return send_all(c, PQputCopyData(c->connection, bytes, (int)size) > 0);
}

tarn_error *pg_copy_in_end(pg_client *c) {
    TRY(send_all(c, PQputCopyEnd(c->connection, NULL) > 0));
    return collect(c, true, NULL);
}

tarn_error *pg_start_streaming(pg_client *c, const char *command) {
    return pg_query(c, command, NULL, NULL);
}

tarn_error *pg_receive(pg_client *c, const char **message, size_t *size) {
    g_clear_pointer(&c->received, PQfreemem);
    int found = PQgetCopyData(c->connection, &c->received, true);
    if (found == -1) {
        TRY(collect(c, true, NULL));
        return error_new(TARN_TRANSIENT, "PostgreSQL has ended the stream of changes");
    }
    if (found < 0)
        return lost_connection(c);
    *message = c->received;
    *size = (size_t)found;
    return NULL;
}

tarn_error *pg_await_input(pg_client *c, int64_t limit_us, bool *has_come) {
    *has_come = true;
    if (!limit_us)
        return exchange(c);
    TRY(await_socket(c, POLLIN, g_get_monotonic_time() + limit_us, has_come));
    return !*has_come || PQconsumeInput(c->connection) ? NULL : lost_connection(c);
}

tarn_error *pg_send(pg_client *c, const void *message, size_t size) {
    bool is_sent = PQputCopyData(c->connection, message, (int)size) > 0;
    return is_sent && PQflush(c->connection) >= 0 ? NULL : lost_connection(c);
}

const char *pg_text(const PGresult *rows, int row, const char *name) {
    int index = PQfnumber(rows, name);
    g_assert(index >= 0);
    return PQgetisnull(rows, row, index) ? NULL : PQgetvalue(rows, row, index);
}

int64_t pg_int(const PGresult *rows, int row, const char *name) {
    const char *text = pg_text(rows, row, name);
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

bool pg_is_true(const PGresult *rows, int row, const char *name) {
    return g_strcmp0(pg_text(rows, row, name), "t") == 0;
}
