#include "store/store.h"

#include <string.h>

#include "base/text.h"

void store_object_free(store_object *object) {
    if (!object)
        return;
    g_free(object->key);
    g_free(object->tag);
    g_free(object);
}

static int compare_keys(const void *a, const void *b) {
    return strcmp((*(store_object *const *)a)->key, (*(store_object *const *)b)->key);
}

void store_objects_sort(GPtrArray *objects) {
    g_ptr_array_sort(objects, compare_keys);
}

void store_close(store *s) {
    if (s)
        s->ops->close(s);
}

bool store_key_is_inside(const char *key) {
    g_auto(GStrv) parts = g_strsplit(key, "/", -1);
    return key[0] != '/' && !g_strv_contains((const char *const *)parts, "..");
}

tarn_error *store_check_key(const char *key) {
    if (store_key_is_inside(key))
        return NULL;
    g_autofree char *shown = text_excerpt(key, strlen(key));
    return error_new(TARN_INVALID, "%s lies outside the lake", shown);
}
