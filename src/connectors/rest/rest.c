// With `for_each`, a checkpoint is {"parents": {NAME: POSITION}}. A name is the JSON of a parent's
// key, and of its values that the request uses.
#include "connectors/rest/rest.h"

#include "base/job/row_memory.h"
#include "base/text.h"
#include "connectors/common/cursor_rules.h"
#include "connectors/rest/list.h"
#include "connectors/rest/template.h"

// Some APIs throttle with a 403 that only its text tells from a lasting refusal: Google's
// rateLimitExceeded, and GitHub's secondary rate limit, after which GitHub asks for a minute's
// wait.
static void judge(G_GNUC_UNUSED void *context, const http_reply *reply, reply_verdict *verdict) {
    if (reply->status != 403 || verdict->kind != REPLY_PERMANENT)
        return;
    if (g_regex_match_simple("rate.?limit.?(exceeded|reached)|exceeded[a-z ]* rate limit",
                             reply->body->str, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        *verdict = (reply_verdict){REPLY_THROTTLED, MINUTE_US};
}

static const service_traits any_api = {.judge = judge};

typedef struct {
    connector_context host;
    service *service;
} rest;

static void rest_check_config(const options *config, tarn_error **faults) {
    options_allow(config, NAMES(SERVICE_KEYS), faults);
    service_check_config(config, &any_api, faults);
}

static void rest_check_read(const options *sync, const options *read, const schema *into,
                            write_mode mode, tarn_error **faults) {
    if (!read)
        error_add(faults, error_hint(options_fault(sync, "a sync from a rest connector needs read"),
                                     "write read: {path: /items, rows: data}"));
    else if (options_expect(read, OPTIONS_MAP, faults))
        list_plan_free(list_plan_new(read, into, mode, faults));
}

static tarn_error *rest_open(const connector_context *context, const options *config, void **out) {
    rest r = {.host = *context};
    TRY(service_open(context, config, &any_api, &r.service));
    *out = g_memdup2(&r, sizeof r);
    return NULL;
}

typedef struct {
    job *job;
    const list_plan *plan;
    list_reader *reader;
    GPtrArray *names; // All that the read uses.
    json *values;
    GHashTable *before; // A parent's name to its position, both borrowed.
    GTree *after;       // The same, both owned.
} reading;

static void reading_clear(reading *r) {
    list_reader_free(r->reader);
    g_ptr_array_unref(r->names);
    json_free(r->values);
    g_hash_table_unref(r->before);
    g_tree_unref(r->after);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(reading, reading_clear)

static const char *parent_column(const char *name) {
    return g_str_has_prefix(name, PARENT_PREFIX) ? name + strlen(PARENT_PREFIX) : NULL;
}

static tarn_error *check_names(const reading *r, const parent_rows *parents) {
    for (guint i = 0; i < r->names->len; i++) {
        const char *name = r->names->pdata[i], *column_name = parent_column(name);
        if (column_name && schema_find(parents->schema, column_name) < 0)
            return error_hint(error_new(TARN_INVALID, "$(%s) names no column", name),
                              "`tarn describe` lists those of the dataset in for_each");
        if (g_str_has_prefix(name, "connection.") && !json_get(r->values, name))
            return error_hint(error_new(TARN_INVALID, "$(%s) needs a connected account", name),
                              "give the connector an auth of type oauth");
    }
    return NULL;
}

// NULL if the request needs a value that is null.
static char *name_parent(const reading *r, const schema *s, const json *row) {
    g_autoptr(json) name = json_new_object();
    for (size_t i = 0; i < s->key_count; i++) {
        const char *key = s->columns[s->key[i]].name;
        json_set(name, key, json_copy(json_get(row, key)));
    }
    for (guint i = 0; i < r->plan->request_names->len; i++) {
        const char *key = parent_column(r->plan->request_names->pdata[i]);
        if (key && json_kind_of(json_set(name, key, json_copy(json_get(row, key)))) == JSON_NULL)
            return NULL;
    }
    GString *text = g_string_new(NULL);
    json_write_canonical(text, name);
    return g_string_free(text, FALSE);
}

static tarn_error *read_for_parent(reading *r, const schema *s, const json *row) {
    if (json_is_true(json_get(row, "_deleted")))
        return NULL;
    g_autofree char *name = name_parent(r, s, row);
    if (!name) {
        job_warn_counted(r->job, 1, "rows of for_each were skipped, as the request needs a null");
        return NULL;
    }
    for (guint i = 0; i < r->names->len; i++) {
        const char *key = parent_column(r->names->pdata[i]);
        if (key)
            json_set(r->values, r->names->pdata[i], json_copy(json_get(row, key)));
    }
    json *after = NULL;
    TRY(list_reader_read(r->reader, r->values, g_hash_table_lookup(r->before, name), &after));
    if (after)
        g_tree_replace(r->after, g_steal_pointer(&name), after);
    return NULL;
}

static tarn_error *read_for_batch(void *context, batch *taken) {
    g_autoptr(batch) b = taken;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < b->count; i++) {
        batch_write_json(g_string_truncate(text, 0), b, i);
        g_autoptr(json) row = NULL;
        TRY(row_memory_parse(((reading *)context)->job, text->str, text->len, &row));
        TRY(read_for_parent(context, b->schema, row));
    }
    return NULL;
}

static gboolean add_position(void *name, void *position, void *parents) {
    json_add(parents, name, json_copy(position));
    return FALSE;
}

// A parent that has gone keeps its position, so that no row is added twice if it returns.
static tarn_error *read_for_each(reading *r, parent_rows *parents, const json *before,
                                 json **after) {
    const json *saved = json_get(before, "parents");
    if (before && r->plan->cursor.path && json_kind_of(saved) != JSON_OBJECT)
        return error_new(TARN_CURSOR_GAP, "the saved position was not made with for_each");
    for (size_t i = 0; i < json_count(saved); i++) {
        g_hash_table_insert(r->before, (char *)json_key_at(saved, i), json_at(saved, i));
        g_tree_replace(r->after, g_strdup(json_key_at(saved, i)), json_copy(json_at(saved, i)));
    }
    TRY(parents->read(parents, read_for_batch, r));
    *after = json_new_object();
    g_tree_foreach(r->after, add_position, json_add(*after, "parents", json_new_object()));
    return NULL;
}

static reading reading_new(const rest *api, const list_plan *plan, batch_sink *sink,
                           const read_request *request) {
    reading r = {
        .job = api->host.job,
        .plan = plan,
        .reader = list_reader_new(api->host.job, api->service, plan, sink,
                                  request->full || sink->mode == MODE_SNAPSHOT, request->range),
        .names = g_ptr_array_new_with_free_func(g_free),
        .values = json_new_object(),
        .before = g_hash_table_new(g_str_hash, g_str_equal),
        .after = g_tree_new_full(text_compare, NULL, g_free, (GDestroyNotify)json_free),
    };
    for (guint i = 0; i < plan->request_names->len; i++)
        g_ptr_array_add(r.names, g_strdup(plan->request_names->pdata[i]));
    for (guint i = 0; i < plan->mapping->placeholders->len; i++)
        g_ptr_array_add(r.names, g_strdup(mapping_placeholder(plan->mapping, i)->name));
    const oauth_connection *c = api->host.connection;
    if (c) {
        json_add(r.values, CONNECTION_ID_NAME, json_new_string(c->id));
        json_add(r.values, ACCOUNT_ID_NAME, json_new_string(c->account_id));
    }
    return r;
}

static tarn_error *rest_read(void *self, const read_request *request, batch_sink *sink) {
    const rest *api = self;
    tarn_error *faults = NULL;
    g_autoptr(list_plan) plan = list_plan_new(request->read, sink->schema, sink->mode, &faults);
    TRY(faults);
    service_hide(api->service, request->read);
    g_auto(reading) r = reading_new(api, plan, sink, request);
    TRY(check_names(&r, request->parents));
    const json *before = request->checkpoint->value;
    g_autoptr(json) after = NULL;
    TRY(request->parents ? read_for_each(&r, request->parents, before, &after)
                         : list_reader_read(r.reader, r.values, before, &after));
    TRY(list_reader_finish(r.reader));
    return plan->cursor.path ? checkpoint_set(request->checkpoint, after) : NULL;
}

static tarn_error *rest_reach(void *self) {
    return service_reach(((rest *)self)->service);
}

static void rest_close(void *self) {
    service_close(((rest *)self)->service);
    g_free(self);
}

const connector_ops rest_connector = {
    .type = "rest",
    .check_config = rest_check_config,
    .check_read = rest_check_read,
    .implies_checkpoint = cursor_implies_checkpoint,
    .reads_range = cursor_implies_checkpoint,
    .takes_parents = true,
    .open = rest_open,
    .reach = rest_reach,
    .read = rest_read,
    .close = rest_close,
};
