#include "connectors/mysql/capture/passes.h"

#include "base/clock.h"

// Later than any place, and yet earlier than a gap for all tables.
#define NEVER ((binlog_place){UINT32_MAX, UINT64_MAX - 1})

struct log_passes {
    const mysql_server *server;
    const log_settings *settings;
    const json *discovered;
    log_finder *finder;
    mysql_changes *changes;
    const json *start; // The lowest mark to read from. NULL if there is none.
    log_stream *stream;
    json *position; // What all tables have in common after the last pass.
};

log_passes *log_passes_new(const mysql_server *s, const log_settings *settings,
                           const json *discovered) {
    log_passes *p = g_new(log_passes, 1);
    *p = (log_passes){
        .server = s,
        .settings = settings,
        .discovered = discovered,
        .finder = log_finder_new(s, settings),
        .changes = mysql_changes_new(s, settings, discovered ? mark_place(discovered) : NEVER),
        .start = discovered,
        .position = json_new_object()};
    json_add(p->position, "beyond", NULL);
    return p;
}

void log_passes_free(log_passes *p) {
    if (!p)
        return;
    log_stream_close(p->stream);
    mysql_changes_free(p->changes);
    log_finder_free(p->finder);
    json_free(p->position);
    g_free(p);
}

// Each server has made the table at a time of its own.
static json *edition_of(const log_passes *p, const logged_table *t) {
    json *edition = json_new_object();
    json_add(edition, p->settings->id, json_new_string(t->edition));
    return edition;
}

static tarn_error *check_unaltered(const log_passes *p, const logged_table *t,
                                   const json *position) {
    const char *edition = json_text_at(json_get(position, "edition"), p->settings->id);
    if (json_says(position, "fingerprint", t->fingerprint) &&
        (!edition || g_strcmp0(edition, t->edition) == 0))
        return NULL;
    return error_new(TARN_CURSOR_GAP,
                     "it was altered or replaced, or what the server logs has changed");
}

static tarn_error *find_start(const log_passes *p, const logged_table *t, const json *position,
                              const json **out) {
    const json *start = NULL;
    TRY(log_finder_locate(p->finder, json_get(position, "log"), &start));
    if (json_get(position, "beyond"))
        TRY(log_finder_prove(p->finder, json_get(position, "beyond")));
    TRY(check_unaltered(p, t, position));
    *out = start;
    return NULL;
}

tarn_error *log_passes_add_table(log_passes *p, const logged_table *t, const json *position) {
    const json *start = NULL;
    g_autoptr(tarn_error) doubt = position ? find_start(p, t, position, &start) : NULL;
    if (doubt && doubt->kind != TARN_CURSOR_GAP)
        return g_steal_pointer(&doubt);
    table_backlog *part = mysql_changes_keep(p->changes, t, start ? mark_place(start) : NEVER);
    backlog_set_gap(part, doubt ? doubt->message : NULL);
    if (start && (!p->start || binlog_place_is_before(mark_place(start), mark_place(p->start))))
        p->start = start;
    return NULL;
}

static tarn_error *read_to_end(log_passes *p) {
    g_autoptr(gtid_set) executed = NULL;
    TRY(log_executed_gtids(p->server, p->settings, &executed));
    log_end end;
    TRY(log_end_find(p->server, &end));
    const binlog_progress *at = log_stream_progress(p->stream);
    if (binlog_place_is_before(end.place, at->place))
        return error_new(TARN_CURSOR_GAP, "the server's binary log was reset");
    TRY(log_stream_read_to(p->stream, end.place));
    // As after loading a dump, or on a replica that does not log what it applies.
    if (at->gtids && !p->settings->is_mariadb && !gtid_set_covers(at->gtids, executed))
        return error_new(TARN_CURSOR_GAP,
                         "the server has committed transactions that its binary log lacks");
    json_set(p->position, "log", log_stream_mark(p->stream));
    return NULL;
}

static tarn_error *read_from(log_passes *p, const json *mark) {
    g_clear_pointer(&p->stream, log_stream_close);
    TRY(log_stream_open(p->server, p->settings, mark, mysql_changes_add, p->changes, &p->stream));
    return read_to_end(p);
}

// If the server's GTIDs were turned on after the positions were taken, a new mark has them.
static tarn_error *adopt_gtids(log_passes *p) {
    const json *reached = json_get(p->position, "log");
    if (!p->settings->has_gtids || json_get(reached, "gtids"))
        return NULL;
    g_autoptr(json) mark = NULL;
    TRY(log_finder_take(p->finder, &mark));
    bool is_same_place = !binlog_place_is_before(mark_place(mark), mark_place(reached)) &&
                         !binlog_place_is_before(mark_place(reached), mark_place(mark));
    return is_same_place ? read_from(p, mark) : NULL;
}

static tarn_error *read_from_positions(log_passes *p) {
    if (p->start) {
        g_autoptr(tarn_error) error = read_from(p, p->start);
        if (!error)
            return adopt_gtids(p);
        if (error->kind != TARN_CURSOR_GAP)
            return g_steal_pointer(&error);
        mysql_changes_doubt_all(p->changes, error->message);
    }
    if (p->discovered)
        return read_from(p, p->discovered);
    json *mark = NULL;
    TRY(log_finder_take(p->finder, &mark));
    json_set(p->position, "log", mark);
    return NULL;
}

// All that was committed before this call will be in the pass.
static log_pass begin_pass(const log_passes *p) {
    return (log_pass){.changes = mysql_changes_backlog(p->changes),
                      .position = p->position,
                      .as_of_us = clock_now_us(),
                      .covers_us = g_get_monotonic_time(),
                      .retained_bytes = -1};
}

// For a follower the log has failed while it was open, and the next first pass will find out how.
static tarn_error *end_pass(const log_passes *p, log_pass pass, tarn_error *error, log_pass *out) {
    if (error && error->kind == TARN_CURSOR_GAP)
        error->kind = TARN_TRANSIENT;
    TRY_AS(error, "reading the binary log");
    pass.is_outdated = mysql_changes_outdate_discovery(p->changes);
    *out = pass;
    return NULL;
}

tarn_error *log_passes_make_first(log_passes *p, log_pass *out) {
    TRY(log_finder_settle(p->finder));
    log_pass pass = begin_pass(p);
    tarn_error *error = read_from_positions(p);
    mysql_changes_keep_from_now(p->changes);
    if (!p->discovered)
        g_clear_pointer(&p->stream, log_stream_close);
    return end_pass(p, pass, error, out);
}

tarn_error *log_passes_make_next(log_passes *p, log_pass *out) {
    log_pass pass = begin_pass(p);
    return end_pass(p, pass, read_to_end(p), out);
}

mysql_changes *log_passes_changes(const log_passes *p) {
    return p->changes;
}

log_finder *log_passes_finder(const log_passes *p) {
    return p->finder;
}

json *log_passes_position(const log_passes *p, const logged_table *t) {
    json *position = json_new_object();
    json_add(position, "log", json_copy(json_get(p->position, "log")));
    json_add(position, "fingerprint", json_new_string(t->fingerprint));
    json_add(position, "edition", edition_of(p, t));
    return position;
}
