#include "ops/data/query_session.h"

#include "base/clock.h"
#include "ops/data/query_order.h"
#include "ops/data/session_child.h"
#include "ops/internal.h"
#include "ops/token.h"
#include "pgwire/error.h"

#define CHILD_LIFE_US (10 * MINUTE_US)
#define CHILD_EXIT_US (2 * SECOND_US)

struct query_session {
    host *host;
    char *token;
    ops_context *ops;
    job *job;
    int64_t limit_us;
    GString *frame; // The body of the last.

    process *child;       // NULL until it is needed.
    int64_t retires_us;   // From then on, it ends as soon as it holds nothing.
    char *datasets_stamp; // Of those that it knows.
    int64_t last_cursor, last_lost_cursor;
    int open_cursors;

    int64_t transaction;
    bool has_pins, has_lost_pins;
};

static tarn_error *refuse_token(void) {
    tarn_error *e = pgwire_error("28P01", "the token is unknown, revoked or expired");
    return error_deny(error_hint(e, "the password is a token; `tarn token create` makes one"),
                      DENIED_UNAUTHENTICATED);
}

// Checks the token, and follows a reload of the definitions.
static tarn_error *admit(query_session *s) {
    g_autoptr(ops_context) now = ops_open_remote(s->host);
    if (s->ops && s->ops->project == now->project) {
        bool holds = false;
        TRY(ops_token_holds(now, s->token, &holds));
        return holds ? NULL : refuse_token();
    }
    TRY(ops_admit_token(now, s->token));
    if (!now->role)
        return refuse_token();
    ops_close(s->ops);
    s->ops = g_steal_pointer(&now);
    g_clear_pointer(&s->datasets_stamp, g_free);
    s->retires_us = 0; // It has the old macros and limits.
    return NULL;
}

tarn_error *query_session_open(host *h, const char *token, const atomic_bool *cancelled,
                               query_session **out) {
    query_session *s = g_new(query_session, 1);
    *s = (query_session){.host = h,
                         .token = g_strdup(token),
                         .job = job_new(&(job_settings){.cancelled = cancelled}),
                         .frame = g_string_new(NULL)};
    tarn_error *error = admit(s) ?: ops_need(s->ops, GRANT_VIEW_DATASET, NULL);
    if (error)
        query_session_close(s);
    else
        *out = s;
    return error;
}

static void kill_child(query_session *s) {
    g_clear_pointer(&s->child, process_free);
    g_clear_pointer(&s->datasets_stamp, g_free);
    s->last_lost_cursor = s->last_cursor;
    s->open_cursors = 0;
    s->has_lost_pins |= s->has_pins;
}

// Lets it remove its scratch folder first.
static void end_child(query_session *s) {
    if (!s->child)
        return;
    process_end_requests(s->child);
    job_set_time_limit(s->job, CHILD_EXIT_US);
    error_free(process_read(s->child, &(char){0}, 1, &(size_t){0}));
    job_set_time_limit(s->job, 0);
    kill_child(s);
}

void query_session_close(query_session *s) {
    if (!s)
        return;
    end_child(s);
    ops_close(s->ops);
    job_free(s->job);
    g_string_free(s->frame, TRUE);
    g_free(s->token);
    g_free(s);
}

job *query_session_job(query_session *s) {
    return s->job;
}

void query_session_rest(query_session *s) {
    if (!s->has_pins && s->open_cursors == 0 && g_get_monotonic_time() > s->retires_us)
        end_child(s);
}

void query_session_end_transaction(query_session *s) {
    s->transaction++;
    s->has_pins = s->has_lost_pins = false;
}

tarn_error *query_session_begin_work(query_session *s, int64_t limit_us) {
    TRY(admit(s));
    query_session_rest(s);
    s->limit_us = limit_us;
    job_set_time_limit(s->job, limit_us);
    return NULL;
}

tarn_error *query_session_end_work(query_session *s, tarn_error *error) {
    g_autoptr(tarn_error) stopped = error && !error->denial ? job_check(s->job) : NULL;
    job_set_time_limit(s->job, 0);
    if (!stopped)
        return error;
    error_free(error);
    if (stopped->kind == TARN_CANCELLED)
        return pgwire_error("57014", "the query was cancelled at the client's request");
    return query_ran_late(s->limit_us,
                          "narrow it, fetch its rows in portions, or raise the "
                          "session's statement_timeout or the server's --query-timeout");
}

static tarn_error *send_order(query_session *s, const json *order) {
    g_autoptr(GString) line = g_string_new(NULL);
    json_write(line, order);
    g_string_append_c(line, '\n');
    return process_write(s->child, line->str, line->len);
}

static tarn_error *start_child(query_session *s) {
    TRY(query_child_start(s->ops, &(process_settings){.job = s->job, .takes_requests = true},
                          &s->child));
    s->retires_us = g_get_monotonic_time() + CHILD_LIFE_US;
    g_autoptr(json) order = query_order_new(s->ops);
    json_add(order, "session", json_new_boolean(true));
    return send_order(s, order);
}

static tarn_error *read_exactly(query_session *s, char *bytes, size_t size) {
    for (size_t got = 0; size > 0; bytes += got, size -= got) {
        TRY(process_read(s->child, bytes, size, &got));
        if (got == 0)
            return error_new(TARN_FAILED, "the query's process gave no answer");
    }
    return NULL;
}

// Sends the order, and reads frames until one that holds no rows.
static tarn_error *converse(query_session *s, const json *order, const session_fetch *how,
                            frame_kind *last) {
    if (!s->child)
        TRY(start_child(s));
    TRY(send_order(s, order));
    for (;;) {
        char head[FRAME_HEAD_BYTES];
        TRY(read_exactly(s, head, sizeof head));
        uint32_t size = 0;
        memcpy(&size, head + 1, sizeof size);
        TRY(read_exactly(s, g_string_set_size(s->frame, size)->str, size));
        *last = (frame_kind)head[0];
        if (*last != FRAME_ROWS || !how)
            return NULL;
        TRY(how->on_rows(how->context, s->frame->str, size));
    }
}

static tarn_error *ask(query_session *s, const json *order, const session_fetch *how, json **out) {
    frame_kind last = FRAME_ROWS;
    tarn_error *error = converse(s, order, how, &last);
    if (error || last == FRAME_LAST_FAULTS)
        kill_child(s);
    TRY(error);
    return last == FRAME_ANSWER ? json_parse(s->frame->str, s->frame->len, out)
                                : query_faults_read(s->frame);
}

static tarn_error *ask_about(query_session *s, const char *verb, const session_query *query,
                             json **out) {
    if (s->has_lost_pins)
        return error_hint(pgwire_error("40001", "the transaction lost its versions of the datasets "
                                                "when a query was stopped"),
                          "roll all of it back, and begin again");
    g_autoptr(json) order = json_new_object();
    json_add(order, "do", json_new_string(verb));
    json_add(order, "sql", json_new_string(query->sql));
    json_add(order, "parameters", json_copy(query->parameters));
    json_add(order, "client", json_copy(query->client));
    json_add(order, "transaction", json_new_int(s->transaction));
    json_add(order, "cursor", json_new_int(++s->last_cursor));
    TRY(query_order_add_datasets(s->ops, order, &s->datasets_stamp));
    tarn_error *error = ask(s, order, NULL, out);
    s->has_pins |= s->child != NULL;
    return error;
}

tarn_error *query_session_describe(query_session *s, const session_query *query, json **out) {
    return ask_about(s, "describe", query, out);
}

tarn_error *query_session_open_cursor(query_session *s, const session_query *query, int64_t *cursor,
                                      json **columns) {
    g_autoptr(json) answer = NULL;
    TRY(ask_about(s, "open", query, &answer));
    s->open_cursors++;
    *cursor = s->last_cursor;
    *columns = json_copy(json_get(answer, "columns"));
    return NULL;
}

static json *cursor_order(const char *verb, int64_t cursor) {
    json *order = json_new_object();
    json_add(order, "do", json_new_string(verb));
    json_add(order, "cursor", json_new_int(cursor));
    return order;
}

tarn_error *query_session_fetch(query_session *s, int64_t *cursor, const session_fetch *how,
                                int64_t *count) {
    if (*cursor <= s->last_lost_cursor) {
        *cursor = 0;
        return error_hint(pgwire_error("24000", "the cursor was lost when a query was stopped"),
                          "open it again");
    }
    g_autoptr(json) order = cursor_order("fetch", *cursor);
    json_add(order, "rows", json_new_int(how->most_rows));
    json_add(order, "fields", json_copy(how->fields));
    json_add(order, "zone", json_new_string(how->time_zone));
    g_autoptr(json) answer = NULL;
    tarn_error *error = ask(s, order, how, &answer);
    *count = json_int(json_get(answer, "rows"), 0);
    const json *warnings = json_get(answer, "warnings");
    for (size_t i = 0; i < json_count(warnings); i++)
        how->on_warning(how->context, json_text(json_at(warnings, i)));
    if (error || *count < how->most_rows) {
        s->open_cursors -= s->child != NULL;
        *cursor = 0;
    }
    return error;
}

void query_session_close_cursor(query_session *s, int64_t cursor) {
    if (cursor <= s->last_lost_cursor)
        return;
    s->open_cursors--;
    g_autoptr(json) order = cursor_order("close", cursor);
    g_autoptr(tarn_error) error = send_order(s, order);
    if (error)
        kill_child(s);
}
