#include "state/queue.h"

#include "base/identity.h"
#include "base/text.h"
#include "state/access.h"

#define CLAIM_COLUMNS "q.run_id, q.kind, q.id, q.started_by, q.by_event"
enum {
    TOKEN_BYTES = 8
};

void claim_free(claim *c) {
    if (!c)
        return;
    g_free(c->run_id);
    g_free(c->kind);
    g_free(c->id);
    g_free(c->trigger);
    g_free(c->token);
    g_free(c);
}

static claim *claim_new(const char *run_id, const char *kind, const char *id, const char *trigger) {
    claim *c = g_new(claim, 1);
    *c = (claim){.run_id = g_strdup(run_id),
                 .kind = g_strdup(kind),
                 .id = g_strdup(id),
                 .trigger = g_strdup(trigger),
                 .token = text_random_hex(TOKEN_BYTES)};
    return c;
}

static tarn_error *keep_claim(void *out, const db_value *cells) {
    claim *c = claim_new(cells[0].text, cells[1].text, cells[2].text, cells[3].text);
    c->by_event = cells[4].number;
    c->is_queued = true;
    *(claim **)out = c;
    return NULL;
}

static tarn_error *keep_text(void *out, const db_value *cells) {
    *(char **)out = g_strdup(cells[0].text);
    return NULL;
}

static tarn_error *put_waiting(db *d, const queue_request *request, char **run_id) {
    g_autoptr(run_record) r = run_record_new(NULL, request->kind, request->id, request->trigger);
    r->status = RUN_QUEUED;
    r->dataset = g_strdup(request->dataset);
    int64_t now_us = 0;
    TRY(state_now_us(d, &now_us));
    TRY(db_execute(d, DB_SQL_WITH("insert into queue values ($1, $2, $3, $4, $5, $6, 0, 0, 0)",
                                  DB_TEXT(r->run_id), DB_TEXT(r->kind), DB_TEXT(r->id),
                                  DB_TEXT(r->trigger), DB_NUMBER(request->by_event),
                                  DB_NUMBER(now_us))));
    *run_id = g_strdup(r->run_id);
    return runs_store(d, r, "");
}

tarn_error *queue_put(db *d, const queue_request *request, char **run_id) {
    g_autofree char *waiting = NULL;
    TRY(db_query(d,
                 DB_SQL_WITH("select run_id from queue where kind = $1 and id = $2 and started = 0",
                             DB_TEXT(request->kind), DB_TEXT(request->id)),
                 keep_text, &waiting));
    if (!waiting)
        TRY(put_waiting(d, request, &waiting));
    else if (!request->by_event)
        TRY(db_execute(
            d, DB_SQL_WITH("update queue set by_event = 0 where run_id = $1 and by_event = 1",
                           DB_TEXT(waiting))));
    if (run_id)
        *run_id = g_steal_pointer(&waiting);
    return NULL;
}

typedef struct {
    const queue_request *request;
    char *run_id;
} addition;

static tarn_error *add(db *d, void *context) {
    addition *a = context;
    return queue_put(d, a->request, &a->run_id);
}

tarn_error *queue_add(state_db *s, const queue_request *request, char **run_id) {
    addition a = {.request = request};
    tarn_error *error = state_write(s, add, &a);
    if (run_id && !error)
        *run_id = g_steal_pointer(&a.run_id);
    g_free(a.run_id);
    return error;
}

// `cells` are a hold's owner and the end of its lease, or nulls where there is no hold.
static bool is_alive(const db_value *cells, int64_t now_us) {
    return cells[0].text && cells[1].number > now_us && !identity_has_died(cells[0].text);
}

typedef struct {
    int64_t now_us;
    char **run_id;
} holder_search;

static tarn_error *keep_holder(void *context, const db_value *cells) {
    const holder_search *search = context;
    return is_alive(cells + 1, search->now_us) ? keep_text(search->run_id, cells) : NULL;
}

#define SELECT_HOLDS "select run_id, owner, lease_until from holds "

static tarn_error *find_holder(db *d, const db_statement *hold, char **run_id) {
    holder_search search = {.run_id = run_id};
    TRY(state_now_us(d, &search.now_us));
    return db_query(d, hold, keep_holder, &search);
}

// Writes and restores have no definition, so any number of them may be at work.
static const char *held_id(const claim *c) {
    return g_str_equal(c->kind, "write") || g_str_equal(c->kind, "restore") ? c->run_id : c->id;
}

// What the functions below hand to their transactions.
typedef struct {
    state_db *state;
    const claim *claim;
    int64_t lease_us;
    const run_record *record;
    const tarn_error *why;
    claim_status status;
    char *holder;
} errand;

static tarn_error *put_hold(db *d, const state_db *s, const claim *c, int64_t lease_us) {
    int64_t now_us = 0;
    TRY(state_now_us(d, &now_us));
    return db_execute(
        d, DB_SQL_WITH("insert into holds values ($1, $2, $3, $4, $5, $6) on conflict (kind, id) "
                       "do update set run_id = $3, token = $4, owner = $5, lease_until = $6",
                       DB_TEXT(c->kind), DB_TEXT(held_id(c)), DB_TEXT(c->run_id), DB_TEXT(c->token),
                       DB_TEXT(s->owner), DB_NUMBER(now_us + lease_us)));
}

static tarn_error *hold_if_free(db *d, void *context) {
    errand *e = context;
    TRY(find_holder(d,
                    DB_SQL_WITH(SELECT_HOLDS "where kind = $1 and id = $2", DB_TEXT(e->claim->kind),
                                DB_TEXT(held_id(e->claim))),
                    &e->holder));
    if (e->holder)
        return NULL;
    TRY(put_hold(d, e->state, e->claim, USUAL_LEASE_US));
    return runs_store(d, e->record, e->state->owner);
}

tarn_error *queue_claim_here(state_db *s, const run_record *r, claim **out, char **holder) {
    g_autoptr(claim) c = claim_new(r->run_id, r->kind, r->id, r->trigger);
    errand e = {.state = s, .claim = c, .record = r};
    tarn_error *error = state_write(s, hold_if_free, &e);
    *holder = e.holder;
    *out = error || e.holder ? NULL : g_steal_pointer(&c);
    return error;
}

typedef struct {
    state_db *state;
    const char *const *kinds;
    int64_t lease_us, now_us;
    claim *found;
    bool is_cancelled;
    int64_t takeovers; // Counting this one, if it is one.
} search;

static tarn_error *consider_run(void *context, const db_value *cells) {
    search *s = context;
    if (s->found || !g_strv_contains(s->kinds, cells[1].text) || is_alive(cells + 7, s->now_us))
        return NULL;
    s->takeovers = cells[5].number;
    s->is_cancelled = cells[6].text != NULL;
    return keep_claim(&s->found, cells);
}

static tarn_error *find_free_run(db *d, void *context) {
    search *s = context;
    g_clear_pointer(&s->found, claim_free);
    TRY(state_now_us(d, &s->now_us));
    return db_query(d,
                    DB_SQL("select " CLAIM_COLUMNS ", q.takeovers + q.at_work, c.run_id, h.owner, "
                           "h.lease_until from queue q "
                           "left join holds h on h.kind = q.kind and h.id = q.id "
                           "left join cancellations c on c.run_id = q.run_id "
                           "order by q.started desc, q.queued_at"),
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
    return put_hold(d, s->state, s->found, s->lease_us);
}

static tarn_error *claim_free_run(db *d, void *context) {
    search *s = context;
    for (;;) {
        TRY(find_free_run(d, s));
        if (!s->found)
            return NULL;
        g_autoptr(tarn_error) why = why_given_up(s);
        if (!why)
            return start_found_run(d, s);
        TRY(runs_end_unattended(s->state, d, s->found->run_id, why));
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

static tarn_error *keep_status(void *out, const db_value *cells) {
    *(claim_status *)out = cells[0].text ? CLAIM_CANCELLED : CLAIM_HELD;
    return NULL;
}

static tarn_error *check(db *d, void *context) {
    errand *e = context;
    e->status = CLAIM_LOST;
    return db_query(d,
                    DB_SQL_WITH("select c.run_id from holds h "
                                "left join cancellations c on c.run_id = h.run_id where token = $1",
                                DB_TEXT(e->claim->token)),
                    keep_status, &e->status);
}

tarn_error *queue_check(state_db *s, const claim *c, claim_status *out) {
    errand e = {.claim = c, .status = CLAIM_LOST};
    TRY(state_read(s, check, &e));
    *out = e.status;
    return NULL;
}

static tarn_error *renew(db *d, void *context) {
    const errand *e = context;
    int64_t now_us = 0;
    TRY(state_now_us(d, &now_us));
    return db_execute(d, DB_SQL_WITH("update holds set lease_until = $2 where token = $1",
                                     DB_TEXT(e->claim->token), DB_NUMBER(now_us + e->lease_us)));
}

tarn_error *queue_renew(state_db *s, const claim *c, int64_t lease_us) {
    return state_write(s, renew, &(errand){.claim = c, .lease_us = lease_us});
}

static bool is_anothers(const errand *e) {
    return e->claim->is_queued && e->status == CLAIM_LOST;
}

static tarn_error *save(db *d, void *context) {
    errand *e = context;
    TRY(check(d, e));
    return is_anothers(e) ? NULL : runs_store(d, e->record, e->state->owner);
}

tarn_error *queue_save(state_db *s, const claim *c, const run_record *r) {
    return state_write(s, save, &(errand){.state = s, .claim = c, .record = r});
}

static tarn_error *release(db *d, void *context) {
    errand *e = context;
    TRY(check(d, e));
    if (is_anothers(e))
        return NULL;
    TRY(db_execute(d, DB_SQL_WITH("update runs set status = 'queued' "
                                  "where run_id = $1 and status = 'running'",
                                  DB_TEXT(e->claim->run_id))));
    return db_execute(d,
                      DB_SQL_WITH("delete from holds where token = $1", DB_TEXT(e->claim->token)));
}

tarn_error *queue_release(state_db *s, const claim *c) {
    return state_write(s, release, &(errand){.claim = c});
}

static tarn_error *finish(db *d, void *context) {
    errand *e = context;
    TRY(check(d, e));
    if (is_anothers(e))
        return NULL;
    bool was_stopped =
        e->record ? e->record->status == RUN_CANCELLED : e->why->kind == TARN_CANCELLED;
    if (e->claim->is_queued && was_stopped && e->status != CLAIM_CANCELLED) {
        TRY(db_execute(d, DB_SQL_WITH("update queue set at_work = 0 where run_id = $1",
                                      DB_TEXT(e->claim->run_id))));
        return release(d, e);
    }
    return e->record ? runs_store(d, e->record, e->state->owner)
                     : runs_end_unattended(e->state, d, e->claim->run_id, e->why);
}

tarn_error *queue_finish(state_db *s, const claim *c, const run_record *r) {
    return state_write(s, finish, &(errand){.state = s, .claim = c, .record = r});
}

tarn_error *queue_fail(state_db *s, const claim *c, const tarn_error *why) {
    return state_write(s, finish, &(errand){.state = s, .claim = c, .why = why});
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
    g_autofree char *holder = NULL;
    TRY(find_holder(d, DB_SQL_WITH(SELECT_HOLDS "where run_id = $1", run_id), &holder));
    if (holder)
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

tarn_error *queue_forget(db *d, const char *run_id) {
    TRY(db_execute(d, DB_SQL_WITH("delete from queue where run_id = $1", DB_TEXT(run_id))));
    TRY(db_execute(d, DB_SQL_WITH("delete from holds where run_id = $1", DB_TEXT(run_id))));
    return db_execute(d,
                      DB_SQL_WITH("delete from cancellations where run_id = $1", DB_TEXT(run_id)));
}
