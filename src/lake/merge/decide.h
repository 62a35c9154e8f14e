// Decides what becomes of each key's stored and staged rows. This is the one place that knows the
// write modes, unique keys and the order of sequences.
#pragma once

#include "lake/merge/deferred_keys.h"

// Fills in the sets of `all`. `found` has the stored rows and tombstones of the changed keys. If it
// was filled with `defers_content`, the keys that need that content go to `deferred`; else that is
// NULL.
MUST_USE tarn_error *decide_keys(decisions *all, const key_buckets *found,
                                 const key_buckets *changes, deferred_keys *deferred,
                                 GPtrArray *new_tombstones, tally *out);
