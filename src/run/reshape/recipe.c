#include "run/reshape/recipe.h"

#include <inttypes.h>

#include "base/text.h"
#include "lake/read/tombstones.h"
#include "query/query.h"
#include "run/reshape/retyping.h"

struct recipe {
    const table *stored;
    schema *columns;
    // For each of those, in SQL. NULL where it is to be null.
    char **expressions;
    char *digest;
    bool is_done;
};

void recipe_free(recipe *r) {
    if (!r)
        return;
    for (size_t i = 0; i < r->columns->column_count; i++)
        g_free(r->expressions[i]);
    g_free(r->expressions);
    schema_unref(r->columns);
    g_free(r->digest);
    g_free(r);
}

static int find_column(const schema *s, const char *name) {
    for (size_t i = 0; i < s->column_count; i++)
        if (text_same_name(s->columns[i].name, name))
            return (int)i;
    return -1;
}

static char *quote_column(const char *name) {
    GString *quoted = g_string_new(NULL);
    text_append_quoted(quoted, '"', name);
    return g_string_free(quoted, FALSE);
}

// What follows `name =` in `text`, or NULL.
static const char *skip_assignment(const char *text, const char *name) {
    text += strspn(text, " \t\n");
    if (g_ascii_strncasecmp(text, name, strlen(name)) != 0)
        return NULL;
    text += strlen(name);
    text += strspn(text, " \t\n");
    return *text == '=' ? text + 1 : NULL;
}

static tarn_error *refuse_unknown(const recipe *r, const char *text) {
    g_autofree char *name = g_strstrip(g_strndup(text, strcspn(text, "=")));
    g_autofree char *shown = text_excerpt(name, strlen(name));
    if (!strchr(text, '='))
        return error_hint(error_new(TARN_INVALID, "%s has no =", shown),
                          "write --using 'COLUMN = EXPRESSION'");
    g_autofree const char **names = g_new0(const char *, r->columns->column_count + 1);
    for (size_t i = 0; i < r->columns->column_count; i++)
        names[i] = r->columns->columns[i].name;
    const char *nearest = text_nearest(name, names);
    tarn_error *e = error_new(TARN_INVALID, "the definition has no column %s", shown);
    return nearest ? error_hint(e, "did you mean %s?", nearest)
                   : error_hint(e, "the new column stands left of the =, the stored ones right");
}

static tarn_error *open_select(const table *rows, const char *select_list, sql_query **out) {
    g_autofree char *sql = g_strdup_printf("select %s from stored", select_list);
    query_input input = {"stored", table_id(rows), rows, .ignores_sql_types = true};
    return query_open_step(table_lake(rows), "", sql, &input, 1, out);
}

// In a condition, SQL allows just what gives one value for a row: no aggregate, window or unnest.
static tarn_error *check_expression(const recipe *r, const char *expression) {
    g_autoptr(sql_query) alone = NULL, per_row = NULL;
    TRY(open_select(r->stored, expression, &alone));
    g_autofree char *tested =
        g_strdup_printf("(select count(*) from stored where %s is null)", expression);
    g_autoptr(tarn_error) fault = open_select(r->stored, tested, &per_row);
    if (fault && fault->kind != TARN_INVALID)
        return g_steal_pointer(&fault);
    if (!fault && sql_result_schema(alone)->column_count == 1)
        return NULL;
    return error_hint(error_new(TARN_INVALID, "it does not give one value for each row"),
                      "an aggregate, a window function or unnest needs a subquery or a model");
}

static tarn_error *take_using(recipe *r, const char *text) {
    for (size_t i = 0; i < r->columns->column_count; i++) {
        const char *name = r->columns->columns[i].name;
        g_autofree char *quoted = quote_column(name);
        const char *expression = skip_assignment(text, name) ?: skip_assignment(text, quoted);
        if (!expression)
            continue;
        if (r->expressions[i])
            return error_hint(error_new(TARN_INVALID, "column %s is given twice", name),
                              "leave one out");
        r->expressions[i] = g_strdup_printf("(%s\n)", expression);
        return NULL;
    }
    return refuse_unknown(r, text);
}

static char *digest_expressions(const recipe *r) {
    g_autoptr(json) given = json_new_object();
    for (size_t i = 0; i < r->columns->column_count; i++)
        if (r->expressions[i])
            json_add(given, r->columns->columns[i].name, json_new_string(r->expressions[i]));
    g_autofree char *text = json_to_text(given);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

// A value keeps its SQL type only where it stays as it is stored.
static tarn_error *complete_column(recipe *r, size_t index) {
    const column *c = &r->columns->columns[index];
    const schema *stored = table_schema(r->stored);
    int at = find_column(stored, c->name);
    if (r->expressions[index]) {
        schema_set_sql_type(r->columns, index, NULL);
        TRY_AS(check_expression(r, r->expressions[index]), "--using: column %s", c->name);
    } else if (at >= 0) {
        const sql_type *wider = NULL;
        bool is_kept = type_equal(stored->columns[at].type, c->type) &&
                       sql_type_pick_wider(stored->columns[at].sql_type, c->sql_type, &wider);
        g_autoptr(sql_type) in_sql = is_kept ? sql_type_ref(wider) : NULL;
        schema_set_sql_type(r->columns, index, in_sql);
        r->expressions[index] = quote_column(stored->columns[at].name);
    } else if (!c->nullable) {
        return error_hint(
            error_new(TARN_INVALID, "the new column %s needs a value in each row", c->name),
            "give it one: --using '%s = EXPRESSION'", c->name);
    }
    return NULL;
}

static bool has_shape(const schema *stored, const schema *wanted) {
    g_autoptr(schema) evolved = NULL;
    g_autoptr(tarn_error) misfit = schema_evolve(stored, wanted, &evolved);
    return !misfit && schema_same_columns(stored, evolved);
}

// Expressions are never applied twice, as they would be by a reshape that is run again.
static tarn_error *check_is_repeat(const recipe *r) {
    if (g_strcmp0(table_last_reshape(r->stored).recipe, r->digest) == 0)
        return NULL;
    return error_hint(
        error_new(TARN_INVALID,
                  "it fits its definition already, so --using would only change values"),
        "edit the definition first; to change values, use `tarn write --mode merge`");
}

tarn_error *recipe_open(const table *stored, const schema *wanted, const char *const *usings,
                        recipe **out) {
    g_autoptr(recipe) r = g_new(recipe, 1);
    *r = (recipe){stored, schema_copy(wanted), g_new0(char *, wanted->column_count),
                  .is_done = has_shape(table_schema(stored), wanted)};
    for (const char *const *text = usings; *text; text++)
        TRY_AS(take_using(r, *text), "--using");
    r->digest = digest_expressions(r);
    if (r->is_done && *usings)
        TRY(check_is_repeat(r));
    tarn_error *faults = NULL;
    for (size_t i = 0; !r->is_done && i < wanted->column_count; i++)
        error_add(&faults, complete_column(r, i));
    TRY(faults);
    *out = g_steal_pointer(&r);
    return NULL;
}

bool recipe_is_done(const recipe *r) {
    return r->is_done;
}

const schema *recipe_columns(const recipe *r) {
    return r->columns;
}

const char *recipe_digest(const recipe *r) {
    return r->digest;
}

// Its result has a column for each of the recipe's, in order.
static tarn_error *open_rows(const recipe *r, const table *rows, change_kind change,
                             sql_query **out) {
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < r->columns->column_count; i++) {
        bool is_needed = change == CHANGE_UPSERT || schema_in_key(r->columns, i) ||
                         r->columns->sequence == (int)i;
        g_string_append_printf(list, "%s%s as \"$%zu\"", i ? ", " : "",
                               is_needed && r->expressions[i] ? r->expressions[i] : "null", i);
    }
    return open_select(rows, list->str, out);
}

static tarn_error *write_tombstones(const recipe *r, batch_sink *sink) {
    int64_t count = table_tombstone_count(r->stored);
    if (count == 0)
        return NULL;
    g_autoptr(table) tombstones = NULL;
    g_autoptr(sql_query) q = NULL;
    if (r->columns->sequence >= 0) {
        TRY(table_open_tombstones(r->stored, &tombstones));
        g_autoptr(tarn_error) unbound = open_rows(r, tombstones, CHANGE_DELETE, &q);
        if (unbound && unbound->kind != TARN_INVALID)
            return g_steal_pointer(&unbound);
    }
    if (q)
        return error_wrap(retyping_load(q, "deleted keys", CHANGE_DELETE, sink), "%s",
                          "a remembered delete");
    job_warn(table_lake(r->stored)->job,
             "%" PRId64 " remembered %s no key and sequence in the new shape, so a late change "
             "can bring such a row back",
             count, count == 1 ? "delete has" : "deletes have");
    return NULL;
}

// The usual slip: a column was given another name, and --using was forgotten.
static void warn_of_lost_rename(const recipe *r) {
    const schema *stored = table_schema(r->stored);
    const char *dropped = NULL, *empty = NULL;
    for (size_t i = 0; i < stored->column_count; i++)
        if (find_column(r->columns, stored->columns[i].name) < 0)
            dropped = stored->columns[i].name;
    for (size_t i = 0; i < r->columns->column_count; i++)
        if (!r->expressions[i])
            empty = r->columns->columns[i].name;
    if (dropped && empty)
        job_warn(table_lake(r->stored)->job,
                 "column %s goes, and the new column %s is null; a column that is renamed needs "
                 "--using 'NEW = OLD', after `tarn restore %s %" PRId64 "`",
                 dropped, empty, table_id(r->stored), table_version(r->stored)->number);
}

static tarn_error *write_rows(const recipe *r, batch_sink *sink) {
    g_autoptr(sql_query) q = NULL;
    TRY(open_rows(r, r->stored, CHANGE_UPSERT, &q));
    return retyping_load(q, table_id(r->stored), CHANGE_UPSERT, sink);
}

tarn_error *recipe_write(const recipe *r, batch_sink *sink) {
    TRY(write_rows(r, sink));
    warn_of_lost_rename(r);
    return write_tombstones(r, sink);
}
