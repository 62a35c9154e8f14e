// A project at work: its definitions, its lake and its state, and whoever watches its runs.
//
// Opening one touches nothing. For one thread at a time.
#pragma once

#include "lake/write/txn.h"
#include "model/result/run_record.h"
#include "project/project.h"
#include "query/query.h"
#include "run/consumers/retention.h"
#include "state/database/state.h"

// All is borrowed, and may be NULL. In the observers, `run` is the innermost that is at work: a
// pipeline's step, while there is one. They are called one at a time, but from any thread.
typedef struct {
    const atomic_bool *cancelled; // As in job_settings.
    const char *tarn_bin;         // The running command, for programs.
    // Nothing will be written, so scratch files lie outside the project, which stays as it is.
    bool only_reads;
    const char *branch; // The name of the one to work on, in place of the lake and its state.

    void *context;
    // Each line of a run's log as it is made: a program's standard error, warnings and notes. The
    // error that ends a run is left out; its record has it.
    void (*on_log)(void *context, const run_record *run, log_level level, const char *line);
    // Several times a second, with the rows that `run` has read so far.
    void (*on_progress)(void *context, const run_record *run, int64_t rows);
    // When a step of a pipeline has ended, however it did.
    void (*on_step)(void *context, const run_record *step);
} workspace_settings;

typedef struct workspace workspace;

// `p` must outlive the workspace.
MUST_USE tarn_error *workspace_open(const project *p, const workspace_settings *settings,
                                    workspace **out);
void workspace_close(workspace *w); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(workspace, workspace_close)

// All are borrowed. The lake, with its job, serves whatever is not a run: each run opens its own.
const project *workspace_project(const workspace *w);
const workspace_settings *workspace_observers(const workspace *w);
lake *workspace_lake(workspace *w);
state_db *workspace_state(workspace *w);
// For reads in its lake, which each pin the last cut anew. They only save reading all of it again.
cut_pins *workspace_last_cuts(workspace *w);
// These two are for upkeep.
const commit_lock *workspace_commit_lock(workspace *w);
const consumers *workspace_consumers(workspace *w);

// A job with the project's limits and the workspace's cancellation.
job *workspace_new_job(const workspace *w);
// The project's lake for such a job.
MUST_USE tarn_error *workspace_open_lake(const workspace *w, job *j, lake **out);

// The ids of all datasets, declared or stored, sorted.
MUST_USE tarn_error *workspace_list_datasets(workspace *w, GPtrArray **out);

// The scope of a query over the stored and declared datasets in `l`, for query_open(). The caller
// may add an instant. It borrows from the workspace.
query_scope workspace_query_scope(workspace *w, lake *l);

// Notes the columns that a dry run would have given a dataset that declares none, so that later dry
// runs can read it. NULL forgets them.
void workspace_rehearse(workspace *w, const char *dataset_id, const schema *columns);
const schema *workspace_rehearsed(const workspace *w, const char *dataset_id); // Borrowed, or NULL.
// Notes that a real run might have changed the dataset's rows, which later dry runs do not see.
void workspace_note_uncommitted(workspace *w, const char *dataset_id);
bool workspace_has_uncommitted(const workspace *w, const char *dataset_id);
// The scope of a dry run's queries, in which those datasets have those columns.
query_scope workspace_rehearsal_scope(workspace *w, lake *l);
