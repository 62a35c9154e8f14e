#include "ops/data/branches.h"

#include "ops/internal.h"
#include "project/branch.h"

tarn_error *ops_list_branches(const ops_context *ops, GPtrArray **out) {
    TRY(branches_list(ops->project, out));
    for (guint i = (*out)->len; i-- > 0;)
        if (!ops_may(ops, GRANT_MANAGE_BRANCH, (*out)->pdata[i]))
            g_ptr_array_remove_index(*out, i);
    return NULL;
}

static tarn_error *find_branch(const ops_context *ops, const char *name) {
    g_autoptr(GPtrArray) names = NULL;
    TRY(ops_list_branches(ops, &names));
    if (g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        return NULL;
    g_ptr_array_add(names, NULL);
    return ops_not_found_among("branch", name, (const char *const *)names->pdata,
                               "`tarn branches` lists them");
}

tarn_error *ops_describe_branch(const ops_context *ops, const char *name, json **out) {
    TRY(find_branch(ops, name));
    g_autofree char *folder = branch_folder(ops->project, name);
    g_autoptr(lake) own = NULL;
    TRY(lake_open(ops_lake(ops)->job, folder, NULL, &own));
    g_autoptr(GPtrArray) ids = NULL, objects = NULL;
    TRY(lake_list(own, &ids));
    TRY(own->store->ops->list(own->store, "", true, &objects));
    int64_t size_bytes = 0, changed_us = 0;
    for (guint i = 0; i < objects->len; i++) {
        const store_object *object = objects->pdata[i];
        size_bytes += object->size;
        changed_us = MAX(changed_us, object->key[0] == '.' ? 0 : object->modified_us);
    }
    *out = json_new_object();
    json_add(*out, "name", json_new_string(name));
    json *datasets = json_add(*out, "datasets", json_new_array());
    for (guint i = 0; i < ids->len; i++)
        if (ops_may(ops, GRANT_VIEW_DATASET, ids->pdata[i]))
            json_push(datasets, run_text_to_json(ids->pdata[i]));
    json_add(*out, "bytes", json_new_int(size_bytes));
    json_add(*out, "changed_at", instant_to_json(changed_us));
    return NULL;
}

// A branch's model may be made of any dataset, so the grant to view its id is not enough.
tarn_error *ops_enter_branch(ops_context *ops, const char *name) {
    TRY(find_branch(ops, name));
    workspace_settings settings = *workspace_observers(ops->workspace);
    settings.branch = name;
    workspace *entered = NULL;
    TRY(workspace_open(ops->project, &settings, &entered));
    workspace_close(ops->workspace);
    ops->workspace = entered;
    ops->state = workspace_state(entered);
    return NULL;
}

tarn_error *ops_drop_branch(const ops_context *ops, const char *name) {
    TRY(find_branch(ops, name));
    return branch_remove(ops->project, name);
}
