#include "run/check.h"

#include "base/text.h"
#include "engine/sql/condition.h"
#include "engine/sql/parser.h"
#include "model/schema/history_columns.h"
#include "project/dataset/outline.h"
#include "project/transform/order.h"
#include "run/core/query_checks.h"
#include "run/source/source.h"
#include "run/step/binder.h"
#include "run/step/delete_warnings.h"
#include "run/step/incremental_step.h"
#include "run/step/type_warnings.h"
#include "run/sync/sync.h"
#include "run/test/unit_run.h"

static tarn_error *check_stored(lake *l, const dataset_def *dataset) {
    g_autoptr(table) t = NULL;
    TRY(table_open(l, dataset->def.id, &t));
    g_autoptr(schema) evolved = NULL;
    return table_schema(t) && dataset->schema ? txn_evolve_schema(t, dataset->schema, &evolved)
                                              : NULL;
}

bool workspace_has_conflict(workspace *w, const char *dataset_id) {
    const definition *d = project_get(workspace_project(w), DEFINITION_DATASET, dataset_id);
    g_autoptr(tarn_error) fault =
        d ? check_stored(workspace_lake(w), (const dataset_def *)d) : NULL;
    return fault && fault->kind == TARN_INVALID;
}

static tarn_error *bind_conditions(engine *e, const schema *s) {
    g_autoptr(conditions) bound = NULL;
    return conditions_open(e, s, &bound);
}

// What the checks of a project share.
typedef struct {
    workspace *workspace;
    lake *lake;
    binder *binder;
    bool connects;
    json *incremental;
} checking;

// The checks of one dataset while they are bound.
typedef struct {
    const checking *checking;
    const dataset_def *dataset;
} check_binding;

static const schema *columns_of(const checking *c, const dataset_def *dataset) {
    const schema *s = NULL;
    error_free(binder_schema(c->binder, dataset, &s));
    return s;
}

static const schema *compared_schema(void *context, const char *dataset_id) {
    const check_binding *binding = context;
    const GPtrArray *compared = binding->dataset->compared;
    for (guint i = 0; i < compared->len; i++)
        if (text_same_name(((const definition *)compared->pdata[i])->id, dataset_id))
            return columns_of(binding->checking, compared->pdata[i]);
    return NULL;
}

static tarn_error *report_unbound(const checking *c, const check_finding *f) {
    for (guint i = 0; f->fault && i < f->check->reads->len; i++) {
        const dataset_def *other = f->check->reads->pdata[i];
        if (columns_of(c, other))
            continue;
        job_warn(workspace_lake(c->workspace)->job,
                 "dataset %s: the SQL of check %s is not checked, since the columns of %s are not "
                 "known so far",
                 f->check->dataset->def.id, f->check->name, other->def.id);
        return NULL;
    }
    TRY_AS(error_copy(f->fault), "check %s", f->check->name);
    return NULL;
}

static tarn_error *bind_query_checks(const checking *c, const dataset_def *dataset,
                                     const schema *s) {
    g_autoptr(GPtrArray) queries = g_ptr_array_new();
    for (guint i = 0; dataset->checks && i < dataset->checks->len; i++)
        if (!((const check_def *)dataset->checks->pdata[i])->is_condition)
            g_ptr_array_add(queries, dataset->checks->pdata[i]);
    query_scope scope = workspace_query_scope(c->workspace, c->lake);
    scope.staged.id = dataset->def.id;
    scope.staged.schema = s;
    scope.context = &(check_binding){c, dataset};
    scope.declared_schema = compared_schema;
    scope.read_at = NULL; // Opening the state database could migrate it.
    g_autoptr(GArray) findings = NULL;
    TRY(query_checks_bind(&scope, queries, &findings));
    tarn_error *faults = NULL;
    for (guint i = 0; i < findings->len; i++)
        error_add(&faults, report_unbound(c, &g_array_index(findings, check_finding, i)));
    return faults;
}

static tarn_error *check_dataset(checking *c, const dataset_def *dataset) {
    const schema *s = NULL;
    TRY(binder_schema(c->binder, dataset, &s));
    g_autoptr(schema) outlined = NULL;
    const definition *writer = dataset->writers->len ? dataset->writers->pdata[0] : NULL;
    if (writer && writer->kind == DEFINITION_SOURCE) {
        if (!s)
            job_warn(workspace_lake(c->workspace)->job,
                     "dataset %s: the source %s has stored no such table yet", dataset->def.id,
                     writer->id);
        else
            TRY(outline_fill(dataset, s, &outlined));
        s = outlined;
    }
    if (!s)
        return NULL;
    tarn_error *faults = check_stored(c->lake, dataset);
    error_add(&faults, bind_conditions(c->lake->engine, s));
    error_add(&faults, bind_query_checks(c, dataset, s));
    return faults ? error_wrap(faults, "dataset %s", dataset->def.id) : NULL;
}

// What keeps the columns from being known is reported elsewhere.
static tarn_error *check_descriptions(const checking *c, const dataset_def *dataset) {
    const schema *s = NULL;
    error_free(binder_schema(c->binder, dataset, &s));
    return s ? dataset_check_described(dataset, s) : NULL;
}

// A warning, since --full is a fair way on and needs no change of the definition.
static void check_sync(workspace *w, lake *l, const sync_def *sync) {
    if (sync->from->ops->warn_of_read)
        sync->from->ops->warn_of_read(sync->read, sync->into->schema, sync->policy.mode,
                                      workspace_lake(w)->job);
    g_autoptr(tarn_error) of_dataset = check_stored(l, sync->into);
    g_autoptr(tarn_error) error = of_dataset ? NULL : sync_check_checkpoint(l, sync);
    if (!error)
        return;
    g_autofree char *text = error_describe(error);
    job_warn(workspace_lake(w)->job, "sync %s: %s", sync->def.id, text);
}

static void warn_of_full_runs(job *j, const step_def *step, const json *kept) {
    if (json_text_at(kept, "obstacle"))
        job_warn(j, "step %s is incremental, but always runs in full: %s", step->def.id,
                 json_text_at(kept, "obstacle"));
    const json *rebuilds = json_get(kept, "rebuilds");
    for (size_t i = 0; i < json_count(rebuilds); i++)
        job_warn(j, "step %s is incremental, but runs in full when %s changes: %s", step->def.id,
                 json_key_at(rebuilds, i), json_text(json_at(rebuilds, i)));
}

static tarn_error *explain_incremental(const checking *c, const step_def *step) {
    g_autofree query_input *inputs = g_new0(query_input, step->input_count);
    for (size_t i = 0; i < step->input_count; i++) {
        const dataset_def *input = step->inputs[i].dataset;
        inputs[i] = (query_input){.name = step->inputs[i].name, .dataset_id = input->def.id};
        TRY(binder_schema(c->binder, input, &inputs[i].schema));
        if (!inputs[i].schema)
            return NULL;
    }
    const project *p = workspace_project(c->workspace);
    g_autoptr(sql_query) q = NULL;
    TRY(query_open_step(c->lake, project_settings_of(p)->id, step->sql, inputs, step->input_count,
                        &q));
    bound_model model = {p, step, inputs, q, NULL};
    TRY(binder_schema(c->binder, step->output, &model.columns));
    json *kept = NULL;
    TRY(incremental_step_explain(c->lake->engine, &model, &kept));
    warn_of_full_runs(workspace_lake(c->workspace)->job, step,
                      json_add(c->incremental, step->def.id, kept));
    return NULL;
}

static tarn_error *warn_of_types(const checking *c, const step_def *step) {
    const schema *result = binder_result(c->binder, step), *output = NULL;
    if (!result)
        return NULL;
    job *j = workspace_lake(c->workspace)->job;
    const project *p = workspace_project(c->workspace);
    warn_of_nested_types(j, p, step, result);
    // The binder knows a dataset's columns by its first writer.
    if (step->output->writers->pdata[0] == step)
        TRY(binder_schema(c->binder, step->output, &output));
    if (output)
        warn_of_wider_types(j, p, step, result, output);
    return NULL;
}

// A step binds only once its inputs have columns, which those of a cycle never get.
static tarn_error *check_step(checking *c, const step_def *step) {
    if (step->engine && !c->connects)
        job_warn(workspace_lake(c->workspace)->job,
                 "step %s: its SQL is not checked, since only --connect calls the engine %s",
                 step->def.id, step->engine->def.id);
    TRY(binder_check_step(c->binder, step));
    if (step->is_incremental && c->incremental)
        TRY(explain_incremental(c, step));
    TRY(warn_of_types(c, step));
    for (size_t i = 0; i < step->input_count; i++) {
        const dataset_def *input = step->inputs[i].dataset;
        const schema *columns = NULL;
        TRY(binder_schema(c->binder, input, &columns));
        if (columns || input->writers->len == 0)
            continue;
        // A history's columns are known when those of its input are. A step may read its own.
        if (input->history_of == step->output)
            continue;
        input = input->history_of ? input->history_of : input;
        if (input->writers->len == 0)
            continue;
        const definition *writer = input->writers->pdata[0];
        if (writer->kind == DEFINITION_SOURCE)
            job_warn(workspace_lake(c->workspace)->job,
                     "step %s: its SQL is not checked, since the source %s has no table %s so far",
                     step->def.id, writer->id, input->def.id);
        g_autofree char *cycle = writer->kind == DEFINITION_STEP && writer != &step->def
                                     ? order_describe_cycle(&step->def, writer)
                                     : NULL;
        if (cycle)
            return error_hint(options_fault(step->def.options, "the steps form a cycle: %s", cycle),
                              "each is read by the next; remove one of those inputs");
    }
    return NULL;
}

// A fault in finding the columns is reported with the dataset.
static void warn_of_deletes(const checking *c, const step_def *step) {
    for (const step_input *in = step->inputs; in < step->inputs + step->input_count; in++) {
        if (!in->only_changes)
            continue;
        const schema *input = NULL, *output = NULL;
        error_free(binder_schema(c->binder, in->dataset, &input));
        error_free(binder_schema(c->binder, step->output, &output));
        step_warn_of_deletes(workspace_lake(c->workspace)->job, workspace_project(c->workspace),
                             step, in, input, output);
    }
}

static tarn_error *check_history(const checking *c, const step_def *history) {
    const schema *input = NULL;
    TRY(binder_schema(c->binder, history->inputs->dataset, &input));
    g_autoptr(schema) columns = NULL;
    tarn_error *fault = input ? history_columns(NULL, input, NULL, &columns) : NULL;
    return options_place(history->def.options,
                         error_wrap(fault, "dataset %s", history->inputs->name));
}

static tarn_error *check_test(const checking *c, const test_def *test) {
    test_bench bench = {c->lake, project_settings_of(workspace_project(c->workspace))->id,
                        c->binder};
    tarn_error *fault = unit_test_bind(&bench, test);
    if (fault && fault->kind == TARN_REFUSED) // The rows are part of a definition.
        fault->kind = TARN_INVALID;
    return fault;
}

static tarn_error *check_definition(checking *c, const definition *d) {
    // What lacks a variable is incomplete, and is judged when it is used.
    g_autoptr(tarn_error) unusable = definition_check_usable(d);
    if (unusable)
        return NULL;
    if (d->kind == DEFINITION_SYNC)
        check_sync(c->workspace, c->lake, (const sync_def *)d);
    if (d->kind == DEFINITION_STEP)
        warn_of_deletes(c, (const step_def *)d);
    if (d->kind == DEFINITION_STEP && ((const step_def *)d)->sql)
        return check_step(c, (const step_def *)d);
    if (d->kind == DEFINITION_HISTORY && ((const step_def *)d)->output)
        return check_history(c, (const step_def *)d);
    if (d->kind == DEFINITION_TEST)
        return check_test(c, (const test_def *)d);
    if (d->kind != DEFINITION_DATASET)
        return NULL;
    tarn_error *faults = check_dataset(c, (const dataset_def *)d);
    faults = faults && d->file ? error_wrap(faults, "%s:%d", d->file, d->line) : faults;
    error_add(&faults, check_descriptions(c, (const dataset_def *)d));
    return faults;
}

tarn_error *workspace_check(workspace *w, bool connects, json *incremental) {
    // Its scratch files lie outside the project, which stays as it is.
    g_autoptr(job) j = job_new(&(job_settings){.cancelled = workspace_observers(w)->cancelled});
    g_autoptr(lake) l = NULL;
    TRY(workspace_open_lake(w, j, &l));
    lake_share_engine(l, false);
    g_autoptr(binder) b = binder_new(l, project_settings_of(workspace_project(w))->id);
    checking c = {w, l, b, connects, incremental};
    if (connects)
        binder_call_engines(b);
    g_autoptr(tarn_error) faults = connects ? connectors_try(w, b) : NULL;
    error_add(&faults, sql_check_macros(l->engine));
    for (definition_kind kind = 0; kind < DEFINITION_KINDS; kind++) {
        const GPtrArray *definitions = project_definitions(workspace_project(w), kind);
        for (guint i = 0; i < definitions->len; i++) {
            TRY(job_check(j));
            error_add(&faults, check_definition(&c, definitions->pdata[i]));
        }
    }
    g_autofree char *loose = project_describe_loose_steps(workspace_project(w));
    // A project with no pipeline runs its steps by hand.
    if (loose && project_definitions(workspace_project(w), DEFINITION_PIPELINE)->len > 0)
        job_warn(workspace_lake(w)->job, "%s", loose);
    // SQL that lacks a variable is judged when it is used, as any definition is.
    return sql_globals_excuse_unusable(project_sql_globals(workspace_project(w)),
                                       g_steal_pointer(&faults));
}
