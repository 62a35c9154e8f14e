#include "engine/sql/condition.h"

#include <string.h>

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
    stream *together; // A column for each condition. NULL if there is only one.
    // By check, and NULL for a query. Beside `together` they are bound only once a row fails.
    stream **streams;
    user_sql *texts; // By check. Zeroed for a query.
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
static tarn_error *read_condition(conditions *c, size_t index) {
    user_sql *u = &c->texts[index];
    user_sql_clear(u);
    g_autofree char *select = g_strdup_printf("SELECT (%s\n)", c->schema->checks[index].sql);
    TRY(user_sql_read(c->lease.engine->globals, c->lease.connection, select, u));
    if (u->syntax->tables->len > 0)
        return not_a_condition("a condition cannot read a table");
    return user_sql_define_macros(u, c->lease.connection);
}

static char *expression_of(const conditions *c, size_t index) {
    return c->texts[index].text + strlen("SELECT ");
}

// `expressions` ends with NULL.
static tarn_error *bind_expressions(conditions *c, char **expressions, stream **out) {
    g_autofree char *list = g_strjoinv(", ", expressions);
    g_autofree char *query = g_strdup_printf("SELECT %s FROM this_row", list);
    g_autoptr(stream) s = NULL;
    TRY(stream_open_users(c->lease.connection, query, false, &s));
    const schema *result = stream_schema(s);
    bool are_booleans = result->column_count == g_strv_length(expressions);
    for (size_t i = 0; i < result->column_count; i++)
        are_booleans &= result->columns[i].type.kind == TYPE_BOOLEAN;
    if (!are_booleans)
        return not_a_condition("the condition is not true or false");

    // WHERE takes no aggregate, window or unnest, any of which would mix up the rows.
    g_autofree char *all = g_strjoinv(" AND ", expressions);
    g_autofree char *filter = g_strdup_printf("FROM this_row WHERE %s", all);
    g_auto(duckdb_prepared_statement) statement = NULL;
    g_autoptr(tarn_error) fault = connection_prepare(c->lease.connection, filter, true, &statement);
    TRY(job_check(c->lease.connection->job));
    if (fault)
        return not_a_condition("the condition depends on other rows");
    *out = g_steal_pointer(&s);
    return NULL;
}

static tarn_error *bind_alone(conditions *c, size_t index) {
    char *expressions[] = {expression_of(c, index), NULL};
    return user_sql_name_variables(&c->texts[index],
                                   bind_expressions(c, expressions, &c->streams[index]));
}

// Binding a query, and starting it for a batch, costs far more than one more column does.
static tarn_error *bind_together(conditions *c) {
    g_autoptr(GPtrArray) expressions = g_ptr_array_new();
    for (size_t i = 0; i < c->schema->check_count; i++) {
        if (c->schema->checks[i].is_query)
            continue;
        TRY(read_condition(c, i));
        g_ptr_array_add(expressions, expression_of(c, i));
    }
    if (expressions->len == 1)
        return NULL;
    g_ptr_array_add(expressions, NULL);
    return bind_expressions(c, (char **)expressions->pdata, &c->together);
}

static tarn_error *bind_each(conditions *c) {
    g_autoptr(tarn_error) faults = NULL;
    for (size_t i = 0; i < c->schema->check_count; i++) {
        if (c->schema->checks[i].is_query)
            continue;
        tarn_error *fault = read_condition(c, i);
        fault = fault ? fault : bind_alone(c, i);
        if (fault)
            error_add(&faults, error_wrap(fault, "check %s", c->schema->checks[i].name));
        TRY(job_check(c->lease.connection->job));
    }
    return g_steal_pointer(&faults);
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
    error_free(bind_together(c));
    if (!c->together)
        TRY(bind_each(c));
    c->lease.connection->may_abandon = false; // From here on DuckDB reads the caller's batches.
    *out = g_steal_pointer(&c);
    return NULL;
}

static bool has_false(const batch *verdicts, size_t row) {
    for (size_t i = 0; i < verdicts->schema->column_count; i++)
        if (batch_has(verdicts, i, row) && !batch_get(verdicts, i, row).boolean)
            return true;
    return false;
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
            violated[row] = b->changes[row] == CHANGE_UPSERT && has_false(verdicts, i);
    }
}

static tarn_error *judge(conditions *c, stream *s, const batch *b, bool *violated) {
    c->pending = b;
    tarn_error *error = read_verdicts(s, b, violated);
    stream_rewind(s);
    c->pending = NULL;
    return error;
}

bool conditions_surely_hold(conditions *c, const batch *b) {
    if (!c || b->count == 0)
        return true;
    if (!c->together)
        return false;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&c->lock);
    bool violated[BATCH_ROWS] = {0};
    g_autoptr(tarn_error) failure = judge(c, c->together, b, violated);
    return !failure && !memchr(violated, true, b->count);
}

static tarn_error *judge_alone(conditions *c, size_t index, const batch *b, bool *violated) {
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&c->lock);
    connection *conn = c->lease.connection;
    if (!c->streams[index]) {
        conn->may_abandon = true; // No batch is lent meanwhile.
        tarn_error *fault = bind_alone(c, index);
        conn->may_abandon = conn->abandoned;
        TRY(fault);
    }
    return judge(c, c->streams[index], b, violated);
}

tarn_error *conditions_test(conditions *c, size_t check_index, const batch *b, bool *violated) {
    if (b->count == 0)
        return NULL;
    tarn_error *error = judge_alone(c, check_index, b, violated);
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
    stream_free(c->together);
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
