// Applies a tail's changes to the stored rows of their keys, in bounded memory.
//
// It gives the same rows as the SQL of engine/duckdb/version_files.h, which has the rules.
#pragma once

#include "lake/table/tail.h"

typedef struct replay replay;

// `retired` is the tail's. Both arguments must outlive the replay.
replay *replay_new(const file_layout *layout, char *const *retired);
void replay_free(replay *r); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(replay, replay_free)

// These two may come in any order, and from any thread.
// Adds the rows whose flag is set, or with NULL all. No key may come twice.
MUST_USE tarn_error *replay_add_stored(replay *r, const batch *rows, const bool *flags);
// A batch_handler, for all of a tail's columns.
MUST_USE tarn_error *replay_put_changes(void *replay, batch *changes);

// Then the rows that result, in the order of their keys. `*out` is NULL at the end, and never an
// empty batch.
MUST_USE tarn_error *replay_next(replay *r, batch **out);
// Hands them all over.
MUST_USE tarn_error *replay_drain(replay *r, batch_handler handler, void *context);
// Writes them all to new files, which are added to `files`.
MUST_USE tarn_error *replay_write(replay *r, GPtrArray *files);
