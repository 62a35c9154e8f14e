#include "lake/erase/row_search.h"

#include "base/text.h"
#include "lake/merge/rewrite.h"
#include "lake/read/version_reader.h"
#include "lake/table/segment.h"
#include "lake/tail/apply.h"
#include "lake/tail/slice.h"

static bool reads_erased(const void *people, const column *c) {
    return erased_reads(people, c->name);
}

static bool flag_erased(const void *people, const batch *b, bool *flags) {
    return erased_flag(people, b, flags);
}

row_search row_search_of_erased(const erased *people) {
    return (row_search){.reads = reads_erased, .flag = flag_erased, .test = people};
}

void row_search_clear(row_search *s) {
    g_clear_pointer(&s->searched, g_hash_table_unref);
}

// NULL if there are none.
static schema *telling_columns(const row_search *s, const schema *all) {
    g_autofree size_t *indexes = g_new(size_t, all->column_count);
    size_t count = 0;
    for (size_t i = 0; s->reads && i < all->column_count; i++)
        if (s->reads(s->test, &all->columns[i]))
            indexes[count++] = i;
    return count ? schema_project(all, indexes, count) : NULL;
}

// The search of one list of files.
typedef struct {
    row_search *search;
    const file_layout *layout;
    const GPtrArray *files;
    file_role role;
    const schema *telling;
    row_set *rows; // Gets those that are found. May be NULL.
    bool has_any;
    GMutex lock; // Of `has_any`, and of the search's observer and memory.
} listing;

typedef struct {
    listing *list;
    int64_t next_row, found;
    bool is_observed;
} scan;

static batch *decode_tombstones(const schema *dataset, const batch *tombstones) {
    g_autoptr(schema) key = schema_of_key(dataset);
    batch *keys = batch_new(key, MAX(tombstones->count, 1));
    const bytes_cell *cells = tombstones->columns[TOMBSTONE_KEY].cells;
    for (; keys->count < tombstones->count; keys->count++)
        key_decode(key_of_cell(&cells[keys->count]), keys, keys->count);
    return keys;
}

static tarn_error *scan_batch(void *context, batch *taken) {
    scan *sc = context;
    listing *list = sc->list;
    const row_search *s = list->search;
    g_autoptr(batch) b = taken;
    g_autoptr(batch) keys =
        list->role == FILE_OF_TOMBSTONES ? decode_tombstones(list->layout->schema, b) : NULL;
    bool flags[BATCH_ROWS] = {0};
    int64_t first = sc->next_row;
    sc->next_row += (int64_t)b->count;
    if (!s->flag(s->test, keys ?: b, flags))
        return NULL;
    for (size_t row = 0; row < b->count; row++) {
        sc->found += flags[row];
        if (flags[row] && list->rows)
            row_set_add(list->rows, first + (int64_t)row);
    }
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&list->lock);
    if (sc->is_observed)
        s->see(s->observer, keys ?: b, flags);
    return NULL;
}

static tarn_error *scan_file(scan *sc, data_file *f) {
    const file_layout *layout = sc->list->layout;
    g_autoptr(GPtrArray) one = data_files_of_one(f);
    if (sc->list->role == FILE_OF_TAIL)
        return tail_slice_read(layout, (tail_slice){one, -1, INT64_MAX}, false, scan_batch, sc);
    file_layout tombstones = file_layout_of_tombstones(layout->lake, layout->dataset_id);
    if (sc->list->role == FILE_OF_TOMBSTONES)
        return data_files_read(&tombstones, one, NULL, scan_batch, sc);
    parquet_scan how = {.wanted = sc->is_observed ? NULL : sc->list->telling};
    return data_files_read(layout, one, &how, scan_batch, sc);
}

// False if the file has not been searched.
static bool recall(listing *list, const data_file *f, bool *has_any) {
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&list->lock);
    void *known = NULL;
    bool is_known =
        f->name && g_hash_table_lookup_extended(list->search->searched, f->name, NULL, &known);
    *has_any = known != NULL;
    list->has_any |= *has_any;
    return is_known;
}

static tarn_error *search_file(void *context, size_t index) {
    listing *list = context;
    data_file *f = data_files_at(list->files, index);
    bool has_any = false, is_known = recall(list, f, &has_any);
    if (is_known && !(has_any && list->rows))
        return NULL;
    TRY(job_check(list->layout->lake->job));
    int64_t first = 0;
    for (size_t i = 0; list->rows && i < index; i++)
        first += data_files_at(list->files, i)->rows;
    scan sc = {list, .next_row = first};
    TRY(scan_file(&sc, f));
    if (sc.found && !is_known && list->search->see)
        TRY(scan_file(&(scan){list, .next_row = first, .is_observed = true}, f));
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&list->lock);
    list->has_any |= sc.found > 0;
    if (f->name)
        g_hash_table_insert(list->search->searched, g_strdup(f->name),
                            sc.found ? list->search : NULL);
    return NULL;
}

static tarn_error *search_files(listing list, bool *has_any) {
    row_search *s = list.search;
    g_autoptr(schema) telling = telling_columns(s, list.layout->schema);
    if (!telling)
        return NULL;
    if (!s->searched)
        s->searched = text_set_new();
    list.telling = telling;
    g_mutex_init(&list.lock);
    tarn_error *e = job_parallel(list.layout->lake->job, list.files->len, search_file, &list);
    g_mutex_clear(&list.lock);
    *has_any |= list.has_any;
    return e;
}

tarn_error *row_search_content(row_search *s, const file_layout *layout, const content *c,
                               bool *out) {
    *out = false;
    TRY(search_files((listing){s, layout, c->files, .role = FILE_OF_ROWS}, out));
    TRY(search_files((listing){s, layout, c->tail.files, .role = FILE_OF_TAIL}, out));
    return search_files((listing){s, layout, c->tombstones, .role = FILE_OF_TOMBSTONES}, out);
}

static tarn_error *find_rows(listing list, row_set **out) {
    bool has_any = false;
    list.rows = *out = row_set_new(data_files_rows(list.files));
    return search_files(list, &has_any);
}

tarn_error *row_search_remove(row_search *s, const file_layout *layout, content *c,
                              int64_t *removed) {
    bool has_any = false;
    *removed = 0;
    TRY(row_search_content(s, layout, c, &has_any));
    if (!has_any)
        return NULL;
    TRY(tail_apply(layout, c));
    // The rewrite hashes rows by the schema's rule, which a digest of format 1 may not follow.
    bool has_read = false;
    TRY(content_rehash(c, layout, &has_read));
    g_autofree row_set *rows = NULL, *tombstones = NULL;
    TRY(find_rows((listing){s, layout, c->files, .role = FILE_OF_ROWS}, &rows));
    TRY(find_rows((listing){s, layout, c->tombstones, .role = FILE_OF_TOMBSTONES}, &tombstones));
    *removed = row_set_count(rows, 0, data_files_rows(c->files));
    row_edits edits = {.dropped = rows, .digest = &c->digest, .subtract_dropped_from_digest = true};
    TRY(rewrite_rows(layout, &edits, c->files));
    file_layout of_tombstones = file_layout_of_tombstones(layout->lake, layout->dataset_id);
    return rewrite_rows(&of_tombstones, &(row_edits){.dropped = tombstones}, c->tombstones);
}

typedef struct {
    const row_search *search;
    int64_t *count;
} counting;

static tarn_error *count_batch(void *context, batch *taken) {
    const counting *c = context;
    g_autoptr(batch) b = taken;
    bool flags[BATCH_ROWS] = {0};
    c->search->flag(c->search->test, b, flags);
    for (size_t row = 0; row < b->count; row++)
        *c->count += flags[row];
    return NULL;
}

tarn_error *row_search_count(const row_search *s, const table *t, int64_t *out) {
    *out = 0;
    g_autoptr(schema) telling = telling_columns(s, table_schema(t));
    return telling ? table_read(t, telling, 0, -1, count_batch, &(counting){s, out}) : NULL;
}
