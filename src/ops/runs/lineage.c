#include "ops/runs/lineage.h"

#include "ops/data/datasets.h"
#include "ops/internal.h"
#include "project/ingest/history.h"
#include "project/ingest/source.h"
#include "project/ingest/webhook.h"
#include "project/transform/export.h"
#include "project/transform/projection.h"

typedef struct {
    const ops_context *ops;
    GHashTable *nodes; // By key.
    const GPtrArray *datasets;
} lineage;

static char *key_of(definition_kind kind, const char *id) {
    return g_strconcat(definition_kind_name(kind), ":", id, NULL);
}

static json *find_node(const lineage *l, definition_kind kind, const char *id) {
    g_autofree char *key = key_of(kind, id);
    return g_hash_table_lookup(l->nodes, key);
}

static void add_node(lineage *l, definition_kind kind, const char *id, bool may_operate) {
    char *key = key_of(kind, id);
    json *node = json_new_object();
    json_add(node, "key", json_new_string(key));
    json_add(node, "kind", json_new_string(definition_kind_name(kind)));
    json_add(node, "id", json_new_string(id));
    json_add(node, "may_operate", json_new_boolean(may_operate));
    json_add(node, "inputs", json_new_array());
    g_hash_table_insert(l->nodes, key, node);
}

// A link to a definition is NULL while a variable that names it is not set.
static json *node_of(const lineage *l, const void *linked) {
    const definition *d = linked;
    return d ? find_node(l, d->kind, d->id) : NULL;
}

static void add_edge(const json *from, const json *to) {
    if (from && to)
        json_push(json_get(to, "inputs"), json_copy(json_get(from, "key")));
}

static void add_connector(lineage *l, const connector_def *connector) {
    if (!connector || node_of(l, connector))
        return;
    add_node(l, DEFINITION_CONNECTOR, connector->def.id,
             ops_may(l->ops, GRANT_MANAGE_CONNECTOR, connector->def.id));
    json_add(node_of(l, connector), "type",
             json_new_string(connector->ops ? connector->ops->type : NULL));
    json_add(node_of(l, connector), "uses_oauth", json_new_boolean(connector->uses_oauth));
}

// The object type that it owns or adds telemetry to. NULL for a link table.
static const char *object_type_of(const projection_def *projection) {
    if (projection->form == PROJECTS_OBJECTS)
        return projection->name;
    return projection->form == PROJECTS_TELEMETRY && projection->about ? projection->about->name
                                                                       : NULL;
}

static bool sees(const ops_context *ops, const definition *d) {
    if (ops_sees_runs(ops, definition_kind_name(d->kind), d->id))
        return true;
    const GPtrArray *pipelines =
        d->kind == DEFINITION_STEP ? ((const step_def *)d)->pipelines : NULL;
    for (guint i = 0; pipelines && i < pipelines->len; i++)
        if (sees(ops, pipelines->pdata[i]))
            return true;
    return false;
}

static void link_reader(lineage *l, const json *node, const connector_def *from) {
    add_connector(l, from);
    add_edge(node_of(l, from), node);
}

static void link_sync(lineage *l, const definition *d, const json *node) {
    const sync_def *sync = (const sync_def *)d;
    link_reader(l, node, sync->from);
    add_edge(node_of(l, sync->parent), node);
    add_edge(node, node_of(l, sync->into));
}

static void link_source(lineage *l, const definition *d, const json *node) {
    link_reader(l, node, ((const source_def *)d)->from);
    if (!d->discovers_under)
        return;
    g_autofree char *prefix = key_of(DEFINITION_DATASET, d->discovers_under);
    g_autoptr(GList) keys = g_hash_table_get_keys(l->nodes);
    for (const GList *key = keys; key; key = key->next) {
        const json *dataset = g_hash_table_lookup(l->nodes, key->data);
        if (g_str_has_prefix(key->data, prefix) && json_count(json_get(dataset, "inputs")) == 0)
            add_edge(node, dataset);
    }
}

static void link_webhook(lineage *l, const definition *d, const json *node) {
    add_edge(node, node_of(l, ((const webhook_def *)d)->into));
}

static void link_step(lineage *l, const definition *d, const json *node) {
    const step_def *step = (const step_def *)d;
    for (size_t i = 0; i < step->input_count; i++)
        add_edge(node_of(l, step->inputs[i].dataset), node);
    add_edge(node, node_of(l, step->output));
}

// That of a source reads each table that has a history, and writes each such history.
static void link_history(lineage *l, const definition *d, const json *node) {
    const history_def *h = (const history_def *)d;
    const project *p = l->ops->project;
    for (guint i = 0; i < l->datasets->len; i++) {
        const char *id = l->datasets->pdata[i], *recorded = project_history_input(p, id);
        const char *input = recorded ? recorded : id;
        if (h->source ? project_source_of(p, input) != h->source || !project_keeps_history(p, input)
                      : !g_str_equal(input, h->step.inputs->name))
            continue;
        const json *dataset = find_node(l, DEFINITION_DATASET, id);
        add_edge(recorded ? node : dataset, recorded ? dataset : node);
    }
}

static void link_pipeline(lineage *l, const definition *d, const json *node) {
    const pipeline_def *pipeline = (const pipeline_def *)d;
    for (size_t i = 0; i < pipeline->step_count; i++)
        add_edge(node_of(l, pipeline->steps[i]), node);
}

static void link_projection(lineage *l, const definition *d, const json *node) {
    const projection_def *projection = (const projection_def *)d;
    add_edge(node_of(l, projection->dataset), node);
    const char *type = object_type_of(projection);
    if (type && ops_may(l->ops, GRANT_VIEW_OBJECT, type))
        json_add(node_of(l, d), "type", json_new_string(type));
}

// Its connector is no node: that may also feed the datasets, and the graph has no cycles.
static void link_export(lineage *l, const definition *d, const json *node) {
    for (guint i = 0; i < l->datasets->len; i++)
        if (export_selects((const export_def *)d, l->datasets->pdata[i]))
            add_edge(find_node(l, DEFINITION_DATASET, l->datasets->pdata[i]), node);
}

// A source comes after the other writers: it has those datasets of its prefix that they have not.
static const struct {
    definition_kind kind;
    void (*link)(lineage *l, const definition *d, const json *node);
} linkers[] = {
    {DEFINITION_SYNC, link_sync},
    {DEFINITION_WEBHOOK, link_webhook},
    {DEFINITION_STEP, link_step},
    {DEFINITION_SOURCE, link_source},
    {DEFINITION_HISTORY, link_history},
    {DEFINITION_PIPELINE, link_pipeline},
    {DEFINITION_PROJECTION, link_projection},
    {DEFINITION_EXPORT, link_export},
};

static void add_definitions(lineage *l) {
    const ops_context *ops = l->ops;
    for (size_t k = 0; k < G_N_ELEMENTS(linkers); k++) {
        const GPtrArray *all = project_definitions(ops->project, linkers[k].kind);
        for (guint i = 0; i < all->len; i++) {
            const definition *d = all->pdata[i];
            if (!sees(ops, d))
                continue;
            add_node(l, d->kind, d->id, ops_may_run(ops, definition_kind_name(d->kind), d->id));
            linkers[k].link(l, d, node_of(l, d));
        }
    }
    const GPtrArray *connectors = project_definitions(ops->project, DEFINITION_CONNECTOR);
    for (guint i = 0; i < connectors->len; i++) {
        const connector_def *connector = connectors->pdata[i];
        if (ops_may(ops, GRANT_MANAGE_CONNECTOR, connector->def.id))
            add_connector(l, connector);
    }
}

tarn_error *ops_read_lineage(ops_context *ops, GHashTable **out) {
    g_autoptr(GPtrArray) datasets = NULL;
    TRY(ops_list_datasets(ops, &datasets));
    lineage l = {ops,
                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)json_free),
                 datasets};
    for (guint i = 0; i < datasets->len; i++)
        add_node(&l, DEFINITION_DATASET, datasets->pdata[i], false);
    add_definitions(&l);
    *out = l.nodes;
    return NULL;
}
