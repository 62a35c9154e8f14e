#include "ops/data/session_child.h"

#include "ops/data/query_order.h"
#include "pgwire/rows.h"
#include "query/postgres/client_query.h"

enum {
    FRAME_BYTES = 48 * 1024 // With one more row, it mostly still fits a pipe.
};

typedef struct {
    sql_query *query;
    json *columns;
    batch *batch; // The one in hand, or NULL.
    size_t row;   // The next in that.
} cursor;

struct session_child {
    ordered_lake lake;
    int64_t transaction;
    GHashTable *pins;
    cut_pins *cuts;
    GHashTable *cursors; // By number.
    void *ended;         // The number of one that is to be freed, or NULL.
};

static void cursor_free(void *self) {
    cursor *c = self;
    batch_free(c->batch);
    json_free(c->columns);
    sql_free(c->query);
    g_free(c);
}

static void *cursor_key(const json *order) {
    return GSIZE_TO_POINTER(json_int(json_get(order, "cursor"), 0));
}

static void fill_head(GString *frame, frame_kind kind) {
    uint32_t size = (uint32_t)(frame->len - FRAME_HEAD_BYTES);
    frame->str[0] = (char)kind;
    memcpy(frame->str + 1, &size, sizeof size);
}

void session_frame_wrap(GString *body, frame_kind kind) {
    fill_head(g_string_prepend_len(body, (char[FRAME_HEAD_BYTES]){0}, FRAME_HEAD_BYTES), kind);
}

tarn_error *session_child_new(const json *first_order, session_child **out) {
    g_autoptr(session_child) s = g_new(session_child, 1);
    *s = (session_child){.pins = query_pins_new(),
                         .cuts = cut_pins_new(),
                         .cursors = g_hash_table_new_full(NULL, NULL, NULL, cursor_free)};
    TRY(ordered_lake_open(first_order, &s->lake));
    engine_keep_instance_warm(s->lake.lake->engine);
    *out = g_steal_pointer(&s);
    return NULL;
}

void session_child_free(session_child *s) {
    if (!s)
        return;
    g_hash_table_unref(s->cursors);
    g_hash_table_unref(s->pins);
    cut_pins_free(s->cuts);
    ordered_lake_clear(&s->lake);
    g_free(s);
}

static client_query read_query(session_child *s, const json *order) {
    int64_t transaction = json_int(json_get(order, "transaction"), 0);
    if (transaction != s->transaction) {
        g_hash_table_remove_all(s->pins);
        cut_pins_release(s->cuts);
        s->transaction = transaction;
    }
    sql_globals_set_parameters(s->lake.globals, json_get(order, "parameters"));
    client_query query = {.scope = ordered_lake_scope(&s->lake),
                          .client = json_get(order, "client"),
                          .text = json_text_at(order, "sql")};
    query.scope.pins = s->pins;
    query.scope.cuts = s->cuts;
    return query;
}

static tarn_error *describe(session_child *s, const json *order, json *answer) {
    client_query query = read_query(s, order);
    return client_query_describe(&query, json_add(answer, "parameters", json_new_array()),
                                 json_add(answer, "columns", json_new_array()));
}

static tarn_error *open_cursor(session_child *s, const json *order, json *answer) {
    client_query query = read_query(s, order);
    json *columns = json_add(answer, "columns", json_new_array());
    sql_query *q = NULL;
    TRY(client_query_open(&query, &q, columns));
    cursor *c = g_new(cursor, 1);
    *c = (cursor){.query = q, .columns = json_copy(columns)};
    g_hash_table_insert(s->cursors, cursor_key(order), c);
    return NULL;
}

static tarn_error *print_rows(GString *frame, frame_printer print) {
    if (frame->len == FRAME_HEAD_BYTES)
        return NULL;
    fill_head(frame, FRAME_ROWS);
    TRY(print(frame));
    g_string_truncate(frame, FRAME_HEAD_BYTES);
    return NULL;
}

static tarn_error *send_rows(cursor *c, const json *order, frame_printer print, int64_t *count) {
    g_autoptr(pgwire_row_format) format = NULL;
    TRY(pgwire_row_format_new(c->columns, json_get(order, "fields"), json_text_at(order, "zone"),
                              &format));
    g_autoptr(GString) frame = g_string_set_size(g_string_new(NULL), FRAME_HEAD_BYTES);
    for (int64_t most = json_int(json_get(order, "rows"), 0); *count < most; ++*count) {
        if (!c->batch || c->row == c->batch->count) {
            g_clear_pointer(&c->batch, batch_free);
            c->row = 0;
            TRY(sql_next(c->query, &c->batch));
        }
        if (!c->batch)
            break;
        TRY(pgwire_row_write(frame, format, c->batch, c->row++));
        if (frame->len >= FRAME_BYTES)
            TRY(print_rows(frame, print));
    }
    return print_rows(frame, print);
}

static tarn_error *fetch(session_child *s, const json *order, frame_printer print, json *answer) {
    cursor *c = g_hash_table_lookup(s->cursors, cursor_key(order));
    if (!c)
        return error_new(TARN_FAILED, "the cursor is not open");
    int64_t count = 0;
    tarn_error *error = send_rows(c, order, print, &count);
    if (error || count < json_int(json_get(order, "rows"), 0))
        s->ended = cursor_key(order);
    json_add(answer, "rows", json_new_int(count));
    g_autoptr(GPtrArray) warnings = job_take_warnings(s->lake.job);
    g_ptr_array_add(warnings, NULL);
    json_add(answer, "warnings", json_new_texts((const char *const *)warnings->pdata));
    return error;
}

tarn_error *session_child_answer(session_child *s, const json *order, frame_printer print,
                                 GString *last) {
    if (json_says(order, "do", "close")) {
        s->ended = cursor_key(order);
        return NULL;
    }
    TRY(ordered_lake_take_datasets(&s->lake, order));
    g_autoptr(json) answer = json_new_object();
    bool fetches = json_says(order, "do", "fetch");
    g_autoptr(tarn_error) fault = fetches                          ? fetch(s, order, print, answer)
                                  : json_says(order, "do", "open") ? open_cursor(s, order, answer)
                                                                   : describe(s, order, answer);
    // Those of opening are about damaged datasets, and name the server's paths.
    if (!fetches)
        g_ptr_array_unref(job_take_warnings(s->lake.job));
    if (!fault)
        json_write(last, answer);
    else if (fetches)
        query_faults_write(DENIED_UNANSWERABLE, fault, last);
    else
        query_faults_write(fault->kind == TARN_INVALID ? DENIED_BAD_REQUEST : NOT_DENIED, fault,
                           last);
    session_frame_wrap(last, fault ? FRAME_FAULTS : FRAME_ANSWER);
    return NULL;
}

void session_child_tidy(session_child *s) {
    g_hash_table_remove(s->cursors, g_steal_pointer(&s->ended));
}
