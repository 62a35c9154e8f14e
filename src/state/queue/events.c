#include "state/queue/events.h"

#include <inttypes.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/options.h"
#include "state/database/access.h"
#include "state/queue/definition_status.h"

// What the warnings of a dataset's checks begin with, and no others.
#define CHECK_WARNING_START "check "

static const char *const type_names[] = {"updated",      "succeeded",     "failed",
                                         "rejected",     "accepted",      "schema_changed",
                                         "check_warned", "checks_passed", NULL};

static tarn_error *put_event(db *d, const event *e) {
    g_autofree char *detail = e->detail ? g_utf8_make_valid(e->detail, -1) : NULL;
    int64_t number = 0, now_us = 0;
    TRY(state_now_us(d, &now_us));
    TRY(db_query_number(d, DB_SQL("select coalesce(max(number), 0) + 1 from events"), &number));
    // Every schema change must be reported, so their details are joined, up to the length that an
    // alert can show.
    return db_execute(
        d, DB_SQL_WITH("insert into events values ($1, $2, $3, $4, $5, '', $6, $7) "
                       "on conflict (type, kind, id) do update "
                       "set run_id = $4, served = '', number = $6, raised_at = $7, detail = case "
                       "when $1 = 'schema_changed' then substr(events.detail || '; ' || $5, 1, "
                       "4000) else $5 end",
                       DB_TEXT(type_names[e->type]), DB_TEXT(e->kind), DB_TEXT(e->id),
                       DB_TEXT(e->run_id), DB_TEXT(detail), DB_NUMBER(number), DB_NUMBER(now_us)));
}

static tarn_error *raise_event(db *d, void *e) {
    return put_event(d, e);
}

tarn_error *events_raise(state_db *s, const event *e) {
    return state_write(s, raise_event, (event *)e);
}

#define ANNOUNCED(dataset_id)                                                                      \
    DB_SQL_WITH("select version from announcements where dataset = $1", DB_TEXT(dataset_id))

tarn_error *events_announced(state_db *s, const char *dataset_id, int64_t *version) {
    *version = NO_VERSION;
    return state_query(s, ANNOUNCED(dataset_id), db_keep_number, version);
}

static tarn_error *announce(db *d, const char *dataset_id, int64_t version, const char *run_id) {
    TRY(db_execute(d, DB_SQL_WITH("insert into announcements values ($1, $2) "
                                  "on conflict (dataset) do update set version = $2",
                                  DB_TEXT(dataset_id), DB_NUMBER(version))));
    if (version == NO_VERSION)
        return NULL;
    return put_event(
        d, &(event){.type = EVENT_UPDATED, .kind = "dataset", .id = dataset_id, .run_id = run_id});
}

typedef struct {
    const char *dataset_id;
    int64_t announced, version;
} announcement;

static tarn_error *announce_if_unchanged(db *d, void *context) {
    const announcement *a = context;
    int64_t announced = NO_VERSION;
    TRY(db_query_number(d, ANNOUNCED(a->dataset_id), &announced));
    return announced == a->announced ? announce(d, a->dataset_id, a->version, NULL) : NULL;
}

tarn_error *events_announce(state_db *s, const char *dataset_id, int64_t announced,
                            int64_t version) {
    if (version == announced)
        return NULL;
    return state_write(s, announce_if_unchanged, &(announcement){dataset_id, announced, version});
}

tarn_error *events_put_version(db *d, const char *dataset_id, int64_t version, const char *run_id) {
    int64_t announced = NO_VERSION;
    TRY(db_query_number(d, ANNOUNCED(dataset_id), &announced));
    return version > announced ? announce(d, dataset_id, version, run_id) : NULL;
}

tarn_error *events_put_of_run(db *d, const run_record *r, event_type type, const char *detail) {
    return put_event(
        d, &(event){
               .type = type, .kind = r->kind, .id = r->id, .run_id = r->run_id, .detail = detail});
}

// Only a run that has made the checks shows that all is well.
static tarn_error *put_check_event(db *d, const run_record *r) {
    if (!r->dataset || r->status != RUN_SUCCEEDED ||
        g_strv_contains(NAMES("restore", "rename"), r->kind))
        return NULL;
    g_autoptr(GString) findings = g_string_new(NULL);
    for (guint i = 0; i < r->warnings->len; i++)
        if (g_str_has_prefix(r->warnings->pdata[i], CHECK_WARNING_START))
            g_string_append_printf(findings, "%s%s", findings->len ? "; " : "",
                                   (const char *)r->warnings->pdata[i]);
    if (!findings->len && !r->result.new_version && !r->was_rechecked)
        return NULL;
    return put_event(d, &(event){.type = findings->len ? EVENT_CHECK_WARNED : EVENT_CHECKS_PASSED,
                                 .kind = "dataset",
                                 .id = r->dataset,
                                 .run_id = r->run_id,
                                 .detail = findings->len ? findings->str : NULL});
}

tarn_error *events_put_of_dataset(db *d, const run_record *r) {
    if (r->dataset && r->status == RUN_SUCCEEDED)
        TRY(events_put_version(d, r->dataset, r->result.version, r->run_id));
    return put_check_event(d, r);
}

tarn_error *events_put_ending(db *d, const run_record *r) {
    TRY(events_put_of_dataset(d, r));
    if (r->position > 0 || r->status == RUN_CANCELLED)
        return NULL;
    bool succeeded = r->status == RUN_SUCCEEDED;
    TRY(events_put_of_run(d, r, succeeded ? EVENT_SUCCEEDED : EVENT_FAILED,
                          r->error ? r->error->message : NULL));
    if (r->result.rejected) {
        g_autofree char *detail = g_strdup_printf("%" PRId64 " of %" PRId64 " rows",
                                                  r->result.rejected, r->result.rows_read);
        return events_put_of_run(d, r, EVENT_REJECTED, detail);
    }
    return succeeded && r->result.rows_read ? events_put_of_run(d, r, EVENT_ACCEPTED, NULL) : NULL;
}

typedef struct {
    arena *memory;
    GArray *events;
} event_list;

static tarn_error *collect_event(void *context, const db_value *cells) {
    const event_list *list = context;
    event e = {.type = state_name_index(type_names, cells[0].text, EVENT_ACCEPTED),
               .kind = arena_strdup(list->memory, cells[1].text),
               .id = arena_strdup(list->memory, cells[2].text),
               .run_id = arena_strdup(list->memory, cells[3].text),
               .detail = arena_strdup(list->memory, cells[4].text),
               .served = arena_strdup(list->memory, cells[5].text),
               .is_over = cells[6].number > 0};
    g_array_append_val(list->events, e);
    return NULL;
}

typedef struct {
    event_handler handler;
    void *context;
} recipient;

static tarn_error *dispatch(db *d, void *context) {
    const recipient *r = context;
    g_autoptr(arena) memory = arena_new();
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(event));
    TRY(db_query(
        d,
        DB_SQL("select type, kind, id, run_id, detail, served, (select count(*) from events later "
               "where later.kind = e.kind and later.id = e.id and later.number > e.number and "
               "later.type = "
               "case e.type when 'failed' then 'succeeded' when 'rejected' then 'accepted' "
               "when 'check_warned' then 'checks_passed' end) from events e order by number"),
        collect_event, &(event_list){memory, events}));
    TRY(db_execute(d, DB_SQL("delete from events")));
    for (guint i = 0; i < events->len; i++)
        TRY(r->handler(r->context, &(event_dispatch){d}, &g_array_index(events, event, i)));
    return NULL;
}

tarn_error *events_dispatch(state_db *s, event_handler handler, void *context) {
    int64_t count = 0;
    TRY(state_query(s, DB_SQL("select count(*) from events"), db_keep_number, &count));
    return count ? state_write(s, dispatch, &(recipient){handler, context}) : NULL;
}

tarn_error *dispatch_queue_run(event_dispatch *to, const queue_request *request) {
    return definition_status_queue(to->db, request);
}

static tarn_error *mark_served(db *d, void *context) {
    const run_record *r = context;
    // The run's start by the database's clock. It errs early, which at worst costs a second run.
    int64_t now_us = 0;
    TRY(state_now_us(d, &now_us));
    int64_t started_us = now_us - (clock_now_us() - r->started_us);
    return db_execute(
        d, DB_SQL_WITH("update events set served = served || ' ' || $1 || ' ' "
                       "where raised_at < $2 and replace(served, ' ' || $1 || ' ', '') = served",
                       DB_TEXT(r->id), DB_NUMBER(started_us)));
}

tarn_error *events_mark_served(state_db *s, const run_record *r) {
    return state_write(s, mark_served, (run_record *)r);
}
