// The keys whose outcome depends on whether their upsert equals the stored row.
//
// They wait in memory until the stored row's file is read to be rewritten, so that it need not be
// read before as well.
#pragma once

#include "lake/merge/outcome.h"
#include "lake/merge/rewrite.h"

typedef struct deferred_keys deferred_keys;

// For up to `most` keys. NULL if so many would take too much of the job's memory. `all` must
// outlive it.
deferred_keys *deferred_keys_new(const decisions *all, int64_t most, int64_t stored_rows);
void deferred_keys_free(deferred_keys *d); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(deferred_keys, deferred_keys_free)

void deferred_keys_add(deferred_keys *d, const key_state *k); // Thread-safe.
// Once all are added, has a rewrite of the stored files record their outcomes, and add to `*sum`.
void deferred_keys_join(deferred_keys *d, tally *sum, row_edits *edits);
