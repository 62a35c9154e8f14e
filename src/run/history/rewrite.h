// Copies all rows of a history into new types or a new key, and hides what a source asks for.
//
// No other value is lost: a column whose values do not all survive their new type is also kept as
// it was. See model/schema/history_columns.h.
#pragma once

#include "model/batch/sink.h"
#include "project/project.h"
#include "run/history/hiding.h"

// All is borrowed.
typedef struct {
    const project_settings *settings;
    const history_position *at;
    const schema *input; // The columns of the version that is to be recorded next.
    hidden_columns hidden;
} rewrite_request;

typedef struct history_rewrite history_rewrite;

// Whether a history of the columns `stored` needs one. `wanted` is from history_columns().
bool history_rewrite_is_needed(const rewrite_request *request, const schema *stored,
                               const schema *wanted);
// Both arguments must outlive it.
MUST_USE tarn_error *history_rewrite_open(const rewrite_request *request, const table *history,
                                          history_rewrite **out);
void history_rewrite_free(history_rewrite *w); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(history_rewrite, history_rewrite_free)

const schema *history_rewrite_columns(const history_rewrite *w);
MUST_USE tarn_error *history_rewrite_rows(history_rewrite *w, batch_sink *sink);
