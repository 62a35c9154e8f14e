#include "state/queue/definition_status.h"

#include "state/database/access.h"

#define OF_WORK " where kind = $1 and id = $2"
#define WORK(work) DB_TEXT((work)->kind), DB_TEXT((work)->id)

// What was requested during a pause. A tick takes precedence over events, as it does in the queue.
enum {
    MISSED_NOTHING,
    MISSED_EVENT,
    MISSED_TICK
};

typedef struct {
    const queue_request *work;
    const char *timetable;
    bool runs_when_new;
    int64_t due_us, now_us;

    definition_status found;
    int64_t missed;
    bool has_timetable;
} status_request;

static tarn_error *keep_status(void *context, const db_value *cells) {
    status_request *change = context;
    change->found = (definition_status){.first_seen_us = cells[0].number,
                                        .succeeded_us = cells[1].number,
                                        .ticked_us = cells[2].number,
                                        .paused = cells[3].number};
    change->missed = cells[4].number;
    change->has_timetable = g_strcmp0(cells[5].text, change->timetable) == 0;
    return NULL;
}

static tarn_error *read_status(db *d, void *context) {
    status_request *change = context;
    return db_query(d,
                    DB_SQL_WITH("select first_seen_at, succeeded_at, ticked_at, paused, missed, "
                                "timetable from standings" OF_WORK,
                                WORK(change->work)),
                    keep_status, change);
}

tarn_error *definition_status_read(state_db *s, const char *kind, const char *id,
                                   definition_status *out) {
    status_request change = {.work = &(queue_request){.kind = kind, .id = id}};
    TRY(state_read(s, read_status, &change));
    *out = change.found;
    return NULL;
}

bool definition_status_is_stale(const definition_status *known, int64_t limit_us, int64_t now_us) {
    int64_t since_us = known->succeeded_us ? known->succeeded_us : known->first_seen_us;
    return limit_us && since_us && now_us - since_us > limit_us;
}

static tarn_error *note_seen(db *d, const queue_request *work, int64_t at_us) {
    return db_execute(d, DB_SQL_WITH("insert into standings values ($1, $2, $3, 0, 0, 0, 0, '') "
                                     "on conflict (kind, id) do update set first_seen_at = $3 "
                                     "where standings.first_seen_at = 0",
                                     WORK(work), DB_NUMBER(at_us)));
}

tarn_error *definition_status_put_success(db *d, const run_record *r, int64_t at_us) {
    queue_request work = {.kind = r->kind, .id = r->id};
    TRY(note_seen(d, &work, r->started_us));
    return db_execute(d, DB_SQL_WITH("update standings set succeeded_at = $3" OF_WORK
                                     " and succeeded_at < $3",
                                     WORK(&work), DB_NUMBER(at_us)));
}

tarn_error *definition_status_put_ending(db *d, const run_record *r) {
    return definition_status_put_success(
        d, r, r->status == RUN_SUCCEEDED ? MAX(r->started_us, r->finished_us) : 0);
}

tarn_error *definition_status_queue(db *d, const queue_request *work) {
    status_request change = {.work = work};
    TRY(read_status(d, &change));
    if (!change.found.paused)
        return queue_put(d, work, NULL);
    int64_t missed = work->by_event ? MISSED_EVENT : MISSED_TICK;
    return db_execute(d, DB_SQL_WITH("update standings set missed = $3" OF_WORK, WORK(work),
                                     DB_NUMBER(MAX(missed, change.missed))));
}

static tarn_error *watch(db *d, void *context) {
    status_request *change = context;
    TRY(read_status(d, change));
    if (change->runs_when_new && !change->found.ticked_us && !change->found.succeeded_us)
        TRY(definition_status_queue(d, change->work));
    TRY(note_seen(d, change->work, change->now_us));
    // Without a timetable it counts as new again, so a source that is given one runs at once.
    if (!change->has_timetable)
        TRY(db_execute(d, DB_SQL_WITH("update standings set timetable = $3, ticked_at = $4" OF_WORK,
                                      WORK(change->work), DB_TEXT(change->timetable),
                                      DB_NUMBER(*change->timetable ? change->now_us : 0))));
    return read_status(d, change);
}

tarn_error *definition_status_watch(state_db *s, const queue_request *work, const char *timetable,
                                    bool runs_when_new, int64_t now_us, definition_status *out) {
    status_request change = {
        .work = work, .timetable = timetable, .runs_when_new = runs_when_new, .now_us = now_us};
    TRY(state_write(s, watch, &change));
    *out = change.found;
    return NULL;
}

static tarn_error *tick(db *d, void *context) {
    status_request *change = context;
    TRY(note_seen(d, change->work, change->now_us));
    TRY(read_status(d, change));
    if (change->found.ticked_us >= change->due_us)
        return NULL;
    change->found.ticked_us = change->now_us;
    TRY(db_execute(d, DB_SQL_WITH("update standings set ticked_at = $3" OF_WORK, WORK(change->work),
                                  DB_NUMBER(change->now_us))));
    return definition_status_queue(d, change->work);
}

tarn_error *definition_status_tick(state_db *s, const queue_request *work, int64_t due_us,
                                   int64_t now_us, definition_status *out) {
    status_request change = {.work = work, .due_us = due_us, .now_us = now_us};
    TRY(state_write(s, tick, &change));
    *out = change.found;
    return NULL;
}

tarn_error *definition_status_pause(state_db *s, const char *kind, const char *id) {
    return state_execute(s, DB_SQL_WITH("insert into standings values ($1, $2, 0, 0, 0, 1, 0, '') "
                                        "on conflict (kind, id) do update set paused = 1",
                                        DB_TEXT(kind), DB_TEXT(id)));
}

static tarn_error *resume(db *d, void *context) {
    status_request *change = context;
    TRY(read_status(d, change));
    TRY(db_execute(
        d, DB_SQL_WITH("update standings set paused = 0, missed = 0" OF_WORK, WORK(change->work))));
    queue_request request = *change->work;
    request.by_event = change->missed == MISSED_EVENT;
    return change->missed == MISSED_NOTHING ? NULL : queue_put(d, &request, NULL);
}

tarn_error *definition_status_resume(state_db *s, const queue_request *work, bool *queued) {
    status_request change = {.work = work};
    TRY(state_write(s, resume, &change));
    *queued = change.missed != MISSED_NOTHING;
    return NULL;
}
