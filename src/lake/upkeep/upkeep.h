// Upkeep of a dataset: flush, compaction, removal of expired files, and verification.
//
// None changes a row or makes a version. All work outside their commits, so they may run beside
// writers, in any thread or process, and hold those up for no longer than a small commit takes.
#pragma once

#include "lake/write/txn.h"

// The old versions that consumers of a dataset still need.
typedef struct {
    int64_t all_from; // This one stays, with all later ones. It starts as the current one.
    GArray *single;   // Of int64_t. Each of these stays, without those between.
} versions_in_use;

typedef struct {
    int64_t versions_us; // How long a version stays after it was replaced.
    int64_t runs_us;     // How long quarantined rows stay.
    int64_t grace_us;    // Nothing younger is deleted.
    // It is asked after `head` was opened. May be NULL.
    tarn_error *(*find_in_use)(const void *context, const table *head, versions_in_use *in_use);
    const void *context;
} retention;

typedef struct {
    int64_t changes_flushed;
    int64_t files_compacted, files_written;
    int64_t versions_expired;
    int64_t files_removed, bytes_removed;
} upkeep_report;

// All is borrowed.
typedef struct {
    lake *lake;
    const char *dataset_id;
    retention keep;
    bool dry_run;
    const commit_lock *lock; // May be NULL.
    bool is_thorough;        // A clean-up leaves no garbage, however young, or else fails.
} upkeep_request;

// Puts the tail, as it is at the call, into the plain table. Then it removes what has expired, but
// at most ten times within the retention, since that reads every state which is kept.
MUST_USE tarn_error *upkeep_flush(const upkeep_request *request, upkeep_report *out);
// When its tail is due for a flush: at once from 5% of the rows on, else after `flush_after_us`, or
// ten times as long as the last flush took. INT64_MAX if it has no tail.
int64_t upkeep_flush_due_us(const table *t, int64_t flush_after_us);
MUST_USE tarn_error *upkeep_flush_if_due(const upkeep_request *request, int64_t flush_after_us,
                                         upkeep_report *out);

// Only removes what has expired.
MUST_USE tarn_error *upkeep_expire(const upkeep_request *request, upkeep_report *out);

// Flushes, compacts and sorts, then removes what has expired.
MUST_USE tarn_error *upkeep_maintain(const upkeep_request *request, upkeep_report *out);

// Reads all of the current version: files against the log and the state, required columns, unique
// keys, tombstones, the tail, the digest and blobs. Returns a chain of what is wrong.
MUST_USE tarn_error *upkeep_verify(const table *t);
