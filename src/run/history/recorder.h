// Writes to one dataset's history, from the position that it had when it was opened.
//
// Each commit carries the position that its rows reach. It fails with TARN_TRANSIENT if another run
// has moved that meanwhile. A dry run tries only the first.
#pragma once

#include "project/ingest/source.h"
#include "run/consumers/history_position.h"
#include "run/core/load.h"
#include "run/history/span.h"

typedef struct recorder recorder;

// `source` mirrors `input`, or is NULL. Commits are added to the result in `record`. All arguments
// must outlive the recorder.
MUST_USE tarn_error *recorder_open(const runner *r, const source_def *source, const table *input,
                                   run_record *record, recorder **out);
void recorder_free(recorder *rec); // Discards what is not committed. Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recorder, recorder_free)

// With all that was added, committed or not.
const history_position *recorder_position(const recorder *rec);
// Adds the next version, with the arguments of a changes_visitor. If `before` is NULL, or is not
// where the history stands, all rows are compared with the open ones.
MUST_USE tarn_error *recorder_add(recorder *rec, const table *before, const table *version,
                                  const changed_rows *c);
// Commits what was added, and hides what `newest` asks for.
MUST_USE tarn_error *recorder_finish(recorder *rec, const table *newest);
