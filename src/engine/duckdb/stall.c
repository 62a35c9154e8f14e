#include "engine/duckdb/stall.h"

#include "base/json.h"
#include "base/options.h"
#include "engine/duckdb/call.h"

static bool is_one_of(const json *node, const char *const *names) {
    g_autofree char *name = g_strdup(json_text_at(node, "name"));
    return name && g_strv_contains(names, g_strstrip(name));
}

// Whether any operator in it may collect rows before it gives some.
static bool collects(const json *node) {
    const json *children = json_get(node, "children");
    if (json_count(children) > 0 && !is_one_of(node, NAMES("PROJECTION", "FILTER", "UNION")))
        return true;
    for (size_t i = 0; i < json_count(children); i++)
        if (collects(json_at(children, i)))
            return true;
    return false;
}

static bool may_stall(const json *node) {
    if (is_one_of(node, NAMES("HASH_GROUP_BY", "PERFECT_HASH_GROUP_BY", "UNGROUPED_AGGREGATE",
                              "ORDER_BY", "TOP_N", "WINDOW")))
        return false; // What lies below has ended before the result begins.
    const json *children = json_get(node, "children");
    size_t collecting = 0;
    for (size_t i = 0; i < json_count(children); i++) {
        bool is_build_side = i > 0 && is_one_of(node, NAMES("HASH_JOIN"));
        if (!is_build_side && may_stall(json_at(children, i)))
            return true;
        collecting += is_one_of(node, NAMES("UNION")) && collects(json_at(children, i));
    }
    return collecting > 1;
}

tarn_error *stall_is_possible(connection *c, const char *query, bool *out) {
    g_autoptr(GString) sql = g_string_new("EXPLAIN (FORMAT json) FROM query(");
    quote_text(sql, query);
    duck_call call = {.kind = CALL_QUERY, .text = g_string_append_c(sql, ')')->str};
    TRY(connection_call(c, &call));
    g_auto(duckdb_result) result = call.result;
    if (call.has_failed)
        return connection_error(c, duckdb()->result_error(&result));
    g_auto(duckdb_data_chunk) chunk = duckdb()->fetch_chunk(result);
    duckdb_string_t *cell = duckdb()->vector_get_data(duckdb()->data_chunk_get_vector(chunk, 1));
    g_autoptr(json) plan = NULL;
    TRY(json_parse_trusted(duckdb()->string_t_data(cell), duckdb()->string_t_length(*cell), &plan));
    *out = may_stall(json_at(plan, 0));
    return NULL;
}
