#include "engine/sql/views.h"

#include <sys/stat.h>

#include "engine/duckdb/duck.h"
#include "engine/duckdb/relation.h"
#include "engine/duckdb/typed_query.h"

static void write_json_rows(GString *sql, const sql_table *t) {
    g_autoptr(json) columns = json_new_object();
    for (size_t i = 0; i < t->schema->column_count; i++) {
        g_autoptr(GString) type = g_string_new(NULL);
        relation_write_type(type, t->schema->columns[i].type, JSON_AS_JSON);
        json_add(columns, t->schema->columns[i].name, json_new_string(type->str));
    }
    size_t start = sql->len;
    relation_write_rows(sql, columns, t->rows);
    typed_query_wrap(sql, start, t->schema);
}

void views_write_rows(GString *sql, const sql_table *t) {
    if (t->rows)
        write_json_rows(sql, t);
    else
        version_files_write_query(sql, t->schema, t->files);
}

// `files` may be NULL.
static void list_paths(const GArray *files, GPtrArray *paths) {
    for (guint i = 0; files && i < files->len; i++)
        g_ptr_array_add(paths, g_array_index(files, parquet_file, i).path);
}

void views_list_paths(const sql_table *t, GPtrArray *paths) {
    if (!t->files)
        return;
    list_paths(t->files->base, paths);
    list_paths(t->files->tail, paths);
}

bool views_copy_pays(const sql_table *t, guint uses) {
    enum {
        FEWEST_USES = 4,
        BYTES_FOR_A_USE = 8 * 1024, // Copying so much takes about as long as binding the view.
        MOST_BYTES = 256 * 1024,
    };
    if (uses < FEWEST_USES)
        return false;
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    views_list_paths(t, paths);
    int64_t left_bytes = MIN((int64_t)uses * BYTES_FOR_A_USE, MOST_BYTES);
    for (guint i = 0; i < paths->len && left_bytes >= 0; i++) {
        struct stat facts;
        if (stat(paths->pdata[i], &facts) != 0)
            return false;
        left_bytes -= facts.st_size;
    }
    return left_bytes >= 0;
}

static void write_name(GString *sql, char *const *parts, size_t count) {
    for (size_t i = 0; i < count; i++)
        quote_name(g_string_append(sql, i ? "." : ""), parts[i]);
}

// DuckDB refuses `a.b` if `a` is both a catalog and a schema, so then the catalog serves for both.
static bool is_catalog(const GArray *names, const char *part) {
    for (guint i = 0; i < names->len; i++) {
        char **parts = g_array_index(names, sql_name, i).parts;
        if (g_strv_length(parts) == 3 && g_ascii_strcasecmp(parts[0], part) == 0)
            return true;
    }
    return g_ascii_strcasecmp(part, "memory") == 0;
}

static void write_statement(GString *sql, const char *verb, char *const *parts, size_t count) {
    write_name(g_string_append(sql, verb), parts, count);
    g_string_append(sql, "; ");
}

// A catalog other than `memory` goes whole, and so does a schema other than `main`.
static void write_undo(GString *undo, char *const *parts, size_t count, bool in_catalog,
                       bool is_copy) {
    g_autoptr(GString) sql = g_string_new(NULL);
    bool has_schema = count == 3 || (count == 2 && !in_catalog);
    if (in_catalog && g_ascii_strcasecmp(parts[0], "memory") != 0) {
        write_statement(sql, "DETACH DATABASE IF EXISTS ", parts, 1);
    } else if (has_schema && g_ascii_strcasecmp(parts[count - 2], "main") != 0) {
        write_name(g_string_append(sql, "DROP SCHEMA IF EXISTS "), parts, count - 1);
        g_string_append(sql, " CASCADE; ");
    } else {
        write_statement(sql, is_copy ? "DROP TABLE IF EXISTS " : "DROP VIEW IF EXISTS ", parts,
                        count);
    }
    g_string_prepend(undo, sql->str);
}

void views_write_head(GString *sql, GString *undo, const GArray *names, const sql_name *name,
                      bool is_copy) {
    char **parts = name->parts;
    size_t count = g_strv_length(parts);
    bool in_catalog = count > 1 && is_catalog(names, parts[0]);
    if (in_catalog)
        write_statement(sql, "ATTACH IF NOT EXISTS ':memory:' AS ", parts, 1);
    if (count == 3 || (count == 2 && !in_catalog))
        write_statement(sql, "CREATE SCHEMA IF NOT EXISTS ", parts, count - 1);
    write_name(g_string_append(sql, is_copy ? "CREATE TABLE " : "CREATE VIEW "), parts, count);
    g_string_append(sql, " AS ");
    write_undo(undo, parts, count, in_catalog, is_copy);
}

tarn_error *views_check_name(const sql_name *name) {
    static const char *const reserved[] = {"information_schema", "pg_catalog", "system", "temp",
                                           NULL};
    size_t count = g_strv_length(name->parts);
    g_autofree char *first = g_ascii_strdown(name->parts[0], -1);
    if (count == 1 ||
        !(g_strv_contains(reserved, first) || (count == 3 && g_str_equal(first, "main"))))
        return NULL;
    g_autofree char *dotted = g_strjoinv(".", name->parts);
    return error_hint(error_new(TARN_INVALID, "DuckDB keeps the name %s for itself", first),
                      "put the dataset's name in quotes: \"%s\"", dotted);
}
