// A dataset's definition while the project is built, with what the checks of its writers need to
// know if it has faults of its own.
#pragma once

#include "project/dataset/columns.h"

typedef struct dataset_draft {
    dataset_def dataset;
    column_list columns;
    struct dataset_draft *parent; // The one it derives from.
    enum {
        DRAFT_DECLARED,
        DRAFT_WAITING, // For its parent.
        DRAFT_BUILT
    } progress;
    bool has_unknown_keys; // A missing key may then be a misspelt one.
    bool keyed, sequenced; // Whether these were written, even with faults.
    bool sound;            // No fault has left its schema incomplete.
    bool snapshot_written;
} dataset_draft;

// Why a valid id is unfit for a dataset, such as "cannot end with a dot". NULL if it is fit.
const char *dataset_id_flaw(const char *id);

// Reads `tail` and `flush_after`. For an outline, that waits until its writer is known.
void dataset_read_tail(dataset_draft *draft, tarn_error **faults);

// The schema of `d`, or NULL if it has faults or `d` is NULL.
const schema *dataset_sound_schema(const dataset_def *d);
