#include "engine/incremental/parse_tree.h"

void tree_codec_clear(tree_codec *c) {
    duckdb()->destroy_prepare(&c->parsing);
    duckdb()->destroy_prepare(&c->printing);
}

json *tree_copy_members(const json *node, tree_editor edit, void *context) {
    bool is_object = json_kind_of(node) == JSON_OBJECT;
    if (!is_object && json_kind_of(node) != JSON_ARRAY)
        return json_copy(node);
    json *copy = is_object ? json_new_object() : json_new_array();
    for (size_t i = 0; i < json_count(node); i++) {
        if (!is_object)
            json_push(copy, tree_copy(json_at(node, i), edit, context));
        else if (!g_str_equal(json_key_at(node, i), "query_location"))
            json_add(copy, json_key_at(node, i), tree_copy(json_at(node, i), edit, context));
    }
    return copy;
}

json *tree_copy(const json *node, tree_editor edit, void *context) {
    json *replacement = json_kind_of(node) == JSON_OBJECT ? edit(context, node) : NULL;
    return replacement ? replacement : tree_copy_members(node, edit, context);
}

static json *from_template(const char *text) {
    json *tree = NULL;
    error_free(json_parse(text, strlen(text), &tree));
    return tree;
}

static json *new_statement(json *query) {
    json *statement = json_new_object();
    json_add(statement, "node", query);
    json_add(statement, "named_param_map", json_new_array());
    return statement;
}

json *tree_new_subquery(const json *table, json *query) {
    json *subquery = from_template("{\"type\":\"SUBQUERY\",\"sample\":null}");
    const char *alias = tree_text(table, "alias");
    json_add(subquery, "alias", json_new_string(*alias ? alias : tree_text(table, "table_name")));
    json_add(subquery, "subquery", new_statement(query));
    json_add(subquery, "column_name_alias", json_copy(json_get(table, "column_name_alias")));
    return subquery;
}

static json *cast_of_text(const char *text, const char *type, const char *alias) {
    json *cast = from_template(
        "{\"class\":\"CAST\",\"type\":\"OPERATOR_CAST\",\"try_cast\":false,\"child\":{\"class\":"
        "\"CONSTANT\",\"type\":\"VALUE_CONSTANT\",\"alias\":\"\",\"value\":{\"type\":{\"id\":"
        "\"VARCHAR\",\"type_info\":null},\"is_null\":false}}}");
    json_add(json_get(json_get(cast, "child"), "value"), "value", json_new_string(text));
    json_add(cast, "alias", json_new_string(alias));
    json_add(json_add(cast, "cast_type", from_template("{\"type_info\":null}")), "id",
             json_new_string(type));
    return cast;
}

// DuckDB prints a few nodes as text that it parses otherwise: 1e3 would become a decimal, and a
// cross join a comma, which binds less tightly. Each gets a form of the same meaning that does come
// back.
static json *normalise(void *unused, const json *node) {
    const json *constant = json_says(node, "class", "CONSTANT") ? json_get(node, "value") : NULL;
    const json *written = json_get(constant, "value");
    if (written && json_says(json_get(constant, "type"), "id", "DOUBLE"))
        return cast_of_text(json_text(written), "DOUBLE", tree_text(node, "alias"));
    if (written && json_says(json_get(constant, "type"), "id", "BOOLEAN"))
        return cast_of_text(json_is_true(written) ? "t" : "f", "BOOLEAN", tree_text(node, "alias"));
    if (json_says(node, "ref_type", "CROSS")) {
        json *join = tree_copy_members(node, normalise, unused);
        json_set(join, "ref_type", json_new_string("REGULAR"));
        json_set(join, "condition", cast_of_text("t", "BOOLEAN", ""));
        return join;
    }
    const json *inner = json_get(json_get(json_get(node, "subquery"), "node"), "from_table");
    if (json_says(node, "alias", "valueslist") && json_says(inner, "type", "EXPRESSION_LIST"))
        return tree_copy(inner, normalise, unused);
    return NULL;
}

tarn_error *tree_parse(tree_codec *c, const char *text, json **out) {
    g_autoptr(GString) serialized = g_string_new(NULL);
    TRY(connection_apply(c->connection, "SELECT json_serialize_sql($1::VARCHAR)", &c->parsing, text,
                         serialized));
    g_autoptr(json) tree = NULL;
    g_autoptr(tarn_error) fault = json_parse_trusted(serialized->str, serialized->len, &tree);
    if (fault || json_count(json_get(tree, "statements")) != 1)
        return error_new(TARN_INVALID, "DuckDB cannot take the query apart");
    *out = tree_copy(json_get(json_at(json_get(tree, "statements"), 0), "node"), normalise, NULL);
    return NULL;
}

tarn_error *tree_print(tree_codec *c, const json *query, char **out) {
    g_autoptr(json) whole = from_template("{\"error\":false,\"statements\":[]}");
    json_push(json_get(whole, "statements"), new_statement(json_copy(query)));
    g_autofree char *serialized = json_to_text(whole);
    g_autoptr(GString) text = g_string_new(NULL);
    TRY(connection_apply(c->connection, "SELECT json_deserialize_sql($1::JSON)", &c->printing,
                         serialized, text));
    g_autoptr(json) read_back = NULL;
    TRY(tree_parse(c, text->str, &read_back));
    if (!json_equal(query, read_back))
        return error_new(TARN_INVALID, "DuckDB cannot write the query back as it was");
    *out = g_strdup(text->str);
    return NULL;
}

// Appends the text of a SELECT of just these, from `skipped` on.
static tarn_error *write_select(tree_codec *c, const json *expression, const json *table,
                                const char *skipped, GString *sql) {
    g_autoptr(json) select = NULL;
    TRY(tree_parse(c, "SELECT NULL", &select));
    if (expression) {
        json *item =
            json_push(json_set(select, "select_list", json_new_array()), json_copy(expression));
        json_set(item, "alias", json_new_string(""));
    }
    if (table)
        json_set(select, "from_table", json_copy(table));
    g_autofree char *text = NULL;
    TRY(tree_print(c, select, &text));
    g_string_append(sql, text + strlen(skipped));
    return NULL;
}

tarn_error *tree_write_expression(tree_codec *c, const json *expression, GString *sql) {
    return write_select(c, expression, NULL, "SELECT ", sql);
}

tarn_error *tree_write_from(tree_codec *c, const json *table, GString *sql) {
    return write_select(c, NULL, table, "SELECT NULL ", sql);
}
