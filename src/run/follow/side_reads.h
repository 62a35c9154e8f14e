// Reads of single tables beside a follower's stream, on a few threads with connections of their
// own. All functions are for the stream's thread.
#pragma once

#include "run/follow/follower.h"
#include "run/follow/sweep.h"

typedef struct side_readers side_readers;

typedef struct {
    survey *survey;              // That planned it. It holds a reference.
    const mirrored_table *table; // The survey's.
    // For a table that follows the log, the position that a complete read is to store. Else NULL.
    json *start;
    bool resumes; // A first read in chunks goes on, and keeps the position of its first chunk.
    sweep *sweep; // If not NULL, the read commits nothing, and finds the sweep's corrections.

    atomic_bool has_ended; // Only then are the next two set.
    tarn_error *fault;
    int64_t ended_us; // By the monotonic clock.

    // Private.
    mirrored_table copy;
} side_read;

side_readers *side_readers_new(const follower *f);
void side_readers_free(side_readers *all); // No read may be under way.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(side_readers, side_readers_free)
// True once after the last of the reads that were queued has ended.
bool side_readers_have_drained(side_readers *all);

// Queues a read with the first five members of `asked`, and takes its `start`.
side_read *side_read_start(side_readers *all, const side_read *asked);
void side_read_cancel(side_readers *all, side_read *read); // It ends soon, and may have committed.
void side_read_free(side_read *read);                      // Waits for its end. Accepts NULL.
