// A "span" is a series of a dataset's versions that have the same columns. It turns their changes
// into the upserts of one merge into the history, in bounded memory.
//
// The changes are sorted by key and time, together with the history's open rows for those keys. So
// the history is read once, however many versions there are, and the dataset's base not at all.
#pragma once

#include "lake/history/changes.h"
#include "model/batch/sink.h"

typedef struct version_span version_span;

// `columns` are the history's, from history_columns() for `input`.
version_span *span_new(job *j, const schema *columns, const schema *input);
void span_free(version_span *s); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(version_span, span_free)

// Versions come in order, with times that rise strictly.
// Adds all rows of one, so an open row that it lacks ends. Only the first may come this way.
MUST_USE tarn_error *span_add_whole(version_span *s, const table *version, int64_t time_us);
// Adds the CHANGES_BY_KEY of one, for which span_takes() must be true.
MUST_USE tarn_error *span_add_changes(version_span *s, const changed_rows *c, int64_t time_us);
// False if these changes leave out other retired columns than those so far.
bool span_takes(const version_span *s, const changed_rows *c);

// Gives the new states, and the open rows of `history` that end. Call it once.
MUST_USE tarn_error *span_write(version_span *s, const table *history, batch_sink *sink);
