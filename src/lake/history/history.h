// A dataset's past: comparing versions, and setting rows or a checkpoint back.
#pragma once

#include "lake/write/txn.h"

// One row that differs, as JSON text. `before` is NULL if it was added, `after` if it was removed.
typedef tarn_error *(*difference_handler)(void *context, const char *before, const char *after);

// The same as rows of batches, which are borrowed.
typedef struct {
    const batch *before, *after;
    size_t before_row, after_row;
} row_pair;
typedef tarn_error *(*row_pair_handler)(void *context, const row_pair *pair);

// The change feed, with the rows paired and ordered by key. Without one, the removed come first.
MUST_USE tarn_error *history_pair_rows(const table *from, const table *to, row_pair_handler handler,
                                       void *context);
MUST_USE tarn_error *history_diff(const table *from, const table *to, difference_handler handler,
                                  void *context);

// Fails as history_restore() would for a version that is not there, and changes nothing.
MUST_USE tarn_error *history_check_restorable(lake *l, const char *dataset_id, int64_t version);
// Makes a new version equal to an old one in rows, tombstones and checkpoints, also where later
// commits are damaged. If `version` is the log's last entry, with which another engine has changed
// the rows, the new version has those. `lock` may be NULL.
MUST_USE tarn_error *history_restore(lake *l, const char *dataset_id, int64_t version,
                                     const char *run_id, const commit_lock *lock, txn_result *out);

// Replaces a writer's checkpoint (an empty one resets it), so that its runs in progress fail to
// commit. Of `options` it uses the dataset, schema, producer, binding and lock.
MUST_USE tarn_error *history_set_checkpoint(lake *l, const txn_options *options,
                                            const checkpoint *position);
