// Takes somebody out of one dataset: out of its newest state, and then out of all that is older.
//
// Each function is safe beside writers and upkeep, and may be repeated after any fault.
#pragma once

#include "base/mentions.h"
#include "lake/erase/row_search.h"
#include "lake/upkeep/upkeep.h"
#include "lake/write/quarantine.h"

typedef struct {
    upkeep_request table; // Its retention only tells which versions consumers need.
    row_search rows;
    // Whether a state may hold them in a way that no row shows. Both functions may be NULL.
    bool (*may_hold)(void *context, const table *state);
    reject_test is_theirs;
    void *context;
    const mentions *in_checkpoints; // What is looked for there too. May be NULL.
    bool ends_past;                 // All states but the newest count as holding them.
    bool flushes;                   // So does any state with a tail.
} purge;

typedef struct {
    bool is_found, is_in_newest; // In any state; in the newest.
    bool is_in_checkpoint; // In one of the newest state, which does not count as holding them.
    int64_t horizon;       // No state from this entry on holds them.
    int64_t last_version;  // That of the last which does, or NO_VERSION.
    int64_t clean_version; // The first from the horizon on. INT64_MAX if there is none.
    int64_t versions;      // How many lie before the horizon.
} purge_findings;

// Looks through every state that is stored.
MUST_USE tarn_error *purge_search(purge *p, purge_findings *out);

// Fails the writes that have begun, and has later ones read the first `count` erasures. `people`
// gives the columns to note, and may be NULL.
MUST_USE tarn_error *purge_fence(const purge *p, int64_t count, const erased *people);

typedef struct {
    int64_t rows, rejects;
} purge_counts;

// Commits a state without their rows, pending rows, tombstones and rejects. That is a version if
// it has lost rows, and also with `leaves_cut` if a source made the last one.
MUST_USE tarn_error *purge_newest(purge *p, const char *run_id, bool leaves_cut, purge_counts *out);
// Gives up the states that hold them and all before, whatever retention says, and removes all that
// no other state needs. TARN_TRANSIENT if the newest holds them.
MUST_USE tarn_error *purge_past(purge *p, purge_findings *out);
