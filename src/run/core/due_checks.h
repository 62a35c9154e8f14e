// Which of a dataset's checks a run has to make, and when.
//
// A commit that changes anything is first held to the checks that are queries. A run that changes
// nothing makes those again whose outcome may differ: see run/core/check_memory.h. A check that
// waits for a step runs after it, on the stored rows.
#pragma once

#include "project/quality/check_order.h"
#include "run/core/check_memory.h"
#include "run/core/load.h"

// The checks of one load's commits.
typedef struct {
    const runner *runner;
    const load *load;
    GPtrArray *checks;
    check_memory *memory; // Of the last commit that was judged. NULL if it is not to be kept.
} commit_checks;

commit_checks commit_checks_new(const runner *r, const load *l);
// A staged_check, whose context is a commit_checks. Faults are as for check_findings_report().
MUST_USE tarn_error *commit_checks_judge(void *context, const schema *s,
                                         const version_files *files);
// Once what was judged last is known to be that version of the dataset.
void commit_checks_remember(const commit_checks *c, int64_t version);
void commit_checks_clear(commit_checks *c);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(commit_checks, commit_checks_clear)

// After a sync, a step or a source's table has succeeded: if it changed nothing, the checks that
// are due on the stored rows; and those of other datasets that have waited for the step. `dataset`
// may be NULL.
MUST_USE tarn_error *due_checks_run(const runner *r, const dataset_def *dataset, check_place at,
                                    run_record *record);
