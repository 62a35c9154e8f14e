// Moves a dataset to another id, with its versions, its tail and its writers' records.
//
// 1. The new folder is claimed, and reads as not stored.
// 2. A commit seals the dataset, so that no write comes after it.
// 3. The files are copied. Lifting the claim then shows the whole dataset, still sealed.
// 4. The old id gets its forward, and is dropped.
// 5. A commit under the new id takes the seal off.
//
// So the rows can always be read under one of the ids, and never be written under both. After a
// fault, the same call goes on from where it was.
#pragma once

#include "lake/write/txn.h"

typedef struct {
    lake *lake;
    const char *from, *to;
    // The step that has the dataset's old id keeps it. Else its record goes to that of the new one.
    bool step_keeps_id;
    const commit_lock *lock; // May be NULL.
} rename_request;

typedef enum {
    RENAME_NOTHING, // Nothing is stored under the old id, nor has been moved.
    RENAME_DUE,
    RENAME_BEGUN,
    RENAME_DONE,
} rename_progress;

// Changes nothing. TARN_INVALID if the new id is taken.
MUST_USE tarn_error *rename_find_progress(const rename_request *request, rename_progress *out);
// Does what is left, which may be nothing.
MUST_USE tarn_error *rename_dataset(const rename_request *request);
// Fails for a dataset that is being copied to its new id. It passes one that cannot be opened.
MUST_USE tarn_error *rename_refuse_drop(lake *l, const char *dataset_id);
