// How one unit test or one check has fared under `tarn test`.
#pragma once

#include "base/json.h"

typedef enum {
    TEST_PASSED,
    TEST_FAILED,
    TEST_WARNED,  // A check of `severity: warn` that would else have failed.
    TEST_SKIPPED, // A check with nothing stored to run on.
    TEST_STATUSES,
} test_status;
extern const char *const test_status_names[]; // By status.

// All is borrowed.
typedef struct {
    test_status status;
    const char *subject; // The id of the unit test, or of the check's dataset.
    const char *text;    // For people. It may have several lines.
    const json *record;  // What `--json` prints.
} test_outcome;

typedef void (*test_observer)(void *context, const test_outcome *outcome);
