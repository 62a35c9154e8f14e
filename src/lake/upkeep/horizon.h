// Works out which of a dataset's versions retention keeps, and which files they need.
#pragma once

#include "lake/table/table_state.h"
#include "lake/upkeep/upkeep.h"

typedef struct {
    int64_t cutoff_us; // What was current at this instant stays, with all that came later.
    versions_in_use in_use;
} horizon_rule;

typedef struct {
    int64_t entry;            // The oldest that must stay.
    json *kept;               // The single versions before it that stay, as a state lists them.
    int64_t expired_versions; // How many others this expires.
    GHashTable *needed;       // The names of all files that are needed, up to `last_entry`.
    int64_t last_entry;
} horizon;

MUST_USE tarn_error *horizon_find(const table *head, horizon_rule rule, horizon *out);
// Adds what the entries since need. `head` is a later state of the same table.
MUST_USE tarn_error *horizon_catch_up(const table *head, horizon *h);
void horizon_clear(horizon *h);

// Adds to a set of owned texts the data files that were removed from the table after its own
// horizon, up to and with `entry`.
MUST_USE tarn_error *horizon_list_removed(const table *head, int64_t entry, GHashTable *names);
