// The routes of plans and branches.
#include "ops/data/branches.h"
#include "ops/runs/plan.h"
#include "server/http/page.h"
#include "server/routes/handlers.h"

tarn_error *serve_plan(request *r) {
    g_autoptr(json) body = NULL;
    TRY(request_object(r, NAMES("steps"), &body));
    const json *steps = json_get(body, "steps");
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (size_t i = 0; i < json_count(steps); i++)
        if (json_kind_of(json_at(steps, i)) == JSON_STRING)
            g_ptr_array_add(ids, (char *)json_text(json_at(steps, i)));
    if (steps && (json_kind_of(steps) != JSON_ARRAY || ids->len != json_count(steps)))
        return request_bad(r, "steps must be a list of ids");
    TRY(request_take_slot(r, r->services->queries));
    json *models = NULL;
    TRY(ops_plan(r->ops, ids, (plan_request){.timeout_us = r->services->settings.query_timeout_us},
                 &models));
    json *reply = json_new_object();
    json_add(reply, "models", models);
    reply_json(r, reply);
    return NULL;
}

static tarn_error *describe_branch(request *r, const char *name, G_GNUC_UNUSED const void *nothing,
                                   json **out) {
    return ops_describe_branch(r->ops, name, out);
}

tarn_error *serve_branches(request *r) {
    g_autoptr(GPtrArray) names = NULL;
    TRY(ops_list_branches(r->ops, &names));
    return page_reply_by_id(r, names, describe_branch, NULL);
}

tarn_error *drop_branch(request *r) {
    TRY(ops_drop_branch(r->ops, request_name(r, 0)));
    reply_json(r, json_new_object());
    return NULL;
}
