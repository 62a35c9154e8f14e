// Checks that a dataset is what its state says.
#include "lake/upkeep/verify.h"

#include <inttypes.h>

#include "base/text.h"
#include "delta/action.h"
#include "lake/merge/lookup.h"
#include "lake/stage/row_check.h"
#include "lake/table/foreign.h"
#include "lake/tail/slice.h"
#include "lake/upkeep/upkeep.h"
#include "lake/write/quarantine.h"
#include "model/batch/row_hash.h"
#include "store/blob.h"

// Opening a table probes for the newest entry, which a long gap in the log can hide.
static tarn_error *verify_head(const delta_log *log, const table *t) {
    int64_t newest = -1;
    g_autoptr(json) next = NULL;
    TRY(delta_list_head(log, &newest));
    TRY(delta_read_entry(log, t->entry + 1, &next));
    if (newest <= t->entry || next)
        return NULL;
    return error_hint(error_new(TARN_FAILED,
                                "its log goes on to entry %" PRId64 ", but entry %" PRId64
                                " is missing",
                                newest, t->entry + 1),
                      "bring the missing entries back from a backup before anything writes to it");
}

static tarn_error *verify_log(const table *t, bool has_whole_rows) {
    delta_log log = table_log(t->lake, t->id);
    TRY(verify_head(&log, t));
    g_autoptr(delta_table) replayed = NULL;
    tarn_error *e = delta_replay(&log, t->entry, &replayed);
    if (error_is(e, CAUSE_DAMAGE) && has_whole_rows && t->version.number != NO_VERSION)
        return error_hint(e, "no row is lost; this mends it: tarn restore %s %" PRId64, t->id,
                          t->version.number);
    TRY(e);
    g_autoptr(GPtrArray) logged = data_files_new();
    for (size_t i = 0; i < json_count(replayed->adds); i++) {
        data_file *f = data_file_new();
        f->name = delta_action_path(json_at(replayed->adds, i));
        g_ptr_array_add(logged, f);
    }
    g_autoptr(GPtrArray) unlogged = data_files_without(t->content.files, logged);
    if (unlogged->len > 0 || logged->len != t->content.files->len)
        return error_new(TARN_FAILED, "its Delta log and its state name different data files");
    return NULL;
}

static tarn_error *verify_object(const file_layout *layout, const char *name, int64_t size) {
    store *s = layout->lake->store;
    g_autofree char *key = g_strconcat(layout->dataset_id, "/", name, NULL);
    g_autoptr(store_object) object = NULL;
    TRY(s->ops->stat(s, key, &object));
    if (!object)
        return error_new(TARN_FAILED, "%s is missing", name);
    if (size >= 0 && object->size != size)
        return error_new(TARN_FAILED, "%s has %" PRId64 " bytes, and was written with %" PRId64,
                         name, object->size, size);
    return NULL;
}

static tarn_error *verify_records(const table *t) {
    g_autoptr(GHashTable) texts = texts_new();
    TRY(segment_map_load(t, json_get(t->state, "runs"), texts));
    const json *writers = json_get(t->state, "writers");
    for (size_t i = 0; i < json_count(writers); i++)
        TRY(segment_map_load(t, json_get(json_at(writers, i), "seen"), texts));
    g_autoptr(GHashTable) rejects = text_set_new();
    TRY(quarantine_file_names(t, rejects));
    file_layout layout = table_layout(t);
    GHashTableIter each;
    g_hash_table_iter_init(&each, rejects);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);)
        TRY(verify_object(&layout, name, -1));
    return NULL;
}

typedef struct {
    const file_layout *layout;
    const data_file *file;
    row_hasher *hasher;
    GByteArray *key_buffer;
    GHashTable *good_blobs;
    int64_t rows;
    uint128 digest;
} file_check;

static tarn_error *verify_blob(const file_check *c, value file_ref) {
    g_autofree char *digest = NULL, *fault = NULL;
    TRY(file_ref_find_fault(c->layout->lake, file_ref, &digest, &fault));
    if (fault)
        return error_new(TARN_FAILED, "%s", fault);
    if (g_hash_table_contains(c->good_blobs, digest))
        return NULL;
    TRY(blob_get(c->layout->lake->job, c->layout->lake->store, digest, -1));
    g_hash_table_add(c->good_blobs, g_steal_pointer(&digest));
    return NULL;
}

static tarn_error *verify_values(const file_check *c, const batch *b, size_t row) {
    const schema *s = b->schema;
    for (size_t i = 0; i < s->column_count; i++) {
        if (!batch_has(b, i, row) && !s->columns[i].nullable)
            return error_new(TARN_FAILED, "the required column %s is null", s->columns[i].name);
        if (batch_has(b, i, row) && s->columns[i].type.kind == TYPE_FILE_REF)
            TRY_AS(verify_blob(c, batch_get(b, i, row)), "column %s", s->columns[i].name);
    }
    return NULL;
}

static tarn_error *verify_row(const file_check *c, const batch *b, size_t row) {
    const schema *s = b->schema;
    TRY(verify_values(c, b, row));
    if (s->key_count && !data_file_may_hold(c->file, key_of_row(b, row, c->key_buffer)))
        return error_new(TARN_FAILED, "its key lies outside the file's range");
    if (s->partition_count && !c->file->foreign) {
        g_autoptr(json) partition = delta_partition_values(b, row);
        if (!json_equal(partition, c->file->partition))
            return error_new(TARN_FAILED, "it belongs to another partition");
    }
    return NULL;
}

static tarn_error *verify_batch(void *context, batch *taken) {
    file_check *c = context;
    g_autoptr(batch) b = taken;
    for (size_t row = 0; row < b->count; row++) {
        c->rows++;
        TRY_AS(verify_row(c, b, row), "row %" PRId64, c->rows);
        c->digest += row_hasher_row(c->hasher, b, row);
    }
    return NULL;
}

static tarn_error *verify_file(const content *of, const file_layout *layout, data_file *f,
                               uint128 *digest) {
    TRY(verify_object(layout, f->name, f->size));
    g_autoptr(row_hasher) hasher = content_hasher(of, layout->schema);
    g_autoptr(GByteArray) key_buffer = g_byte_array_new();
    g_autoptr(GHashTable) blobs = text_set_new();
    file_check c = {layout, f, hasher, key_buffer, .good_blobs = blobs};
    g_autoptr(GPtrArray) file = data_files_of_one(f);
    parquet_scan as_queries_do = {.through_duckdb = true};
    TRY_AS(data_files_read(layout, file, &as_queries_do, verify_batch, &c), "%s", f->name);
    if (c.rows != f->rows)
        return error_new(TARN_FAILED, "%s has %" PRId64 " rows, and was written with %" PRId64,
                         f->name, c.rows, f->rows);
    *digest += c.digest;
    return NULL;
}

static tarn_error *verify_files(const content *of, const file_layout *layout,
                                const GPtrArray *files, uint128 *digest) {
    tarn_error *faults = NULL;
    for (guint i = 0, found = 0; i < files->len && found < REPORTED_FAULTS; i++) {
        tarn_error *e = verify_file(of, layout, data_files_at(files, i), digest);
        if (e && e->kind == TARN_CANCELLED) {
            error_free(faults);
            return e;
        }
        if (e && !e->hint)
            e = error_hint(
                e, "bring it back from a backup, or restore a version from before it was written");
        found += e != NULL;
        error_add(&faults, e);
    }
    return faults;
}

static void count_entry(G_GNUC_UNUSED void *worker, void *count,
                        G_GNUC_UNUSED const key_entry *entry) {
    ++*(int64_t *)count;
}

static tarn_error *refuse_repeat(void *s, const void *count, key_bytes key) {
    if (*(const int64_t *)count == 1)
        return NULL;
    g_autofree char *text = key_describe(s, key);
    return error_new(TARN_FAILED, "key %s has more than one row or tombstone", text);
}

static tarn_error *verify_keys(const content *c, const file_layout *rows,
                               const file_layout *tombstones) {
    g_autoptr(key_buckets) keys = key_buckets_new(rows->lake->job, false);
    TRY(lookup_keys(&(lookup){.kind = ENTRY_STORED}, rows, c->files, keys));
    TRY(lookup_keys(&(lookup){.kind = ENTRY_TOMBSTONE}, tombstones, c->tombstones, keys));
    key_reducer reducer = {sizeof(int64_t), count_entry, refuse_repeat, (schema *)rows->schema,
                           .worker_size = 0};
    return key_buckets_reduce(keys, NULL, &reducer);
}

typedef struct {
    file_check rows;
    tail_totals totals;
} tail_check;

static tarn_error *verify_changes(void *context, batch *taken) {
    tail_check *c = context;
    g_autoptr(batch) b = taken;
    tail_totals_add(&c->totals, c->rows.hasher, b);
    bool is_upsert[BATCH_ROWS];
    for (size_t row = 0; row < b->count; row++)
        is_upsert[row] = tail_operation_of(b, row) == TAIL_UPSERT;
    g_autoptr(batch) rows = batch_copy_as(b, c->rows.layout->schema, is_upsert);
    for (size_t row = 0; row < rows->count; row++)
        TRY_AS(verify_values(&c->rows, rows, row), "its tail");
    return NULL;
}

static tarn_error *verify_tail(const file_layout *layout, const content *c) {
    if (tail_is_empty(&c->tail))
        return NULL;
    for (guint i = 0; i < c->tail.files->len; i++) {
        const data_file *f = data_files_at(c->tail.files, i);
        TRY(verify_object(layout, f->name, f->size));
    }
    g_autoptr(row_hasher) hasher = content_hasher(c, layout->schema);
    g_autoptr(GHashTable) blobs = text_set_new();
    tail_check check = {.rows = {layout, .hasher = hasher, .good_blobs = blobs}};
    TRY(tail_slice_read(layout, tail_slice_of_all(&c->tail), false, verify_changes, &check));
    return tail_check_totals(&c->tail, &check.totals);
}

static tarn_error *advise_on_tail(const char *dataset_id, const stored_tail *t, tarn_error *fault) {
    if (!fault || fault->kind != TARN_FAILED || fault->hint)
        return fault;
    return error_hint(fault,
                      "bring the tail's files back from a backup; else give up what came after "
                      "version %" PRId64 ", which syncs then read again: tarn restore %s %" PRId64,
                      t->base_version, dataset_id, t->base_version);
}

tarn_error *upkeep_verify_content(const file_layout *layout, const content *c) {
    file_layout tombstones = file_layout_of_tombstones(layout->lake, layout->dataset_id);
    uint128 digest = 0, of_tombstones = 0;
    TRY(verify_files(c, layout, c->files, &digest));
    TRY(verify_files(c, &tombstones, c->tombstones, &of_tombstones));
    if (digest != c->digest)
        return error_new(TARN_FAILED,
                         "its rows are not those that were written: the digest differs");
    TRY(advise_on_tail(layout->dataset_id, &c->tail, verify_tail(layout, c)));
    return layout->schema->key_count ? verify_keys(c, layout, &tombstones) : NULL;
}

static tarn_error *verify_rows(const table *t) {
    TRY(foreign_check_columns(t));
    TRY(foreign_check_rows(t));
    file_layout layout = table_layout(t);
    return upkeep_verify_content(&layout, &t->content);
}

tarn_error *upkeep_verify(const table *opened) {
    if (!opened->state)
        return NULL;
    // A reader may keep to the state's own files, but those to check are the log's.
    g_autoptr(table) reopened = NULL;
    if (opened->foreign) {
        TRY(table_open(opened->lake, opened->id, &reopened));
        TRY(foreign_adopt_files(reopened));
    }
    const table *t = reopened ? reopened : opened;
    tarn_error *faults = verify_rows(t);
    if (faults && faults->kind == TARN_CANCELLED)
        return faults;
    bool has_whole_rows = !faults;
    error_add(&faults, foreign_check_protocol(t));
    error_add(&faults, verify_log(t, has_whole_rows));
    error_add(&faults, verify_records(t));
    return faults;
}
