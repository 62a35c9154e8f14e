#include "support/model.h"

#include <inttypes.h>

static model_row row_at(const GArray *rows, size_t index) {
    return g_array_index(rows, model_row, index);
}

static int compare_rows(const void *a, const void *b) {
    return memcmp(a, b, sizeof(model_row));
}

static GArray *rows_sorted(GArray *rows) {
    GArray *sorted = g_array_copy(rows);
    g_array_sort(sorted, compare_rows);
    return sorted;
}

static model_version *version_copy(const model_shape *shape, const model_version *v) {
    model_version *copy = g_memdup2(v, sizeof *v);
    copy->rows = g_array_copy(v->rows);
    copy->tombstones = g_memdup2(v->tombstones, shape->keys * sizeof(int));
    return copy;
}

static void version_free(model_version *v) {
    g_array_unref(v->rows);
    g_free(v->tombstones);
    g_free(v);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(model_version, version_free)

static GPtrArray *versions_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)version_free);
}

model *model_new(model_shape shape) {
    model *m = g_new(model, 1);
    *m = (model){shape, versions_new(), -1, versions_new()};
    model_version none = {.number = -1,
                          .rows = g_array_sized_new(FALSE, FALSE, sizeof(model_row), 1),
                          .tombstones = g_new0(int, shape.keys),
                          .is_ordered = !shape.partitioned,
                          .added_columns = -1};
    g_ptr_array_add(m->versions, g_memdup2(&none, sizeof none));
    return m;
}

model *model_copy(const model *m) {
    model *copy = model_new(m->shape);
    copy->entry = m->entry;
    g_ptr_array_set_size(copy->versions, 0);
    for (guint i = 0; i < m->versions->len; i++)
        g_ptr_array_add(copy->versions, version_copy(&m->shape, m->versions->pdata[i]));
    for (guint i = 0; i < m->tail->len; i++)
        g_ptr_array_add(copy->tail, version_copy(&m->shape, m->tail->pdata[i]));
    return copy;
}

void model_free(model *m) {
    g_ptr_array_unref(m->versions);
    g_ptr_array_unref(m->tail);
    g_free(m);
}

model_version *model_current(const model *m) {
    return m->versions->pdata[m->versions->len - 1];
}

const model_version *model_plain(const model *m) {
    return m->tail->len ? m->tail->pdata[0] : model_current(m);
}

int64_t model_tail_changes(const model *m) {
    int64_t changes = 0;
    for (guint i = 1; i < m->tail->len; i++)
        changes += ((const model_version *)m->tail->pdata[i])->changes_in_tail;
    return changes;
}

static void count_unflushed(const model *m, model_version *v) {
    v->unflushed_rows = m->tail->len ? (int64_t)v->rows->len - model_plain(m)->rows->len : 0;
}

void model_flush(model *m, int64_t number) {
    while (m->tail->len > 0 && model_plain(m)->number < number)
        g_ptr_array_remove_range(m->tail, 0, m->tail->len == 2 ? 2 : 1);
    count_unflushed(m, model_current(m));
}

// For each key its row, or NULL.
static const model_row **index_rows(const model_shape *shape, const GArray *rows) {
    const model_row **by_key = g_new0(const model_row *, shape->keys);
    for (guint i = 0; i < rows->len; i++)
        by_key[row_at(rows, i).key] = &g_array_index(rows, model_row, i);
    return by_key;
}

static bool repeats_a_key(const model_shape *shape, const GArray *rows) {
    g_autofree const model_row **by_key = index_rows(shape, rows);
    for (guint i = 0; shape->key_columns && i < rows->len; i++)
        if (by_key[row_at(rows, i).key] != &g_array_index(rows, model_row, i))
            return true;
    return false;
}

static void add_rows(const model_shape *shape, const model_write *w, model_version *next,
                     model_outcome *out) {
    for (size_t i = 0; i < w->count; i++)
        if (!w->changes[i].is_bad)
            g_array_append_val(next->rows, w->changes[i].row);
    out->inserted = (int64_t)w->count - out->rejected;
    out->is_refused |= repeats_a_key(shape, next->rows);
    out->new_version = out->inserted > 0;
}

static void replace_rows(const model *m, const model_write *w, model_version *next,
                         model_outcome *out) {
    const model_version *now = model_current(m);
    g_array_set_size(next->rows, 0);
    add_rows(&m->shape, w, next, out);
    g_autofree const model_row **stored = index_rows(&m->shape, now->rows);
    for (guint i = 0; i < next->rows->len; i++)
        stored[row_at(next->rows, i).key] = NULL;
    for (size_t i = 0; m->shape.key_columns && i < w->count; i++)
        if (stored[w->changes[i].row.key])
            g_array_append_vals(next->rows, g_steal_pointer(&stored[w->changes[i].row.key]), 1);
    int64_t kept = next->rows->len - out->inserted;
    out->deleted = now->rows->len - kept;
    next->is_ordered = !m->shape.partitioned && kept == 0;

    g_autoptr(GArray) before = rows_sorted(now->rows), after = rows_sorted(next->rows);
    out->new_version = before->len != after->len;
    for (guint i = 0; !out->new_version && i < before->len; i++)
        out->new_version = compare_rows(&g_array_index(before, model_row, i),
                                        &g_array_index(after, model_row, i)) != 0;
    if (out->new_version)
        return;
    out->inserted = out->deleted = 0;
    g_array_append_vals(g_array_set_size(next->rows, 0), now->rows->data, now->rows->len);
    next->is_ordered = now->is_ordered;
}

static bool change_applies(const model_shape *shape, const model_change *c, const model_row *row,
                           int tombstone, model_outcome *out) {
    int sequence = row ? row->sequence : tombstone;
    if (!shape->sequenced || c->row.sequence != sequence)
        return !shape->sequenced || c->row.sequence > sequence;
    bool is_tie = c->deletes ? row != NULL : !row || compare_rows(row, &c->row) != 0;
    out->is_refused |= is_tie && shape->on_tie == TIE_FAIL;
    return is_tie && shape->on_tie == TIE_REPLACE;
}

static void merge_rows(const model *m, const model_write *w, model_version *next,
                       model_outcome *out) {
    const model_version *now = model_current(m);
    g_autofree const model_row **before = index_rows(&m->shape, now->rows);
    g_autofree const model_row **after = index_rows(&m->shape, now->rows);
    for (const model_change *c = w->changes; c != w->changes + w->count; c++) {
        int key = c->row.key;
        if (c->is_bad || !change_applies(&m->shape, c, after[key], next->tombstones[key], out))
            continue;
        after[key] = c->deletes ? NULL : &c->row;
        next->tombstones[key] = c->deletes && m->shape.sequenced ? c->row.sequence : 0;
    }
    g_array_set_size(next->rows, 0);
    for (int key = 0; key < m->shape.keys; key++) {
        if (after[key])
            g_array_append_vals(next->rows, after[key], 1);
        out->inserted += !before[key] && after[key];
        out->deleted += before[key] && !after[key];
        out->updated += before[key] && after[key] && compare_rows(before[key], after[key]) != 0;
        out->new_version |= now->tombstones[key] != next->tombstones[key];
    }
    out->new_version |= out->inserted || out->updated || out->deleted;
    next->is_ordered = false;
}

static bool goes_to_tail(const model *m, const model_write *w) {
    const model_version *now = model_current(m);
    return m->shape.tailed && w->mode == MODE_MERGE && !w->skips_tail &&
           w->added_columns == now->added_columns && (now->rows->len > 0 || m->tail->len > 0);
}

// A tail takes the last change of each key, whether or not that changes a row.
static void count_for_tail(const model_shape *shape, const model_write *w, model_outcome *out) {
    g_autofree bool *is_counted = g_new0(bool, shape->keys);
    *out = (model_outcome){.rejected = out->rejected};
    for (size_t i = w->count; i-- > 0;) {
        const model_change *c = &w->changes[i];
        if (c->is_bad || is_counted[c->row.key])
            continue;
        out->new_version = is_counted[c->row.key] = true;
        ++*(c->deletes ? &out->deleted : &out->updated);
    }
}

static void commit(model *m, model_version *next, const char *new_version_mode) {
    if (!new_version_mode || model_current(m)->number < 0)
        g_ptr_array_remove_index(m->versions, m->versions->len - 1);
    m->entry++;
    if (new_version_mode) {
        next->number = m->entry;
        next->mode = new_version_mode;
    }
    count_unflushed(m, next);
    g_ptr_array_add(m->versions, next);
    if (new_version_mode && m->tail->len > 0)
        g_ptr_array_add(m->tail, version_copy(&m->shape, next));
}

model_outcome model_apply(model *m, const model_write *w) {
    const model_version *now = model_current(m);
    g_autoptr(model_version) next = version_copy(&m->shape, now);
    model_outcome out = {0};
    for (size_t i = 0; i < w->count; i++)
        out.rejected += w->changes[i].is_bad;
    if (w->mode == MODE_MERGE || m->shape.sequenced)
        merge_rows(m, w, next, &out);
    else if (w->mode == MODE_SNAPSHOT)
        replace_rows(m, w, next, &out);
    else
        add_rows(&m->shape, w, next, &out);
    if (out.is_refused || (out.rejected && !w->quarantine))
        return (model_outcome){.is_refused = true};

    bool is_in_tail = goes_to_tail(m, w), flushes = !is_in_tail && m->tail->len > 0;
    if (is_in_tail)
        count_for_tail(&m->shape, w, &out);
    if (is_in_tail && out.new_version && m->tail->len == 0)
        g_ptr_array_add(m->tail, version_copy(&m->shape, now));
    if (flushes)
        g_ptr_array_set_size(m->tail, 0);
    next->changes_in_tail = is_in_tail ? out.updated + out.deleted : 0;

    bool adds_columns = now->added_columns >= 0 && w->added_columns > now->added_columns;
    bool moves = w->position && w->position != now->positions[w->writer];
    out.new_version |=
        now->number < 0 ? m->shape.sequenced && w->mode == MODE_SNAPSHOT : adds_columns;
    next->added_columns = w->added_columns;
    if (moves)
        next->positions[w->writer] = w->position;
    if (out.new_version || adds_columns || moves || out.rejected || flushes)
        commit(m, g_steal_pointer(&next), out.new_version ? write_mode_names[w->mode] : NULL);
    return out;
}

void model_restore(model *m, const model_version *old) {
    model_version *next = version_copy(&m->shape, old);
    next->added_columns = model_current(m)->added_columns;
    g_ptr_array_set_size(m->tail, 0);
    commit(m, next, "restore");
}

void model_maintain(model *m, bool expires_versions, int64_t entry) {
    m->entry = entry;
    model_flush(m, model_current(m)->number);
    model_current(m)->is_ordered &= m->shape.key_columns == 0;
    if (expires_versions)
        g_ptr_array_remove_range(m->versions, 0, m->versions->len - 1);
}

// "r1" with 23 and "r12" with 3 are both among the keys, and so are negative numbers.
enum {
    SHELVES = 13,
    LEAST_BIN = -2
};

char *model_shelf(int key) {
    return g_strdup_printf("r%d", key % SHELVES);
}

int64_t model_bin(const model_shape *shape, int key) {
    return LEAST_BIN + (shape->key_columns == 2 ? key / SHELVES : key);
}

const char *model_zone(int amount) {
    static const char *const zones[] = {NULL, "NULL", "a/b=50%"};
    return zones[amount % G_N_ELEMENTS(zones)];
}

char *model_row_to_text(const model_shape *shape, const model_version *v, model_row row) {
    g_autofree char *shelf = model_shelf(row.key);
    const char *zone = model_zone(row.amount), *quote = zone ? "\"" : "";
    GString *text = g_string_new(NULL);
    g_string_printf(text,
                    "{\"shelf\":\"%s\",\"bin\":%" PRId64 ",\"at\":%d,\"amount\":%d,\"zone\":%s%s%s",
                    shelf, model_bin(shape, row.key), row.sequence, row.amount, quote,
                    zone ? zone : "null", quote);
    for (int i = 1; i <= v->added_columns; i++)
        g_string_append_printf(text, ",\"added%d\":%s", i, i == row.added ? "1" : "null");
    return g_string_free(g_string_append_c(text, '}'), FALSE);
}

GPtrArray *model_diff(const model_shape *shape, const model_version *from,
                      const model_version *to) {
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) old = rows_sorted(from->rows), new = rows_sorted(to->rows);
    size_t matched_bytes = shape->key_columns ? sizeof(int) : sizeof(model_row);
    for (guint i = 0, k = 0; i < old->len || k < new->len;) {
        const model_row *a = i < old->len ? &g_array_index(old, model_row, i) : NULL;
        const model_row *b = k < new->len ? &g_array_index(new, model_row, k) : NULL;
        int order = a && b ? memcmp(a, b, matched_bytes) : a ? -1 : 1;
        g_autofree char *before = order <= 0 ? model_row_to_text(shape, from, *a) : NULL;
        g_autofree char *after = order >= 0 && b ? model_row_to_text(shape, to, *b) : NULL;
        if (order != 0 || compare_rows(a, b) != 0)
            g_ptr_array_add(lines,
                            g_strjoin(" -> ", before ? before : "-", after ? after : "-", NULL));
        i += order <= 0;
        k += order >= 0;
    }
    return lines;
}
