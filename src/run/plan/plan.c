#include "run/plan/plan.h"

#include <inttypes.h>

#include "base/job/scratch.h"
#include "project/branch.h"
#include "run/plan/baseline.h"
#include "run/plan/choice.h"
#include "run/plan/effect.h"
#include "run/step/step.h"
#include "run/test/suite.h"

typedef struct {
    const plan_request *request;
    runner runner; // On the plan's branch.
    GPtrArray *models;
    json *records; // One for each.
    int64_t deadline_us;
} planning;

static json *record_new(const planned_model *m) {
    json *record = json_new_object();
    json_add(record, "dataset", json_new_string(m->step->output->def.id));
    json_add(record, "step", json_new_string(m->step->def.id));
    json_add(record, "reason", json_new_string(m->reason));
    for (const char *const *key = NAMES("status", "added", "changed", "removed", "rows"); *key;
         key++)
        json_add(record, *key, NULL);
    json_add(record, "changed_columns", json_new_object());
    for (const char *const *key =
             NAMES("columns", "sums", "primary_key", "examples", "checks", "notes");
         *key; key++)
        json_add(record, *key, json_new_array());
    json_add(record, "error", NULL);
    return record;
}

static void fail(planned_model *m, json *record, const tarn_error *error) {
    g_autofree char *text = error_describe(error);
    json_set(record, "error", run_text_to_json(text));
    m->status = MODEL_FAILED;
}

static bool appends_or_reads_changes(const step_def *step) {
    for (size_t i = 0; i < step->input_count; i++)
        if (step->inputs[i].only_changes)
            return true;
    return step->policy.mode == MODE_APPEND;
}

static tarn_error *find_obstacle(const planning *p, const step_def *step) {
    TRY(branch_admit_run(&step->def, p->request->programs));
    TRY(definition_check_usable(&step->def));
    if (step->output->writers->len > 1 && appends_or_reads_changes(step))
        return error_new(TARN_INVALID, "others write %s too, so its own rows cannot be built again",
                         step->output->def.id);
    return NULL;
}

// Settles the model if those that it reads, or its own kind, keep it from being built.
static void settle_unbuildable(const planning *p, guint index) {
    planned_model *m = p->models->pdata[index];
    bool has_cause = m->is_edited;
    for (guint i = 0; i < index && m->status == MODEL_WAITING; i++) {
        const planned_model *writer = p->models->pdata[i];
        if (!step_reads_output_of(m->step, writer->step))
            continue;
        has_cause |= writer->status == MODEL_BUILT;
        if (writer->status == MODEL_SKIPPED)
            planned_model_note(m, "it depends on %s, which is not built", writer->step->def.id);
        if (writer->status == MODEL_FAILED) {
            g_autoptr(tarn_error) e =
                error_new(TARN_FAILED, "it depends on %s, which failed", writer->step->def.id);
            fail(m, json_at(p->records, index), e);
        }
    }
    g_autoptr(tarn_error) obstacle = find_obstacle(p, m->step);
    if (obstacle)
        planned_model_note(m, "%s", obstacle->message);
    if (m->status == MODEL_WAITING && (obstacle || !has_cause))
        m->status = MODEL_SKIPPED;
}

// A step with a `timeout` sets the job's limit to its own.
static tarn_error *keep_deadline(const planning *p) {
    job *j = p->runner.lake->job;
    int64_t left_us = p->deadline_us - g_get_monotonic_time();
    if (p->deadline_us && left_us <= 0)
        return error_deny(error_hint(error_new(TARN_FAILED, "the plan has passed its time limit"),
                                     "name fewer steps, or use `tarn plan`, which has none"),
                          DENIED_UNANSWERABLE);
    if (p->deadline_us)
        job_set_time_limit(j, left_us);
    return job_check(j);
}

static void take_warnings(job *j, planned_model *m, const run_record *run) {
    g_autoptr(GPtrArray) warnings = job_take_warnings(j);
    for (guint i = 0; i < warnings->len; i++)
        if (!strstr(warnings->pdata[i], run->run_id)) // No command will find that run.
            planned_model_note(m, "%s", (const char *)warnings->pdata[i]);
    if (run->result.rejected)
        planned_model_note(m, "it would quarantine %" PRId64 " of its rows", run->result.rejected);
}

static tarn_error *build_and_measure(const planning *p, planned_model *m, json *record) {
    lake *l = p->runner.lake;
    g_autoptr(run_record) run = run_record_new(NULL, "step", m->step->def.id, "plan");
    run_record_set_dataset(run, m->step->output->def.id);
    tarn_error *e = step_run(&p->runner, m->step, NULL, run);
    take_warnings(l->job, m, run);
    TRY(e);
    TRY(keep_deadline(p));
    // A step that has made no version of its own has no rows, or else those of its copy.
    g_autoptr(table) built = NULL;
    TRY(table_open_own(l, run->dataset, &built));
    return plan_measure_effect(m, built, record);
}

static tarn_error *build(const planning *p, guint index) {
    planned_model *m = p->models->pdata[index];
    settle_unbuildable(p, index);
    if (m->status != MODEL_WAITING)
        return NULL;
    if (p->request->on_build)
        p->request->on_build(p->request->context, m->step->def.id);
    p->runner.lake->pins = m->pins;
    g_autoptr(tarn_error) e = build_and_measure(p, m, json_at(p->records, index));
    m->status = MODEL_BUILT;
    if (e)
        fail(m, json_at(p->records, index), e);
    return keep_deadline(p);
}

static void note_check(void *record, const test_outcome *outcome) {
    if (outcome->status != TEST_FAILED && outcome->status != TEST_WARNED)
        return;
    json *check = json_push(json_get(record, "checks"), json_copy(outcome->record));
    json_remove(check, "kind");
    if (outcome->status != TEST_FAILED)
        return;
    const char *earlier = json_text_at(record, "error");
    g_autofree char *text =
        g_strdup_printf("%s%scheck %s of %s fails", earlier ?: "", earlier ? "\n" : "",
                        json_text_at(check, "id"), outcome->subject);
    json_set(record, "error", run_text_to_json(text));
}

// The model that reports a check: its dataset's, or else the last that it reads. NULL if it reads
// one that was not built, since it would then compare new rows with old ones.
static const planned_model *find_reporter(const planning *p, const check_def *check) {
    const planned_model *own = NULL, *last_read = NULL;
    for (guint i = 0; i < p->models->len; i++) {
        const planned_model *m = p->models->pdata[i];
        bool is_read = g_ptr_array_find(check->reads, m->step->output, NULL);
        own = m->step->output == check->dataset ? m : own;
        last_read = is_read ? m : last_read;
        if ((is_read || own == m) && m->status != MODEL_BUILT)
            return NULL;
    }
    return own ?: last_read;
}

static tarn_error *run_checks_of(const planning *p, guint index, const dataset_def *dataset) {
    planned_model *m = p->models->pdata[index];
    g_autoptr(GPtrArray) checks = g_ptr_array_new();
    for (guint i = 0; dataset->checks && i < dataset->checks->len; i++) {
        check_def *check = dataset->checks->pdata[i];
        const planned_model *reporter = find_reporter(p, check);
        if (reporter == m)
            g_ptr_array_add(checks, check);
        else if (!reporter && dataset == m->step->output)
            planned_model_note(m, "check %s is left out, as it reads a model that is not built",
                               check->name);
    }
    return checks->len ? suite_run_checks(p->runner.workspace, p->runner.lake, dataset, checks,
                                          note_check, json_at(p->records, index))
                       : NULL;
}

static tarn_error *run_checks(const planning *p, guint index) {
    const planned_model *m = p->models->pdata[index];
    const dataset_def *output = m->step->output;
    p->runner.lake->pins = m->pins;
    TRY(run_checks_of(p, index, output));
    for (guint i = 0; output->compared_by && i < output->compared_by->len; i++)
        TRY(run_checks_of(p, index, output->compared_by->pdata[i]));
    return NULL;
}

static const char *status_of(const planned_model *m, const json *record) {
    if (json_text_at(record, "error"))
        return "failed";
    if (m->status == MODEL_SKIPPED)
        return "skipped";
    bool differs =
        json_count(json_get(record, "examples")) || json_count(json_get(record, "columns"));
    return differs ? "changed" : "same";
}

static tarn_error *carry_out(const planning *p) {
    for (guint i = 0; i < p->models->len; i++) {
        json_push(p->records, record_new(p->models->pdata[i]));
        TRY(build(p, i));
    }
    for (guint i = 0; i < p->models->len; i++) {
        const planned_model *m = p->models->pdata[i];
        if (m->status == MODEL_BUILT)
            TRY(run_checks(p, i));
        json *record = json_at(p->records, i);
        json_set(record, "notes", json_copy(m->notes));
        json_set(record, "status", json_new_string(status_of(m, record)));
    }
    return NULL;
}

static tarn_error *choose_and_carry_out(planning *p, job *warned) {
    const project *defined = workspace_project(p->runner.workspace);
    lake *base = lake_base(p->runner.lake);
    TRY(keep_deadline(p));
    g_autoptr(GPtrArray) models = NULL;
    TRY(plan_choose(defined, base, p->request, &models));
    TRY(plan_pin(base, models));
    g_autoptr(GPtrArray) warnings = job_take_warnings(base->job);
    for (guint i = 0; i < warnings->len; i++)
        job_warn(warned, "%s", (const char *)warnings->pdata[i]);
    p->models = models;
    tarn_error *e = carry_out(p);
    p->models = NULL;
    p->runner.lake->pins = NULL;
    return e;
}

static tarn_error *plan_on(workspace *branch, const plan_request *request, job *warned,
                           json **out) {
    lake *l = workspace_lake(branch);
    lake_share_engine(l, true);
    g_autoptr(cut_pins) cuts = cut_pins_new();
    g_autoptr(json) records = json_new_array();
    planning p = {
        .request = request,
        .runner = {.workspace = branch,
                   .lake = l,
                   .options = {.force = true, .programs = request->programs, .defers_checks = true},
                   .host = load_host(branch, l),
                   .cuts = cuts},
        .records = records,
        .deadline_us = request->timeout_us ? g_get_monotonic_time() + request->timeout_us : 0};
    g_autoptr(tarn_error) e = choose_and_carry_out(&p, warned);
    TRY(keep_deadline(&p));
    TRY(g_steal_pointer(&e));
    *out = g_steal_pointer(&records);
    return NULL;
}

tarn_error *plan_run(workspace *w, const plan_request *request, json **out) {
    g_autofree char *root = branches_root(workspace_project(w));
    g_autoptr(scratch) folder = NULL;
    TRY(scratch_new(root, &folder));
    g_autofree char *name = g_path_get_basename(scratch_path(folder));
    workspace_settings settings = {.cancelled = workspace_observers(w)->cancelled,
                                   .tarn_bin = workspace_observers(w)->tarn_bin,
                                   .branch = name};
    g_autoptr(workspace) branch = NULL;
    TRY(workspace_open(workspace_project(w), &settings, &branch));
    return plan_on(branch, request, workspace_lake(w)->job, out);
}
