// Copies a table in such a way that a part of it is never read as if it were whole.
#include "base/text.h"
#include "delta/folder.h"

#define ORIGINAL_KEY "tarnCopyOf"
enum {
    COPY_ATTEMPTS = 3
};

tarn_error *delta_read_copy_mark(const delta_log *log, bool *is_marked, char **original) {
    g_autofree char *key = log_hint_key(log);
    g_autoptr(GBytes) bytes = NULL;
    TRY(log->store->ops->get(log->store, key, &bytes));
    g_autoptr(json) hint = NULL;
    if (bytes)
        error_free(json_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &hint));
    *is_marked = json_is_true(json_get(hint, DROPPING_KEY));
    *original = *is_marked ? g_strdup(json_text_at(hint, ORIGINAL_KEY)) : NULL;
    return NULL;
}

static tarn_error *put_mark(const delta_log *log, const char *key, const char *original) {
    g_autoptr(json) mark = json_new_object();
    json_add(mark, DROPPING_KEY, json_new_boolean(true));
    json_add(mark, ORIGINAL_KEY, json_new_string(original));
    char *text = json_to_text(mark);
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, strlen(text));
    bool created = false;
    return log->store->ops->put_if_absent(log->store, key, bytes, &created);
}

// A writer whose first entry lands after the listing finds the mark, and withdraws the entry.
tarn_error *delta_claim_for_copy(const delta_log *log, const char *original, bool *claimed) {
    g_autofree char *key = log_hint_key(log), *marked_for = NULL;
    TRY(put_mark(log, key, original));
    TRY(delta_read_copy_mark(log, claimed, &marked_for));
    *claimed = g_strcmp0(marked_for, original) == 0;
    if (!*claimed)
        return NULL;
    int64_t head = -1;
    TRY(delta_list_head(log, &head));
    *claimed = head < 0;
    return *claimed ? NULL : log->store->ops->remove(log->store, key);
}

// The names below the table's folder, but for its hint and temporary files.
static tarn_error *list_names(const delta_log *log, GHashTable *names) {
    g_autoptr(GPtrArray) objects = NULL;
    TRY(log->store->ops->list(log->store, log->folder, true, &objects));
    g_autofree char *hint = log_hint_key(log);
    for (guint i = 0; i < objects->len; i++) {
        const char *key = ((const store_object *)objects->pdata[i])->key;
        bool is_temporary = strrchr(key, '/')[1] == '.' && g_str_has_suffix(key, ".tmp");
        if (!is_temporary && !g_str_has_suffix(key, "/") && !g_str_equal(key, hint))
            g_hash_table_add(names, g_strdup(key + strlen(log->folder)));
    }
    return NULL;
}

// The keys in `folder` of the names that `other` lacks, sorted.
static GPtrArray *keys_without(const char *folder, GHashTable *names, GHashTable *other) {
    GPtrArray *keys = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, names);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);)
        if (!g_hash_table_contains(other, name))
            g_ptr_array_add(keys, g_strconcat(folder, name, NULL));
    text_sort(keys);
    return keys;
}

static tarn_error *copy_objects(const delta_log *original, const delta_log *copy) {
    store *s = copy->store;
    g_autoptr(GHashTable) wanted = text_set_new(), present = text_set_new();
    TRY(list_names(original, wanted));
    TRY(list_names(copy, present));
    g_autoptr(GPtrArray) surplus = keys_without(copy->folder, present, wanted);
    for (guint i = 0; i < surplus->len; i++)
        TRY(s->ops->remove(s, surplus->pdata[i]));
    g_autoptr(GPtrArray) keys = keys_without(original->folder, wanted, present);
    g_autoptr(GPtrArray) targets = keys_without(copy->folder, wanted, present);
    return s->ops->copy(s, (const char *const *)keys->pdata, (const char *const *)targets->pdata,
                        keys->len);
}

static tarn_error *copy_over(store *s, const char *key, const char *target) {
    g_autoptr(GBytes) bytes = NULL;
    TRY(s->ops->get(s, key, &bytes));
    return bytes ? s->ops->replace(s, target, bytes) : s->ops->remove(s, target);
}

tarn_error *delta_copy(const delta_log *original, const delta_log *copy) {
    // A clean-up that has committed, or a writer that has lost, may still be removing files.
    for (int made = 1;; made++) {
        TRY(job_check(copy->job));
        g_autoptr(tarn_error) e = copy_objects(original, copy);
        if (!e)
            break;
        if (made == COPY_ATTEMPTS)
            return g_steal_pointer(&e);
    }
    // The first entry's name may have been held by a writer that came too late, and then left it.
    g_autofree char *entry = log_entry_key(original, 0), *copied_entry = log_entry_key(copy, 0);
    TRY(copy_over(copy->store, entry, copied_entry));
    g_autofree char *hint = log_hint_key(original), *mark = log_hint_key(copy);
    return copy_over(copy->store, hint, mark);
}
