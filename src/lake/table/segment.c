#include "lake/table/segment.h"

#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"

// A map keeps up to this many entries in the state file itself. A list's segments have about as
// many.
enum {
    SEGMENT_ENTRIES = 64,
    LONGEST_PAGE_ENTRIES = 2 * SEGMENT_ENTRIES, // Every commit writes a list's last page again.
};

struct commit_files {
    lake *lake;
    const char *dataset_id;
    arena *memory;
    GArray *uploads;
    GPtrArray *own_paths;
    const char *shared_key; // Of one of the uploads, or NULL.
};

commit_files *commit_files_new(lake *l, const char *dataset_id) {
    commit_files *pending = g_new0(commit_files, 1);
    pending->lake = l;
    pending->memory = arena_new();
    pending->dataset_id = arena_strdup(pending->memory, dataset_id);
    pending->uploads = g_array_new(FALSE, FALSE, sizeof(store_upload));
    pending->own_paths = g_ptr_array_new_with_free_func(g_free);
    return pending;
}

void commit_files_free(commit_files *pending) {
    if (!pending)
        return;
    for (guint i = 0; i < pending->own_paths->len; i++)
        unlink(pending->own_paths->pdata[i]);
    g_ptr_array_unref(pending->own_paths);
    g_array_unref(pending->uploads);
    arena_free(pending->memory);
    g_free(pending);
}

static void add_upload(commit_files *pending, const char *path, const char *name) {
    store_upload upload = {path, arena_printf(pending->memory, "%s/%s", pending->dataset_id, name)};
    g_array_append_val(pending->uploads, upload);
}

static const char *new_name(commit_files *pending, const char *prefix, const char *suffix) {
    enum {
        RANDOM_BYTES = 16
    };
    g_autofree char *random = text_random_hex(RANDOM_BYTES);
    return arena_printf(pending->memory, "%s%s%s", prefix, random, suffix);
}

const char *commit_files_add_file(commit_files *pending, const char *path, const char *prefix,
                                  const char *suffix) {
    const char *name = new_name(pending, prefix, suffix);
    add_upload(pending, arena_strdup(pending->memory, path), name);
    return name;
}

void commit_files_add_data(commit_files *pending, data_file *f, file_role role) {
    static const char *const suffixes[] = {[FILE_OF_ROWS] = ".parquet",
                                           [FILE_OF_TOMBSTONES] = "-tombstones.parquet",
                                           [FILE_OF_TAIL] = "-tail.parquet"};
    g_free(f->name);
    f->name = g_strdup(commit_files_add_file(
        pending, f->local, role == FILE_OF_ROWS ? "" : STATE_FOLDER, suffixes[role]));
}

tarn_error *commit_files_add_json(commit_files *pending, const char *name, const json *j) {
    char *path = NULL;
    TRY(job_scratch_path(pending->lake->job, ".json", &path));
    g_ptr_array_add(pending->own_paths, path);
    g_autofree char *text = json_to_text(j);
    TRY(file_create(path, 0666, text, strlen(text)));
    add_upload(pending, path, name);
    return NULL;
}

tarn_error *commit_files_add_shared(commit_files *pending, const char *name, const json *j) {
    TRY(commit_files_add_json(pending, name, j));
    pending->shared_key =
        g_array_index(pending->uploads, store_upload, pending->uploads->len - 1).key;
    return NULL;
}

tarn_error *commit_files_upload(commit_files *pending) {
    store *s = pending->lake->store;
    if (pending->uploads->len == 0)
        return NULL;
    return s->ops->upload(s, &g_array_index(pending->uploads, store_upload, 0),
                          pending->uploads->len);
}

void commit_files_remove(commit_files *pending) {
    store *s = pending->lake->store;
    for (guint i = 0; i < pending->uploads->len; i++) {
        const char *key = g_array_index(pending->uploads, store_upload, i).key;
        if (key != pending->shared_key)
            error_free(s->ops->remove(s, key));
    }
}

// Writes `body` as a new segment, and adds its record to `segments`.
static tarn_error *add_segment(commit_files *pending, const json *body, json *segments,
                               const char *key, json *detail) {
    json *segment = json_push(segments, json_new_object());
    const char *name = new_name(pending, STATE_FOLDER, "-segment.json");
    json_add(segment, "name", json_new_string(name));
    json_add(segment, key, detail);
    return commit_files_add_json(pending, name, body);
}

static tarn_error *read_segment(const table *t, const json *segment, json **out) {
    const char *name = json_text_at(segment, "name");
    return table_read_json(t, name ? name : STATE_FOLDER "unnamed-segment.json", out);
}

void segment_names(const json *map_or_list, GHashTable *names) {
    const json *segments = json_get(map_or_list, "segments");
    for (size_t i = 0; i < json_count(segments); i++)
        g_hash_table_add(names, g_strdup(json_text_at(json_at(segments, i), "name")));
}

GHashTable *texts_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

// Entries are read newest first, so one that is already in `texts` wins.
static void add_older(GHashTable *texts, const json *object) {
    for (size_t i = 0; i < json_count(object); i++)
        if (!g_hash_table_contains(texts, json_key_at(object, i)))
            g_hash_table_insert(texts, g_strdup(json_key_at(object, i)),
                                g_strdup(json_text(json_at(object, i))));
}

static tarn_error *add_older_segment(const table *t, const json *segment, GHashTable *texts) {
    g_autoptr(json) body = NULL;
    TRY(read_segment(t, segment, &body));
    add_older(texts, body);
    return NULL;
}

size_t segment_map_parts(const json *map) {
    return 1 + json_count(json_get(map, "segments"));
}

tarn_error *segment_map_load_part(const table *t, const json *map, size_t part, GHashTable *texts) {
    const json *segments = json_get(map, "segments");
    if (part > 0)
        return add_older_segment(t, json_at(segments, json_count(segments) - part), texts);
    add_older(texts, json_get(map, "recent"));
    return NULL;
}

tarn_error *segment_map_load(const table *t, const json *map, GHashTable *texts) {
    for (size_t part = 0; part < segment_map_parts(map); part++)
        TRY(segment_map_load_part(t, map, part, texts));
    return NULL;
}

static void add_text(void *name, void *text, void *object) {
    json_add(object, name, json_new_string(text));
}

static json *texts_to_json(GHashTable *texts) {
    json *object = json_new_object();
    g_hash_table_foreach(texts, add_text, object);
    return object;
}

tarn_error *segment_map_update(const table *t, const json *map, GHashTable *changes,
                               GHRFunc has_expired, commit_files *pending, json **out) {
    g_autoptr(GHashTable) texts = texts_new();
    g_autoptr(json) newest = texts_to_json(changes);
    add_older(texts, newest);
    add_older(texts, json_get(map, "recent"));
    bool spills = g_hash_table_size(texts) > SEGMENT_ENTRIES;

    // Each segment stays more than twice the size of the next, so there are few.
    const json *old = json_get(map, "segments");
    size_t kept = json_count(old);
    while (spills && kept > 0 &&
           json_int(json_get(json_at(old, kept - 1), "count"), 0) <=
               2 * (int64_t)g_hash_table_size(texts))
        TRY(add_older_segment(t, json_at(old, --kept), texts));
    if (spills && has_expired)
        g_hash_table_foreach_remove(texts, has_expired, NULL);

    g_autoptr(json) updated = json_new_object();
    json *segments = json_add(updated, "segments", json_new_array());
    for (size_t i = 0; i < kept; i++)
        json_push(segments, json_copy(json_at(old, i)));
    g_autoptr(json) body = texts_to_json(texts);
    if (spills)
        TRY(add_segment(pending, body, segments, "count", json_new_int((int64_t)json_count(body))));
    json_add(updated, "recent", spills ? json_new_object() : g_steal_pointer(&body));
    *out = g_steal_pointer(&updated);
    return NULL;
}

static tarn_error *add_files(const json *records, GPtrArray *files) {
    if (json_kind_of(records) != JSON_ARRAY)
        return error_new(TARN_REFUSED, "a list of data files is missing");
    for (size_t i = 0; i < json_count(records); i++) {
        data_file *f = NULL;
        TRY(data_file_from_json(json_at(records, i), &f));
        g_ptr_array_add(files, f);
    }
    return NULL;
}

tarn_error *segment_list_load(const table *t, const json *list, GPtrArray *files) {
    const json *segments = json_get(list, "segments");
    for (size_t i = 0; i < json_count(segments); i++) {
        g_autoptr(json) records = NULL;
        TRY(read_segment(t, json_at(segments, i), &records));
        TRY(add_files(records, files));
    }
    return add_files(json_get(list, "recent"), files);
}

static tarn_error *save_page(const json *previous, const json *page, commit_files *pending,
                             json *segments) {
    g_autofree char *text = json_to_text(page);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    const json *old = json_get(previous, "segments");
    for (size_t i = 0; i < json_count(old); i++) {
        if (g_strcmp0(json_text_at(json_at(old, i), "hash"), hash) == 0) {
            json_push(segments, json_copy(json_at(old, i)));
            return NULL;
        }
    }
    return add_segment(pending, page, segments, "hash", json_new_string(hash));
}

tarn_error *segment_list_save(const json *previous, const json *records, commit_files *pending,
                              json **out) {
    g_autoptr(json) list = json_new_object();
    json *segments = json_add(list, "segments", json_new_array());
    g_autoptr(json) page = json_new_array();
    for (size_t i = 0; i < json_count(records); i++) {
        // A hash of the file's name decides where a page ends, so a change in one page leaves the
        // others as they are.
        const json *name = json_get(json_push(page, json_copy(json_at(records, i))), "name");
        bool ends = XXH3_64bits(json_text(name), json_text_size(name)) % SEGMENT_ENTRIES == 0 ||
                    json_count(page) == LONGEST_PAGE_ENTRIES;
        if (json_count(records) > SEGMENT_ENTRIES && ends) {
            TRY(save_page(previous, page, pending, segments));
            json_free(page);
            page = json_new_array();
        }
    }
    json_add(list, "recent", g_steal_pointer(&page));
    *out = g_steal_pointer(&list);
    return NULL;
}
