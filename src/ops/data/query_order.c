#include "ops/data/query_order.h"

#include "base/clock.h"
#include "model/result/run_record.h"
#include "ops/data/query_child.h"
#include "ops/internal.h"
#include "state/runs/reads.h"
#include "store/s3/variables.h"

json *query_order_new(ops_context *ops) {
    const project_settings *settings = project_settings_of(ops->project);
    json *order = json_new_object();
    json_add(order, "globals", sql_globals_to_json(project_sql_globals(ops->project)));
    json_add(order, "project", json_new_string(settings->id));
    json_add(order, "lake", json_new_string(settings->lake_location));
    json_add(order, "sql_types", json_new_boolean(settings->keeps_sql_types));
    json_add(order, "scratch", json_new_string(settings->scratch_root));
    json_add(order, "memory", json_new_int((int64_t)job_memory_bytes(ops_job(ops))));
    json_add(order, "threads", json_new_int(job_threads(ops_job(ops))));
    return order;
}

static void add_dataset(ops_context *ops, const char *id, const json *read_times, json *datasets) {
    if (json_get(datasets, id) || !ops_may(ops, GRANT_VIEW_DATASET, id))
        return;
    json *dataset = json_add(datasets, id, json_new_object());
    json_add(dataset, "read_us", json_copy(json_get(read_times, id)));
    const dataset_def *declared =
        (const dataset_def *)project_get(ops->project, DEFINITION_DATASET, id);
    if (declared && declared->schema && declared->schema->column_count > 0)
        json_add(dataset, "schema", schema_to_json(declared->schema));
}

tarn_error *query_order_add_datasets(ops_context *ops, json *order, char **stamp) {
    g_autoptr(GPtrArray) stored = NULL;
    // The child opens only those that the query names.
    TRY(lake_list_folders(ops_lake(ops), &stored));
    g_autoptr(json) read_times = NULL;
    TRY(state_read_times(ops->state, &read_times));
    GString *now = g_string_new(NULL);
    json_write(now, read_times);
    for (guint i = 0; i < stored->len; i++)
        g_string_append(g_string_append_c(now, '/'), stored->pdata[i]);
    g_autofree char *before = *stamp;
    *stamp = g_string_free(now, FALSE);
    if (g_strcmp0(before, *stamp) == 0)
        return NULL;
    json *datasets = json_add(order, "datasets", json_new_object());
    for (guint i = 0; i < stored->len; i++)
        add_dataset(ops, stored->pdata[i], read_times, datasets);
    g_autofree const char **declared_ids = project_dataset_ids(ops->project);
    for (const char **id = declared_ids; *id; id++)
        add_dataset(ops, *id, read_times, datasets);
    return NULL;
}

tarn_error *query_child_start(ops_context *ops, const process_settings *how, process **out) {
    // The child reads no project, and so no `.env`.
    g_auto(GStrv) environment = s3_environment(project_settings_of(ops->project)->aws_variables);
    process_settings settings = *how;
    const char *command[] = {workspace_observers(ops->workspace)->tarn_bin, QUERY_CHILD_COMMAND,
                             NULL};
    settings.command = command;
    settings.folder = project_settings_of(ops->project)->folder;
    settings.environment = (const char *const *)environment;
    return process_start(&settings, out);
}

tarn_error *query_ran_late(int64_t limit_us, const char *hint) {
    tarn_error *late = error_new(TARN_REFUSED, "the query ran past the time limit of %g s",
                                 (double)limit_us / SECOND_US);
    return error_deny(error_sqlstate(error_hint(late, "%s", hint), "57014"), DENIED_UNANSWERABLE);
}

tarn_error *ordered_lake_open(const json *order, ordered_lake *out) {
    if (!json_text_at(order, "lake"))
        return error_new(TARN_INVALID, "only the server starts this command");
    out->project_id = g_strdup(json_text_at(order, "project"));
    out->schemas =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)schema_unref);
    out->job =
        job_new(&(job_settings){.memory_bytes = (size_t)json_int(json_get(order, "memory"), 0),
                                .threads = (int)json_int(json_get(order, "threads"), 0),
                                .scratch_root = json_text_at(order, "scratch")});
    TRY(sql_globals_from_json(json_get(order, "globals"), &out->globals));
    TRY(lake_open(out->job, json_text_at(order, "lake"), NULL, &out->lake));
    sql_globals_attach(out->globals, out->lake->engine);
    out->lake->keeps_sql_types = json_is_true(json_get(order, "sql_types"));
    return NULL;
}

void ordered_lake_clear(ordered_lake *l) {
    lake_close(l->lake);
    sql_globals_free(l->globals);
    job_free(l->job);
    g_free(l->declared_ids);
    g_clear_pointer(&l->schemas, g_hash_table_unref);
    json_free(l->datasets);
    g_free(l->project_id);
}

tarn_error *ordered_lake_take_datasets(ordered_lake *l, const json *order) {
    if (!json_get(order, "datasets"))
        return NULL;
    g_clear_pointer(&l->declared_ids, g_free);
    g_hash_table_remove_all(l->schemas);
    json_free(l->datasets);
    l->datasets = json_copy(json_get(order, "datasets"));
    for (size_t i = 0; i < json_count(l->datasets); i++) {
        const json *stored = json_get(json_at(l->datasets, i), "schema");
        schema *declared = NULL;
        if (!stored)
            continue;
        TRY(schema_from_json(stored, &declared));
        g_hash_table_insert(l->schemas, (char *)json_key_at(l->datasets, i), declared);
    }
    l->declared_ids = (const char **)g_hash_table_get_keys_as_array(l->schemas, NULL);
    return NULL;
}

static const schema *declared_schema(void *context, const char *dataset_id) {
    return g_hash_table_lookup(((ordered_lake *)context)->schemas, dataset_id);
}

static tarn_error *read_at(void *context, const char *dataset_id, int64_t *instant_us) {
    const json *dataset = json_get(((ordered_lake *)context)->datasets, dataset_id);
    *instant_us = json_int(json_get(dataset, "read_us"), 0);
    return NULL;
}

static bool is_visible(void *context, const char *dataset_id) {
    return json_get(((ordered_lake *)context)->datasets, dataset_id) != NULL;
}

query_scope ordered_lake_scope(ordered_lake *l) {
    return (query_scope){.lake = l->lake,
                         .project_id = l->project_id,
                         .declared_ids = l->declared_ids,
                         .context = l,
                         .declared_schema = declared_schema,
                         .read_at = read_at,
                         .is_visible = is_visible};
}

void query_faults_write(error_denial denial, const tarn_error *error, GString *answer) {
    g_autoptr(json) chain = json_new_array();
    for (; error; error = error->next) {
        json *fault = json_push(chain, json_new_object());
        json_add(fault, "denial", json_new_int(denial));
        json_add(fault, "cause", json_new_int(error->cause));
        json_add(fault, "sqlstate", json_new_string(error->sqlstate));
        json_add(fault, "message", run_text_to_json(error->message));
        json_add(fault, "hint", run_text_to_json(error->hint));
    }
    json_write(g_string_truncate(answer, 0), chain);
    g_string_append_c(answer, '\n');
}

tarn_error *query_faults_read(GString *answer) {
    const char *line_end = strchr(answer->str, '\n');
    if (!line_end)
        return error_new(TARN_FAILED, "the query's process gave no answer");
    g_autoptr(json) chain = NULL;
    TRY(json_parse(answer->str, (size_t)(line_end - answer->str), &chain));
    g_string_erase(answer, 0, line_end + 1 - answer->str);
    tarn_error *faults = NULL;
    for (size_t i = 0; i < json_count(chain); i++) {
        const json *fault = json_at(chain, i);
        tarn_error *e = error_new(TARN_REFUSED, "%s", json_text_at(fault, "message"));
        e->hint = g_strdup(json_text_at(fault, "hint"));
        e->cause = json_int(json_get(fault, "cause"), CAUSE_OTHER);
        e = error_sqlstate(e, json_text_at(fault, "sqlstate") ?: "");
        error_add(&faults, error_deny(e, json_int(json_get(fault, "denial"), NOT_DENIED)));
    }
    return faults;
}
