#include "engine/duckdb/version_files.h"

#include <inttypes.h>

#include "engine/duckdb/duck.h"
#include "engine/duckdb/relation.h"
#include "engine/duckdb/typed_query.h"

#define VERSION "\"" TAIL_VERSION_COLUMN "\""
#define OPERATION "\"" TAIL_OPERATION_COLUMN "\""
#define LAST "\"$last\""
#define MARKED_AT "\"$marked_at\""

schema *tail_schema_new(const schema *s) {
    schema *tail = schema_new();
    for (size_t i = 0; i < s->column_count; i++)
        schema_add_column(tail, s->columns[i].name, s->columns[i].type, !schema_in_key(s, i));
    for (size_t i = 0; i < s->key_count; i++)
        schema_add_key(tail, s->key[i]);
    schema_add_column(tail, TAIL_VERSION_COLUMN, (column_type){.kind = TYPE_INT64}, false);
    schema_add_column(tail, TAIL_OPERATION_COLUMN, (column_type){.kind = TYPE_INT64}, false);
    return tail;
}

version_files *version_files_new(void) {
    return g_atomic_rc_box_new0(version_files);
}

version_files *version_files_ref(const version_files *v) {
    return g_atomic_rc_box_acquire((version_files *)v);
}

static void version_files_clear(void *files) {
    version_files *v = files;
    g_clear_pointer(&v->base, g_array_unref);
    g_clear_pointer(&v->tail, g_array_unref);
    schema_unref(v->tail_schema);
    g_strfreev(v->retired);
}

void version_files_unref(version_files *v) {
    if (v)
        g_atomic_rc_box_release_full(v, version_files_clear);
}

void version_files_ignore_time_zone(version_files *v) {
    for (guint i = 0; v->base && i < v->base->len; i++) {
        parquet_file *file = &g_array_index(v->base, parquet_file, i);
        file->spells_utc = file->is_foreign;
    }
}

static void write_files(GString *sql, const schema *stored, const schema *wanted,
                        const GArray *files) {
    relation_write_files(sql, stored, wanted, files ? (const void *)files->data : NULL,
                         files ? files->len : 0, JSON_AS_JSON);
}

// The parts of one query: all rows of the base and all upserts, less those that a later change has
// overtaken. Filters reach the scans through that. Subqueries are spelled out wherever they are
// used, since DuckDB would keep all the columns of a shared one in memory.
typedef struct {
    GString *sql;
    const schema *schema;
    const version_files *files;
    const char *key; // Its columns, as a list.
} overlay;

static char *list_key(const schema *s) {
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < s->key_count; i++)
        quote_name(g_string_append(list, i ? ", " : ""), s->columns[s->key[i]].name);
    return g_string_free(list, FALSE);
}

static void write_base(const overlay *o) {
    write_files(g_string_append_c(o->sql, '('), o->schema, o->schema, o->files->base);
    g_string_append_c(o->sql, ')');
}

// The changes whose operation compares so with the given one.
static void write_changes(const overlay *o, const char *comparison, tail_operation operation) {
    g_autoptr(schema) columns = tail_schema_new(o->schema);
    write_files(g_string_append(o->sql, "(FROM ("), o->files->tail_schema, columns, o->files->tail);
    g_string_append_printf(o->sql, ") WHERE " VERSION " > %" PRId64 " AND " OPERATION " %s %d)",
                           o->files->base_version, comparison, operation);
}

// For each key, the version of its last upsert or delete.
static void write_last_changes(const overlay *o) {
    g_string_append_printf(o->sql, "(SELECT %s, %s AS " LAST " FROM ", o->key,
                           o->files->has_one_version ? VERSION : "max(" VERSION ")");
    write_changes(o, "<>", TAIL_MARK);
    g_string_append(o->sql, o->files->has_one_version ? ")" : " GROUP BY ALL)");
}

static void join_last_changes(const overlay *o) {
    g_string_append(o->sql, " ANTI JOIN ");
    write_last_changes(o);
    g_string_append(o->sql, " AS net ON " LAST " > r." VERSION);
    const schema *s = o->files->tail_schema;
    for (size_t i = 0; i < s->key_count; i++) {
        quote_name(g_string_append(o->sql, " AND net."), s->columns[s->key[i]].name);
        quote_name(g_string_append(o->sql, " = r."), s->columns[s->key[i]].name);
    }
}

// The same, with the time of the first mark after that.
static void join_last_changes_and_marks(const overlay *o) {
    g_string_append_printf(o->sql,
                           " LEFT JOIN (SELECT %s, " LAST ", arg_min(" SYNCED_AT_COLUMN ", " VERSION
                           ") FILTER (" VERSION " > coalesce(" LAST ", -1)) AS " MARKED_AT " FROM ",
                           o->key);
    write_changes(o, "=", TAIL_MARK);
    g_string_append(o->sql, " FULL JOIN ");
    write_last_changes(o);
    g_string_append_printf(o->sql, " USING (%s) GROUP BY ALL) AS net USING (%s)", o->key, o->key);
}

// A key that was deleted in between has lost them.
static void join_retired_values(const overlay *o) {
    g_string_append(o->sql, " LEFT JOIN (FROM ");
    write_base(o);
    g_string_append(o->sql, " SEMI JOIN ");
    write_changes(o, "=", TAIL_UPSERT);
    g_string_append_printf(o->sql, " USING (%s) ANTI JOIN ", o->key);
    write_changes(o, "=", TAIL_DELETE);
    g_string_append_printf(o->sql, " USING (%s)) AS stored USING (%s)", o->key, o->key);
}

static void write_column(const overlay *o, const char *name) {
    g_autoptr(GString) quoted = g_string_new(NULL);
    quote_name(quoted, name);
    const char *c = quoted->str;
    if (g_strv_contains((const char *const *)o->files->retired, name))
        g_string_append_printf(o->sql, "if(r." VERSION " < 0, r.%s, stored.%s)", c, c);
    else if (o->files->has_marks && g_str_equal(name, DELETED_COLUMN))
        g_string_append_printf(o->sql, "r.%s OR " MARKED_AT " IS NOT NULL", c);
    else if (o->files->has_marks && g_str_equal(name, SYNCED_AT_COLUMN))
        g_string_append_printf(
            o->sql, "if(r." DELETED_COLUMN ", r.%s, coalesce(" MARKED_AT ", r.%s))", c, c);
    else
        g_string_append_printf(o->sql, "r.%s", c);
    g_string_append_printf(o->sql, " AS %s, ", c);
}

static void write_stored_rows(GString *sql, const schema *s, const version_files *v) {
    if (!v || !v->tail) {
        write_files(sql, s, s, v ? v->base : NULL);
        return;
    }
    g_autofree char *key = list_key(v->tail_schema);
    overlay o = {sql, s, v, key};
    g_string_append(sql, "SELECT ");
    for (size_t i = 0; i < s->column_count; i++)
        write_column(&o, s->columns[i].name);
    g_string_append(sql, "FROM (SELECT *, -1::BIGINT AS " VERSION " FROM ");
    write_base(&o);
    g_string_append(sql, " UNION ALL SELECT * EXCLUDE (" OPERATION ") FROM ");
    write_changes(&o, "=", TAIL_UPSERT);
    g_string_append(sql, ") AS r");
    if (*v->retired)
        join_retired_values(&o);
    if (!v->has_marks) {
        join_last_changes(&o);
        return;
    }
    join_last_changes_and_marks(&o);
    g_string_append(sql, " WHERE r." VERSION " >= coalesce(" LAST ", -1)");
}

void version_files_write_query(GString *sql, const schema *s, const version_files *v) {
    size_t start = sql->len;
    write_stored_rows(sql, s, v);
    typed_query_wrap(sql, start, s);
}
