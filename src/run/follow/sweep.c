#include "run/follow/sweep.h"

#include "base/clock.h"
#include "base/text.h"
#include "lake/keys/key_buckets.h"
#include "model/batch/relay_sink.h"
#include "run/source/mirror_sink.h"
#include "run/source/table_commit.h"

enum {
    SHARES_OF_MEMORY = 8 // Corrections may take one.
};

struct sweep {
    size_t most_bytes;
    change_kind finds; // What the query in hand gives.
    GMutex lock;       // Of all below.
    // Hashes of keys. If another key has the same, that is left for the next sweep.
    GHashTable *changed;
    GByteArray *key_buffer;
    GPtrArray *corrections; // Of batch, in the table's input schema.
    size_t size_bytes;
};

sweep *sweep_new(void) {
    sweep *w = g_new0(sweep, 1);
    g_mutex_init(&w->lock);
    w->changed = g_hash_table_new(NULL, NULL);
    w->key_buffer = g_byte_array_new();
    w->corrections = g_ptr_array_new_with_free_func((GDestroyNotify)batch_free);
    return w;
}

void sweep_free(sweep *w) {
    if (!w)
        return;
    g_hash_table_unref(w->changed);
    g_byte_array_unref(w->key_buffer);
    g_ptr_array_unref(w->corrections);
    g_mutex_clear(&w->lock);
    g_free(w);
}

static void *hash_key(sweep *w, const batch *b, size_t row) {
    return GSIZE_TO_POINTER(key_hash(key_of_row(b, row, w->key_buffer)));
}

tarn_error *sweep_note_changes(void *self, batch **b) {
    sweep *w = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&w->lock);
    for (size_t row = 0; row < (*b)->count; row++)
        g_hash_table_add(w->changed, hash_key(w, *b, row));
    return NULL;
}

static void drop_changed_keys(sweep *w, batch *b) {
    bool stays[BATCH_ROWS];
    for (size_t row = 0; row < b->count; row++)
        stays[row] = !g_hash_table_contains(w->changed, hash_key(w, b, row));
    batch_keep(b, stays);
}

static tarn_error *keep_corrections(void *self, batch **passing) {
    sweep *w = self;
    batch *b = *passing;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&w->lock);
    drop_changed_keys(w, b);
    if (b->count == 0)
        return NULL;
    for (size_t row = 0; row < b->count; row++)
        b->changes[row] = w->finds;
    w->size_bytes += batch_size_bytes(b);
    g_ptr_array_add(w->corrections, g_steal_pointer(passing));
    if (w->size_bytes > w->most_bytes)
        return error_new(TARN_CURSOR_GAP, "a sweep has found many rows that differ");
    return NULL;
}

static char *list_columns(const schema *s, bool only_key) {
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < s->column_count; i++) {
        if (only_key && !schema_in_key(s, i))
            continue;
        g_string_append(list, list->len ? ", " : "");
        text_append_quoted(list, '"', s->columns[i].name);
    }
    return g_string_free(list, FALSE);
}

static char *differences_sql(const schema *input, change_kind finds) {
    g_autofree char *key = list_columns(input, true), *all = list_columns(input, false);
    if (finds == CHANGE_DELETE)
        return g_strdup_printf("select %s from (from stored where not " DELETED_COLUMN ") "
                               "anti join (select %s from swept) using (%s)",
                               key, key, key);
    return g_strdup_printf("select %s from (select *, hash(%s) as \"$hash\" from swept) anti join ("
                           "select %s, hash(%s) as \"$hash\" from stored where not " DELETED_COLUMN
                           ") using (%s, \"$hash\")",
                           all, all, key, all, key);
}

static tarn_error *find_differences(sweep *w, const runner *r, const mirrored_table *t,
                                    const table *stored, change_kind finds) {
    const query_input inputs[] = {
        {.name = "swept", .dataset_id = t->dataset_id, .table = t->stored, .schema = t->schema},
        {.name = "stored", .dataset_id = t->dataset_id, .table = stored, .schema = t->schema}};
    g_autofree char *sql = differences_sql(t->input, finds);
    g_autoptr(sql_query) q = NULL;
    TRY(query_open_step(r->lake, r->host.project_id, sql, inputs, G_N_ELEMENTS(inputs), &q));
    g_autoptr(relay) found = relay_new(NULL, keep_corrections, w);
    found->sink.schema = t->input;
    found->sink.mode = MODE_APPEND;
    w->finds = finds;
    return sql_load(q, "a sweep", &found->sink);
}

// Leaves the rows in `t->stored`.
static tarn_error *read_into(lake *scratch, const survey *s, mirrored_table *t) {
    runner elsewhere = *s->runner;
    elsewhere.lake = scratch;
    elsewhere.lock = NULL;
    survey moved = *s;
    moved.runner = &elsewhere;
    TRY(mirroring_reload(&moved, t));
    g_autoptr(run_record) record = run_record_new(NULL, "table", t->dataset_id, "follow");
    table_commit c = {&moved, t, .method = READ_COMPLETE, .skips_outline = true};
    TRY(table_commit_run(&c, record));
    if (c.coverage != SAW_ALL)
        return error_new(TARN_CURSOR_GAP, "a sweep may not have been shown all its rows");
    return mirroring_reload(&moved, t);
}

tarn_error *sweep_compare(sweep *w, const survey *s, mirrored_table *t) {
    lake *l = s->runner->lake;
    w->most_bytes = job_memory_bytes(l->job) / SHARES_OF_MEMORY;
    g_autofree char *folder = NULL;
    TRY(job_scratch_path(l->job, "", &folder));
    g_autoptr(lake) scratch = NULL;
    TRY(lake_open(l->job, folder, NULL, &scratch));
    g_autoptr(table) stored = NULL;
    tarn_error *fault = read_into(scratch, s, t);
    fault = fault ?: table_open(l, t->dataset_id, &stored);
    fault = fault ?: find_differences(w, s->runner, t, stored, CHANGE_UPSERT);
    fault = fault ?: find_differences(w, s->runner, t, stored, CHANGE_DELETE);
    mirrored_table_forget_stored(t);
    return fault;
}

int64_t sweep_settle(sweep *w) {
    int64_t count = 0;
    for (guint i = 0; i < w->corrections->len; i++) {
        drop_changed_keys(w, w->corrections->pdata[i]);
        count += (int64_t)((const batch *)w->corrections->pdata[i])->count;
    }
    return count;
}

tarn_error *sweep_give_corrections(void *self, const survey *s, const mirrored_table *t,
                                   batch_sink *sink) {
    sweep *w = self;
    const lake *l = s->runner->lake;
    g_autoptr(source_sink) widened =
        source_sink_new(&(source_sink_options){.job = l->job,
                                               .engine = l->engine,
                                               .input = t->input,
                                               .hashed = (const char *const[]){NULL}, // They are.
                                               .synced_at_us = clock_now_us()},
                        sink);
    batch_lane *lane = source_sink_input(widened)->open_lane(source_sink_input(widened));
    for (int64_t place = 0; w->corrections->len;) {
        batch *b = g_ptr_array_steal_index(w->corrections, 0);
        for (size_t row = 0; row < b->count; row++)
            b->places[row] = ++place;
        TRY(lane->put(lane, b));
    }
    return lane->close(lane);
}
