#include "lake/table/data_file.h"

#include <unistd.h>

#include "base/limits.h"

#define SMALL_FILE_BYTES ((int64_t)(16 * MIB))

data_file *data_file_new(void) {
    return g_atomic_rc_box_new0(data_file);
}

data_file *data_file_ref(data_file *f) {
    return g_atomic_rc_box_acquire(f);
}

static void data_file_clear(void *file) {
    data_file *f = file;
    if (f->local)
        unlink(f->local);
    g_free(f->name);
    g_free(f->local);
    json_free(f->partition);
    g_bytes_unref(f->low);
    g_bytes_unref(f->high);
    g_free(f->stats);
}

void data_file_unref(data_file *f) {
    if (f)
        g_atomic_rc_box_release_full(f, data_file_clear);
}

static json *bound_to_json(GBytes *bound) {
    key_bytes key = key_from_bytes(bound);
    g_autofree char *text = g_base64_encode(key.data, key.size);
    return json_new_string(text);
}

static GBytes *bound_from_json(const json *j) {
    if (!json_text(j))
        return NULL;
    gsize size = 0;
    guchar *bytes = g_base64_decode(json_text(j), &size);
    return g_bytes_new_take(bytes, size);
}

json *data_file_to_json(const data_file *f) {
    json *j = json_new_object();
    json_add(j, "name", json_new_string(f->name));
    json_add(j, "rows", json_new_int(f->rows));
    json_add(j, "size", json_new_int(f->size));
    json_add(j, "width", json_new_int((int64_t)f->width));
    if (f->partition)
        json_add(j, "partition", json_copy(f->partition));
    if (f->low) {
        json_add(j, "low", bound_to_json(f->low));
        json_add(j, "high", bound_to_json(f->high));
    }
    if (f->last_version) {
        json_add(j, "first_version", json_new_int(f->first_version));
        json_add(j, "last_version", json_new_int(f->last_version));
    }
    if (f->sorted)
        json_add(j, "sorted", json_new_boolean(true));
    if (f->foreign)
        json_add(j, "foreign", json_new_boolean(true));
    return j;
}

tarn_error *data_file_from_json(const json *j, data_file **out) {
    g_autoptr(data_file) f = data_file_new();
    f->name = g_strdup(json_text_at(j, "name"));
    f->rows = json_int(json_get(j, "rows"), -1);
    f->size = json_int(json_get(j, "size"), -1);
    f->width = json_int(json_get(j, "width"), 0);
    f->partition = json_copy(json_get(j, "partition"));
    f->low = bound_from_json(json_get(j, "low"));
    f->high = bound_from_json(json_get(j, "high"));
    f->sorted = json_is_true(json_get(j, "sorted"));
    f->foreign = json_is_true(json_get(j, "foreign"));
    f->first_version = json_int(json_get(j, "first_version"), 0);
    f->last_version = json_int(json_get(j, "last_version"), 0);
    f->stats = g_strdup(json_text_at(j, "stats"));
    if (!f->name || f->rows < 0 || f->size < 0 || !f->width || !f->low != !f->high)
        return error_new(TARN_REFUSED, "the record of a data file is incomplete");
    *out = g_steal_pointer(&f);
    return NULL;
}

key_bytes key_from_bytes(GBytes *bytes) {
    key_bytes key = {0};
    key.data = g_bytes_get_data(bytes, &key.size);
    return key;
}

bool data_file_may_hold(const data_file *f, key_bytes key) {
    key = key_range_cut(key);
    return !f->low || (key_compare(key_from_bytes(f->low), key) <= 0 &&
                       key_compare(key, key_from_bytes(f->high)) <= 0);
}

GPtrArray *data_files_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)data_file_unref);
}

void data_files_extend(GPtrArray *files, const GPtrArray *more) {
    for (guint i = 0; i < more->len; i++)
        g_ptr_array_add(files, data_file_ref(data_files_at(more, i)));
}

GPtrArray *data_files_copy(const GPtrArray *files) {
    GPtrArray *copy = data_files_new();
    data_files_extend(copy, files);
    return copy;
}

GPtrArray *data_files_of_one(data_file *f) {
    GPtrArray *files = data_files_new();
    g_ptr_array_add(files, data_file_ref(f));
    return files;
}

int64_t data_files_rows(const GPtrArray *files) {
    int64_t rows = 0;
    for (guint i = 0; i < files->len; i++)
        rows += data_files_at(files, i)->rows;
    return rows;
}

GPtrArray *data_files_without(const GPtrArray *files, const GPtrArray *other) {
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < other->len; i++)
        if (data_files_at(other, i)->name)
            g_hash_table_add(names, data_files_at(other, i)->name);
    GPtrArray *rest = data_files_new();
    for (guint i = 0; i < files->len; i++) {
        data_file *f = data_files_at(files, i);
        if (!f->name || !g_hash_table_contains(names, f->name))
            g_ptr_array_add(rest, data_file_ref(f));
    }
    return rest;
}

static void *tombstone_schema_new(G_GNUC_UNUSED void *unused) {
    schema *s = schema_new();
    schema_add_column(s, "key", (column_type){.kind = TYPE_BINARY}, false);
    schema_add_column(s, "sequence", (column_type){.kind = TYPE_INT64}, false);
    schema_add_key(s, TOMBSTONE_KEY);
    return s;
}

file_layout file_layout_of_tombstones(lake *l, const char *dataset_id) {
    static GOnce once = G_ONCE_INIT;
    const schema *s = g_once(&once, tombstone_schema_new, NULL);
    return (file_layout){.lake = l, .dataset_id = dataset_id, .schema = s};
}

bool data_file_is_small(const file_layout *layout, const data_file *f) {
    return f->rows < layout->lake->file_rows / 2 && f->size < SMALL_FILE_BYTES;
}

// Fills `paths`, which has a place for each key.
static tarn_error *fetch_keys(store *s, const GPtrArray *keys, const int64_t *sizes, char **paths) {
    if (s->ops->fetch_each)
        return s->ops->fetch_each(s, (const char *const *)keys->pdata, sizes, keys->len, paths);
    for (guint i = 0; i < keys->len; i++)
        TRY(s->ops->fetch(s, keys->pdata[i], &paths[i]));
    return NULL;
}

tarn_error *data_files_fetch(const file_layout *layout, const GPtrArray *files, GArray **out) {
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_autofree int64_t *sizes = g_new(int64_t, files->len);
    for (guint i = 0; i < files->len; i++) {
        const data_file *f = data_files_at(files, i);
        sizes[keys->len] = f->size;
        if (!f->local)
            g_ptr_array_add(keys, g_strconcat(layout->dataset_id, "/", f->name, NULL));
    }
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(paths, (int)keys->len);
    TRY(fetch_keys(layout->lake->store, keys, sizes, (char **)paths->pdata));
    *out = parquet_files_new();
    for (guint i = 0, next = 0; i < files->len; i++) {
        const data_file *f = data_files_at(files, i);
        parquet_file file = {.path = g_strdup(f->local ? f->local : paths->pdata[next++]),
                             .width = f->width,
                             .constants = f->foreign ? json_copy(f->partition) : NULL,
                             .is_foreign = f->foreign};
        g_array_append_val(*out, file);
    }
    return NULL;
}

tarn_error *data_files_open(const file_layout *layout, const GPtrArray *files,
                            const parquet_scan *how, parquet_reader **out) {
    g_autoptr(GArray) fetched = NULL;
    TRY(data_files_fetch(layout, files, &fetched));
    parquet_scan scan = how ? *how : (parquet_scan){0};
    scan.schema = layout->schema;
    scan.files = (const parquet_file *)(void *)fetched->data;
    scan.file_count = fetched->len;
    return parquet_reader_open(layout->lake->engine, &scan, out);
}

tarn_error *data_files_read(const file_layout *layout, const GPtrArray *files,
                            const parquet_scan *how, batch_handler handler, void *context) {
    if (files->len == 0)
        return NULL;
    g_autoptr(parquet_reader) reader = NULL;
    TRY(data_files_open(layout, files, how, &reader));
    for (;;) {
        batch *b = NULL;
        TRY(parquet_reader_next(reader, &b));
        if (!b)
            return NULL;
        TRY(handler(context, b));
    }
}

tarn_error *data_files_find_missing(const file_layout *layout, const GPtrArray *files,
                                    const char **name) {
    store *s = layout->lake->store;
    *name = NULL;
    for (guint i = 0; i < files->len && !*name; i++) {
        const data_file *f = data_files_at(files, i);
        g_autofree char *key = g_strconcat(layout->dataset_id, "/", f->name, NULL);
        g_autoptr(store_object) object = NULL;
        TRY(s->ops->stat(s, key, &object));
        *name = object ? NULL : f->name;
    }
    return NULL;
}
