// Adds a merge's staged changes to a version's tail, and reads nothing of its base.
#pragma once

#include "lake/merge/reconcile.h"

// Whether the tail's changes were made with the same retired columns. `mirror` may be NULL.
bool tail_suits_mirror(const stored_tail *t, const mirror_options *mirror);

// As reconcile(), for a merge that neither replaces nor sweeps. `c` is that of `current_version`,
// and the changes become `next_version`. Every upsert is counted as an update.
MUST_USE tarn_error *tail_append(const reconcile_options *options, int64_t current_version,
                                 int64_t next_version, content *c, reconcile_result *out);
