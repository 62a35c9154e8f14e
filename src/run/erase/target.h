// One reached table during an erasure: how the person is told in it, and what was found there.
#pragma once

#include "lake/erase/purge.h"
#include "run/core/load.h"
#include "run/erase/person.h"
#include "run/erase/reach.h"

typedef struct {
    const reached_table *table;
    person *person;
    GPtrArray *inputs, *readers; // Of target.
    erased *by_columns;          // NULL unless it has columns that tell.
    // Rows that do not name the person, by their keys: the points that their rows gave, or the
    // states that their rows had before the column was there.
    GHashTable *keys, *new_keys;
    // These three are as at the last search, and may be NULL.
    char *identity;
    schema *columns;
    char **row_key; // Of a history: the columns of those keys.
    purge purge;
    purge_findings found;
    purge_counts removed;
    int64_t versions_lost;
    bool has_run; // Its step, for the erasure.
} target;

// An array of target, in the order of `reached`, from which they borrow.
GPtrArray *targets_new(const runner *r, const GPtrArray *reached, person *who);

// Reads its columns. TARN_INVALID if they cannot tell whose each row is.
MUST_USE tarn_error *target_open(target *t);
// Fills in `found`, which those of its inputs must have.
MUST_USE tarn_error *target_search(target *t);
// Fills in `removed` with what target_remove() would.
MUST_USE tarn_error *target_count(target *t);
MUST_USE tarn_error *target_remove(target *t, const char *run_id);

// Whether the step made `state` from a version of the input that may have held the person.
bool target_read_stale(const target *input, const step_def *step, const table *state);
