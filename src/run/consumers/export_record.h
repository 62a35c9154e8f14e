// Notes in the lake which datasets an export has sent, and at which versions.
//
// A database has the true position, and this may be behind it. It serves upkeep and erasures.
#pragma once

#include "lake/records/record_log.h"
#include "lake/table/table.h"
#include "project/transform/export.h"

#define EXPORTS_FOLDER ".tarn/exports"

MUST_USE tarn_error *export_record_open(lake *l, const char *export_id, record_log **out);
// The object that it has for that dataset, also under an id from before a rename. Or NULL.
json *export_record_find(const record_log *log, const table *t);
json *export_record_add(record_log *log, const table *t); // The same, made if it is missing.
// The version that such an object names, if that is one of `t`'s. Else NO_VERSION.
int64_t export_record_version(const json *entry, const table *t);
void export_record_set_version(json *entry, const table *sent);

// Adds the version of `head` at which each export stands.
MUST_USE tarn_error *exports_find_positions(const project *p, const table *head, GArray *versions);
