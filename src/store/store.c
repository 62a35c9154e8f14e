#include "store/store.h"

#include <string.h>

#include "store/local.h"

void store_object_free(store_object *object) {
    if (!object)
        return;
    g_free(object->key);
    g_free(object);
}

tarn_error *store_open(const char *location, store **out) {
    *out = NULL;
    // The address may hold a password, so only its scheme is shown.
    const char *scheme = strstr(location, "://") ? g_uri_peek_scheme(location) : NULL;
    if (scheme) {
        tarn_error *e = error_new(TARN_INVALID, "a lake cannot lie at a %s:// address", scheme);
        return error_hint(e, "set lake to the path of a folder");
    }
    *out = local_store_new(location);
    return NULL;
}

void store_close(store *s) {
    if (s)
        s->ops->close(s);
}

bool store_key_is_inside(const char *key) {
    g_auto(GStrv) parts = g_strsplit(key, "/", -1);
    return key[0] != '/' && !g_strv_contains((const char *const *)parts, "..");
}
