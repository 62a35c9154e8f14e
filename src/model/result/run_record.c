#include "model/result/run_record.h"

#include "base/clock.h"
#include "base/text.h"

const char *const run_status_names[] = {"queued",    "running", "succeeded", "failed",
                                        "cancelled", "skipped", NULL};

enum {
    RUN_ID_BYTES = 8
};

static bool has_tables(const run_record *r) {
    return g_str_equal(r->kind, "source") || g_str_equal(r->kind, "export");
}

run_record *run_record_new(const char *run_id, const char *kind, const char *id,
                           const char *trigger) {
    run_record *r = g_new0(run_record, 1);
    r->run_id = run_id ? g_strdup(run_id) : text_random_hex(RUN_ID_BYTES);
    r->kind = g_strdup(kind);
    r->id = g_strdup(id);
    r->trigger = g_strdup(trigger);
    r->status = RUN_RUNNING;
    r->started_us = clock_now_us();
    r->result.version = NO_VERSION;
    r->warnings = g_ptr_array_new_with_free_func(g_free);
    if (g_str_equal(kind, "pipeline") || has_tables(r))
        r->steps = run_records_new();
    return r;
}

void run_record_set_dataset(run_record *r, const char *dataset_id) {
    r->dataset = g_strdup(dataset_id);
    if (!dataset_id && g_str_equal(r->kind, "history"))
        r->steps = run_records_new();
}

void run_record_free(run_record *r) {
    if (!r)
        return;
    g_free(r->run_id);
    g_free(r->kind);
    g_free(r->id);
    g_free(r->trigger);
    g_free(r->dataset);
    g_free(r->source);
    g_free(r->cause);
    g_ptr_array_unref(r->warnings);
    error_free(r->error);
    if (r->steps)
        g_ptr_array_unref(r->steps);
    g_free(r);
}

GPtrArray *run_records_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)run_record_free);
}

const char *run_part_kind(const run_record *r) {
    return has_tables(r) ? "table" : "step";
}

void run_record_finish(run_record *r, tarn_error *error) {
    r->finished_us = clock_now_us();
    r->error = error;
    if (r->cause)
        r->status = RUN_SKIPPED;
    else if (error)
        r->status = error->kind == TARN_CANCELLED ? RUN_CANCELLED : RUN_FAILED;
    else
        r->status = RUN_SUCCEEDED;
}

// A message may quote a path or a program's words, which need not be UTF-8.
json *run_text_to_json(const char *text) {
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return json_new_string(valid);
}

json *run_warnings_to_json(const run_record *r) {
    json *list = json_new_array();
    for (guint i = 0; i < r->warnings->len; i++)
        json_push(list, run_text_to_json(r->warnings->pdata[i]));
    return list;
}

json *run_record_to_json(const run_record *r) {
    json *j = json_new_object();
    json_add(j, "run_id", json_new_string(r->run_id));
    json_add(j, "id", json_new_string(r->id));
    json_add(j, "kind", json_new_string(r->kind));
    json_add(j, "status", json_new_string(run_status_names[r->status]));
    json_add(j, "trigger", json_new_string(r->trigger));
    json_add(j, "started_at", instant_to_json(r->status == RUN_QUEUED ? 0 : r->started_us));
    json_add(j, "finished_at", instant_to_json(r->finished_us));
    json_add(j, "dataset", json_new_string(r->dataset));
    json_add(j, "rows_read", json_new_int(r->result.rows_read));
    json_add(j, "inserted", json_new_int(r->result.inserted));
    json_add(j, "updated", json_new_int(r->result.updated));
    json_add(j, "deleted", json_new_int(r->result.deleted));
    json_add(j, "rejected", json_new_int(r->result.rejected));
    json_add(j, "version", version_to_json(r->result.version));
    json_add(j, "new_version", json_new_boolean(r->result.new_version));
    if (g_str_equal(r->kind, "step"))
        json_add(j, "up_to_date", json_new_boolean(r->up_to_date));
    if (r->cause)
        json_add(j, "cause", json_new_string(r->cause));
    json_add(j, "warnings", run_warnings_to_json(r));
    g_autofree char *error = r->error ? error_describe(r->error) : NULL;
    json_add(j, "error", run_text_to_json(error));
    if (r->steps) {
        json *steps = json_add(j, has_tables(r) ? "tables" : "steps", json_new_array());
        for (guint i = 0; i < r->steps->len; i++)
            json_push(steps, run_record_to_json(r->steps->pdata[i]));
    }
    return j;
}
