// Turns what became of a key into rows to drop or mark, counts, and a change of the digest.
#pragma once

#include "lake/keys/row_set.h"
#include "lake/merge/reconcile.h"
#include "lake/merge/retired_values.h"

typedef enum {
    HOLDS_NOTHING,
    HOLDS_ROW,
    HOLDS_TOMBSTONE
} holding;

// One row or tombstone of a key: its hash, its row number and its sequence.
typedef struct {
    uint128 content;
    int64_t row, sequence;
} key_version;

// What is known of a key, after some or all of its changes.
typedef struct {
    key_version stored, latest; // `latest` counts once `changed`.
    int64_t place;              // With `part` and `origin`, where the latest change was read.
    uint32_t part, origin;
    int64_t handle;   // For the stored row's retired values, or 0.
    uint8_t had, has; // Each a `holding`: before the changes, and after those so far.
    bool changed, seen;
    bool marked; // Its row, stored or staged, is to be kept as a deleted one.
} key_state;

// The outcome, as sets of rows that all worker threads add to. The caller owns them.
typedef struct {
    const reconcile_options *options;
    file_layout tombstone_layout;
    row_set *staged_dropped, *tombstones_dropped;
    row_set *stored_chosen; // The stored rows to drop; with `replaces`, those to keep.
    // For a mirror: the rows to mark as deleted, and the upserts that get retired values.
    row_set *staged_marked, *stored_marked, *staged_inheriting;
    retired_values *retired_values; // May be NULL.
    // Whether the stored rows that go leave the digest in rewrite_rows(), and not by `tally`.
    bool rewrite_subtracts_stored;
} decisions;

typedef struct {
    reconcile_result counts;
    // Add it to the staged rows' digest and, unless `replaces`, the stored rows'.
    uint128 digest_change;
    int64_t staged_dropped, stored_kept, tombstones_changed;
} tally;

void tally_add(tally *to, const tally *more);
void outcome_drop_staged(const decisions *all, const key_version *staged, tally *sum);
// For a key whose changes have all been judged. Thread-safe.
MUST_USE tarn_error *outcome_record(const decisions *all, const key_state *k, tally *sum);
bool outcome_needs_tombstone(const decisions *all, const key_state *k); // The caller writes it.
// Whether the outcome depends on a stored row of which only the key has been read.
bool outcome_needs_content(const decisions *all, const key_state *k);
