#include "run/reshape/reshape.h"

#include "lake/table/rename_marks.h"
#include "project/ingest/history.h"
#include "run/consumers/history_position.h"
#include "run/core/perform.h"
#include "run/reshape/recipe.h"
#include "run/step/binder.h"

enum {
    RESHAPE_RETRIES = 2
};

static tarn_error *find_definition(const project *p, const char *id, const dataset_def **out) {
    const char *recorded = project_history_input(p, id);
    if (recorded)
        return error_hint(error_new(TARN_INVALID, "%s is a history, which follows its dataset", id),
                          "reshape %s itself", recorded);
    const source_def *source = project_source_of(p, id);
    if (source)
        return error_hint(error_new(TARN_INVALID, "%s has the shape that the source %s gives it",
                                    id, source->def.id),
                          "set its types, primary_key or exclude under the source's overrides, "
                          "and `tarn run %s` carries its rows over",
                          source->def.id);
    TRY(project_find_dataset(p, id, out));
    return definition_check_usable(&(*out)->def);
}

// As declared, or as its model's query gives them.
static tarn_error *find_wanted_columns(const project *p, lake *l, const dataset_def *dataset,
                                       schema **out) {
    if (dataset->schema) {
        *out = schema_ref(dataset->schema);
        return NULL;
    }
    const step_def *step = dataset->writers->pdata[0];
    g_autoptr(binder) b = binder_new(l, project_settings_of(p)->id);
    binder_call_engines(b);
    TRY(binder_output_afresh(b, step, out));
    if (*out)
        return NULL;
    return error_hint(error_new(TARN_INVALID, "the columns of its step's inputs are not known"),
                      "run what writes them first");
}

static tarn_error *open_recipe(const project *p, const dataset_def *dataset, const table *stored,
                               const reshape_request *request, recipe **out) {
    TRY(rename_refuse_sealed(stored));
    TRY(history_refuse_change(stored));
    if (!table_schema(stored))
        return error_hint(error_new(TARN_INVALID, "nothing is stored for %s", table_id(stored)),
                          "its first write gives it the shape of its definition");
    g_autoptr(schema) wanted = NULL;
    TRY_AS(find_wanted_columns(p, table_lake(stored), dataset, &wanted), "%s", dataset->def.id);
    TRY_AS(recipe_open(stored, wanted, request->usings, out), "%s", dataset->def.id);
    return NULL;
}

typedef struct {
    const runner *runner;
    const reshape_request *request;
    const dataset_def *dataset;
    run_record *record;
} reshaping;

// One attempt.
typedef struct {
    const reshaping *run;
    load load;
    recipe *recipe;
    char digest[2 * 32 + 1];
} rewriting;

static tarn_error *prepare(void *context, const table *start, bool *needless,
                           const schema **columns) {
    rewriting *w = context;
    const runner *r = w->run->runner;
    TRY(open_recipe(workspace_project(r->workspace), w->run->dataset, start, w->run->request,
                    &w->recipe));
    *needless = recipe_is_done(w->recipe);
    *columns = recipe_columns(w->recipe);
    w->load.policy.mode = (*columns)->sequence >= 0 ? MODE_MERGE : MODE_SNAPSHOT;
    g_strlcpy(w->digest, recipe_digest(w->recipe), sizeof w->digest);
    return NULL;
}

static tarn_error *read_rows(void *context, batch_sink *sink, G_GNUC_UNUSED checkpoint *position) {
    return recipe_write(((const rewriting *)context)->recipe, sink);
}

// A commit that landed unseen leaves nothing for the next attempt to do.
static tarn_error *attempt(void *context) {
    const reshaping *run = context;
    rewriting w = {.run = run};
    w.load = (load){.into = run->dataset,
                    .pending = PENDING_RESHAPE,
                    .recipe = w.digest,
                    .prepare = prepare,
                    .read = read_rows,
                    .context = &w};
    tarn_error *error = load_run(run->runner, &w.load, run->record);
    recipe_free(w.recipe);
    return error;
}

tarn_error *reshape_dataset(const runner *r, const reshape_request *request, run_record *record) {
    reshaping run = {r, request, .record = record};
    TRY(find_definition(workspace_project(r->workspace), request->dataset_id, &run.dataset));
    return load_retry(r->lake->job, RESHAPE_RETRIES, attempt, &run);
}

static tarn_error *reshape_body(const runner *r, G_GNUC_UNUSED journal *log, const void *request,
                                run_record *record) {
    return reshape_dataset(r, request, record);
}

static tarn_error *check_request(workspace *w, const reshape_request *request) {
    const dataset_def *dataset = NULL;
    TRY(find_definition(workspace_project(w), request->dataset_id, &dataset));
    g_autoptr(table) stored = NULL;
    TRY(table_open(workspace_lake(w), dataset->def.id, &stored));
    g_autoptr(recipe) bound = NULL;
    return open_recipe(workspace_project(w), dataset, stored, request, &bound);
}

tarn_error *run_reshape(workspace *w, const reshape_request *request, const char *trigger,
                        run_record **out) {
    TRY(check_request(w, request));
    run_plan plan = {.kind = "reshape",
                     .id = request->dataset_id,
                     .dataset_id = request->dataset_id,
                     .body = reshape_body,
                     .subject = request};
    return run_perform(w, &plan, &(run_options){.trigger = trigger, .dry_run = request->dry_run},
                       out);
}
