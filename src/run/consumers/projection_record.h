// Records in the lake which version of its dataset a projection last checked. Readers of objects
// see that version.
#pragma once

#include "lake/records/record_log.h"
#include "lake/table/table.h"
#include "project/transform/projection.h"

#define TELEMETRY_FOLDER ".tarn/telemetry"

MUST_USE tarn_error *projection_record_open(lake *l, const projection_def *d, record_log **out);

// The version of the dataset that `d` last checked. NO_VERSION if there is none, or if the dataset
// was dropped or the definition changed since. `head` is the dataset's current version.
int64_t projection_checked_version(const record_log *log, const projection_def *d,
                                   const table *head);
// Opens that version. `*out` is NULL if there is none.
MUST_USE tarn_error *projection_open_checked(lake *l, const projection_def *d, table **out);
// Whether a run of `d` would have anything to do.
MUST_USE tarn_error *projection_is_behind(lake *l, const projection_def *d, bool *out);

// Keeps upkeep from removing any version that is opened after this, while it is being checked.
MUST_USE tarn_error *projection_record_pin(record_log *log, const table *head);
MUST_USE tarn_error *projection_record_save(record_log *log, const projection_def *d,
                                            const table *checked);
// Lowers `*version` to the oldest of that dataset which a projection of `p` needs.
MUST_USE tarn_error *projections_oldest_needed(const project *p, lake *l, const table *head,
                                               int64_t *version);
