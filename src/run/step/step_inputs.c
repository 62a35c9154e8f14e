#include "run/step/step_inputs.h"

#include <inttypes.h>

#include "lake/history/changes.h"
#include "lake/table/rename_marks.h"
#include "project/ingest/source.h"
#include "run/consumers/step_position.h"
#include "run/core/open_dataset.h"
#include "run/step/binder.h"

step_inputs step_inputs_new(const runner *r, const step_def *step) {
    return (step_inputs){r, step, g_new0(pinned_input, step->input_count),
                         g_new0(query_input, step->input_count), .versions = json_new_object()};
}

static void unpin(step_inputs *in) {
    in->reshaped = NULL;
    in->needs_rebuild = false;
    for (size_t i = 0; i < in->step->input_count; i++) {
        table_free(in->inputs[i].table);
        schema_unref(in->inputs[i].columns);
        in->inputs[i] = (pinned_input){.changes.since = NO_VERSION};
        json_remove(in->versions, in->step->inputs[i].dataset->def.id);
    }
}

void step_inputs_clear(step_inputs *in) {
    unpin(in);
    g_free(in->inputs);
    g_free(in->for_query);
    json_free(in->versions);
}

static producer writer_of(const step_inputs *in) {
    return (producer){.kind = "step", .id = in->step->def.id};
}

// A dataset that is an input under two names is pinned at one version for both.
static tarn_error *open_input(const step_inputs *in, const dataset_def *dataset, table **out) {
    lake *l = in->runner->lake;
    const json *pinned = json_get(in->versions, dataset->def.id);
    if (json_kind_of(pinned) == JSON_NULL)
        return pinned ? NULL : dataset_open(l, in->runner->cuts, dataset, out);
    g_autoptr(table) newest = NULL;
    TRY(dataset_open(l, in->runner->cuts, dataset, &newest));
    return table_open_version(l, table_id(newest), json_int(pinned, NO_VERSION), out);
}

// The columns that an earlier dry run would have given the input. If the stored rows could not be
// read in them, they are set aside.
static const schema *rehearsed_columns(const step_inputs *in, const char *id, table **stored) {
    const runner *r = in->runner;
    const schema *columns = r->options.dry_run ? workspace_rehearsed(r->workspace, id) : NULL;
    if (!columns || !*stored || !table_schema(*stored))
        return columns;
    g_autoptr(schema) evolved = NULL;
    g_autoptr(tarn_error) unfit = schema_evolve(table_schema(*stored), columns, &evolved);
    if (unfit || schema_find_other_sql_type(evolved, columns)) {
        job_warn(r->lake->job, "input %s would get other columns, so it reads as empty", id);
        g_clear_pointer(stored, table_free);
    }
    return columns;
}

static tarn_error *find_columns(const step_inputs *in, const dataset_def *dataset,
                                pinned_input *input) {
    bool is_own_output = dataset == in->step->output;
    const schema *columns = dataset->schema;
    if (!columns && !is_own_output)
        columns = rehearsed_columns(in, dataset->def.id, &input->table);
    if (!columns && input->table)
        columns = table_schema(input->table);
    g_autoptr(binder) b = binder_new(in->runner->lake, in->runner->host.project_id);
    if (!columns && !is_own_output)
        TRY(binder_schema(b, dataset, &columns));
    input->columns = columns ? schema_ref(columns) : NULL;
    return NULL;
}

static void warn_of_gathered_rows(const step_inputs *in, const table *output) {
    if (!output || table_version(output)->rows == 0 || table_lake(output) != in->runner->lake)
        return;
    job_warn(in->runner->lake->job,
             "under --full it reads its own output as empty, and so drops what it had gathered "
             "there; to get that back: tarn restore %s %" PRId64,
             table_id(output), table_version(output)->number);
}

static tarn_error *pin_input(step_inputs *in, const dataset_def *dataset, pinned_input *input) {
    bool is_own_output = dataset == in->step->output;
    TRY(open_input(in, dataset, &input->table));
    if (input->table)
        TRY(rename_refuse_absent(input->table));
    int64_t version = input->table ? table_version(input->table)->number : NO_VERSION;
    input->is_plain =
        !project_tail_of(workspace_project(in->runner->workspace), dataset->def.id).is_on &&
        !(input->table && table_version(input->table)->is_in_tail);
    TRY(find_columns(in, dataset, input));
    if (is_own_output && in->runner->options.full) {
        warn_of_gathered_rows(in, input->table);
        g_clear_pointer(&input->table, table_free);
        version = NO_VERSION;
    }
    json_set(in->versions, dataset->def.id, version == NO_VERSION ? NULL : json_new_int(version));
    if (version == NO_VERSION && !is_own_output)
        job_warn(in->runner->lake->job, "input %s has no version yet, so it reads as empty",
                 dataset->def.id);
    return NULL;
}

// Whether the input has been dropped since the step's last commit, and perhaps made again.
static bool was_dropped(const checkpoint *position, const char *id, const table *input) {
    const char *then = g_hash_table_lookup(position->seen, id);
    return then && !(input && table_schema(input) && g_str_equal(then, table_identity(input)));
}

static tarn_error *advise_rebuild(const step_inputs *in, tarn_error *e) {
    return error_hint(e, "rebuild the output: tarn run %s --full", in->step->def.id);
}

// Under another type every row counts as changed, and would be appended once more.
static tarn_error *compare_columns(const step_inputs *in, const table *earlier,
                                   const pinned_input *input) {
    const char *id = table_id(input->table), *retyped = NULL;
    bool is_retyped = changes_find_reset(earlier, input->table, &retyped) == RESET_TYPE;
    const schema *then = table_schema(earlier), *now = table_schema(input->table);
    // Another SQL type alone leaves the stored rows as they are, so the new ones are still known.
    if (is_retyped && !input->changes.has_old_rows &&
        then->columns[schema_find(then, retyped)].type.kind ==
            now->columns[schema_find(now, retyped)].type.kind)
        job_warn(in->runner->lake->job,
                 "column %s of %s has changed its SQL type; rows that were appended before stay as "
                 "they are, unless the step runs with --full",
                 retyped, id);
    else if (is_retyped)
        return advise_rebuild(
            in, error_new(TARN_FAILED,
                          "column %s of %s has changed its type, so new rows cannot be told apart",
                          retyped, id));
    for (const column *c = now->columns; c < now->columns + now->column_count; c++) {
        if (schema_find(then, c->name) < 0 && input->changes.ignores_filled_columns)
            job_warn(in->runner->lake->job,
                     "%s has gained the column %s; a row that has only got its first value there "
                     "is not appended again",
                     id, c->name);
    }
    return NULL;
}

// `*out` stays NULL if that version is gone.
static tarn_error *open_last_read(const step_inputs *in, const table *output, const table *current,
                                  step_position since, table **out) {
    producer writer = writer_of(in);
    g_autoptr(checkpoint) position = checkpoint_new((checkpoint_type){0});
    TRY(table_checkpoint(output, &writer, position));
    if (!current || !table_schema(current) || was_dropped(position, since.input_id, current) ||
        (since.table_id && !g_str_equal(since.table_id, table_identity(current))))
        return NULL;
    g_autoptr(tarn_error) e = table_find_version(current, since.version, out);
    return e && e->kind != TARN_INVALID ? g_steal_pointer(&e) : NULL;
}

// Only a merge of new rows can take them all again.
static tarn_error *report_lost_position(const step_inputs *in, const step_input *written,
                                        int64_t since) {
    g_autofree char *cause =
        g_strdup_printf("version %" PRId64 " of %s, which this step last read, is no longer kept",
                        since, written->dataset->def.id);
    if (in->step->policy.mode == MODE_APPEND || written->has_old_rows)
        return advise_rebuild(in, error_new(TARN_FAILED, "%s, so its %s cannot be told apart",
                                            cause, written->has_old_rows ? "changes" : "new rows"));
    job_warn(in->runner->lake->job, "%s, so it reads all rows", cause);
    return NULL;
}

// A reshape adds no row, so a step that appends, and had read all before it, goes on from there. A
// merge of new rows takes them all again. Any other step has to start afresh.
static tarn_error *pass_reshape(step_inputs *in, const table *output, const step_input *written,
                                const table *input, step_position *position, table **earlier) {
    reshape_info reshape = table_last_reshape(input);
    bool appends = in->step->policy.mode == MODE_APPEND;
    bool goes_on = appends && reshape.rows_of == position->version;
    position->version = reshape.version;
    if (goes_on)
        TRY(open_last_read(in, output, input, *position, earlier));
    in->needs_rebuild |= !*earlier && (appends || written->has_old_rows);
    if (*earlier)
        job_log(in->runner->lake->job, LOG_INFO,
                "%s was reshaped; rows that were appended before stay as they are",
                table_id(input));
    return NULL;
}

// `*earlier` stays NULL if the step is to read all rows.
static tarn_error *find_last_read(step_inputs *in, const table *output, const step_input *written,
                                  pinned_input *input, table **earlier) {
    const char *id = written->dataset->def.id;
    step_position position = step_position_find(in->step, output, id, input->table);
    bool is_set_aside = !input->table && json_text_at(in->versions, id);
    if (position.version == NO_VERSION || is_set_aside || in->runner->options.full)
        return NULL;
    bool is_reshaped = step_position_precedes_reshape(input->table, position);
    TRY(is_reshaped ? pass_reshape(in, output, written, input->table, &position, earlier)
                    : open_last_read(in, output, input->table, position, earlier));
    int64_t since = position.version;
    if (!*earlier)
        return is_reshaped ? NULL : report_lost_position(in, written, since);
    if (position.was_left_behind)
        job_warn(in->runner->lake->job,
                 "its last run did not read the changes of %s, so it goes on from version %" PRId64
                 ", where the last one that did has left off",
                 id, since);
    bool appends = in->step->policy.mode == MODE_APPEND;
    // In another SQL type every row may give another result, and a merge can take them all again.
    if (!appends && !written->has_old_rows &&
        schema_find_other_sql_type(table_schema(*earlier), table_schema(input->table))) {
        g_clear_pointer(earlier, table_free);
        return NULL;
    }
    input->changes.since = since;
    // A source or a model fills a new column in all its old rows.
    input->changes.ignores_filled_columns =
        appends && !written->has_old_rows && !written->dataset->schema;
    return appends || written->has_old_rows ? compare_columns(in, *earlier, input) : NULL;
}

static tarn_error *narrow_to_changes(step_inputs *in, const table *output,
                                     const step_input *written, pinned_input *input) {
    input->changes.has_old_rows = written->has_old_rows;
    g_autoptr(table) earlier = NULL;
    TRY(find_last_read(in, output, written, input, &earlier));
    if (written->has_old_rows && input->columns) {
        g_autoptr(schema) declared = g_steal_pointer(&input->columns);
        TRY_AS(changed_input_columns(declared, &input->columns), "input %s", written->name);
    }
    if (!input->table || !table_schema(input->table) || (!earlier && !written->has_old_rows))
        return NULL;
    g_autoptr(table) whole = g_steal_pointer(&input->table);
    tarn_error *e = changed_input_open(earlier, whole, input->changes, &input->table);
    if (e && e->kind == TARN_REFUSED) {
        e->kind = TARN_FAILED;
        return advise_rebuild(in, error_wrap(e, "input %s", written->name));
    }
    return e;
}

tarn_error *step_inputs_pin(step_inputs *in, const table *output) {
    unpin(in);
    for (size_t i = 0; i < in->step->input_count; i++) {
        const step_input *input = &in->step->inputs[i];
        const char *id = input->dataset->def.id;
        TRY_AS(pin_input(in, input->dataset, &in->inputs[i]), "input %s", id);
        const table *whole = in->inputs[i].table;
        if (input->dataset != in->step->output &&
            step_position_precedes_reshape(whole, step_position_find(in->step, output, id, whole)))
            in->reshaped = id;
        if (input->only_changes)
            TRY(narrow_to_changes(in, output, input, &in->inputs[i]));
        in->for_query[i] = (query_input){.name = input->name,
                                         .dataset_id = id,
                                         .table = in->inputs[i].table,
                                         .schema = in->inputs[i].columns};
    }
    return NULL;
}

// Its own output moves with every commit, so that does not count.
tarn_error *step_inputs_were_seen(const step_inputs *in, const table *output, bool *out) {
    producer writer = writer_of(in);
    const json *seen = table_writer_inputs(output, &writer);
    g_autoptr(checkpoint) position = checkpoint_new((checkpoint_type){0});
    TRY(table_checkpoint(output, &writer, position));
    *out = false;
    for (size_t i = 0; seen && i < in->step->input_count; i++) {
        const char *id = in->step->inputs[i].dataset->def.id;
        if (in->step->inputs[i].dataset == in->step->output)
            continue;
        const char *then = table_key_in(in->inputs[i].table, id, seen);
        *out = json_get(seen, then) &&
               json_equal(json_get(seen, then), json_get(in->versions, id)) &&
               !was_dropped(position, then, in->inputs[i].table);
        if (!*out)
            break;
    }
    return NULL;
}

tarn_error *step_inputs_remember(const step_inputs *in, checkpoint *position) {
    TRY(checkpoint_forget_seen(position));
    for (size_t i = 0; i < in->step->input_count; i++) {
        const step_input *input = &in->step->inputs[i];
        const table *t = in->inputs[i].table;
        bool may_be_skipped =
            in->step->policy.mode == MODE_APPEND && input->dataset != in->step->output;
        if ((input->only_changes || may_be_skipped) && t && table_schema(t))
            g_hash_table_insert(position->seen, g_strdup(input->dataset->def.id),
                                g_strdup(table_identity(t)));
    }
    return NULL;
}
