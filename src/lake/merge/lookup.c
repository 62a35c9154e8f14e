#include "lake/merge/lookup.h"

#include "lake/stage/stage.h"
#include "model/batch/row_hash.h"

// The hashes of the wanted keys, by open addressing, with 0 for a free slot. Without slots it holds
// every key.
typedef struct {
    uint64_t *slots;
    size_t mask;
} key_filter;

static uint64_t *filter_slot(const key_filter *f, uint64_t hash) {
    size_t at = (hash >> 1) & f->mask;
    while (f->slots[at] && f->slots[at] != hash)
        at = (at + 1) & f->mask;
    return &f->slots[at];
}

static void filter_add(key_filter *f, uint64_t hash) {
    if (f->slots)
        *filter_slot(f, hash | 1) = hash | 1;
}

static bool filter_has(const key_filter *f, uint64_t hash) {
    return *filter_slot(f, hash | 1) != 0;
}

// Stands in the filter for an upsert of this key with this sequence.
static uint64_t tie_hash(key_bytes key, int64_t sequence) {
    return key_hash(key) ^ key_hash((key_bytes){(const uint8_t *)&sequence, sizeof sequence});
}

// A file that may hold a wanted key.
typedef struct {
    data_file *file;
    int64_t first_row;
    key_buckets_part *found;
} candidate;

typedef struct {
    const lookup *wanted;
    const file_layout *layout;
    schema *key_columns; // With the sequence and the deleted mark, if the content is deferred.
    bool seeks_ties;
    key_filter filter;
    // The first `chosen` hold a wanted key in their range; of the rest that is not known yet.
    GArray *candidates;
    guint chosen;
    int64_t comparisons_left;
} search;

static void search_clear(search *s) {
    schema_unref(s->key_columns);
    g_free(s->filter.slots);
    g_array_unref(s->candidates);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(search, search_clear)

static void want_key(void *context, const key_entry *change) {
    search *s = context;
    if ((change->kind == ENTRY_SEEN) != s->wanted->only_seen)
        return;
    filter_add(&s->filter, key_hash(change->key));
    if (s->seeks_ties && change->kind == ENTRY_UPSERT)
        filter_add(&s->filter, tie_hash(change->key, change->sequence));
    candidate *all = &g_array_index(s->candidates, candidate, 0);
    s->comparisons_left -= s->candidates->len - s->chosen;
    if (s->comparisons_left < 0)
        s->chosen = s->candidates->len;
    for (guint i = s->chosen; i < s->candidates->len; i++) {
        if (data_file_may_hold(all[i].file, change->key)) {
            candidate found = all[i];
            all[i] = all[s->chosen];
            all[s->chosen++] = found;
        }
    }
}

static tarn_error *choose_files(search *s, int64_t stored_rows) {
    if (!s->wanted->changes) {
        s->chosen = s->candidates->len;
        return NULL;
    }
    // Comparing ranges is worth it while that costs less than reading all keys would.
    enum {
        COMPARISONS_PER_ROW = 4,
        LEAST_COMPARISONS = 1000000,
        MEMORY_SHARES = 8
    };
    s->comparisons_left = LEAST_COMPARISONS + COMPARISONS_PER_ROW * stored_rows;
    int64_t hashes = key_buckets_count(s->wanted->changes) * (s->seeks_ties ? 2 : 1);
    size_t slots = (size_t)1 << g_bit_storage(2 * hashes);
    if (slots * sizeof(uint64_t) <= job_memory_bytes(s->layout->lake->job) / MEMORY_SHARES)
        s->filter = (key_filter){.slots = g_new0(uint64_t, slots), .mask = slots - 1};
    return key_buckets_each(s->wanted->changes, want_key, s);
}

tarn_error *lookup_content(const mirror_options *mirror, retired_values *retired, const batch *b,
                           const bool *flags, stored_content *out) {
    g_autoptr(row_hasher) hasher = row_hasher_new(b->schema);
    g_autofree batch_column *neutral = mirror ? mirror_neutral_columns(mirror, b) : NULL;
    batch hashed = *b;
    hashed.columns = mirror ? neutral : b->columns;
    uint128 hashes[BATCH_ROWS];
    bool wants_all = !memchr(flags, false, b->count);
    if (wants_all)
        row_hasher_batch(hasher, &hashed, hashes);
    for (size_t row = 0; row < b->count; row++) {
        if (!flags[row])
            continue;
        out[row] = (stored_content){.hash = wants_all ? hashes[row]
                                                      : row_hasher_row(hasher, &hashed, row)};
        if (retired)
            TRY(retired_values_save(retired, b, row, &out[row].handle));
    }
    return NULL;
}

typedef struct {
    const search *search;
    key_buckets_part *found;
    int64_t next_row;
    GByteArray *buffer;
} file_search;

// Sets a flag for each row that may have a wanted key. Returns whether any needs its content.
static bool flag_rows(const file_search *f, const batch *b, bool *flags) {
    const search *s = f->search;
    if (!s->filter.slots) {
        memset(flags, true, b->count);
        return s->wanted->defers_content ? s->seeks_ties : s->wanted->needs_content;
    }
    bool has_wanted = false, has_tie = false;
    for (size_t row = 0; row < b->count; row++) {
        key_bytes key = key_of_row(b, row, f->buffer);
        flags[row] = filter_has(&s->filter, key_hash(key));
        has_wanted |= flags[row];
        if (flags[row] && s->seeks_ties)
            has_tie |= filter_has(&s->filter, tie_hash(key, sequence_of_row(b, row)));
    }
    return s->wanted->defers_content ? has_tie : s->wanted->needs_content && has_wanted;
}

// `contents` may be NULL.
static tarn_error *note_rows(file_search *f, const batch *b, const bool *flags,
                             const stored_content *contents) {
    const lookup *wanted = f->search->wanted;
    int mark = wanted->mirror ? schema_find(b->schema, DELETED_COLUMN) : -1;
    for (size_t row = 0; row < b->count; row++) {
        if (!flags[row])
            continue;
        key_entry entry = {.kind = wanted->kind,
                           .key = key_of_row(b, row, f->buffer),
                           .row = f->next_row + (int64_t)row,
                           .content = contents ? contents[row].hash : CONTENT_NOT_READ,
                           .place = contents ? contents[row].handle : 0};
        entry.sequence = entry.kind == ENTRY_TOMBSTONE ? batch_get(b, TOMBSTONE_SEQUENCE, row).int64
                                                       : sequence_of_row(b, row);
        if (mark >= 0 && batch_get(b, mark, row).boolean)
            entry.sequence = MARKED_SEQUENCE;
        TRY(key_buckets_part_add(f->found, &entry));
    }
    f->next_row += (int64_t)b->count;
    return NULL;
}

// Stops before the first batch in which a row needs its content.
static tarn_error *search_key_columns(file_search *f, const GPtrArray *file, bool *has_stopped) {
    g_autoptr(parquet_reader) reader = NULL;
    parquet_scan how = {.wanted = f->search->key_columns};
    TRY(data_files_open(f->search->layout, file, &how, &reader));
    for (;;) {
        g_autoptr(batch) b = NULL;
        TRY(parquet_reader_next(reader, &b));
        bool flags[BATCH_ROWS];
        *has_stopped = b && flag_rows(f, b, flags);
        if (!b || *has_stopped)
            return NULL;
        TRY(note_rows(f, b, flags, NULL));
    }
}

static tarn_error *search_whole_rows(void *context, batch *taken) {
    file_search *f = context;
    const lookup *wanted = f->search->wanted;
    g_autoptr(batch) b = taken;
    bool flags[BATCH_ROWS];
    if (!flag_rows(f, b, flags))
        return note_rows(f, b, flags, NULL);
    stored_content contents[BATCH_ROWS];
    TRY(lookup_content(wanted->mirror, wanted->retired_values, b, flags, contents));
    return note_rows(f, b, flags, contents);
}

static tarn_error *search_file(void *context, size_t index) {
    const search *s = context;
    const lookup *wanted = s->wanted;
    const candidate *c = &g_array_index(s->candidates, candidate, index);
    g_autoptr(GPtrArray) file = data_files_of_one(c->file);
    g_autoptr(GByteArray) buffer = g_byte_array_new();
    file_search f = {s, c->found, c->first_row, buffer};
    bool reads_whole_rows = wanted->kind != ENTRY_STORED ||
                            (wanted->needs_content && !wanted->defers_content && !s->filter.slots);
    if (!reads_whole_rows)
        TRY(search_key_columns(&f, file, &reads_whole_rows));
    parquet_scan rest = {.offset = f.next_row - c->first_row};
    if (reads_whole_rows)
        TRY(data_files_read(s->layout, file, &rest, search_whole_rows, &f));
    if (f.next_row != c->first_row + c->file->rows)
        return error_new(TARN_FAILED, "%s does not hold the rows it should", c->file->name);
    return key_buckets_part_close(c->found);
}

// Returns its index in `to`, which may have it already.
static int include_column(schema *to, const column *c) {
    if (schema_find(to, c->name) < 0)
        schema_add_column(to, c->name, c->type, c->nullable);
    return schema_find(to, c->name);
}

static schema *key_columns_new(const lookup *wanted, const schema *all) {
    schema *s = schema_project(all, all->key, all->key_count);
    for (size_t i = 0; i < all->key_count; i++)
        schema_add_key(s, i);
    if (wanted->defers_content && all->sequence >= 0)
        s->sequence = include_column(s, &all->columns[all->sequence]);
    if (wanted->defers_content && wanted->mirror)
        include_column(s, &all->columns[schema_find(all, DELETED_COLUMN)]);
    return s;
}

static tarn_error *start_search(search *s, const GPtrArray *files) {
    s->key_columns = key_columns_new(s->wanted, s->layout->schema);
    s->seeks_ties = s->wanted->defers_content && s->layout->schema->sequence >= 0;
    s->candidates = g_array_new(FALSE, FALSE, sizeof(candidate));
    int64_t rows = 0;
    for (guint i = 0; i < files->len; i++) {
        candidate c = {.file = data_files_at(files, i), .first_row = rows};
        g_array_append_val(s->candidates, c);
        rows += c.file->rows;
    }
    return choose_files(s, rows);
}

tarn_error *lookup_measure(const key_buckets *keys, const file_layout *layout,
                           const GPtrArray *files, int64_t *size_bytes) {
    *size_bytes = 0;
    if (files->len == 0)
        return NULL;
    g_auto(search) s = {.wanted = &(lookup){.changes = keys}, .layout = layout};
    TRY(start_search(&s, files));
    for (guint i = 0; i < s.chosen; i++)
        *size_bytes += g_array_index(s.candidates, candidate, i).file->size;
    return NULL;
}

tarn_error *lookup_keys(const lookup *wanted, const file_layout *layout, const GPtrArray *files,
                        key_buckets *found) {
    if (files->len == 0)
        return NULL;
    g_auto(search) s = {.wanted = wanted, .layout = layout};
    TRY(start_search(&s, files));
    for (guint i = 0; i < s.chosen; i++)
        g_array_index(s.candidates, candidate, i).found = key_buckets_add_part(found);
    return job_parallel(layout->lake->job, s.chosen, search_file, &s);
}
