#include "engine/incremental/select.h"

#include "engine/incremental/from_clause.h"
#include "engine/sql/open_query.h"

#define UNCLEAR_COLUMNS "it has COLUMNS, or a * that is not of whole tables"

static bool names(const json *text, const char *name) {
    return json_text(text) && g_ascii_strcasecmp(json_text(text), name) == 0;
}

static bool is_excluded(const json *star, const slot *s) {
    const json *plain = json_get(star, "exclude_list");
    for (size_t i = 0; i < json_count(plain); i++)
        if (names(json_at(plain, i), s->name))
            return true;
    const json *qualified = json_get(star, "qualified_exclude_list");
    for (size_t i = 0; i < json_count(qualified); i++)
        if (names(json_get(json_at(qualified, i), "column"), s->name) &&
            names(json_get(json_at(qualified, i), "table"), tree_text(s->table->tree, "alias")))
            return true;
    return false;
}

static void add_starred(const name_scope *scope, const json *star, int index, GPtrArray *items) {
    const slot *s = part_slot(scope->select, index);
    if (is_excluded(star, s))
        return;
    const json *replaced = json_get(star, "replace_list"), *replacement = NULL;
    for (size_t i = 0; i < json_count(replaced); i++)
        if (names(json_get(json_at(replaced, i), "key"), s->name))
            replacement = json_get(json_at(replaced, i), "value");
    g_ptr_array_add(items, (void *)(replacement ? expression_read(scope, replacement)
                                                : expression_of_slot(scope, index)));
}

static void expand_star(const name_scope *scope, const json *star, GPtrArray *items) {
    const json *table_name = json_get(star, "relation_name");
    for (guint i = 0; !*json_text(table_name) && i < scope->visible->len; i++)
        add_starred(scope, star, g_array_index(scope->visible, int, i), items);
    for (guint i = 0; i < scope->select->slots->len; i++)
        if (names(table_name, tree_text(part_slot(scope->select, i)->table->tree, "alias")))
            add_starred(scope, star, (int)i, items);
}

// Any item gives at least one column, so if the counts agree then each is in its place.
static tarn_error *read_items(const name_scope *scope, query_part *p) {
    p->items = analysis_new_list(scope->analysis);
    const json *written = json_get(p->tree, "select_list");
    for (size_t i = 0; i < json_count(written); i++) {
        const json *item = json_at(written, i);
        if (json_says(item, "class", "STAR") && !json_is_true(json_get(item, "columns")))
            expand_star(scope, item, p->items);
        else
            g_ptr_array_add(p->items, (void *)expression_read(scope, item));
    }
    if (p->items->len != p->column_count)
        return error_new(TARN_INVALID, UNCLEAR_COLUMNS);
    for (size_t i = 0; i < p->column_count; i++) {
        const expression *e = p->items->pdata[i];
        bool is_cast = e->slot != NOWHERE &&
                       !g_str_equal(part_slot(p, e->slot)->column->type, p->columns[i].type);
        p->columns[i].obstacle = is_cast ? "a join of different types" : e->obstacle;
    }
    return NULL;
}

static tarn_error *add_window(const name_scope *scope, const json *window, query_part *p) {
    const json *written = json_get(window, "partitions");
    GPtrArray *traced = analysis_new_list(scope->analysis);
    const expression *e = NULL;
    for (size_t i = 0; i < json_count(written); i++) {
        e = expression_read(scope, json_at(written, i));
        if (!e->obstacle)
            g_ptr_array_add(traced, (void *)e);
    }
    if (!e)
        return error_new(TARN_INVALID, "it has a window without PARTITION BY");
    g_ptr_array_add(p->partitions, traced);
    return traced->len ? NULL
                       : error_new(TARN_INVALID, "it has a window partitioned by %s", e->obstacle);
}

// Looks through a SELECT's own expressions for all that reads more than one row of its FROM.
static tarn_error *find_wider_reads(const name_scope *scope, const json *node, query_part *p) {
    if (json_says(node, "class", "SUBQUERY")) {
        inputs_find(scope->analysis, node, p->obscures);
        p->obstacle = "it reads them in a subquery of an expression";
        return find_wider_reads(scope, json_get(node, "child"), p);
    }
    if (json_get(node, "subquery") || json_says(node, "type", "PIVOT"))
        return NULL;
    if (json_says(node, "class", "WINDOW"))
        TRY(add_window(scope, node, p));
    if (json_says(node, "class", "FUNCTION") &&
        sql_node_traits(scope->analysis->query, node) & HOLDS_WINDOW)
        return error_new(TARN_INVALID, "it has a window inside the macro %s",
                         tree_text(node, "function_name"));
    for (size_t i = 0; i < json_count(node); i++)
        TRY(find_wider_reads(scope, json_at(node, i), p));
    return NULL;
}

static void keep_shared_partition(analysis *a, GPtrArray *partitions) {
    const GPtrArray *first = partitions->pdata[0];
    GPtrArray *shared = analysis_new_list(a);
    for (guint i = 0; i < first->len; i++) {
        guint having = 0;
        while (having < partitions->len &&
               expression_find(partitions->pdata[having], first->pdata[i]) != NOWHERE)
            having++;
        if (having == partitions->len)
            g_ptr_array_add(shared, first->pdata[i]);
    }
    if (shared->len == 0)
        return;
    g_ptr_array_set_size(partitions, 1);
    partitions->pdata[0] = shared;
}

// GROUP BY needs no reading: a column without an aggregate follows from the groups, or the query
// would not bind.
tarn_error *select_read(analysis *a, query_part *p) {
    if (json_count(json_get(p->tree, "group_sets")) > 1)
        return error_new(TARN_INVALID, "it has ROLLUP, CUBE or GROUPING SETS");
    name_scope scope;
    TRY(from_clause_read(a, p, &scope));
    TRY(read_items(&scope, p));
    p->partitions = analysis_new_list(a);
    TRY(find_wider_reads(&scope, p->tree, p));
    if (p->partitions->len > 1)
        keep_shared_partition(a, p->partitions);
    p->kind = PART_SELECT;
    return NULL;
}
