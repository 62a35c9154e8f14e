// What an engine holds, for engine/ alone.
#pragma once

#include "engine/duckdb/duck.h"
#include "engine/duckdb/engine.h"

struct engine {
    job *job;
    // Both may be NULL: see sql_globals_attach().
    struct sql_globals *globals;
    instance *(*take_spare)(struct sql_globals *globals);
    GPtrArray *shared_folders; // NULL without engine_share_instance().
    bool may_spill;
    bool is_kept_warm;
    char *time_zone; // Of users' queries. NULL for UTC.

    GMutex lock; // Guards all below.
    instance *streaming;
    // For users' SQL: see lease.h.
    instance *shared;
    bool is_catalog_taken;
    int instances_given;
    GThread *opener; // Opens the next instance that is not shared. It returns that, or NULL.
};

// For statements that stream, and so bound their own memory. They can read a batch_table.
MUST_USE tarn_error *engine_connect(engine *e, connection **out);
job *engine_job(const engine *e);
