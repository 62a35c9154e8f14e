#include "run/step/step.h"

#include "base/text.h"
#include "codec/print/encode.h"
#include "connectors/common/program.h"
#include "engine/sql/parser.h"
#include "lake/read/version_reader.h"
#include "project/branch.h"
#include "project/ingest/code.h"
#include "project/ingest/source.h"
#include "project/transform/order.h"
#include "run/consumers/step_position.h"
#include "run/core/due_checks.h"
#include "run/core/side_effects.h"
#include "run/step/after_reshape.h"
#include "run/step/binder.h"
#include "run/step/incremental_step.h"
#include "run/step/marked_deletes.h"
#include "run/step/provenance.h"
#include "run/step/step_inputs.h"
#include "run/step/trino_step.h"
#include "run/step/type_warnings.h"

typedef struct {
    const runner *runner;
    const run_options *asked; // Without the `full` of a first run on a branch.
    const step_def *step;
    const char *pipeline_id, *run_id;
    step_inputs *pinned;
    sql_query *query;   // Of a SQL step, once it is prepared.
    trino_step *remote; // In its place, if the step has an engine.
    schema *output;
    incremental_step *changed; // The rows to merge, where they stand for the query's whole result.
    write_mode *mode;          // Of the attempt.
    json *provenance;
    bool is_up_to_date;
    bool must_rebuild;  // A reshape of an input has left it no way to go on.
    const table *start; // Its output, as the attempt found it.
} step_read;

static void close_query(step_read *read) {
    g_clear_pointer(&read->changed, incremental_step_free);
    g_clear_pointer(&read->query, sql_free);
    g_clear_pointer(&read->remote, trino_step_close);
}

static const schema *result_of(const step_read *read) {
    return read->remote ? trino_step_result(read->remote) : sql_result_schema(read->query);
}

static void step_read_clear(step_read *read) {
    close_query(read);
    g_clear_pointer(&read->output, schema_unref);
    g_clear_pointer(&read->provenance, json_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(step_read, step_read_clear)

static bool replaces_rows(const step_read *read) {
    return read->step->policy.mode == MODE_SNAPSHOT || read->runner->options.full;
}

static tarn_error *open_query(step_read *read, const table *start) {
    const step_def *step = read->step;
    const query_input *inputs = read->pinned->for_query;
    if (step->engine)
        side_effects_warn(read->runner, "makes scratch tables on Trino and runs the query");
    if (step->engine)
        TRY(trino_step_open(read->runner->lake, step, inputs, &read->remote));
    else
        TRY(query_open_step(read->runner->lake, read->runner->host.project_id, step->sql, inputs,
                            step->input_count, &read->query));
    lake *l = read->runner->lake;
    TRY(step_output_schema(l, step, result_of(read),
                           replaces_rows(read) ? NULL : table_schema(start), &read->output));
    warn_of_wider_types(l->job, workspace_project(read->runner->workspace), step, result_of(read),
                        read->output);
    return NULL;
}

// Whether `deleted_when` names that column of an input, or one that the query makes of it alone.
static bool deletes_by(const step_read *read, const char *input_column) {
    const char *field = options_get(read->step->deleted_when, "field")->text;
    return text_same_name(field, input_column) ||
           (read->query && sql_column_is_made_of(read->query, field, input_column));
}

// A source marks the rows that are deleted, and models may pass that column on.
static bool has_marks(const project *p, const dataset_def *dataset) {
    const definition *writer = dataset->writers->len ? dataset->writers->pdata[0] : NULL;
    if (!writer || writer->kind != DEFINITION_STEP)
        return project_source_of(p, dataset->def.id);
    if (((const step_def *)writer)->policy.mode == MODE_APPEND) // A log, whose order counts.
        return false;
    g_autoptr(GPtrArray) upstream = project_needed(writer);
    for (guint i = 0; i < upstream->len; i++)
        if (((const definition *)upstream->pdata[i])->kind == DEFINITION_SOURCE)
            return true;
    return false;
}

// Whether `deleted_when` goes by a column in which an input tells of its own deletes. Those and its
// upserts come in no order, and several of its rows may give one key.
static bool deletes_by_input(const step_read *read) {
    const step_def *step = read->step;
    const project *p = workspace_project(read->runner->workspace);
    for (const step_input *in = step->inputs; in < step->inputs + step->input_count; in++)
        if ((in->has_old_rows && deletes_by(read, CHANGE_COLUMN)) ||
            (deletes_by(read, DELETED_COLUMN) && has_marks(p, in->dataset)))
            return true;
    return false;
}

static bool orders_rows(const step_read *read) {
    // The parser knows only DuckDB's dialect.
    return read->remote
               ? g_regex_match_simple("\\border\\s+by\\b", read->step->sql, G_REGEX_CASELESS, 0)
               : sql_orders_rows(read->query);
}

static tarn_error *read_sql(const step_read *read, batch_sink *sink) {
    if (read->changed)
        return incremental_step_load(read->changed, sink);
    g_autoptr(marked_deletes) deletes = NULL;
    TRY(marked_deletes_open(read->runner->host.job, read->step->deleted_when, result_of(read),
                            &sink, &deletes));
    if (deletes && deletes_by_input(read) && !orders_rows(read))
        marked_deletes_put_first(deletes);
    tarn_error *error =
        read->remote ? trino_step_load(read->remote, sink) : sql_load(read->query, "result", sink);
    return marked_deletes_finish(deletes, error);
}

static tarn_error *write_batch(void *running, batch *b) {
    g_autoptr(GString) lines = g_string_new(NULL);
    encode_jsonl(lines, b);
    batch_free(b);
    return process_write(running, lines->str, lines->len);
}

static tarn_error *write_table(void *input, process *running) {
    TRY_AS(table_read(input, NULL, 0, -1, write_batch, running), "input %s", table_id(input));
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
        const table *t = read->pinned->inputs[i].table;
        g_autofree char *location = lake_location(t ? table_lake(t) : read->runner->lake, id);
        json *input = json_add(inputs, read->step->inputs[i].name, json_new_object());
        json_add(input, "dataset", json_new_string(id));
        json_add(input, "version", json_copy(json_get(read->pinned->versions, id)));
        changed_input_to_json(read->pinned->inputs[i].changes, input);
        json_add(input, "location",
                 json_new_string(read->pinned->inputs[i].is_plain ? location : NULL));
    }
    return context;
}

static tarn_error *read_code(const step_read *read, const code *handler, batch_sink *sink) {
    const step_def *step = read->step;
    g_autofree code_input *inputs = g_new(code_input, step->input_count);
    for (size_t i = 0; i < step->input_count; i++) {
        const json *version = json_get(read->pinned->versions, step->inputs[i].dataset->def.id);
        inputs[i] = (code_input){.name = step->inputs[i].name,
                                 .table = read->pinned->inputs[i].table,
                                 .schema = read->pinned->inputs[i].columns,
                                 .version = json_int(version, NO_VERSION)};
    }
    g_autoptr(json) context = program_context(read);
    code_call call = {.host = &read->runner->host,
                      .store = read->runner->lake->store,
                      .id = step->def.id,
                      .run_id = read->run_id,
                      .pipeline_id = read->pipeline_id,
                      .client = handler->client,
                      .full = read->runner->options.full,
                      .inputs = inputs,
                      .input_count = step->input_count,
                      .input_facts = json_get(context, "inputs")};
    return handler->produce(handler, &call, sink);
}

static tarn_error *read_program(const step_read *read, batch_sink *sink, checkpoint *position) {
    g_autoptr(marked_deletes) deletes = NULL;
    TRY(marked_deletes_open(read->runner->host.job, read->step->deleted_when, NULL, &sink,
                            &deletes));
    const code *handler = code_of(options_get(read->step->def.options, "run"));
    side_effects_warn(read->runner, handler ? "calls the handler" : "runs the program");
    if (handler)
        return read_code(read, handler, sink);
    table *first = read->pinned->inputs[0].table;
    g_autoptr(json) context = program_context(read);
    // So that the commands which it calls work on the branch too.
    options branch = {.kind = OPTIONS_TEXT,
                      .key = BRANCH_VARIABLE,
                      .text = workspace_observers(read->runner->workspace)->branch};
    options env = {
        .kind = OPTIONS_MAP, .items = (options *[]){&branch}, .count = branch.text != NULL};
    program p = {
        .host = &read->runner->host,
        .env = &env,
        .command = read->step->run,
        .definitions = {options_get(read->step->def.options, "run")},
        .context = context,
        .write_stdin = first && table_schema(first) ? write_table : NULL,
        .stdin_context = first,
        .checkpoint = position,
    };
    return program_read(&p, sink);
}

// Whether running the step would leave `output` as it is.
static bool is_up_to_date(const step_read *read, const table *output) {
    const run_options *asked = read->asked;
    const step_def *step = read->step;
    bool expects_other =
        asked->expects_version && asked->expected_version != table_version(output)->number;
    if (asked->force || asked->full || asked->dry_run || expects_other ||
        step->policy.mode != MODE_SNAPSHOT)
        return false;
    return provenance_compare(read->provenance, step, output) == REBUILD_NONE &&
           !provenance_find_moved_input(step, read->pinned->for_query, output);
}

static const char *find_cause_to_rebuild(const step_read *read, const table *output) {
    if (read->asked->force || read->asked->full)
        return "that was asked for";
    if (read->runner->options.full)
        return "it is its first run on this branch";
    rebuild_reason reason = provenance_compare(read->provenance, read->step, output);
    return reason == REBUILD_DESCRIPTIONS ? NULL : rebuild_reason_text(reason);
}

// Whatever goes wrong with a part of the rows, only the whole query says whether the model fails.
static tarn_error *try_incremental(step_read *read, const table *output) {
    job *j = read->runner->lake->job;
    bound_model model = {workspace_project(read->runner->workspace), read->step,
                         read->pinned->for_query, read->query, read->output};
    const char *cause = find_cause_to_rebuild(read, output);
    g_autoptr(tarn_error) fault =
        cause ? NULL : incremental_step_compute(&model, output, &read->changed);
    TRY(job_check(j));
    if (read->changed) {
        *read->mode = MODE_MERGE;
        return NULL;
    }
    job_log(j, LOG_INFO, "it runs in full: %s", fault ? fault->message : cause);
    if (!fault)
        return NULL;
    close_query(read); // Its temporary tables go with it.
    g_clear_pointer(&read->output, schema_unref);
    return step_place_faults(read->step, open_query(read, output));
}

static tarn_error *prepare_step(void *context, const table *start, bool *needless,
                                const schema **columns) {
    step_read *read = context;
    step_read_clear(read);
    *read->mode = read->step->policy.mode;
    read->start = start;
    TRY(step_inputs_pin(read->pinned, start));
    TRY(reshape_forces_rebuild(read->pinned, start, &read->must_rebuild));
    *needless = read->must_rebuild;
    if (*needless)
        return NULL;
    read->provenance =
        provenance_describe(read->runner->lake->engine, workspace_project(read->runner->workspace),
                            read->step, read->pinned->for_query);
    step_positions_record(read->step, read->pinned->for_query, read->pinned->versions, start,
                          replaces_rows(read), read->provenance);
    *needless = read->is_up_to_date = is_up_to_date(read, start);
    if (*needless)
        return NULL;
    if (read->runner->options.by_event && read->step->policy.mode == MODE_APPEND)
        TRY(step_inputs_were_seen(read->pinned, start, needless));
    if (*needless)
        job_log(read->runner->lake->job, LOG_INFO,
                "skipped: it has already appended from these versions of its inputs");
    if (*needless || !read->step->sql)
        return NULL;
    TRY(step_place_faults(read->step, open_query(read, start)));
    if (read->step->is_incremental)
        TRY(try_incremental(read, start));
    *columns = read->output;
    return NULL;
}

static tarn_error *read_step(void *context, batch_sink *sink, checkpoint *position) {
    step_read *read = context;
    TRY(step_inputs_remember(read->pinned, position));
    if (!read->step->sql)
        return read_program(read, sink, position);
    tarn_error *error = step_place_faults(read->step, read_sql(read, sink));
    close_query(read); // The commit may need its memory.
    return error;
}

static tarn_error *guard_rows(void *context, const schema *columns, const version_files *files) {
    const step_read *read = context;
    return rebuild_check_keeps_rows(read->step, read->start, columns, files);
}

// Nobody has asked for it, so it may lose no row, unless the step passes on its input's deletes.
static tarn_error *rebuild(step_read *read, load *l, run_record *record) {
    const runner *asked = read->runner;
    runner in_full = *asked;
    in_full.options.full = in_full.options.allow_shrink = true;
    job_log(asked->lake->job, LOG_INFO, "it runs in full: %s was reshaped", read->pinned->reshaped);
    l->guard = read->step->deleted_when && deletes_by_input(read) ? NULL : guard_rows;
    read->runner = read->pinned->runner = &in_full;
    tarn_error *error = load_run(&in_full, l, record);
    read->runner = read->pinned->runner = asked;
    return error;
}

static void warn_of_uncommitted_inputs(const runner *r, const step_def *step, run_record *record) {
    for (size_t i = 0; i < step->input_count; i++) {
        const dataset_def *input = step->inputs[i].dataset;
        if (input == step->output || !workspace_has_uncommitted(r->workspace, input->def.id))
            continue;
        job_warn(r->lake->job,
                 "a dry run commits nothing, so this step reads %s as it is stored, without its "
                 "changes; `tarn plan` follows an edit through all models",
                 input->def.id);
        record->misses_changes = true;
        workspace_note_uncommitted(r->workspace, step->output->def.id);
    }
}

// A step cannot go on from the lake's changes of an input to those of the branch's own table.
static tarn_error *find_replaced_input(const runner *r, const step_def *step, bool *found) {
    for (const step_input *in = step->inputs; in < step->inputs + step->input_count; in++) {
        if (!in->only_changes || *found)
            continue;
        g_autoptr(table) output = NULL, input = NULL;
        TRY(table_open_own(r->lake, step->output->def.id, &output));
        TRY(table_open_own(r->lake, in->dataset->def.id, &input));
        const char *read = step_position_find(step, output, in->dataset->def.id, NULL).table_id;
        *found = read && table_identity(input) && !g_str_equal(read, table_identity(input));
    }
    return NULL;
}

tarn_error *step_run(const runner *given, const step_def *step, const char *pipeline_id,
                     run_record *record) {
    // A full run would lose the rows of other writers, so a shared output is copied instead.
    bool starts_empty = false;
    if (given->lake->under && step->output->writers->len == 1) {
        TRY(lake_inherits(given->lake, step->output->def.id, &starts_empty));
        TRY(find_replaced_input(given, step, &starts_empty));
    }
    runner own = *given;
    own.options.full |= starts_empty;
    own.options.allow_shrink |= starts_empty;
    const runner *r = &own;
    if (r->options.dry_run)
        warn_of_uncommitted_inputs(r, step, record);
    g_auto(step_inputs) pinned = step_inputs_new(r, step);
    g_auto(step_read) read = {.runner = r,
                              .asked = &given->options,
                              .step = step,
                              .pipeline_id = pipeline_id,
                              .run_id = record->run_id,
                              .pinned = &pinned};
    const definition *pipeline =
        pipeline_id ? project_get(workspace_project(r->workspace), DEFINITION_PIPELINE, pipeline_id)
                    : NULL;
    load l = {
        .into = step->output,
        .policy = step->policy,
        .place = {step, (const pipeline_def *)pipeline},
        .inputs = pinned.versions,
        .provenance = &read.provenance,
        .empty_makes_version = step->policy.mode == MODE_SNAPSHOT,
        .starts_empty = starts_empty,
        .prepare = prepare_step,
        .read = read_step,
        .context = &read,
    };
    read.mode = &l.policy.mode;
    TRY(load_run(r, &l, record));
    if (read.must_rebuild)
        TRY(rebuild(&read, &l, record));
    record->up_to_date = read.is_up_to_date;
    return due_checks_run(r, step->output, l.place, record);
}
