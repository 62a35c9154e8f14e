// Flushing, maintaining, verifying and dropping stored datasets.
#pragma once

#include "ops/context.h"

// The ids, as owned strings, of the tables to work on: those `named`, each of which must exist, or
// if there are none, all that are stored.
MUST_USE tarn_error *ops_choose_tables(ops_context *ops, const GPtrArray *named, GPtrArray **out);

// These take one of those ids.
// They give the counts of what was flushed, compacted, expired and removed, or in a dry run would
// be.
MUST_USE tarn_error *ops_flush(ops_context *ops, const char *id, json **out);
MUST_USE tarn_error *ops_maintain(ops_context *ops, const char *id, bool dry_run, json **out);
// Returns a chain of what is wrong. Also then it sets the version that it read, and the sizes of
// its plain table and its tail.
MUST_USE tarn_error *ops_verify(ops_context *ops, const char *id, int64_t *version, int64_t *rows,
                                int64_t *tail_changes);

// Removes from the history the runs that retention no longer keeps, and counts them.
MUST_USE tarn_error *ops_prune_history(ops_context *ops, bool dry_run, int64_t *count);

// Unless it `is_confirmed`, this only fails with what a drop would cost.
MUST_USE tarn_error *ops_drop(ops_context *ops, const char *id, bool is_confirmed,
                              bool *was_stored);
