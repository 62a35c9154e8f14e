// Applies staged changes to a version's content: finds the stored rows of their keys, has each key
// decided, and rewrites the files that this touches.
#pragma once

#include "lake/merge/mirror.h"
#include "lake/stage/stage.h"
#include "lake/table/content.h"

typedef struct {
    const file_layout *layout;
    stage *changes;
    write_mode mode;
    bool replaces;                // Stored rows that the changes do not name are removed.
    bool counts_losses;           // With `replaces`: count the stored keys that go, as `keys_lost`.
    const mirror_options *mirror; // May be NULL. Only for a merge that does not replace.
    bool sweeps;    // With `mirror`: a stored key that the changes do not name is deleted.
    bool is_in_log; // The stored files are the log's, and not pending ones.
    repeat_rule repeats;
    bool adds_only;  // A change of a stored key is TARN_CURSOR_GAP.
    bool is_reshape; // See PENDING_RESHAPE. All upserts come before the deletes.
    conflict_observer conflicts;
} reconcile_options;

typedef struct {
    bool changed; // Rows or tombstones.
    int64_t inserted, updated, deleted;
    int64_t keys_lost;
} reconcile_result;

// Changes `rows` from the stored content to the new one, unless that is the same. Repeated keys and
// ties are a chain of TARN_REFUSED.
MUST_USE tarn_error *reconcile(const reconcile_options *options, content *rows,
                               reconcile_result *out);
