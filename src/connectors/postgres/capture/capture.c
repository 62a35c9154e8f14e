#include "connectors/postgres/capture/capture.h"

#include "base/limits.h"
#include "connectors/postgres/capture/changes.h"
#include "connectors/postgres/capture/guard.h"
#include "connectors/postgres/capture/history.h"
#include "connectors/postgres/capture/publishing.h"
#include "connectors/postgres/capture/slot.h"
#include "connectors/postgres/read/catalog.h"

enum {
    NAME_BYTES = 63,
    VERSION_WITH_CAPTURE = 130000
};
#define SLOT_CHARACTERS G_CSET_a_2_z G_CSET_DIGITS "_"
#define ALARMING_RETENTION_BYTES (4096 * (int64_t)MIB)

struct pg_capture {
    pg_server *server;
    arena *memory;
    pg_slot slot;
    pg_publication publication;
    source_session *session;
    // Of the last pass over the log. Both are NULL while there is no slot to read.
    pg_changes *changes;
    log_guard *guard;
};

static const options *cdc_names(const options *definition) {
    const options *cdc = options_get(definition, "cdc");
    return cdc && cdc->kind == OPTIONS_MAP ? cdc : NULL;
}

void pg_capture_check(const options *definition, tarn_error **faults) {
    const options *names = cdc_names(definition);
    if (!names) {
        options_boolean(definition, "cdc", false, faults);
        return;
    }
    options_allow(names, NAMES("slot", "publication"), faults);
    for (const char *const *key = NAMES("slot", "publication"); *key; key++) {
        const char *name = options_text(names, *key, NULL, faults);
        if (name && (!*name || strlen(name) > NAME_BYTES))
            error_add(faults,
                      options_fault(options_get(names, *key), "the name of a %s has 1 to %d bytes",
                                    *key, NAME_BYTES));
        else if (name && strcmp(*key, "slot") == 0 && name[strspn(name, SLOT_CHARACTERS)])
            error_add(faults, options_fault(options_get(names, *key),
                                            "the name of a slot has only a to z, 0 to 9 and _"));
    }
}

// The same on every run, so that a lake which starts afresh leaves no slot behind to fill the disk.
// Slots of all databases share one name space.
static const char *default_name(const char *project_id, const char *source_id, const char *database,
                                arena *memory) {
    g_autofree char *whole = g_strjoin("/", project_id, source_id, database, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
    g_autofree char *word = g_strcanon(g_ascii_strdown(source_id, -1), SLOT_CHARACTERS, '_');
    return arena_printf(memory, "tarn_%.40s_%.8s", word, digest);
}

static tarn_error *check_server(pg_server *s, PGresult **facts) {
    TRY(pg_server_query(s,
                        "select current_database() as name, pg_is_in_recovery() as is_standby,"
                        "  current_setting('wal_level') = 'logical' as is_logical",
                        NULL, facts));
    if (pg_version(s->client) < VERSION_WITH_CAPTURE || pg_is_true(*facts, 0, "is_standby"))
        return error_hint(error_new(TARN_FAILED, "cdc needs a primary of PostgreSQL 13 or later"),
                          "connect to one, or remove cdc from the source");
    if (!pg_is_true(*facts, 0, "is_logical"))
        return error_hint(error_new(TARN_FAILED, "cdc needs a server with wal_level = logical"),
                          "set it and restart the server, or remove cdc from the source");
    return NULL;
}

tarn_error *pg_capture_open(pg_server *s, const source_request *request, arena *memory,
                            const source_catalog *catalog, pg_capture **out) {
    g_autoptr(tarn_error) checked_before = NULL;
    const options *names = cdc_names(request->definition);
    if (!names && !options_boolean(request->definition, "cdc", false, &checked_before))
        return NULL;
    g_autoptr(PGresult) facts = NULL;
    TRY(check_server(s, &facts));
    const char *name =
        default_name(s->project_id, request->source_id, pg_text(facts, 0, "name"), memory);
    const char *publication = options_text(names, "publication", name, &checked_before);
    g_autoptr(pg_capture) c = g_new(pg_capture, 1);
    *c = (pg_capture){
        .server = s,
        .memory = memory,
        .slot = {.server = s,
                 .name = options_text(names, "slot", name, &checked_before),
                 .publication = publication},
        .publication = {.server = s, .name = publication, .is_named = publication != name},
    };
    TRY(pg_slot_inspect(&c->slot));
    TRY(pg_publication_inspect(&c->publication));
    for (guint i = 0; i < catalog->tables->len; i++)
        ((source_table *)catalog->tables->pdata[i])->has_log = true;
    *out = g_steal_pointer(&c);
    return NULL;
}

void pg_capture_free(pg_capture *c) {
    if (!c)
        return;
    pg_publication_clear(&c->publication);
    pg_changes_free(c->changes);
    log_guard_free(c->guard);
    g_free(c);
}

static const char *find_obstacle(const pg_capture *c, const table_plan *plan) {
    if (pg_table_of(plan->table)->log_obstacle)
        return pg_table_of(plan->table)->log_obstacle;
    if (!plan->has_own_key)
        return "it is not mirrored by its primary key";
    if (plan->where)
        return "`where` cannot be applied to the log";
    for (size_t i = 0; i < plan->column_count; i++)
        if (((const pg_column *)plan->columns[i]->detail)->is_generated)
            return arena_printf(c->memory, "the log leaves out the generated column %s",
                                plan->columns[i]->name);
    // A publication that the user has named may hold a table at the user's own risk.
    const char *hazard = pg_publication_hazard(&c->publication, plan->table);
    if (hazard && !c->publication.is_named)
        return hazard;
    return pg_publication_obstacle(&c->publication, plan->table);
}

static const char *describe_retention(const pg_capture *c) {
    g_autofree char *size = g_format_size_full(c->slot.retained_bytes, G_FORMAT_SIZE_IEC_UNITS);
    return arena_printf(c->memory, "the slot %s retains %s of log", c->slot.name, size);
}

void pg_capture_review(pg_capture *c, table_plan *plan) {
    const char *obstacle = find_obstacle(c, plan);
    if (obstacle) {
        plan->follows = plan->cursor ? READ_CURSOR : READ_COMPLETE;
        plan->note = arena_printf(c->memory, "no change capture: %s", obstacle);
    } else if (c->slot.exists) {
        plan->note = c->slot.is_lost ? "its replication slot is lost" : describe_retention(c);
    }
}

tarn_error *pg_capture_check_rights(const pg_capture *c) {
    tarn_error *faults = pg_publication_check_rights(&c->publication);
    error_add(&faults, pg_slot_check_rights(&c->slot));
    return faults;
}

typedef struct {
    pg_changes *changes;
    log_guard *guard;
} pass_readers;

static tarn_error *take_message(void *context, const log_message *m) {
    const pass_readers *pass = context;
    log_guard_add(pass->guard, m);
    return pg_changes_add(pass->changes, m);
}

// Gathers the changes of the tables that are still to be read from the log, and of `also`.
static tarn_error *gather(pg_capture *c, const table_read_request *also) {
    g_autoptr(pg_changes) changes = pg_changes_new(c->server->job);
    for (size_t i = 0; i < c->session->plan_count; i++) {
        const table_plan *plan = c->session->plans[i];
        if (plan->is_due && plan->method == READ_LOG && !plan->has_succeeded)
            pg_changes_keep(changes, plan, position_lsn(plan->position));
    }
    if (also)
        pg_changes_keep(changes, also->plan, position_lsn(also->position));
    g_autoptr(log_guard) guard = NULL;
    TRY(log_guard_open(&c->publication, c->session, &guard));
    lsn until = 0;
    TRY(pg_slot_peek(&c->slot, take_message, &(pass_readers){changes, guard}, &until));
    TRY(log_guard_finish(guard, c->slot.confirmed, until));
    pg_changes_free(c->changes);
    log_guard_free(c->guard);
    c->changes = g_steal_pointer(&changes);
    c->guard = g_steal_pointer(&guard);
    return NULL;
}

static tarn_error *make_slot(pg_capture *c) {
    TRY(log_guard_void_positions(c->session));
    return pg_slot_create(&c->slot);
}

// A slot cannot decode what is older than the publication, so it is made second.
static tarn_error *set_up(pg_capture *c) {
    bool had_slot = json_says(c->session->memory, "slot", c->slot.name);
    if (had_slot && (!c->slot.exists || c->slot.is_lost))
        job_warn(c->server->job, "the replication slot %s is lost, so a new one is made",
                 c->slot.name);
    if (!c->slot.exists || !c->publication.exists)
        TRY(pg_capture_check_rights(c));
    if (c->slot.exists && (c->slot.is_lost || !c->publication.exists))
        TRY(pg_slot_drop(&c->slot));
    if (!c->publication.exists)
        TRY(pg_publishing_create(&c->publication, c->session));
    TRY(pg_publishing_configure(&c->publication, c->session));
    if (!c->slot.exists)
        TRY(make_slot(c));
    return pg_publishing_add(&c->publication, c->session);
}

tarn_error *pg_capture_begin(pg_capture *c, source_session *session) {
    c->session = session;
    // The application's writes may be failing, so this comes before all that can wait or fail.
    if (!session->dry_run)
        TRY(pg_publishing_withdraw(&c->publication, session));
    TRY(pg_slot_await(&c->slot));
    TRY(pg_publication_inspect(&c->publication));
    if (!session->dry_run)
        TRY(set_up(c));
    if (!c->slot.exists)
        return NULL;
    g_autoptr(tarn_error) fault = gather(c, NULL);
    if (!fault || fault->kind != TARN_CURSOR_GAP)
        return g_steal_pointer(&fault);
    job_warn(c->server->job, "%s; a new slot is needed", fault->message);
    if (session->dry_run)
        return NULL;
    TRY(pg_slot_drop(&c->slot));
    TRY(make_slot(c));
    return gather(c, NULL);
}

static tarn_error *check_position(const pg_capture *c, const table_read_request *request) {
    if (!c->changes || position_lsn(request->position) < c->slot.confirmed)
        return error_new(TARN_CURSOR_GAP, "the replication slot %s no longer has its changes",
                         c->slot.name);
    return log_guard_check(c->guard, request->plan, request->position);
}

json *pg_capture_start(const pg_capture *c, const table_plan *plan) {
    return c->guard ? log_guard_position(c->guard, plan) : NULL;
}

tarn_error *pg_capture_end(const pg_capture *c, const table_read_request *request) {
    if (!request->next_position)
        return NULL;
    return log_guard_note_read(c->guard, request->chunk_rows != 0, request->next_position);
}

tarn_error *pg_capture_read(pg_capture *c, table_read_request *request, batch_sink *sink) {
    TRY(check_position(c, request));
    // A long first read catches up with what has happened since the run began.
    if (!pg_changes_keeps(c->changes, request->plan, position_lsn(request->position))) {
        TRY(gather(c, request));
        TRY(check_position(c, request));
    }
    request->coverage = SAW_PART;
    request->next_position = pg_capture_start(c, request->plan);
    return pg_changes_replay(c->changes, request->plan, sink);
}

void pg_capture_finish(const pg_capture *c, source_session *session) {
    if (!c->guard)
        return;
    json_set(session->memory, "slot", json_new_string(c->slot.name));
    json_remove(session->memory, "lsn"); // Release 0.1.0 kept it.
    log_guard_remember(c->guard);
}

tarn_error *pg_capture_confirm(pg_capture *c, const source_session *session) {
    if (!c->guard || session->dry_run)
        return NULL;
    lsn needed = 0;
    TRY(log_guard_find_needed(c->guard, &needed));
    if (needed > c->slot.confirmed)
        TRY(pg_slot_advance(&c->slot, needed));
    if (c->slot.retained_bytes > ALARMING_RETENTION_BYTES)
        job_warn(c->server->job, "%s", describe_retention(c));
    else
        job_log(c->server->job, LOG_INFO, "%s", describe_retention(c));
    return NULL;
}
