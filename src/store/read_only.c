#include "store/read_only.h"

typedef struct {
    store base;
    store_ops ops; // With only the shortcuts that `inner` has.
    store *inner;
} guard;

static store *inner_of(store *self) {
    return ((guard *)self)->inner;
}

static tarn_error *pass_get(store *self, const char *key, GBytes **out) {
    return inner_of(self)->ops->get(inner_of(self), key, out);
}

static tarn_error *pass_stat(store *self, const char *key, store_object **out) {
    return inner_of(self)->ops->stat(inner_of(self), key, out);
}

static tarn_error *pass_list(store *self, const char *folder, bool deep, GPtrArray **out) {
    return inner_of(self)->ops->list(inner_of(self), folder, deep, out);
}

static tarn_error *pass_fetch(store *self, const char *key, char **path) {
    return inner_of(self)->ops->fetch(inner_of(self), key, path);
}

static tarn_error *pass_list_after(store *self, const char *key, GPtrArray **out) {
    return inner_of(self)->ops->list_after(inner_of(self), key, out);
}

static tarn_error *pass_fetch_each(store *self, const char *const *keys, const int64_t *sizes,
                                   size_t count, char **paths) {
    return inner_of(self)->ops->fetch_each(inner_of(self), keys, sizes, count, paths);
}

static tarn_error *refuse(store *self, G_GNUC_UNUSED const char *key) {
    return error_new(TARN_FAILED, "%s is open only for reading", self->location);
}

static tarn_error *refuse_replace(store *self, const char *key, G_GNUC_UNUSED GBytes *bytes) {
    return refuse(self, key);
}

static tarn_error *refuse_put(store *self, const char *key, G_GNUC_UNUSED GBytes *bytes,
                              bool *created) {
    *created = false;
    return refuse(self, key);
}

static tarn_error *refuse_upload(store *self, G_GNUC_UNUSED const store_upload *files,
                                 G_GNUC_UNUSED size_t count) {
    return refuse(self, NULL);
}

static tarn_error *refuse_copy(store *self, G_GNUC_UNUSED const char *const *keys,
                               G_GNUC_UNUSED const char *const *targets,
                               G_GNUC_UNUSED size_t count) {
    return refuse(self, NULL);
}

static tarn_error *refuse_remove_each(store *self, G_GNUC_UNUSED const GPtrArray *objects) {
    return refuse(self, NULL);
}

static void close_guard(store *self) {
    store_close(inner_of(self));
    g_free(self);
}

store *read_only_store_new(store *inner) {
    guard *g = g_new(guard, 1);
    g->inner = inner;
    g->base = (store){&g->ops, inner->location, inner->cache_folder};
    g->ops = (store_ops){
        .get = pass_get,
        .stat = pass_stat,
        .list = pass_list,
        .fetch = pass_fetch,
        .put_if_absent = refuse_put,
        .replace = refuse_replace,
        .upload = refuse_upload,
        .copy = refuse_copy,
        .remove = refuse,
        .close = close_guard,
        .list_after = inner->ops->list_after ? pass_list_after : NULL,
        .fetch_each = inner->ops->fetch_each ? pass_fetch_each : NULL,
        // Readers tell by this one whether a drop may be half done.
        .remove_each = inner->ops->remove_each ? refuse_remove_each : NULL,
    };
    return &g->base;
}
