// Drops a table in such a way that a half-removed one is never read as if it were whole.
#include <string.h>

#include "delta/folder.h"

tarn_error *delta_is_dropping(const delta_log *log, bool *out) {
    int64_t hinted = -1;
    TRY(log_read_hint(log, &hinted));
    *out = hinted == HINT_DROPPING;
    return NULL;
}

// It lists until nothing is left, since a writer that began before the mark may still put an entry.
static tarn_error *remove_all_but(const delta_log *log, const char *folder, const char *kept) {
    for (;;) {
        TRY(job_check(log->job));
        g_autoptr(GPtrArray) objects = NULL;
        TRY(log->store->ops->list(log->store, folder, true, &objects));
        for (guint i = objects->len; i-- > 0;)
            if (g_str_equal(((const store_object *)objects->pdata[i])->key, kept))
                g_ptr_array_remove_index(objects, i);
        if (objects->len == 0)
            return NULL;
        TRY(log->store->ops->remove_each(log->store, objects));
    }
}

tarn_error *delta_drop(const delta_log *log) {
    store *s = log->store;
    g_autofree char *folder = g_strconcat(log->folder, "/", NULL);
    if (!s->ops->remove_each)
        return s->ops->remove(s, folder);
    // The mark of a drop replaces `_last_checkpoint`, which every search for the newest entry reads
    // first anyway.
    static const char text[] = "{\"" DROPPING_KEY "\":true}\n";
    g_autoptr(GBytes) mark = g_bytes_new_static(text, strlen(text));
    g_autofree char *key = log_hint_key(log);
    TRY(s->ops->replace(s, key, mark));
    TRY(remove_all_but(log, folder, key));
    return s->ops->remove(s, key);
}
