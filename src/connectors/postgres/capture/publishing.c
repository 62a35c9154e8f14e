#include "connectors/postgres/capture/publishing.h"

#include "connectors/postgres/read/catalog.h"

static bool is_made_by_tarn(const pg_publication *p, const source_session *session) {
    return p->is_owned && (!p->is_named || json_says(session->memory, "made_publication", p->name));
}

tarn_error *pg_publishing_create(pg_publication *p, source_session *session) {
    json_set(session->memory, "made_publication", json_new_string(p->name));
    TRY(session->save_memory(session));
    TRY(pg_publication_create(p));
    return pg_publication_inspect(p);
}

static table_plan *find_plan(const source_session *session, int64_t oid) {
    for (size_t i = 0; i < session->plan_count; i++)
        if (pg_table_of(session->plans[i]->table)->oid == oid)
            return session->plans[i];
    return NULL;
}

static void read_completely(const pg_publication *p, table_plan *plan, const char *why) {
    job_warn(p->server->job, "%s is read completely: %s", plan->name, why);
    plan->follows = plan->method = READ_COMPLETE;
}

static tarn_error *withdraw_table(const pg_publication *p, source_session *session,
                                  const PGresult *listed, int row) {
    json *published = json_get(session->memory, "published");
    const char *oid = pg_text(listed, row, "oid"), *name = pg_text(listed, row, "name");
    table_plan *plan = find_plan(session, pg_int(listed, row, "oid"));
    bool is_tarns = is_made_by_tarn(p, session) || json_says(published, oid, p->name);
    if (is_tarns && plan && plan->follows == READ_LOG) {
        const char *hazard = pg_publication_hazard(p, plan->table);
        if (!hazard)
            return NULL;
        read_completely(p, plan, hazard);
    }
    bool blocks = plan && pg_publication_blocks(p, plan->table);
    g_autoptr(tarn_error) fault = is_tarns ? pg_publication_drop(p, name) : NULL;
    TRY(job_check(p->server->job));
    if (fault)
        job_warn(p->server->job, "%s stays published: %s", name, fault->message);
    else if (is_tarns && published)
        json_remove(published, oid);
    if (blocks && is_tarns && !fault)
        job_warn(p->server->job,
                 "PostgreSQL was refusing updates and deletes of %s for its replica identity, so "
                 "it was taken out of the publication %s",
                 name, p->name);
    else if (blocks)
        job_warn(p->server->job,
                 "PostgreSQL refuses updates and deletes of %s while it is in the publication %s; "
                 "take it out with ALTER PUBLICATION, or make a primary key its replica identity",
                 name, p->name);
    return NULL;
}

tarn_error *pg_publishing_withdraw(const pg_publication *p, source_session *session) {
    g_autoptr(PGresult) listed = NULL;
    TRY(pg_publication_list(p, &listed));
    for (int row = 0; row < PQntuples(listed); row++)
        TRY(withdraw_table(p, session, listed, row));
    return NULL;
}

tarn_error *pg_publishing_configure(const pg_publication *p, const source_session *session) {
    return is_made_by_tarn(p, session) ? pg_publication_include_generated(p) : NULL;
}

static tarn_error *note_published(const pg_publication *p, source_session *session,
                                  const source_table *table) {
    json *published = json_get(session->memory, "published")
                          ?: json_add(session->memory, "published", json_new_object());
    g_autofree char *oid = g_strdup_printf("%u", pg_table_of(table)->oid);
    json_set(published, oid, json_new_string(p->name));
    return session->save_memory(session);
}

tarn_error *pg_publishing_add(const pg_publication *p, source_session *session,
                              bool *has_left_out) {
    for (size_t i = 0; i < session->plan_count; i++) {
        table_plan *plan = session->plans[i];
        if (plan->follows != READ_LOG || !plan->is_due || pg_publication_member(p, plan->table))
            continue;
        if (!is_made_by_tarn(p, session))
            TRY(note_published(p, session, plan->table));
        g_autoptr(tarn_error) fault = pg_publication_add(p, plan->table);
        TRY(job_check(p->server->job));
        if (fault)
            read_completely(p, plan, fault->message);
        *has_left_out |= fault != NULL;
    }
    return NULL;
}
