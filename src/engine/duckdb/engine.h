// The DuckDB instances of one job: one that reads Parquet files, and those that run users' SQL.
//
// Thread-safe. Each starts on first use.
#pragma once

#include "base/job/job.h"

typedef struct engine engine;

engine *engine_new(job *j);  // `j` must outlive it.
void engine_free(engine *e); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(engine, engine_free)

// Without this, each query gets an instance that can open just its own files. With it, one instance
// serves them all, and can open any file below `folder` or, if it `may_spill`, the job's scratch
// folder. Only the vetting of the SQL then keeps a query to its tables, so this is for a project's
// own SQL and never for a remote caller's. Call it before the first query, once for each folder.
void engine_share_instance(engine *e, const char *folder, bool may_spill);
// For a remote caller's queries, one after another. One instance serves them, and can open only the
// folders of the files that they have been given so far. A query over another folder replaces it.
void engine_keep_instance_warm(engine *e);
// For such an engine: the zone of the queries that open from here on, by its name in the tz
// database. NULL for UTC.
void engine_set_time_zone(engine *e, const char *name);
