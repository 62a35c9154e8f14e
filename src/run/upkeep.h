// The upkeep of a whole project, by its own retention.
#pragma once

#include "run/consumers/retention.h"
#include "run/core/load.h"

// The ids of the stored datasets, and then of the tables that hold telemetry.
MUST_USE tarn_error *upkeep_list_tables(lake *l, GPtrArray **out);
// Retention keeps no run that ended before this instant.
int64_t upkeep_history_start_us(const project *p);
// Removes the runs that retention no longer keeps, and counts them.
MUST_USE tarn_error *upkeep_prune_history(workspace *w, bool dry_run, int64_t *count);
// When the first tail is due for a flush, or INT64_MAX if no dataset has one.
MUST_USE tarn_error *upkeep_next_flush_us(workspace *w, int64_t *out);
// The run that flushes those that are due.
MUST_USE tarn_error *upkeep_run_flush(const runner *r);
// The daily run: maintains every stored dataset, and the history.
MUST_USE tarn_error *upkeep_run(const runner *r);

// Removes the expired versions of live datasets, which cannot wait for the daily upkeep.
int64_t upkeep_expiry_interval_us(const project *p); // 0 if nothing is live.
MUST_USE tarn_error *upkeep_run_expiry(const runner *r);
