// Unit tests, and checks against the stored rows.
#pragma once

#include "model/result/test_outcome.h"
#include "ops/context.h"

// What a set of ids stands for. Owns its arrays, and borrows their definitions from the project.
typedef struct {
    GPtrArray *tests;
    GPtrArray *datasets; // Those with checks.
} test_selection;

// Each of `ids` is that of a unit test, a dataset, a step or a pipeline, or a glob. With none it
// selects all. TARN_INVALID if one matches nothing. Fills the zeroed `out`.
MUST_USE tarn_error *ops_select_tests(const ops_context *ops, const GPtrArray *ids,
                                      test_selection *out);
void test_selection_clear(test_selection *selection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(test_selection, test_selection_clear)

// Tells of each outcome as it is known. Tests that fail are no failure of this. Commits nothing.
MUST_USE tarn_error *ops_run_tests(ops_context *ops, const test_selection *selection,
                                   test_observer observe, void *context);
