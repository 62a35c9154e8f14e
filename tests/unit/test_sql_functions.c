// Holds what Tarn knows of functions by their names to the DuckDB that it is linked with, and to
// the macros of a project.
#include "engine/duckdb/result_stream.h"
#include "engine/parse/globals.h"
#include "engine/sql/open_query.h"
#include "engine/sql/parser.h"
#include "support/unit.h"

static tarn_error *no_table(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const sql_name *name,
                            G_GNUC_UNUSED sql_table *out) {
    return error_new(TARN_INVALID, "no table");
}

// The cells of a query's one column of text.
static GPtrArray *texts_of(connection *c, const char *query) {
    g_autoptr(stream) s = NULL;
    assert_ok(stream_open(c, query, NULL, &s));
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    for (;;) {
        g_autoptr(batch) b = NULL;
        assert_ok(stream_next(s, &b));
        if (!b)
            break;
        for (size_t row = 0; row < b->count; row++) {
            value cell = batch_get(b, 0, row);
            g_ptr_array_add(texts, g_strndup(cell.bytes.data, cell.bytes.size));
        }
    }
    assert_true(texts->len > 0);
    return texts;
}

static connection *connect_unlocked(const sandbox *box) {
    instance *i = NULL;
    assert_ok(instance_open(box->job, 1, &i));
    connection *c = NULL;
    assert_ok(connection_open(i, &c));
    instance_close(i);
    return c;
}

// Of a call with two arguments. One that is refused has every trait.
static expression_traits traits_of_call(connection *c, const char *name) {
    g_autofree char *sql = g_strdup_printf("SELECT \"%s\"(1, 2)", name);
    g_autoptr(syntax) s = NULL;
    g_autoptr(tarn_error) fault = syntax_check(c, sql, &s);
    assert_true(!fault || strstr(fault->message, "not available"));
    return fault ? ~0U : s->traits;
}

static void assert_all_have(void **state, const char *condition, expression_trait trait) {
    g_autoptr(connection) c = connect_unlocked(*state);
    g_autofree char *query = g_strconcat(
        "SELECT DISTINCT function_name FROM duckdb_functions() WHERE ", condition, NULL);
    g_autoptr(GPtrArray) names = texts_of(c, query);
    g_autoptr(GString) missing = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++)
        if (!(traits_of_call(c, names->pdata[i]) & trait))
            g_string_append_printf(missing, " %s", (char *)names->pdata[i]);
    assert_string_equal(missing->str, "");
}

static void every_aggregate_is_known(void **state) {
    assert_all_have(state, "function_type IN ('aggregate', 'window')", HOLDS_AGGREGATE);
}

// DuckDB calls error() volatile only so that it is not run early.
static void every_function_that_may_vary_is_known(void **state) {
    assert_all_have(state, "stability <> 'CONSISTENT' AND function_name <> 'error'",
                    HOLDS_UNSTABLE);
}

// A subquery of theirs reads only the arguments, and whatever it aggregates stays inside it.
static void each_of_duckdbs_macros_has_the_traits_of_its_body(void **state) {
    g_autoptr(connection) c = connect_unlocked(*state);
    g_autoptr(GPtrArray) macros =
        texts_of(c, "SELECT function_name || ' ' || macro_definition FROM duckdb_functions() "
                    "WHERE function_type = 'macro'");
    g_autoptr(GString) missing = g_string_new(NULL);
    for (guint i = 0; i < macros->len; i++) {
        g_auto(GStrv) parts = g_strsplit(macros->pdata[i], " ", 2);
        g_autofree char *sql = g_strconcat("SELECT ", parts[1], NULL);
        g_autoptr(syntax) body = NULL;
        g_autoptr(tarn_error) fault = syntax_check(c, sql, &body);
        expression_traits needed = fault || body->tables->len > 0 ? ~0U : body->traits;
        if (!fault && body->tables->len == 0 && body->traits & HOLDS_SUBQUERY)
            needed &= HOLDS_UNSTABLE;
        if (needed & ~traits_of_call(c, parts[0]))
            g_string_append_printf(missing, " %s", parts[0]);
    }
    assert_string_equal(missing->str, "");
}

static sql_globals *globals_with(const sandbox *box, const char *rate, const char *other) {
    g_autofree char *text =
        g_strdup_printf("{\"vars\": {\"rate\": %s, \"other\": %s}, \"macros\": {"
                        "\"taxed(n)\": \"n * (1 + $rate)\", \"total(n)\": \"sum(taxed(n))\","
                        "\"share(n)\": \"n / sum(n) OVER ()\", \"inner_query(n)\": \"(SELECT n)\","
                        "\"parts(n)\": \"unnest([n])\", \"days(d)\": \"current_date - d\","
                        "\"weeks(d)\": \"days(d) // 7\", \"noisy()\": \"random()\"}}",
                        rate, other);
    g_autoptr(json) j = NULL;
    assert_ok(json_parse(text, strlen(text), &j));
    sql_globals *g = NULL;
    assert_ok(sql_globals_from_json(j, &g));
    sql_globals_attach(g, box->engine);
    return g;
}

static void a_call_has_the_traits_of_all_that_its_macro_holds(void **state) {
    static const struct {
        const char *sql;
        expression_traits traits;
    } cases[] = {
        {"SELECT taxed(1)", 0},
        {"SELECT TOTAL(1)", HOLDS_AGGREGATE},
        {"SELECT share(1)", HOLDS_WINDOW},
        {"SELECT inner_query(1)", HOLDS_SUBQUERY},
        {"SELECT parts(1)", HOLDS_UNNEST},
        {"SELECT (DATE '2024-01-01').weeks()", HOLDS_UNSTABLE},
        {"SELECT noisy()", HOLDS_UNSTABLE},
    };
    sandbox *box = *state;
    g_autoptr(sql_globals) g = globals_with(box, "0.2", "1");
    engine_share_instance(box->engine, box->folder, false);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(sql_query) q = NULL;
        assert_ok(sql_open(box->engine, cases[i].sql, no_table, NULL, &q));
        g_autoptr(json) tree = NULL;
        assert_ok(syntax_parse(sql_connection(q), sql_text(q), &tree));
        const json *select = json_get(json_at(json_get(tree, "statements"), 0), "node");
        assert_int_equal(sql_node_traits(q, json_at(json_get(select, "select_list"), 0)),
                         cases[i].traits);
    }
}

static void a_variable_keeps_its_value_in_a_query_made_from_the_tree(void **state) {
    sandbox *box = *state;
    g_autoptr(sql_globals) g = globals_with(box, "0.2", "\"it's\"");
    g_autoptr(sql_query) q = NULL;
    assert_ok(
        sql_open(box->engine, "SELECT $other || $rate || taxed(10) AS a", no_table, NULL, &q));
    g_autoptr(GString) sql = g_string_new("SELECT json_deserialize_sql(json_serialize_sql(");
    quote_text(sql, sql_text(q));
    g_autoptr(GPtrArray) again = texts_of(sql_connection(q), g_string_append(sql, "))")->str);
    assert_ok(sql_replace(q, again->pdata[0]));
    g_autoptr(batch) b = NULL;
    assert_ok(sql_next(q, &b));
    g_autoptr(GString) row = g_string_new(NULL);
    batch_write_json(row, b, 0);
    assert_string_equal(row->str, "{\"a\":\"it's0.212.0\"}");
}

static void the_facts_of_a_query_hold_what_it_uses_and_no_more(void **state) {
    static const char *const values[][2] = {{"0.2", "1"}, {"0.2", "2"}, {"0.3", "1"}};
    sandbox *box = *state;
    sql_facts facts[G_N_ELEMENTS(values)] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        g_autoptr(sql_globals) g = globals_with(box, values[i][0], values[i][1]);
        assert_ok(sql_find_facts(box->engine, "SELECT total(1), weeks(d) FROM t", &facts[i]));
    }
    assert_string_equal(facts[0].globals, facts[1].globals);
    assert_string_not_equal(facts[0].globals, facts[2].globals);
    assert_non_null(strstr(facts[0].globals, "taxed(n)"));
    assert_null(strstr(facts[0].globals, "share(n)"));
    assert_string_equal(facts[0].unstable, "current_date in the macro days");
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        sql_facts_clear(&facts[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandbox_test(every_aggregate_is_known),
        sandbox_test(every_function_that_may_vary_is_known),
        sandbox_test(each_of_duckdbs_macros_has_the_traits_of_its_body),
        sandbox_test(a_call_has_the_traits_of_all_that_its_macro_holds),
        sandbox_test(a_variable_keeps_its_value_in_a_query_made_from_the_tree),
        sandbox_test(the_facts_of_a_query_hold_what_it_uses_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
