#include "connectors/postgres/capture/guard.h"

#include "connectors/postgres/capture/history.h"
#include "connectors/postgres/read/fingerprint.h"

struct log_guard {
    pg_publication *publication;
    source_session *session;
    log_history *history;
    // From a plan to its fingerprint. A position stores the one from before the pass and is checked
    // against one from after the next, so that no moment between them goes unwatched.
    GHashTable *before, *after;
    lsn from, until;
};

static int64_t generation_of(const json *object) {
    return json_int(json_get(object, "generation"), 0);
}

static bool is_current(const log_guard *g, const json *position) {
    return position && generation_of(position) == generation_of(g->session->memory);
}

tarn_error *log_guard_void_positions(source_session *session) {
    json_set(session->memory, "generation", json_new_int(generation_of(session->memory) + 1));
    return session->save_memory(session);
}

static void free_fingerprint(void *fingerprint) {
    json_free(fingerprint);
}

static tarn_error *take_fingerprints(const log_guard *g, GHashTable **out) {
    g_autofree pg_fingerprint_request *requests =
        g_new(pg_fingerprint_request, g->session->plan_count);
    g_autoptr(GPtrArray) plans = g_ptr_array_new();
    for (size_t i = 0; i < g->session->plan_count; i++) {
        table_plan *plan = g->session->plans[i];
        if (plan->follows != READ_LOG || !plan->is_due)
            continue;
        requests[plans->len] = (pg_fingerprint_request){
            .table = plan->table, .columns = plan->columns, .column_count = plan->column_count};
        g_ptr_array_add(plans, plan);
    }
    TRY(pg_publication_inspect(g->publication));
    TRY(pg_fingerprint_take(g->publication->server, requests, plans->len));
    *out = g_hash_table_new_full(NULL, NULL, NULL, free_fingerprint);
    for (guint i = 0; i < plans->len; i++) {
        pg_fingerprint_set(requests[i].fingerprint, "publication",
                           pg_publication_member(g->publication, requests[i].table));
        g_hash_table_insert(*out, plans->pdata[i], requests[i].fingerprint);
    }
    return NULL;
}

tarn_error *log_guard_open(pg_publication *p, source_session *session, log_guard **out) {
    g_autoptr(log_guard) g = g_new(log_guard, 1);
    *g = (log_guard){.publication = p, .session = session};
    TRY(log_history_open(p->server, &g->history));
    TRY(take_fingerprints(g, &g->before));
    for (size_t i = 0; i < session->plan_count; i++)
        if (session->plans[i]->follows == READ_LOG && is_current(g, session->plans[i]->position))
            log_history_expect(g->history, session->plans[i]->position);
    if (is_current(g, json_get(session->memory, "seen")))
        log_history_expect(g->history, json_get(session->memory, "seen"));
    *out = g_steal_pointer(&g);
    return NULL;
}

void log_guard_free(log_guard *g) {
    if (!g)
        return;
    log_history_free(g->history);
    g_clear_pointer(&g->before, g_hash_table_unref);
    g_clear_pointer(&g->after, g_hash_table_unref);
    g_free(g);
}

void log_guard_add(log_guard *g, const log_message *m) {
    log_history_add(g->history, m);
}

tarn_error *log_guard_finish(log_guard *g, lsn from, lsn until) {
    g->from = from;
    g->until = until;
    if (!log_history_finish(g->history, from, until))
        TRY(log_guard_void_positions(g->session));
    return log_guard_look_again(g);
}

void log_guard_extend(log_guard *g, lsn until) {
    g->until = until;
    log_history_extend(g->history, until);
}

tarn_error *log_guard_look_again(log_guard *g) {
    g_clear_pointer(&g->after, g_hash_table_unref);
    return take_fingerprints(g, &g->after);
}

const char *log_guard_find_doubt(const log_guard *g, const table_plan *plan, const json *position) {
    const json *stored = json_get(position, "fingerprint"),
               *now = g_hash_table_lookup(g->after, plan);
    if (!stored)
        return "its position is from Tarn 0.1.0, which could not see every change to the server";
    if (!is_current(g, position))
        return "the server may have been restored or replaced, since its log is not provably the "
               "one that was read before";
    // If it left just before the position was taken, both fingerprints agree on that.
    if (!json_get(now, "publication"))
        return "the publication does not give all its changes";
    return pg_fingerprint_compare(stored, now, false);
}

static json *end_of_pass(const log_guard *g) {
    json *position = json_new_object();
    log_history_mark(g->history, position);
    json_add(position, "generation", json_new_int(generation_of(g->session->memory)));
    return position;
}

json *log_guard_pass_position(const log_guard *g) {
    json *position = end_of_pass(g);
    json_add(position, "read_ahead", NULL);
    return position;
}

json *log_guard_position(const log_guard *g, const table_plan *plan) {
    json *position = end_of_pass(g);
    json_add(position, "fingerprint", json_copy(g_hash_table_lookup(g->before, plan)));
    return position;
}

tarn_error *log_guard_note_read(const log_guard *g, bool has_more, json *position) {
    return log_history_mark_read(g->history, has_more, position);
}

json *log_guard_position_beside(const log_guard *g, const table_plan *plan) {
    json *position = log_guard_position(g, plan);
    log_history_mark_read_beside(g->history, position);
    return position;
}

void log_guard_remember(const log_guard *g) {
    json_set(g->session->memory, "seen", end_of_pass(g));
}

lsn log_guard_find_needed(const log_guard *g) {
    lsn needed = g->until;
    for (size_t i = 0; i < g->session->plan_count; i++) {
        const table_plan *plan = g->session->plans[i];
        // A table whose position is void, or behind the slot, needs a complete read anyway.
        if (!plan->is_in_step && plan->follows == READ_LOG && is_current(g, plan->position) &&
            position_lsn(plan->position) >= g->from)
            needed = MIN(needed, position_lsn(plan->position));
    }
    return needed;
}

tarn_error *log_guard_is_same_server(const log_guard *g, bool *out) {
    return log_history_is_current(g->history, out);
}
