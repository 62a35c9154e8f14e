// An export's definition: which datasets it sends, and where.
#pragma once

#include "project/project.h"

typedef struct {
    definition def;
    write_policy policy; // Only its limits.
    GPtrArray *subjects; // The ids and globs of `from`.
    GPtrArray *reads;    // Of dataset_def: those among them that are known without the lake.
    GPtrArray *finders;  // The sources and their histories that may store more of them.
    const connector_def *to;
    const options *write; // May be NULL.
} export_def;

bool export_selects(const export_def *e, const char *dataset_id);
// TARN_INVALID if two of these ids, which it selects, would fill one place, or one of them and a
// dataset of another export.
MUST_USE tarn_error *export_check_places(const project *p, const export_def *e,
                                         const GPtrArray *dataset_ids);
