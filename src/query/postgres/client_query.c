#include "query/postgres/client_query.h"

#include "base/text.h"
#include "pgwire/types.h"
#include "query/names.h"
#include "query/postgres/translate.h"

typedef struct {
    const client_query *query;
    dataset_catalog *datasets;
    catalog_rows *rows;
    char *sql;
    bool is_of_catalog;
} opening;

static void opening_clear(opening *o) {
    g_free(o->sql);
    catalog_rows_free(o->rows);
    dataset_catalog_free(o->datasets);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(opening, opening_clear)

static tarn_error *begin_opening(const client_query *query, opening *o) {
    o->query = query;
    engine_set_time_zone(query->scope.lake->engine, json_text_at(query->client, "zone"));
    TRY(dataset_catalog_open(&query->scope, &o->datasets));
    o->rows = catalog_rows_new(o->datasets, query->client);
    return postgres_translate(query->text, o->rows, query->client, &o->sql, &o->is_of_catalog);
}

static const char *find_id(const opening *o, char **parts) {
    return name_find(&(sql_name){.parts = parts}, o->query->scope.project_id,
                     dataset_catalog_ids(o->datasets));
}

static const char *find_in_schema(const opening *o, const char *schema_name, char *name) {
    const char *id = find_id(o, (char *[]){(char *)schema_name, name, NULL});
    if (id || !text_same_name(schema_name, PUBLIC_SCHEMA))
        return id;
    return find_id(o, (char *[]){name, NULL});
}

// The id that PostgreSQL's rules give, or NULL.
static const char *find_as_postgres(const opening *o, char **parts) {
    guint count = g_strv_length(parts);
    if (count == 2)
        return find_in_schema(o, parts[0], parts[1]);
    if (count == 3)
        return json_says(o->query->client, "database", parts[0]) && !find_id(o, parts)
                   ? find_in_schema(o, parts[1], parts[2])
                   : NULL;
    const json *path = client_search_path(o->query->client);
    const char *id = NULL;
    for (size_t i = 0; !id && i < json_count(path); i++)
        id = find_in_schema(o, json_text(json_at(path, i)), parts[0]);
    return id;
}

static tarn_error *resolve(void *context, const sql_name *name, sql_table *out) {
    const opening *o = context;
    if (!name->parts[1])
        TRY(catalog_rows_resolve(o->rows, name->parts[0], out));
    if (out->schema)
        return NULL;
    const char *id = find_as_postgres(o, name->parts);
    sql_name by_id = {.parts = (char *[]){(char *)id, NULL}, .line = name->line};
    TRY(dataset_catalog_resolve(o->datasets, id ? &by_id : name, out));
    if (out->files && json_text_at(o->query->client, "zone"))
        version_files_ignore_time_zone(out->files);
    return NULL;
}

// Drivers count on three types of the catalog that no dataset has.
static uint32_t oid_in_catalog(const column *c) {
    const sql_type *t = c->sql_type;
    uint32_t oid = pgwire_oid_of_column(c);
    if (t && t->kind == SQL_ENUM && t->names->len == 1 && strlen(t->names->pdata[0]) == 1)
        return PGWIRE_CHAR;
    if (oid == pgwire_type_find(PGWIRE_INT2)->array_oid &&
        (g_str_equal(c->name, "indkey") || g_str_equal(c->name, "indoption")))
        return PGWIRE_INT2VECTOR;
    if (oid == pgwire_type_find(PGWIRE_INT8)->array_oid && g_str_has_suffix(c->name, "typoids"))
        return pgwire_type_find(PGWIRE_OID)->array_oid;
    return oid;
}

static void add_columns(const opening *o, const schema *result, json *columns) {
    pgwire_columns(result, columns);
    for (size_t i = 0; o->is_of_catalog && i < result->column_count; i++)
        json_set(json_at(columns, i), "oid", json_new_int(oid_in_catalog(&result->columns[i])));
}

tarn_error *client_query_open(const client_query *query, sql_query **out, json *columns) {
    g_auto(opening) o = {0};
    TRY(begin_opening(query, &o));
    TRY(sql_open(query->scope.lake->engine, o.sql, resolve, &o, out));
    add_columns(&o, sql_result_schema(*out), columns);
    return NULL;
}

tarn_error *client_query_describe(const client_query *query, json *parameters, json *columns) {
    g_auto(opening) o = {0};
    TRY(begin_opening(query, &o));
    g_autoptr(GPtrArray) types = g_ptr_array_new_with_free_func((GDestroyNotify)sql_type_unref);
    g_autoptr(schema) result = NULL;
    TRY(sql_describe(query->scope.lake->engine, o.sql, resolve, &o, types, &result));
    for (guint i = 0; i < types->len; i++)
        json_push(parameters,
                  json_new_int(types->pdata[i] ? pgwire_oid_of_parameter(types->pdata[i]) : 0));
    add_columns(&o, result, columns);
    return NULL;
}
