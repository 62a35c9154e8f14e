// The points of a telemetry property: a dataset of Tarn's own, outside the users' names, with the
// key (id, at) and a json `value`.
#pragma once

#include "project/transform/projection.h"
#include "run/core/load.h"

// Named after the object type and the property, so the points survive a change of the projection's
// id.
char *telemetry_dataset_id(const projection_def *d);
// Adds owned strings, also for the properties that are no longer defined.
MUST_USE tarn_error *telemetry_add_stored_ids(lake *l, GPtrArray *ids);

typedef struct telemetry_write telemetry_write;

// As txn_begin(). Both arguments must outlive the write.
MUST_USE tarn_error *telemetry_begin(const runner *r, const projection_def *d,
                                     telemetry_write **out);
// Merges the points of each kept version after `since` up to `newest`, oldest first, in one commit.
// Sets the counts of `result`, and counts the rows that are no point.
MUST_USE tarn_error *telemetry_commit(telemetry_write *w, const table *newest, int64_t since,
                                      txn_result *result, int64_t *skipped);
void telemetry_write_free(telemetry_write *w); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(telemetry_write, telemetry_write_free)
