#include "run/step/incremental_step.h"

#include <inttypes.h>

#include "base/limits.h"
#include "engine/incremental/incremental.h"
#include "engine/sql/parser.h"
#include "lake/history/changes.h"
#include "query/names.h"
#include "run/step/provenance.h"

// Past these shares a full run costs less. Below the least sizes either way takes no time.
enum {
    // Queries read a part of the columns, while the change feed reads and hashes whole rows.
    FEED_COST_PER_SCANNED_BYTE = 8,
    LEAST_FEED_BYTES = 4 * MIB,
    STORED_ROWS_PER_KEY = 4,
    LEAST_KEYS = 10000,
};

struct incremental_step {
    bound_model model;
    incremental_request request;
    const char **names;    // Of the inputs, then NULL.
    changed_rows *changes; // By input. They own the files that the request names.
    incremental *work;
};

void incremental_step_free(incremental_step *s) {
    if (!s)
        return;
    incremental_free(s->work);
    for (size_t i = 0; i < s->request.input_count; i++) {
        incremental_input *input = &s->request.inputs[i];
        schema_unref((schema *)input->schema);
        version_files_unref(input->added);
        version_files_unref(input->removed);
        changed_rows_clear(&s->changes[i]);
    }
    g_free(s->request.inputs);
    g_free(s->changes);
    g_free(s->names);
    g_free(s);
}

static size_t find_input(void *context, const sql_name *name) {
    const incremental_step *s = context;
    const char *found = name_find(name, project_settings_of(s->model.project)->id, s->names);
    size_t index = 0;
    while (s->names[index] && s->names[index] != found)
        index++;
    return index;
}

static tarn_error *open_step(const bound_model *model, incremental_step **out) {
    size_t count = model->step->input_count;
    g_autoptr(incremental_step) s = g_new0(incremental_step, 1);
    s->model = *model;
    s->request = (incremental_request){g_new0(incremental_input, count + 1), count, find_input, s,
                                       model->columns};
    s->names = g_new0(const char *, count + 1);
    s->changes = g_new0(changed_rows, count);
    for (size_t i = 0; i < count; i++)
        s->names[i] = model->inputs[i].name;
    // The changes must have the types in which the query sees the inputs.
    bool keeps_types = project_settings_of(model->project)->keeps_sql_types;
    for (size_t i = 0; i < count; i++) {
        g_autoptr(schema) columns = NULL;
        TRY(query_input_columns(&model->inputs[i], &columns));
        s->request.inputs[i].schema =
            keeps_types ? schema_ref(columns) : schema_without_sql_types(columns);
    }
    TRY(incremental_open(model->query, &s->request, &s->work));
    *out = g_steal_pointer(&s);
    return NULL;
}

static int64_t version_last_read(const incremental_step *s, const table *output, size_t index) {
    producer writer = {.kind = "step", .id = s->model.step->def.id};
    return json_int(
        json_get(table_writer_inputs(output, &writer), s->model.inputs[index].dataset_id),
        NO_VERSION);
}

static int64_t cost_of_full_run(const incremental_step *s, const table *output) {
    int64_t scanned_bytes = 0;
    for (size_t i = 0; i < s->request.input_count; i++)
        scanned_bytes += s->model.inputs[i].table ? table_size_bytes(s->model.inputs[i].table) : 0;
    return LEAST_FEED_BYTES + scanned_bytes / FEED_COST_PER_SCANNED_BYTE + table_size_bytes(output);
}

static tarn_error *open_last_read(const table *now, int64_t version, table **out) {
    if (version == NO_VERSION)
        return NULL;
    if (!now || version > table_version(now)->number)
        return error_new(TARN_REFUSED, "it has read a newer version of an input");
    TRY(table_find_version(now, version, out));
    const char *column_name = NULL;
    return changes_find_reset(*out, now, &column_name) == RESET_NONE
               ? NULL
               : error_new(TARN_REFUSED, "%s has another key, or other types", table_id(now));
}

static tarn_error *open_changes(incremental_step *s, const table *output, size_t index) {
    incremental_input *input = &s->request.inputs[index];
    const table *now = s->model.inputs[index].table;
    g_autoptr(table) earlier = NULL;
    TRY(open_last_read(now, version_last_read(s, output, index), &earlier));
    changes_options wanted = {.form = input->needs_old_rows ? CHANGES_ALL_ROWS : CHANGES_BY_KEY,
                              .is_strict = true,
                              .most_bytes = cost_of_full_run(s, output)};
    TRY(changes_open(earlier, now, wanted, &s->changes[index]));
    input->removed_may_remain =
        !input->needs_old_rows && schema_find(input->schema, DELETED_COLUMN) >= 0;
    if (earlier)
        TRY(table_files(s->changes[index].removed, &input->removed));
    return table_files(s->changes[index].added, &input->added);
}

static tarn_error *find_slice(incremental_step *s, const table *output, int64_t *key_count) {
    g_autoptr(version_files) stored = NULL;
    if (g_strv_length((char **)incremental_slice_columns(s->work)) < s->model.columns->key_count)
        TRY(table_files(output, &stored));
    TRY(incremental_find_slice(s->work, stored, key_count));
    if (*key_count > LEAST_KEYS + table_version(output)->rows / STORED_ROWS_PER_KEY)
        return error_new(TARN_REFUSED, "%" PRId64 " of its keys may have changed", *key_count);
    return NULL;
}

tarn_error *incremental_step_compute(const bound_model *model, const table *output,
                                     incremental_step **out) {
    if (!table_schema(output) || !schema_same_columns(table_schema(output), model->columns))
        return error_new(TARN_REFUSED, "it gets other columns");
    g_autoptr(incremental_step) s = NULL;
    TRY(open_step(model, &s));
    for (size_t i = 0; i < s->request.input_count; i++) {
        const table *now = model->inputs[i].table;
        s->request.inputs[i].has_changed =
            version_last_read(s, output, i) != (now ? table_version(now)->number : NO_VERSION);
    }
    TRY(incremental_plan(s->work));
    for (size_t i = 0; i < s->request.input_count; i++)
        if (s->request.inputs[i].has_changed)
            TRY(open_changes(s, output, i));
    int64_t key_count = 0;
    TRY(find_slice(s, output, &key_count));
    TRY(incremental_compute(s->work));
    job_log(sql_job(model->query), LOG_INFO, "%" PRId64 " %s computed again", key_count,
            key_count == 1 ? "key was" : "keys were");
    *out = g_steal_pointer(&s);
    return NULL;
}

tarn_error *incremental_step_load(incremental_step *s, batch_sink *sink) {
    return incremental_load(s->work, s->model.step->policy.quarantine, sink);
}

// Leaves `has_changed` set for the inputs whose changes can be followed, and rehearses a run.
static tarn_error *try_each_input(incremental_step *s, json *rebuilds) {
    size_t count = s->request.input_count;
    g_autofree bool *is_followed = g_new0(bool, count);
    g_autoptr(tarn_error) last_fault = NULL;
    for (size_t changed = 0; changed < count; changed++) {
        for (size_t i = 0; i < count; i++)
            s->request.inputs[i].has_changed = i == changed;
        tarn_error *fault = incremental_plan(s->work);
        is_followed[changed] = !fault && s->request.inputs[changed].has_changed;
        if (!fault)
            continue;
        json_set(rebuilds, s->model.inputs[changed].dataset_id, json_new_string(fault->message));
        error_free(last_fault);
        last_fault = fault;
    }
    if (!memchr(is_followed, true, count))
        return g_steal_pointer(&last_fault);
    for (size_t i = 0; i < count; i++)
        s->request.inputs[i].has_changed = is_followed[i];
    int64_t key_count = 0;
    TRY(incremental_plan(s->work));
    TRY(incremental_find_slice(s->work, NULL, &key_count));
    return incremental_compute(s->work);
}

static tarn_error *check_stable(engine *e, const bound_model *model) {
    g_autoptr(json) provenance = provenance_describe(e, model->project, model->step, model->inputs);
    if (provenance_is_stable(provenance))
        return NULL;
    g_auto(sql_facts) facts = {0};
    TRY(sql_find_facts(e, model->step->sql, &facts));
    return error_new(TARN_INVALID, "%s may give another result each time",
                     facts.unstable ?: "a check of its rows");
}

tarn_error *incremental_step_explain(engine *e, const bound_model *model, json **out) {
    g_autoptr(incremental_step) s = NULL;
    g_autoptr(json) rebuilds = json_new_object();
    g_autoptr(tarn_error) obstacle = check_stable(e, model);
    if (!obstacle)
        obstacle = open_step(model, &s);
    if (!obstacle)
        obstacle = try_each_input(s, rebuilds);
    TRY(job_check(sql_job(model->query)));
    *out = json_new_object();
    json_add(*out, "by", obstacle ? NULL : json_new_texts(incremental_slice_columns(s->work)));
    json_add(*out, "obstacle", json_new_string(obstacle ? obstacle->message : NULL));
    json_add(*out, "rebuilds", obstacle ? json_new_object() : g_steal_pointer(&rebuilds));
    return NULL;
}
