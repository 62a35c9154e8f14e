// The state database's tables, and the migrations that make them.
//
// Instants are microseconds since 1970. An `owner` is a process: see base/job/identity.h. The table
// `standings` holds each definition_status, and `outbox` the alert queue.
#include <inttypes.h>

#include "state/database/access.h"

// Instants are microseconds since 1970. An `owner` is a process: see base/job/identity.h.
static const char *const runs_logs_and_locks[] = {
    "create table runs ("
    " run_id text not null, place bigint not null,"
    " id text not null, kind text not null, started_by text not null, dataset text,"
    " status text not null, owner text not null, started_at bigint not null, finished_at bigint "
    "not null,"
    " rows_read bigint not null, inserted bigint not null, updated bigint not null,"
    " deleted bigint not null, rejected bigint not null,"
    " version bigint not null, new_version bigint not null,"
    " warnings text not null, error text not null,"
    " primary key (run_id, place))",
    "create index runs_by_time on runs (started_at) where place = 0",
    "create index runs_by_id on runs (id, started_at)",
    "create index runs_at_work on runs (owner) where status = 'running'",
    "create table log_lines ("
    " run_id text not null, number bigint not null, logged_at bigint not null,"
    " level text not null, step text, line text not null,"
    " primary key (run_id, number))",
    "create table dataset_reads (dataset text primary key, read_at bigint not null)",
    "create table locks ("
    " name text primary key, token text not null, owner text not null, taken_at bigint not null)",
    NULL,
};

// Work is named by a run's kind and id. The instants of leases and of queued alerts are from the
// database's clock.
static const char *const queue_events_and_alerts[] = {
    "create table queue ("
    " run_id text primary key, kind text not null, id text not null, started_by text not null,"
    " by_event bigint not null, queued_at bigint not null,"
    " started bigint not null, at_work bigint not null, takeovers bigint not null)",
    "create unique index queue_folds on queue (kind, id) where started = 0",
    "create table holds ("
    " kind text not null, id text not null, run_id text not null,"
    " token text not null, owner text not null, lease_until bigint not null,"
    " primary key (kind, id))",
    "create table cancellations (run_id text primary key)",
    "create table events ("
    " type text not null, kind text not null, id text not null, run_id text, detail text,"
    " served text not null, number bigint not null, raised_at bigint not null,"
    " primary key (type, kind, id))",
    "create table announcements (dataset text primary key, version bigint not null)",
    "insert into announcements select dataset, max(version) from runs"
    " where dataset is not null and status = 'succeeded' group by dataset",
    "create table standings ("
    " kind text not null, id text not null, first_seen_at bigint not null,"
    " succeeded_at bigint not null, ticked_at bigint not null,"
    " paused bigint not null, missed bigint not null, timetable text not null,"
    " primary key (kind, id))",
    "insert into standings select kind, id, min(started_at),"
    " max(case when status = 'succeeded' then finished_at else 0 end), 0, 0, 0, ''"
    " from runs where place = 0 group by kind, id",
    "create table troubles ("
    " alert text not null, kind text not null, id text not null, trouble text not null,"
    " primary key (alert, kind, id, trouble))",
    "create table outbox ("
    " number bigint primary key, alert text not null, body text not null,"
    " added_at bigint not null, attempts bigint not null, due_at bigint not null, owner text)",
    NULL,
};

static const char *const sweeps[] = {
    "create table sweeps (dataset text primary key, swept_at bigint not null)",
    NULL,
};

static const char *const api_tokens[] = {
    "create table tokens ("
    " name text primary key, digest text not null unique, role text not null,"
    " created_at bigint not null, expires_at bigint not null)",
    NULL,
};

static const char *const oauth_accounts[] = {
    "create table accounts ("
    " connector text not null, slot text not null, account_id text not null, account_name text,"
    " sealed text not null, connected_at bigint not null,"
    " refresher text not null, refresh_until bigint not null, primary key (connector, slot))",
    "create table known_accounts ("
    " connector text not null, slot text not null, account_id text not null,"
    " primary key (connector, slot, account_id))",
    "create table consents ("
    " digest text primary key, sealed text not null, expires_at bigint not null)",
    NULL,
};

static const char *const followers[] = {
    "create table followers ("
    " id text primary key, run_id text not null, as_of bigint not null,"
    " retained_bytes bigint not null, tables_behind bigint not null, trouble text)",
    NULL,
};

static const char *const steps_not_run[] = {
    "alter table runs add column up_to_date bigint not null default 0",
    "alter table runs add column cause text",
    NULL,
};

static const char *const check_passes[] = {
    "create table check_passes (dataset text primary key, digests text not null)",
    NULL,
};

// A bound that is not given is empty.
static const char *const backfills[] = {
    "alter table queue add column range_from text not null default ''",
    "alter table queue add column range_to text not null default ''",
    "drop index queue_folds",
    "create unique index queue_folds on queue (kind, id, range_from, range_to) where started = 0",
    NULL,
};

// The nth takes a database to version n. One that has been released never changes.
static const char *const *const migrations[] = {
    runs_logs_and_locks, queue_events_and_alerts, sweeps,       api_tokens, oauth_accounts,
    followers,           steps_not_run,           check_passes, backfills};
static const int64_t newest_version = G_N_ELEMENTS(migrations);

static tarn_error *read_version(db *d, int64_t *version) {
    TRY(db_query_number(d, DB_SQL("select coalesce(max(version), 0) from migrations"), version));
    if (*version <= newest_version)
        return NULL;
    tarn_error *error =
        error_new(TARN_INVALID,
                  "a newer Tarn has taken it to version %" PRId64 ", and this one knows %" PRId64,
                  *version, newest_version);
    return error_hint(error, "upgrade Tarn");
}

static tarn_error *apply_missing(db *d, G_GNUC_UNUSED void *context) {
    if (d->ops->make_room)
        TRY(db_execute(d, DB_SQL(d->ops->make_room)));
    TRY(db_execute(d,
                   DB_SQL("create table if not exists migrations (version bigint primary key)")));
    int64_t version = 0;
    TRY(read_version(d, &version)); // Another process may have come first.
    for (; version < newest_version; version++) {
        for (const char *const *sql = migrations[version]; *sql; sql++)
            TRY(db_execute(d, DB_SQL(*sql)));
        TRY(db_execute(d,
                       DB_SQL_WITH("insert into migrations values ($1)", DB_NUMBER(version + 1))));
    }
    return NULL;
}

tarn_error *state_migrate(db *d) {
    bool exists = false;
    TRY(db_has_table(d, "migrations", &exists));
    int64_t version = 0;
    if (exists)
        TRY(read_version(d, &version));
    return version == newest_version ? NULL : db_transact(d, apply_missing, NULL);
}
