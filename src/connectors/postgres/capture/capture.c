#include "connectors/postgres/capture/capture.h"

#include "base/clock.h"
#include "connectors/postgres/capture/changes.h"
#include "connectors/postgres/capture/ddl_watch.h"
#include "connectors/postgres/capture/guard.h"
#include "connectors/postgres/capture/history.h"
#include "connectors/postgres/capture/log_reader.h"
#include "connectors/postgres/capture/publishing.h"
#include "connectors/postgres/read/catalog.h"

enum {
    NAME_BYTES = 63,
    VERSION_WITH_CAPTURE = 130000
};
#define SLOT_CHARACTERS G_CSET_a_2_z G_CSET_DIGITS "_"
#define PUBLISH_AGAIN_US (20 * SECOND_US)

struct pg_capture {
    pg_server *server;
    arena *memory;
    pg_slot slot;
    pg_publication publication;
    source_session *session;
    // Of the last pass over the log. Both are NULL while there is no slot to read.
    pg_changes *changes;
    log_guard *guard;
    json *pass_position;
    // A follower's.
    bool is_followed;
    log_reader *reader;
    ddl_watch watch;
    int64_t publish_again_us; // When to try a table that could not be added, or 0. Monotonic.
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
        .is_followed = request->is_followed,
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
    log_reader_close(c->reader);
    ddl_watch_clear(&c->watch);
    json_free(c->pass_position);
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
    if (!faults && c->is_followed)
        return log_reader_check_following(c->server);
    return faults;
}

static tarn_error *take_message(void *self, const log_message *m) {
    const pg_capture *c = self;
    log_guard_add(c->guard, m);
    return pg_changes_add(c->changes, m);
}

static void describe_pass(pg_capture *c, const log_progress *progress) {
    json_free(c->pass_position);
    c->pass_position = log_guard_pass_position(c->guard);
    c->session->pass = (log_pass){.changes = pg_changes_backlog(c->changes),
                                  .position = c->pass_position,
                                  .as_of_us = progress->as_of_us,
                                  .covers_us = progress->covers_us,
                                  .retained_bytes = c->slot.retained_bytes,
                                  .is_outdated = c->session->pass.is_outdated};
}

// Gives a gap to each table whose position the log cannot be trusted to go on from.
static void mark_doubts(const pg_capture *c, const char *if_behind_slot) {
    for (size_t i = 0; i < c->session->plan_count; i++) {
        const table_plan *plan = c->session->plans[i];
        table_backlog *changes = backlog_find(pg_changes_backlog(c->changes), plan);
        if (!changes || !plan->position)
            continue;
        if (position_lsn(plan->position) < c->slot.confirmed)
            backlog_set_gap(changes, if_behind_slot);
        backlog_set_gap(changes, log_guard_find_doubt(c->guard, plan, plan->position));
    }
}

static bool needs_changes(const pg_capture *c, const table_plan *plan) {
    if (c->is_followed)
        return plan->is_due && plan->follows == READ_LOG;
    return plan->is_due && plan->method == READ_LOG && !plan->has_succeeded;
}

static const char *describe_missed(const pg_capture *c) {
    return arena_printf(c->memory, "the replication slot %s no longer has its changes",
                        c->slot.name);
}

static tarn_error *heed_ddl(pg_capture *c, bool is_quiet, bool is_urgent) {
    bool has_changed = false;
    TRY(ddl_watch_look(&c->watch, is_quiet, is_urgent, &has_changed));
    if (!has_changed)
        return NULL;
    c->session->pass.is_outdated = true;
    TRY(log_guard_look_again(c->guard));
    mark_doubts(c, NULL);
    return NULL;
}

static tarn_error *make_first_pass(pg_capture *c) {
    if (c->is_followed)
        TRY(ddl_watch_start(&c->watch, &c->publication));
    TRY(log_guard_open(&c->publication, c->session, &c->guard));
    g_autoptr(log_reader) reader = NULL;
    TRY(log_reader_open(&c->slot, c->is_followed, &reader));
    log_progress progress;
    TRY(log_reader_pass(reader, take_message, c, &progress));
    if (c->is_followed)
        c->reader = g_steal_pointer(&reader);
    g_clear_pointer(&reader, log_reader_close);
    TRY(log_guard_finish(c->guard, c->slot.confirmed, progress.until));
    mark_doubts(c, describe_missed(c));
    if (c->is_followed)
        TRY(heed_ddl(c, false, true));
    describe_pass(c, &progress);
    return NULL;
}

static void forget_pass(pg_capture *c) {
    c->session->pass = (log_pass){0};
    g_clear_pointer(&c->changes, pg_changes_free);
    g_clear_pointer(&c->guard, log_guard_free);
}

// Gathers the changes of the tables that are still to be read from the log, and of `also`.
static tarn_error *gather(pg_capture *c, const table_plan *also) {
    forget_pass(c);
    TRY(pg_slot_await(&c->slot));
    c->changes = pg_changes_new(c->server->job);
    for (size_t i = 0; i < c->session->plan_count; i++) {
        const table_plan *plan = c->session->plans[i];
        if (needs_changes(c, plan) || plan == also)
            pg_changes_keep(c->changes, plan, position_lsn(plan->position));
    }
    tarn_error *fault = make_first_pass(c);
    if (fault)
        forget_pass(c);
    return fault;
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
    if (c->is_followed) // It never comes to pg_capture_finish().
        json_set(c->session->memory, "slot", json_new_string(c->slot.name));
    bool has_left_out = false;
    TRY(pg_publishing_add(&c->publication, c->session, &has_left_out));
    c->publish_again_us = has_left_out ? g_get_monotonic_time() + PUBLISH_AGAIN_US : 0;
    return NULL;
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
    TRY(pg_slot_await(&c->slot));
    TRY(pg_slot_drop(&c->slot));
    TRY(make_slot(c));
    return gather(c, NULL);
}

tarn_error *pg_capture_next_pass(pg_capture *c) {
    log_pass *pass = &c->session->pass;
    int64_t gaps_before = backlog_count_gaps(pass->changes);
    log_progress progress;
    TRY(log_reader_pass(c->reader, take_message, c, &progress));
    log_guard_extend(c->guard, progress.until);
    TRY(heed_ddl(c, progress.is_quiet, backlog_count_gaps(pass->changes) > gaps_before));
    pass->is_outdated |= c->publish_again_us && g_get_monotonic_time() > c->publish_again_us;
    TRY(pg_slot_inspect(&c->slot));
    describe_pass(c, &progress);
    return NULL;
}

json *pg_capture_start_beside(const pg_capture *c, const table_plan *plan) {
    return log_guard_position_beside(c->guard, plan);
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
    if (!c->slot.exists || (c->session->dry_run && !c->changes))
        return error_new(TARN_CURSOR_GAP, "%s", describe_missed(c));
    // A long first read catches up with what has happened since the run began.
    if (!c->is_followed && !(c->changes && pg_changes_keeps(c->changes, request->plan,
                                                            position_lsn(request->position))))
        TRY(gather(c, request->plan));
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
    lsn needed = log_guard_find_needed(c->guard);
    if (c->is_followed)
        return needed > c->slot.confirmed ? log_reader_confirm(c->reader, needed) : NULL;
    bool is_same_server = false;
    TRY(log_guard_is_same_server(c->guard, &is_same_server));
    TRY(pg_slot_await(&c->slot));
    if (is_same_server && needed > c->slot.confirmed)
        TRY(pg_slot_advance(&c->slot, needed));
    if (c->slot.retained_bytes > ALARMING_RETENTION_BYTES)
        job_warn(c->server->job, "%s", describe_retention(c));
    else
        job_log(c->server->job, LOG_INFO, "%s", describe_retention(c));
    return NULL;
}
