#include "ops/runs/tests.h"

#include <fnmatch.h>

#include "ops/internal.h"
#include "project/quality/unit_test.h"
#include "run/test/suite.h"

static const definition_kind selectable[] = {DEFINITION_TEST, DEFINITION_DATASET, DEFINITION_STEP,
                                             DEFINITION_PIPELINE};

// A step stands for its tests and its output's checks, and a dataset for its checks and the tests
// of the steps that write it.
static void choose(GHashTable *chosen, const definition *d) {
    g_hash_table_add(chosen, (definition *)d);
    if (d->kind == DEFINITION_STEP)
        g_hash_table_add(chosen, (dataset_def *)((const step_def *)d)->output);
    const GPtrArray *writers =
        d->kind == DEFINITION_DATASET ? ((const dataset_def *)d)->writers : NULL;
    for (guint i = 0; writers && i < writers->len; i++)
        g_hash_table_add(chosen, writers->pdata[i]);
    const pipeline_def *pipeline = d->kind == DEFINITION_PIPELINE ? (const pipeline_def *)d : NULL;
    for (size_t i = 0; pipeline && i < pipeline->step_count; i++)
        choose(chosen, &pipeline->steps[i]->def);
}

static tarn_error *choose_matches(const project *p, const char *pattern, GHashTable *chosen) {
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    bool has_match = false;
    for (size_t k = 0; k < G_N_ELEMENTS(selectable); k++) {
        const GPtrArray *definitions = project_definitions(p, selectable[k]);
        for (guint i = 0; i < definitions->len; i++) {
            const definition *d = definitions->pdata[i];
            g_ptr_array_add(known, (char *)d->id);
            if (fnmatch(pattern, d->id, 0) != 0)
                continue;
            choose(chosen, d);
            has_match = true;
        }
    }
    g_ptr_array_add(known, NULL);
    return has_match ? NULL
                     : ops_not_found_among("test, dataset, step or pipeline", pattern,
                                           (const char *const *)known->pdata,
                                           "with no id, `tarn test` runs all tests and checks");
}

tarn_error *ops_select_tests(const ops_context *ops, const GPtrArray *ids, test_selection *out) {
    TRY(ops_need_admin(ops, "run tests"));
    g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < ids->len; i++)
        TRY(choose_matches(ops->project, ids->pdata[i], chosen));
    *out = (test_selection){g_ptr_array_new(), g_ptr_array_new()};
    const GPtrArray *tests = project_definitions(ops->project, DEFINITION_TEST);
    for (guint i = 0; i < tests->len; i++) {
        test_def *test = tests->pdata[i];
        if (ids->len == 0 || g_hash_table_contains(chosen, test) ||
            g_hash_table_contains(chosen, test->step))
            g_ptr_array_add(out->tests, test);
    }
    const GPtrArray *datasets = project_definitions(ops->project, DEFINITION_DATASET);
    for (guint i = 0; i < datasets->len; i++) {
        dataset_def *dataset = datasets->pdata[i];
        if (dataset->checks && (ids->len == 0 || g_hash_table_contains(chosen, dataset)))
            g_ptr_array_add(out->datasets, dataset);
    }
    return NULL;
}

void test_selection_clear(test_selection *selection) {
    g_clear_pointer(&selection->tests, g_ptr_array_unref);
    g_clear_pointer(&selection->datasets, g_ptr_array_unref);
}

tarn_error *ops_run_tests(ops_context *ops, const test_selection *selection, test_observer observe,
                          void *context) {
    TRY(ops_need_admin(ops, "run tests"));
    return suite_run(ops->workspace, selection->tests, selection->datasets, observe, context);
}
