#include "connectors/postgres/capture/publication.h"

#include "connectors/postgres/read/catalog.h"

enum {
    VERSION_WITH_SCHEMAS = 150000,
    // From this one on, each generated column of a replica identity must be published, and a
    // virtual one cannot be.
    VERSION_WITH_GENERATED = 180000
};

// to_jsonb() reads the columns that older servers lack.
static const char publication_sql[] =
    "select pg_has_role(pubowner, 'usage') as is_owned, puballtables, pubviaroot,"
    "  pubinsert and pubupdate and pubdelete and pubtruncate as has_all_changes,"
    "  to_jsonb(p) ->> 'pubgencols' = 's' as publishes_generated "
    "from pg_publication p where pubname = $1";

// Every change of a catalog row gives it a new xmin, which VACUUM and freezing keep. The view
// pg_publication_tables would wait for any lock on a published table.
#define MEMBERS_SQL(by_schema)                                                                     \
    "select c.oid, concat_ws(':', p.oid, p.xmin, r.oid, s.version) as membership "                 \
    "from pg_publication p join pg_class c"                                                        \
    "  on not c.relispartition and (c.relkind = 'r' or c.relkind = 'p' and p.pubviaroot) "         \
    "left join pg_publication_rel r on r.prpubid = p.oid and r.prrelid = c.oid"                    \
    "  and to_jsonb(r) ->> 'prqual' is null "                                                      \
    "left join lateral (" by_schema ") s(version) on true "                                        \
    "where p.pubname = $1 and (p.puballtables or r.oid is not null or s.version is not null)"

// A table's row in pg_depend changes when it moves to another schema.
static const char members_sql[] = MEMBERS_SQL(
    "select concat_ws(':', n.oid, (select d.xmin from pg_depend d where d.classid = c.tableoid"
    "  and d.objid = c.oid and d.refclassid = 'pg_namespace'::regclass)) "
    "from pg_publication_namespace n where n.pnpubid = p.oid and n.pnnspid = c.relnamespace");
static const char members_without_schemas_sql[] = MEMBERS_SQL("select null");

static const char listed_sql[] =
    "select r.prrelid as oid, r.prrelid::regclass as name from pg_publication_rel r "
    "join pg_publication p on p.oid = r.prpubid where p.pubname = $1";

#define STAMP_SQL(schemas)                                                                         \
    "select concat(min(concat_ws(' ', p.oid, p.xmin, " schemas                                     \
    "  (select sum(r.oid::int8) from pg_publication_rel r where prpubid = p.oid)))) as stamp "     \
    "from pg_publication p where pubname = $1"

static const char stamp_sql[] =
    STAMP_SQL("(select sum(n.oid::int8) from pg_publication_namespace n where pnpubid = p.oid),");
static const char stamp_without_schemas_sql[] = STAMP_SQL("");

tarn_error *pg_publication_stamp(const pg_publication *p, char **out) {
    bool has_schemas = p->server_version >= VERSION_WITH_SCHEMAS;
    g_autoptr(PGresult) rows = NULL;
    TRY(pg_server_query(p->server, has_schemas ? stamp_sql : stamp_without_schemas_sql,
                        NAMES(p->name), &rows));
    *out = g_strdup(pg_text(rows, 0, "stamp"));
    return NULL;
}

void pg_publication_clear(pg_publication *p) {
    g_clear_pointer(&p->members, g_hash_table_unref);
}

tarn_error *pg_publication_inspect(pg_publication *p) {
    g_autoptr(PGresult) rows = NULL, members = NULL;
    TRY(pg_server_query(p->server, publication_sql, NAMES(p->name), &rows));
    p->server_version = pg_version(p->server->client);
    bool has_schemas = p->server_version >= VERSION_WITH_SCHEMAS;
    TRY(pg_server_query(p->server, has_schemas ? members_sql : members_without_schemas_sql,
                        NAMES(p->name), &members));
    p->exists = PQntuples(rows) > 0;
    p->is_owned = !p->exists || pg_is_true(rows, 0, "is_owned");
    p->has_all_changes = !p->exists || pg_is_true(rows, 0, "has_all_changes");
    p->publishes_via_root = !p->exists || pg_is_true(rows, 0, "pubviaroot");
    p->publishes_generated = p->exists && pg_is_true(rows, 0, "publishes_generated");
    p->has_all_tables = p->exists && pg_is_true(rows, 0, "puballtables");
    pg_publication_clear(p);
    p->members = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (int i = 0; p->has_all_changes && i < PQntuples(members); i++)
        g_hash_table_insert(p->members, GUINT_TO_POINTER(pg_int(members, i, "oid")),
                            g_strdup(pg_text(members, i, "membership")));
    return NULL;
}

tarn_error *pg_publication_check_rights(const pg_publication *p) {
    g_autoptr(PGresult) rows = NULL;
    TRY(pg_server_query(p->server,
                        "select has_database_privilege(current_database(), 'create') as may,"
                        "  format('grant create on database %I to %I', current_database(),"
                        "    current_user) as statement",
                        NULL, &rows));
    if (p->exists || pg_is_true(rows, 0, "may"))
        return NULL;
    return error_hint(
        error_new(TARN_FAILED, "permission denied to make the publication %s", p->name),
        "have the tables' owner make one, and name it with cdc: {publication: NAME}; "
        "or, if the role owns the tables, run: %s",
        pg_text(rows, 0, "statement"));
}

const char *pg_publication_member(const pg_publication *p, const source_table *table) {
    return g_hash_table_lookup(p->members, GUINT_TO_POINTER(pg_table_of(table)->oid));
}

const char *pg_publication_obstacle(const pg_publication *p, const source_table *table) {
    if (pg_publication_member(p, table))
        return NULL;
    if (!p->has_all_changes)
        return "the publication leaves out some kinds of change";
    if (pg_table_of(table)->is_partitioned && !p->publishes_via_root)
        return "the publication lacks publish_via_partition_root";
    if (!p->is_owned || p->has_all_tables || !pg_table_of(table)->is_owned)
        return "it is not in the publication, and only the owner of both can add it";
    return pg_publication_hazard(p, table);
}

const char *pg_publication_hazard(const pg_publication *p, const source_table *table) {
    const pg_identity *identity = &pg_table_of(table)->identity;
    if (identity->has_generated)
        return "its replica identity has a generated column, so PostgreSQL 18 would refuse its "
               "updates once it is published";
    if (identity->is_full && p->server_version >= VERSION_WITH_GENERATED)
        return "its replica identity is full, so once it is published, a new generated column "
               "would make PostgreSQL refuse its updates; set its replica identity to default";
    return NULL;
}

bool pg_publication_blocks(const pg_publication *p, const source_table *table) {
    const pg_identity *identity = &pg_table_of(table)->identity;
    bool is_unpublished =
        identity->has_virtual || (identity->has_generated && !p->publishes_generated);
    return pg_publication_member(p, table) &&
           (identity->is_missing ||
            (is_unpublished && p->server_version >= VERSION_WITH_GENERATED));
}

tarn_error *pg_publication_list(const pg_publication *p, PGresult **out) {
    return pg_server_query(p->server, listed_sql, NAMES(p->name), out);
}

// Runs "<verb> publication NAME <rest>". Its locks let rows be written, and the wait for them
// outlasts the second after which autovacuum gives way. The commit waits for no standby.
static tarn_error *change(const pg_publication *p, const char *verb, const char *rest) {
    pg_client *c = NULL;
    TRY(pg_server_client(p->server, &c));
    g_autoptr(GString) name = g_string_new(NULL);
    text_append_quoted(name, '"', p->name);
    TRY_AS(pg_execute(c,
                      "begin read write; set local lock_timeout = '3s';"
                      "set local synchronous_commit = local; %s publication %s %s; commit",
                      verb, name->str, rest),
           "changing the publication %s", p->name);
    return NULL;
}

tarn_error *pg_publication_create(const pg_publication *p) {
    return change(p, "create", "with (publish_via_partition_root)");
}

tarn_error *pg_publication_include_generated(const pg_publication *p) {
    if (p->publishes_generated || p->server_version < VERSION_WITH_GENERATED)
        return NULL;
    return change(p, "alter", "set (publish_generated_columns = stored)");
}

// The lock waits for the table's writers: the log would not give what they had already changed, and
// a snapshot taken before their commit would not show it. New writers queue behind it, so it gives
// up before the server could abort one of them to break a deadlock.
tarn_error *pg_publication_add(const pg_publication *p, const source_table *table) {
    g_autoptr(GString) name = g_string_new(NULL);
    pg_write_table(name, table);
    g_autofree char *rest =
        g_strdup_printf("add table %s; select set_config('statement_timeout',"
                        "  greatest(least(setting::int / 2, 500), 1)::text, true) "
                        "from pg_settings where name = 'deadlock_timeout';"
                        "lock table %s in share mode; set local statement_timeout = 0",
                        name->str, name->str);
    return change(p, "alter", rest);
}

tarn_error *pg_publication_drop(const pg_publication *p, const char *quoted_table) {
    g_autofree char *rest = g_strconcat("drop table only ", quoted_table, NULL);
    return change(p, "alter", rest);
}
