// Opens the table that a dataset's definition stands for.
#pragma once

#include "lake/records/cut_pins.h"
#include "project/project.h"
#include "query/query.h"

// As table_open_at_cut(). Users may spell the id of a source's table in another case than the lake.
MUST_USE tarn_error *dataset_open(lake *l, cut_pins *cuts, const dataset_def *dataset, table **out);
MUST_USE tarn_error *dataset_open_in_any_case(lake *l, cut_pins *cuts, const char *dataset_id,
                                              table **out);

// A dataset's stored version, as its checks see it. Owns its members.
typedef struct {
    table *table;
    schema *columns;      // With those that are declared but not stored. NULL if none are known.
    version_files *files; // NULL until they are fetched, and without a version.
} stored_version;

// Fills the zeroed `out`.
MUST_USE tarn_error *stored_version_open(lake *l, cut_pins *cuts, const dataset_def *dataset,
                                         stored_version *out);
MUST_USE tarn_error *stored_version_fetch(stored_version *v);
// Fetches its files, and makes it the scope's `staged`. It must have columns.
MUST_USE tarn_error *stored_version_stage(stored_version *v, query_scope *scope);
void stored_version_clear(stored_version *v);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(stored_version, stored_version_clear)
