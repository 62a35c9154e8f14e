#include "lake/records/entries.h"

#include <inttypes.h>

char *entry_key(const char *folder, int64_t number, const char *suffix) {
    return g_strdup_printf("%s/%020" PRId64 "%s", folder, number, suffix);
}

tarn_error *entry_find_newest(lake *l, const char *folder, int64_t *number) {
    g_autoptr(GPtrArray) objects = NULL;
    TRY(l->store->ops->list(l->store, folder, false, &objects));
    *number = 0;
    for (guint i = 0; i < objects->len; i++) {
        const char *key = ((store_object *)objects->pdata[i])->key;
        if (g_str_has_suffix(key, ENTRY_SUFFIX))
            *number = MAX(*number, g_ascii_strtoll(strrchr(key, '/') + 1, NULL, 10));
    }
    return NULL;
}

tarn_error *entry_get(lake *l, const char *folder, int64_t number, json **out) {
    g_autofree char *key = entry_key(folder, number, ENTRY_SUFFIX);
    g_autoptr(GBytes) bytes = NULL;
    TRY(l->store->ops->get(l->store, key, &bytes));
    if (!bytes)
        return error_new(TARN_TRANSIENT, "the lake's %s is gone", key);
    g_autoptr(json) entry = NULL;
    TRY_AS(json_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &entry),
           "the lake's %s is damaged", key);
    if (json_int(json_get(entry, "format"), 0) != ENTRY_FORMAT)
        return error_hint(error_new(TARN_FAILED, "the lake's %s has an unknown format", key),
                          "upgrade Tarn");
    *out = g_steal_pointer(&entry);
    return NULL;
}

tarn_error *entry_put(lake *l, const char *folder, int64_t number, const char *suffix,
                      const char *text, bool *created) {
    g_autofree char *key = entry_key(folder, number, suffix);
    g_autoptr(GBytes) bytes = g_bytes_new(text, strlen(text));
    return l->store->ops->put_if_absent(l->store, key, bytes, created);
}

tarn_error *entry_append(lake *l, const char *folder, int64_t number, const char *text,
                         const char *definition_id) {
    // The next number may be free only because its entry is old enough to have been removed.
    int64_t newest = 0;
    TRY(entry_find_newest(l, folder, &newest));
    bool created = false;
    if (newest + 1 == number)
        TRY(entry_put(l, folder, number, ENTRY_SUFFIX, text, &created));
    if (created)
        return NULL;
    return error_hint(
        error_new(TARN_FAILED, "overtaken: another run of %s is at work", definition_id),
        "run it again");
}

tarn_error *entry_remove(lake *l, const char *folder, int64_t number) {
    g_autofree char *key = entry_key(folder, number, ENTRY_SUFFIX);
    return l->store->ops->remove(l->store, key);
}
