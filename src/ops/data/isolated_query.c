#include "ops/data/isolated_query.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/job/process.h"
#include "ops/data/query_child.h"
#include "ops/internal.h"
#include "state/runs/reads.h"
#include "store/s3/variables.h"

enum {
    CHUNK_BYTES = 64 * 1024
};

static tarn_error *add_datasets(ops_context *ops, json *datasets) {
    g_autoptr(GPtrArray) ids = NULL;
    TRY(lake_list_folders(ops_lake(ops), &ids)); // The child opens only those that the query names.
    g_autofree const char **declared_ids = project_dataset_ids(ops->project);
    for (const char **id = declared_ids; *id; id++)
        g_ptr_array_add(ids, g_strdup(*id));
    g_autoptr(json) read_times = NULL;
    TRY(state_read_times(ops->state, &read_times));
    for (guint i = 0; i < ids->len; i++) {
        if (json_get(datasets, ids->pdata[i]) || !ops_may(ops, GRANT_VIEW_DATASET, ids->pdata[i]))
            continue;
        json *dataset = json_add(datasets, ids->pdata[i], json_new_object());
        json_add(dataset, "read_us", json_copy(json_get(read_times, ids->pdata[i])));
        const dataset_def *declared =
            (const dataset_def *)project_get(ops->project, DEFINITION_DATASET, ids->pdata[i]);
        if (declared && declared->schema && declared->schema->column_count > 0)
            json_add(dataset, "schema", schema_to_json(declared->schema));
    }
    return NULL;
}

static tarn_error *send_order(void *order, process *child) {
    return process_write(child, order, strlen(order));
}

static tarn_error *ask_child(ops_context *ops, char *order, GString *out) {
    // The child reads no project, and so no `.env`.
    g_auto(GStrv) environment = s3_environment(project_settings_of(ops->project)->lake_variables);
    process_settings settings = {
        .job = ops_job(ops),
        .command = NAMES(workspace_observers(ops->workspace)->tarn_bin, QUERY_CHILD_COMMAND),
        .folder = project_settings_of(ops->project)->folder,
        .environment = (const char *const *)environment,
        .write_stdin = send_order,
        .stdin_context = order,
    };
    g_autoptr(process) child = NULL;
    TRY(process_start(&settings, &child));
    char chunk[CHUNK_BYTES];
    for (size_t size = 1; size > 0;) {
        TRY(process_read(child, chunk, sizeof chunk, &size));
        g_string_append_len(out, chunk, (gssize)size);
    }
    return query_child_read_answer(out);
}

static tarn_error *write_order(ops_context *ops, const isolated_query *query, char **out) {
    g_autoptr(json) order = json_new_object();
    json_add(order, "sql", json_new_string(query->sql));
    json_add(order, "csv", json_new_boolean(query->as_csv));
    json_add(order, "rows", json_new_int(query->most_rows));
    json_add(order, "cuts", json_new_boolean(query->may_truncate));
    TRY(add_datasets(ops, json_add(order, "datasets", json_new_object())));
    const project_settings *settings = project_settings_of(ops->project);
    json_add(order, "globals", sql_globals_to_json(project_sql_globals(ops->project)));
    json_add(order, "vars", json_copy(query->variables));
    json_add(order, "project", json_new_string(settings->id));
    json_add(order, "lake", json_new_string(settings->lake_location));
    json_add(order, "sql_types", json_new_boolean(settings->keeps_sql_types));
    json_add(order, "scratch", json_new_string(settings->scratch_root));
    json_add(order, "memory", json_new_int((int64_t)job_memory_bytes(ops_job(ops))));
    json_add(order, "threads", json_new_int(job_threads(ops_job(ops))));
    *out = json_to_text(order);
    return NULL;
}

tarn_error *ops_query_isolated(ops_context *ops, const isolated_query *query, GString *out) {
    TRY(ops_need(ops, GRANT_VIEW_DATASET, NULL));
    g_autofree char *order = NULL;
    TRY(write_order(ops, query, &order));
    job_set_time_limit(ops_job(ops), query->timeout_us);
    g_autoptr(tarn_error) error = ask_child(ops, order, out);
    g_autoptr(tarn_error) stopped = error && !error->denial ? job_check(ops_job(ops)) : NULL;
    if (!stopped || stopped->kind == TARN_CANCELLED)
        return g_steal_pointer(&error);
    tarn_error *late = error_new(TARN_REFUSED, "the query ran past the time limit of %" PRId64 " s",
                                 query->timeout_us / SECOND_US);
    return error_deny(error_hint(late, "narrow it, or run it with `tarn query`"),
                      DENIED_UNANSWERABLE);
}
