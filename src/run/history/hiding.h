// What a source's `hash` and `exclude` ask of the states that a history holds already.
#pragma once

#include "project/ingest/source.h"
#include "run/consumers/history_position.h"

// What is hidden in a version of one of the source's tables, and what its overrides hide of the
// columns that this version lacks. Nothing if `source` is NULL. The lists lie in `memory`.
MUST_USE tarn_error *hiding_of_version(const source_def *source, const table *version,
                                       arena *memory, hidden_columns *out);
bool hiding_equal(hidden_columns a, hidden_columns b);

typedef enum {
    HIDE_NOTHING,
    HIDE_BY_HASH,
    HIDE_BY_HASH_AGAIN, // Some values may be hashes already.
    HIDE_BY_NULL,
} hiding;

// What must be done to a column of a history that stands at `at`, to hide what is `wanted`.
hiding hiding_of_column(const history_position *at, hidden_columns wanted, const char *name);
// Notes in `at` that this has been done for all columns.
void hiding_note(history_position *at, hidden_columns wanted, arena *memory);
// Replaces the text by its hash, as the source's mirror has it, if `how` asks for that.
void hiding_hash(hiding how, const char *secret_key, GString *text);
