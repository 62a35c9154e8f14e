// What is known of one run: while it works, when it has ended, and later from the history.
#pragma once

#include "model/result/dataset_json.h"

typedef enum {
    RUN_QUEUED,
    RUN_RUNNING,
    RUN_SUCCEEDED,
    RUN_FAILED,
    RUN_CANCELLED,
    RUN_SKIPPED, // Only a step, of a pipeline that goes on after a failure.
} run_status;
extern const char *const run_status_names[]; // By status, then NULL.

// Owns all its members.
typedef struct run_record {
    char *run_id;  // A pipeline's steps have the pipeline's.
    int position;  // 0 for a run itself; its steps count from 1.
    char *id;      // Of the definition; for a write or a restore, of the dataset.
    char *kind;    // "sync", "source", "table", "pipeline", "step", "write" or "restore".
    char *trigger; // What started it.
    char *dataset; // NULL for a pipeline or a source.
    char *source;  // The id of a table's source, where that is known.
    run_status status;
    bool dry_run;    // Then the counts say what would have happened, and the run is in no history.
    bool up_to_date; // A step that succeeded without being run, since nothing had changed.
    // A dry run of a step that read an input without the changes of an earlier dry run.
    bool misses_changes;
    char *cause;        // Of a skipped step: the id of the step whose failure kept it from running.
    bool was_rechecked; // Checks ran on the stored rows. The history does not keep this.
    int64_t started_us; // Until it has started, when it was queued.
    int64_t finished_us; // 0 while it runs, and if its process died.
    txn_result result;   // A pipeline's counts are the sums of its steps'.
    GPtrArray *warnings; // Of strings. A pipeline's are its steps', each after the step's id.
    // Why it did not succeed, else NULL. Messages do not begin with the run's own id; a
    // pipeline's begin with that of the step that failed.
    tarn_error *error;
    GPtrArray *steps; // Of run_record: a pipeline's steps or the tables of a source or an export.
                      // Else NULL.
} run_record;

// One that starts now. With NULL for `run_id` it gets a new one.
run_record *run_record_new(const char *run_id, const char *kind, const char *id,
                           const char *trigger);
// Call it once. Without a dataset, a history's run is that of a whole source, and has steps.
void run_record_set_dataset(run_record *r, const char *dataset_id);
void run_record_free(run_record *r); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(run_record, run_record_free)
GPtrArray *run_records_new(void); // An array that owns its records.

static inline bool run_has_ended(const run_record *r) {
    return r->status != RUN_QUEUED && r->status != RUN_RUNNING;
}

const char *run_part_kind(const run_record *r); // That of its `steps`.

// Ends it now. Takes `error`, which is NULL for success.
void run_record_finish(run_record *r, tarn_error *error);

// What `--json` prints. `error` is error_describe()'s text, or null.
json *run_record_to_json(const run_record *r);
json *run_warnings_to_json(const run_record *r);
json *run_text_to_json(const char *text); // With any invalid UTF-8 replaced. A null for NULL.
