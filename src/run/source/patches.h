// A sink in front of a mirror's that makes whole rows of a log's patches: see PATCH_COLUMN.
//
// A cell that a change left out comes from an earlier change of the same read, else from the stored
// row, else the row is fetched from the source by its key. Memory is bounded.
#pragma once

#include "connectors/common/source.h"
#include "lake/table/table.h"

// All is borrowed.
typedef struct {
    job *job;
    const table_plan *plan;
    batch_sink *next;    // Has the plan's schema.
    const table *stored; // What the changes apply to. May be NULL.
    // The columns that are not stored as they are read. The list ends with NULL, and may be NULL.
    const char *const *disguised;
    const source_ops *ops;
    void *connector;
    bool *has_fetched; // Is set if a row comes from the source, and so may be newer than the log.
} patches_options;

typedef struct patches patches;

patches *patches_new(const patches_options *settings);
batch_sink *patches_sink(patches *p); // Borrowed. It has one lane.
void patches_free(patches *p);        // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(patches, patches_free)
