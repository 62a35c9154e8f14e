#include "run/step.h"

#include "codec/encode.h"
#include "connectors/program.h"
#include "run/marked_deletes.h"

typedef struct {
    const runner *runner;
    const step_def *step;
    const char *pipeline_id, *run_id;
    GPtrArray *tables; // One for each input. NULL where it is to read as empty.
    json *versions;    // As in version_info.
} step_read;

static void free_table(void *t) {
    table_free(t);
}

// A dataset that stands under two names is pinned once.
static tarn_error *open_input(const step_read *read, const dataset_def *dataset, table **out) {
    const char *id = dataset->def.id;
    const json *pinned = json_get(read->versions, id);
    if (!pinned)
        return table_open(read->runner->lake, id, out);
    if (json_kind_of(pinned) == JSON_NULL)
        return NULL;
    return table_open_version(read->runner->lake, id, json_int(pinned, NO_VERSION), out);
}

static tarn_error *pin_input(step_read *read, const dataset_def *dataset) {
    bool is_own_output = dataset == read->step->output;
    table *t = NULL;
    if (!(is_own_output && read->runner->options.full))
        TRY_AS(open_input(read, dataset, &t), "input %s", dataset->def.id);
    g_ptr_array_add(read->tables, t);
    int64_t version = t ? table_version(t)->number : NO_VERSION;
    json_set(read->versions, dataset->def.id, version == NO_VERSION ? NULL : json_new_int(version));
    if (version == NO_VERSION && !is_own_output)
        job_warn(read->runner->lake->job, "input %s has no version yet, so it reads as empty",
                 dataset->def.id);
    return NULL;
}

// This comes after the transaction has begun. Were it before, another run of the step could commit
// in between, unfenced, and this one would then write over it from older inputs.
static tarn_error *pin_inputs(step_read *read) {
    g_ptr_array_set_size(read->tables, 0);
    for (size_t i = 0; i < read->step->input_count; i++)
        json_remove(read->versions, read->step->inputs[i].dataset->def.id);
    for (size_t i = 0; i < read->step->input_count; i++)
        TRY(pin_input(read, read->step->inputs[i].dataset));
    return NULL;
}

// They have no rows yet.
static query_input *declared_inputs(const step_def *step) {
    query_input *inputs = g_new(query_input, step->input_count);
    for (size_t i = 0; i < step->input_count; i++)
        inputs[i] = (query_input){.name = step->inputs[i].name,
                                  .dataset_id = step->inputs[i].dataset->def.id,
                                  .schema = step->inputs[i].dataset->schema};
    return inputs;
}

static tarn_error *place_in_sql(const step_def *step, tarn_error *error) {
    if (!error || error->kind != TARN_INVALID || !step->sql_file)
        return error;
    return error_wrap(error, "%s:%d", step->sql_file, step->sql_line);
}

static tarn_error *read_sql(const step_read *read, batch_sink *sink) {
    const connector_context *host = &read->runner->host;
    g_autoptr(sql_query) q = NULL;
    g_autofree query_input *inputs = declared_inputs(read->step);
    for (size_t i = 0; i < read->step->input_count; i++)
        inputs[i].table = read->tables->pdata[i];
    TRY(query_open_step(host->job, host->project_id, read->step->sql, inputs,
                        read->step->input_count, &q));
    g_autoptr(marked_deletes) deletes = NULL;
    TRY(marked_deletes_open(host->job, read->step->deleted_when, sql_result_schema(q), &sink,
                            &deletes));
    return sql_load(q, "result", sink);
}

static tarn_error *bind_sql(job *j, const char *project_id, const step_def *step,
                            const query_input *inputs) {
    g_autoptr(sql_query) q = NULL;
    TRY(query_open_step(j, project_id, step->sql, inputs, step->input_count, &q));
    batch_sink *sink = &(batch_sink){.schema = step->output->schema, .mode = step->policy.mode};
    g_autoptr(marked_deletes) deletes = NULL;
    TRY(marked_deletes_open(j, step->deleted_when, sql_result_schema(q), &sink, &deletes));
    return sql_check_columns(q, sink->schema);
}

tarn_error *step_bind_with(lake *l, const char *project_id, const step_def *step,
                           const char *dataset_id, const schema *columns) {
    g_autofree query_input *inputs = declared_inputs(step);
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(free_table);
    for (query_input *input = inputs; input < inputs + step->input_count; input++) {
        if (g_strcmp0(input->dataset_id, dataset_id) == 0)
            input->schema = columns;
        if (input->schema)
            continue;
        table *stored = NULL;
        TRY(table_open(l, input->dataset_id, &stored));
        g_ptr_array_add(tables, stored);
        input->schema = table_schema(stored);
        if (!input->schema)
            return NULL;
    }
    tarn_error *error = bind_sql(l->job, project_id, step, inputs);
    return error ? place_in_sql(step, error_wrap(error, "step %s", step->def.id)) : NULL;
}

tarn_error *step_bind(lake *l, const char *project_id, const step_def *step) {
    return step_bind_with(l, project_id, step, NULL, NULL);
}

static tarn_error *feed_batch(void *running, batch *b) {
    g_autoptr(GString) lines = g_string_new(NULL);
    encode_jsonl(lines, b);
    batch_free(b);
    return process_write(running, lines->str, lines->len);
}

static tarn_error *feed_table(void *input, process *running) {
    TRY_AS(table_read(input, NULL, 0, -1, feed_batch, running), "input %s", table_id(input));
    return NULL;
}

static json *program_context(const step_read *read) {
    json *context = json_new_object();
    json_add(context, "pipeline_id", json_new_string(read->pipeline_id));
    json_add(context, "step_id", json_new_string(read->step->def.id));
    json_add(context, "run_id", json_new_string(read->run_id));
    json_add(context, "full", json_new_boolean(read->runner->options.full));
    json *inputs = json_add(context, "inputs", json_new_object());
    for (size_t i = 0; i < read->step->input_count; i++) {
        const char *id = read->step->inputs[i].dataset->def.id;
        g_autofree char *location = lake_location(read->runner->lake, id);
        json *input = json_add(inputs, read->step->inputs[i].name, json_new_object());
        json_add(input, "dataset", json_new_string(id));
        json_add(input, "version", json_copy(json_get(read->versions, id)));
        json_add(input, "location", json_new_string(location));
    }
    return context;
}

static tarn_error *read_program(const step_read *read, batch_sink *sink, checkpoint *position) {
    g_autoptr(marked_deletes) deletes = NULL;
    TRY(marked_deletes_open(read->runner->host.job, read->step->deleted_when, NULL, &sink,
                            &deletes));
    table *first = read->tables->pdata[0];
    g_autoptr(json) context = program_context(read);
    program p = {
        .host = &read->runner->host,
        .command = read->step->run,
        .definitions = {options_get(read->step->def.options, "run")},
        .context = context,
        .feed = first && table_schema(first) ? feed_table : NULL,
        .feed_context = first,
        .checkpoint = position,
    };
    return program_read(&p, sink);
}

// Its own output moves with every commit, so that does not count.
static bool has_seen_its_inputs(const step_read *read, const table *start) {
    const json *seen =
        table_writer_inputs(start, &(producer){.kind = "step", .id = read->step->def.id});
    size_t compared = 0;
    for (size_t i = 0; seen && i < json_count(read->versions); i++) {
        const char *id = json_key_at(read->versions, i);
        if (g_str_equal(id, read->step->output->def.id))
            continue;
        if (!json_get(seen, id) || !json_equal(json_get(seen, id), json_at(read->versions, i)))
            return false;
        compared++;
    }
    return compared > 0;
}

static tarn_error *prepare_step(void *context, const table *start, bool *needless) {
    step_read *read = context;
    TRY(pin_inputs(read));
    *needless = read->runner->options.by_event && read->step->policy.mode == MODE_APPEND &&
                has_seen_its_inputs(read, start);
    if (*needless)
        job_log(read->runner->lake->job, LOG_INFO,
                "skipped: it has already appended from these versions of its inputs");
    return NULL;
}

static tarn_error *read_step(void *context, batch_sink *sink, checkpoint *position) {
    const step_read *read = context;
    if (read->step->sql)
        return place_in_sql(read->step, read_sql(read, sink));
    return read_program(read, sink, position);
}

tarn_error *step_run(const runner *r, const step_def *step, const char *pipeline_id,
                     run_record *record) {
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(free_table);
    g_autoptr(json) versions = json_new_object();
    step_read read = {.runner = r,
                      .step = step,
                      .pipeline_id = pipeline_id,
                      .run_id = record->run_id,
                      .tables = tables,
                      .versions = versions};
    load l = {
        .into = step->output,
        .policy = step->policy,
        .inputs = versions,
        .empty_makes_version = step->policy.mode == MODE_SNAPSHOT,
        .prepare = prepare_step,
        .read = read_step,
        .context = &read,
    };
    return load_run(r, &l, record);
}
