#include "ops/data/isolated_query.h"

#include "ops/data/query_order.h"

enum {
    CHUNK_BYTES = 64 * 1024
};

static tarn_error *send_order(void *order, process *child) {
    return process_write(child, order, strlen(order));
}

static tarn_error *ask_child(ops_context *ops, char *order, GString *out) {
    g_autoptr(process) child = NULL;
    TRY(query_child_start(
        ops,
        &(process_settings){.job = ops_job(ops), .write_stdin = send_order, .stdin_context = order},
        &child));
    char chunk[CHUNK_BYTES];
    for (size_t size = 1; size > 0;) {
        TRY(process_read(child, chunk, sizeof chunk, &size));
        g_string_append_len(out, chunk, (gssize)size);
    }
    return query_faults_read(out);
}

static tarn_error *write_order(ops_context *ops, const isolated_query *query, char **out) {
    g_autoptr(json) order = query_order_new(ops);
    json_add(order, "sql", json_new_string(query->sql));
    json_add(order, "csv", json_new_boolean(query->as_csv));
    json_add(order, "rows", json_new_int(query->most_rows));
    json_add(order, "cuts", json_new_boolean(query->may_truncate));
    json_add(order, "vars", json_copy(query->variables));
    g_autofree char *stamp = NULL;
    TRY(query_order_add_datasets(ops, order, &stamp));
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
    return query_ran_late(query->timeout_us, "narrow it, or run it with `tarn query`");
}
