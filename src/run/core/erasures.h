// The lake's list of erasures, which lies outside every version, and by which writers leave people
// out. docs/internals/storage.md describes it.
#pragma once

#include "lake/records/record_log.h"
#include "lake/stage/erased.h"
#include "lake/table/table.h"
#include "project/ingest/subject.h"

#define ERASURES_FOLDER ".tarn/erasures"

// Has the lake's writers go by it. It is read only for a dataset that a subject covers.
void erasures_attach(const project *p, lake *l);

// The columns by which a subject's rows are told in the dataset, as an array: by the definitions,
// or else as at its last erasure. NULL if neither names any.
json *erasures_columns(const project *p, const char *subject_id, const table *t);

// The project's secret key. Fails if the lake's erasures were made with another.
MUST_USE tarn_error *erasures_load_key(const project *p, lake *l, char **out);
// Adds an erasure that has begun. `*count` is its number, from 1.
MUST_USE tarn_error *erasures_add(lake *l, const char *secret_key, const char *subject_id,
                                  char *const *spellings, const char *run_id, int64_t *count);
MUST_USE tarn_error *erasures_finish(lake *l, int64_t number);
