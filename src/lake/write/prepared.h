// Commits for upkeep, whose work is done outside the commit, so that it ends beside a busy writer
// and does not hold that up.
//
// Its new data files are put once, ahead of all attempts. An ordinary writer cannot name a file
// that a clean-up has removed, because it loses the race to that clean-up's commit. Here the
// state's count of clean-ups does that: if it has moved, the files are put again under new names.
#pragma once

#include "lake/write/commit.h"

// Moves the draft to the prepared content, as far as that still fits the draft's base. It leaves
// `*writes` false if it does not.
typedef tarn_error *(*prepared_plan)(void *context, const table *start, const content *prepared,
                                     draft *d, bool *writes);

// `start` is from commit_open_base(), and `prepared` was made from its content. Of `request` it
// uses the lake, the dataset, the lock, `dry_run` and the context, which `plan` gets.
MUST_USE tarn_error *prepared_commit(commit_request request, const table *start,
                                     const content *prepared, prepared_plan plan);

// A commit of upkeep, with that same part of `request` and its plan.
MUST_USE tarn_error *upkeep_commit(commit_request request);

// Rises with each commit after which files are removed.
int64_t table_clean_ups(const table *t);
// Whether a read of `start` may have failed only because a clean-up has removed its files since.
bool table_was_cleaned_since(const table *start);
