// Where a history stands in the dataset that it is of. This is its checkpoint, so it commits with
// its rows. It also marks the stored dataset as a history, whatever the definitions say.
#pragma once

#include "lake/table/table.h"

// What a source hides, by the names of columns. Each list ends with NULL.
typedef struct {
    const char *const *hashed, *const *emptied;
} hidden_columns;

typedef struct {
    const char *input_identity; // NULL if the dataset is no history, or not stored.
    int64_t version;            // The last that it has recorded, or NO_VERSION.
    int64_t time_us;            // That it gave to that version.
    hidden_columns hidden;      // In all its rows.
    const char *const *ever_hashed;
} history_position;

producer history_writer(const char *history_id);
// The result's texts lie in `memory`.
MUST_USE tarn_error *history_position_read(const table *history, arena *memory,
                                           history_position *out);
json *history_position_to_json(const history_position *at);
// The last version of `input` that is recorded, or NO_VERSION.
int64_t history_position_in(const history_position *at, const table *input);

// Lowers `*version` to the oldest one of `input` that its history still needs.
MUST_USE tarn_error *history_oldest_needed(const table *input, int64_t *version);
// TARN_INVALID if `t` is a history, which nothing else may change.
MUST_USE tarn_error *history_refuse_change(const table *t);
