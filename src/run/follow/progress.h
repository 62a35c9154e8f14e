// How a follower does: its threads tell it here, and the run's own thread passes it on to the
// history and the state database, at a pace that lets nothing pile up there. Thread-safe.
#pragma once

#include "run/core/journal.h"
#include "run/core/load.h"
#include "state/queue/followers.h"

typedef struct follow_progress follow_progress;

// All must outlive it.
follow_progress *progress_new(const runner *r, run_record *record);
void progress_free(follow_progress *p);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(follow_progress, progress_free)

// A line that was logged lately is dropped, as are all once there have been many. `subject` may be
// NULL.
void progress_log(follow_progress *p, log_level level, const char *subject, const char *line);
void progress_add_commit(follow_progress *p, const char *dataset_id, const txn_result *result,
                         GPtrArray *warnings);
// Readers see that version from now on. With `is_in_cut` it stays current until told otherwise;
// else it was read just now.
void progress_show_version(follow_progress *p, const char *dataset_id, int64_t version,
                           bool is_in_cut);
void progress_leave_cut(follow_progress *p, const char *dataset_id);
// `as_of_us` may be 0 to keep the last.
void progress_set_status(follow_progress *p, const follower_status *status);
void progress_set_trouble(follow_progress *p, const char *trouble); // Leaves the rest as it is.

// These are for the run's own thread.

// Stores what is due. `stale_after_us` is the source's.
void progress_store(follow_progress *p, int64_t stale_after_us);
// Adds a record for each table, with all that was committed to it.
void progress_finish(follow_progress *p, journal *log);
