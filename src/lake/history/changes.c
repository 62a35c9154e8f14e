#include "lake/history/changes.h"

#include "lake/history/compare.h"
#include "lake/merge/lookup.h"
#include "lake/table/file_writer.h"
#include "lake/table/foreign.h"
#include "lake/tail/apply.h"
#include "lake/tail/by_key.h"

enum {
    ROWS_PER_CHANGE = 4, // Looking up a change costs about as much as comparing so many rows.
    FEW_CHANGES = 100,
};

// The changes between two versions, as their tails have them.
typedef struct {
    GArray *slices; // Of tail_slice, whose lists it owns.
    char **retired;
} tails;

static void slice_clear(void *slice) {
    g_ptr_array_unref(((tail_slice *)slice)->files);
}

static void tails_clear(tails *t) {
    g_clear_pointer(&t->slices, g_array_unref);
    g_clear_pointer(&t->retired, g_strfreev);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tails, tails_clear)

// False if its changes were made under other rules than those so far.
static bool add_slice(tails *found, const stored_tail *t, int64_t after, int64_t until) {
    if (tail_is_empty(t))
        return true;
    tail_slice slice = {data_files_copy(t->files), MAX(after, t->base_version), until};
    g_array_append_val(found->slices, slice);
    found->retired = found->retired ? found->retired : g_strdupv(t->retired);
    return g_strv_equal((const char *const *)found->retired, (const char *const *)t->retired);
}

// Goes back from flush to flush. `out->slices` stays NULL if the tails do not reach `from`, or if
// the flushed ones are so long that comparing the files costs less.
static tarn_error *find_tails(const table *from, const table *to, tails *out) {
    g_auto(tails) found = {.slices = g_array_new(FALSE, FALSE, sizeof(tail_slice))};
    g_array_set_clear_func(found.slices, slice_clear);
    g_autoptr(table) flushed = NULL;
    int64_t until = to->version.number,
            changes_left = to->version.rows / ROWS_PER_CHANGE + FEW_CHANGES;
    for (const table *t = to; t; t = flushed) {
        changes_left -= t == to ? 0 : t->content.tail.totals.changes;
        if (changes_left < 0 || !add_slice(&found, &t->content.tail, from->version.number, until))
            break;
        until = table_tail(t).base_version;
        if (until <= from->version.number) {
            *out = found;
            found = (tails){0};
            break;
        }
        g_autoptr(table) later = g_steal_pointer(&flushed);
        TRY(table_open_flushed(t, &flushed));
    }
    return NULL;
}

static tarn_error *read_tails(const file_layout *layout, const tails *t, batch_handler handler,
                              void *context) {
    for (guint i = 0; i < t->slices->len; i++)
        TRY(tail_slice_read(layout, g_array_index(t->slices, tail_slice, i), false, handler,
                            context));
    return NULL;
}

static tarn_error *check_cost(const table *t, changes_options options, int64_t read_bytes) {
    if (!options.most_bytes || read_bytes <= options.most_bytes)
        return NULL;
    return error_new(TARN_REFUSED, "finding the changes of %s would read too much of it", t->id);
}

static tarn_error *find_old_rows(const table *from, const tails *t, changes_options options,
                                 GPtrArray *files) {
    file_layout layout = table_layout(from);
    g_autoptr(key_buckets) keys = key_buckets_new(from->lake->job, false);
    for (guint i = 0; i < t->slices->len; i++)
        TRY(tail_slice_add_keys(&layout, g_array_index(t->slices, tail_slice, i), keys));
    int64_t read_bytes = 0;
    if (options.most_bytes)
        TRY(lookup_measure(keys, &layout, from->content.files, &read_bytes));
    TRY(check_cost(from, options, read_bytes));
    g_autoptr(replay) r = replay_new(&layout, from->content.tail.retired);
    TRY(by_key_gather(&layout, &from->content, keys, r));
    return replay_write(r, files);
}

static tarn_error *add_old_rows(void *r, batch *taken) {
    g_autoptr(batch) b = taken;
    return replay_add_stored(r, b, NULL);
}

// Gives the rows that the changed keys had, and those that they have.
static tarn_error *look_up_changes(const table *from, const tails *t, changes_options options,
                                   GPtrArray *removed, GPtrArray *added) {
    TRY(find_old_rows(from, t, options, removed));
    file_layout layout = table_layout(from);
    g_autoptr(replay) r = replay_new(&layout, t->retired);
    TRY(data_files_read(&layout, removed, NULL, add_old_rows, r));
    TRY(read_tails(&layout, t, replay_put_changes, r));
    return replay_write(r, added);
}

typedef struct {
    replay *upserts;
    const schema *schema;
    file_writer *deletes;
} splitting;

static tarn_error *split_changes(void *context, batch *b) {
    const splitting *s = context;
    bool deletes[BATCH_ROWS];
    for (size_t row = 0; row < b->count; row++)
        deletes[row] = tail_operation_of(b, row) != TAIL_UPSERT;
    g_autoptr(batch) keys = batch_copy_as(b, s->schema, deletes);
    TRY(replay_put_changes(s->upserts, b));
    return file_writer_put(s->deletes, g_steal_pointer(&keys));
}

static tarn_error *list_changes(const table *to, const tails *t, GPtrArray *removed,
                                GPtrArray *added) {
    file_layout layout = table_layout(to);
    g_autoptr(replay) r = replay_new(&layout, t->retired);
    g_autoptr(file_writer) deletes = file_writer_new(&layout, false);
    TRY(read_tails(&layout, t, split_changes, &(splitting){r, to->schema, deletes}));
    TRY(file_writer_finish(deletes, removed));
    return replay_write(r, added);
}

static tarn_error *drop_unchanged(const table *from, const table *to, changes_options options,
                                  GPtrArray *removed, GPtrArray *added) {
    if (options.form != CHANGES_NEW_ROWS)
        return compare_keep_both(from, removed, to, options.is_strict, added);
    return compare_keep_added(from, removed, to, options.ignores_filled_columns, added);
}

static tarn_error *open_without_tail(const table *t, table **out) {
    g_auto(content) rows = content_copy(&t->content);
    file_layout layout = table_layout(t);
    TRY(tail_apply(&layout, &rows));
    *out = table_with_files(t, NULL, rows.files);
    return NULL;
}

// Applying a tail may rewrite any file.
static int64_t bytes_to_compare(const table *t, const table *other) {
    if (!tail_is_empty(&t->content.tail) || !tail_is_empty(&other->content.tail))
        return table_size_bytes(t);
    g_autoptr(GPtrArray) files = data_files_without(t->content.files, other->content.files);
    int64_t size_bytes = 0;
    for (guint i = 0; i < files->len; i++)
        size_bytes += data_files_at(files, i)->size;
    return size_bytes;
}

// Files never change, so only those are read that one version has and the other lacks.
static tarn_error *compare_files(const table *from, const table *to, changes_options options,
                                 GPtrArray *removed, GPtrArray *added) {
    TRY(check_cost(to, options, bytes_to_compare(from, to) + bytes_to_compare(to, from)));
    g_autoptr(table) before = NULL, after = NULL;
    TRY(open_without_tail(from, &before));
    TRY(open_without_tail(to, &after));
    g_ptr_array_extend_and_steal(removed,
                                 data_files_without(before->content.files, after->content.files));
    g_ptr_array_extend_and_steal(added,
                                 data_files_without(after->content.files, before->content.files));
    return drop_unchanged(before, after, options, removed, added);
}

static tarn_error *find_changes(const table *from, const table *to, changes_options options,
                                GPtrArray *removed, GPtrArray *added, char ***left_out) {
    g_auto(tails) t = {0};
    bool is_same_table = g_strcmp0(table_identity(from), table_identity(to)) == 0;
    if (is_same_table && from->version.number == to->version.number)
        return NULL;
    if (is_same_table && from->version.number != NO_VERSION)
        TRY(find_tails(from, to, &t));
    if (!t.slices || !t.retired)
        return compare_files(from, to, options, removed, added);
    if (options.form == CHANGES_BY_KEY && (!*t.retired || options.leaves_out_retired)) {
        *left_out = *t.retired ? g_strdupv(t.retired) : NULL;
        return list_changes(to, &t, removed, added);
    }
    TRY(look_up_changes(from, &t, options, removed, added));
    return options.is_strict ? NULL : drop_unchanged(from, to, options, removed, added);
}

// Trino takes only files that each hold one partition.
static table *table_of_changes(const table *t, const GPtrArray *files) {
    g_autoptr(schema) columns = t->schema ? schema_copy(t->schema) : NULL;
    for (guint i = 0; columns && i < files->len; i++)
        if (!data_files_at(files, i)->partition)
            columns->partition_count = 0;
    return table_with_files(t, columns, files);
}

tarn_error *changes_open(const table *from, const table *to, changes_options options,
                         changed_rows *out) {
    g_autoptr(table) nothing = table_new(to->lake, to->id);
    from = from ? from : nothing;
    TRY(foreign_check_reading(from));
    TRY(foreign_check_reading(to));
    g_autoptr(GPtrArray) removed = data_files_new(), added = data_files_new();
    g_auto(GStrv) left_out = NULL;
    if (from->version.number > to->version.number)
        TRY(find_changes(to, from, options, added, removed, &left_out));
    else
        TRY(find_changes(from, to, options, removed, added, &left_out));
    out->retired = g_steal_pointer(&left_out);
    out->added = table_of_changes(to, added);
    out->removed = options.form == CHANGES_NEW_ROWS ? NULL : table_of_changes(from, removed);
    return NULL;
}

void changed_rows_clear(changed_rows *c) {
    g_clear_pointer(&c->added, table_free);
    g_clear_pointer(&c->removed, table_free);
    g_clear_pointer(&c->retired, g_strfreev);
}

// The states of the versions after `since` and before `to`, newest first, and the one before those.
static tarn_error *list_states(const table *to, int64_t since, GArray *state_ids, table **before) {
    TRY(table_open_previous(to, before));
    while (*before && (*before)->version.number > since) {
        TRY(job_check(to->lake->job));
        g_autoptr(table) later = g_steal_pointer(before);
        g_array_append_val(state_ids, later->state_id);
        TRY(table_open_previous(later, before));
    }
    return NULL;
}

tarn_error *changes_each_version(const table *to, int64_t since, changes_options options,
                                 changes_visitor visit, void *context) {
    if (to->version.number <= since)
        return NULL;
    g_autoptr(GArray) state_ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(table) before = NULL;
    TRY(list_states(to, since, state_ids, &before));
    for (guint left = state_ids->len + 1; left-- > 0;) {
        g_autoptr(table) between = NULL;
        if (left > 0)
            TRY(table_open_earlier(to, g_array_index(state_ids, int64_t, left - 1), &between));
        const table *t = between ? between : to;
        bool is_whole = options.rereads_rewrites && !t->version.is_in_tail &&
                        g_strcmp0(t->version.mode, write_mode_names[MODE_APPEND]) != 0;
        g_auto(changed_rows) c = {0};
        TRY(changes_open(is_whole ? NULL : before, t, options, &c));
        TRY(visit(context, before, t, &c));
        table_free(before);
        before = g_steal_pointer(&between);
    }
    return NULL;
}

changes_reset changes_find_reset(const table *from, const table *to, const char **column_name) {
    if (g_strcmp0(table_identity(from), table_identity(to)) != 0)
        return RESET_TABLE;
    const schema *then = from->schema, *now = to->schema;
    for (const column *c = now->columns; c < now->columns + now->column_count; c++) {
        int at = schema_find(then, c->name);
        *column_name = c->name;
        if (at >= 0 && then->columns[at].type.kind != c->type.kind)
            return RESET_TYPE;
    }
    const column *in_sql = schema_find_other_sql_type(then, now);
    if (in_sql) {
        *column_name = in_sql->name;
        return RESET_TYPE;
    }
    g_autoptr(schema) old_key = schema_of_key(then), new_key = schema_of_key(now);
    return schema_same_columns(old_key, new_key) ? RESET_NONE : RESET_KEY;
}
