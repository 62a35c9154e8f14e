#include "lake/tail/by_key.h"

#include "lake/merge/lookup.h"

// A wanted key's entry comes first. Those of a tail's changes then have these kinds.
#define SETTLING_CHANGE ENTRY_STORED // An upsert or a delete.
#define MARKING_CHANGE ENTRY_TOMBSTONE

typedef struct {
    bool is_wanted, is_settled;
} key_state;

typedef struct {
    row_set *rows; // Shared by all workers.
    bool wants_all, has_retired;
    key_buckets_part *unsettled;
} matcher;

static void match_entry(void *worker, void *state, const key_entry *entry) {
    const matcher *m = worker;
    key_state *k = state;
    k->is_wanted |= m->wants_all || entry->kind == ENTRY_UPSERT;
    if (k->is_wanted && entry->kind != ENTRY_UPSERT)
        row_set_add(m->rows, entry->row);
    k->is_settled |= entry->kind == SETTLING_CHANGE && !m->has_retired;
}

tarn_error *by_key_find(const file_layout *layout, const GPtrArray *files, const key_buckets *keys,
                        row_set **out) {
    *out = row_set_new(data_files_rows(files));
    if (key_buckets_count(keys) == 0)
        return NULL;
    g_autoptr(key_buckets) found = key_buckets_new(layout->lake->job, true);
    TRY(lookup_keys(&(lookup){.changes = keys, .kind = ENTRY_STORED}, layout, files, found));
    key_reducer reducer = {
        .state_size = sizeof(key_state), .step = match_entry, .workers = &(matcher){.rows = *out}};
    return key_buckets_reduce(keys, found, &reducer);
}

// Goes through rows beside a set of them.
typedef struct {
    const row_set *rows;
    int64_t next_row;
    replay *replay;
} picking;

static void pick(picking *p, const batch *b, bool *flags) {
    for (size_t row = 0; row < b->count; row++)
        flags[row] = row_set_has(p->rows, p->next_row++);
}

static tarn_error *pick_stored(void *context, batch *taken) {
    g_autoptr(batch) b = taken;
    bool flags[BATCH_ROWS];
    pick(context, b, flags);
    return replay_add_stored(((picking *)context)->replay, b, flags);
}

static tarn_error *pick_changes(void *context, batch *b) {
    bool flags[BATCH_ROWS];
    pick(context, b, flags);
    batch_keep(b, flags);
    return replay_put_changes(((picking *)context)->replay, b);
}

typedef struct {
    const file_layout *layout;
    const GPtrArray *files;
    picking *pickings; // One for each file.
} base_read;

static tarn_error *read_base_file(void *context, size_t index) {
    const base_read *read = context;
    picking *p = &read->pickings[index];
    data_file *f = data_files_at(read->files, index);
    if (row_set_count(p->rows, p->next_row, f->rows) == 0)
        return NULL;
    g_autoptr(GPtrArray) file = data_files_of_one(f);
    return data_files_read(read->layout, file, NULL, pick_stored, p);
}

static tarn_error *gather_base(const file_layout *layout, const GPtrArray *files,
                               const key_buckets *keys, replay *r) {
    g_autofree row_set *rows = NULL;
    TRY(by_key_find(layout, files, keys, &rows));
    g_autofree picking *pickings = g_new(picking, files->len);
    int64_t first = 0;
    for (guint i = 0; i < files->len; first += data_files_at(files, i++)->rows)
        pickings[i] = (picking){rows, first, r};
    return job_parallel(layout->lake->job, files->len, read_base_file,
                        &(base_read){layout, files, pickings});
}

typedef struct {
    key_buckets_part *part;
    int64_t next_row;
} listing;

static tarn_error *list_changes(void *context, batch *taken) {
    listing *l = context;
    g_autoptr(batch) b = taken;
    g_autoptr(GByteArray) buffer = g_byte_array_new();
    for (size_t row = 0; row < b->count; row++) {
        entry_kind kind = tail_operation_of(b, row) == TAIL_MARK ? MARKING_CHANGE : SETTLING_CHANGE;
        TRY(key_buckets_part_add(
            l->part, &(key_entry){kind, key_of_row(b, row, buffer), .row = l->next_row++}));
    }
    return NULL;
}

static tarn_error *note_unsettled(void *worker, const void *state, key_bytes key) {
    const key_state *k = state;
    if (!k->is_wanted || k->is_settled)
        return NULL;
    return key_buckets_part_add(((matcher *)worker)->unsettled,
                                &(key_entry){.kind = ENTRY_UPSERT, .key = key});
}

// Finds the tail's changes to the keys, and the keys that those do not settle.
static tarn_error *match_tail(const file_layout *layout, const stored_tail *t,
                              const key_buckets *keys, row_set **rows, key_buckets *unsettled) {
    job *j = layout->lake->job;
    g_autoptr(key_buckets) changes = key_buckets_new(j, false);
    listing l = {.part = key_buckets_add_part(changes)};
    TRY(tail_slice_read(layout, tail_slice_of_all(t), true, list_changes, &l));
    TRY(key_buckets_part_close(l.part));
    *rows = row_set_new(l.next_row);
    g_autofree matcher *workers = g_new(matcher, job_threads(j));
    for (int i = 0; i < job_threads(j); i++)
        workers[i] = (matcher){*rows, !keys, *t->retired != NULL, key_buckets_add_part(unsettled)};
    key_reducer reducer = {sizeof(key_state), match_entry, note_unsettled, workers,
                           sizeof(matcher)};
    TRY(key_buckets_reduce(keys ? keys : changes, keys ? changes : NULL, &reducer));
    for (int i = 0; i < job_threads(j); i++)
        TRY(key_buckets_part_close(workers[i].unsettled));
    return NULL;
}

tarn_error *by_key_gather(const file_layout *layout, const content *c, const key_buckets *keys,
                          replay *r) {
    tail_slice all = tail_slice_of_all(&c->tail);
    if (!keys && !tail_reads_base(&c->tail))
        return tail_slice_read(layout, all, false, replay_put_changes, r);
    g_autoptr(key_buckets) unsettled = key_buckets_new(layout->lake->job, false);
    g_autofree row_set *rows = NULL;
    TRY(match_tail(layout, &c->tail, keys, &rows, unsettled));
    TRY(tail_slice_read(layout, all, false, pick_changes, &(picking){rows, 0, r}));
    return gather_base(layout, c->files, unsettled, r);
}
