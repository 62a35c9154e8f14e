// What the state database knows of followers: the runs that stream a source without end.
#pragma once

#include "model/result/run_record.h"
#include "state/database/state.h"

// What starts the run of a follower that a worker is to do. It takes none of the worker's slots.
#define FOLLOW_TRIGGER "follow"

typedef struct {
    // Every table that follows the log has all that was committed before this instant. 0 if that
    // has never been so.
    int64_t as_of_us;
    int64_t retained_bytes; // Of the log, by the server. Negative if not known.
    int64_t tables_behind;  // They are being read completely, or fail.
    char *trouble;          // Why it or one of its tables fails, or NULL.
    bool is_at_work;        // Only followers_read() sets this.
} follower_status;

void follower_status_clear(follower_status *status);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(follower_status, follower_status_clear)

// What the source's last follower has told. `out` must be zeroed.
MUST_USE tarn_error *followers_read(state_db *s, const char *source_id, follower_status *out);

// All is borrowed.
typedef struct {
    const run_record *run;
    follower_status status;
    json *versions;     // By dataset, the one to announce.
    GPtrArray *reports; // For the checks of some tables: the record as if the run had ended.
    json *read_times;   // By dataset, the instant at which it was last current.
    bool has_succeeded, has_failed; // Raise the events of a run that has.
} follower_news;

// Stores it all at once. `as_of_us` counts as the source's last success.
MUST_USE tarn_error *followers_tell(state_db *s, const follower_news *news);

// Queues a follower, unless the source is paused, has a run that is queued or at work, or had one
// fail or be cancelled a short while ago.
MUST_USE tarn_error *followers_keep_queued(state_db *s, const char *source_id);

typedef enum {
    FOLLOWER_WANTED,
    FOLLOWER_PAUSED,
    FOLLOWER_IN_THE_WAY, // Of a plain run that is queued.
} follower_demand;

MUST_USE tarn_error *followers_find_demand(state_db *s, const char *source_id,
                                           follower_demand *out);
