#include "engine/incremental/changed_values.h"

#include "base/limits.h"
#include "engine/incremental/expression.h"

// A part that is joined on several sides is written out for each.
#define LONGEST_QUERY_BYTES MIB

// So that a query which is asked for no column still tells whether any row has changed.
#define SELECT_ROW "SELECT true AS changed"

static bool any_has_changed(const analysis *a, const bool *inputs) {
    for (size_t i = 0; i < a->request->input_count; i++)
        if (inputs[i] && a->request->inputs[i].has_changed)
            return true;
    return false;
}

bool part_has_changed(const analysis *a, const query_part *p) {
    return any_has_changed(a, p->reads);
}

// The work on one SELECT. Sets of its slots are arrays of flags.
typedef struct {
    analysis *analysis;
    const query_part *select;
    GString *sql;
} select_writer;

static bool source_has_changed(const select_writer *w, const source *s) {
    return s->part ? part_has_changed(w->analysis, s->part)
                   : source_has_changed(w, s->left) || source_has_changed(w, s->right);
}

static bool *slots_new(const select_writer *w) {
    return analysis_new_flags(w->analysis, w->select->slots->len);
}

static void slots_add(const select_writer *w, bool *slots, const bool *more) {
    for (guint i = 0; i < w->select->slots->len; i++)
        slots[i] |= more[i];
}

static bool *slots_in(const select_writer *w, const bool *slots, const source *s) {
    bool *within = slots_new(w);
    memcpy(within + s->first_slot, slots + s->first_slot, s->end_slot - s->first_slot);
    return within;
}

static bool wants_any(const bool *slots, const source *s) {
    return memchr(slots + s->first_slot, true, s->end_slot - s->first_slot);
}

// Begins a query for these slots. Those of `absent`, which may be NULL, are null.
static void select_slots(const select_writer *w, const bool *slots, const source *absent) {
    g_string_append(w->sql, SELECT_ROW);
    for (guint i = 0; i < w->select->slots->len; i++) {
        bool is_null = absent && i >= absent->first_slot && i < absent->end_slot;
        if (slots[i])
            g_string_append_printf(w->sql, ", %ss%u", is_null ? "NULL AS " : "", i);
    }
    g_string_append(w->sql, " FROM ");
}

// All the rows that a source has now.
static tarn_error *write_current(const select_writer *w, const source *s, const bool *slots) {
    g_string_append(w->sql, "(" SELECT_ROW);
    for (guint i = 0; i < w->select->slots->len; i++) {
        if (!slots[i])
            continue;
        g_string_append(w->sql, ", ");
        TRY(expression_write_in(w->analysis, w->select, &(expression){.slot = (int)i}, w->sql));
        g_string_append_printf(w->sql, " AS s%u", i);
    }
    TRY(tree_write_from(&w->analysis->codec, s->tree, g_string_append_c(w->sql, ' ')));
    g_string_append_c(w->sql, ')');
    return NULL;
}

static tarn_error *write_changed(const select_writer *w, const source *s, const bool *slots);

// The rows that it has or had.
static tarn_error *write_old_and_new(const select_writer *w, const source *s, const bool *slots) {
    TRY(write_current(w, s, slots));
    if (!source_has_changed(w, s))
        return NULL;
    g_string_append(w->sql, " UNION ALL ");
    return write_changed(w, s, slots);
}

static tarn_error *write_condition(const select_writer *w, const source *join) {
    g_string_append(w->sql, " ON true");
    for (guint i = 0; i < join->equalities->len; i++) {
        const equality *e = &g_array_index(join->equalities, equality, i);
        g_string_append(w->sql, " AND ");
        TRY(expression_write(w->analysis, e->left, w->sql));
        g_string_append(w->sql, e->matches_null ? " IS NOT DISTINCT FROM " : " = ");
        TRY(expression_write(w->analysis, e->right, w->sql));
    }
    return NULL;
}

// The changed rows of one side of a join, with their matches on the other.
static tarn_error *write_matches(const select_writer *w, const source *join, const source *changed,
                                 const bool *slots) {
    const source *other = changed == join->left ? join->right : join->left;
    select_slots(w, slots, NULL);
    if (!wants_any(slots, other) && (changed == join->left || join->is_inner))
        return write_changed(w, changed, slots);
    if (join->equalities->len == 0)
        return error_new(TARN_INVALID, "it has a join without an equality of plain rows' values");
    bool *read = slots_in(w, slots, join);
    for (guint i = 0; i < join->equalities->len; i++) {
        slots_add(w, read, g_array_index(join->equalities, equality, i).left->uses);
        slots_add(w, read, g_array_index(join->equalities, equality, i).right->uses);
    }
    // A row that has changed on both sides is found from the left.
    g_string_append_c(w->sql, '(');
    TRY((other == join->left ? write_current : write_old_and_new)(w, other,
                                                                  slots_in(w, read, other)));
    g_string_append(w->sql, wants_any(slots, changed) ? ") JOIN " : ") SEMI JOIN ");
    TRY(write_changed(w, changed, slots_in(w, read, changed)));
    return write_condition(w, join);
}

static tarn_error *write_changed_join(const select_writer *w, const source *join,
                                      const bool *slots) {
    const char *between = "";
    for (int side = 0; side < 2; side++) {
        const source *s = side ? join->right : join->left;
        if (!source_has_changed(w, s))
            continue;
        g_string_append(w->sql, between);
        TRY(write_matches(w, join, s, slots));
        between = " UNION ALL ";
    }
    if (join->is_inner || !wants_any(slots, join->right))
        return NULL;
    // Each of those left rows may have been, or may be, without a match.
    g_string_append(w->sql, between);
    select_slots(w, slots, join->right);
    return write_changed(w, join, slots_in(w, slots, join->left));
}

static tarn_error *write_changed_table(const select_writer *w, const source *s, const bool *slots) {
    g_string_append(w->sql, SELECT_ROW);
    for (size_t i = s->first_slot; i < s->end_slot; i++)
        if (slots[i])
            g_string_append_printf(w->sql, ", c%zu AS s%zu", i - s->first_slot, i);
    return changed_values_write(w->analysis, s->part, slots + s->first_slot,
                                g_string_append(w->sql, " FROM "));
}

static tarn_error *write_changed(const select_writer *w, const source *s, const bool *slots) {
    g_string_append(w->sql, "(SELECT DISTINCT * FROM (");
    TRY(s->part ? write_changed_table(w, s, slots) : write_changed_join(w, s, slots));
    g_string_append(w->sql, "))");
    return NULL;
}

static tarn_error *select_items(const select_writer *w, const bool *wanted) {
    g_string_append(w->sql, SELECT_ROW);
    for (size_t i = 0; i < w->select->column_count; i++) {
        if (!wanted[i])
            continue;
        TRY(expression_write(w->analysis, w->select->items->pdata[i],
                             g_string_append(w->sql, ", ")));
        g_string_append_printf(w->sql, " AS c%zu", i);
    }
    g_string_append(w->sql, " FROM ");
    return NULL;
}

static bool all_follow_from(const query_part *p, const bool *wanted, const GPtrArray *partition) {
    for (size_t i = 0; i < p->column_count; i++)
        if (wanted[i] && !expression_follows_from(p, p->items->pdata[i], partition))
            return false;
    return true;
}

// A window's values may change in every row of a partition that has a changed one.
static tarn_error *write_partitions(const select_writer *w, const GPtrArray *partition,
                                    const bool *slots) {
    bool *of_partition = slots_new(w), *read = slots_new(w);
    g_autoptr(GString) values = g_string_new(NULL), condition = g_string_new(NULL);
    for (guint i = 0; i < partition->len; i++) {
        slots_add(w, of_partition, ((const expression *)partition->pdata[i])->uses);
        g_autoptr(GString) text = g_string_new(NULL);
        TRY(expression_write(w->analysis, partition->pdata[i], text));
        g_string_append_printf(values, "%s AS p%u, ", text->str, i);
        g_string_append_printf(condition, " AND %s IS NOT DISTINCT FROM p%u", text->str, i);
    }
    slots_add(w, read, slots);
    slots_add(w, read, of_partition);
    TRY(write_current(w, w->select->from, read));
    g_string_append_printf(w->sql, " SEMI JOIN (SELECT %s FROM ", values->str);
    TRY(write_changed(w, w->select->from, of_partition));
    g_string_append_printf(w->sql, ") ON true%s", condition->str);
    return NULL;
}

static tarn_error *write_select(analysis *a, const query_part *p, const bool *wanted,
                                GString *sql) {
    select_writer w = {a, p, sql};
    bool *slots = slots_new(&w);
    for (size_t i = 0; i < p->column_count; i++)
        if (wanted[i])
            slots_add(&w, slots, ((const expression *)p->items->pdata[i])->uses);
    TRY(select_items(&w, wanted));
    TRY(write_changed(&w, p->from, slots));
    for (guint i = 0; i < p->partitions->len; i++) {
        if (all_follow_from(p, wanted, p->partitions->pdata[i]))
            continue;
        g_string_append(sql, " UNION ALL ");
        TRY(select_items(&w, wanted));
        TRY(write_partitions(&w, p->partitions->pdata[i], slots));
    }
    return NULL;
}

static tarn_error *write_branch(analysis *a, const query_part *p, size_t side, const bool *wanted,
                                GString *sql) {
    bool *of_branch = analysis_new_flags(a, p->branches[side]->column_count);
    g_string_append(sql, SELECT_ROW);
    for (size_t i = 0; i < p->column_count; i++) {
        int index = p->branch_columns[side][i];
        if (wanted[i] && index == NOWHERE) {
            g_string_append_printf(sql, ", NULL::%s AS c%zu", p->columns[i].type, i);
        } else if (wanted[i]) {
            g_string_append_printf(sql, ", branch.c%d::%s AS c%zu", index, p->columns[i].type, i);
            of_branch[index] = true;
        }
    }
    TRY(changed_values_write(a, p->branches[side], of_branch, g_string_append(sql, " FROM ")));
    g_string_append(sql, " AS branch");
    return NULL;
}

static tarn_error *write_union(analysis *a, const query_part *p, const bool *wanted, GString *sql) {
    bool has_left = part_has_changed(a, p->branches[0]);
    if (has_left)
        TRY(write_branch(a, p, 0, wanted, sql));
    if (!part_has_changed(a, p->branches[1]))
        return NULL;
    return write_branch(a, p, 1, wanted, g_string_append(sql, has_left ? " UNION ALL " : ""));
}

static void write_input(analysis *a, const query_part *p, const bool *wanted, GString *sql) {
    incremental_input *input = &a->request->inputs[p->input];
    input->needs_old_rows |= input->schema->key_count == 0;
    g_autoptr(GString) select = g_string_new(SELECT_ROW);
    for (size_t i = 0; i < p->column_count; i++) {
        if (!wanted[i])
            continue;
        quote_name(g_string_append(select, ", r."), p->columns[i].name);
        g_string_append_printf(select, " AS c%zu", i);
        input->needs_old_rows |= !schema_in_key(input->schema, i);
    }
    g_string_append_printf(
        sql, "%s FROM \"" ADDED_ROWS "%zu\" AS r UNION ALL %s FROM \"" REMOVED_ROWS "%zu\" AS r",
        select->str, p->input, select->str, p->input);
}

tarn_error *changed_values_write(analysis *a, const query_part *p, const bool *wanted,
                                 GString *sql) {
    if (any_has_changed(a, p->obscures))
        return error_new(TARN_INVALID, "%s", p->obstacle);
    if (sql->len > LONGEST_QUERY_BYTES)
        return error_new(TARN_INVALID, "it has too many joins of changed tables");
    g_string_append_c(sql, '(');
    if (p->kind == PART_INPUT)
        write_input(a, p, wanted, sql);
    else
        TRY((p->kind == PART_UNION ? write_union : write_select)(a, p, wanted, sql));
    g_string_append_c(sql, ')');
    return NULL;
}
