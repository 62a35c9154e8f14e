#include "state/runs/reads.h"

#include "base/options.h"
#include "state/database/access.h"

tarn_error *reads_put(db *d, const char *dataset_id, int64_t instant_us) {
    return db_execute(d, DB_SQL_WITH("insert into dataset_reads values ($1, $2) "
                                     "on conflict (dataset) do update set read_at = $2 "
                                     "where dataset_reads.read_at < $2",
                                     DB_TEXT(dataset_id), DB_NUMBER(instant_us)));
}

tarn_error *reads_put_ending(db *d, const run_record *r) {
    if (r->status != RUN_SUCCEEDED || !r->dataset ||
        g_strv_contains(NAMES("restore", "reshape", "rename"), r->kind))
        return NULL;
    return reads_put(d, r->dataset, r->started_us);
}

static tarn_error *collect_read_time(void *times, const db_value *cells) {
    json_add(times, cells[0].text, json_new_int(cells[1].number));
    return NULL;
}

tarn_error *state_read_times(state_db *s, json **out) {
    g_autoptr(json) times = json_new_object();
    TRY(state_query(s, DB_SQL("select dataset, read_at from dataset_reads"), collect_read_time,
                    times));
    *out = g_steal_pointer(&times);
    return NULL;
}

tarn_error *state_read_time(state_db *s, const char *dataset_id, int64_t *instant_us) {
    *instant_us = 0;
    return state_query(
        s, DB_SQL_WITH("select read_at from dataset_reads where dataset = $1", DB_TEXT(dataset_id)),
        db_keep_number, instant_us);
}

tarn_error *state_forget_dataset(state_db *s, const char *dataset_id) {
    TRY(state_execute(
        s, DB_SQL_WITH("delete from announcements where dataset = $1", DB_TEXT(dataset_id))));
    TRY(state_execute(
        s, DB_SQL_WITH("delete from check_passes where dataset = $1", DB_TEXT(dataset_id))));
    return state_execute(
        s, DB_SQL_WITH("delete from dataset_reads where dataset = $1", DB_TEXT(dataset_id)));
}

typedef struct {
    const char *from, *to;
} renamed_ids;

// What the new id had is removed only if the old one has something, so this can be repeated.
#define MOVE(table, id, condition)                                                                 \
    "delete from " table " where " id " = $2 and " condition " and exists (select 1 from " table   \
    " where " id " = $1 and " condition ")",                                                       \
        "update " table " set " id " = $2 where " id " = $1 and " condition

static tarn_error *move_rows(db *d, void *context) {
    static const char *const statements[] = {
        "delete from announcements where dataset in ($1, $2)",
        "update runs set dataset = $2 where dataset = $1",
        MOVE("check_passes", "dataset", "true"),
        MOVE("dataset_reads", "dataset", "true"),
        MOVE("sweeps", "dataset", "true"),
        // A model and a history have their dataset's id.
        MOVE("standings", "id", "kind in ('step', 'history')"),
        MOVE("troubles", "id", "kind in ('dataset', 'step', 'history')"),
    };
    const renamed_ids *ids = context;
    for (size_t i = 0; i < G_N_ELEMENTS(statements); i++)
        TRY(db_execute(d, DB_SQL_WITH(statements[i], DB_TEXT(ids->from), DB_TEXT(ids->to))));
    return NULL;
}

tarn_error *state_rename_dataset(state_db *s, const char *from, const char *to) {
    return state_write(s, move_rows, &(renamed_ids){from, to});
}
