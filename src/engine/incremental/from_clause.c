#include "engine/incremental/from_clause.h"

#include "base/options.h"

static bool qualifies(const json *names, const char *const *qualifiers, size_t count) {
    size_t same = 0;
    while (json_count(names) > count && same < count &&
           g_ascii_strcasecmp(json_text(json_at(names, same)), qualifiers[same]) == 0)
        same++;
    return same == count;
}

// Cuts `shop.orders.id` to `orders.id`, which still binds when a subquery stands for the table.
static void shorten_references(json *node, const json *table) {
    const json *names = json_get(node, "column_names");
    const char *written[] = {tree_text(table, "catalog_name"), tree_text(table, "schema_name"),
                             tree_text(table, "table_name")};
    size_t cut = qualifies(names, written, 3) ? 2 : qualifies(names, written + 1, 2);
    if (cut > 0) {
        json *shorter = json_new_array();
        for (size_t i = cut; i < json_count(names); i++)
            json_push(shorter, json_copy(json_at(names, i)));
        json_set(node, "column_names", shorter);
    }
    for (size_t i = 0; !json_get(node, "subquery") && i < json_count(node); i++)
        shorten_references(json_at(node, i), table);
}

static tarn_error *give_alias(analysis *a, const query_part *select, json *table) {
    if (!*tree_text(table, "alias")) {
        if (*tree_text(table, "schema_name"))
            shorten_references(select->tree, table);
        const char *name = json_text_at(table, "table_name")
                               ?: json_text_at(json_get(table, "function"), "function_name");
        json_set(table, "alias",
                 json_new_string(name ?: arena_printf(a->memory, "$table%u", select->slots->len)));
    }
    const char *alias = tree_text(table, "alias");
    for (guint i = 0; i < select->slots->len; i++)
        if (g_ascii_strcasecmp(tree_text(part_slot(select, i)->table->tree, "alias"), alias) == 0)
            return error_new(TARN_INVALID, "two of its tables go by the name %s", alias);
    return NULL;
}

static tarn_error *read_table(analysis *a, query_part *select, source *s) {
    TRY(give_alias(a, select, s->tree));
    TRY(part_read(a, s->tree, &s->part));
    const json *renamed = json_get(s->tree, "column_name_alias");
    for (size_t i = 0; i < s->part->column_count; i++) {
        const part_column *c = &s->part->columns[i];
        slot added = {s, json_text(json_at(renamed, i)) ?: c->name, c};
        for (guint other = s->first_slot; other < select->slots->len; other++)
            if (g_ascii_strcasecmp(part_slot(select, other)->name, added.name) == 0)
                return error_new(TARN_INVALID, "a table has the column %s twice", added.name);
        g_array_append_val(select->slots, added);
    }
    return NULL;
}

static tarn_error *check_join(const json *join) {
    const char *type = tree_text(join, "join_type"), *form = tree_text(join, "ref_type");
    if (!g_str_equal(form, "REGULAR"))
        return error_new(TARN_INVALID, "it has a join of the kind %s", form);
    if (!g_strv_contains(NAMES("INNER", "LEFT", "SEMI", "ANTI"), type))
        return error_new(TARN_INVALID, "it has a %s join",
                         g_str_equal(type, "OUTER") ? "FULL" : type);
    return NULL;
}

static tarn_error *read_source(analysis *a, query_part *select, json *tree, source **out) {
    source *s = *out = arena_alloc(a->memory, sizeof *s);
    *s = (source){.tree = tree, .first_slot = select->slots->len};
    if (json_says(tree, "type", "JOIN")) {
        TRY(check_join(tree));
        TRY(read_source(a, select, json_get(tree, "left"), &s->left));
        TRY(read_source(a, select, json_get(tree, "right"), &s->right));
        s->is_inner = json_says(tree, "join_type", "INNER");
        s->equalities = analysis_new_array(a, sizeof(equality));
    } else {
        TRY(read_table(a, select, s));
    }
    s->end_slot = select->slots->len;
    return NULL;
}

// Whether it uses slots of that source, and no others.
static bool lies_in(const query_part *select, const expression *e, const source *s) {
    const bool *first = memchr(e->uses, true, select->slots->len);
    return !e->obstacle && first && (size_t)(first - e->uses) >= s->first_slot &&
           (size_t)(first - e->uses) < s->end_slot &&
           !memchr(e->uses + s->end_slot, true, select->slots->len - s->end_slot);
}

static void add_equality(const query_part *select, source *join, equality found) {
    if (lies_in(select, found.left, join->right))
        found = (equality){found.right, found.left, found.matches_null};
    if (lies_in(select, found.left, join->left) && lies_in(select, found.right, join->right))
        g_array_append_val(join->equalities, found);
}

static void add_equalities(const name_scope *scope, source *join, const json *condition) {
    const json *terms =
        json_says(condition, "type", "CONJUNCTION_AND") ? json_get(condition, "children") : NULL;
    for (size_t i = 0; i < json_count(terms); i++)
        add_equalities(scope, join, json_at(terms, i));
    bool matches_null = json_says(condition, "type", "COMPARE_NOT_DISTINCT_FROM");
    if (matches_null || json_says(condition, "type", "COMPARE_EQUAL"))
        add_equality(scope->select, join,
                     (equality){expression_read(scope, json_get(condition, "left")),
                                expression_read(scope, json_get(condition, "right")),
                                matches_null});
}

// A column that USING names is seen once, as the left one.
static tarn_error *read_using(const name_scope *scope, source *join, GArray *right) {
    const json *names = json_get(join->tree, "using_columns");
    for (size_t i = 0; i < json_count(names); i++) {
        const char *name = json_text(json_at(names, i));
        int on_left = slot_find(scope->select, scope->visible, name);
        int on_right = slot_find(scope->select, right, name);
        if (on_left == NOWHERE || on_right == NOWHERE)
            return error_new(TARN_INVALID, "USING names %s, which several tables have", name);
        add_equality(scope->select, join,
                     (equality){.left = expression_of_slot(scope, on_left),
                                .right = expression_of_slot(scope, on_right)});
        for (guint k = right->len; k-- > 0;)
            if (g_array_index(right, int, k) == on_right)
                g_array_remove_index(right, k);
    }
    return NULL;
}

static tarn_error *read_joins(analysis *a, const query_part *select, source *s, GArray **visible) {
    if (s->part) {
        *visible = analysis_new_array(a, sizeof(int));
        for (int index = (int)s->first_slot; index < (int)s->end_slot; index++)
            g_array_append_val(*visible, index);
        return NULL;
    }
    GArray *right = NULL;
    TRY(read_joins(a, select, s->left, visible));
    TRY(read_joins(a, select, s->right, &right));
    name_scope scope = {a, select, *visible};
    TRY(read_using(&scope, s, right));
    guint left_count = (*visible)->len;
    g_array_append_vals(*visible, right->data, right->len);
    add_equalities(&scope, s, json_get(s->tree, "condition"));
    if (!s->is_inner && !json_says(s->tree, "join_type", "LEFT"))
        g_array_set_size(*visible, left_count);
    return NULL;
}

// `from a, b where a.x = b.x` is an inner join too.
static void add_equalities_of_where(const name_scope *scope, source *s) {
    if (s->part)
        return;
    add_equalities_of_where(scope, s->left);
    if (!s->is_inner)
        return;
    add_equalities_of_where(scope, s->right);
    add_equalities(scope, s, json_get(scope->select->tree, "where_clause"));
}

tarn_error *from_clause_read(analysis *a, query_part *select, name_scope *out) {
    select->slots = analysis_new_array(a, sizeof(slot));
    json *tree = json_get(select->tree, "from_table");
    if (json_says(tree, "type", "EMPTY"))
        return error_new(TARN_INVALID, "it reads them in a subquery of an expression");
    TRY(read_source(a, select, tree, &select->from));
    GArray *visible = NULL;
    TRY(read_joins(a, select, select->from, &visible));
    *out = (name_scope){a, select, visible};
    add_equalities_of_where(out, select->from);
    return NULL;
}
