#include "ops/data/objects.h"

#include "base/text.h"
#include "ops/internal.h"
#include "run/projection/objects.h"

typedef struct {
    const ops_context *ops;
    ops_item_handler handler;
    void *context;
    int64_t count;
} reading;

static bool is_visible(void *context, const char *type) {
    return ops_may(((const reading *)context)->ops, GRANT_VIEW_OBJECT, type);
}

static tarn_error *pass_item(void *context, const GString *key, const char *item) {
    reading *r = context;
    r->count++;
    return r->handler(r->context, key, item);
}

GPtrArray *ops_list_object_types(const ops_context *ops) {
    g_autoptr(GPtrArray) types = project_object_types(ops->project);
    GPtrArray *names = g_ptr_array_new();
    for (guint i = 0; i < types->len; i++) {
        const char *name = ((const projection_def *)types->pdata[i])->name;
        if (ops_may(ops, GRANT_VIEW_OBJECT, name))
            g_ptr_array_add(names, (char *)name);
    }
    return names;
}

static tarn_error *find_type(const ops_context *ops, const char *name, const projection_def **out) {
    *out = project_object_type(ops->project, name);
    if (*out && ops_may(ops, GRANT_VIEW_OBJECT, (*out)->name))
        return NULL;
    if (!ops_is_local(ops))
        return ops_not_found("object type", name);
    g_autoptr(GPtrArray) names = ops_list_object_types(ops);
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    g_autofree char *hint = *list ? g_strconcat("the types are: ", list, NULL)
                                  : g_strdup("define one under \"projections:\"");
    return ops_not_found_among("object type", name, (const char *const *)names->pdata, hint);
}

tarn_error *ops_describe_object_type(ops_context *ops, const char *type, json **out) {
    object_read read = {.is_visible = is_visible, .context = &(reading){.ops = ops}};
    TRY(find_type(ops, type, &read.type));
    return object_type_describe(lake_base(ops_lake(ops)), &read, out);
}

static tarn_error *no_such_object(const ops_context *ops, const projection_def *type,
                                  const char *id) {
    if (!ops_is_local(ops))
        return ops_not_found("object", id);
    tarn_error *e = ops_not_found(type->name, id);
    e->kind = TARN_FAILED; // The id is data, so this is no fault of usage.
    return error_hint(e, "if its row is new, `tarn run %s` projects it", type->def.id);
}

static tarn_error *need_object(ops_context *ops, const projection_def *type, const char *id) {
    bool exists = false;
    TRY(object_exists(lake_base(ops_lake(ops)), type, id, &exists));
    return exists ? NULL : no_such_object(ops, type, id);
}

// Turns the read of one object into that of the objects which its link leads to.
static tarn_error *follow_link(ops_context *ops, const char *name, object_read *read) {
    read->link = object_type_link(read->type, name);
    if (!read->link || !ops_may(ops, GRANT_VIEW_OBJECT, read->link->to->name))
        return ops_not_found("link", name);
    TRY(need_object(ops, read->type, read->id));
    read->type = read->link->to;
    read->linked_from = g_steal_pointer(&read->id);
    return NULL;
}

tarn_error *ops_read_objects(ops_context *ops, const object_request *request,
                             ops_item_handler handler, void *context) {
    reading r = {.ops = ops, .handler = handler, .context = context};
    object_read read = {.id = request->id,
                        .first_id = request->first_id,
                        .limit = request->limit,
                        .is_visible = is_visible,
                        .handler = pass_item,
                        .context = &r};
    TRY(find_type(ops, request->type, &read.type));
    if (request->link)
        TRY(follow_link(ops, request->link, &read));
    TRY(objects_read(lake_base(ops_lake(ops)), &read));
    return read.id && r.count == 0 ? no_such_object(ops, read.type, read.id) : NULL;
}

tarn_error *ops_read_points(ops_context *ops, const point_request *request,
                            ops_item_handler handler, void *context) {
    const projection_def *type = NULL;
    TRY(find_type(ops, request->type, &type));
    point_read read = {.property = object_type_telemetry(type, request->property),
                       .id = request->id,
                       .from_us = request->from_us,
                       .until_us = request->until_us,
                       .limit = request->limit,
                       .handler = handler,
                       .context = context};
    if (!read.property)
        return ops_not_found("telemetry property", request->property);
    TRY(need_object(ops, type, request->id));
    return points_read(lake_base(ops_lake(ops)), &read);
}
