#include "lake/table/lake.h"

#include "base/text.h"
#include "lake/table/table_state.h"
#include "store/local.h"
#include "store/read_only.h"

enum {
    // A merge rewrites whole files, so smaller ones make a small merge cheaper.
    FILE_ROWS = 125000
};

tarn_error *lake_open(job *j, const char *location, const char *const *saved, lake **out) {
    store *s = NULL;
    TRY(store_open(j, location, saved, &s));
    *out = g_new(lake, 1);
    **out = (lake){.job = j, .store = s, .engine = engine_new(j), .file_rows = FILE_ROWS};
    return NULL;
}

lake *lake_branch_new(lake *under, const char *folder) {
    lake *branch = g_memdup2(under, sizeof *under);
    branch->store = local_store_new(folder);
    branch->under = under;
    under->store = read_only_store_new(under->store);
    return branch;
}

void lake_close(lake *l) {
    if (!l)
        return;
    json_free(l->erasures.known);
    if (l->under)
        lake_close(l->under);
    else
        engine_free(l->engine);
    store_close(l->store);
    g_free(l);
}

void lake_share_engine(lake *l, bool may_spill) {
    engine_share_instance(l->engine, l->store->cache_folder ?: l->store->location, may_spill);
    if (l->under)
        lake_share_engine(l->under, may_spill);
}

static tarn_error *add_folders(lake *l, GPtrArray *ids) {
    g_autoptr(GPtrArray) objects = NULL;
    TRY(l->store->ops->list(l->store, "", false, &objects));
    for (guint i = 0; i < objects->len; i++) {
        const char *key = ((store_object *)objects->pdata[i])->key;
        if (key[0] != '.' && g_str_has_suffix(key, "/"))
            g_ptr_array_add(ids, g_strndup(key, strlen(key) - 1));
    }
    return l->under ? add_folders(l->under, ids) : NULL;
}

tarn_error *lake_list_folders(lake *l, GPtrArray **out) {
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    TRY(add_folders(l, ids));
    text_sort(ids);
    for (guint i = ids->len; i-- > 1;)
        if (g_str_equal(ids->pdata[i], ids->pdata[i - 1]))
            g_ptr_array_remove_index(ids, i);
    *out = g_steal_pointer(&ids);
    return NULL;
}

static tarn_error *has_own(lake *l, const char *dataset_id, bool *out) {
    delta_log log = table_log(l, dataset_id);
    int64_t head = -1;
    g_autoptr(json) entry = NULL;
    g_autoptr(tarn_error) e = delta_read_head(&log, &head, &entry);
    // A lasting fault is this dataset's own, and is reported by whoever opens it.
    *out = entry || (e && e->kind == TARN_FAILED);
    return *out ? NULL : g_steal_pointer(&e);
}

tarn_error *lake_has(lake *l, const char *dataset_id, bool *out) {
    TRY(has_own(l, dataset_id, out));
    return *out || !l->under ? NULL : has_own(l->under, dataset_id, out);
}

tarn_error *lake_inherits(lake *l, const char *dataset_id, bool *out) {
    bool is_own = true;
    if (l->under)
        TRY(has_own(l, dataset_id, &is_own));
    *out = !is_own;
    return NULL;
}

tarn_error *lake_list(lake *l, GPtrArray **out) {
    g_autoptr(GPtrArray) ids = NULL;
    TRY(lake_list_folders(l, &ids));
    for (guint i = ids->len; i-- > 0;) {
        bool is_stored = false;
        TRY(lake_has(l, ids->pdata[i], &is_stored));
        if (!is_stored)
            g_ptr_array_remove_index(ids, i);
    }
    *out = g_steal_pointer(&ids);
    return NULL;
}

char *lake_location(const lake *l, const char *dataset_id) {
    return g_strconcat(l->store->location, "/", dataset_id, NULL);
}

tarn_error *lake_drop(lake *l, const char *dataset_id) {
    delta_log log = table_log(l, dataset_id);
    return delta_drop(&log);
}

tarn_error *lake_is_dropping(lake *l, const char *dataset_id, bool *out) {
    delta_log log = table_log(l, dataset_id);
    return delta_is_dropping(&log, out);
}
