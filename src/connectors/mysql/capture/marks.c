#include "connectors/mysql/capture/marks.h"

#include "base/clock.h"
#include "base/text.h"

#define REPLACED "the server's binary log was reset, or the server was restored or replaced"
#define PURGED "the server has purged a part of its binary log that was still to be read"
#define LONGEST_COMMIT_US MINUTE_US

struct log_finder {
    const mysql_server *server;
    const log_settings *settings;
    json *sizes;   // Of the log's files by name, oldest first. NULL until they are needed.
    json *created; // By name, for the files that have been opened.
    json *located; // By the text of a mark: the mark that it led to, or why there is none.
};

log_finder *log_finder_new(const mysql_server *s, const log_settings *settings) {
    log_finder *f = g_new(log_finder, 1);
    *f = (log_finder){s, settings, .created = json_new_object(), .located = json_new_object()};
    return f;
}

void log_finder_free(log_finder *f) {
    if (!f)
        return;
    json_free(f->sizes);
    json_free(f->created);
    json_free(f->located);
    g_free(f);
}

static tarn_error *query_gtids(const mysql_server *s, const char *sql, gtid_set **out) {
    g_autofree char *text = NULL;
    TRY(mysql_link_query_text(s->link, sql, &text));
    *out = gtid_set_parse(text ? text : "", mysql_link_is_mariadb(s->link));
    return *out ? NULL : error_new(TARN_FAILED, "the server's GTIDs are in an unknown form");
}

tarn_error *log_executed_gtids(const mysql_server *s, const log_settings *settings,
                               gtid_set **out) {
    const char *sql =
        settings->is_mariadb ? "SELECT @@global.gtid_binlog_pos" : "SELECT @@global.gtid_executed";
    return settings->has_gtids ? query_gtids(s, sql, out) : NULL;
}

static tarn_error *query_number(const log_finder *f, const char *sql, int64_t *out) {
    g_autofree char *text = NULL;
    TRY(mysql_link_query_text(f->server->link, sql, &text));
    *out = text ? g_ascii_strtoll(text, NULL, 10) : 0;
    return NULL;
}

static gtid_set *gtids_of(const log_finder *f, const json *mark) {
    return gtid_set_parse(json_text_at(mark, "gtids"), f->settings->is_mariadb);
}

static void set_gtids(json *mark, const gtid_set *gtids) {
    g_autofree char *text = gtids ? gtid_set_to_text(gtids) : NULL;
    if (text)
        json_set(mark, "gtids", json_new_string(text));
}

static tarn_error *find_created(log_finder *f, const char *file, int64_t *out) {
    if (!json_get(f->created, file)) {
        g_autoptr(json) start = json_new_object();
        json_add(start, "file", json_new_string(file));
        json_add(start, "offset", json_new_int(BINLOG_FIRST_OFFSET));
        g_autoptr(log_stream) stream = NULL;
        TRY(log_stream_open(f->server, f->settings, start, NULL, NULL, &stream));
        json_add(f->created, file, json_new_int(log_stream_progress(stream)->created));
    }
    *out = json_int(json_get(f->created, file), 0);
    return NULL;
}

static tarn_error *make_mark(log_finder *f, const char *file, uint64_t offset,
                             const gtid_set *gtids, json **out) {
    int64_t created = 0;
    TRY(find_created(f, file, &created));
    *out = json_new_object();
    json_add(*out, "server", json_new_string(f->settings->id));
    json_add(*out, "file", json_new_string(file));
    json_add(*out, "created", json_new_int(created));
    json_add(*out, "offset", json_new_int((int64_t)offset));
    set_gtids(*out, gtids);
    return NULL;
}

tarn_error *log_finder_settle(log_finder *f) {
    log_end end;
    TRY(log_end_find(f->server, &end));
    int64_t created = 0, now_us = 0;
    TRY(find_created(f, end.file, &created));
    TRY(query_number(f, "SELECT FLOOR(UNIX_TIMESTAMP(NOW(6)) * 1000000)", &now_us));
    if (now_us / SECOND_US != created)
        return NULL;
    return job_sleep(f->server->job, SECOND_US - now_us % SECOND_US);
}

// The server looks through its log for the first transaction that the GTIDs lack.
static tarn_error *locate_by_gtids(const log_finder *f, const gtid_set *gtids, json **out) {
    log_end end;
    TRY(log_end_find(f->server, &end));
    g_autoptr(json) start = json_new_object();
    set_gtids(start, gtids);
    g_autoptr(log_stream) stream = NULL;
    TRY(log_stream_open(f->server, f->settings, start, NULL, NULL, &stream));
    TRY(log_stream_find_transaction(stream, end.place));
    *out = log_stream_mark(stream);
    set_gtids(*out, gtids);
    return NULL;
}

// The end of the log and the GTIDs go together only if no commit was under way.
tarn_error *log_finder_take(log_finder *f, json **out) {
    log_end before, after;
    int64_t committing = 0;
    g_autoptr(gtid_set) gtids = NULL;
    TRY(log_end_find(f->server, &before));
    if (f->settings->has_gtids && !f->settings->is_mariadb)
        TRY(query_number(f, "SELECT LENGTH(@@global.gtid_owned)", &committing));
    TRY(log_executed_gtids(f->server, f->settings, &gtids));
    TRY(log_end_find(f->server, &after));
    if (gtids && (committing || binlog_place_is_before(before.place, after.place)))
        return locate_by_gtids(f, gtids, out);
    return make_mark(f, after.file, after.place.offset, gtids, out);
}

tarn_error *log_finder_take_beyond(log_finder *f, json **out) {
    g_autoptr(gtid_set) gtids = NULL;
    TRY(log_executed_gtids(f->server, f->settings, &gtids));
    log_end end;
    TRY(log_end_find(f->server, &end));
    return make_mark(f, end.file, end.place.offset, gtids, out);
}

static tarn_error *keep_size(void *sizes_by_name, char *const *cells,
                             G_GNUC_UNUSED const unsigned long *sizes) {
    json_add(sizes_by_name, cells[0], json_new_int(g_ascii_strtoll(cells[1], NULL, 10)));
    return NULL;
}

static tarn_error *list_files(log_finder *f) {
    g_autoptr(json) sizes = json_new_object();
    TRY(mysql_link_query(f->server->link, "SHOW BINARY LOGS",
                         &(mysql_receiver){.row = keep_size, .context = sizes}));
    json_free(f->sizes);
    f->sizes = g_steal_pointer(&sizes);
    return NULL;
}

static bool is_listed(const log_finder *f, const json *mark) {
    const char *file = json_text_at(mark, "file");
    return file && json_int(json_get(f->sizes, file), -1) >= (int64_t)mark_place(mark).offset;
}

static tarn_error *has_place(log_finder *f, const json *mark, bool *out) {
    if (!is_listed(f, mark))
        TRY(list_files(f));
    if (!is_listed(f, mark))
        return NULL;
    int64_t created = 0;
    TRY(find_created(f, json_text_at(mark, "file"), &created));
    *out = created == json_int(json_get(mark, "created"), -1);
    return NULL;
}

static bool is_own(const log_finder *f, const json *mark) {
    return json_says(mark, "server", f->settings->id);
}

static bool is_purged(const log_finder *f, const json *mark) {
    return json_count(f->sizes) > 0 &&
           mark_place(mark).file < binlog_place_in(json_key_at(f->sizes, 0), 0).file;
}

tarn_error *log_finder_prove(log_finder *f, const json *mark) {
    bool is_there = false;
    if (is_own(f, mark))
        TRY(has_place(f, mark, &is_there));
    if (is_there)
        return NULL;
    if (is_own(f, mark) && !is_purged(f, mark))
        return error_new(TARN_CURSOR_GAP, REPLACED);
    g_autoptr(gtid_set) executed = NULL, gtids = gtids_of(f, mark);
    TRY(log_executed_gtids(f->server, f->settings, &executed));
    if (gtid_set_covers(executed, gtids))
        return NULL;
    return error_new(TARN_CURSOR_GAP, "%s", is_own(f, mark) && !gtids ? PURGED : REPLACED);
}

// Nothing is lost if no transaction came between the mark and the oldest file that is left.
static tarn_error *locate_after_purge(log_finder *f, const gtid_set *gtids, json **out) {
    const char *oldest = json_key_at(f->sizes, 0);
    g_autofree char *hex = text_hex(oldest, strlen(oldest));
    g_autofree char *sql = f->settings->is_mariadb
                               ? g_strdup_printf("SELECT BINLOG_GTID_POS(X'%s', 4)", hex)
                               : g_strdup("SELECT @@global.gtid_purged");
    g_autoptr(gtid_set) purged = NULL;
    TRY(query_gtids(f->server, sql, &purged));
    if (!gtid_set_covers(purged, gtids) || !gtid_set_covers(gtids, purged))
        return error_new(TARN_CURSOR_GAP, PURGED);
    return make_mark(f, oldest, BINLOG_FIRST_OFFSET, gtids, out);
}

static tarn_error *locate(log_finder *f, const json *mark, json **out) {
    TRY(log_finder_prove(f, mark));
    g_autoptr(gtid_set) gtids = gtids_of(f, mark);
    if (!is_own(f, mark))
        return locate_by_gtids(f, gtids, out);
    if (is_purged(f, mark))
        return locate_after_purge(f, gtids, out);
    *out = json_copy(mark);
    return NULL;
}

tarn_error *log_finder_locate(log_finder *f, const json *mark, const json **out) {
    if (!mark)
        return error_new(TARN_CURSOR_GAP, "its position names no place in the binary log");
    g_autofree char *key = json_to_text(mark);
    if (!json_get(f->located, key)) {
        json *found = NULL;
        g_autoptr(tarn_error) error = locate(f, mark, &found);
        if (error && error->kind != TARN_CURSOR_GAP)
            return g_steal_pointer(&error);
        json_add(f->located, key, error ? json_new_string(error->message) : found);
    }
    *out = json_get(f->located, key);
    return json_text(*out) ? error_new(TARN_CURSOR_GAP, "%s", json_text(*out)) : NULL;
}

static tarn_error *keep_snapshot(void *context, char *const *cells,
                                 G_GNUC_UNUSED const unsigned long *sizes) {
    binlog_place *place = context;
    if (g_str_has_suffix(cells[0], "file"))
        place->file = binlog_place_in(cells[1], 0).file;
    else
        place->offset = g_ascii_strtoull(cells[1], NULL, 10);
    return NULL;
}

static tarn_error *is_visible_by_snapshot(const log_finder *f, const json *mark, bool *out) {
    binlog_place committed = {0};
    TRY(mysql_link_query(f->server->link, "SHOW STATUS LIKE 'Binlog_snapshot_%'",
                         &(mysql_receiver){.row = keep_snapshot, .context = &committed}));
    *out = !binlog_place_is_before(committed, mark_place(mark));
    return NULL;
}

static tarn_error *is_visible_by_gtids(const log_finder *f, const json *mark, bool *out) {
    g_autoptr(gtid_set) executed = NULL, gtids = gtids_of(f, mark);
    TRY(log_executed_gtids(f->server, f->settings, &executed));
    *out = gtid_set_covers(executed, gtids);
    return NULL;
}

// Transactions are committed in the log's order. So those that are under way are all after the mark
// if they are no more than the log had there before they were counted.
static tarn_error *is_visible_by_count(const log_finder *f, const json *mark, log_stream **after,
                                       bool *out) {
    int64_t committing = 0;
    TRY(query_number(f, "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'",
                     &committing));
    *out = committing <= (*after ? log_stream_progress(*after)->transactions : 0);
    if (*out)
        return NULL;
    if (!*after)
        TRY(log_stream_open(f->server, f->settings, mark, NULL, NULL, after));
    log_end end;
    TRY(log_end_find(f->server, &end));
    return log_stream_read_to(*after, end.place);
}

tarn_error *log_finder_await_visible(log_finder *f, const json *mark) {
    g_autoptr(log_stream) after = NULL;
    int64_t start_us = g_get_monotonic_time();
    for (int tries = 0; g_get_monotonic_time() - start_us < LONGEST_COMMIT_US; tries++) {
        bool is_visible = false;
        if (f->settings->is_mariadb)
            TRY(is_visible_by_snapshot(f, mark, &is_visible));
        else if (f->settings->has_gtids && json_get(mark, "gtids"))
            TRY(is_visible_by_gtids(f, mark, &is_visible));
        else
            TRY(is_visible_by_count(f, mark, &after, &is_visible));
        if (is_visible)
            return NULL;
        TRY(job_sleep(f->server->job, clock_backoff_us(MILLISECOND_US, SECOND_US / 4, tries)));
    }
    return error_hint(error_new(TARN_TRANSIENT, "the server has logged a transaction a minute ago "
                                                "that it has still not committed"),
                      "see whether it waits for a semisynchronous replica");
}
