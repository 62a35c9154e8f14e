#include "state/queue/requests.h"

#include "state/database/access.h"
#include "state/runs/run_rows.h"

static tarn_error *put_waiting(db *d, const queue_request *request, char **run_id) {
    g_autoptr(run_record) r = run_record_new(NULL, request->kind, request->id, request->trigger);
    r->status = RUN_QUEUED;
    r->dataset = g_strdup(request->dataset);
    int64_t now_us = 0;
    TRY(state_now_us(d, &now_us));
    TRY(db_execute(
        d, DB_SQL_WITH("insert into queue values ($1, $2, $3, $4, $5, $6, 0, 0, 0, $7, $8)",
                       DB_TEXT(r->run_id), DB_TEXT(r->kind), DB_TEXT(r->id), DB_TEXT(r->trigger),
                       DB_NUMBER(request->by_event), DB_NUMBER(now_us),
                       DB_TEXT(request->range.from ?: ""), DB_TEXT(request->range.to ?: ""))));
    *run_id = g_strdup(r->run_id);
    return runs_put(d, r, "");
}

tarn_error *queue_put(db *d, const queue_request *request, char **run_id) {
    g_autofree char *waiting = NULL;
    TRY(db_query(d,
                 DB_SQL_WITH("select run_id from queue where kind = $1 and id = $2 and started = 0 "
                             "and range_from = $3 and range_to = $4",
                             DB_TEXT(request->kind), DB_TEXT(request->id),
                             DB_TEXT(request->range.from ?: ""), DB_TEXT(request->range.to ?: "")),
                 state_keep_text, &waiting));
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

tarn_error *queue_forget(db *d, const char *run_id) {
    TRY(db_execute(d, DB_SQL_WITH("delete from queue where run_id = $1", DB_TEXT(run_id))));
    TRY(db_execute(d, DB_SQL_WITH("delete from holds where run_id = $1", DB_TEXT(run_id))));
    return db_execute(d,
                      DB_SQL_WITH("delete from cancellations where run_id = $1", DB_TEXT(run_id)));
}
