// Starting one run, in this process or through the queue.
//
// A function that runs something returns an error only if the run could not start: an unknown id,
// options that do not fit it, a state database that cannot be used. Once it has started the
// function returns NULL, and the record's `status` and `error` tell how it ended.
#pragma once

#include "ops/context.h"
#include "run/write.h"

// Runs the sync, source, pipeline, projection or step that has this id. `asked` may be NULL.
MUST_USE tarn_error *ops_run(ops_context *ops, const char *id, const run_options *asked,
                             run_record **out);
// Fails for a dataset that only a source writes, as ops_write() does, but reads nothing.
MUST_USE tarn_error *ops_check_writable(const ops_context *ops, const char *dataset_id);
MUST_USE tarn_error *ops_write(ops_context *ops, const write_request *request,
                               const run_options *asked, run_record **out);
MUST_USE tarn_error *ops_restore(ops_context *ops, const char *dataset_id, int64_t version,
                                 run_record **out);

// Asks a worker to run it. `run_id` may be NULL.
MUST_USE tarn_error *ops_enqueue(ops_context *ops, const definition *d, const char *trigger,
                                 char **run_id);
MUST_USE tarn_error *ops_enqueue_backfill(ops_context *ops, const definition *d,
                                          const char *trigger, cursor_range range, char **run_id);

// Whether the run failed for what is the user's to mend, but only a run finds: a table that the
// source lacks, or a definition that the stored dataset cannot take.
bool ops_met_wrong_usage(ops_context *ops, const run_record *r);
