#include "connectors/postgres/capture/replication.h"

#include "base/clock.h"

#define SILENCE_US (100 * MILLISECOND_US) // After which the server is asked where it is.
#define HEARTBEAT_US (5 * SECOND_US)

// The server frees the slot of a client that has been silent for this long, be it only frozen.
static const char settings_sql[] =
    "set wal_sender_timeout = '20s'; select " PG_STARTED_SQL " as started";

struct pg_replication {
    int64_t server_started_us;
    GThread *heartbeat;

    GMutex lock; // Of all below.
    GCond closing;
    bool is_closing;
    pg_client *client;
    lsn sent, confirmed;
    bool awaits_answer;
};

tarn_error *pg_replication_connect(const pg_server *s, pg_replication **out) {
    g_autoptr(pg_replication) r = g_new0(pg_replication, 1);
    g_mutex_init(&r->lock);
    g_cond_init(&r->closing);
    TRY(pg_connect_replication(s->job, s->url, &r->client));
    TRY(pg_server_set_up(s, r->client));
    g_autoptr(PGresult) rows = NULL;
    TRY(pg_query(r->client, settings_sql, NULL, &rows));
    r->server_started_us = pg_int(rows, 0, "started");
    *out = g_steal_pointer(&r);
    return NULL;
}

void pg_replication_close(pg_replication *r) {
    if (!r)
        return;
    g_mutex_lock(&r->lock);
    r->is_closing = true;
    g_cond_signal(&r->closing);
    g_mutex_unlock(&r->lock);
    g_clear_pointer(&r->heartbeat, g_thread_join);
    pg_close(r->client);
    g_cond_clear(&r->closing);
    g_mutex_clear(&r->lock);
    g_free(r);
}

int64_t pg_replication_server_started_us(const pg_replication *r) {
    return r->server_started_us;
}

bool pg_replication_fault_lasts(const pg_replication *r, const tarn_error *fault) {
    return pg_slot_fault_lasts(r->client, fault);
}

// A standby status update: what was written, flushed and applied, the time, and whether to answer.
// Only the second moves the slot, and while it is 0 the client counts as no synchronous standby.
static tarn_error *send_status(pg_replication *r, bool wants_answer) {
    const uint64_t fields[] = {GUINT64_TO_BE(r->sent), GUINT64_TO_BE(r->confirmed),
                               GUINT64_TO_BE(r->confirmed),
                               GUINT64_TO_BE((uint64_t)(clock_now_us() - PG_EPOCH_US))};
    char message[1 + sizeof fields + 1] = {'r'};
    memcpy(message + 1, fields, sizeof fields);
    message[sizeof message - 1] = (char)wants_answer;
    r->awaits_answer |= wants_answer;
    return pg_send(r->client, message, sizeof message);
}

// Its faults are left for the reader to meet.
static void *beat(void *self) {
    pg_replication *r = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&r->lock);
    while (!r->is_closing)
        if (!g_cond_wait_until(&r->closing, &r->lock, g_get_monotonic_time() + HEARTBEAT_US))
            error_free(send_status(r, false));
    return NULL;
}

tarn_error *pg_replication_start(pg_replication *r, const pg_slot *slot) {
    g_autoptr(GString) command = g_string_new("START_REPLICATION SLOT ");
    text_append_quoted(command, '"', slot->name);
    g_string_append(command, " LOGICAL 0/0 (proto_version '1', publication_names ");
    pg_slot_write_publication(command, slot);
    TRY(pg_start_streaming(r->client, g_string_append_c(command, ')')->str));
    r->heartbeat = g_thread_new("tarn-heartbeat", beat, r);
    return NULL;
}

static tarn_error *receive(pg_replication *r, wire *out) {
    for (;;) {
        size_t size = 0;
        TRY(pg_receive(r->client, &out->at, &size));
        if (size) {
            out->end = out->at + size;
            return NULL;
        }
        bool has_come = false;
        TRY(pg_await_input(r->client, r->awaits_answer ? 0 : SILENCE_US, &has_come));
        if (!has_come)
            TRY(send_status(r, true));
    }
}

static tarn_error *read_keepalive(pg_replication *r, wire *w, replication_message *out) {
    out->sent = wire_64(w);
    wire_64(w); // The server's time.
    out->is_stalled = r->awaits_answer && out->sent == r->sent;
    r->sent = out->sent;
    r->awaits_answer = false;
    return wire_8(w) ? send_status(r, false) : NULL;
}

tarn_error *pg_replication_next(pg_replication *r, replication_message *out) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&r->lock);
    *out = (replication_message){0};
    wire w = {0};
    TRY(receive(r, &w));
    uint8_t kind = wire_8(&w);
    if (kind == 'k')
        TRY(read_keepalive(r, &w, out));
    if (kind == 'w' && wire_bytes(&w, 3 * sizeof(uint64_t))) // Two places and a time.
        *out = (replication_message){.bytes = w.at, .size = (size_t)(w.end - w.at)};
    if (w.is_broken || (kind != 'k' && kind != 'w'))
        return error_new(TARN_FAILED, "PostgreSQL sent a message that is not one of replication");
    return NULL;
}

tarn_error *pg_replication_confirm(pg_replication *r, lsn place) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&r->lock);
    if (place <= r->confirmed)
        return NULL;
    r->confirmed = place;
    return send_status(r, false);
}
