#include "lake/merge/missing_rows.h"

#include "lake/keys/row_set.h"
#include "lake/merge/lookup.h"

typedef struct {
    int64_t row;
    bool is_missing;
} key_state;

typedef struct {
    row_set *rows;
    int64_t next_row;
    batch_handler handler;
    void *context;
} search;

static void step_key(G_GNUC_UNUSED void *worker, void *state, const key_entry *entry) {
    *(key_state *)state =
        (key_state){entry->row, entry->kind == ENTRY_STORED && entry->sequence != MARKED_SEQUENCE};
}

static tarn_error *finish_key(void *worker, const void *state, G_GNUC_UNUSED key_bytes key) {
    const key_state *k = state;
    if (k->is_missing)
        row_set_add(((search *)worker)->rows, k->row);
    return NULL;
}

static tarn_error *pass_missing(void *context, batch *taken) {
    search *s = context;
    g_autoptr(batch) b = taken;
    bool is_missing[BATCH_ROWS];
    for (size_t row = 0; row < b->count; row++)
        is_missing[row] = row_set_has(s->rows, s->next_row++);
    batch_keep(b, is_missing);
    return b->count ? s->handler(s->context, g_steal_pointer(&b)) : NULL;
}

tarn_error *missing_rows_read(const file_layout *layout, const GPtrArray *files,
                              const key_buckets *changes, const mirror_options *mirror,
                              const schema *wanted, batch_handler handler, void *context) {
    g_autoptr(key_buckets) stored = key_buckets_new(layout->lake->job, true);
    TRY(lookup_keys(&(lookup){.needs_content = true, .kind = ENTRY_STORED, .mirror = mirror},
                    layout, files, stored));
    g_autofree row_set *rows = row_set_new(data_files_rows(files));
    search s = {.rows = rows, .handler = handler, .context = context};
    // All workers share the one set.
    key_reducer reducer = {
        .state_size = sizeof(key_state), .step = step_key, .finish = finish_key, .workers = &s};
    TRY(key_buckets_reduce(stored, changes, &reducer));
    return data_files_read(layout, files, &(parquet_scan){.wanted = wanted}, pass_missing, &s);
}
