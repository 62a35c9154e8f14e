#include "lake/merge/rewrite.h"

#include "lake/table/file_writer.h"
#include "model/batch/row_hash.h"

enum {
    HELD_MEMORY_SHARES = 16
};

// Batches that wait until it is known whether their file is written.
typedef GQueue held_batches;

static void held_batches_clear(held_batches *held) {
    g_queue_clear_full(held, (GDestroyNotify)batch_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(held_batches, held_batches_clear)

// Files that are to be replaced together. Without `rewrites`, they stay.
typedef struct {
    GPtrArray *files;
    bool rewrites;
    const row_edits *edits; // May be NULL.
    // Numbers in the row sets of `edits`. All rows before `decided_end` are decided.
    int64_t next_row, end_row, decided_end;
    uint128 digest_change;
    file_writer *writer;
} file_group;

typedef struct {
    const file_layout *layout;
    parquet_scan order;
    GPtrArray *groups;
} rewrite;

static void file_group_free(void *group) {
    file_group *g = group;
    file_writer_free(g->writer);
    g_ptr_array_unref(g->files);
    g_free(g);
}

static GPtrArray *file_groups_new(void) {
    return g_ptr_array_new_with_free_func(file_group_free);
}

static file_group *file_groups_add(GPtrArray *groups, data_file *first) {
    file_group *g = g_new0(file_group, 1);
    g->files = data_files_of_one(first);
    g_ptr_array_add(groups, g);
    return g;
}

static void file_group_join(file_group *g, data_file *f) {
    g_ptr_array_add(g->files, data_file_ref(f));
    g->rewrites = true;
}

static int64_t count_edits(const row_edits *edits, int64_t first, int64_t count) {
    return row_set_count(edits->dropped, first, count) +
           (edits->mirror ? row_set_count(edits->marked, first, count) : 0) +
           (edits->retired_values ? row_set_count(edits->inheriting, first, count) : 0);
}

static tarn_error *edit_batch(file_group *g, batch *b) {
    const row_edits *edits = g->edits;
    bool hashes = edits->mirror || edits->subtract_dropped_from_digest;
    g_autoptr(row_hasher) hasher = hashes ? row_hasher_new(b->schema) : NULL;
    bool kept[BATCH_ROWS] = {0};
    for (size_t row = 0; row < b->count; row++) {
        int64_t number = g->next_row + (int64_t)row;
        kept[row] = !row_set_has(edits->dropped, number);
        if (kept[row] ? !edits->mirror || count_edits(edits, number, 1) == 0
                      : !edits->subtract_dropped_from_digest)
            continue;
        g->digest_change -= row_hasher_row(hasher, b, row);
        if (!kept[row])
            continue;
        if (row_set_has(edits->marked, number))
            mirror_mark_row(edits->mirror, b, row);
        if (edits->retired_values && row_set_has(edits->inheriting, number))
            TRY(retired_values_fill(edits->retired_values, number, b, row));
        g->digest_change += row_hasher_row(hasher, b, row);
    }
    if (edits->see_dropped)
        TRY(edits->see_dropped(edits->context, b, kept));
    batch_keep(b, kept);
    return NULL;
}

// Whether one of the rows from `decided_end` up to `end` is undecided.
static bool has_undecided(const file_group *g, int64_t end) {
    return g->edits && g->edits->undecided && end > g->decided_end &&
           row_set_count(g->edits->undecided, g->decided_end, end - g->decided_end) > 0;
}

// Reads the batch that starts at the row `first`, and has its rows decided unless they are.
static tarn_error *read_batch(file_group *g, parquet_reader *reader, int64_t first, batch **out) {
    TRY(parquet_reader_next(reader, out));
    int64_t end = first + (*out ? (int64_t)(*out)->count : 0);
    if (*out ? end > g->end_row : end != g->end_row)
        return error_hint(error_new(TARN_FAILED, "a data file does not hold the rows it should"),
                          "run tarn verify to find it");
    if (has_undecided(g, end))
        TRY(g->edits->decide(g->edits->context, *out, first));
    g->decided_end = MAX(g->decided_end, end);
    return NULL;
}

// Reads up to the first edit, if there is one, and sets `rewrites`. `held` gets all the batches so
// far, or none if they took too much memory.
static tarn_error *seek_edit(const rewrite *r, file_group *g, parquet_reader *reader,
                             held_batches *held) {
    const job *j = r->layout->lake->job;
    size_t bytes = 0, most_bytes = job_memory_bytes(j) / HELD_MEMORY_SHARES / job_threads(j);
    int64_t undecided = row_set_count(g->edits->undecided, g->next_row, g->end_row - g->next_row);
    while (!g->rewrites && undecided > 0) {
        g_autoptr(batch) b = NULL;
        int64_t first = g->decided_end;
        TRY(read_batch(g, reader, first, &b));
        undecided -= row_set_count(g->edits->undecided, first, (int64_t)b->count);
        g->rewrites = count_edits(g->edits, first, (int64_t)b->count) > 0;
        bytes += g->rewrites ? 0 : batch_size_bytes(b);
        if (bytes <= most_bytes)
            g_queue_push_tail(held, g_steal_pointer(&b));
        else
            held_batches_clear(held);
    }
    return NULL;
}

// Writes the batches of `held`, and then the reader's.
static tarn_error *copy_rows(file_group *g, held_batches *held, parquet_reader *reader) {
    for (;;) {
        g_autoptr(batch) b = g_queue_pop_head(held);
        if (!b)
            TRY(read_batch(g, reader, g->next_row, &b));
        if (!b)
            return NULL;
        int64_t count = (int64_t)b->count;
        if (g->edits && count_edits(g->edits, g->next_row, count) > 0)
            TRY(edit_batch(g, b));
        g->next_row += count;
        TRY(file_writer_put(g->writer, g_steal_pointer(&b)));
    }
}

static tarn_error *rewrite_group(void *context, size_t index) {
    const rewrite *r = context;
    file_group *g = r->groups->pdata[index];
    g->decided_end = g->next_row;
    g->end_row = g->next_row + data_files_rows(g->files);
    g_auto(held_batches) held = G_QUEUE_INIT;
    g_autoptr(parquet_reader) reader = NULL;
    if (!g->rewrites && has_undecided(g, g->end_row)) {
        TRY(data_files_open(r->layout, g->files, &r->order, &reader));
        TRY(seek_edit(r, g, reader, &held));
    }
    if (!g->rewrites)
        return NULL;
    if (held.length == 0) {
        g_clear_pointer(&reader, parquet_reader_free);
        TRY(data_files_open(r->layout, g->files, &r->order, &reader));
    }
    // Staged files have no partition yet, and get one only by being sorted.
    bool by_partition = r->order.order_count > 0 || data_files_at(g->files, 0)->partition;
    g->writer = file_writer_new(r->layout, by_partition);
    TRY(copy_rows(g, &held, reader));
    g_clear_pointer(&reader, parquet_reader_free);
    g_ptr_array_set_size(g->files, 0);
    TRY(file_writer_finish(g->writer, g->files));
    g_clear_pointer(&g->writer, file_writer_free);
    return NULL;
}

static tarn_error *rewrite_all(rewrite *r, GPtrArray *files) {
    if (r->order.order_count > 0) { // A sort may need all the memory there is.
        for (guint i = 0; i < r->groups->len; i++)
            TRY(rewrite_group(r, i));
    } else {
        TRY(job_parallel(r->layout->lake->job, r->groups->len, rewrite_group, r));
    }
    g_ptr_array_set_size(files, 0);
    for (guint i = 0; i < r->groups->len; i++)
        data_files_extend(files, ((file_group *)r->groups->pdata[i])->files);
    return NULL;
}

tarn_error *rewrite_rows(const file_layout *layout, const row_edits *edits, GPtrArray *files) {
    g_autoptr(GPtrArray) groups = file_groups_new();
    int64_t first = 0;
    for (guint i = 0; i < files->len; i++) {
        data_file *f = data_files_at(files, i);
        if (edits->subtract_dropped_from_digest || edits->see_dropped ||
            row_set_count(edits->dropped, first, f->rows) < f->rows) {
            file_group *g = file_groups_add(groups, f);
            g->rewrites = count_edits(edits, first, f->rows) > 0;
            g->edits = edits;
            g->next_row = first;
        }
        first += f->rows;
    }
    TRY(rewrite_all(&(rewrite){.layout = layout, .groups = groups}, files));
    for (guint i = 0; edits->digest && i < groups->len; i++)
        *edits->digest += ((file_group *)groups->pdata[i])->digest_change;
    return NULL;
}

tarn_error *rewrite_by_partition(const file_layout *layout, GPtrArray *files) {
    const schema *s = layout->schema;
    if (s->partition_count == 0 || files->len == 0)
        return NULL;
    g_autoptr(GPtrArray) groups = file_groups_new();
    file_group *all = file_groups_add(groups, data_files_at(files, 0));
    all->rewrites = true;
    for (guint i = 1; i < files->len; i++)
        file_group_join(all, data_files_at(files, i));
    parquet_scan order = {.order_by = s->partition, .order_count = s->partition_count};
    return rewrite_all(&(rewrite){.layout = layout, .order = order, .groups = groups}, files);
}

// The list as one list for each partition, in the order in which they first appear.
static GPtrArray *split_by_partition(const GPtrArray *files) {
    GPtrArray *partitions = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < files->len; i++) {
        data_file *f = data_files_at(files, i);
        g_autoptr(GString) values = g_string_new(NULL);
        if (f->partition)
            json_write_canonical(values, f->partition);
        GPtrArray *partition = g_hash_table_lookup(by_values, values->str);
        if (!partition) {
            partition = data_files_new();
            g_ptr_array_add(partitions, partition);
            g_hash_table_insert(by_values, g_strdup(values->str), partition);
        }
        g_ptr_array_add(partition, data_file_ref(f));
    }
    return partitions;
}

static bool joins_previous(const file_layout *layout, const GPtrArray *files, size_t index) {
    return index > 0 && data_file_is_small(layout, data_files_at(files, index - 1)) &&
           data_file_is_small(layout, data_files_at(files, index));
}

tarn_error *rewrite_small(const file_layout *layout, size_t least, GPtrArray *files) {
    g_autoptr(GPtrArray) partitions = split_by_partition(files);
    g_autoptr(GPtrArray) groups = file_groups_new();
    for (guint p = 0; p < partitions->len; p++) {
        const GPtrArray *partition = partitions->pdata[p];
        size_t joinable = 1;
        for (guint i = 0; i < partition->len; i++)
            joinable += joins_previous(layout, partition, i);
        for (guint i = 0; i < partition->len; i++) {
            if (joinable >= least && joins_previous(layout, partition, i))
                file_group_join(groups->pdata[groups->len - 1], data_files_at(partition, i));
            else
                file_groups_add(groups, data_files_at(partition, i));
        }
    }
    if (groups->len == files->len)
        return NULL;
    return rewrite_all(&(rewrite){.layout = layout, .groups = groups}, files);
}

// Files whose range is not known come first.
static int compare_lows(const void *a, const void *b) {
    const data_file *x = *(data_file *const *)a, *y = *(data_file *const *)b;
    if (!x->low || !y->low)
        return !y->low - !x->low;
    return key_compare(key_from_bytes(x->low), key_from_bytes(y->low));
}

static void group_overlapping(const file_layout *layout, GPtrArray *partition, GPtrArray *groups) {
    g_ptr_array_sort(partition, compare_lows);
    file_group *g = NULL;
    GBytes *high = NULL; // Of the group. NULL if it may hold any key.
    for (guint i = 0; i < partition->len; i++) {
        data_file *f = data_files_at(partition, i);
        // The bounds are truncated keys, so two ranges that only touch need not overlap.
        bool overlaps = g && (!high || g_bytes_compare(f->low, high) < 0);
        if (overlaps || joins_previous(layout, partition, i)) {
            file_group_join(g, f);
            if (high && g_bytes_compare(f->high, high) > 0)
                high = f->high;
        } else {
            g = file_groups_add(groups, f);
            g->rewrites = !f->sorted;
            high = f->high;
        }
    }
}

tarn_error *rewrite_sorted(const file_layout *layout, GPtrArray *files) {
    g_autoptr(GPtrArray) partitions = split_by_partition(files);
    g_autoptr(GPtrArray) groups = file_groups_new();
    for (guint p = 0; p < partitions->len; p++)
        group_overlapping(layout, partitions->pdata[p], groups);
    parquet_scan order = {.order_by = layout->schema->key,
                          .order_count = layout->schema->key_count};
    return rewrite_all(&(rewrite){.layout = layout, .order = order, .groups = groups}, files);
}
