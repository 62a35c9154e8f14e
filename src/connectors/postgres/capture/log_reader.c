#include "connectors/postgres/capture/log_reader.h"

#include "base/clock.h"
#include "base/limits.h"
#include "connectors/postgres/capture/replication.h"
#include "connectors/postgres/read/copy.h"

enum {
    VISIBILITY_LOOKS = 5, // In one pass, at a transaction that is in the log but not yet visible.
    PAGE_BYTES = 8192,
    PAGE_HEADER_BYTES = 24,
    SEGMENT_HEADER_BYTES = 40,
};
#define VISIBILITY_PAUSE_US (2 * MILLISECOND_US)

// How far the log had been written at an instant of the monotonic clock.
typedef struct {
    lsn written, flushed;
    int64_t at_us;
    int64_t flush_due_us; // By when a commit that does not wait for the disk is flushed.
} log_mark;

struct log_reader {
    pg_slot *slot;
    pg_replication *stream; // NULL if the slot is read by a query.
    log_message *message;
    bool holds_begin; // `message` begins a transaction that the last pass has left for the next.
    lsn sent;         // The stream has given all that was committed before it.
    log_mark awaited; // Zeroed once a pass has reached it.
    char *snapshot;   // As text, and then parsed.
    uint32_t first_unstarted;
    GHashTable *running;
    log_progress progress;
};

typedef struct {
    log_reader *reader;
    log_message_handler handler;
    void *context;
    lsn horizon; // Where the log ended when the pass began.
    lsn until;   // The same, unless it has stopped early.
    bool has_stopped, is_in_transaction;
    int looks;
    copy_framing framing;
} pass;

static tarn_error *refuse_following(tarn_error *cause) {
    return error_hint(error_wrap(cause, "following needs a replication connection"),
                      "connect to the server itself and not to a pooler, as a role that has "
                      "replication, and leave it a free one of max_wal_senders");
}

// The server would hold back its commits until Tarn confirms them, and Tarn waits for those
// commits.
static tarn_error *check_not_standby(pg_server *s) {
    g_autoptr(PGresult) rows = NULL;
    TRY(pg_server_query(
        s,
        "select array['*', lower(current_setting('application_name'))] && regexp_split_to_array("
        "  lower(current_setting('synchronous_standby_names')), '[\\s,()\"]+')"
        "  and current_setting('synchronous_standby_names') <> '' as is_named",
        NULL, &rows));
    if (!pg_is_true(rows, 0, "is_named"))
        return NULL;
    return error_hint(
        error_new(TARN_FAILED, "the server would take a follower for a synchronous standby"),
        "list the standbys by name in synchronous_standby_names, or remove follow from the source");
}

tarn_error *log_reader_check_following(pg_server *s) {
    TRY(check_not_standby(s));
    g_autoptr(pg_replication) stream = NULL;
    tarn_error *fault = pg_replication_connect(s, &stream);
    return fault ? refuse_following(fault) : NULL;
}

tarn_error *log_reader_open(pg_slot *slot, bool is_followed, log_reader **out) {
    g_autoptr(log_reader) r = g_new(log_reader, 1);
    *r = (log_reader){
        .slot = slot, .message = log_message_new(), .running = g_hash_table_new(NULL, NULL)};
    if (is_followed)
        TRY(check_not_standby(slot->server));
    g_autoptr(tarn_error) denial = pg_replication_connect(slot->server, &r->stream);
    TRY(job_check(slot->server->job));
    if (denial && is_followed)
        return refuse_following(g_steal_pointer(&denial));
    if (denial)
        job_log(slot->server->job, LOG_INFO,
                "the changes are read by a query, since they cannot be streamed: %s",
                denial->message);
    *out = g_steal_pointer(&r);
    return NULL;
}

void log_reader_close(log_reader *r) {
    if (!r)
        return;
    pg_replication_close(r->stream);
    log_message_free(r->message);
    g_hash_table_unref(r->running);
    g_free(r->snapshot);
    g_free(r);
}

// A snapshot reads "oldest:first unstarted:running,running", and the log has the ids' low halves.
static tarn_error *take_snapshot(log_reader *r) {
    g_autoptr(PGresult) rows = NULL;
    TRY(pg_server_query(r->slot->server,
                        "select pg_current_snapshot() as ids, " PG_STARTED_SQL " as started", NULL,
                        &rows));
    if (r->stream && pg_int(rows, 0, "started") != pg_replication_server_started_us(r->stream))
        return error_new(TARN_TRANSIENT, "PostgreSQL has started again, or another server answers");
    r->progress.is_quiet &= g_strcmp0(r->snapshot, pg_text(rows, 0, "ids")) == 0;
    g_free(r->snapshot);
    r->snapshot = g_strdup(pg_text(rows, 0, "ids"));
    g_hash_table_remove_all(r->running);
    g_auto(GStrv) ids = g_strsplit_set(r->snapshot, ":,", -1);
    for (guint i = 1; ids[0] && ids[i]; i++) {
        uint32_t id = (uint32_t)g_ascii_strtoull(ids[i], NULL, 10);
        if (i == 1)
            r->first_unstarted = id;
        else
            g_hash_table_add(r->running, GUINT_TO_POINTER(id));
    }
    return NULL;
}

// The place for the next record lies after its page's header, which the last one's end does not.
static lsn end_of_last_record(lsn next) {
    if (next % MIB == SEGMENT_HEADER_BYTES)
        return next - SEGMENT_HEADER_BYTES;
    return next % PAGE_BYTES == PAGE_HEADER_BYTES ? next - PAGE_HEADER_BYTES : next;
}

// A commit that does not wait for the disk is visible before it is flushed, and so can lie between
// the two places.
static tarn_error *find_horizon(pass *p, log_mark *mark) {
    log_reader *r = p->reader;
    mark->at_us = g_get_monotonic_time();
    g_autoptr(PGresult) rows = NULL;
    TRY(pg_server_query(r->slot->server,
                        "select pg_current_wal_insert_lsn() as written,"
                        "  pg_current_wal_flush_lsn() as flushed, (1000 * extract(epoch from"
                        "    current_setting('wal_writer_delay')::interval))::int as delay_ms",
                        NULL, &rows));
    p->horizon = p->until = lsn_read(pg_text(rows, 0, "flushed"));
    mark->written = end_of_last_record(lsn_read(pg_text(rows, 0, "written")));
    mark->flushed = p->horizon;
    mark->flush_due_us = mark->at_us + 3 * pg_int(rows, 0, "delay_ms") * MILLISECOND_US;
    r->progress.is_quiet = true;
    return take_snapshot(r);
}

static bool is_visible(const log_reader *r, uint32_t id) {
    return (int32_t)(id - r->first_unstarted) < 0 &&
           !g_hash_table_contains(r->running, GUINT_TO_POINTER(id));
}

// A transaction is in the log before others can see it: for long, if it waits for a standby. While
// a query reads the slot, the session can take no other snapshot.
static tarn_error *judge_begin(pass *p, const log_message *m) {
    log_reader *r = p->reader;
    bool is_in_reach = m->committed_at < p->until;
    while (is_in_reach && r->stream && !is_visible(r, m->transaction_id) &&
           p->looks < VISIBILITY_LOOKS) {
        TRY(job_sleep(r->slot->server->job, p->looks++ * VISIBILITY_PAUSE_US));
        TRY(take_snapshot(r));
    }
    p->has_stopped = r->holds_begin = !is_in_reach || !is_visible(r, m->transaction_id);
    if (p->has_stopped)
        p->until = MIN(p->until, m->committed_at);
    else // The server may not say so until it has begun on the next record.
        r->sent = MAX(r->sent, m->committed_at + 1);
    return NULL;
}

static tarn_error *hand_over(pass *p) {
    const log_message *m = p->reader->message;
    if (m->kind == MESSAGE_BEGIN)
        TRY(judge_begin(p, m));
    if (p->has_stopped)
        return NULL;
    p->is_in_transaction = m->kind != MESSAGE_COMMIT;
    return p->handler(p->context, m);
}

static tarn_error *take_row(void *context, const char *bytes, size_t size) {
    pass *p = context;
    wire row;
    TRY(copy_open_row(&p->framing, bytes, size, &row));
    if (!row.at || p->has_stopped)
        return NULL;
    pg_cell data = wire_cell(&row);
    TRY(log_message_read(p->reader->message, data.data ? data.data : "",
                         (size_t)MAX(data.size, 0)));
    return hand_over(p);
}

static tarn_error *read_by_query(pass *p) {
    pg_slot *slot = p->reader->slot;
    g_autofree char *place = lsn_to_text(p->until);
    g_autoptr(GString) sql =
        g_string_new("copy (select data from pg_logical_slot_peek_binary_changes(");
    pg_write_literal(sql, slot->name);
    g_string_append_printf(sql, ", '%s', null, 'proto_version', '1', 'publication_names', ", place);
    pg_slot_write_publication(sql, slot);
    g_string_append(sql, ")) to stdout (format binary)");
    pg_client *c = NULL;
    TRY(pg_server_client(slot->server, &c));
    tarn_error *fault = pg_copy(c, sql->str, take_row, p);
    if (pg_slot_fault_lasts(c, fault))
        fault->kind = TARN_CURSOR_GAP;
    // Had another moved the slot since the last look, the changes would begin later.
    return fault ? fault : pg_slot_inspect(slot);
}

// The horizon may lie within a record whose rest is not flushed for seconds, so a later pass that
// gets no further settles for what it has.
static tarn_error *take_from_stream(pass *p, bool is_first) {
    log_reader *r = p->reader;
    if (r->holds_begin)
        TRY(hand_over(p));
    while (!p->has_stopped && (p->is_in_transaction || r->sent < p->until)) {
        replication_message next;
        TRY(pg_replication_next(r->stream, &next));
        r->sent = MAX(r->sent, next.sent);
        if (next.bytes) {
            TRY(log_message_read(r->message, next.bytes, next.size));
            TRY(hand_over(p));
        } else if (next.is_stalled && !is_first && !p->is_in_transaction) {
            p->until = MIN(p->until, r->sent);
        }
    }
    return NULL;
}

static tarn_error *read_stream(pass *p) {
    log_reader *r = p->reader;
    bool is_first = r->progress.until == 0;
    tarn_error *fault = is_first ? pg_replication_start(r->stream, r->slot) : NULL;
    if (!fault && is_first) // Nobody else can move the slot from here on.
        TRY(pg_slot_inspect(r->slot));
    if (!fault)
        fault = take_from_stream(p, is_first);
    if (pg_replication_fault_lasts(r->stream, fault))
        fault->kind = TARN_CURSOR_GAP;
    return fault;
}

// What an idle server leaves unflushed for long, such as the pruning of a page, is no commit.
static bool has_reached_awaited(log_reader *r, log_mark now) {
    if (now.flushed != r->awaited.flushed) {
        r->awaited.flushed = now.flushed;
        r->awaited.flush_due_us = now.flush_due_us;
    }
    return r->progress.until >= r->awaited.written ||
           (r->progress.until >= now.flushed && now.at_us > r->awaited.flush_due_us);
}

static void note_coverage(log_reader *r, log_mark mark) {
    if (r->awaited.at_us && has_reached_awaited(r, mark)) {
        r->progress.covers_us = MAX(r->progress.covers_us, r->awaited.at_us);
        r->awaited = (log_mark){0};
    }
    if (r->progress.until >= mark.written)
        r->progress.covers_us = mark.at_us;
    else if (!r->awaited.at_us)
        r->awaited = mark;
}

tarn_error *log_reader_pass(log_reader *r, log_message_handler handler, void *context,
                            log_progress *out) {
    pass p = {.reader = r, .handler = handler, .context = context, .framing.cell_count = 1};
    int64_t began_us = clock_now_us();
    log_mark mark = {0};
    TRY(find_horizon(&p, &mark));
    TRY_AS(r->stream ? read_stream(&p) : read_by_query(&p), "reading the slot %s", r->slot->name);
    r->progress.until = MAX(MAX(p.until, r->progress.until), r->slot->confirmed);
    if (r->progress.until >= p.horizon)
        r->progress.as_of_us = began_us;
    note_coverage(r, mark);
    *out = r->progress;
    return NULL;
}

tarn_error *log_reader_confirm(log_reader *r, lsn place) {
    return pg_replication_confirm(r->stream, place);
}
