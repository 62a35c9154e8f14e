#include "support/troubled_lake.h"

#include <unistd.h>

#include "base/file.h"

typedef struct {
    store base;
    lake *calm;
    trouble plan;
    int calls; // That counted.
    int files_moved;
} troubled_store;

static tarn_error *fault(const troubled_store *s) {
    return error_new(s->plan.is_for_good ? TARN_FAILED : TARN_TRANSIENT, "the store is troubled");
}

static tarn_error *before_call(troubled_store *s, const char *put_key, bool writes) {
    if (s->plan.kind == TROUBLE_LANDING && !writes)
        return NULL;
    if (s->plan.only_put_of && !(put_key && g_str_has_suffix(put_key, s->plan.only_put_of)))
        return NULL;
    bool is_due = ++s->calls == s->plan.at;
    if (s->plan.kind == TROUBLE_CROWD ? s->calls >= s->plan.at
                                      : is_due && s->plan.kind == TROUBLE_PAUSE)
        s->plan.meanwhile(s->calm, s->plan.context);
    bool fails = s->plan.kind == TROUBLE_LASTING ? s->calls >= s->plan.at
                                                 : is_due && s->plan.kind == TROUBLE_PASSING;
    return fails ? fault(s) : NULL;
}

#define PASS_ON(put_key, writes, call, ...)                                                        \
    troubled_store *s = (troubled_store *)self;                                                    \
    int earlier = s->calls;                                                                        \
    TRY(before_call(s, put_key, writes));                                                          \
    TRY(s->calm->store->ops->call(s->calm->store, __VA_ARGS__));                                   \
    return s->plan.kind == TROUBLE_LANDING && s->calls == s->plan.at && s->calls > earlier         \
               ? fault(s)                                                                          \
               : NULL

static tarn_error *troubled_get(store *self, const char *key, GBytes **out) {
    PASS_ON(NULL, false, get, key, out);
}

static tarn_error *troubled_stat(store *self, const char *key, store_object **out) {
    PASS_ON(NULL, false, stat, key, out);
}

static tarn_error *troubled_list(store *self, const char *folder, bool deep, GPtrArray **out) {
    PASS_ON(NULL, false, list, folder, deep, out);
}

static void count_if_rows(store *self, const char *key) {
    ((troubled_store *)self)->files_moved +=
        g_str_has_suffix(key, ".parquet") && !g_str_has_suffix(key, ".checkpoint.parquet");
}

static tarn_error *troubled_fetch(store *self, const char *key, char **path) {
    count_if_rows(self, key);
    PASS_ON(NULL, false, fetch, key, path);
}

static tarn_error *troubled_put(store *self, const char *key, GBytes *bytes, bool *created) {
    PASS_ON(key, true, put_if_absent, key, bytes, created);
}

static tarn_error *troubled_replace(store *self, const char *key, GBytes *bytes) {
    PASS_ON(key, true, replace, key, bytes);
}

static tarn_error *troubled_upload(store *self, const store_upload *files, size_t count) {
    for (size_t i = 0; i < count; i++)
        count_if_rows(self, files[i].key);
    PASS_ON(NULL, true, upload, files, count);
}

// One at a time, so that a fault can leave a part of them.
static tarn_error *copy_one(store *self, const char *key, const char *target) {
    PASS_ON(NULL, true, copy, &key, &target, 1);
}

static tarn_error *troubled_copy(store *self, const char *const *keys, const char *const *targets,
                                 size_t count) {
    for (size_t i = 0; i < count; i++)
        TRY(copy_one(self, keys[i], targets[i]));
    return NULL;
}

static tarn_error *troubled_remove(store *self, const char *key) {
    PASS_ON(NULL, true, remove, key);
}

static const store_ops troubled_ops = {.get = troubled_get,
                                       .stat = troubled_stat,
                                       .list = troubled_list,
                                       .fetch = troubled_fetch,
                                       .put_if_absent = troubled_put,
                                       .replace = troubled_replace,
                                       .upload = troubled_upload,
                                       .copy = troubled_copy,
                                       .remove = troubled_remove};

// Objects never change, so links serve as copies.
static void copy_objects(store *from, const char *to) {
    g_autoptr(GPtrArray) objects = NULL;
    assert_ok(from->ops->list(from, "", true, &objects));
    for (guint i = 0; i < objects->len; i++) {
        const char *key = ((store_object *)objects->pdata[i])->key;
        g_autofree char *source = g_build_filename(from->location, key, NULL);
        g_autofree char *target = g_build_filename(to, key, NULL);
        g_autofree char *folder = g_path_get_dirname(target);
        assert_int_equal(g_mkdir_with_parents(folder, 0777), 0);
        assert_int_equal(link(source, target), 0);
    }
}

troubled_lake troubled_lake_open(lake *original, trouble plan) {
    g_autofree char *location = g_strconcat(original->store->location, "-copy", NULL);
    copy_objects(original->store, location);
    troubled_lake t = {g_memdup2(original, sizeof(lake)), g_memdup2(original, sizeof(lake))};
    assert_ok(store_open(NULL, location, NULL, &t.calm->store));
    troubled_store *s = g_new(troubled_store, 1);
    *s = (troubled_store){
        {.ops = &troubled_ops, .location = t.calm->store->location}, t.calm, .plan = plan};
    t.troubled->store = &s->base;
    return t;
}

bool troubled_lake_was_hit(const troubled_lake *t) {
    const troubled_store *s = (const troubled_store *)t->troubled->store;
    return s->calls >= s->plan.at;
}

int troubled_lake_files_moved(const troubled_lake *t) {
    return ((const troubled_store *)t->troubled->store)->files_moved;
}

static char *list_keys(store *s) {
    g_autoptr(GPtrArray) objects = NULL;
    assert_ok(s->ops->list(s, "", true, &objects));
    GString *keys = g_string_new(NULL);
    for (guint i = 0; i < objects->len; i++)
        g_string_append_printf(keys, "%s\n", ((store_object *)objects->pdata[i])->key);
    return g_string_free(keys, FALSE);
}

bool troubled_lake_is_unchanged(const troubled_lake *t, const lake *original) {
    g_autofree char *before = list_keys(original->store), *after = list_keys(t->calm->store);
    return g_str_equal(before, after);
}

void troubled_lake_clear(troubled_lake *t) {
    assert_ok(file_remove_tree(t->calm->store->location));
    store_close(t->calm->store);
    g_free(t->troubled->store);
    g_free(t->troubled);
    g_free(t->calm);
}
