#include "state/queue/followers.h"

#include "state/database/access.h"
#include "state/queue/definition_status.h"
#include "state/queue/events.h"
#include "state/queue/holds.h"
#include "state/runs/reads.h"

#define SOURCE_KIND "source"
#define PAUSE_AFTER_FAULT_US MINUTE_US

void follower_status_clear(follower_status *status) {
    g_clear_pointer(&status->trouble, g_free);
}

typedef struct {
    const char *source_id;
    follower_status *out;
    int64_t now_us;
} status_search;

static tarn_error *keep_status(void *context, const db_value *cells) {
    const status_search *search = context;
    bool is_at_work = hold_is_alive(cells + 4, search->now_us);
    *search->out = (follower_status){.as_of_us = cells[0].number,
                                     .retained_bytes = cells[1].number,
                                     .tables_behind = cells[2].number,
                                     .trouble = is_at_work ? g_strdup(cells[3].text) : NULL,
                                     .is_at_work = is_at_work};
    return NULL;
}

static tarn_error *read_status(db *d, void *context) {
    status_search *search = context;
    TRY(state_now_us(d, &search->now_us));
    return db_query(d,
                    DB_SQL_WITH("select as_of, retained_bytes, tables_behind, trouble, h.owner, "
                                "h.lease_until from followers f "
                                "left join holds h on h.run_id = f.run_id where f.id = $1",
                                DB_TEXT(search->source_id)),
                    keep_status, search);
}

tarn_error *followers_read(state_db *s, const char *source_id, follower_status *out) {
    out->retained_bytes = -1;
    return state_read(s, read_status, &(status_search){.source_id = source_id, .out = out});
}

static tarn_error *put_status(db *d, const follower_news *news) {
    const follower_status *status = &news->status;
    g_autofree char *trouble = status->trouble ? g_utf8_make_valid(status->trouble, -1) : NULL;
    return db_execute(
        d, DB_SQL_WITH("insert into followers values ($1, $2, $3, $4, $5, $6) on conflict (id) do "
                       "update set run_id = $2, retained_bytes = $4, tables_behind = $5, "
                       "trouble = $6, as_of = case when followers.as_of > $3 then followers.as_of "
                       "else $3 end",
                       DB_TEXT(news->run->id), DB_TEXT(news->run->run_id),
                       DB_NUMBER(status->as_of_us), DB_NUMBER(status->retained_bytes),
                       DB_NUMBER(status->tables_behind), DB_TEXT(trouble)));
}

static tarn_error *tell(db *d, void *context) {
    const follower_news *news = context;
    const run_record *run = news->run;
    TRY(put_status(d, news));
    TRY(definition_status_put_success(d, run, news->status.as_of_us));
    for (size_t i = 0; i < json_count(news->versions); i++)
        TRY(events_put_version(d, json_key_at(news->versions, i),
                               json_int(json_at(news->versions, i), NO_VERSION), run->run_id));
    for (guint i = 0; i < news->reports->len; i++)
        TRY(events_put_of_dataset(d, news->reports->pdata[i]));
    for (size_t i = 0; i < json_count(news->read_times); i++)
        TRY(reads_put(d, json_key_at(news->read_times, i),
                      json_int(json_at(news->read_times, i), 0)));
    if (news->has_failed)
        return events_put_of_run(d, run, EVENT_FAILED, news->status.trouble);
    if (!news->has_succeeded)
        return NULL;
    // Only takeovers in a row, with no progress between them, count against a run without end.
    TRY(db_execute(
        d, DB_SQL_WITH("update queue set takeovers = 0 where run_id = $1", DB_TEXT(run->run_id))));
    return events_put_of_run(d, run, EVENT_SUCCEEDED, NULL);
}

tarn_error *followers_tell(state_db *s, const follower_news *news) {
    return state_write(s, tell, (follower_news *)news);
}

typedef struct {
    const char *source_id;
    int64_t obstacles;
} vacancy;

#define OF_SOURCE " kind = '" SOURCE_KIND "' and id = $1"

static tarn_error *count_obstacles(db *d, void *context) {
    vacancy *v = context;
    return db_query_number(
        d,
        DB_SQL_WITH("select (select count(*) from queue where" OF_SOURCE ") + "
                    "(select count(*) from standings where" OF_SOURCE " and paused = 1) + "
                    "(select count(*) from (select status, started_by, finished_at from runs "
                    "where" OF_SOURCE " order by started_at desc limit 1) as newest "
                    "where status = 'running' or started_by = '" FOLLOW_TRIGGER "' and "
                    "status in ('failed', 'cancelled') and finished_at > $2)",
                    DB_TEXT(v->source_id), DB_NUMBER(clock_now_us() - PAUSE_AFTER_FAULT_US)),
        &v->obstacles);
}

static tarn_error *queue_if_vacant(db *d, void *context) {
    vacancy *v = context;
    TRY(count_obstacles(d, v));
    queue_request request = {.kind = SOURCE_KIND, .id = v->source_id, .trigger = FOLLOW_TRIGGER};
    return v->obstacles ? NULL : queue_put(d, &request, NULL);
}

tarn_error *followers_keep_queued(state_db *s, const char *source_id) {
    vacancy v = {.source_id = source_id};
    TRY(state_read(s, count_obstacles, &v));
    return v.obstacles ? NULL : state_write(s, queue_if_vacant, &v);
}

tarn_error *followers_find_demand(state_db *s, const char *source_id, follower_demand *out) {
    definition_status known;
    TRY(definition_status_read(s, SOURCE_KIND, source_id, &known));
    bool is_awaited = false;
    TRY(state_query(
        s,
        DB_SQL_WITH("select 1 from queue where" OF_SOURCE " and started = 0", DB_TEXT(source_id)),
        state_note_row, &is_awaited));
    *out = known.paused ? FOLLOWER_PAUSED : is_awaited ? FOLLOWER_IN_THE_WAY : FOLLOWER_WANTED;
    return NULL;
}
