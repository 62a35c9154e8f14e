// A private temporary folder, removed by its owner or, after a crash, by whoever makes the next
// one.
//
// The owner holds a lock on the folder, so an unlocked one is known to be abandoned.
#pragma once

#include "base/error.h"

#define SCRATCH_PREFIX "tarn-scratch-" // Of its name.

typedef struct scratch scratch;

// Makes one under `root`, and removes those there whose owners have died.
MUST_USE tarn_error *scratch_new(const char *root, scratch **out);
void scratch_remove_abandoned(const char *root); // Only the latter.
const char *scratch_path(const scratch *s);
void scratch_free(scratch *s); // Removes the folder. Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(scratch, scratch_free)
