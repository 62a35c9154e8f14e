#include "query/postgres/catalog_tables.h"

#define PG "pg_catalog"
#define INFORMATION "information_schema"

#define TABLES "\"pg tables\""
#define KEYS "(FROM " TABLES " WHERE _key IS NOT NULL)"
#define COLUMNS                                                                                    \
    "(FROM \"pg columns\" JOIN " TABLES " ON _oid = _table JOIN \"pg types\" ON _type_oid = "      \
    "_type)"
#define NO_TEXT "NULL::VARCHAR"
#define NO_LIST "NULL::VARCHAR[]"
#define COLLATION "if(_category = 'S', 100, 0)"
#define STORAGE "if(_size < 0, 'x', 'p')"
#define CONSTRAINT                                                                                 \
    "@d AS constraint_catalog, _schema AS constraint_schema, _index AS constraint_name"
#define TABLE_NAME "@d AS table_catalog, _schema AS table_schema, _name AS table_name"

// A dataset is a table, and its key an index with a constraint. The user, whose oid is 10, owns
// all. An ENUM is sent as PostgreSQL's "char".
// clang-format off
const catalog_table catalog_tables[] = {
    {PG, "pg_namespace", 2615,
     .query = "SELECT _oid AS oid, _name AS nspname, 10 AS nspowner, " NO_LIST " AS nspacl "
     "FROM \"pg schemas\""},
    {PG, "pg_class", 1259,
     .query = "SELECT _oid + _is_index::INT AS oid, if(_is_index, _index, _name) AS relname, "
     "_namespace AS relnamespace, 0 AS reltype, 0 AS reloftype, 10 AS relowner, "
     "if(_is_index, 403, 2) AS relam, 0 AS relfilenode, 0 AS reltablespace, "
     "if(_is_index, 0, _bytes // 8192) AS relpages, _rows::DOUBLE AS reltuples, 0 AS relallvisible, "
     "0 AS reltoastrelid, NOT _is_index AND _key IS NOT NULL AS relhasindex, false AS relisshared, "
     "'p' AS relpersistence, if(_is_index, 'i', 'r') AS relkind, "
     "if(_is_index, len(_key::INT[]), _width)::INT2 AS relnatts, 0::INT2 AS relchecks, "
     "false AS relhasrules, false AS relhastriggers, false AS relhassubclass, "
     "false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated, "
     "'d' AS relreplident, false AS relispartition, "
     "['\"' || replace(@u, '\"', '\"\"') || '\"=r/tarn'] AS relacl, "
     NO_LIST " AS reloptions, " NO_TEXT " AS relpartbound "
     "FROM (SELECT *, unnest(if(_key IS NULL, [false], [false, true])) AS _is_index FROM " TABLES ")"},
    {PG, "pg_attribute", 1249,
     .query = "SELECT _table + _is_index::INT AS attrelid, _column AS attname, _type AS atttypid, "
     "-1 AS attstattarget, _size::INT2 AS attlen, if(_is_index, _in_key, _number)::INT2 AS attnum, "
     "(_element > 0)::INT AS attndims, _modifier::INT AS atttypmod, _size IN (1, 2, 4, 8) AS attbyval, "
     "'i' AS attalign, " STORAGE " AS attstorage, '' AS attcompression, _required AS attnotnull, "
     "false AS atthasdef, false AS atthasmissing, '' AS attidentity, '' AS attgenerated, "
     "false AS attisdropped, true AS attislocal, 0 AS attinhcount, " COLLATION " AS attcollation, "
     NO_LIST " AS attacl, " NO_LIST " AS attoptions, " NO_LIST " AS attfdwoptions "
     "FROM (SELECT *, unnest(if(_in_key IS NULL, [false], [false, true])) AS _is_index "
     "FROM \"pg columns\" JOIN \"pg types\" ON _type_oid = _type)"},
    {PG, "pg_type", 1247,
     .query = "SELECT _type_oid AS oid, _type_name AS typname, 11 AS typnamespace, 10 AS typowner, "
     "_size::INT2 AS typlen, _size IN (1, 2, 4, 8) AS typbyval, 'b'::ENUM('b') AS typtype, "
     "_category AS typcategory, false AS typispreferred, true AS typisdefined, "
     "','::ENUM(',') AS typdelim, 0 AS typrelid, _element AS typelem, _array AS typarray, "
     "if(_element > 0, 'array_in', _type_name || 'in') AS typinput, "
     "if(_element > 0, 'array_out', _type_name || 'out') AS typoutput, "
     "if(_element > 0, 'array_recv', _type_name || 'recv') AS typreceive, "
     "if(_element > 0, 'array_send', _type_name || 'send') AS typsend, 'i' AS typalign, "
     STORAGE " AS typstorage, false AS typnotnull, 0::BIGINT AS typbasetype, -1 AS typtypmod, "
     "0 AS typndims, " COLLATION " AS typcollation, " NO_TEXT " AS typdefault, " NO_LIST " AS typacl "
     "FROM \"pg types\""},
    {PG, "pg_index", 2610,
     .query = "SELECT _oid + 1 AS indexrelid, _oid AS indrelid, len(_key::INT[])::INT2 AS indnatts, "
     "indnatts AS indnkeyatts, true AS indisunique, false AS indnullsnotdistinct, "
     "true AS indisprimary, false AS indisexclusion, true AS indimmediate, false AS indisclustered, "
     "true AS indisvalid, true AS indisready, true AS indislive, false AS indisreplident, "
     "_key::INT2[] AS indkey, repeat([0], indnatts) AS indcollation, repeat([0], indnatts) AS indclass, "
     "repeat([0::INT2], indnatts) AS indoption, " NO_TEXT " AS indexprs, " NO_TEXT " AS indpred "
     "FROM " KEYS},
    {PG, "pg_constraint", 2606,
     .query = "SELECT _oid + 2 AS oid, _index AS conname, _namespace AS connamespace, 'p' AS contype, "
     "false AS condeferrable, false AS condeferred, true AS convalidated, _oid AS conrelid, "
     "0 AS contypid, _oid + 1 AS conindid, 0 AS conparentid, 0 AS confrelid, ' ' AS confupdtype, "
     "' ' AS confdeltype, ' ' AS confmatchtype, true AS conislocal, 0 AS coninhcount, "
     "true AS connoinherit, _key::INT2[] AS conkey, NULL::INT2[] AS confkey, " NO_TEXT " AS conbin "
     "FROM " KEYS},
    {PG, "pg_description", 2609,
     .query = "SELECT _oid AS objoid, 1259 AS classoid, 0 AS objsubid, _description AS description "
     "FROM " TABLES " WHERE _description IS NOT NULL UNION ALL "
     "SELECT _table, 1259, _number::INT, _comment FROM \"pg columns\" WHERE _comment IS NOT NULL"},
    {PG, "pg_database", 1262,
     .query = "SELECT 1 AS oid, @d AS datname, 10 AS datdba, 6 AS encoding, 'c' AS datlocprovider, "
     "false AS datistemplate, true AS datallowconn, -1 AS datconnlimit, 1663 AS dattablespace, "
     "'C' AS datcollate, 'C' AS datctype, " NO_TEXT " AS daticulocale, " NO_LIST " AS datacl"},
    {PG, "pg_roles",
     .query = "SELECT 10 AS oid, @u AS rolname, false AS rolsuper, true AS rolinherit, "
     "false AS rolcreaterole, false AS rolcreatedb, true AS rolcanlogin, false AS rolreplication, "
     "-1 AS rolconnlimit, NULL::TIMESTAMPTZ AS rolvaliduntil, false AS rolbypassrls"},
    {PG, "pg_user",
     .query = "SELECT @u AS usename, 10 AS usesysid, false AS usecreatedb, false AS usesuper"},
    {PG, "pg_am", 2601,
     .query = "FROM (VALUES (2, 'heap', 't'), (403, 'btree', 'i')) AS am(oid, amname, amtype)"},
    {PG, "pg_collation", 3456,
     .query = "SELECT 100 AS oid, 'default' AS collname, 11 AS collnamespace"},
    {PG, "pg_tablespace", 1213,
     .query = "SELECT 1663 AS oid, 'pg_default' AS spcname, 10 AS spcowner"},
    {PG, "pg_settings",
     .query = "SELECT _name AS name, _setting AS setting, " NO_TEXT " AS unit, '' AS short_desc "
     "FROM \"pg settings\""},
    {PG, "pg_tables",
     .query = "SELECT _schema AS schemaname, _name AS tablename, @u AS tableowner, "
     NO_TEXT " AS tablespace, _key IS NOT NULL AS hasindexes, false AS hasrules, "
     "false AS hastriggers, false AS rowsecurity FROM " TABLES},
    {PG, "pg_stat_user_tables",
     .query = "SELECT _oid AS relid, _schema AS schemaname, _name AS relname, _rows AS n_live_tup, "
     "0::BIGINT AS n_dead_tup FROM " TABLES},

    {INFORMATION, "schemata",
     .query = "SELECT @d AS catalog_name, _name AS schema_name, @u AS schema_owner FROM \"pg schemas\""},
    {INFORMATION, "tables",
     .query = "SELECT " TABLE_NAME ", 'BASE TABLE' AS table_type, 'NO' AS is_insertable_into, "
     "'NO' AS is_typed FROM " TABLES},
    {INFORMATION, "columns",
     .query = "SELECT " TABLE_NAME ", _column AS column_name, _number::INT AS ordinal_position, "
     NO_TEXT " AS column_default, if(_required, 'NO', 'YES') AS is_nullable, "
     "if(_element > 0, 'ARRAY', _spelling) AS data_type, NULL::INT AS character_maximum_length, "
     "NULL::INT AS character_octet_length, "
     "(CASE WHEN _modifier > 0 THEN (_modifier - 4) >> 16 WHEN _type_name = 'float8' THEN 53 "
     "WHEN _category = 'N' THEN 8 * _size END)::INT AS numeric_precision, "
     "CASE WHEN _modifier > 0 THEN 10 WHEN _category = 'N' THEN 2 END AS numeric_precision_radix, "
     "(CASE WHEN _modifier > 0 THEN (_modifier - 4) & 65535 "
     "WHEN _type_name IN ('int2', 'int4', 'int8') THEN 0 END)::INT AS numeric_scale, "
     "CASE WHEN _type_name = 'date' THEN 0 WHEN _category IN ('D', 'T') THEN 6 END "
     "AS datetime_precision, " NO_TEXT " AS character_set_name, " NO_TEXT " AS collation_name, "
     NO_TEXT " AS domain_name, @d AS udt_catalog, 'pg_catalog' AS udt_schema, _type_name AS udt_name, "
     "'NO' AS is_identity, " NO_TEXT " AS identity_generation, 'NEVER' AS is_generated, "
     NO_TEXT " AS generation_expression, 'NO' AS is_updatable FROM " COLUMNS},
    {INFORMATION, "table_constraints",
     .query = "SELECT " CONSTRAINT ", " TABLE_NAME ", 'PRIMARY KEY' AS constraint_type, "
     "'NO' AS is_deferrable, 'NO' AS initially_deferred, 'YES' AS enforced FROM " KEYS},
    {INFORMATION, "key_column_usage",
     .query = "SELECT " CONSTRAINT ", " TABLE_NAME ", _column AS column_name, "
     "_in_key::INT AS ordinal_position, NULL::INT AS position_in_unique_constraint "
     "FROM " COLUMNS " WHERE _in_key IS NOT NULL"},
    {INFORMATION, "constraint_column_usage",
     .query = "SELECT " TABLE_NAME ", _column AS column_name, " CONSTRAINT " "
     "FROM " COLUMNS " WHERE _in_key IS NOT NULL"},
    {INFORMATION, "table_privileges",
     .query = "SELECT @u AS grantor, @u AS grantee, " TABLE_NAME ", 'SELECT' AS privilege_type, "
     "'NO' AS is_grantable FROM " TABLES},
    {INFORMATION, "character_sets", .query = "SELECT 'UTF8' AS character_set_name"},

    // What a lake has none of.
    {PG, "pg_attrdef", 2604, .columns = "BIGINT oid adrelid;INT2 adnum;TEXT adbin"},
    {PG, "pg_auth_members", 1261, .columns = "BIGINT roleid member grantor;BOOL admin_option"},
    {PG, "pg_depend", 2608,
     .columns = "BIGINT classid objid objsubid refclassid refobjid refobjsubid;TEXT deptype"},
    {PG, "pg_enum", 3501, .columns = "BIGINT oid enumtypid;DOUBLE enumsortorder;TEXT enumlabel"},
    {PG, "pg_extension", 3079, .columns = "BIGINT oid extowner extnamespace;TEXT extname extversion"},
    {PG, "pg_foreign_table", 3118, .columns = "BIGINT ftrelid ftserver;TEXT[] ftoptions"},
    {PG, "pg_inherits", 2611, .columns = "BIGINT inhrelid inhparent inhseqno;BOOL inhdetachpending"},
    {PG, "pg_matviews", .columns = "TEXT schemaname matviewname matviewowner definition"},
    {PG, "pg_opclass", 2616, .columns = "BIGINT oid opcmethod;TEXT opcname;BOOL opcdefault"},
    {PG, "pg_partitioned_table", 3350, .columns = "BIGINT partrelid;TEXT partstrat"},
    {PG, "pg_policy", 3256,
     .columns = "BIGINT oid polrelid;TEXT polname polcmd polqual polwithcheck;BOOL polpermissive;"
     "BIGINT[] polroles"},
    {PG, "pg_proc", 1255,
     .columns = "BIGINT oid pronamespace proowner prolang prorettype pronargs;"
     "TEXT proname prokind provolatile prosrc;BOOL proretset prosecdef;"
     "BIGINT[] proargtypes proallargtypes;TEXT[] proargnames proargmodes"},
    {PG, "pg_publication", 6104, .columns = "BIGINT oid;TEXT pubname;BOOL puballtables"},
    {PG, "pg_publication_namespace", 6237, .columns = "BIGINT oid pnpubid pnnspid"},
    {PG, "pg_publication_rel", 6106, .columns = "BIGINT oid prpubid prrelid;TEXT prqual;INT2[] prattrs"},
    {PG, "pg_range", 3541, .columns = "BIGINT rngtypid rngsubtype rngmultitypid"},
    {PG, "pg_rewrite", 2618, .columns = "BIGINT oid ev_class;TEXT rulename ev_type ev_enabled"},
    {PG, "pg_sequence", 2224,
     .columns = "BIGINT seqrelid seqtypid seqstart seqincrement seqmax seqmin seqcache;BOOL seqcycle"},
    {PG, "pg_shdescription", 2396, .columns = "BIGINT objoid classoid;TEXT description"},
    {PG, "pg_statistic_ext", 3381,
     .columns = "BIGINT oid stxrelid stxnamespace stxstattarget;TEXT stxname;TEXT[] stxkind"},
    {PG, "pg_trigger", 2620,
     .columns = "BIGINT oid tgrelid tgconstraint tgparentid;TEXT tgname tgenabled;BOOL tgisinternal"},
    {PG, "pg_views", .columns = "TEXT schemaname viewname viewowner definition"},
    {INFORMATION, "referential_constraints",
     .columns = "TEXT constraint_catalog constraint_schema constraint_name unique_constraint_catalog "
     "unique_constraint_schema unique_constraint_name match_option update_rule delete_rule"},
    {INFORMATION, "routines",
     .columns = "TEXT specific_schema specific_name routine_catalog routine_schema routine_name "
     "routine_type data_type"},
    {INFORMATION, "views", .columns = "TEXT table_catalog table_schema table_name view_definition"},
    {0},
};
// clang-format on

const catalog_table *catalog_table_find(const char *schema_name, const char *name) {
    for (const catalog_table *t = catalog_tables; t->name; t++)
        if (g_str_equal(t->name, name) && g_str_equal(t->schema, schema_name))
            return t;
    return NULL;
}

char *catalog_table_query(const catalog_table *t) {
    if (t->query)
        return g_strdup(t->query);
    GString *sql = g_string_new("SELECT ");
    g_auto(GStrv) groups = g_strsplit(t->columns, ";", -1);
    for (char **group = groups; *group; group++) {
        g_auto(GStrv) words = g_strsplit(*group, " ", -1);
        for (char **name = words + 1; *name; name++)
            g_string_append_printf(sql, "NULL::%s AS %s, ", words[0], *name);
    }
    return g_string_free(g_string_append(sql, "WHERE false"), FALSE);
}
