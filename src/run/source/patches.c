#include "run/source/patches.h"

#include "base/limits.h"
#include "lake/keys/key_buckets.h"
#include "lake/merge/mirror.h"
#include "lake/read/version_reader.h"
#include "model/batch/key.h"
#include "model/builder/builder.h"

// Changes are folded by key in windows of bounded size. Across windows only a set of bits tells
// which stored rows are out of date; where it errs, a row is fetched needlessly.
enum {
    WINDOWS_IN_MEMORY = 16,
    KEY_OVERHEAD_BYTES = 48,
    TOUCHED_BITS = 1 << 25
};

// A row of one of the window's batches.
typedef struct {
    batch *batch; // NULL for none.
    size_t row;
    const bool *missing; // For each column; NULL if the row is whole.
    bool needs_fetch;    // The stored row does not have what is missing.
} change;

typedef struct {
    change upsert;   // The last.
    change deletion; // If one came after it.
    bool is_written;
} key_state;

struct patches {
    batch_sink sink;
    batch_lane lane;
    patches_options with;
    schema *schema;
    size_t patch_column;
    batch_lane *next_lane;
    builder *rows;
    GByteArray *key_buffer;
    uint8_t *touched; // By earlier windows. NULL during the first.

    // The window.
    GPtrArray *batches;
    GHashTable *by_key; // Of key_state.
    GPtrArray *states;  // In the order of their first changes.
    arena *memory;
    size_t size_bytes;
    change just_deleted; // What the row was that the last change deleted.
};

typedef struct {
    key_bytes bytes;
    guint hash;
} hashed_key;

// It borrows from the batch, or from `key_buffer` until the next call.
static hashed_key key_of(patches *p, const batch *b, size_t row) {
    key_bytes key = key_of_row(b, row, p->key_buffer);
    return (hashed_key){key, (guint)key_hash(key)};
}

static guint hash_of(const void *key) {
    return ((const hashed_key *)key)->hash;
}

static gboolean is_same_key(const void *a, const void *b) {
    return key_compare(((const hashed_key *)a)->bytes, ((const hashed_key *)b)->bytes) == 0;
}

static key_state *add_state(patches *p, hashed_key key) {
    hashed_key *kept = arena_alloc(p->memory, sizeof *kept);
    const char *copy = arena_strndup(p->memory, (const char *)key.bytes.data, key.bytes.size);
    *kept = (hashed_key){{(const uint8_t *)copy, key.bytes.size}, key.hash};
    key_state *state = arena_alloc(p->memory, sizeof *state);
    p->size_bytes += KEY_OVERHEAD_BYTES;
    g_hash_table_insert(p->by_key, kept, state);
    g_ptr_array_add(p->states, state);
    return state;
}

static bool was_touched(const patches *p, hashed_key key) {
    guint bit = key.hash % TOUCHED_BITS;
    return p->touched && p->touched[bit / 8] >> bit % 8 & 1;
}

static void touch(void *key, G_GNUC_UNUSED void *state, void *bits) {
    guint bit = hash_of(key) % TOUCHED_BITS;
    ((uint8_t *)bits)[bit / 8] |= 1 << bit % 8;
}

// Long values stay where they are: the window's batches are freed together.
static void share_cell(const change *into, const change *from, size_t index) {
    size_t size = type_cell_size(into->batch->schema->columns[index].type.kind);
    batch_column *target = &into->batch->columns[index];
    memcpy((char *)target->cells + into->row * size,
           (char *)from->batch->columns[index].cells + from->row * size, size);
    target->present[into->row / 64] |= UINT64_C(1) << into->row % 64;
}

// A kept cell is never null at the source, so a null in its place was a misfit: only a fetch gives
// its text. After a move the old key's stored row is not to be trusted either, for a complete read
// may have seen another row take that key.
static tarn_error *apply_patch(patches *p, change *c, change earlier) {
    value text = batch_get(c->batch, p->patch_column, c->row);
    g_autoptr(json) patch = NULL;
    TRY(json_parse(text.bytes.data, text.bytes.size, &patch));
    bool has_moved = json_is_true(json_get(patch, "moved"));
    earlier = has_moved ? p->just_deleted : earlier;
    c->needs_fetch = has_moved || (earlier.missing ? earlier.needs_fetch : c->needs_fetch);
    bool *missing = arena_alloc(p->memory, p->patch_column);
    const json *kept = json_get(patch, "kept");
    for (size_t i = 0; i < json_count(kept); i++) {
        int index = schema_find(p->schema, json_text(json_at(kept, i)));
        g_assert(index >= 0 && (size_t)index < p->patch_column);
        if (earlier.batch && batch_has(earlier.batch, index, earlier.row)) {
            share_cell(c, &earlier, index);
            continue;
        }
        missing[index] = true;
        c->missing = missing;
        c->needs_fetch |= earlier.batch && !(earlier.missing && earlier.missing[index]);
    }
    return NULL;
}

static tarn_error *combine_change(patches *p, batch *b, size_t row) {
    hashed_key key = key_of(p, b, row);
    change c = {.batch = b, .row = row, .needs_fetch = was_touched(p, key)};
    key_state *state = g_hash_table_lookup(p->by_key, &key) ?: add_state(p, key);
    change earlier = state->deletion.batch ? (change){0} : state->upsert;
    if (b->changes[row] == CHANGE_DELETE) {
        p->just_deleted = earlier;
        state->deletion = c;
        return NULL;
    }
    if (batch_has(b, p->patch_column, row))
        TRY(apply_patch(p, &c, earlier));
    *state = (key_state){.upsert = c};
    return NULL;
}

static void begin_row(patches *p, const change *c) {
    const batch *b = c->batch;
    builder_begin(p->rows, b->changes[c->row], b->places[c->row]);
    for (size_t i = 0; i < b->schema->column_count; i++)
        if (i != p->patch_column && batch_has(b, i, c->row))
            builder_value(p->rows, MIN(i, p->patch_column), b->schema->columns[i].type,
                          batch_get(b, i, c->row));
}

static tarn_error *write_row(patches *p, const change *c) {
    begin_row(p, c);
    return builder_end(p->rows, NULL, 0);
}

// A deleted row keeps its last values, so its upsert is written too.
static tarn_error *write_whole_rows(patches *p) {
    for (guint i = 0; i < p->states->len; i++) {
        key_state *state = p->states->pdata[i];
        if (state->upsert.batch && !state->upsert.missing)
            TRY(write_row(p, &state->upsert));
        state->is_written = !state->upsert.missing;
    }
    return NULL;
}

static tarn_error *write_deletions(patches *p) {
    for (guint i = 0; i < p->states->len; i++) {
        const key_state *state = p->states->pdata[i];
        if (state->deletion.batch)
            TRY(write_row(p, &state->deletion));
    }
    return NULL;
}

static bool is_stored_as_read(const patches *p, size_t index) {
    const schema *stored = p->with.stored ? table_schema(p->with.stored) : NULL;
    const column *read = &p->schema->columns[index];
    int found = stored ? schema_find(stored, read->name) : -1;
    return found >= 0 && type_equal(stored->columns[found].type, read->type) &&
           !(p->with.disguised && g_strv_contains(p->with.disguised, read->name));
}

static bool awaits_stored_row(const key_state *state) {
    return !state->is_written && !state->upsert.needs_fetch;
}

static bool key_is_stored_as_read(const patches *p) {
    const schema *stored = p->with.stored ? table_schema(p->with.stored) : NULL;
    if (!stored || stored->key_count != p->schema->key_count)
        return false;
    for (size_t i = 0; i < stored->key_count; i++) {
        size_t index = p->schema->key[i];
        if (!is_stored_as_read(p, index) ||
            !g_str_equal(stored->columns[stored->key[i]].name, p->schema->columns[index].name))
            return false;
    }
    return true;
}

static tarn_error *complete_from_stored(patches *p, key_state *state, const batch *b, size_t row) {
    if (batch_get(b, schema_find(b->schema, DELETED_COLUMN), row).boolean)
        return NULL;
    begin_row(p, &state->upsert);
    for (size_t i = 0; i < p->patch_column; i++) {
        if (!state->upsert.missing[i])
            continue;
        int found = schema_find(b->schema, p->schema->columns[i].name);
        if (!is_stored_as_read(p, i) || !batch_has(b, found, row))
            return NULL; // The builder forgets the row.
        builder_value(p->rows, i, p->schema->columns[i].type, batch_get(b, found, row));
    }
    state->is_written = true;
    return builder_end(p->rows, NULL, 0);
}

static tarn_error *complete_rows(void *context, batch *taken) {
    patches *p = context;
    g_autoptr(batch) b = taken;
    for (size_t row = 0; row < b->count; row++) {
        hashed_key key = key_of(p, b, row);
        TRY(complete_from_stored(p, g_hash_table_lookup(p->by_key, &key), b, row));
    }
    return NULL;
}

static tarn_error *write_from_stored_rows(patches *p) {
    if (!key_is_stored_as_read(p))
        return NULL;
    g_autoptr(key_buckets) keys = key_buckets_new(p->with.job, false);
    key_buckets_part *part = key_buckets_add_part(keys);
    for (guint i = 0; i < p->states->len; i++) {
        const key_state *state = p->states->pdata[i];
        if (!awaits_stored_row(state))
            continue;
        key_bytes key = key_of_row(state->upsert.batch, state->upsert.row, p->key_buffer);
        TRY(key_buckets_part_add(part, &(key_entry){.kind = ENTRY_UPSERT, .key = key}));
    }
    TRY(key_buckets_part_close(part));
    return key_buckets_count(keys) ? table_read_keys(p->with.stored, keys, complete_rows, p) : NULL;
}

// A row that the source no longer has is left out: the log goes on to delete or move it.
static tarn_error *fetch_the_rest(patches *p) {
    const schema *s = p->schema;
    g_autoptr(schema) key = schema_project(s, s->key, s->key_count);
    for (guint next = 0; next < p->states->len;) {
        g_autoptr(batch) keys = batch_new(key, BATCH_ROWS);
        for (; next < p->states->len && keys->count < BATCH_ROWS; next++) {
            const key_state *state = p->states->pdata[next];
            if (state->is_written || state->deletion.batch)
                continue;
            for (size_t i = 0; i < s->key_count; i++)
                batch_set(keys, i, keys->count,
                          batch_get(state->upsert.batch, s->key[i], state->upsert.row));
            keys->count++;
        }
        *p->with.has_fetched |= keys->count > 0;
        if (keys->count)
            TRY(p->with.ops->fetch(p->with.connector, p->with.plan, keys, p->with.next,
                                   p->next_lane));
    }
    return NULL;
}

static tarn_error *write_window(patches *p) {
    TRY(write_whole_rows(p));
    TRY(write_from_stored_rows(p));
    TRY(write_deletions(p));
    TRY(builder_flush(p->rows));
    TRY(fetch_the_rest(p));
    g_hash_table_remove_all(p->by_key);
    g_ptr_array_set_size(p->states, 0);
    g_ptr_array_set_size(p->batches, 0);
    arena_free(p->memory);
    p->memory = arena_new();
    p->size_bytes = 0;
    p->just_deleted = (change){0};
    return NULL;
}

static tarn_error *pass_refusals(patches *p, const batch *b) {
    batch *refused = batch_new(p->with.next->schema, 0);
    refused->origin = origin_ref(b->origin);
    for (guint i = 0; i < b->refusals->len; i++) {
        refusal r = g_array_index(b->refusals, refusal, i);
        r.has_key = false;
        batch_add_refusal(refused, &r);
    }
    return p->next_lane->put(p->next_lane, refused);
}

static patches *patches_of(batch_lane *lane) {
    return (patches *)((char *)lane - offsetof(patches, lane));
}

static tarn_error *put(batch_lane *self, batch *b) {
    patches *p = patches_of(self);
    g_ptr_array_add(p->batches, b);
    p->size_bytes += batch_size_bytes(b);
    if (p->batches->len == 1)
        TRY(builder_set_origin(p->rows, b->origin));
    if (b->refusals)
        TRY(pass_refusals(p, b));
    for (size_t row = 0; row < b->count; row++)
        if (b->changes[row] != CHANGE_SEEN)
            TRY(combine_change(p, b, row));
    size_t held = p->size_bytes + arena_size(p->memory);
    if (held < job_memory_bytes(p->with.job) / WINDOWS_IN_MEMORY)
        return NULL;
    if (!p->touched)
        p->touched = g_malloc0(TOUCHED_BITS / 8);
    g_hash_table_foreach(p->by_key, touch, p->touched);
    return write_window(p);
}

static tarn_error *close_lane(batch_lane *self) {
    patches *p = patches_of(self);
    TRY(write_window(p));
    return builder_finish(p->rows);
}

static batch_lane *open_lane(batch_sink *self) {
    patches *p = (patches *)self;
    g_assert(!p->next_lane);
    p->next_lane = p->with.next->open_lane(p->with.next);
    p->rows = builder_new(p->with.job, p->with.next, p->next_lane, &(value_syntax){0});
    return &p->lane;
}

patches *patches_new(const patches_options *settings) {
    const schema *whole = settings->next->schema;
    const column *last = &whole->columns[whole->column_count - 1];
    schema *patched = schema_without_last(whole);
    schema_add_column(patched, PATCH_COLUMN, last->type, true);
    schema_add_column(patched, last->name, last->type, true);
    patches *p = g_new(patches, 1);
    *p = (patches){
        .sink = {.schema = patched, .mode = MODE_MERGE, .is_mirror = true, .open_lane = open_lane},
        .lane = {.put = put, .close = close_lane},
        .with = *settings,
        .schema = patched,
        .patch_column = whole->column_count - 1,
        .key_buffer = g_byte_array_new(),
        .batches = g_ptr_array_new_with_free_func((GDestroyNotify)batch_free),
        .by_key = g_hash_table_new(hash_of, is_same_key),
        .states = g_ptr_array_new(),
        .memory = arena_new(),
    };
    return p;
}

batch_sink *patches_sink(patches *p) {
    return &p->sink;
}

void patches_free(patches *p) {
    if (!p)
        return;
    builder_free(p->rows);
    schema_unref(p->schema);
    g_byte_array_unref(p->key_buffer);
    g_free(p->touched);
    g_ptr_array_unref(p->batches);
    g_hash_table_unref(p->by_key);
    g_ptr_array_unref(p->states);
    arena_free(p->memory);
    g_free(p);
}
