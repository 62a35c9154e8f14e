#include "connectors/postgres/capture/history.h"

typedef struct {
    lsn at;
    int64_t time_us; // 0 if there is no commit at that place.
} log_commit;

typedef struct {
    json *position;
    lsn at;
    log_commit last; // The pass's last commit before `at`.
} expectation;

struct log_history {
    pg_server *server;
    pg_moment before;
    int64_t timeline;
    GArray *expected; // Of expectation, by falling LSN.
    guint unreached;  // How many of them the pass has not come to.
    log_commit last;
    lsn from, until;
};

lsn position_lsn(const json *position) {
    return lsn_read(json_text_at(position, "lsn"));
}

static void add_lsn(json *object, const char *key, lsn at) {
    g_autofree char *text = lsn_to_text(at);
    json_set(object, key, json_new_string(text));
}

static void expectation_clear(void *self) {
    json_free(((expectation *)self)->position);
}

tarn_error *log_history_open(pg_server *s, log_history **out) {
    g_autoptr(log_history) h = g_new(log_history, 1);
    *h = (log_history){.server = s, .expected = g_array_new(FALSE, FALSE, sizeof(expectation))};
    g_array_set_clear_func(h->expected, expectation_clear);
    TRY(pg_server_look(s, &h->before));
    g_autoptr(PGresult) rows = NULL;
    TRY(pg_server_query(
        s, "select ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int8 as id",
        NULL, &rows));
    h->timeline = pg_int(rows, 0, "id");
    *out = g_steal_pointer(&h);
    return NULL;
}

void log_history_free(log_history *h) {
    if (!h)
        return;
    g_array_unref(h->expected);
    g_free(h);
}

void log_history_expect(log_history *h, const json *position) {
    if (!json_get(position, "anchor"))
        return;
    expectation e = {.position = json_copy(position), .at = position_lsn(position)};
    guint place = h->expected->len;
    while (place > 0 && g_array_index(h->expected, expectation, place - 1).at < e.at)
        place--;
    g_array_insert_val(h->expected, place, e);
    h->unreached++;
}

static void reach(log_history *h, lsn at) {
    while (h->unreached && g_array_index(h->expected, expectation, h->unreached - 1).at <= at)
        g_array_index(h->expected, expectation, --h->unreached).last = h->last;
}

void log_history_add(log_history *h, const log_message *m) {
    if (m->kind != MESSAGE_BEGIN)
        return;
    reach(h, m->committed_at);
    h->last = (log_commit){m->committed_at, m->committed_us};
}

static log_commit anchor_of(const json *position) {
    const json *anchor = json_get(position, "anchor");
    return (log_commit){position_lsn(anchor), json_int(json_get(anchor, "time"), 0)};
}

static bool anchor_holds(const log_history *h, const expectation *e) {
    log_commit anchor = anchor_of(e->position);
    if (anchor.time_us && anchor.at >= h->from)
        return e->last.at == anchor.at && e->last.time_us == anchor.time_us;
    return anchor.at <= h->from && !e->last.at;
}

static bool read_ahead_holds(const log_history *h, const expectation *e) {
    const json *read = json_get(e->position, "read_ahead");
    if (!read || json_int(json_get(read, "started"), 0) == h->before.started_us)
        return true;
    return h->from == e->at && h->from > position_lsn(read) &&
           json_int(json_get(read, "timeline"), 0) == h->timeline;
}

bool log_history_finish(log_history *h, lsn from, lsn until) {
    h->from = from;
    h->until = until;
    reach(h, UINT64_MAX);
    // A pass without a commit hands on the anchor that reaches furthest back.
    log_commit inherited = {.at = from};
    bool holds = true;
    for (guint i = 0; holds && i < h->expected->len; i++) {
        const expectation *e = &g_array_index(h->expected, expectation, i);
        if (e->at < from)
            break;
        holds = e->at <= until && anchor_holds(h, e) && read_ahead_holds(h, e);
        if (anchor_of(e->position).at < inherited.at)
            inherited = anchor_of(e->position);
    }
    if (!h->last.at)
        h->last = holds ? inherited : (log_commit){.at = from};
    return holds;
}

void log_history_extend(log_history *h, lsn until) {
    h->until = until;
}

void log_history_mark(const log_history *h, json *position) {
    add_lsn(position, "lsn", h->until);
    json *anchor = json_set(position, "anchor", json_new_object());
    add_lsn(anchor, "lsn", h->last.at);
    if (h->last.time_us)
        json_add(anchor, "time", json_new_int(h->last.time_us));
}

static void add_read_ahead(const log_history *h, lsn slot_place, json *position) {
    json *read = json_set(position, "read_ahead", json_new_object());
    add_lsn(read, "lsn", slot_place);
    json_add(read, "started", json_new_int(h->before.started_us));
    json_add(read, "timeline", json_new_int(h->timeline));
}

void log_history_mark_read_beside(const log_history *h, json *position) {
    add_read_ahead(h, h->until, position);
}

tarn_error *log_history_mark_read(const log_history *h, bool has_more, json *position) {
    pg_moment now;
    TRY(pg_server_look(h->server, &now));
    if (has_more || memcmp(&now, &h->before, sizeof now) != 0)
        add_read_ahead(h, h->from, position);
    return NULL;
}

tarn_error *log_history_is_current(const log_history *h, bool *out) {
    pg_moment now;
    TRY(pg_server_look(h->server, &now));
    *out = now.started_us == h->before.started_us;
    return NULL;
}
