#include "engine/sql/condition.h"

#include "engine/duckdb/batch_table.h"
#include "engine/duckdb/call.h"
#include "engine/duckdb/lease.h"
#include "engine/duckdb/result_stream.h"
#include "engine/duckdb/typed_query.h"
#include "engine/parse/user_sql.h"

struct conditions {
    batch_table table; // First, so that a pointer to it is one to the conditions.
    schema *schema;

    GMutex lock; // Guards all below.
    lease lease;
    stream **streams; // By check. NULL for a query.
    user_sql *texts;  // Likewise.
    const batch *pending;
};

static const batch *take_pending(batch_table *table) {
    return g_steal_pointer(&((conditions *)table)->pending);
}

static tarn_error *not_a_condition(const char *cause) {
    return error_hint(error_new(TARN_INVALID, "%s", cause),
                      "a condition judges one row; for more, write a query: {sql: ...}");
}

// The line end keeps a last comment from swallowing the bracket.
static tarn_error *bind_condition(conditions *c, const char *condition, user_sql *u, stream **out) {
    g_autofree char *select = g_strdup_printf("SELECT (%s\n)", condition);
    TRY(user_sql_read(c->lease.engine->globals, c->lease.connection, select, u));
    if (u->syntax->tables->len > 0)
        return not_a_condition("a condition cannot read a table");
    TRY(user_sql_define_macros(u, c->lease.connection));

    g_autofree char *query = g_strdup_printf("%s FROM this_row", u->text);
    TRY(user_sql_name_variables(u, stream_open_users(c->lease.connection, query, false, out)));
    const schema *result = stream_schema(*out);
    if (result->column_count != 1 || result->columns[0].type.kind != TYPE_BOOLEAN)
        return not_a_condition("the condition is not true or false");

    // WHERE takes no aggregate, window or unnest, any of which would mix up the rows.
    g_autofree char *filter =
        g_strdup_printf("FROM this_row WHERE %s", u->text + strlen("SELECT "));
    g_auto(duckdb_prepared_statement) statement = NULL;
    g_autoptr(tarn_error) fault = connection_prepare(c->lease.connection, filter, true, &statement);
    TRY(job_check(c->lease.connection->job));
    return fault ? not_a_condition("the condition depends on other rows") : NULL;
}

static tarn_error *start(conditions *c, engine *e) {
    TRY(lease_open(e, LEASE_TEMPORARY, &c->lease));
    g_autoptr(GString) view = g_string_new("CREATE TEMP VIEW this_row AS ");
    size_t query_start = view->len;
    batch_table_write_query(view, &c->table);
    typed_query_wrap(view, query_start, c->schema);
    TRY(connection_run(c->lease.connection, view->str));
    return lease_lock(&c->lease, NULL, false);
}

static bool has_conditions(const schema *s) {
    for (size_t i = 0; i < s->check_count; i++) {
        if (!s->checks[i].is_query)
            return true;
    }
    return false;
}

tarn_error *conditions_open(engine *e, const schema *s, conditions **out) {
    *out = NULL;
    if (!has_conditions(s))
        return NULL;
    g_autoptr(conditions) c = g_new0(conditions, 1);
    c->schema = schema_ref(s);
    c->table = (batch_table){.schema = c->schema, .next = take_pending};
    c->streams = g_new0(stream *, s->check_count);
    c->texts = g_new0(user_sql, s->check_count);
    g_mutex_init(&c->lock);
    TRY(start(c, e));
    g_autoptr(tarn_error) faults = NULL;
    for (size_t i = 0; i < s->check_count; i++) {
        const dataset_check *check = &s->checks[i];
        tarn_error *fault =
            check->is_query ? NULL : bind_condition(c, check->sql, &c->texts[i], &c->streams[i]);
        if (fault)
            error_add(&faults, error_wrap(fault, "check %s", check->name));
        TRY(job_check(engine_job(e)));
    }
    TRY(g_steal_pointer(&faults));
    c->lease.connection->may_abandon = false; // From here on DuckDB reads the caller's batches.
    *out = g_steal_pointer(&c);
    return NULL;
}

static tarn_error *read_verdicts(stream *s, const batch *b, bool *violated) {
    size_t row = 0;
    for (;;) {
        g_autoptr(batch) verdicts = NULL;
        TRY(stream_next(s, &verdicts));
        if (!verdicts && row == b->count)
            return NULL;
        if (!verdicts || row + verdicts->count > b->count)
            return not_a_condition("the condition does not give one answer for each row");
        for (size_t i = 0; i < verdicts->count; i++, row++)
            violated[row] = b->changes[row] == CHANGE_UPSERT && batch_has(verdicts, 0, i) &&
                            !batch_get(verdicts, 0, i).boolean;
    }
}

tarn_error *conditions_test(conditions *c, size_t check_index, const batch *b, bool *violated) {
    if (b->count == 0)
        return NULL;
    g_mutex_lock(&c->lock);
    c->pending = b;
    tarn_error *error = read_verdicts(c->streams[check_index], b, violated);
    stream_rewind(c->streams[check_index]);
    c->pending = NULL;
    g_mutex_unlock(&c->lock);
    TRY_AS(user_sql_name_variables(&c->texts[check_index], error), "check %s",
           c->schema->checks[check_index].name);
    return NULL;
}

static void free_idle_conditions(void *self) {
    conditions *c = self;
    for (size_t i = 0; i < c->schema->check_count; i++) {
        stream_free(c->streams[i]);
        user_sql_clear(&c->texts[i]);
    }
    connection_close(c->lease.connection);
    g_mutex_clear(&c->lock);
    schema_unref(c->schema);
    g_free(c->streams);
    g_free(c->texts);
    g_free(c);
}

void conditions_free(conditions *c) {
    if (!c)
        return;
    lease_end(&c->lease, NULL);
    connection_free_owner(c->lease.connection, free_idle_conditions, c);
}
