#include "lake/stage/stage.h"

#include <unistd.h>

#include "lake/keys/key_hashes.h"
#include "lake/stage/reject_spool.h"
#include "lake/stage/row_check.h"
#include "lake/table/file_writer.h"
#include "model/batch/row_hash.h"

// A refused row that fails the run. Its error lacks the place, which is not known yet.
typedef struct {
    uint32_t origin;
    int64_t place;
    tarn_error *error;
} lane_fault;

typedef struct {
    batch_lane base;
    stage *stage;
    size_t index;
    bool closed;
    GPtrArray *origins;
    lane_fault faults[REPORTED_FAULTS];
    size_t fault_count;
    reject_spool *rejects; // NULL until there is one.
    // Both are NULL without a key. While `is_hashing_only`, which lasts as long as all changes are
    // upserts, keys go only to `key_hashes`. If stage_keys() needs those keys, it reads them from
    // the staged files into `reread_part`. Later keys go to `keys`.
    key_buckets_part *reread_part, *keys;
    key_hashes_part *key_hashes;
    bool is_hashing_only;
    GByteArray *key_buffer;
    row_hasher *hasher;
    file_writer *writer;
    GPtrArray *files;
    uint128 digest;
    int64_t rows_read, rows_staged, rejected, seen, erased;
} lane;

struct stage {
    batch_sink sink;
    stage_options options;
    row_checks *checks;
    GPtrArray *lanes;
    key_buckets *keys;      // NULL without a key.
    key_hashes *key_hashes; // NULL unless some keys are known only by their hash.
    atomic_bool has_faults;
    atomic_size_t first_full_lane; // The first lane that has REPORTED_FAULTS faults.
    staged_changes result;
};

enum {
    PARTS_PER_LANE = 2
};

// What a lane tells its reader. stage_finish() replaces it by the faults themselves.
#define STOP_MESSAGE "stopped at refused rows"

static void lane_free(void *self) {
    lane *l = self;
    for (size_t i = 0; i < l->fault_count; i++)
        error_free(l->faults[i].error);
    file_writer_free(l->writer);
    reject_spool_free(l->rejects);
    row_hasher_free(l->hasher);
    g_byte_array_unref(l->key_buffer);
    g_ptr_array_unref(l->origins);
    g_ptr_array_unref(l->files);
    g_free(l);
}

static uint32_t note_origin(lane *l, origin *o) {
    if (l->origins->len == 0 || l->origins->pdata[l->origins->len - 1] != o)
        g_ptr_array_add(l->origins, origin_ref(o));
    return l->origins->len - 1;
}

static void note_fault(lane *l, uint32_t origin_index, const refusal *r) {
    stage *s = l->stage;
    s->has_faults = true;
    if (l->fault_count == REPORTED_FAULTS)
        return;
    tarn_error *e = refusal_to_error(r);
    if (s->options.quarantine)
        e = error_hint(e, "without its key this row cannot be quarantined, since a stored row "
                          "might be lost in its place; correct it in the source");
    l->faults[l->fault_count++] = (lane_fault){origin_index, r->place, e};
    size_t first = s->first_full_lane;
    while (l->fault_count == REPORTED_FAULTS && l->index < first &&
           !atomic_compare_exchange_weak(&s->first_full_lane, &first, l->index))
        continue;
}

static tarn_error *take_refusals(lane *l, const batch *b, uint32_t origin_index) {
    const stage_options *options = &l->stage->options;
    bool needs_key = options->is_complete && l->keys;
    for (guint i = 0; b->refusals && i < b->refusals->len; i++) {
        const refusal *r = &g_array_index(b->refusals, refusal, i);
        if (options->conflicts.note) {
            g_autoptr(tarn_error) e = refusal_to_error(r);
            options->conflicts.note(options->conflicts.context, r->place, 0, e->message);
        }
        if (!options->quarantine || (needs_key && !r->has_key)) {
            note_fault(l, origin_index, r);
            continue;
        }
        if (!l->rejects)
            TRY(reject_spool_new(options->layout.lake->job, &l->rejects));
        TRY(reject_spool_add(l->rejects, origin_index, r));
        l->rejected++;
    }
    return NULL;
}

static key_entry entry_of(lane *l, const batch *b, size_t row, uint128 content) {
    return (key_entry){.kind = b->changes[row],
                       .key = key_of_row(b, row, l->key_buffer),
                       .content = content,
                       .sequence = sequence_of_row(b, row)};
}

static tarn_error *note_keys(lane *l, const batch *b, uint32_t origin_index,
                             const uint128 *hashes) {
    for (size_t row = 0; l->is_hashing_only && row < b->count; row++)
        l->is_hashing_only = b->changes[row] == CHANGE_UPSERT;
    if (l->is_hashing_only)
        return key_hashes_part_add(l->key_hashes, b, origin_index);
    int64_t staged = l->rows_staged;
    for (size_t row = 0; row < b->count; row++) {
        key_entry entry = entry_of(l, b, row, hashes[row]);
        entry.row = staged;
        entry.origin = origin_index;
        entry.place = b->places[row];
        TRY(key_buckets_part_add(l->keys, &entry));
        staged += entry.kind == ENTRY_UPSERT;
    }
    return NULL;
}

static tarn_error *note_changes(lane *l, const batch *b, uint32_t origin_index, bool *is_upsert) {
    uint128 hashes[BATCH_ROWS];
    row_hasher_batch(l->hasher, b, hashes);
    if (l->keys)
        TRY(note_keys(l, b, origin_index, hashes));
    for (size_t row = 0; row < b->count; row++) {
        is_upsert[row] = b->changes[row] == CHANGE_UPSERT;
        l->seen += b->changes[row] == CHANGE_SEEN;
        l->rows_staged += is_upsert[row];
        l->digest += is_upsert[row] ? hashes[row] : 0;
    }
    return NULL;
}

static int64_t count_rows_read(const batch *b) {
    int64_t count = (int64_t)b->count;
    for (guint i = 0; b->refusals && i < b->refusals->len; i++)
        count += !g_array_index(b->refusals, refusal, i).has_key;
    return count;
}

// A merge's key may be stored as somebody else's row, which must not outlive the change. A
// tombstone would keep that key for good.
static bool deletes_for_erased(const stage_options *options) {
    const schema *s = options->layout.schema;
    return options->mode == MODE_MERGE && s->sequence < 0 && !erased_is_in_key(options->erased, s);
}

static tarn_error *lane_put(batch_lane *self, batch *taken) {
    lane *l = (lane *)self;
    g_autoptr(batch) b = taken;
    int64_t count = count_rows_read(b);
    l->rows_read += count;
    job_add_rows(l->stage->options.layout.lake->job, count);
    uint32_t origin_index = note_origin(l, b->origin);
    const stage_options *options = &l->stage->options;
    if (options->erased)
        l->erased += erased_leave_out(options->erased, b, deletes_for_erased(options));
    TRY(row_checks_apply(l->stage->checks, b));
    TRY(take_refusals(l, b, origin_index));
    if (l->index >= l->stage->first_full_lane)
        return error_new(TARN_REFUSED, STOP_MESSAGE);
    if (l->stage->has_faults) // The run will fail; it goes on only to find its first faults.
        return NULL;

    bool is_upsert[BATCH_ROWS];
    int64_t staged_before = l->rows_staged;
    TRY(note_changes(l, b, origin_index, is_upsert));
    if (l->rows_staged - staged_before < (int64_t)b->count)
        batch_keep(b, is_upsert);
    return file_writer_put(l->writer, g_steal_pointer(&b));
}

static tarn_error *lane_close(batch_lane *self) {
    lane *l = (lane *)self;
    if (l->keys)
        TRY(key_buckets_part_close(l->keys));
    if (l->key_hashes)
        TRY(key_hashes_part_close(l->key_hashes));
    TRY(file_writer_finish(l->writer, l->files));
    g_clear_pointer(&l->writer, file_writer_free);
    g_clear_pointer(&l->hasher, row_hasher_free);
    l->closed = true;
    return NULL;
}

static batch_lane *open_lane(batch_sink *self) {
    stage *s = (stage *)self;
    lane *l = g_new0(lane, 1);
    l->base = (batch_lane){.put = lane_put, .close = lane_close};
    l->stage = s;
    l->index = s->lanes->len;
    l->origins = g_ptr_array_new_with_free_func((GDestroyNotify)origin_unref);
    l->reread_part = s->keys ? key_buckets_add_part(s->keys) : NULL;
    l->keys = s->keys ? key_buckets_add_part(s->keys) : NULL;
    l->key_hashes = s->key_hashes ? key_hashes_add_part(s->key_hashes) : NULL;
    l->is_hashing_only = l->key_hashes != NULL;
    l->key_buffer = g_byte_array_new();
    l->hasher = row_hasher_new(self->schema);
    l->writer = file_writer_new(&s->options.layout, false);
    l->files = data_files_new();
    g_ptr_array_add(s->lanes, l);
    return &l->base;
}

tarn_error *stage_new(const stage_options *options, stage **out) {
    const schema *columns = options->layout.schema;
    row_checks *checks = NULL;
    TRY(row_checks_open(options->layout.lake, columns, &checks));
    stage *s = g_new0(stage, 1);
    s->sink = (batch_sink){.schema = columns, .mode = options->mode, .open_lane = open_lane};
    s->options = *options;
    s->checks = checks;
    s->lanes = g_ptr_array_new_with_free_func(lane_free);
    s->first_full_lane = SIZE_MAX;
    s->result.files = data_files_new();
    // Where a repeated key is an error, no staged row is ever dropped or compared.
    bool detailed = options->mode == MODE_MERGE || columns->sequence >= 0;
    job *j = options->layout.lake->job;
    s->keys = columns->key_count ? key_buckets_new(j, detailed) : NULL;
    s->key_hashes = s->keys && options->expects_new_keys ? key_hashes_new(j) : NULL;
    *out = s;
    return NULL;
}

void stage_free(stage *s) {
    if (!s)
        return;
    g_ptr_array_unref(s->lanes);
    row_checks_free(s->checks);
    key_buckets_free(s->keys);
    key_hashes_free(s->key_hashes);
    g_ptr_array_unref(s->result.files);
    if (s->result.rejects_path)
        unlink(s->result.rejects_path);
    g_free(s->result.rejects_path);
    g_free(s);
}

batch_sink *stage_sink(stage *s) {
    return &s->sink;
}

const staged_changes *stage_result(const stage *s) {
    return &s->result;
}

char *stage_describe_place(const stage *s, const key_entry *change) {
    const lane *l = s->lanes->pdata[change->part / PARTS_PER_LANE];
    return origin_describe(l->origins->pdata[change->origin], change->place);
}

static tarn_error *first_faults(stage *s) {
    tarn_error *faults = NULL;
    size_t count = 0;
    for (guint i = 0; i < s->lanes->len; i++) {
        lane *l = s->lanes->pdata[i];
        for (size_t k = 0; k < l->fault_count && count < REPORTED_FAULTS; k++, count++) {
            lane_fault *f = &l->faults[k];
            g_autofree char *place = origin_describe(l->origins->pdata[f->origin], f->place);
            error_add(&faults, error_wrap(g_steal_pointer(&f->error), "%s", place));
        }
        if (!l->closed) // The places in later lanes count from where this one would have ended.
            break;
    }
    return faults;
}

static tarn_error *gather_lane(stage *s, lane *l) {
    staged_changes *result = &s->result;
    if (!l->closed)
        return error_new(TARN_FAILED, "the reader left a part of its input unread");
    if (l->keys) {
        key_buckets_part_shift(l->reread_part, data_files_rows(result->files));
        key_buckets_part_shift(l->keys, data_files_rows(result->files));
    }
    data_files_extend(result->files, l->files);
    result->digest += l->digest;
    result->rejected += l->rejected;
    result->seen += l->seen;
    result->erased += l->erased;
    result->deletes_for_erased |= l->erased > 0 && deletes_for_erased(&s->options);
    if (!l->rejects)
        return NULL;
    if (!result->rejects_path)
        TRY(job_scratch_path(s->options.layout.lake->job, ".jsonl", &result->rejects_path));
    return reject_spool_drain(l->rejects, l->origins, result->rejects_path);
}

tarn_error *stage_finish(stage *s, tarn_error *read_error) {
    for (guint i = 0; i < s->lanes->len; i++)
        s->result.rows_read += ((lane *)s->lanes->pdata[i])->rows_read;
    if (read_error && read_error->kind == TARN_CANCELLED)
        return read_error;
    tarn_error *faults = first_faults(s);
    if (faults && read_error && g_str_has_suffix(read_error->message, STOP_MESSAGE))
        g_clear_pointer(&read_error, error_free);
    if (read_error && read_error->kind != TARN_REFUSED) {
        // A read that broke off may have cut its last row short, so its own error leads.
        error_add(&read_error, faults);
        return read_error;
    }
    error_add(&faults, read_error);
    TRY(faults);
    for (guint i = 0; i < s->lanes->len; i++)
        TRY(gather_lane(s, s->lanes->pdata[i]));
    if (!s->key_hashes || key_buckets_count(s->keys) > 0)
        return NULL;
    return key_hashes_are_distinct(s->key_hashes, &s->result.has_distinct_upserts);
}

// Goes through a lane's staged rows beside their places.
typedef struct {
    lane *lane;
    parquet_reader *reader;
    batch *rows;
    size_t row;
    int64_t staged;
} rereading;

static tarn_error *reread_keys(void *context, uint32_t origin_index, const int64_t *places,
                               size_t count) {
    rereading *r = context;
    for (size_t i = 0; i < count; i++, r->row++) {
        if (!r->rows || r->row == r->rows->count) {
            g_clear_pointer(&r->rows, batch_free);
            TRY(parquet_reader_next(r->reader, &r->rows));
            r->row = 0;
        }
        if (!r->rows)
            return error_new(TARN_FAILED, "a staged file does not hold the rows it should");
        key_entry entry =
            entry_of(r->lane, r->rows, r->row, row_hasher_row(r->lane->hasher, r->rows, r->row));
        entry.row = r->staged++;
        entry.origin = origin_index;
        entry.place = places[i];
        TRY(key_buckets_part_add(r->lane->reread_part, &entry));
    }
    return NULL;
}

static tarn_error *reread_lane(void *context, size_t index) {
    const stage *s = context;
    lane *l = s->lanes->pdata[index];
    g_autoptr(parquet_reader) reader = NULL;
    TRY(data_files_open(&s->options.layout, l->files, NULL, &reader));
    l->hasher = row_hasher_new(s->sink.schema);
    rereading r = {.lane = l, .reader = reader};
    tarn_error *error = key_hashes_part_places(l->key_hashes, reread_keys, &r);
    batch_free(r.rows);
    g_clear_pointer(&l->hasher, row_hasher_free);
    return error ? error : key_buckets_part_close(l->reread_part);
}

tarn_error *stage_keys(stage *s, const key_buckets **out) {
    if (s->key_hashes)
        TRY(job_parallel(s->options.layout.lake->job, s->lanes->len, reread_lane, s));
    g_clear_pointer(&s->key_hashes, key_hashes_free);
    *out = s->keys;
    return NULL;
}
