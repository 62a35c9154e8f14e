#include "engine/incremental/narrow.h"

#include "base/options.h"
#include "engine/incremental/changed_values.h"
#include "engine/incremental/expression.h"

// Some columns or slots, together, have the values of one row of a set.
typedef struct {
    const value_set *set;
    int *set_columns; // By column or slot. NOWHERE for those that are free.
} condition;

// What has taken the place of a query or of a table.
typedef struct {
    json *tree;
    bool is_exact; // It has next to no other rows, so testing them again would only cost.
} narrowed;

static void narrowed_clear(narrowed *n) {
    json_free(n->tree);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(narrowed, narrowed_clear)

static condition condition_new(analysis *a, const value_set *set, size_t count) {
    condition c = {set, arena_alloc(a->memory, (count + 1) * sizeof(int))};
    for (size_t i = 0; i < count; i++)
        c.set_columns[i] = NOWHERE;
    return c;
}

static size_t count_bound(const int *set_columns, size_t count) {
    size_t bound = 0;
    for (size_t i = 0; i < count; i++)
        bound += set_columns[i] != NOWHERE;
    return bound;
}

static tarn_error *narrow_part(analysis *a, const query_part *p, condition c, narrowed *out);

// Appends the rows of `table`, which has the part's columns, that meet the condition.
static void write_matching(const query_part *p, const char *table, condition c, GString *sql) {
    g_string_append_printf(sql, "SELECT * FROM %s AS r SEMI JOIN %s ON true", table, c.set->name);
    for (size_t i = 0; i < p->column_count; i++) {
        if (c.set_columns[i] == NOWHERE)
            continue;
        g_autoptr(GString) name = g_string_new("r.");
        quote_name(name, p->columns[i].name);
        value_set_write_match(c.set, (size_t)c.set_columns[i], name->str, sql);
    }
}

static bool binds_key(const schema *s, condition c) {
    for (size_t i = 0; i < s->key_count; i++)
        if (c.set_columns[s->key[i]] == NOWHERE)
            return false;
    return s->key_count > 0;
}

static void write_unless_among(const schema *s, condition c, const char *view, size_t input,
                               GString *sql) {
    g_string_append_printf(sql, " ANTI JOIN \"%s%zu\" ON true", view, input);
    for (size_t i = 0; i < s->key_count; i++) {
        g_string_append_printf(sql, " AND v%d = \"%s%zu\".", c.set_columns[s->key[i]], view, input);
        quote_name(sql, s->columns[s->key[i]].name);
    }
}

// The values of the set for keys whose rows, if they have any, are not among the input's changes.
static tarn_error *find_unsettled(analysis *a, const query_part *p, condition c,
                                  const value_set **out) {
    const incremental_input *input = &a->request->inputs[p->input];
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "FROM %s", c.set->name);
    write_unless_among(input->schema, c, ADDED_ROWS, p->input, sql);
    if (!input->removed_may_remain)
        write_unless_among(input->schema, c, REMOVED_ROWS, p->input, sql);
    return value_set_make(a, sql->str, c.set->column_count, out);
}

// Rows that are asked for by key come from the changes, if they are there. Then a model that keeps
// the key of its input reads none of its stored rows.
static tarn_error *narrow_input(analysis *a, const query_part *p, condition c, narrowed *out) {
    const incremental_input *input = &a->request->inputs[p->input];
    g_autoptr(GString) sql = g_string_new(NULL);
    bool uses_changes = input->has_changed && binds_key(input->schema, c);
    if (uses_changes) {
        write_matching(p, arena_printf(a->memory, "\"" ADDED_ROWS "%zu\"", p->input), c, sql);
        TRY(find_unsettled(a, p, c, &c.set));
    }
    if (!uses_changes || c.set->row_count > 0)
        write_matching(p, arena_printf(a->memory, "(%s)", p->text), c,
                       g_string_append(sql, uses_changes ? " UNION ALL " : ""));
    out->is_exact = true;
    return tree_parse(&a->codec, sql->str, &out->tree);
}

static tarn_error *narrow_union(analysis *a, const query_part *p, condition c, narrowed *out) {
    *out = (narrowed){json_copy(p->tree), true};
    for (size_t side = 0; side < 2; side++) {
        const query_part *branch = p->branches[side];
        condition passed = condition_new(a, c.set, branch->column_count);
        for (size_t i = 0; i < p->column_count; i++) {
            int index = p->branch_columns[side][i];
            if (index != NOWHERE && g_str_equal(branch->columns[index].type, p->columns[i].type))
                passed.set_columns[index] = c.set_columns[i];
        }
        g_auto(narrowed) n = {0};
        TRY(narrow_part(a, branch, passed, &n));
        json_set(out->tree, side ? "right" : "left", g_steal_pointer(&n.tree));
        out->is_exact &= n.is_exact && count_bound(passed.set_columns, branch->column_count) ==
                                           count_bound(c.set_columns, p->column_count);
    }
    return NULL;
}

// The work on one SELECT, for a condition on expressions over its slots.
typedef struct {
    analysis *analysis;
    const query_part *select;
    const value_set *set;
    GPtrArray *expressions;
    GArray *set_columns; // One for each of those.
    bool is_met;         // By a table of FROM, so that FROM as a whole needs no test.
} select_condition;

static select_condition select_condition_new(analysis *a, const query_part *p,
                                             const value_set *set) {
    return (select_condition){
        a, p, set, analysis_new_list(a), analysis_new_array(a, sizeof(int)), false};
}

static void add_term(select_condition *sc, const expression *e, int set_column) {
    g_ptr_array_add(sc->expressions, (void *)e);
    g_array_append_val(sc->set_columns, set_column);
}

static bool are_interchangeable(const query_part *select, const equality *e) {
    if (e->left->slot == NOWHERE || e->right->slot == NOWHERE)
        return false;
    const char *left = part_slot(select, e->left->slot)->column->type;
    const char *right = part_slot(select, e->right->slot)->column->type;
    return type_is_exact(left) && g_str_equal(left, right);
}

// A condition on the right side of an outer join must not reach that side: the left rows that lost
// their match would come with nulls there, which the set may have too.
static condition condition_of_side(const select_condition *sc, const source *join,
                                   const source *side, condition c) {
    condition passed = condition_new(sc->analysis, c.set, sc->select->slots->len);
    bool is_left = side == join->left;
    for (size_t i = side->first_slot; (is_left || join->is_inner) && i < side->end_slot; i++)
        passed.set_columns[i] = c.set_columns[i];
    for (guint i = 0; (!is_left || join->is_inner) && i < join->equalities->len; i++) {
        const equality *e = &g_array_index(join->equalities, equality, i);
        const expression *own = is_left ? e->left : e->right, *other = is_left ? e->right : e->left;
        if (are_interchangeable(sc->select, e) && passed.set_columns[own->slot] == NOWHERE)
            passed.set_columns[own->slot] = c.set_columns[other->slot];
    }
    return passed;
}

static tarn_error *narrow_table(select_condition *sc, const source *s, condition c, bool is_in_all,
                                json **out) {
    condition own = {c.set, c.set_columns + s->first_slot};
    size_t bound = count_bound(own.set_columns, s->part->column_count);
    if (bound == 0 || s->part->kind == PART_OPAQUE) {
        *out = json_copy(s->tree);
        return NULL;
    }
    g_auto(narrowed) n = {0};
    TRY(narrow_part(sc->analysis, s->part, own, &n));
    *out = tree_new_subquery(s->tree, g_steal_pointer(&n.tree));
    sc->is_met |= is_in_all && n.is_exact && bound == sc->expressions->len;
    return NULL;
}

// `is_in_all` says that each row of FROM has a row of this source.
static tarn_error *narrow_source(select_condition *sc, const source *s, condition c, bool is_in_all,
                                 json **out) {
    if (s->part)
        return narrow_table(sc, s, c, is_in_all, out);
    g_autoptr(json) left = NULL, right = NULL;
    TRY(narrow_source(sc, s->left, condition_of_side(sc, s, s->left, c), is_in_all, &left));
    TRY(narrow_source(sc, s->right, condition_of_side(sc, s, s->right, c), is_in_all && s->is_inner,
                      &right));
    *out = json_copy(s->tree);
    json_set(*out, "left", g_steal_pointer(&left));
    json_set(*out, "right", g_steal_pointer(&right));
    return NULL;
}

static tarn_error *add_test(const select_condition *sc, json **from) {
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "FROM source SEMI JOIN %s ON true", sc->set->name);
    for (guint i = 0; i < sc->expressions->len; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        TRY(expression_write_in(sc->analysis, sc->select, sc->expressions->pdata[i], text));
        value_set_write_match(sc->set, g_array_index(sc->set_columns, int, i), text->str, sql);
    }
    g_autoptr(json) query = NULL;
    TRY(tree_parse(&sc->analysis->codec, sql->str, &query));
    json *join = json_copy(json_get(query, "from_table"));
    json_set(join, "left", *from);
    *from = join;
    return NULL;
}

// A FROM that has just the rows which meet the condition. The caller frees `*out` in any case.
static tarn_error *narrow_from(select_condition *sc, json **out) {
    condition c = condition_new(sc->analysis, sc->set, sc->select->slots->len);
    for (guint i = 0; i < sc->expressions->len; i++) {
        int index = ((const expression *)sc->expressions->pdata[i])->slot;
        if (index != NOWHERE)
            c.set_columns[index] = g_array_index(sc->set_columns, int, i);
    }
    TRY(narrow_source(sc, sc->select->from, c, true, out));
    return sc->is_met ? NULL : add_test(sc, out);
}

static tarn_error *find_partitions(select_condition *sc, const GPtrArray *partition,
                                   const value_set **out) {
    g_autoptr(GString) sql = g_string_new("SELECT ");
    for (guint i = 0; i < partition->len; i++) {
        TRY(expression_write_in(sc->analysis, sc->select, partition->pdata[i], sql));
        g_string_append(sql, ", ");
    }
    g_autoptr(json) from = NULL;
    TRY(narrow_from(sc, &from));
    TRY(tree_write_from(&sc->analysis->codec, from, sql));
    return value_set_make(sc->analysis, sql->str, partition->len, out);
}

// A window needs all the rows of its partition, so the condition becomes one on partitions.
static tarn_error *widen_to_partitions(select_condition *sc, const GPtrArray *partition) {
    select_condition wider = select_condition_new(sc->analysis, sc->select, sc->set);
    for (guint i = 0; i < partition->len; i++) {
        int at = expression_find(sc->expressions, partition->pdata[i]);
        if (at != NOWHERE)
            add_term(&wider, partition->pdata[i], g_array_index(sc->set_columns, int, at));
    }
    if (wider.expressions->len < partition->len) {
        wider = select_condition_new(sc->analysis, sc->select, NULL);
        TRY(find_partitions(sc, partition, &wider.set));
        for (guint i = 0; i < partition->len; i++)
            add_term(&wider, partition->pdata[i], (int)i);
    }
    *sc = wider;
    return NULL;
}

static bool keeps_partitions_whole(const select_condition *sc) {
    const GPtrArray *partitions = sc->select->partitions;
    for (guint i = 0; i < partitions->len; i++)
        for (guint k = 0; k < sc->expressions->len; k++)
            if (!expression_follows_from(sc->select, sc->expressions->pdata[k],
                                         partitions->pdata[i]))
                return false;
    return true;
}

static tarn_error *narrow_select(analysis *a, const query_part *p, condition c, narrowed *out) {
    select_condition sc = select_condition_new(a, p, c.set);
    for (size_t i = 0; i < p->column_count; i++)
        if (c.set_columns[i] != NOWHERE)
            add_term(&sc, p->items->pdata[i], c.set_columns[i]);
    out->tree = json_copy(p->tree);
    bool is_whole = keeps_partitions_whole(&sc);
    out->is_exact = is_whole;
    if (!is_whole && p->partitions->len > 1)
        return NULL;
    if (!is_whole)
        TRY(widen_to_partitions(&sc, p->partitions->pdata[0]));
    g_autoptr(json) from = NULL;
    TRY(narrow_from(&sc, &from));
    json_set(out->tree, "from_table", g_steal_pointer(&from));
    return NULL;
}

// The caller clears `*out` in any case.
static tarn_error *narrow_part(analysis *a, const query_part *p, condition c, narrowed *out) {
    if (p->kind == PART_OPAQUE || count_bound(c.set_columns, p->column_count) == 0) {
        out->tree = json_copy(p->tree);
        return NULL;
    }
    return (p->kind == PART_INPUT   ? narrow_input
            : p->kind == PART_UNION ? narrow_union
                                    : narrow_select)(a, p, c, out);
}

static tarn_error *check_columns(analysis *a, const query_part *p, const char *text) {
    const GArray *columns = NULL;
    TRY(columns_describe(a, text, &columns));
    bool is_same = columns->len == p->column_count;
    for (guint i = 0; is_same && i < columns->len; i++)
        is_same = g_str_equal(g_array_index(columns, part_column, i).type, p->columns[i].type) &&
                  g_str_equal(g_array_index(columns, part_column, i).name, p->columns[i].name);
    return is_same ? NULL : error_new(TARN_INVALID, "a part of its rows would get other columns");
}

tarn_error *narrow_write(analysis *a, const query_part *p, const value_set *set,
                         const int *set_columns, GString *sql) {
    condition c = {set, (int *)set_columns};
    g_auto(narrowed) n = {0};
    TRY(narrow_part(a, p, c, &n));
    g_autofree char *text = NULL;
    TRY(tree_print(&a->codec, n.tree, &text));
    TRY(check_columns(a, p, text));
    write_matching(p, arena_printf(a->memory, "(%s)", text), c, sql);
    return NULL;
}
