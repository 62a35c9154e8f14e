#include "delta/folder.h"

#include <inttypes.h>
#include <string.h>

#define NUMBERED "%s/_delta_log/%020" PRId64

enum {
    NUMBER_DIGITS = 20,
    PART_DIGITS = 10,
};

char *log_entry_key(const delta_log *log, int64_t number) {
    return g_strdup_printf(NUMBERED ".json", log->folder, number);
}

char *log_checkpoint_key(const delta_log *log, int64_t number) {
    return g_strdup_printf(NUMBERED ".checkpoint.parquet", log->folder, number);
}

static char *part_key(const delta_log *log, int64_t number, int64_t part, int64_t parts) {
    return g_strdup_printf(NUMBERED ".checkpoint.%010" PRId64 ".%010" PRId64 ".parquet",
                           log->folder, number, part, parts);
}

char *log_hint_key(const delta_log *log) {
    return g_strconcat(log->folder, "/_delta_log/_last_checkpoint", NULL);
}

static const char *name_of(const char *key) {
    return strrchr(key, '/') + 1;
}

// The number that exactly `count` digits and a point spell, or -1.
static int64_t read_digits(const char *text, size_t count) {
    if (strspn(text, G_CSET_DIGITS) != count || text[count] != '.')
        return -1;
    uint64_t number = g_ascii_strtoull(text, NULL, 10);
    return number < INT64_MAX / 4 ? (int64_t)number : -1; // Leaves room to probe beyond it.
}

int64_t log_key_number(const char *key) {
    return read_digits(name_of(key), NUMBER_DIGITS);
}

static const char *key_at(const log_listing *listing, size_t index) {
    return ((const store_object *)listing->objects->pdata[index])->key;
}

// The keys of the log checkpoint that begins with the object at `index`. NULL if none does, or if
// a part is missing.
static GPtrArray *checkpoint_parts(const delta_log *log, const log_listing *listing, size_t index) {
    const char *key = key_at(listing, index);
    const char *kind = name_of(key) + NUMBER_DIGITS;
    if (!g_str_has_prefix(kind, ".checkpoint.") || !g_str_has_suffix(kind, ".parquet"))
        return NULL;
    const char *rest = kind + strlen(".checkpoint.");
    int64_t part = read_digits(rest, PART_DIGITS);
    int64_t parts = part < 0 ? 1 : read_digits(rest + PART_DIGITS + 1, PART_DIGITS);
    if (part == 0 || part > 1)
        return NULL;
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_ptr_array_add(keys, (char *)key);
    for (size_t i = index + 1; i < listing->objects->len && keys->len < parts; i++) {
        g_autofree char *next = part_key(log, log_key_number(key), keys->len + 1, parts);
        if (g_str_equal(key_at(listing, i), next))
            g_ptr_array_add(keys, (char *)key_at(listing, i));
    }
    return keys->len == parts ? g_steal_pointer(&keys) : NULL;
}

static void log_checkpoint_clear(void *checkpoint) {
    g_ptr_array_unref(((log_checkpoint *)checkpoint)->keys);
}

tarn_error *log_list(const delta_log *log, log_listing **out) {
    g_autofree char *folder = g_strconcat(log->folder, "/_delta_log", NULL);
    GPtrArray *objects = NULL;
    TRY(log->store->ops->list(log->store, folder, false, &objects));
    log_listing *listing = g_new(log_listing, 1);
    *listing = (log_listing){objects, g_array_new(false, false, sizeof(log_checkpoint)), -1};
    g_array_set_clear_func(listing->checkpoints, log_checkpoint_clear);
    for (size_t i = objects->len; i-- > 0;)
        if (log_key_number(key_at(listing, i)) < 0)
            g_ptr_array_remove_index(objects, i);
    for (size_t i = 0; i < objects->len; i++) {
        const char *key = key_at(listing, i);
        log_checkpoint found = {log_key_number(key), checkpoint_parts(log, listing, i)};
        if (found.keys)
            g_array_append_val(listing->checkpoints, found);
        if (g_str_equal(name_of(key) + NUMBER_DIGITS, ".json"))
            listing->newest_entry = found.number;
    }
    *out = listing;
    return NULL;
}

const log_checkpoint *log_listing_checkpoint(const log_listing *listing, int64_t number) {
    for (size_t i = listing->checkpoints->len; i-- > 0;) {
        const log_checkpoint *checkpoint = &g_array_index(listing->checkpoints, log_checkpoint, i);
        if (checkpoint->number <= number)
            return checkpoint;
    }
    return NULL;
}

void log_listing_free(log_listing *listing) {
    if (!listing)
        return;
    g_array_unref(listing->checkpoints);
    g_ptr_array_unref(listing->objects);
    g_free(listing);
}

tarn_error *log_read_hint(const delta_log *log, int64_t *number) {
    *number = -1;
    g_autofree char *key = log_hint_key(log);
    g_autoptr(GBytes) bytes = NULL;
    TRY(log->store->ops->get(log->store, key, &bytes));
    g_autoptr(json) hint = NULL;
    if (bytes)
        error_free(json_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &hint));
    int64_t named = json_int(json_get(hint, "version"), -1);
    int64_t parts = json_int(json_get(hint, "parts"), 1);
    if (json_is_true(json_get(hint, DROPPING_KEY)))
        *number = HINT_DROPPING;
    if (named < 0)
        return NULL;
    g_autofree char *first =
        parts > 1 ? part_key(log, named, 1, parts) : log_checkpoint_key(log, named);
    g_autoptr(store_object) object = NULL;
    TRY(log->store->ops->stat(log->store, first, &object));
    *number = object ? log_key_number(first) : -1;
    return NULL;
}

tarn_error *log_write_hint(const delta_log *log, int64_t number, size_t rows) {
    g_autofree char *key = log_hint_key(log);
    char *text = g_strdup_printf("{\"version\":%" PRId64 ",\"size\":%zu}\n", number, rows);
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, strlen(text));
    return log->store->ops->replace(log->store, key, bytes);
}
