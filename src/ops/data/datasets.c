#include "ops/data/datasets.h"

#include "lake/history/history.h"
#include "model/result/dataset_json.h"
#include "ops/internal.h"
#include "project/ingest/history.h"
#include "project/ingest/source.h"
#include "state/runs/reads.h"

tarn_error *ops_list_datasets(ops_context *ops, GPtrArray **out) {
    TRY(workspace_list_datasets(ops->workspace, out));
    for (guint i = (*out)->len; i-- > 0;)
        if (!ops_may(ops, GRANT_VIEW_DATASET, (*out)->pdata[i]))
            g_ptr_array_remove_index(*out, i);
    return NULL;
}

static const dataset_def *declared_as(const ops_context *ops, const char *id) {
    return (const dataset_def *)project_get(ops->project, DEFINITION_DATASET, id);
}

tarn_error *ops_find_dataset(ops_context *ops, const char *id) {
    g_autoptr(tarn_error) unfit = id_check(id);
    bool may_see = ops_may(ops, GRANT_VIEW_DATASET, id), exists = declared_as(ops, id);
    if (may_see && !exists && !unfit)
        TRY(lake_has(ops_lake(ops), id, &exists));
    if (may_see && exists)
        return NULL;
    if (!ops_is_local(ops) && (!may_see || !unfit))
        return ops_not_found("dataset", id);
    // The lake is listed only for a suggestion, or for a folder whose name is no valid id.
    g_autoptr(GPtrArray) ids = NULL;
    TRY(ops_list_datasets(ops, &ids));
    if (g_ptr_array_find_with_equal_func(ids, id, g_str_equal, NULL))
        return NULL;
    if (!ops_is_local(ops))
        return ops_not_found("dataset", id);
    g_ptr_array_add(ids, NULL);
    return ops_not_found_among("dataset", id, (const char *const *)ids->pdata,
                               "`tarn datasets` lists them");
}

// Takes `t`.
static pinned_dataset *pin(const ops_context *ops, table *t) {
    const dataset_def *declared = declared_as(ops, table_id(t));
    pinned_dataset *d = g_new(pinned_dataset, 1);
    *d = (pinned_dataset){.id = table_id(t),
                          .version = table_version(t),
                          .schema = table_columns(t, declared ? declared->schema : NULL),
                          .row_order_id = table_row_order_id(t),
                          .size_bytes = table_size_bytes(t),
                          .file_count = (int64_t)table_file_count(t),
                          .tail = table_tail(t),
                          .table = t};
    return d;
}

void pinned_dataset_free(pinned_dataset *d) {
    if (d)
        table_free(d->table);
    g_free(d);
}

// Lists the lake only if opening the dataset does not show that it is there.
static tarn_error *open_current(ops_context *ops, const char *id, table **out) {
    g_autoptr(tarn_error) unfit = id_check(id);
    if (unfit || !ops_may(ops, GRANT_VIEW_DATASET, id))
        TRY(ops_find_dataset(ops, id));
    TRY(table_open_at_cut(ops_lake(ops), workspace_last_cuts(ops->workspace), id, out));
    return table_schema(*out) ? NULL : ops_find_dataset(ops, id);
}

static tarn_error *open_chosen(lake *l, const char *id, const version_choice *choice, table **out) {
    if (choice->row_order_id)
        return ops_deny_invalid(
            table_open_in_order(l, id, *choice->number, *choice->row_order_id, out),
            DENIED_EXPIRED);
    return ops_deny_invalid(table_open_version(l, id, *choice->number, out), DENIED_NOT_FOUND);
}

tarn_error *ops_open_dataset(ops_context *ops, const char *id, const version_choice *choice,
                             pinned_dataset **out) {
    g_autoptr(table) t = NULL;
    TRY(open_current(ops, id, &t));
    if (choice && choice->number) {
        g_clear_pointer(&t, table_free);
        TRY(open_chosen(ops_lake(ops), id, choice, &t));
    }
    *out = pin(ops, g_steal_pointer(&t));
    return NULL;
}

tarn_error *ops_step_back(ops_context *ops, pinned_dataset **d) {
    g_autoptr(pinned_dataset) newer = g_steal_pointer(d);
    table *older = NULL;
    TRY(table_open_older(newer->table, &older));
    *d = older ? pin(ops, older) : NULL;
    return NULL;
}

tarn_error *ops_list_entry(ops_context *ops, const char *id, json **out, tarn_error **fault) {
    g_autoptr(pinned_dataset) d = NULL;
    g_autoptr(tarn_error) e = ops_open_dataset(ops, id, NULL, &d);
    if (!e)
        return ops_summarise_dataset(ops, d, out);
    if (e->kind != TARN_FAILED && !error_is(e, CAUSE_DAMAGE))
        return g_steal_pointer(&e);
    *out = dataset_to_json(id, &(version_info){.number = NO_VERSION}, 0);
    // The message names paths, which a remote caller is not shown.
    json_add(*out, "error",
             run_text_to_json(ops_is_local(ops) ? e->message
                                                : "it cannot be opened; `tarn verify` tells why"));
    *fault = g_steal_pointer(&e);
    return NULL;
}

tarn_error *ops_summarise_dataset(ops_context *ops, const pinned_dataset *d, json **out) {
    int64_t read_us = 0;
    TRY(state_read_time(ops->state, d->id, &read_us));
    *out = dataset_to_json(d->id, d->version, read_us);
    return NULL;
}

static json *writers_to_json(const ops_context *ops, const char *id) {
    const dataset_def *declared = declared_as(ops, id);
    json *ids = json_new_array();
    for (guint i = 0; declared && i < declared->writers->len; i++)
        json_push(ids, json_new_string(((const definition *)declared->writers->pdata[i])->id));
    if (project_history_input(ops->project, id))
        json_push(ids, json_new_string(id));
    const source_def *source = json_count(ids) ? NULL : project_source_of(ops->project, id);
    if (source)
        json_push(ids, json_new_string(source->def.id));
    return ids;
}

// Null for a dataset that neither has one nor is defined to.
static json *tail_to_json(const ops_context *ops, const pinned_dataset *d) {
    if (!d->tail.changes && !project_tail_of(ops->project, d->id).is_on)
        return NULL;
    json *object = json_new_object();
    json_add(object, "flushed_version", version_to_json(d->tail.base_version));
    json_add(object, "behind_since", instant_to_json(d->tail.since_us));
    json_add(object, "changes", json_new_int(d->tail.changes));
    json_add(object, "files", json_new_int(d->tail.files));
    json_add(object, "bytes", json_new_int(d->tail.size_bytes));
    return object;
}

json *ops_describe_dataset(ops_context *ops, const pinned_dataset *d) {
    g_autoptr(schema) unknown = schema_new();
    json *object = json_new_object();
    json_add(object, "id", json_new_string(d->id));
    schema_add_to_json(object, d->schema ? d->schema : unknown);
    json_add(object, "version", version_to_json(d->version->number));
    json_add(object, "rows", json_new_int(d->version->rows));
    json_add(object, "changed_at", instant_to_json(d->version->created_us));
    json_add(object, "files", json_new_int(d->file_count));
    json_add(object, "bytes", json_new_int(d->size_bytes));
    json_add(object, "tail", tail_to_json(ops, d));
    if (ops_is_local(ops)) {
        g_autofree char *location = lake_location(table_lake(d->table), d->id);
        json_add(object, "writers", writers_to_json(ops, d->id));
        json_add(object, "location", json_new_string(location));
    }
    return object;
}

json *ops_describe_version(const ops_context *ops, const pinned_dataset *d) {
    const json *inputs = d->version->inputs;
    json *object = version_info_to_json(d->version);
    for (size_t i = 0; i < json_count(inputs); i++)
        if (!ops_may(ops, GRANT_VIEW_DATASET, json_key_at(inputs, i)))
            json_remove(json_get(object, "inputs"), json_key_at(inputs, i));
    return object;
}

tarn_error *ops_open_last_two(ops_context *ops, const char *id, pinned_dataset **from,
                              pinned_dataset **to) {
    TRY(ops_open_dataset(ops, id, NULL, to));
    table *older = NULL;
    TRY(table_open_older((*to)->table, &older));
    *from = older ? pin(ops, older) : NULL;
    if (older)
        return NULL;
    tarn_error *e = error_new(
        TARN_INVALID, "%s has %s, so there is nothing to compare", id,
        (*to)->version->number == NO_VERSION ? "no version yet" : "only one version that is kept");
    return error_deny(error_hint(e, "tarn rows %s shows its rows", id), DENIED_NOT_FOUND);
}

tarn_error *ops_open_lake_and_branch(ops_context *ops, const char *id, pinned_dataset **from,
                                     pinned_dataset **to) {
    TRY(ops_open_dataset(ops, id, NULL, to));
    lake *base = lake_base(ops_lake(ops));
    const table *seen = (*to)->table;
    int64_t version = table_version(seen)->number;
    table *stored = NULL;
    // A dataset that the branch has not written does not differ, however the lake moves meanwhile.
    TRY(table_lake(seen) == base && version != NO_VERSION
            ? table_find_version(seen, version, &stored)
            : table_open_at_cut(base, NULL, id, &stored));
    *from = pin(ops, stored);
    return NULL;
}

tarn_error *ops_diff(const pinned_dataset *from, const pinned_dataset *to,
                     ops_difference_handler handler, void *context) {
    return history_diff(from->table, to->table, handler, context);
}

void difference_write_json(GString *out, const char *before, const char *after) {
    const char *change = !before ? "added" : after ? "changed" : "removed";
    g_string_append_printf(out, "{\"change\":\"%s\",\"before\":%s,\"after\":%s}", change,
                           before ? before : "null", after ? after : "null");
}
