#include "engine/incremental/common_tables.h"

#include "engine/incremental/parse_tree.h"

enum {
    MOST_USES = 300 // Each use is a copy, and copies of copies multiply.
};

typedef struct definition {
    const json *entry;
    const struct definition *outer; // Those that it can use itself.
} definition;

typedef struct {
    const definition *in_scope;
    bool is_in_expression;
    int uses;
    const char *obstacle;
} inlining;

static json *inline_node(void *context, const json *node);

static const definition *find_definition(const inlining *in, const json *table) {
    if (!json_says(table, "type", "BASE_TABLE") || *tree_text(table, "schema_name"))
        return NULL;
    const definition *d = in->in_scope;
    while (d && g_ascii_strcasecmp(tree_text(d->entry, "key"), tree_text(table, "table_name")) != 0)
        d = d->outer;
    return d;
}

static json *inline_use(inlining *in, const definition *d, const json *table) {
    if (++in->uses > MOST_USES)
        in->obstacle = "its WITH queries use each other too often";
    if (in->obstacle)
        return json_new_null();
    inlining at_use = *in;
    in->in_scope = d->outer;
    in->is_in_expression = false;
    const json *body = json_get(d->entry, "value");
    json *subquery = tree_new_subquery(
        table, tree_copy(json_get(json_get(body, "query"), "node"), inline_node, in));
    in->in_scope = at_use.in_scope;
    in->is_in_expression = at_use.is_in_expression;
    json *names = json_get(subquery, "column_name_alias");
    const json *own_names = json_get(body, "aliases");
    for (size_t i = json_count(names); i < json_count(own_names); i++)
        json_push(names, json_copy(json_at(own_names, i)));
    return subquery;
}

static json *inline_definitions(inlining *in, const json *query, const json *entries) {
    // There it may name the columns of the row around it, which another place would not see.
    if (in->is_in_expression)
        in->obstacle = "it has WITH inside an expression";
    const definition *outer = in->in_scope;
    g_autofree definition *defined = g_new(definition, json_count(entries));
    for (size_t i = 0; i < json_count(entries); i++) {
        const json *body = json_get(json_get(json_at(entries, i), "value"), "query");
        if (json_says(json_get(body, "node"), "type", "RECURSIVE_CTE_NODE"))
            in->obstacle = "it has WITH RECURSIVE";
        defined[i] = (definition){json_at(entries, i), in->in_scope};
        in->in_scope = &defined[i];
    }
    g_autoptr(json) bare = json_copy(query);
    json_set(json_get(bare, "cte_map"), "map", json_new_array());
    json *copy = tree_copy_members(bare, inline_node, in);
    in->in_scope = outer;
    return copy;
}

static bool names_column(const json *node) {
    for (size_t i = 0; i < json_count(node); i++)
        if (names_column(json_at(node, i)))
            return true;
    return json_says(node, "class", "COLUMN_REF");
}

static json *inline_node(void *context, const json *node) {
    inlining *in = context;
    // By itself, such a function would take the column's name for a text.
    if (!in->is_in_expression && json_says(node, "type", "TABLE_FUNCTION") && names_column(node))
        in->obstacle = "it has a lateral join";
    if (json_says(node, "class", "COLLATE"))
        in->obstacle = "it has COLLATE, under which different keys are equal";
    const definition *d = find_definition(in, node);
    if (d)
        return inline_use(in, d, node);
    const json *entries = json_get(json_get(node, "cte_map"), "map");
    if (json_count(entries) > 0)
        return inline_definitions(in, node, entries);
    if (in->is_in_expression || !json_says(node, "class", "SUBQUERY"))
        return NULL;
    in->is_in_expression = true;
    json *copy = tree_copy_members(node, inline_node, in);
    in->is_in_expression = false;
    return copy;
}

tarn_error *common_tables_inline(const json *query, json **out) {
    inlining in = {0};
    g_autoptr(json) inlined = tree_copy(query, inline_node, &in);
    if (in.obstacle)
        return error_new(TARN_INVALID, "%s", in.obstacle);
    *out = g_steal_pointer(&inlined);
    return NULL;
}
