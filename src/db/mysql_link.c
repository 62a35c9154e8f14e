// The library's calls are used in their non-blocking form: `_start`, then `_cont` whenever the
// socket is ready, until it asks for nothing more.
#include "db/mysql_link.h"

#include <errmsg.h>
#include <glib-unix.h>
#include <mysqld_error.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "db/mysql_errors.h"
#include "db/mysql_tls.h"

// The server's defaults could end a long read, cut a result or a value short, pad a value, or hold
// a snapshot from one read to the next. It waits long for us to take rows and to send the next
// statement, as the lake may be slower than it is. The padding mode gives way to one that no read
// heeds, since '' may be null. Each server skips the other's comment.
static const char *const session_settings[] = {
    ("SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, sql_auto_is_null = 0, "
     "sql_select_limit = 18446744073709551615, sql_big_selects = 1, "
     "group_concat_max_len = 1073741824, net_write_timeout = 3600, wait_timeout = 28800, "
     "sql_mode = REPLACE(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', 'NO_DIR_IN_CREATE') "
     "/*!50708 , max_execution_time = 0 */ /*M!100102 , max_statement_time = 0 */"),
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
};

#define CUT_PATTERN "unexpected eof|reset by peer|Broken pipe|Success \\(0\\)"
#define KILL_TIMEOUT_US (2 * SECOND_US)

struct mysql_link {
    job *job; // NULL for one that goes on after a cancellation.
    const mysql_url *url;
    MYSQL *handle;            // NULL while there is no connection.
    tarn_error *interruption; // Why we broke off the call that is under way.
    bool was_interrupted;     // The server may still be at work on the statement.
    bool is_mariadb;
    unsigned long version;
    struct st_mariadb_methods packet_methods; // See read_packet().
    unsigned long packet_size;
};

// The library starts by making the whole process ignore SIGPIPE, which is not ours to decide.
static void *start_library(G_GNUC_UNUSED void *nothing) {
    struct sigaction before;
    sigaction(SIGPIPE, NULL, &before);
    mysql_library_init(0, NULL, NULL);
    sigaction(SIGPIPE, &before, NULL);
    return NULL;
}

// Under TLS a write to a closed socket raises that signal. While this lasts, the thread holds it
// back, and then drops it.
typedef struct {
    sigset_t broken_pipe, before;
} pipe_guard;

static pipe_guard pipe_guard_begin(void) {
    pipe_guard guard;
    sigemptyset(&guard.broken_pipe);
    sigaddset(&guard.broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &guard.broken_pipe, &guard.before);
    return guard;
}

static void pipe_guard_end(pipe_guard *guard) {
    if (!sigismember(&guard->before, SIGPIPE))
        sigtimedwait(&guard->broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &guard->before, NULL);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pipe_guard, pipe_guard_end)

static void cut_socket(mysql_link *link) {
    shutdown(mysql_get_socket(link->handle), SHUT_RDWR);
}

static tarn_error *wait_for_socket(const mysql_link *link, int wanted, int64_t timeout_us) {
    struct pollfd socket = {.fd = mysql_get_socket(link->handle),
                            .events = (short)((wanted & MYSQL_WAIT_READ ? POLLIN : 0) |
                                              (wanted & MYSQL_WAIT_WRITE ? POLLOUT : 0))};
    int64_t start_us = g_get_monotonic_time();
    do {
        TRY(link->job ? job_check(link->job) : NULL);
        if (poll(&socket, 1, JOB_POLL_MS) > 0)
            return NULL;
    } while (!timeout_us || g_get_monotonic_time() - start_us < timeout_us);
    return error_hint(error_new(TARN_TRANSIENT, "the server was silent for %" G_GINT64_FORMAT " s",
                                timeout_us / SECOND_US),
                      "if it is only slow, raise connect-timeout or read-timeout in the URL");
}

// What to tell a `_cont` function. A call cannot be left half done, so one that is interrupted is
// made to fail.
static int await(mysql_link *link, int wanted, int64_t timeout_us) {
    if (!link->interruption)
        link->interruption = wait_for_socket(link, wanted, timeout_us);
    if (!link->interruption)
        return wanted & (MYSQL_WAIT_READ | MYSQL_WAIT_WRITE);
    link->was_interrupted = true;
    cut_socket(link);
    return MYSQL_WAIT_TIMEOUT;
}

static tarn_error *take_error(mysql_link *link, bool is_connected) {
    if (link->interruption)
        return g_steal_pointer(&link->interruption);
    unsigned code = mysql_errno(link->handle);
    // This is how a connection under TLS says that it was cut. In the handshake only the words
    // tell.
    if (code == CR_SSL_CONNECTION_ERROR &&
        (is_connected || g_regex_match_simple(CUT_PATTERN, mysql_error(link->handle), 0, 0)))
        code = CR_SERVER_LOST;
    return mysql_error_from(code, mysql_error(link->handle));
}

static void disconnect(mysql_link *link) {
    g_clear_pointer(&link->handle, mysql_close);
    link->was_interrupted = false;
}

static MYSQL *new_handle(const mysql_url *url) {
    MYSQL *handle = mysql_init(NULL);
    if (!handle)
        g_error("out of memory");
    unsigned sends_files = 0;
    unsigned protocol = url->socket ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
    // The TLS handshake blocks, and only this bounds it.
    unsigned timeout_seconds = (unsigned)(url->connect_timeout_us / SECOND_US);
    mysql_options(handle, MYSQL_OPT_NONBLOCK, NULL);
    mysql_options(handle, MYSQL_OPT_LOCAL_INFILE, &sends_files);
    mysql_options(handle, MYSQL_OPT_PROTOCOL, &protocol);
    mysql_options(handle, MYSQL_OPT_CONNECT_TIMEOUT, &timeout_seconds);
    mysql_options(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_options4(handle, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "tarn");
    mysql_tls_configure(handle, url);
    return handle;
}

// A host that has vanished is noticed in two minutes, and not only at the read timeout. A Unix
// socket refuses these options, and has no need of them.
static void probe_idle_peer(int socket) {
    enum {
        IDLE_SECONDS = 60,
        PAUSE_SECONDS = 10,
        PROBES = 6
    };
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){IDLE_SECONDS}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){PAUSE_SECONDS}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPCNT, &(int){PROBES}, sizeof(int));
}

// The library's first wait is for TCP to connect. Waiting on for the greeting lets us see it first.
static int await_sign_in(mysql_link *link, int wanted) {
    int64_t timeout_us = link->url->connect_timeout_us;
    if (!link->interruption && !link->handle->server_capabilities) {
        link->interruption = wait_for_socket(link, MYSQL_WAIT_READ, timeout_us);
        if (!link->interruption)
            link->interruption = mysql_tls_heed_greeting(link->handle, link->url);
    }
    return await(link, wanted, timeout_us);
}

static tarn_error *sign_in(mysql_link *link) {
    const mysql_url *url = link->url;
    link->handle = new_handle(url);
    MYSQL *connected = NULL;
    // For a NULL password the library would look in the environment.
    int wanted = mysql_real_connect_start(
        &connected, link->handle, url->socket ? "localhost" : url->host, url->user,
        url->password ? url->password : "", url->database, (unsigned)url->port, url->socket, 0);
    while (wanted)
        wanted = mysql_real_connect_cont(&connected, link->handle, await_sign_in(link, wanted));
    if (!connected || link->interruption)
        return take_error(link, false);
    TRY(mysql_tls_check(link->handle, url));
    link->is_mariadb = mariadb_connection(link->handle);
    link->version = mysql_get_server_version(link->handle);
    probe_idle_peer(mysql_get_socket(link->handle));
    // The library leaves the socket blocking, and under TLS would then never come back to us.
    if (!g_unix_set_fd_nonblocking(mysql_get_socket(link->handle), TRUE, NULL))
        return error_from_errno("cannot set up the socket");
    return NULL;
}

static tarn_error *send_statement(mysql_link *link, const char *sql) {
    int failed = 0;
    int wanted = mysql_real_query_start(&failed, link->handle, sql, strlen(sql));
    while (wanted)
        wanted = mysql_real_query_cont(&failed, link->handle,
                                       await(link, wanted, link->url->read_timeout_us));
    return failed || link->interruption ? take_error(link, true) : NULL;
}

static tarn_error *start_session(mysql_link *link) {
    TRY_AS(sign_in(link), "cannot connect to the database");
    for (size_t i = 0; i < G_N_ELEMENTS(session_settings); i++)
        TRY(send_statement(link, session_settings[i]));
    return NULL;
}

static tarn_error *connect_once(mysql_link *link) {
    tarn_error *error = link->handle ? NULL : start_session(link);
    if (error)
        disconnect(link);
    return error;
}

// The server notices a closed socket only when it has rows to send.
static void stop_statement(const mysql_link *link) {
    mysql_url url = *link->url;
    url.connect_timeout_us = url.read_timeout_us = KILL_TIMEOUT_US;
    mysql_link other = {.url = &url};
    g_autofree char *sql = g_strdup_printf("KILL %lu", mysql_thread_id(link->handle));
    g_autoptr(tarn_error) unreachable = sign_in(&other);
    if (!unreachable)
        error_free(send_statement(&other, sql));
    disconnect(&other);
}

static tarn_error *receive(mysql_link *link, MYSQL_RES *result, const mysql_receiver *receiver) {
    if (receiver->columns)
        TRY(receiver->columns(receiver->context, mysql_fetch_fields(result),
                              mysql_num_fields(result)));
    for (;;) {
        MYSQL_ROW cells = NULL;
        int wanted = mysql_fetch_row_start(&cells, result);
        while (wanted)
            wanted = mysql_fetch_row_cont(&cells, result,
                                          await(link, wanted, link->url->read_timeout_us));
        // A result that broke off ends like a whole one, but for the error number.
        if (link->interruption || (!cells && mysql_errno(link->handle)))
            return take_error(link, true);
        if (!cells)
            return NULL;
        if (receiver->row)
            TRY(receiver->row(receiver->context, cells, mysql_fetch_lengths(result)));
    }
}

static tarn_error *run_statement(mysql_link *link, const char *sql,
                                 const mysql_receiver *receiver) {
    TRY(send_statement(link, sql));
    MYSQL_RES *result = mysql_use_result(link->handle);
    if (!result)
        return mysql_errno(link->handle) ? take_error(link, true) : NULL;
    tarn_error *error = receive(link, result, receiver);
    if (error)
        cut_socket(link); // Else freeing the result would read all the rest of it.
    mysql_free_result(result);
    return error;
}

tarn_error *mysql_link_query(mysql_link *link, const char *sql, const mysql_receiver *receiver) {
    G_GNUC_UNUSED g_auto(pipe_guard) guard = pipe_guard_begin();
    TRY(connect_once(link));
    tarn_error *error = run_statement(link, sql, receiver);
    if (!error)
        return NULL;
    if (link->was_interrupted)
        stop_statement(link);
    disconnect(link);
    return error;
}

// The library has no call that reads a bare packet without blocking. But the one that reads a
// result goes through the handle's table of methods, where this takes that method's place.
static int read_packet(MYSQL *handle) {
    mysql_link *link =
        (mysql_link *)((char *)handle->methods - offsetof(mysql_link, packet_methods));
    link->packet_size = mysql_net_read_packet(handle);
    return link->packet_size == packet_error;
}

tarn_error *mysql_link_start_stream(mysql_link *link, uint8_t command, const GString *arguments) {
    G_GNUC_UNUSED g_auto(pipe_guard) guard = pipe_guard_begin();
    MYSQL *handle = link->handle;
    if (handle->methods->db_command(handle, command, arguments->str, arguments->len, true, NULL))
        return take_error(link, true);
    link->packet_methods = *handle->methods;
    link->packet_methods.db_read_query_result = read_packet;
    handle->methods = &link->packet_methods;
    return NULL;
}

bool mysql_link_has_input(const mysql_link *link) {
    return poll(&(struct pollfd){.fd = mysql_get_socket(link->handle), .events = POLLIN}, 1, 0) > 0;
}

tarn_error *mysql_link_read_stream(mysql_link *link, mysql_packet_handler handler, void *context) {
    G_GNUC_UNUSED g_auto(pipe_guard) guard = pipe_guard_begin();
    for (bool is_enough = false; !is_enough;) {
        my_bool failed = false;
        int wanted = mysql_read_query_result_start(&failed, link->handle);
        while (wanted)
            wanted = mysql_read_query_result_cont(&failed, link->handle,
                                                  await(link, wanted, link->url->read_timeout_us));
        if (failed || link->interruption)
            return take_error(link, true);
        const char *packet = (const char *)link->handle->net.read_pos;
        if (link->packet_size == 0 || packet[0] != 0)
            return error_new(TARN_TRANSIENT, "the server has ended the stream");
        TRY(handler(context, packet + 1, link->packet_size - 1, &is_enough));
    }
    return NULL;
}

typedef struct {
    size_t column_count;
    char *text;
} last_cell;

static tarn_error *count_columns(void *context, G_GNUC_UNUSED const MYSQL_FIELD *fields,
                                 size_t count) {
    ((last_cell *)context)->column_count = count;
    return NULL;
}

static tarn_error *keep_last_cell(void *context, char *const *cells,
                                  G_GNUC_UNUSED const unsigned long *sizes) {
    last_cell *last = context;
    g_free(last->text);
    last->text = g_strdup(cells[last->column_count - 1]);
    return NULL;
}

tarn_error *mysql_link_query_text(mysql_link *link, const char *sql, char **out) {
    last_cell last = {0};
    tarn_error *error =
        mysql_link_query(link, sql, &(mysql_receiver){count_columns, keep_last_cell, &last});
    g_autofree char *text = last.text;
    TRY(error);
    *out = g_steal_pointer(&text);
    return NULL;
}

static tarn_error *refuse_cut(G_GNUC_UNUSED void *context, char *const *cells,
                              G_GNUC_UNUSED const unsigned long *sizes) {
    enum {
        ROWS_EXAMINED_EXCEEDED = 1931
    }; // MariaDB's versions name it differently.
    int64_t code = g_ascii_strtoll(cells[1], NULL, 10);
    if (code != ER_CUT_VALUE_GROUP_CONCAT && code != ER_WARN_ALLOWED_PACKET_OVERFLOWED &&
        code != ROWS_EXAMINED_EXCEEDED)
        return NULL;
    g_autofree char *words = g_utf8_make_valid(cells[2], -1);
    return error_hint(error_new(TARN_FAILED, "the server cut the result short: %s", words),
                      "raise that limit, or ask for less");
}

tarn_error *mysql_link_check_whole(mysql_link *link) {
    if (mysql_warning_count(link->handle) == 0)
        return NULL;
    return mysql_link_query(link, "SHOW WARNINGS", &(mysql_receiver){.row = refuse_cut});
}

int64_t mysql_link_affected_rows(const mysql_link *link) {
    return (int64_t)mysql_affected_rows(link->handle);
}

bool mysql_link_is_mariadb(const mysql_link *link) {
    return link->is_mariadb;
}

unsigned long mysql_link_version(const mysql_link *link) {
    return link->version;
}

tarn_error *mysql_link_open(job *j, const mysql_url *url, mysql_link **out) {
    static GOnce started = G_ONCE_INIT;
    g_once(&started, start_library, NULL);
    G_GNUC_UNUSED g_auto(pipe_guard) guard = pipe_guard_begin();
    mysql_link link = {.job = j, .url = url};
    TRY(connect_once(&link));
    *out = g_memdup2(&link, sizeof link);
    return NULL;
}

void mysql_link_close(mysql_link *link) {
    if (!link)
        return;
    G_GNUC_UNUSED g_auto(pipe_guard) guard = pipe_guard_begin();
    disconnect(link);
    g_free(link);
}
