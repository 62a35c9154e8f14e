#include "engine/sql/parameters.h"

#include "engine/duckdb/result_stream.h"
#include "engine/duckdb/result_types.h"

typedef struct {
    user_sql *sql;
    const char *text;
    connection *connection;
    GPtrArray *types;
} inference;

static bool lacks_type(const inference *in, guint index) {
    return !((const sql_variable *)in->sql->parameters->pdata[index])->cast;
}

// Takes `t`.
static void set_type(const inference *in, guint index, sql_type *t) {
    sql_variable *v = in->sql->parameters->pdata[index];
    GString *cast = g_string_new(NULL);
    sql_type_write(cast, t);
    g_free(v->cast);
    v->cast = g_string_free(cast, FALSE);
    sql_type_unref(in->types->pdata[index]);
    in->types->pdata[index] = t;
}

// NULL if DuckDB cannot tell.
static sql_type *bound_type(duckdb_prepared_statement statement, guint index) {
    g_autofree char *name = g_strdup_printf(OPEN_PARAMETER "%u", index + 1);
    idx_t place = 0;
    if (duckdb()->bind_parameter_index(statement, &place, name) != DuckDBSuccess)
        return sql_type_new(SQL_VARCHAR); // The query does not use it.
    g_auto(duckdb_logical_type) type = duckdb()->param_logical_type(statement, place);
    g_autoptr(sql_type) t = type ? sql_type_of_logical(type) : NULL;
    return t && !t->obstacle ? g_steal_pointer(&t) : NULL;
}

// Binds the query, and keeps the types that DuckDB finds.
static tarn_error *bind(const inference *in) {
    user_sql_rewrite(in->sql, in->text);
    g_auto(duckdb_prepared_statement) statement = NULL;
    TRY(connection_prepare(in->connection, in->sql->text, true, &statement));
    for (guint i = 0; i < in->types->len; i++) {
        sql_type *t = lacks_type(in, i) ? bound_type(statement, i) : NULL;
        if (t)
            set_type(in, i, t);
    }
    return NULL;
}

static sql_type *new_guess(sql_kind kind, bool is_list) {
    sql_type *t = sql_type_new(kind);
    t->size = kind == SQL_DECIMAL ? 18 : 0;
    if (!is_list)
        return t;
    sql_type *list = sql_type_new(SQL_LIST);
    g_ptr_array_add(list->members, t);
    return list;
}

// Binding stops at the first parameter that is left open, so the others are nulls meanwhile.
static tarn_error *try_guess(const inference *in) {
    GPtrArray *all = in->sql->parameters;
    for (guint i = 0; i < all->len; i++)
        ((sql_variable *)all->pdata[i])->value = lacks_type(in, i) ? json_new_null() : NULL;
    user_sql_rewrite(in->sql, in->text);
    for (guint i = 0; i < all->len; i++)
        g_clear_pointer(&((sql_variable *)all->pdata[i])->value, json_free);
    g_auto(duckdb_prepared_statement) statement = NULL;
    return connection_prepare(in->connection, in->sql->text, true, &statement);
}

// DuckDB leaves open the type of a function's argument, as in `$1 + 1`. The first of these with
// which the query binds is taken.
static tarn_error *guess_type(const inference *in, guint index) {
    static const sql_kind kinds[] = {SQL_VARCHAR, SQL_DECIMAL, SQL_BIGINT, SQL_TIMESTAMPTZ};
    g_autoptr(tarn_error) first = NULL;
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(kinds); i++) {
        set_type(in, index, new_guess(kinds[i % G_N_ELEMENTS(kinds)], i >= G_N_ELEMENTS(kinds)));
        g_autoptr(tarn_error) fault = try_guess(in);
        if (!fault)
            return NULL;
        first = first ?: g_steal_pointer(&fault);
    }
    return g_steal_pointer(&first);
}

static tarn_error *find_columns(const inference *in, schema **out) {
    user_sql_rewrite(in->sql, in->text);
    return stream_describe(in->connection, in->sql->text, out);
}

tarn_error *parameters_describe(user_sql *u, const char *text, connection *c, GPtrArray *types,
                                schema **columns) {
    inference in = {u, text, c, types};
    g_ptr_array_set_size(types, (int)u->parameters->len);
    for (guint i = 0; i < types->len; i++) {
        if (lacks_type(&in, i))
            TRY(bind(&in));
        if (lacks_type(&in, i))
            TRY(guess_type(&in, i));
    }
    TRY(find_columns(&in, columns));
    if (*columns)
        return NULL;
    // Some functions want a value as they are bound.
    for (guint i = 0; i < types->len; i++)
        ((sql_variable *)u->parameters->pdata[i])->value = json_new_null();
    TRY(find_columns(&in, columns));
    return *columns ? NULL
                    : error_new(TARN_INVALID, "the query's columns depend on its parameters");
}
