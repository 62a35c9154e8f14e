#include "state/runs/reads.h"

#include "state/database/access.h"

tarn_error *reads_put(db *d, const char *dataset_id, int64_t instant_us) {
    return db_execute(d, DB_SQL_WITH("insert into dataset_reads values ($1, $2) "
                                     "on conflict (dataset) do update set read_at = $2 "
                                     "where dataset_reads.read_at < $2",
                                     DB_TEXT(dataset_id), DB_NUMBER(instant_us)));
}

tarn_error *reads_put_ending(db *d, const run_record *r) {
    if (r->status != RUN_SUCCEEDED || !r->dataset || g_str_equal(r->kind, "restore"))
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
