#include "connectors/postgres/capture/slot.h"

#include "base/clock.h"
#include "base/job/turn.h"

#define BUSY_WAIT_US (20 * SECOND_US)

static const char slot_sql[] = "select active, wal_status = 'lost' as is_lost, confirmed_flush_lsn,"
                               "  pg_current_wal_lsn() - restart_lsn as retained,"
                               "  plugin = 'pgoutput' and database = current_database() as fits "
                               "from pg_replication_slots where slot_name = $1";

tarn_error *pg_slot_inspect(pg_slot *s) {
    g_autoptr(PGresult) rows = NULL;
    TRY(pg_server_query(s->server, slot_sql, NAMES(s->name), &rows));
    *s = (pg_slot){.server = s->server, .name = s->name, .publication = s->publication};
    if (PQntuples(rows) == 0)
        return NULL;
    if (!pg_is_true(rows, 0, "fits"))
        return error_hint(
            error_new(TARN_FAILED, "the slot %s is not a pgoutput slot of this database", s->name),
            "name another with cdc: {slot: NAME}");
    s->exists = true;
    s->is_lost = pg_is_true(rows, 0, "is_lost");
    s->is_busy = pg_is_true(rows, 0, "active");
    s->confirmed = lsn_read(pg_text(rows, 0, "confirmed_flush_lsn"));
    s->retained_bytes = pg_int(rows, 0, "retained");
    return NULL;
}

// Hosted servers grant the right in ways of their own, so it is tried. The function checks the role
// before it refuses the null.
tarn_error *pg_slot_check_rights(const pg_slot *s) {
    g_autoptr(PGresult) rows = NULL;
    TRY(pg_server_query(s->server,
                        "select rolsuper or rolreplication as may, quote_ident(rolname) as role,"
                        "  (select count(*) from pg_replication_slots) <"
                        "    current_setting('max_replication_slots')::int as has_room "
                        "from pg_roles where rolname = current_user",
                        NULL, &rows));
    g_autoptr(tarn_error) denial = NULL;
    if (!pg_is_true(rows, 0, "may"))
        denial = pg_server_query(
            s->server, "select pg_logical_slot_peek_binary_changes(null, null, null)", NULL, NULL);
    if (denial && pg_failed_with(s->server->client, "42501"))
        return error_hint(error_new(TARN_FAILED, "cdc needs a role that may use replication slots"),
                          "run: alter role %s replication", pg_text(rows, 0, "role"));
    if (!s->exists && !pg_is_true(rows, 0, "has_room"))
        return error_hint(error_new(TARN_FAILED, "the server has no room for the slot %s", s->name),
                          "raise max_replication_slots, or drop a slot that is not used; whoever "
                          "reads from that slot loses the changes that it holds");
    return NULL;
}

tarn_error *pg_slot_await(pg_slot *s) {
    turn_wait waiting = turn_wait_begin(s->server->job);
    for (int64_t waited_us = 0; waited_us < BUSY_WAIT_US;
         waited_us += JOB_POLL_MS * MILLISECOND_US) {
        TRY(pg_slot_inspect(s));
        if (!s->is_busy)
            return NULL;
        TRY(turn_wait_sleep(&waiting, JOB_POLL_MS * MILLISECOND_US));
    }
    return error_hint(error_new(TARN_TRANSIENT, "another session is using the slot %s", s->name),
                      "give each source a slot of its own, with cdc: {slot: NAME}");
}

static tarn_error *change_slot(pg_slot *s, const char *doing, const char *sql,
                               const char *const *parameters) {
    TRY_AS(pg_server_query(s->server, sql, parameters, NULL), "%s the slot %s", doing, s->name);
    return pg_slot_inspect(s);
}

tarn_error *pg_slot_create(pg_slot *s) {
    job_log(s->server->job, LOG_INFO,
            "making the replication slot %s, once the transactions that are writing have ended",
            s->name);
    return change_slot(s, "making", "select pg_create_logical_replication_slot($1, 'pgoutput')",
                       NAMES(s->name));
}

tarn_error *pg_slot_drop(pg_slot *s) {
    return change_slot(s, "dropping", "select pg_drop_replication_slot($1)", NAMES(s->name));
}

tarn_error *pg_slot_advance(pg_slot *s, lsn to) {
    g_autofree char *place = lsn_to_text(to);
    return change_slot(s, "advancing", "select pg_replication_slot_advance($1, $2)",
                       NAMES(s->name, place));
}

void pg_slot_write_publication(GString *out, const pg_slot *s) {
    g_autoptr(GString) name = g_string_new(NULL);
    text_append_quoted(name, '"', s->publication);
    pg_write_literal(out, name->str);
}

bool pg_slot_fault_lasts(const pg_client *c, const tarn_error *fault) {
    return fault && fault->kind == TARN_FAILED && pg_failed_with(c, "") &&
           !pg_failed_with(c, "42501");
}
