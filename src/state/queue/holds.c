#include "state/queue/holds.h"

#include "base/job/identity.h"
#include "base/text.h"
#include "state/database/access.h"
#include "state/queue/dead_process.h"
#include "state/queue/run_end.h"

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
    g_free(c->from);
    g_free(c->to);
    g_free(c);
}

claim *claim_new(const char *run_id, const char *kind, const char *id, const char *trigger) {
    claim *c = g_new(claim, 1);
    *c = (claim){.run_id = g_strdup(run_id),
                 .kind = g_strdup(kind),
                 .id = g_strdup(id),
                 .trigger = g_strdup(trigger),
                 .token = text_random_hex(TOKEN_BYTES)};
    return c;
}

bool hold_is_alive(const db_value *cells, int64_t now_us) {
    return cells[0].text && cells[1].number > now_us && !identity_has_died(cells[0].text);
}

typedef struct {
    int64_t now_us;
    char **run_id;
} holder_search;

static tarn_error *keep_holder(void *context, const db_value *cells) {
    const holder_search *search = context;
    return hold_is_alive(cells + 1, search->now_us) ? state_keep_text(search->run_id, cells) : NULL;
}

#define SELECT_HOLDS "select run_id, owner, lease_until from holds "

static tarn_error *find_holder(db *d, const db_statement *hold, char **run_id) {
    holder_search search = {.run_id = run_id};
    TRY(state_now_us(d, &search.now_us));
    return db_query(d, hold, keep_holder, &search);
}

static tarn_error *find_holder_of(db *d, const char *kind, const char *id, char **run_id) {
    return find_holder(
        d, DB_SQL_WITH(SELECT_HOLDS "where kind = $1 and id = $2", DB_TEXT(kind), DB_TEXT(id)),
        run_id);
}

tarn_error *holds_have_run(db *d, const char *run_id, bool *out) {
    g_autofree char *holder = NULL;
    TRY(find_holder(d, DB_SQL_WITH(SELECT_HOLDS "where run_id = $1", DB_TEXT(run_id)), &holder));
    *out = holder != NULL;
    return NULL;
}

typedef struct {
    const char *kind, *id;
    char *holder;
} holder_question;

static tarn_error *ask_holder(db *d, void *context) {
    holder_question *q = context;
    return find_holder_of(d, q->kind, q->id, &q->holder);
}

tarn_error *queue_is_held(state_db *s, const char *kind, const char *id, bool *out) {
    holder_question q = {kind, id, NULL};
    tarn_error *error = state_read(s, ask_holder, &q);
    *out = q.holder != NULL;
    g_free(q.holder);
    return error;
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
} hold_request;

tarn_error *holds_put(db *d, const state_db *s, const claim *c, int64_t lease_us) {
    int64_t now_us = 0;
    TRY(state_now_us(d, &now_us));
    return db_execute(
        d, DB_SQL_WITH("insert into holds values ($1, $2, $3, $4, $5, $6) on conflict (kind, id) "
                       "do update set run_id = $3, token = $4, owner = $5, lease_until = $6",
                       DB_TEXT(c->kind), DB_TEXT(held_id(c)), DB_TEXT(c->run_id), DB_TEXT(c->token),
                       DB_TEXT(s->owner), DB_NUMBER(now_us + lease_us)));
}

static tarn_error *hold_if_free(db *d, void *context) {
    hold_request *request = context;
    TRY(find_holder_of(d, request->claim->kind, held_id(request->claim), &request->holder));
    if (request->holder)
        return NULL;
    TRY(holds_put(d, request->state, request->claim, USUAL_LEASE_US));
    return runs_store(d, request->record, request->state->owner);
}

tarn_error *queue_claim_here(state_db *s, const run_record *r, claim **out, char **holder) {
    g_autoptr(claim) c = claim_new(r->run_id, r->kind, r->id, r->trigger);
    hold_request request = {.state = s, .claim = c, .record = r};
    tarn_error *error = state_write(s, hold_if_free, &request);
    *holder = request.holder;
    *out = error || request.holder ? NULL : g_steal_pointer(&c);
    return error;
}

static tarn_error *keep_status(void *out, const db_value *cells) {
    *(claim_status *)out = cells[0].text ? CLAIM_CANCELLED : CLAIM_HELD;
    return NULL;
}

static tarn_error *check(db *d, void *context) {
    hold_request *request = context;
    request->status = CLAIM_LOST;
    return db_query(d,
                    DB_SQL_WITH("select c.run_id from holds h "
                                "left join cancellations c on c.run_id = h.run_id "
                                "where token = $1 and kind = $2",
                                DB_TEXT(request->claim->token), DB_TEXT(request->claim->kind)),
                    keep_status, &request->status);
}

tarn_error *queue_check(state_db *s, const claim *c, claim_status *out) {
    hold_request request = {.claim = c, .status = CLAIM_LOST};
    TRY(state_read(s, check, &request));
    *out = request.status;
    return NULL;
}

static tarn_error *renew(db *d, void *context) {
    const hold_request *request = context;
    int64_t now_us = 0;
    TRY(state_now_us(d, &now_us));
    return db_execute(d, DB_SQL_WITH("update holds set lease_until = $2 where token = $1",
                                     DB_TEXT(request->claim->token),
                                     DB_NUMBER(now_us + request->lease_us)));
}

tarn_error *queue_renew(state_db *s, const claim *c, int64_t lease_us) {
    return state_write(s, renew, &(hold_request){.claim = c, .lease_us = lease_us});
}

static bool was_taken_over(const hold_request *request) {
    return request->claim->is_queued && request->status == CLAIM_LOST;
}

// The step's hold has the token of its pipeline's, so the two are renewed and given up together.
static tarn_error *hold_step_if_free(db *d, void *context) {
    hold_request *request = context;
    const run_record *step = request->record;
    TRY(check(d, request));
    if (was_taken_over(request))
        return NULL;
    TRY(find_holder_of(d, step->kind, step->id, &request->holder));
    if (g_strcmp0(request->holder, step->run_id) == 0) // From before this run was taken over.
        g_clear_pointer(&request->holder, g_free);
    if (request->holder)
        return NULL;
    TRY(db_execute(
        d, DB_SQL_WITH("insert into holds select $1, $2, run_id, token, $3, lease_until from holds "
                       "where token = $4 and kind = $5 on conflict (kind, id) do update set "
                       "run_id = excluded.run_id, token = $4, owner = $3, "
                       "lease_until = excluded.lease_until",
                       DB_TEXT(step->kind), DB_TEXT(step->id), DB_TEXT(request->state->owner),
                       DB_TEXT(request->claim->token), DB_TEXT(request->claim->kind))));
    return runs_store(d, step, request->state->owner);
}

tarn_error *queue_claim_step(state_db *s, const claim *c, const run_record *step, char **holder) {
    hold_request request = {.state = s, .claim = c, .record = step};
    tarn_error *error = state_write(s, hold_step_if_free, &request);
    *holder = request.holder;
    return error;
}

static tarn_error *save(db *d, void *context) {
    hold_request *request = context;
    const run_record *r = request->record;
    TRY(check(d, request));
    if (r->position > 0 && run_has_ended(r))
        TRY(db_execute(
            d, DB_SQL_WITH("delete from holds where kind = $1 and id = $2 and token = $3",
                           DB_TEXT(r->kind), DB_TEXT(r->id), DB_TEXT(request->claim->token))));
    return was_taken_over(request) ? NULL : runs_store(d, r, request->state->owner);
}

tarn_error *queue_save(state_db *s, const claim *c, const run_record *r) {
    return state_write(s, save, &(hold_request){.state = s, .claim = c, .record = r});
}

static tarn_error *release(db *d, void *context) {
    hold_request *request = context;
    TRY(check(d, request));
    if (was_taken_over(request))
        return NULL;
    TRY(db_execute(d, DB_SQL_WITH("update runs set status = 'queued' "
                                  "where run_id = $1 and status = 'running'",
                                  DB_TEXT(request->claim->run_id))));
    return db_execute(
        d, DB_SQL_WITH("delete from holds where token = $1", DB_TEXT(request->claim->token)));
}

tarn_error *queue_release(state_db *s, const claim *c) {
    return state_write(s, release, &(hold_request){.claim = c});
}

static tarn_error *finish(db *d, void *context) {
    hold_request *request = context;
    TRY(check(d, request));
    if (was_taken_over(request))
        return NULL;
    bool was_stopped = request->record ? request->record->status == RUN_CANCELLED
                                       : request->why->kind == TARN_CANCELLED;
    if (request->claim->is_queued && was_stopped && request->status != CLAIM_CANCELLED) {
        TRY(db_execute(d, DB_SQL_WITH("update queue set at_work = 0 where run_id = $1",
                                      DB_TEXT(request->claim->run_id))));
        return release(d, request);
    }
    return request->record
               ? runs_store(d, request->record, request->state->owner)
               : runs_end_unattended(request->state, d, request->claim->run_id, request->why);
}

tarn_error *queue_finish(state_db *s, const claim *c, const run_record *r) {
    return state_write(s, finish, &(hold_request){.state = s, .claim = c, .record = r});
}

tarn_error *queue_fail(state_db *s, const claim *c, const tarn_error *why) {
    return state_write(s, finish, &(hold_request){.state = s, .claim = c, .why = why});
}
