#include "query/postgres/functions.h"

#include "base/text.h"
#include "query/postgres/catalog_tables.h"

#define OF_TABLE(what, oid) "(SELECT " what " FROM \"pg tables\" WHERE _oid = (" oid ")::BIGINT)"
#define KEY_LIST "array_to_string(_key_names::TEXT[], ', ')"
#define LOOKED_UP(kind)                                                                            \
    "(SELECT _oid FROM \"pg names\" WHERE _kind = '" kind                                          \
    "' AND _spelled = lower(replace(@1, '\"', '')))"

// clang-format off
static const postgres_function functions[] = {
    {" version ", OF_SESSION, "'PostgreSQL 15.0 (Tarn " TARN_VERSION ")'"},
    {" current_database current_catalog ", OF_SESSION, "@d"},
    {" current_user session_user current_role ", OF_SESSION, "@u"},
    {" user pg_get_userbyid ", IN_CATALOG, "@u"},
    {" current_schema ", OF_SESSION, "@s[1]"},
    {" current_schemas ", OF_SESSION, "if(@1, ['pg_catalog'] || @s, @s)"},
    {" pg_backend_pid ", OF_SESSION, "@p"},
    {" pg_client_encoding pg_encoding_to_char getdatabaseencoding ", OF_SESSION, "'UTF8'"},
    {" pg_is_in_recovery ", OF_SESSION, "false"},
    {" pg_advisory_unlock_all ", OF_SESSION, "''"},
    {" current_setting ", OF_SESSION,
     "(SELECT coalesce(max(_setting), if(coalesce(@2, false), NULL, error('there is no setting ' || @1))) "
     "FROM \"pg settings\" WHERE lower(_name) = lower(@1))"},
    // asyncpg turns this one off around a query.
    {" set_config ", OF_SESSION,
     "if(@1 = 'jit', @2::TEXT, error('set_config() changes nothing here; use SET'))"},
    {" quote_ident ", OF_SESSION,
     "if(regexp_full_match(@1, '[a-z_][a-z0-9_]*') AND NOT contains('" RESERVED_WORDS "', ' ' || @1 || ' '), "
     "@1, '\"' || replace(@1, '\"', '\"\"') || '\"')"},
    {" quote_literal ", OF_SESSION, "'''' || replace(@1::TEXT, '''', '''''') || ''''"},

    {" format_type ", OF_CATALOG,
     "(SELECT _spelling FROM \"pg types\" WHERE _type_oid = @1) || "
     "if(@1 = 1700 AND @2 > 0, '(' || ((@2 - 4) >> 16) || ',' || ((@2 - 4) & 65535) || ')', '')"},
    {" obj_description ", OF_CATALOG, OF_TABLE("_description", "@1")},
    {" col_description ", OF_CATALOG,
     "(SELECT _comment FROM \"pg columns\" WHERE _table = @1::BIGINT AND _number = @2)"},
    {" pg_table_is_visible ", OF_CATALOG, OF_TABLE("_visible", "@1::BIGINT // 4 * 4")},
    {" pg_type_is_visible pg_function_is_visible pg_has_role ", OF_CATALOG, "true"},
    {" pg_relation_is_publishable ", OF_CATALOG, "false"},
    {" pg_table_size pg_relation_size pg_total_relation_size ", OF_CATALOG,
     "coalesce(" OF_TABLE("_bytes", "@1") ", 0)"},
    {" pg_indexes_size ", OF_CATALOG, "0::BIGINT"},
    {" pg_database_size ", OF_CATALOG, "(SELECT sum(_bytes)::BIGINT FROM \"pg tables\")"},
    {" pg_get_constraintdef ", OF_CATALOG,
     OF_TABLE("'PRIMARY KEY (' || " KEY_LIST " || ')'", "@1 - 2")},
    {" pg_get_indexdef ", OF_CATALOG,
     "if(@2 > 0, " OF_TABLE("_key_names::TEXT[]", "@1 - 1") "[@2::BIGINT], "
     OF_TABLE("'CREATE UNIQUE INDEX ' || _index || ' ON ' || _shown || ' USING btree (' || "
              KEY_LIST " || ')'", "@1 - 1") ")"},
    {" pg_get_expr pg_get_viewdef pg_get_ruledef pg_get_triggerdef pg_get_partkeydef "
     "pg_get_serial_sequence pg_get_statisticsobjdef_columns pg_get_function_result "
     "pg_get_function_arguments pg_get_function_identity_arguments shobj_description "
     "pg_tablespace_location ", OF_CATALOG, "NULL::TEXT"},
    // What the catalog shows may be read, and nothing may be written.
    {" has_table_privilege has_any_column_privilege has_column_privilege has_schema_privilege "
     "has_database_privilege ", OF_CATALOG, "regexp_matches(@z, '(?i)(select|usage|connect) *(,|$)')"},
    {" to_regclass ", OF_CATALOG, LOOKED_UP("regclass")},
    {" to_regtype ", OF_CATALOG, LOOKED_UP("regtype")},
    {" pg_get_keywords ", OF_CATALOG,
     "SELECT unnest(string_split(trim('" RESERVED_WORDS "'), ' ')) AS word"},
    {" _pg_expandarray ", OF_CATALOG,
     "unnest(list_transform(@1, lambda _x, _n: {'x': _x, 'n': _n::INT}))"},

    {" array_lower ", IN_CATALOG, "if(len(@1) > 0, 1, NULL)"},
    {" array_upper ", IN_CATALOG, "nullif(len(@1), 0)::INT"},
    {" parse_ident ", IN_CATALOG,
     "list_transform(regexp_extract_all(@1, '\"[^\"]*\"|[^.\"]+'), "
     "lambda _part: if(_part[1] = '\"', trim(_part, '\"'), lower(_part)))"},
    {" cardinality ", IN_CATALOG, "len(@1)"},
    {" json_build_object ", IN_CATALOG, "json_object(@*)"},
};
// clang-format on

const postgres_function *postgres_function_find(const char *name) {
    g_autofree char *spaced = g_strconcat(" ", name, " ", NULL);
    for (size_t i = 0; !strchr(name, ' ') && i < G_N_ELEMENTS(functions); i++)
        if (strstr(functions[i].names, spaced))
            return &functions[i];
    return NULL;
}

static void write_argument(GString *sql, const GPtrArray *arguments, guint index) {
    bool is_given = arguments && index < arguments->len;
    g_string_append_printf(sql, "(%s)", is_given ? (const char *)arguments->pdata[index] : "NULL");
}

static void write_search_path(GString *sql, const json *path) {
    g_string_append(sql, "([");
    for (size_t i = 0; i < json_count(path); i++)
        text_append_quoted(g_string_append(sql, i ? ", " : ""), '\'', json_text(json_at(path, i)));
    g_string_append(sql, "]::TEXT[])");
}

void template_write(GString *sql, const char *template, const GPtrArray *arguments,
                    const json *client) {
    guint count = arguments ? arguments->len : 0;
    for (const char *at = template; *at; at++) {
        if (*at != '@')
            g_string_append_c(sql, *at);
        else if (*++at == 'd' || *at == 'u')
            text_append_quoted(sql, '\'', json_text_at(client, *at == 'd' ? "database" : "user"));
        else if (*at == 'p')
            g_string_append(sql, json_text_at(client, "process"));
        else if (*at == 's')
            write_search_path(sql, client_search_path(client));
        else if (*at == '*')
            for (guint i = 0; i < count; i++)
                write_argument(g_string_append(sql, i ? ", " : ""), arguments, i);
        else
            write_argument(sql, arguments, *at == 'z' ? count - 1 : (guint)(*at - '1'));
    }
}
