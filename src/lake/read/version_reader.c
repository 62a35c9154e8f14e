#include "lake/read/version_reader.h"

#include "lake/table/foreign.h"
#include "lake/tail/by_key.h"

// The base is read in groups of files. Under a tail each is twice as large as the one before: the
// first rows then come early, and the tail's keys are matched only a few times.
struct version_reader {
    char *dataset_id;
    schema *stored, *wanted;
    file_layout layout;
    content content;
    key_buckets *changed_keys; // NULL without a tail.
    int64_t offset;            // Rows still to skip.
    int64_t limit;

    guint next_file, group_size;
    parquet_reader *group; // NULL between groups.
    row_set *changed;      // The group's rows that the tail has keys of.
    int64_t next_row;      // In that set.
    replay *tail_rows;     // NULL until the base has been read.
};

void version_reader_free(version_reader *r) {
    if (!r)
        return;
    replay_free(r->tail_rows);
    g_free(r->changed);
    parquet_reader_free(r->group);
    key_buckets_free(r->changed_keys);
    content_clear(&r->content);
    schema_unref(r->stored);
    schema_unref(r->wanted);
    g_free(r->dataset_id);
    g_free(r);
}

// Opens those of the next group's files that have rows between the offset and the limit.
static tarn_error *open_group(version_reader *r) {
    g_autoptr(GPtrArray) group = data_files_new(), files = data_files_new();
    while (group->len < r->group_size && r->next_file < r->content.files->len)
        g_ptr_array_add(group, data_file_ref(data_files_at(r->content.files, r->next_file++)));
    r->group_size *= 2;
    g_clear_pointer(&r->changed, g_free);
    if (r->changed_keys)
        TRY(by_key_find(&r->layout, group, r->changed_keys, &r->changed));
    int64_t first = r->next_row = 0, covered = 0;
    for (guint i = 0; i < group->len && covered - r->offset < r->limit; i++) {
        data_file *f = data_files_at(group, i);
        int64_t rows = f->rows - (r->changed ? row_set_count(r->changed, first, f->rows) : 0);
        first += f->rows;
        if (files->len == 0 && rows <= r->offset) {
            r->offset -= rows;
            r->next_row = first;
        } else {
            g_ptr_array_add(files, data_file_ref(f));
            covered += rows;
        }
    }
    if (files->len == 0)
        return NULL;
    parquet_scan how = {.wanted = r->wanted, .offset = r->changed ? 0 : r->offset};
    r->offset -= how.offset;
    return data_files_open(&r->layout, files, &how, &r->group);
}

tarn_error *table_open_reader(const table *t, const schema *wanted, int64_t offset, int64_t limit,
                              version_reader **out) {
    TRY(foreign_check_reading(t));
    g_autoptr(version_reader) r = g_new(version_reader, 1);
    *r = (version_reader){.dataset_id = g_strdup(t->id),
                          .stored = t->schema ? schema_ref(t->schema) : NULL,
                          .wanted = wanted ? schema_ref(wanted) : NULL,
                          .content = content_copy(&t->content),
                          .offset = offset,
                          .limit = limit < 0 ? INT64_MAX : limit,
                          .group_size = t->content.files->len};
    r->layout = (file_layout){.lake = t->lake, .dataset_id = r->dataset_id, .schema = r->stored};
    if (!tail_is_empty(&r->content.tail)) {
        r->changed_keys = key_buckets_new(t->lake->job, false);
        TRY(tail_slice_add_keys(&r->layout, tail_slice_of_all(&r->content.tail), r->changed_keys));
        r->group_size = limit < 0 ? r->group_size : 1;
    }
    // Opened now, so that a version which cannot be fetched fails before its first row.
    TRY(open_group(r));
    *out = g_steal_pointer(&r);
    return NULL;
}

static tarn_error *next_of_base(version_reader *r, batch **out) {
    TRY(parquet_reader_next(r->group, out));
    if (!*out) {
        g_clear_pointer(&r->group, parquet_reader_free);
        return NULL;
    }
    bool stays[BATCH_ROWS];
    for (size_t row = 0; r->changed && row < (*out)->count; row++)
        stays[row] = !row_set_has(r->changed, r->next_row++);
    if (r->changed)
        batch_keep(*out, stays);
    return NULL;
}

static tarn_error *next_of_tail(version_reader *r, batch **out) {
    if (!r->tail_rows) {
        r->tail_rows = replay_new(&r->layout, r->content.tail.retired);
        TRY(by_key_gather(&r->layout, &r->content, NULL, r->tail_rows));
    }
    g_autoptr(batch) b = NULL;
    TRY(replay_next(r->tail_rows, &b));
    *out = b && r->wanted ? batch_copy_as(b, r->wanted, NULL) : g_steal_pointer(&b);
    return NULL;
}

static void skip_offset(version_reader *r, batch *b) {
    size_t skipped = MIN((uint64_t)r->offset, b->count);
    bool stays[BATCH_ROWS];
    for (size_t row = 0; skipped && row < b->count; row++)
        stays[row] = row >= skipped;
    if (skipped)
        batch_keep(b, stays);
    r->offset -= (int64_t)skipped;
}

tarn_error *version_reader_next(version_reader *r, batch **out) {
    for (*out = NULL; !*out && r->limit > 0;) {
        g_autoptr(batch) b = NULL;
        if (r->group) {
            TRY(next_of_base(r, &b));
        } else if (r->next_file < r->content.files->len) {
            TRY(open_group(r));
        } else {
            TRY(r->changed_keys ? next_of_tail(r, &b) : NULL);
            if (!b)
                break;
        }
        if (!b)
            continue;
        skip_offset(r, b);
        b->count = MIN(b->count, (uint64_t)r->limit);
        r->limit -= (int64_t)b->count;
        *out = b->count ? g_steal_pointer(&b) : NULL;
    }
    return NULL;
}

tarn_error *table_read(const table *t, const schema *wanted, int64_t offset, int64_t limit,
                       batch_handler handler, void *context) {
    g_autoptr(version_reader) reader = NULL;
    TRY(table_open_reader(t, wanted, offset, limit, &reader));
    for (;;) {
        batch *b = NULL;
        TRY(version_reader_next(reader, &b));
        if (!b)
            return NULL;
        TRY(handler(context, b));
    }
}

tarn_error *table_read_keys(const table *t, const key_buckets *keys, batch_handler handler,
                            void *context) {
    TRY(foreign_check_reading(t));
    file_layout layout = table_layout(t);
    g_autoptr(replay) r = replay_new(&layout, t->content.tail.retired);
    TRY(by_key_gather(&layout, &t->content, keys, r));
    return replay_drain(r, handler, context);
}
