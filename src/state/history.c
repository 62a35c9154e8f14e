#include "state/history.h"

#include "state/database/access.h"
#include "state/queue/dead_process.h"
#include "state/runs/run_rows.h"

static tarn_error *select_runs(state_db *s, const db_statement *statement, GPtrArray **out) {
    TRY(state_recover_runs(s));
    g_autoptr(GPtrArray) runs = run_records_new();
    TRY(state_query(s, statement, runs_collect, runs));
    for (guint i = 0; i < runs->len; i++) {
        run_record *r = runs->pdata[i];
        if (r->steps)
            TRY(state_query(s,
                            DB_SQL_WITH(SELECT_RUNS
                                        "where run_id = $1 and place > 0 order by place",
                                        DB_TEXT(r->run_id)),
                            runs_collect, r->steps));
    }
    *out = g_steal_pointer(&runs);
    return NULL;
}

tarn_error *state_list_runs(state_db *s, const char *id, int64_t limit, GPtrArray **out) {
    db_value most = DB_NUMBER(limit < 0 ? INT64_MAX : limit);
    if (id)
        return select_runs(s,
                           DB_SQL_WITH(SELECT_RUNS
                                       "where id = $1 order by started_at desc limit $2",
                                       DB_TEXT(id), most),
                           out);
    return select_runs(
        s, DB_SQL_WITH(SELECT_RUNS "where place = 0 order by started_at desc limit $1", most), out);
}

tarn_error *state_list_runs_before(state_db *s, const char *id, run_position from, int64_t limit,
                                   GPtrArray **out) {
    return select_runs(s,
                       DB_SQL_WITH(SELECT_RUNS "where place = 0 and id = coalesce($1, id) "
                                               "and (started_at, run_id) < ($2, $3) "
                                               "order by started_at desc, run_id desc limit $4",
                                   DB_TEXT(id), DB_NUMBER(from.started_us), DB_TEXT(from.run_id),
                                   DB_NUMBER(limit)),
                       out);
}

#define NEWEST_RUN(statuses)                                                                       \
    "select run_id from (select run_id from runs where id = $1 and kind = $2 and place = 0 "       \
    "and status in (" statuses ") order by started_at desc limit 1) as newest"
#define NEWEST_ENDED NEWEST_RUN("'succeeded', 'failed', 'cancelled'")
#define NEWEST_NOT_CANCELLED NEWEST_RUN("'succeeded', 'failed'")

tarn_error *state_list_latest_runs(state_db *s, const char *kind, const char *id, GPtrArray **out) {
    const char *sql =
        SELECT_RUNS "where place = 0 and run_id in ("
                    "select run_id from queue where id = $1 and kind = $2 union "
                    "select run_id from holds where id = $1 and kind = $2 union " NEWEST_ENDED
                    " union " NEWEST_NOT_CANCELLED ") order by started_at desc";
    return select_runs(s, DB_SQL_WITH(sql, DB_TEXT(id), DB_TEXT(kind)), out);
}

tarn_error *state_find_run(state_db *s, const char *run_id, run_record **out) {
    g_autoptr(GPtrArray) runs = NULL;
    TRY(select_runs(s, DB_SQL_WITH(SELECT_RUNS "where run_id = $1 and place = 0", DB_TEXT(run_id)),
                    &runs));
    *out = runs->len ? g_ptr_array_steal_index(runs, 0) : NULL;
    return NULL;
}

// A run whose process died has no end, so its start counts.
#define EXPIRED_RUNS                                                                               \
    "from runs where place = 0 and started_at < $1 and finished_at < $1 "                          \
    "and status not in ('queued', 'running')"

static tarn_error *remove_expired(db *d, void *before_us) {
    db_value before = DB_NUMBER(*(int64_t *)before_us);
    TRY(db_execute(
        d, DB_SQL_WITH("delete from log_lines where run_id in (select run_id " EXPIRED_RUNS ")",
                       before)));
    return db_execute(
        d,
        DB_SQL_WITH("delete from runs where run_id in (select run_id " EXPIRED_RUNS ")", before));
}

tarn_error *state_prune_runs(state_db *s, int64_t before_us, bool dry_run, int64_t *count) {
    *count = 0;
    TRY(state_recover_runs(s));
    TRY(state_query(s, DB_SQL_WITH("select count(*) " EXPIRED_RUNS, DB_NUMBER(before_us)),
                    db_keep_number, count));
    return dry_run || *count == 0 ? NULL : state_write(s, remove_expired, &before_us);
}

// Only the trigger of an event has a colon, before its subject.
#define SURPLUS_RUNS                                                                               \
    "select run_id from (select run_id, row_number() over (partition by status = 'succeeded' and " \
    "rejected = 0 order by started_at desc) as age from runs where id = $1 and kind = $2 and "     \
    "place = 0 and started_by like '%:%' and status not in ('queued', 'running')) as aged "        \
    "where age > $3"

typedef struct {
    const char *kind, *id;
    int64_t kept;
} thinning;

static tarn_error *remove_surplus(db *d, void *context) {
    const thinning *t = context;
    const db_value values[] = {DB_TEXT(t->id), DB_TEXT(t->kind), DB_NUMBER(t->kept)};
    const char *lines = "delete from log_lines where run_id in (" SURPLUS_RUNS ")";
    const char *runs = "delete from runs where run_id in (" SURPLUS_RUNS ")";
    TRY(db_execute(d, &(db_statement){lines, values, G_N_ELEMENTS(values)}));
    return db_execute(d, &(db_statement){runs, values, G_N_ELEMENTS(values)});
}

tarn_error *state_thin_runs(state_db *s, const char *kind, const char *id, int64_t kept) {
    return state_write(s, remove_surplus, &(thinning){kind, id, kept});
}
