#include "connectors/postgres/read/catalog_stamp.h"

// Every change of a catalog row gives it a new xmin.
#define VERSIONS_SQL(rows) "(select count(*) || ':' || sum(xmin::text::int8) from " rows "),"

// clang-format off
static const char stamp_sql[] =
    "with lasting as (select oid, xmin, relkind from pg_class"
    "  where oid >= 16384 and relkind in ('r', 'p', 'v', 'm', 'f', 'c') and relpersistence <> 't') "
    "select concat_ws(' ',"
    VERSIONS_SQL("lasting where relkind <> 'm'")
    VERSIONS_SQL("pg_attribute where attrelid in (select oid from lasting) and attnum > 0")
    VERSIONS_SQL("pg_constraint where conrelid in (select oid from lasting) and contype = 'p'")
    VERSIONS_SQL("pg_inherits where inhrelid in (select oid from lasting)")
    VERSIONS_SQL("pg_namespace where nspname !~ '^pg_'")
    VERSIONS_SQL("pg_enum")
    VERSIONS_SQL("pg_auth_members")
    "(select rolsuper or rolbypassrls from pg_roles where rolname = current_user)) as stamp";
// clang-format on

tarn_error *pg_catalog_stamp(pg_server *s, char **out) {
    g_autoptr(PGresult) rows = NULL;
    TRY(pg_server_query(s, stamp_sql, NULL, &rows));
    *out = g_strdup(pg_text(rows, 0, "stamp"));
    return NULL;
}
