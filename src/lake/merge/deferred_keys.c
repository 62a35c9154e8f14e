#include "lake/merge/deferred_keys.h"

#include "lake/merge/lookup.h"

struct deferred_keys {
    const decisions *all;
    key_state *keys; // By stored row, from deferred_keys_join() on.
    atomic_size_t count;
    row_set *rows;
    GMutex lock; // Guards `*sum`.
    tally *sum;
};

deferred_keys *deferred_keys_new(const decisions *all, int64_t most, int64_t stored_rows) {
    enum {
        MEMORY_SHARES = 8
    };
    size_t room_bytes = job_memory_bytes(all->options->layout->lake->job) / MEMORY_SHARES;
    if ((size_t)most > room_bytes / sizeof(key_state))
        return NULL;
    deferred_keys *d = g_new0(deferred_keys, 1);
    d->all = all;
    d->keys = g_new(key_state, most + 1);
    d->rows = row_set_new(stored_rows);
    g_mutex_init(&d->lock);
    return d;
}

void deferred_keys_free(deferred_keys *d) {
    if (!d)
        return;
    g_mutex_clear(&d->lock);
    g_free(d->rows);
    g_free(d->keys);
    g_free(d);
}

void deferred_keys_add(deferred_keys *d, const key_state *k) {
    d->keys[d->count++] = *k;
    row_set_add(d->rows, k->stored.row);
}

static int compare_rows(const void *a, const void *b) {
    int64_t x = ((const key_state *)a)->stored.row, y = ((const key_state *)b)->stored.row;
    return (x > y) - (x < y);
}

static tarn_error *decide_batch(void *context, const batch *b, int64_t first_row) {
    deferred_keys *d = context;
    const decisions *all = d->all;
    bool is_deferred[BATCH_ROWS];
    for (size_t row = 0; row < b->count; row++)
        is_deferred[row] = row_set_has(d->rows, first_row + (int64_t)row);
    stored_content contents[BATCH_ROWS];
    TRY(lookup_content(all->options->mirror, all->retired_values, b, is_deferred, contents));
    tally sum = {0};
    key_state *k = NULL;
    for (size_t row = 0; row < b->count; row++) {
        if (!is_deferred[row])
            continue;
        k = k ? k + 1
              : bsearch(&(key_state){.stored.row = first_row + (int64_t)row}, d->keys, d->count,
                        sizeof *k, compare_rows);
        g_assert(k->stored.content == CONTENT_NOT_READ); // Else it would be counted twice.
        k->stored.content = contents[row].hash;
        k->handle = contents[row].handle;
        TRY(outcome_record(all, k, &sum));
    }
    g_mutex_lock(&d->lock);
    tally_add(d->sum, &sum);
    g_mutex_unlock(&d->lock);
    return NULL;
}

void deferred_keys_join(deferred_keys *d, tally *sum, row_edits *edits) {
    qsort(d->keys, d->count, sizeof *d->keys, compare_rows);
    d->sum = sum;
    edits->undecided = d->rows;
    edits->decide = decide_batch;
    edits->context = d;
}
