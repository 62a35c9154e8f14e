#include "connectors/mysql/capture/stream.h"

#include "base/clock.h"

// The server says four times a second that it has nothing to send. The first event has no checksum,
// and the others have what their file has. MariaDB is told that its GTID events are understood.
#define SESSION_SQL                                                                                \
    "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "                     \
    "@master_heartbeat_period = 250000000, @source_heartbeat_period = 250000000, "                 \
    "@mariadb_slave_capability = 4, @slave_uuid = UUID(), @replica_uuid = @slave_uuid"

#define LONGEST_SILENCE_US (2 * MINUTE_US)
#define LONGEST_STANDSTILL_US (20 * SECOND_US)

enum {
    COMMAND_DUMP = 18,
    COMMAND_DUMP_BY_GTID = 30,
    THROUGH_GTIDS = 4,
    EVENTS_BETWEEN_CHECKS = 1024
};

struct log_stream {
    job *job;
    const log_settings *settings;
    mysql_url url;
    mysql_link *link;
    binlog_reader *reader;
    const binlog_progress *at;

    binlog_place end;
    bool stops_at_transaction;
    int64_t idle_since_us; // 0 unless the last event was a heartbeat.
    unsigned events;
};

binlog_place mark_place(const json *mark) {
    return binlog_place_in(json_text_at(mark, "file"),
                           (uint64_t)json_int(json_get(mark, "offset"), 0));
}

// The server drops an earlier connection that gave the same id. People choose low ones.
static uint32_t choose_replica_id(void) {
    return g_random_int() | UINT32_C(1) << 31;
}

static tarn_error *ask_from_file(mysql_link *link, const char *file, uint64_t offset) {
    g_autoptr(GString) request = g_string_new(NULL);
    // A file may outgrow the four bytes. What it then sends again, every table has already.
    append_little(request, offset <= UINT32_MAX ? offset : BINLOG_FIRST_OFFSET, 4);
    append_little(request, 0, 2); // Flags.
    append_little(request, choose_replica_id(), 4);
    return mysql_link_start_stream(link, COMMAND_DUMP, g_string_append(request, file));
}

static tarn_error *ask_mariadb_after(mysql_link *link, const gtid_set *gtids) {
    g_autofree char *text = gtid_set_to_text(gtids);
    // An empty literal may be null.
    g_autofree char *sql = g_strdup_printf("SET @slave_connect_state = TRIM(' %s')", text);
    TRY(mysql_link_query(link, sql, &(mysql_receiver){0}));
    return ask_from_file(link, "", BINLOG_FIRST_OFFSET);
}

static tarn_error *ask_mysql_after(mysql_link *link, const gtid_set *gtids) {
    g_autoptr(GString) request = g_string_new(NULL), encoded = g_string_new(NULL);
    gtid_set_encode(gtids, encoded);
    append_little(request, THROUGH_GTIDS, 2);
    append_little(request, choose_replica_id(), 4);
    append_little(request, 0, 4); // The size of a file's name.
    append_little(request, BINLOG_FIRST_OFFSET, 8);
    append_little(request, encoded->len, 4);
    g_string_append_len(request, encoded->str, (gssize)encoded->len);
    return mysql_link_start_stream(link, COMMAND_DUMP_BY_GTID, request);
}

static tarn_error *ask(const log_stream *s, const json *mark) {
    TRY(mysql_link_query(s->link, SESSION_SQL, &(mysql_receiver){0}));
    if (json_get(mark, "file"))
        return ask_from_file(s->link, json_text_at(mark, "file"), mark_place(mark).offset);
    if (!s->at->gtids)
        return error_new(TARN_CURSOR_GAP, "the server has no GTIDs to find its position by");
    return (s->settings->is_mariadb ? ask_mariadb_after : ask_mysql_after)(s->link, s->at->gtids);
}

static bool has_arrived(const log_stream *s) {
    if (s->at->is_in_transaction)
        return s->stops_at_transaction;
    return s->at->file && !binlog_place_is_before(s->at->place, s->end);
}

// A log that was reset while it was being sent never reaches the end that is waited for.
static tarn_error *check_standstill(log_stream *s) {
    if (!s->idle_since_us)
        s->idle_since_us = g_get_monotonic_time();
    if (g_get_monotonic_time() - s->idle_since_us < LONGEST_STANDSTILL_US)
        return NULL;
    return error_new(TARN_TRANSIENT, "the server does not send the rest of its binary log");
}

static tarn_error *take_event(void *self, const char *event, size_t size, bool *is_enough) {
    log_stream *s = self;
    binlog_place before = s->at->place;
    TRY(binlog_reader_add(s->reader, (binlog_bytes){event, size}));
    *is_enough = has_arrived(s) && !(s->at->is_idle && mysql_link_has_input(s->link));
    if (s->at->is_idle && !binlog_place_is_before(before, s->at->place))
        return check_standstill(s);
    s->idle_since_us = 0;
    return ++s->events % EVENTS_BETWEEN_CHECKS ? NULL : job_check(s->job);
}

tarn_error *log_stream_open(const mysql_server *server, const log_settings *settings,
                            const json *mark, binlog_handler handler, void *context,
                            log_stream **out) {
    g_autoptr(log_stream) s = g_new(log_stream, 1);
    gtid_set *gtids = settings->has_gtids
                          ? gtid_set_parse(json_text_at(mark, "gtids"), settings->is_mariadb)
                          : NULL;
    *s = (log_stream){.job = server->job,
                      .settings = settings,
                      .url = server->url,
                      .reader = binlog_reader_new(gtids, handler, context)};
    s->at = binlog_reader_progress(s->reader);
    if (!s->url.read_timeout_us || s->url.read_timeout_us > LONGEST_SILENCE_US)
        s->url.read_timeout_us = LONGEST_SILENCE_US;
    TRY(mysql_link_open(s->job, &s->url, &s->link));
    TRY(ask(s, mark));
    TRY(mysql_link_read_stream(s->link, take_event, s));
    if (json_get(mark, "created") && json_int(json_get(mark, "created"), 0) != s->at->created)
        return error_new(TARN_CURSOR_GAP, "the binary log %s has been replaced", s->at->file);
    *out = g_steal_pointer(&s);
    return NULL;
}

void log_stream_close(log_stream *s) {
    if (!s)
        return;
    mysql_link_close(s->link);
    binlog_reader_free(s->reader);
    g_free(s);
}

tarn_error *log_stream_read_to(log_stream *s, binlog_place end) {
    s->end = end;
    s->idle_since_us = 0;
    // Heartbeats are taken too, or they would fill the line while the server is idle.
    bool is_done = has_arrived(s) && !mysql_link_has_input(s->link);
    return is_done ? NULL : mysql_link_read_stream(s->link, take_event, s);
}

tarn_error *log_stream_find_transaction(log_stream *s, binlog_place end) {
    s->stops_at_transaction = true;
    return log_stream_read_to(s, end);
}

const binlog_progress *log_stream_progress(const log_stream *s) {
    return s->at;
}

json *log_stream_mark(const log_stream *s) {
    json *mark = json_new_object();
    binlog_place place = s->at->is_in_transaction ? s->at->began : s->at->place;
    json_add(mark, "server", json_new_string(s->settings->id));
    json_add(mark, "file", json_new_string(s->at->file));
    json_add(mark, "created", json_new_int(s->at->created));
    json_add(mark, "offset", json_new_int((int64_t)place.offset));
    g_autofree char *gtids = s->at->gtids ? gtid_set_to_text(s->at->gtids) : NULL;
    if (gtids && !s->at->is_in_transaction)
        json_add(mark, "gtids", json_new_string(gtids));
    return mark;
}
