// A merge step's `deleted_when`: a sink in front of the real one that turns marked rows into
// deletes.
//
// It takes the dataset's columns and the marking one. Only the key is required of a marked row.
#pragma once

#include "base/job/job.h"
#include "base/options.h"
#include "model/batch/sink.h"

typedef struct marked_deletes marked_deletes;

// Puts itself in the place of `*sink`, which must outlive it; with a NULL `rule` it does nothing.
// `result` has the columns of a query, and is NULL for a program's rows.
MUST_USE tarn_error *marked_deletes_open(job *j, const options *rule, const schema *result,
                                         batch_sink **sink, marked_deletes **out);
// Before the read: has all deletes apply before all upserts, so that an upsert beats a delete of
// its key. The read's outcome must then go through marked_deletes_finish(), which accepts a NULL
// `m`.
void marked_deletes_put_first(marked_deletes *m);
MUST_USE tarn_error *marked_deletes_finish(marked_deletes *m, tarn_error *read_error);
void marked_deletes_free(marked_deletes *m); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(marked_deletes, marked_deletes_free)
