// One table of a follower: what is done for it after each pass over the log. It lasts from one
// survey of the source to the next. For the stream's thread.
#pragma once

#include "connectors/common/backlog.h"
#include "run/follow/flusher.h"
#include "run/follow/side_reads.h"

typedef enum {
    TABLE_IN_STEP,   // In the cut: its changes are committed after each pass.
    TABLE_RETURNING, // It has a position, and its changes are kept until it can join the cut.
    TABLE_UNREAD,    // It needs a complete read.
    TABLE_READING,   // That is under way, and the changes since it began are kept.
    TABLE_POLLED,    // The log cannot serve it, so it is read on the source's schedule.
    TABLE_UNPLANNED, // The survey has found a fault in it.
} table_state;

// Instants are of the monotonic clock, unless they say otherwise.
typedef struct {
    char *id;
    mirrored_table *mirrored; // The present survey's. NULL between two.
    table_backlog *changes;   // NULL unless it follows the log.
    table_state state;
    bool is_in_cut;  // Since this survey.
    bool is_shown;   // The cut that was last saved has its version.
    bool is_defined; // This process has brought its dataset's definition up to date.

    side_read *read; // May be NULL.
    json *read_from; // The position from which changes are kept for a complete read.
    int64_t read_ended_us;
    sweep *sweep;   // From its start until its corrections are committed.
    int64_t due_us; // Of its next sweep or scheduled read, by the wall clock.

    char *trouble; // Why it fails, or NULL.
    int failures;  // In a row.
    int64_t failing_since_us, retry_us;
    bool has_fresh_plan; // There has been a survey since its last failure.
} followed_table;

// What all tables share while they deal with one pass. All is borrowed.
typedef struct {
    const follower *follower;
    follow_thread *thread;
    side_readers *readers;
    flusher *flusher;
    survey *survey;
    const log_pass *pass;
    int64_t cut_us;  // The instant that all versions of the next cut bear, by the wall clock.
    bool is_first;   // Of this survey.
    bool has_coming; // Some table's complete read is about to return.

    // The tables set these.
    bool holds_cut;    // One has yet to commit its part, so no cut can be recorded.
    bool has_fetched;  // One has asked the source for rows, which may be newer than the pass.
    bool changes_cut;  // One has joined or left it, or has a new version.
    bool wants_survey; // Soon.
    bool needs_survey; // Before the next pass.
} pass_work;

followed_table *followed_table_new(const char *dataset_id);
void followed_table_free(followed_table *t); // Its read must have been ended.

// With a new survey: the first comes before the connector's `begin`, the second after it.
void followed_table_plan(followed_table *t, mirrored_table *mirrored);
void followed_table_begin(followed_table *t, pass_work *w);
// Cancels its read or sweep, and waits for that.
void followed_table_end_read(followed_table *t, side_readers *readers);

void followed_table_collect(followed_table *t, pass_work *w); // Takes the result of a read.
bool followed_table_is_coming(const followed_table *t, const log_pass *pass);
void followed_table_advance(followed_table *t, pass_work *w);
// Finds out whether another has restored or dropped its dataset.
void followed_table_inspect(followed_table *t, pass_work *w);

// For followed_reads.c and followed_table.c, which share the work.
void followed_table_fail(followed_table *t, pass_work *w, const tarn_error *fault);
void followed_table_recover(followed_table *t);
void followed_table_lose_position(followed_table *t, pass_work *w, const char *why);
bool followed_table_has_failed_long(const followed_table *t);
MUST_USE tarn_error *followed_table_commit(followed_table *t, pass_work *w, bool corrects);
void followed_table_read_completely(followed_table *t, pass_work *w);
void followed_table_poll(followed_table *t, pass_work *w);
void followed_table_sweep(followed_table *t, pass_work *w);
