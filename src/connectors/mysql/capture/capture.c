#include "connectors/mysql/capture/capture.h"

#include "connectors/database/database.h"
#include "connectors/mysql/capture/passes.h"
#include "db/mysql_errors.h"

struct mysql_capture {
    mysql_server *server;
    arena *memory;
    log_settings settings;
    log_catalog *catalog;
    GHashTable *tables; // From a plan that follows the log to its logged_table.
    tarn_error *fault;  // Of a review.
    json *discovered;   // For a follower: see log_passes_new().
    source_session *session;
    log_passes *passes;
};
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mysql_capture, mysql_capture_free)

// The server judges the account before it looks for the file.
static tarn_error *check_may_stream(const mysql_capture *c) {
    g_autoptr(json) start = json_new_object();
    json_add(start, "file", json_new_string(""));
    json_add(start, "offset", json_new_int(BINLOG_FIRST_OFFSET));
    g_autoptr(log_stream) stream = NULL;
    g_autoptr(tarn_error) error =
        log_stream_open(c->server, &c->settings, start, NULL, NULL, &stream);
    if (mysql_error_is_denial(error))
        return log_right_missing(c->server, "REPLICATION SLAVE");
    return error && error->kind != TARN_CURSOR_GAP ? g_steal_pointer(&error) : NULL;
}

tarn_error *mysql_capture_check_rights(const mysql_capture *c) {
    tarn_error *faults = c->settings.faults ? error_copy(c->settings.faults) : NULL;
    error_add(&faults, check_may_stream(c));
    return faults;
}

// Takes the error.
static tarn_error *explain_denial(const mysql_capture *c, tarn_error *error) {
    tarn_error *faults = mysql_error_is_denial(error) ? mysql_capture_check_rights(c) : NULL;
    if (faults)
        error_free(error);
    return faults ? faults : error;
}

static tarn_error *mark_discovery(mysql_capture *c) {
    g_autoptr(log_finder) finder = log_finder_new(c->server, &c->settings);
    TRY(log_finder_settle(finder));
    return log_finder_take(finder, &c->discovered);
}

tarn_error *mysql_capture_open(mysql_server *s, const source_request *request, arena *memory,
                               mysql_capture **out) {
    g_autoptr(tarn_error) checked_before = NULL;
    if (!options_boolean(request->definition, "cdc", false, &checked_before))
        return NULL;
    g_autoptr(mysql_capture) c = g_new(mysql_capture, 1);
    *c = (mysql_capture){.server = s, .memory = memory, .tables = g_hash_table_new(NULL, NULL)};
    c->catalog = log_catalog_new(s, &c->settings, memory);
    TRY(log_settings_read(s, &c->settings));
    if (request->is_followed && !c->settings.faults)
        TRY(explain_denial(c, mark_discovery(c)));
    *out = g_steal_pointer(&c);
    return NULL;
}

void mysql_capture_free(mysql_capture *c) {
    if (!c)
        return;
    log_passes_free(c->passes);
    log_catalog_free(c->catalog);
    g_hash_table_unref(c->tables);
    error_free(c->settings.faults);
    error_free(c->fault);
    json_free(c->discovered);
    g_free(c);
}

static const char *database_of(const mysql_capture *c) {
    return c->server->url.database ? c->server->url.database : "";
}

// Only MySQL's ids are unique. MariaDB must find the very transaction in its log.
tarn_error *mysql_capture_has_taken_over(const mysql_capture *c, const json *memory, bool *out) {
    const json *mark = json_get(memory, "log"), *found = NULL;
    if (!json_says(memory, "database", database_of(c)))
        return NULL;
    if (c->settings.faults)
        return mysql_capture_check_rights(c);
    if (json_says(mark, "server", c->settings.id)) {
        *out = !c->settings.is_mariadb; // In an earlier run.
        return NULL;
    }
    g_autoptr(log_finder) finder = log_finder_new(c->server, &c->settings);
    g_autoptr(tarn_error) error = c->settings.is_mariadb ? log_finder_locate(finder, mark, &found)
                                                         : log_finder_prove(finder, mark);
    *out = !error && json_text_size(json_get(mark, "gtids")) > 0;
    return error && error->kind != TARN_CURSOR_GAP ? g_steal_pointer(&error) : NULL;
}

static void remember_pass(const mysql_capture *c) {
    json_set(c->session->memory, "database", json_new_string(database_of(c)));
    json_set(c->session->memory, "log", json_copy(json_get(c->session->pass.position, "log")));
}

void mysql_capture_review(mysql_capture *c, table_plan *plan) {
    logged_table *t = NULL;
    if (!c->fault)
        c->fault = log_catalog_study(c->catalog, plan, &t);
    if (c->fault)
        return;
    if (t->obstacle) {
        plan->follows = plan->cursor ? READ_CURSOR : READ_COMPLETE;
        plan->note = arena_printf(c->memory, "no change capture: %s", t->obstacle);
        return;
    }
    // The position holds the edition instead, so that it is not void on another server.
    t->edition = g_steal_pointer(&((source_table *)plan->table)->edition);
    g_hash_table_insert(c->tables, plan, t);
}

static const logged_table *table_of(const mysql_capture *c, const table_plan *plan) {
    return g_hash_table_lookup(c->tables, plan);
}

static tarn_error *make_first_pass(mysql_capture *c) {
    c->passes = log_passes_new(c->server, &c->settings, c->discovered);
    for (size_t i = 0; i < c->session->plan_count; i++) {
        const table_plan *plan = c->session->plans[i];
        if (plan->is_due && (c->discovered ? plan->follows : plan->method) == READ_LOG)
            TRY(log_passes_add_table(c->passes, table_of(c, plan), plan->position));
    }
    return log_passes_make_first(c->passes, &c->session->pass);
}

tarn_error *mysql_capture_begin(mysql_capture *c, source_session *session) {
    c->session = session;
    if (c->settings.faults)
        return mysql_capture_check_rights(c);
    TRY(c->fault ? error_copy(c->fault) : explain_denial(c, make_first_pass(c)));
    remember_pass(c);
    return NULL;
}

tarn_error *mysql_capture_next_pass(mysql_capture *c) {
    TRY(log_passes_make_next(c->passes, &c->session->pass));
    remember_pass(c);
    return NULL;
}

json *mysql_capture_position(const mysql_capture *c, const table_plan *plan) {
    return log_passes_position(c->passes, table_of(c, plan));
}

static tarn_error *replay(const log_passes *passes, const logged_table *t,
                          table_read_request *request, batch_sink *sink) {
    request->coverage = SAW_PART;
    request->next_position = log_passes_position(passes, t);
    return mysql_changes_replay(log_passes_changes(passes), request->plan, sink);
}

tarn_error *mysql_capture_read(mysql_capture *c, table_read_request *request, batch_sink *sink) {
    const logged_table *t = table_of(c, request->plan);
    if (backlog_find(c->session->pass.changes, request->plan))
        return replay(c->passes, t, request, sink);
    // A long first read catches up with what has happened since it began.
    g_autoptr(log_passes) own = log_passes_new(c->server, &c->settings, NULL);
    TRY(log_passes_add_table(own, t, request->position));
    TRY(log_passes_make_first(own, &(log_pass){0}));
    return replay(own, t, request, sink);
}

// Reads a chunk, or else all rows. Each chunk leaves a mark beyond what it saw, since only the
// first one's position is kept.
static tarn_error *select_rows(void *database, log_finder *finder, table_read_request *request,
                               batch_sink *sink) {
    const json *resume = request->resume;
    if (resume)
        TRY(log_finder_prove(finder, json_get(resume, "beyond")));
    request->resume = json_get(resume, "key");
    tarn_error *error = database_read_table(database, request, sink);
    request->resume = resume;
    if (error || !request->next_chunk)
        return error;
    json *key = request->next_chunk, *beyond = NULL;
    request->next_chunk = json_new_object();
    json_add(request->next_chunk, "key", key);
    TRY(log_finder_take_beyond(finder, &beyond));
    json_add(request->next_chunk, "beyond", beyond);
    return NULL;
}

static tarn_error *read_rows(void *database, log_finder *finder, table_read_request *request,
                             batch_sink *sink) {
    if (request->resume)
        return select_rows(database, finder, request, sink);
    const json *start = json_get(request->next_position, "log");
    TRY(log_finder_await_visible(finder, start));
    TRY(select_rows(database, finder, request, sink));
    g_autoptr(json) beyond = NULL;
    TRY(log_finder_take_beyond(finder, &beyond));
    if (!json_equal(beyond, start))
        json_set(request->next_position, "beyond", g_steal_pointer(&beyond));
    return NULL;
}

tarn_error *mysql_capture_read_completely(void *database, table_read_request *request,
                                          batch_sink *sink) {
    mysql_server *s = database_connection(database);
    if (!request->plan->start) {
        request->next_position = mysql_capture_position(s->capture, request->plan);
        return read_rows(database, log_passes_finder(s->capture->passes), request, sink);
    }
    request->next_position = json_copy(request->plan->start);
    log_settings settings;
    TRY(log_settings_read(s, &settings));
    TRY(settings.faults);
    g_autoptr(log_finder) finder = log_finder_new(s, &settings);
    return read_rows(database, finder, request, sink);
}
