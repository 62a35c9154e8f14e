#include "lake/merge/decide.h"

#include <inttypes.h>

#include "lake/table/file_writer.h"

typedef struct {
    key_entry change; // Without its key.
    tarn_error *error;
} key_fault;

typedef struct {
    decisions *all;
    deferred_keys *deferred; // May be NULL.
    tally sum;
    batch *tombstones;
    file_writer *tombstone_writer;
    GArray *faults; // The earliest, in order.
    // Under REPEATS_WARN: how many rows gave way to a different one, and the key of one of them.
    int64_t replaced_rows;
    char *replaced_key;
} worker;

static bool read_before(const key_entry *a, const key_entry *b) {
    if (a->part != b->part)
        return a->part < b->part;
    return a->origin != b->origin ? a->origin < b->origin : a->place < b->place;
}

// Where a fault at `change` belongs among the earliest, which may be too far back to report.
static guint fault_position(const GArray *faults, const key_entry *change) {
    guint at = faults->len;
    while (at > 0 && read_before(change, &g_array_index(faults, key_fault, at - 1).change))
        at--;
    return at;
}

static void keep_fault(GArray *faults, const key_entry *change, tarn_error *error) {
    key_fault fault = {*change, error};
    g_array_insert_val(faults, fault_position(faults, change), fault);
    g_array_set_size(faults, MIN(faults->len, REPORTED_FAULTS));
}

static tarn_error *describe_clash(const reconcile_options *options, const key_state *k,
                                  const key_entry *change) {
    const schema *s = options->layout->schema;
    g_autofree char *key = key_describe(s, change->key);
    key_entry earlier = {.part = k->part, .origin = k->origin, .place = k->place};
    g_autofree char *other = k->changed ? stage_describe_place(options->changes, &earlier) : NULL;
    if (options->is_reshape)
        return error_hint(
            error_new(TARN_REFUSED, "key %s would repeat; it is also at %s", key, other),
            "choose a primary_key that tells the rows apart, or remove one of them "
            "under the old definition");
    if (s->sequence >= 0) {
        g_autoptr(GString) sequence = g_string_new(NULL);
        value_write_text(sequence, s->columns[s->sequence].type,
                         (value){.int64 = change->sequence});
        const char *stored = k->has == HOLDS_ROW ? "the stored row" : "its stored delete";
        tarn_error *e =
            error_new(TARN_REFUSED, "key %s: a tie with %s: both have %s %s, but differ", key,
                      other ? other : stored, s->columns[s->sequence].name, sequence->str);
        return error_hint(e,
                          "give each change a higher sequence, or set on_tie to keep or replace");
    }
    if (options->mode == MODE_MERGE && !other)
        return error_new(TARN_CURSOR_GAP, "key %s also came in an earlier part of the read", key);
    tarn_error *e = other ? error_new(TARN_REFUSED, "key %s is repeated; it came at %s", key, other)
                          : error_new(TARN_REFUSED, "key %s is already stored", key);
    if (options->mode == MODE_MERGE)
        return error_hint(e, "one of these rows would be lost: mend them at the source, or set a "
                             "primary_key and types in the table's overrides that tell them apart");
    return error_hint(e, "a key may come only once in %s mode; in merge mode its last row wins",
                      write_mode_names[options->mode]);
}

static void refuse_clash(worker *w, const key_state *k, const key_entry *change) {
    const conflict_observer *observer = &w->all->options->conflicts;
    if (observer->note) {
        g_autoptr(tarn_error) clash = describe_clash(w->all->options, k, change);
        int64_t rival = k->changed && k->place != change->place ? k->place : 0;
        observer->note(observer->context, change->place, rival, clash->message);
    }
    if (fault_position(w->faults, change) == REPORTED_FAULTS)
        return;
    g_autofree char *place = stage_describe_place(w->all->options->changes, change);
    keep_fault(w->faults, change,
               error_wrap(describe_clash(w->all->options, k, change), "%s", place));
}

typedef enum {
    CHANGE_APPLIES,
    CHANGE_IGNORED,
    CHANGE_CLASHES
} verdict;

static bool repeats_upsert(const key_state *k, const key_entry *change) {
    return change->kind == ENTRY_UPSERT && k->changed && k->has == HOLDS_ROW && !k->marked;
}

static bool may_merge(const reconcile_options *options, const key_state *k,
                      const key_entry *change) {
    if (!repeats_upsert(k, change))
        return k->changed || !options->adds_only;
    if (options->repeats == REPEATS_MUST_MATCH)
        return change->content == k->latest.content;
    return options->repeats != REPEATS_FAIL;
}

static void count_replaced_row(worker *w, const key_state *k, const key_entry *change) {
    const schema *s = w->all->options->layout->schema;
    if (s->sequence >= 0 || !repeats_upsert(k, change) || change->content == k->latest.content)
        return;
    if (w->replaced_rows++ == 0)
        w->replaced_key = key_describe(s, change->key);
}

static verdict judge(const reconcile_options *options, const key_state *k,
                     const key_entry *change) {
    const schema *s = options->layout->schema;
    if (k->has == HOLDS_NOTHING)
        return CHANGE_APPLIES;
    if (options->is_reshape && k->has == HOLDS_ROW)
        return change->kind == ENTRY_UPSERT ? CHANGE_CLASHES : CHANGE_IGNORED;
    if (s->sequence < 0)
        return options->mode == MODE_MERGE && may_merge(options, k, change) ? CHANGE_APPLIES
                                                                            : CHANGE_CLASHES;
    const key_version *current = k->changed ? &k->latest : &k->stored;
    if (change->sequence != current->sequence)
        return change->sequence > current->sequence ? CHANGE_APPLIES : CHANGE_IGNORED;
    bool repeats = change->kind == ENTRY_DELETE
                       ? k->has == HOLDS_TOMBSTONE
                       : k->has == HOLDS_ROW && change->content == current->content;
    if (repeats || s->on_tie == TIE_KEEP)
        return CHANGE_IGNORED;
    return s->on_tie == TIE_REPLACE ? CHANGE_APPLIES : CHANGE_CLASHES;
}

static void step_key(void *context, void *state, const key_entry *entry) {
    worker *w = context;
    key_state *k = state;
    const reconcile_options *options = w->all->options;
    key_version version = {entry->content, entry->row, entry->sequence};
    if (entry->kind == ENTRY_SEEN) {
        k->seen = true;
        return;
    }
    if (entry->kind == ENTRY_STORED || entry->kind == ENTRY_TOMBSTONE) {
        k->stored = version;
        k->handle = entry->place;
        k->had = entry->kind == ENTRY_STORED ? HOLDS_ROW : HOLDS_TOMBSTONE;
        k->has = options->replaces ? HOLDS_NOTHING : k->had;
        return;
    }
    verdict v = judge(options, k, entry);
    if (v == CHANGE_CLASHES)
        refuse_clash(w, k, entry);
    if (v != CHANGE_APPLIES) {
        if (entry->kind == ENTRY_UPSERT)
            outcome_drop_staged(w->all, &version, &w->sum);
        return;
    }
    if (options->repeats == REPEATS_WARN)
        count_replaced_row(w, k, entry);
    k->marked = entry->kind == ENTRY_DELETE && options->mirror && options->mirror->marks_deletes;
    if (k->marked)
        return;
    if (k->changed && k->has == HOLDS_ROW)
        outcome_drop_staged(w->all, &k->latest, &w->sum);
    holding after_delete = options->layout->schema->sequence < 0 ? HOLDS_NOTHING : HOLDS_TOMBSTONE;
    k->has = entry->kind == ENTRY_UPSERT ? HOLDS_ROW : after_delete;
    k->changed = true;
    k->latest = version;
    k->part = entry->part;
    k->origin = entry->origin;
    k->place = entry->place;
}

static tarn_error *flush_tombstones(worker *w) {
    if (!w->tombstones)
        return NULL;
    return file_writer_put(w->tombstone_writer, g_steal_pointer(&w->tombstones));
}

static tarn_error *add_tombstone(worker *w, key_bytes key, int64_t sequence) {
    enum {
        BATCH_BYTES = 4 << 20
    };
    if (!w->tombstones)
        w->tombstones = batch_new(w->all->tombstone_layout.schema, BATCH_ROWS);
    batch *b = w->tombstones;
    size_t row = b->count++;
    batch_set(b, TOMBSTONE_KEY, row, (value){.bytes = {(const char *)key.data, key.size}});
    batch_set(b, TOMBSTONE_SEQUENCE, row, (value){.int64 = sequence});
    w->sum.tombstones_changed++;
    bool full = b->count == b->capacity || arena_size(b->memory) >= BATCH_BYTES;
    return full ? flush_tombstones(w) : NULL;
}

static tarn_error *finish_key(void *context, const void *state, key_bytes key) {
    worker *w = context;
    const key_state *k = state;
    if (w->deferred && outcome_needs_content(w->all, k)) {
        deferred_keys_add(w->deferred, k);
        return NULL;
    }
    TRY(outcome_record(w->all, k, &w->sum));
    return outcome_needs_tombstone(w->all, k) ? add_tombstone(w, key, k->latest.sequence) : NULL;
}

static void key_fault_clear(void *fault) {
    error_free(((key_fault *)fault)->error);
}

static void worker_clear(void *self) {
    worker *w = self;
    batch_free(w->tombstones);
    file_writer_free(w->tombstone_writer);
    g_array_unref(w->faults);
    g_free(w->replaced_key);
}

static GArray *workers_new(decisions *all, deferred_keys *deferred) {
    GArray *workers = g_array_new(FALSE, FALSE, sizeof(worker));
    g_array_set_clear_func(workers, worker_clear);
    for (int i = 0; i < job_threads(all->options->layout->lake->job); i++) {
        worker w = {.all = all,
                    .deferred = deferred,
                    .faults = g_array_new(FALSE, FALSE, sizeof(key_fault))};
        g_array_set_clear_func(w.faults, key_fault_clear);
        w.tombstone_writer = file_writer_new(&all->tombstone_layout, false);
        g_array_append_val(workers, w);
    }
    return workers;
}

// Adds up all workers' findings in the first, and gives their new tombstones or their faults.
static tarn_error *gather_workers(GArray *workers, GPtrArray *tombstones) {
    worker *total = &g_array_index(workers, worker, 0);
    for (guint i = 0; i < workers->len; i++) {
        worker *w = &g_array_index(workers, worker, i);
        TRY(flush_tombstones(w));
        TRY(file_writer_finish(w->tombstone_writer, tombstones));
        if (w == total)
            continue;
        tally_add(&total->sum, &w->sum);
        for (guint k = 0; k < w->faults->len; k++) {
            key_fault *f = &g_array_index(w->faults, key_fault, k);
            keep_fault(total->faults, &f->change, g_steal_pointer(&f->error));
        }
    }
    tarn_error *faults = NULL;
    for (guint k = 0; k < total->faults->len; k++)
        error_add(&faults, g_steal_pointer(&g_array_index(total->faults, key_fault, k).error));
    return faults;
}

static void warn_of_replaced_rows(job *j, const GArray *workers) {
    int64_t count = 0;
    const char *key = NULL;
    for (guint i = 0; i < workers->len; i++) {
        const worker *w = &g_array_index(workers, worker, i);
        count += w->replaced_rows;
        key = key ? key : w->replaced_key;
    }
    if (count)
        job_warn(j,
                 "different rows have one key, such as %s, and only the last that was read is "
                 "kept (%" PRId64 " left out)",
                 key, count);
}

tarn_error *decide_keys(decisions *all, const key_buckets *found, const key_buckets *changes,
                        deferred_keys *deferred, GPtrArray *new_tombstones, tally *out) {
    g_autoptr(GArray) workers = workers_new(all, deferred);
    key_reducer reducer = {.state_size = sizeof(key_state),
                           .step = step_key,
                           .finish = finish_key,
                           .workers = workers->data,
                           .worker_size = sizeof(worker)};
    TRY(key_buckets_reduce(found, changes, &reducer));
    TRY(gather_workers(workers, new_tombstones));
    warn_of_replaced_rows(all->options->layout->lake->job, workers);
    *out = g_array_index(workers, worker, 0).sum;
    return NULL;
}
