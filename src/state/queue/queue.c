#include "state/queue/queue.h"

#include "state/database/access.h"
#include "state/queue/dead_process.h"
#include "state/queue/followers.h"

#define CLAIM_COLUMNS "q.run_id, q.kind, q.id, q.started_by, q.by_event, q.range_from, q.range_to"

static tarn_error *keep_claim(void *out, const db_value *cells) {
    claim *c = claim_new(cells[0].text, cells[1].text, cells[2].text, cells[3].text);
    c->by_event = cells[4].number;
    c->from = *cells[5].text ? g_strdup(cells[5].text) : NULL;
    c->to = *cells[6].text ? g_strdup(cells[6].text) : NULL;
    c->is_queued = true;
    *(claim **)out = c;
    return NULL;
}

typedef struct {
    state_db *state;
    const char *const *kinds;
    int64_t lease_us, now_us;
    claim *found;
    bool is_cancelled;
    bool is_takeover;
    int64_t takeovers; // Counting this one, if it is one.
} search;

static tarn_error *consider_run(void *context, const db_value *cells) {
    search *s = context;
    const char *kind = g_str_equal(cells[3].text, FOLLOW_TRIGGER) ? FOLLOW_TRIGGER : cells[1].text;
    if (s->found || !g_strv_contains(s->kinds, kind) || hold_is_alive(cells + 9, s->now_us))
        return NULL;
    s->takeovers = cells[7].number;
    s->is_takeover = cells[11].number;
    s->is_cancelled = cells[8].text != NULL;
    return keep_claim(&s->found, cells);
}

static tarn_error *find_free_run(db *d, void *context) {
    search *s = context;
    g_clear_pointer(&s->found, claim_free);
    TRY(state_now_us(d, &s->now_us));
    // A run that is pausing keeps later runs of its definition waiting too.
    return db_query(
        d,
        DB_SQL_WITH("select " CLAIM_COLUMNS ", q.takeovers + q.at_work, c.run_id, h.owner, "
                    "h.lease_until, q.at_work from queue q "
                    "left join holds h on h.kind = q.kind and h.id = q.id "
                    "left join cancellations c on c.run_id = q.run_id "
                    "where (q.kind, q.id) not in "
                    "(select kind, id from queue where takeovers > 0 and queued_at > $1) "
                    "order by q.started desc, q.queued_at",
                    DB_NUMBER(s->now_us)),
        consider_run, s);
}

static tarn_error *why_given_up(const search *s) {
    if (s->is_cancelled)
        return error_new(TARN_CANCELLED, "cancelled");
    if (s->takeovers <= MOST_TAKEOVERS)
        return NULL;
    return error_hint(error_new(TARN_FAILED,
                                "its process died or fell silent, also after %d takeovers",
                                MOST_TAKEOVERS),
                      "see the workers' output; if memory ran out, lower limits.memory");
}

static tarn_error *start_found_run(db *d, const search *s) {
    db_value run_id = DB_TEXT(s->found->run_id);
    TRY(db_execute(d, DB_SQL_WITH("update runs set started_at = $2 where run_id in "
                                  "(select run_id from queue where run_id = $1 and started = 0)",
                                  run_id, DB_NUMBER(clock_now_us()))));
    TRY(db_execute(d, DB_SQL_WITH("update runs set status = 'running', owner = $2 "
                                  "where run_id = $1 and place = 0",
                                  run_id, DB_TEXT(s->state->owner))));
    TRY(db_execute(
        d,
        DB_SQL_WITH("update queue set started = 1, at_work = 1, takeovers = $2 where run_id = $1",
                    run_id, DB_NUMBER(s->takeovers))));
    return holds_put(d, s->state, s->found, s->lease_us);
}

// Queues the run again, as of a later instant. The pause doubles with each takeover, up to half a
// lease, so that a passing shortage does not use them all up.
static tarn_error *pause_found_run(db *d, const search *s) {
    int64_t pause_us = s->lease_us / (2 << (MOST_TAKEOVERS - s->takeovers));
    return db_execute(
        d,
        DB_SQL_WITH(
            "update queue set at_work = 0, takeovers = $2, queued_at = $3 where run_id = $1",
            DB_TEXT(s->found->run_id), DB_NUMBER(s->takeovers), DB_NUMBER(s->now_us + pause_us)));
}

static tarn_error *claim_free_run(db *d, void *context) {
    search *s = context;
    for (;;) {
        TRY(find_free_run(d, s));
        if (!s->found)
            return NULL;
        g_autoptr(tarn_error) why = why_given_up(s);
        if (why)
            TRY(runs_end_unattended(s->state, d, s->found->run_id, why));
        else if (s->is_takeover && s->takeovers > 1)
            TRY(pause_found_run(d, s));
        else
            return start_found_run(d, s);
    }
}

tarn_error *queue_claim(state_db *s, const char *const *kinds, int64_t lease_us, claim **out) {
    search looking = {.state = s, .kinds = kinds, .lease_us = lease_us};
    // An idle worker only reads, and so holds up nobody.
    tarn_error *error = state_read(s, find_free_run, &looking);
    if (!error && looking.found)
        error = state_write(s, claim_free_run, &looking);
    if (error)
        g_clear_pointer(&looking.found, claim_free);
    *out = looking.found;
    return error;
}

tarn_error *queue_find_claim(state_db *s, const char *token, claim **out) {
    g_autoptr(claim) c = NULL;
    TRY(state_query(s,
                    DB_SQL_WITH("select " CLAIM_COLUMNS " from queue q "
                                "join holds h on h.run_id = q.run_id where h.token = $1",
                                DB_TEXT(token)),
                    keep_claim, &c));
    if (c) {
        g_free(c->token);
        c->token = g_strdup(token);
    }
    *out = g_steal_pointer(&c);
    return NULL;
}

typedef struct {
    state_db *state;
    const char *run_id;
    int64_t open_count;
} cancellation;

static tarn_error *cancel(db *d, void *context) {
    cancellation *c = context;
    db_value run_id = DB_TEXT(c->run_id);
    TRY(db_query_number(d,
                        DB_SQL_WITH("select count(*) from runs where run_id = $1 and place = 0 "
                                    "and status in ('queued', 'running')",
                                    run_id),
                        &c->open_count));
    if (!c->open_count)
        return NULL;
    bool is_held = false;
    TRY(holds_have_run(d, c->run_id, &is_held));
    if (is_held)
        return db_execute(
            d, DB_SQL_WITH("insert into cancellations values ($1) on conflict do nothing", run_id));
    g_autoptr(tarn_error) why = error_new(TARN_CANCELLED, "cancelled");
    return runs_end_unattended(c->state, d, c->run_id, why);
}

tarn_error *queue_cancel(state_db *s, const char *run_id, bool *was_open) {
    cancellation c = {.state = s, .run_id = run_id};
    TRY(state_write(s, cancel, &c));
    *was_open = c.open_count > 0;
    return NULL;
}
