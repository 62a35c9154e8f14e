// How runs are shown, while they work and when they have ended.
#pragma once

#include "cli/invocation/command.h"
#include "ops/runs/start.h"

// Shows progress, warnings and each step's end. `call` must outlive the context that has these
// settings.
void report_observe(invocation *call, workspace_settings *settings);
// Prints the record, and any error, which raises the exit status.
void report_run(invocation *call, const run_record *r);
// A line of the same form for what did not run. Nothing under --json.
void report_line(const invocation *call, const char *status, const char *id, const char *text);
// Makes room for that id, so that the lines which follow are aligned.
void report_make_room(invocation *call, const char *id);

#define FLAG_PROGRAMS                                                                              \
    { "--programs", NULL, "Let a branch or plan run program steps" }
// The flags that `run` and `write` share.
#define FLAG_DRY_RUN                                                                               \
    { "--dry-run", NULL, "Read and check everything, and commit nothing" }
#define FLAG_EXPECT_VERSION                                                                        \
    { "--expect-version", "N", "Fail unless the dataset is at version N (or `none`)" }
MUST_USE tarn_error *run_options_from_flags(const invocation *call, run_options *out);
