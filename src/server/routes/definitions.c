// The routes that list, describe, start, pause and resume what can be run.
#include "ops/runs/definitions.h"
#include "ops/runs/lineage.h"
#include "ops/runs/start.h"
#include "server/http/page.h"
#include "server/http/route.h"
#include "server/routes/handlers.h"

// The route's path says which kind it is for. A plural may change the noun's last letter.
static definition_kind kind_of_route(const request *r) {
    const char *heading = r->route->path + strlen("/api/");
    definition_kind kind = 0;
    while (strncmp(heading, definition_kind_name(kind), strlen(definition_kind_name(kind)) - 1) !=
           0)
        kind++;
    return kind;
}

static tarn_error *find_named(request *r, const definition **out) {
    return ops_find_definition(r->ops, kind_of_route(r), request_name(r, 0), out);
}

static tarn_error *read_health(request *r, const char *id, G_GNUC_UNUSED const void *nothing,
                               json **out) {
    const definition *d = NULL;
    TRY(ops_find_definition(r->ops, kind_of_route(r), id, &d));
    return ops_read_health(r->ops, d, out);
}

tarn_error *serve_definitions(request *r) {
    g_autoptr(GPtrArray) ids = ops_list_definitions(r->ops, kind_of_route(r));
    return page_reply_by_id(r, ids, read_health, NULL);
}

tarn_error *serve_definition(request *r) {
    const definition *d = NULL;
    TRY(find_named(r, &d));
    json *reply = NULL;
    TRY(ops_describe_definition(r->ops, d, &reply));
    reply_json(r, reply);
    return NULL;
}

static tarn_error *reply_queued(request *r, const char *run_id) {
    g_autofree char *location = g_strconcat("/api/runs/", run_id, NULL);
    reply_header(r, "Location", location);
    return reply_run(r, run_id);
}

tarn_error *start_run(request *r) {
    const definition *d = NULL;
    TRY(find_named(r, &d));
    g_autoptr(json) body = NULL;
    TRY(request_object(r, (const char *const[]){NULL}, &body));
    g_autofree char *run_id = NULL;
    TRY(ops_enqueue(r->ops, d, "api", &run_id));
    return reply_queued(r, run_id);
}

static tarn_error *read_end(const json *body, const char *key, const char **out) {
    const json *given = json_get(body, key);
    json_kind kind = json_kind_of(given);
    *out = json_text(given);
    if (kind == JSON_NULL ||
        ((kind == JSON_STRING || kind == JSON_NUMBER) && strlen(*out) == json_text_size(given)))
        return NULL;
    return error_deny(error_new(TARN_INVALID, "%s must be a string or a number", key),
                      DENIED_BAD_REQUEST);
}

tarn_error *start_backfill(request *r) {
    const definition *d = NULL;
    TRY(find_named(r, &d));
    g_autoptr(json) body = NULL;
    TRY(request_object(r, NAMES("from", "to"), &body));
    cursor_range range = {0};
    TRY(read_end(body, "from", &range.from));
    TRY(read_end(body, "to", &range.to));
    g_autofree char *run_id = NULL;
    TRY(ops_enqueue_backfill(r->ops, d, "api", range, &run_id));
    return reply_queued(r, run_id);
}

tarn_error *pause_schedules(request *r) {
    const definition *d = NULL;
    TRY(find_named(r, &d));
    TRY(ops_pause(r->ops, d));
    return serve_definition(r);
}

tarn_error *resume_schedules(request *r) {
    const definition *d = NULL;
    TRY(find_named(r, &d));
    bool queued = false;
    TRY(ops_resume(r->ops, d, &queued));
    return serve_definition(r);
}

tarn_error *serve_checkpoint(request *r) {
    json *position = NULL;
    TRY(ops_show_checkpoint(r->ops, request_name(r, 0), &position));
    json *reply = json_new_object();
    json_add(reply, "checkpoint", position);
    reply_json(r, reply);
    return NULL;
}

static tarn_error *copy_node(G_GNUC_UNUSED request *r, const char *key, const void *nodes,
                             json **out) {
    *out = json_copy(g_hash_table_lookup((GHashTable *)nodes, key));
    return NULL;
}

static void add_key(void *key, G_GNUC_UNUSED void *node, void *keys) {
    g_ptr_array_add(keys, key);
}

tarn_error *serve_lineage(request *r) {
    g_autoptr(GHashTable) nodes = NULL;
    TRY(ops_read_lineage(r->ops, &nodes));
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_hash_table_foreach(nodes, add_key, keys);
    return page_reply_by_id(r, keys, copy_node, nodes);
}
