// Runs a unit test: its step's query on the given rows, held against the expected ones.
//
// It reads no stored row and commits nothing. The inputs' columns are as the binder knows them.
#pragma once

#include "project/quality/unit_test.h"
#include "run/step/binder.h"

// Rows of one side that the other lacks. A row that is there twice must be matched twice.
typedef struct {
    int64_t count;
    json *rows; // An array of the first of them.
} unmatched_rows;

typedef struct {
    unmatched_rows missing, unexpected;
} test_difference;

test_difference test_difference_new(void);
void test_difference_clear(test_difference *d);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(test_difference, test_difference_clear)

// What a project's tests share. All is borrowed.
typedef struct {
    lake *lake;
    const char *project_id;
    binder *binder;
} test_bench;

// It fails if the test cannot run. Rows that differ are no failure.
MUST_USE tarn_error *unit_test_run(const test_bench *bench, const test_def *test,
                                   test_difference *out);
// Only holds its rows to the columns of the step's inputs and output. It writes no file.
MUST_USE tarn_error *unit_test_bind(const test_bench *bench, const test_def *test);
