#include "run/projection/projection_sql.h"

#include "base/text.h"
#include "lake/merge/mirror.h"
#include "project/transform/projection.h"

projection_sql projection_sql_new(void) {
    return (projection_sql){g_string_new(NULL),
                            g_ptr_array_new_with_free_func((GDestroyNotify)table_free)};
}

void projection_sql_clear(projection_sql *sql) {
    g_string_free(sql->text, TRUE);
    g_ptr_array_unref(sql->tables);
}

table *projection_sql_keep(projection_sql *sql, table *t) {
    if (t)
        g_ptr_array_add(sql->tables, t);
    return t;
}

void projection_sql_text(projection_sql *sql, const char *text) {
    text_append_quoted(sql->text, '\'', text);
}

static const column *find_column(const table *t, const char *name) {
    int index = t ? schema_find(table_schema(t), name) : -1;
    return index < 0 ? NULL : &table_schema(t)->columns[index];
}

void projection_sql_column(projection_sql *sql, const table *t, const char *name) {
    if (find_column(t, name))
        text_append_quoted(g_string_append(sql->text, "t."), '"', name);
    else
        g_string_append(sql->text, "null::varchar");
}

// The text is that of value_write_text(), by which telemetry names its objects.
void projection_sql_id(projection_sql *sql, const table *t, const char *name) {
    const column *c = find_column(t, name);
    if (c && c->type.kind == TYPE_DECIMAL && c->type.scale > 0) {
        g_string_append(sql->text, "regexp_replace(regexp_replace(");
        projection_sql_column(sql, t, name);
        g_string_append(sql->text, "::varchar, '^(-?)\\.', '\\10.'), '\\.?0*$', '')");
        return;
    }
    g_string_append(sql->text, "case when ltrim(");
    projection_sql_column(sql, t, name);
    g_string_append(sql->text, "::varchar, '" BLANK_CHARACTERS "') <> '' then ");
    projection_sql_column(sql, t, name);
    g_string_append(sql->text, "::varchar end");
}

// DuckDB skips row groups only for a condition on the column itself, in its own type.
void projection_sql_narrow(projection_sql *sql, const table *t, const char *name, const char *ids) {
    const column *c = find_column(t, name);
    if (!c || !projection_type_is_id(c->type))
        return;
    g_autofree char *type =
        c->type.kind == TYPE_DECIMAL
            ? g_strdup_printf("decimal(%d,%d)", c->type.precision, c->type.scale)
            : type_to_text(c->type);
    g_string_append(sql->text, " and ");
    projection_sql_column(sql, t, name);
    // The list shows the planner that they are few, so it looks them up in the table.
    g_string_append_printf(sql->text, " in (select unnest(list(try_cast(id as %s))) from %s)", type,
                           ids);
}

int projection_deleted_column(const schema *s) {
    int index = schema_find(s, DELETED_COLUMN);
    return index >= 0 && s->columns[index].type.kind == TYPE_BOOLEAN ? index : -1;
}

void projection_sql_row_count(projection_sql *sql, const table *t) {
    guint number = 0;
    if (g_ptr_array_find(sql->tables, t, &number))
        g_string_append_printf(sql->text, "(select count(*) from input_%u)", number);
    else
        g_string_append(sql->text, "0::bigint");
}

void projection_sql_from(projection_sql *sql, const table *t) {
    guint number = 0;
    if (!g_ptr_array_find(sql->tables, t, &number)) {
        g_string_append(sql->text, " from (select 1) as t where false");
        return;
    }
    bool marks = projection_deleted_column(table_schema(t)) >= 0;
    g_string_append_printf(sql->text, " from input_%u as t where %s", number,
                           marks ? "t." DELETED_COLUMN " is not true" : "true");
}

tarn_error *projection_sql_open(const projection_sql *sql, lake *l, sql_query **out) {
    g_autoptr(arena) memory = arena_new();
    g_autofree query_input *inputs = g_new(query_input, sql->tables->len + 1);
    for (guint i = 0; i < sql->tables->len; i++)
        inputs[i] = (query_input){.name = arena_printf(memory, "input_%u", i),
                                  .dataset_id = table_id(sql->tables->pdata[i]),
                                  .table = sql->tables->pdata[i],
                                  .ignores_sql_types = true};
    return query_open_step(l, "", sql->text->str, inputs, sql->tables->len, out);
}
