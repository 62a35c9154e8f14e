// An "outline": a dataset that is defined without columns, since a SQL step's query or a source's
// table gives them.
#pragma once

#include "project/project.h"

struct dataset_outline {
    const schema *notes;        // With no column: the descriptions and the checks.
    GPtrArray *key, *partition; // Of text nodes.
};

// The schema of `dataset` with `columns`, which keep any key that they have. Those of the
// outline's key become required. Faults are TARN_INVALID.
MUST_USE tarn_error *outline_fill(const dataset_def *dataset, const schema *columns, schema **out);

// A fault for each of the dataset's `column_descriptions` that names no column of `s`. It stops no
// run, so that a source or a query may lose a described column.
MUST_USE tarn_error *dataset_check_described(const dataset_def *dataset, const schema *s);

// The outline that is written for one of a source's datasets, in whatever case, or NULL.
const dataset_def *outline_find(const project *p, const char *dataset_id);

// For project_finish(): faults each outline that nothing gives columns to.
void outlines_check(project *p);
