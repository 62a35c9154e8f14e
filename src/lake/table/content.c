#include "lake/table/content.h"

content content_empty(void) {
    return (content){
        .files = data_files_new(), .tombstones = data_files_new(), .tail = tail_empty()};
}

content content_copy(const content *c) {
    return (content){data_files_copy(c->files), data_files_copy(c->tombstones), c->digest,
                     c->digest_omits_synced_at, tail_copy(&c->tail)};
}

bool content_is_empty(const content *c) {
    return c->files->len == 0 && c->tombstones->len == 0 && tail_is_empty(&c->tail);
}

void content_clear(content *c) {
    g_clear_pointer(&c->files, g_ptr_array_unref);
    g_clear_pointer(&c->tombstones, g_ptr_array_unref);
    tail_clear(&c->tail);
}

static json *upserts_of(int64_t version) {
    json *constants = json_new_object();
    json_add(constants, TAIL_VERSION_COLUMN, json_new_int(version));
    json_add(constants, TAIL_OPERATION_COLUMN, json_new_int(TAIL_UPSERT));
    return constants;
}

tarn_error *content_fetch(const content *c, const file_layout *layout, version_files **out) {
    g_autoptr(version_files) v = version_files_new();
    TRY(data_files_fetch(layout, c->files, &v->base));
    const GPtrArray *files = c->tail.files;
    if (files->len > 0) {
        v->tail_schema = tail_schema_new(layout->schema);
        file_layout of_tail = file_layout_of_tail(layout, v->tail_schema);
        TRY(data_files_fetch(&of_tail, files, &v->tail));
        for (guint i = 0; i < files->len; i++)
            if (tail_file_is_bare(data_files_at(files, i), layout->schema))
                g_array_index(v->tail, parquet_file, i).constants =
                    upserts_of(data_files_at(files, i)->last_version);
        v->base_version = c->tail.base_version;
        v->has_one_version = data_files_at(files, 0)->first_version ==
                             data_files_at(files, files->len - 1)->last_version;
        v->has_marks = c->tail.totals.marks > 0;
        v->retired = g_strdupv(c->tail.retired);
    }
    *out = g_steal_pointer(&v);
    return NULL;
}

row_hasher *content_hasher(const content *c, const schema *s) {
    g_autoptr(schema) ruled = schema_copy(s);
    ruled->has_own_synced_at = c->digest_omits_synced_at;
    return row_hasher_new(ruled);
}

typedef struct {
    row_hasher *hasher;
    uint128 digest;
    int64_t rows;
} measurement;

static tarn_error *measure_batch(void *context, batch *b) {
    measurement *m = context;
    uint128 hashes[BATCH_ROWS];
    row_hasher_batch(m->hasher, b, hashes);
    for (size_t row = 0; row < b->count; row++)
        m->digest += hashes[row];
    m->rows += (int64_t)b->count;
    batch_free(b);
    return NULL;
}

tarn_error *content_measure(const content *c, const file_layout *layout, uint128 *digest,
                            int64_t *rows) {
    g_autoptr(row_hasher) hasher = content_hasher(c, layout->schema);
    measurement m = {.hasher = hasher};
    TRY(data_files_read(layout, c->files, NULL, measure_batch, &m));
    *digest = m.digest;
    *rows = m.rows;
    return NULL;
}

tarn_error *content_rehash(content *c, const file_layout *layout, bool *has_read) {
    content next = *c;
    next.digest_omits_synced_at = layout->schema->has_own_synced_at;
    *has_read = next.digest_omits_synced_at != c->digest_omits_synced_at && c->files->len > 0 &&
                schema_find(layout->schema, SYNCED_AT_COLUMN) >= 0;
    if (*has_read) {
        uint128 before = 0, after = 0;
        int64_t rows = 0;
        TRY(content_measure(c, layout, &before, &rows));
        TRY(content_measure(&next, layout, &after, &rows));
        // Only the difference is added, so that a damaged file still shows as one.
        next.digest += after - before;
    }
    *c = next;
    return NULL;
}
