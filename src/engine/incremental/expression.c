#include "engine/incremental/expression.h"

#include "base/options.h"
#include "engine/sql/open_query.h"

enum {
    MOST_ALIASES = 50 // That one expression may expand.
};

typedef struct {
    const name_scope *scope;
    expression *found;
    int aliases_left;
} resolving;

static bool same_name(const char *a, const char *b) {
    return g_ascii_strcasecmp(a, b) == 0;
}

int slot_find(const query_part *select, const GArray *among, const char *name) {
    int found = NOWHERE, count = 0;
    for (guint i = 0; i < among->len; i++) {
        int index = g_array_index(among, int, i);
        if (same_name(part_slot(select, index)->name, name)) {
            found = index;
            count++;
        }
    }
    return count == 1 ? found : NOWHERE;
}

static int find_qualified(const query_part *select, const char *table_name, const char *name) {
    for (guint i = 0; i < select->slots->len; i++) {
        const slot *s = part_slot(select, i);
        if (same_name(tree_text(s->table->tree, "alias"), table_name) && same_name(s->name, name))
            return (int)i;
    }
    return NOWHERE;
}

// NULL unless just one item has it, and no slot does.
static const json *find_alias(const query_part *select, const char *name) {
    for (guint i = 0; i < select->slots->len; i++)
        if (same_name(part_slot(select, i)->name, name) ||
            same_name(tree_text(part_slot(select, i)->table->tree, "alias"), name))
            return NULL;
    const json *items = json_get(select->tree, "select_list"), *found = NULL;
    int count = 0;
    for (size_t i = 0; i < json_count(items); i++) {
        if (same_name(tree_text(json_at(items, i), "alias"), name)) {
            found = json_at(items, i);
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

// `names` is what takes the place of the first `replaced` names of `reference`, which may be NULL.
static json *new_reference(json *names, const json *reference, size_t replaced) {
    const json *written = json_get(reference, "column_names");
    for (size_t i = replaced; i < json_count(written); i++)
        json_push(names, json_copy(json_at(written, i)));
    json *node = json_new_object();
    json_add(node, "class", json_new_string("COLUMN_REF"));
    json_add(node, "type", json_new_string("COLUMN_REF"));
    json_add(node, "alias", json_new_string(tree_text(reference, "alias")));
    json_add(node, "column_names", names);
    return node;
}

static json *use_slot(const resolving *r, int index, const json *reference, size_t replaced) {
    r->found->uses[index] = true;
    if (!r->found->obstacle)
        r->found->obstacle = part_slot(r->scope->select, index)->column->obstacle;
    g_autofree char *name = g_strdup_printf("s%d", index);
    return new_reference(json_new_texts(NAMES(name)), reference, replaced);
}

static json *give_up(const resolving *r, const char *obstacle) {
    if (!r->found->obstacle)
        r->found->obstacle = obstacle;
    return json_new_null();
}

static json *resolve(void *context, const json *node);

static json *resolve_reference(resolving *r, const json *reference) {
    const query_part *select = r->scope->select;
    const json *names = json_get(reference, "column_names");
    const char *first = json_text(json_at(names, 0));
    int index = json_count(names) > 1 ? find_qualified(select, first, json_text(json_at(names, 1)))
                                      : NOWHERE;
    if (index != NOWHERE)
        return use_slot(r, index, reference, 2);
    index = slot_find(select, r->scope->visible, first);
    if (index != NOWHERE)
        return use_slot(r, index, reference, 1);
    const json *item = json_count(names) == 1 ? find_alias(select, first) : NULL;
    if (!item || r->aliases_left-- == 0)
        return give_up(r, "a name that is no column");
    json *expanded = tree_copy(item, resolve, r);
    if (json_kind_of(expanded) == JSON_OBJECT)
        json_set(expanded, "alias", json_new_string(tree_text(reference, "alias")));
    return expanded;
}

static const char *find_function_obstacle(const resolving *r, const json *call) {
    // `a.lower()` hides a column's name where a schema's would stand.
    if (!g_strv_contains(NAMES("", "main"), tree_text(call, "schema")))
        return "a function written after a dot";
    expression_traits traits = sql_node_traits(r->scope->analysis->query, call);
    return traits & HOLDS_AGGREGATE  ? "an aggregate"
           : traits & HOLDS_UNNEST   ? "unnest"
           : traits & HOLDS_WINDOW   ? "a window"
           : traits & HOLDS_SUBQUERY ? "a subquery"
                                     : NULL;
}

static const char *find_obstacle(const resolving *r, const json *node) {
    const char *class = tree_text(node, "class");
    if (g_str_equal(class, "FUNCTION"))
        return find_function_obstacle(r, node);
    if (json_says(node, "type", "GROUPING_FUNCTION"))
        return "an aggregate";
    if (g_strv_contains(NAMES("", "CONSTANT", "CAST", "COMPARISON", "CONJUNCTION", "OPERATOR",
                              "CASE", "BETWEEN"),
                        class))
        return NULL;
    return g_str_equal(class, "WINDOW")     ? "a window"
           : g_str_equal(class, "SUBQUERY") ? "a subquery"
           : g_str_equal(class, "LAMBDA")   ? "a lambda"
                                            : "columns that are not named";
}

static json *resolve(void *context, const json *node) {
    if (json_says(node, "class", "COLUMN_REF"))
        return resolve_reference(context, node);
    const char *obstacle = find_obstacle(context, node);
    return obstacle ? give_up(context, obstacle) : NULL;
}

static int slot_of_reference(const json *node) {
    return (int)g_ascii_strtoll(json_text(json_at(json_get(node, "column_names"), 0)) + 1, NULL,
                                10);
}

static resolving start_resolving(const name_scope *scope) {
    expression *e = arena_alloc(scope->analysis->memory, sizeof *e);
    e->uses = analysis_new_flags(scope->analysis, scope->select->slots->len);
    return (resolving){scope, e, MOST_ALIASES};
}

static const expression *finish_resolving(const resolving *r, json *tree) {
    if (json_kind_of(tree) == JSON_OBJECT)
        json_set(tree, "alias", json_new_string(""));
    r->found->tree = analysis_keep(r->scope->analysis, tree);
    r->found->slot =
        json_count(json_get(tree, "column_names")) == 1 ? slot_of_reference(tree) : NOWHERE;
    return r->found;
}

const expression *expression_read(const name_scope *scope, const json *tree) {
    resolving r = start_resolving(scope);
    return finish_resolving(&r, tree_copy(tree, resolve, &r));
}

const expression *expression_of_slot(const name_scope *scope, int slot_index) {
    resolving r = start_resolving(scope);
    return finish_resolving(&r, use_slot(&r, slot_index, NULL, 0));
}

int expression_find(const GPtrArray *all, const expression *e) {
    for (guint i = 0; i < all->len; i++)
        if (json_equal(((const expression *)all->pdata[i])->tree, e->tree))
            return (int)i;
    return NOWHERE;
}

static bool is_listed(const GPtrArray *all, guint slot_index) {
    for (guint i = 0; i < all->len; i++)
        if (((const expression *)all->pdata[i])->slot == (int)slot_index)
            return true;
    return false;
}

bool expression_follows_from(const query_part *select, const expression *e,
                             const GPtrArray *others) {
    for (guint i = 0; i < select->slots->len; i++)
        if (e->uses[i] && !is_listed(others, i))
            return expression_find(others, e) != NOWHERE;
    return true;
}

static tarn_error *write_tree(analysis *a, const json *tree, GString *sql) {
    g_string_append(sql, "TRY(");
    TRY(tree_write_expression(&a->codec, tree, sql));
    g_string_append_c(sql, ')');
    return NULL;
}

tarn_error *expression_write(analysis *a, const expression *e, GString *sql) {
    if (e->slot == NOWHERE)
        return write_tree(a, e->tree, sql);
    g_string_append_printf(sql, "s%d", e->slot);
    return NULL;
}

static json *qualify(void *select, const json *node) {
    if (!json_says(node, "class", "COLUMN_REF"))
        return NULL;
    const slot *s = part_slot(select, slot_of_reference(node));
    return new_reference(json_new_texts(NAMES(tree_text(s->table->tree, "alias"), s->name)), node,
                         1);
}

tarn_error *expression_write_in(analysis *a, const query_part *select, const expression *e,
                                GString *sql) {
    if (e->slot == NOWHERE) {
        g_autoptr(json) qualified = tree_copy(e->tree, qualify, (void *)select);
        return write_tree(a, qualified, sql);
    }
    const slot *s = part_slot(select, e->slot);
    quote_name(sql, tree_text(s->table->tree, "alias"));
    quote_name(g_string_append_c(sql, '.'), s->name);
    return NULL;
}
