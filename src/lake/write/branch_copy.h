// Gives a branch its own copy of a dataset of the lake, for a write that builds on the stored rows.
#pragma once

#include "lake/write/txn.h"

// Makes `from`, which has a version, the first version of that dataset in `branch`, in one commit:
// its rows, its tombstones and its steps' positions. Does nothing if the branch has the dataset.
MUST_USE tarn_error *branch_copy(lake *branch, const table *from, const commit_lock *lock);
