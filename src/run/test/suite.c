#include "run/test/suite.h"

#include <inttypes.h>

#include "run/core/open_dataset.h"
#include "run/core/query_checks.h"
#include "run/test/unit_run.h"

typedef struct {
    workspace *workspace;
    test_bench bench;
    cut_pins *cuts;
    test_observer observe;
    void *context;
} suite;

static json *record_new(const char *kind, const char *id, test_status status,
                        const tarn_error *fault) {
    json *record = json_new_object();
    json_add(record, "kind", json_new_string(kind));
    json_add(record, "id", json_new_string(id));
    json_add(record, "status", json_new_string(test_status_names[status]));
    g_autofree char *error = fault ? error_describe(fault) : NULL;
    json_add(record, "error", run_text_to_json(error));
    return record;
}

static void append_fault(GString *text, const tarn_error *fault) {
    g_autofree char *described = error_describe(fault);
    g_auto(GStrv) lines = g_strsplit(described, "\n", -1);
    g_autofree char *indented = g_strjoinv("\n    ", lines);
    g_string_append_printf(text, " could not run:\n    %s", indented);
}

static void add_unmatched(json *record, GString *text, const char *side,
                          const unmatched_rows *unmatched) {
    g_autofree char *count_key = g_strconcat(side, "_count", NULL);
    json_add(record, count_key, json_new_int(unmatched->count));
    json_add(record, side, json_copy(unmatched->rows));
    if (unmatched->count == 0)
        return;
    g_string_append_printf(text, "\n  %" PRId64 " %s row%s%s:", unmatched->count, side,
                           unmatched->count == 1 ? "" : "s",
                           unmatched->count > REPORTED_FAULTS ? ", beginning with" : "");
    for (size_t i = 0; i < json_count(unmatched->rows); i++) {
        g_autofree char *row = json_to_text(json_at(unmatched->rows, i));
        g_string_append_printf(text, "\n    %s", row);
    }
}

static tarn_error *run_test(const suite *s, const test_def *test) {
    g_auto(test_difference) difference = test_difference_new();
    g_autoptr(tarn_error) fault = unit_test_run(&s->bench, test, &difference);
    TRY(job_check(s->bench.lake->job));
    bool differs = difference.missing.count + difference.unexpected.count > 0;
    test_status status = fault || differs ? TEST_FAILED : TEST_PASSED;
    g_autoptr(json) record = record_new("test", test->def.id, status, fault);
    json_add(record, "step", json_new_string(test->step ? test->step->def.id : NULL));
    g_autoptr(GString) text = g_string_new("test");
    if (test->step)
        g_string_append_printf(text, " of %s", test->step->def.id);
    if (fault)
        append_fault(text, fault);
    add_unmatched(record, text, "missing", &difference.missing);
    add_unmatched(record, text, "unexpected", &difference.unexpected);
    s->observe(s->context, &(test_outcome){status, test->def.id, text->str, record});
    return NULL;
}

// `unbuilt` is the dataset for whose lack the check is skipped, or NULL.
static void report_check(const suite *s, const check_finding *f, const dataset_def *unbuilt) {
    const char *dataset_id = f->check->dataset->def.id;
    test_status if_wrong = f->check->only_warns ? TEST_WARNED : TEST_FAILED;
    test_status status = unbuilt ? TEST_SKIPPED : f->fault || f->count ? if_wrong : TEST_PASSED;
    g_autoptr(json) record = record_new("check", f->check->name, status, f->fault);
    json_add(record, "dataset", json_new_string(dataset_id));
    json_add(record, "count", json_new_int(f->count));
    json_add(record, "rows", f->rows ? json_copy(f->rows) : json_new_array());
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "check %s", f->check->name);
    g_autofree char *found = f->count ? check_finding_describe(f) : NULL;
    if (unbuilt)
        g_string_append_printf(text, ": %s has no version yet", unbuilt->def.id);
    else if (f->fault)
        append_fault(text, f->fault);
    else if (found)
        g_string_append_printf(text, " %s", found);
    s->observe(s->context, &(test_outcome){status, dataset_id, text->str, record});
}

// A model that a late check waits for, if that has not been built. Else NULL.
static const dataset_def *find_unbuilt(const suite *s, const check_def *check) {
    for (guint i = 0; i < check->later_steps->len; i++) {
        const dataset_def *awaited = ((const step_def *)check->later_steps->pdata[i])->output;
        g_autoptr(table) t = NULL;
        g_autoptr(tarn_error) fault = dataset_open(s->bench.lake, s->cuts, awaited, &t);
        if (!fault && table_version(t)->number == NO_VERSION)
            return awaited;
    }
    return NULL;
}

static tarn_error *examine_dataset(const suite *s, const dataset_def *dataset, GPtrArray *checks,
                                   GArray **findings) {
    g_auto(stored_version) stored = {0};
    TRY(definition_check_usable(&dataset->def));
    TRY(stored_version_open(s->bench.lake, s->cuts, dataset, &stored));
    bool is_built = table_version(stored.table)->number != NO_VERSION;
    for (guint i = 0; i < checks->len;) {
        const dataset_def *unbuilt = is_built ? find_unbuilt(s, checks->pdata[i]) : dataset;
        if (unbuilt)
            report_check(s, &(check_finding){.check = g_ptr_array_steal_index(checks, i)}, unbuilt);
        else
            i++;
    }
    if (checks->len == 0)
        return NULL;
    query_scope scope = workspace_query_scope(s->workspace, s->bench.lake);
    scope.cuts = s->cuts;
    TRY(stored_version_stage(&stored, &scope));
    return query_checks_run(&scope, checks, findings);
}

static tarn_error *run_checks(const suite *s, const dataset_def *dataset, GPtrArray *chosen) {
    g_autoptr(GPtrArray) checks = g_ptr_array_copy(chosen, NULL, NULL);
    g_autoptr(GArray) findings = NULL;
    g_autoptr(tarn_error) fault = examine_dataset(s, dataset, checks, &findings);
    TRY(job_check(s->bench.lake->job));
    for (guint i = 0; i < checks->len; i++)
        report_check(s,
                     findings ? &g_array_index(findings, check_finding, i)
                              : &(check_finding){.check = checks->pdata[i], .fault = fault},
                     NULL);
    return NULL;
}

tarn_error *suite_run(workspace *w, const GPtrArray *tests, const GPtrArray *datasets,
                      test_observer observe, void *context) {
    g_autoptr(job) j = workspace_new_job(w);
    g_autoptr(lake) l = NULL;
    TRY(workspace_open_lake(w, j, &l));
    lake_share_engine(l, true);
    const char *project_id = project_settings_of(workspace_project(w))->id;
    g_autoptr(binder) b = binder_new(l, project_id);
    g_autoptr(cut_pins) cuts = cut_pins_new();
    suite s = {w, {l, project_id, b}, cuts, observe, context};
    for (guint i = 0; i < tests->len; i++)
        TRY(run_test(&s, tests->pdata[i]));
    for (guint i = 0; i < datasets->len; i++)
        TRY(run_checks(&s, datasets->pdata[i], ((dataset_def *)datasets->pdata[i])->checks));
    return NULL;
}

tarn_error *suite_run_checks(workspace *w, lake *l, const dataset_def *dataset, GPtrArray *checks,
                             test_observer observe, void *context) {
    g_autoptr(cut_pins) cuts = cut_pins_new();
    return run_checks(&(suite){w, {.lake = l}, cuts, observe, context}, dataset, checks);
}
