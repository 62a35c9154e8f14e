// Keeps a write that began before an erasure from committing after it.
//
// The state's `erased` has a `fence`, which each erasure raises; the `count` of the lake's erasures
// then; and each subject's `columns`, which so stay with the dataset whatever its id or definition.
#pragma once

#include "lake/stage/erased.h"
#include "lake/write/draft.h"

// Whom a write that begins at `t` leaves out. `*out` is NULL for nobody.
MUST_USE tarn_error *erasure_find(const table *t, erased **out);
// For a write that began at `start` and left out `people`. TARN_TRANSIENT if it is too late.
MUST_USE tarn_error *erasure_pass_fence(const table *start, const erased *people, draft *d);
// The same where the dataset was not stored, and so had no fence to raise. Call it once the
// commit's files are put: an erasure that this misses then finds them.
MUST_USE tarn_error *erasure_confirm_first(const table *start, const erased *people);
// `people` may be NULL.
void erasure_raise_fence(draft *d, int64_t count, const erased *people);
