// Tells a follower when DDL has happened, which the log does not. A look costs the server a scan of
// its catalog, so a large catalog is looked at less often than once in a pass.
#pragma once

#include "connectors/postgres/capture/publication.h"

typedef struct {
    const pg_publication *publication;
    char *publication_stamp;
    bool is_owed;   // A transaction has ended since the last look.
    int64_t due_us; // By the monotonic clock.
} ddl_watch;

// Call it before the first fingerprints are taken. The server has its `catalog_stamp` by then.
MUST_USE tarn_error *ddl_watch_start(ddl_watch *w, const pg_publication *p);
void ddl_watch_clear(ddl_watch *w);
// After each pass. `is_quiet` is as in log_progress. If `is_urgent`, it looks whatever that costs.
MUST_USE tarn_error *ddl_watch_look(ddl_watch *w, bool is_quiet, bool is_urgent, bool *has_changed);
