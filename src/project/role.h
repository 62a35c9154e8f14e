// A role: what the holders of a token may do through the HTTP API.
#pragma once

#include "project/project.h"

#define ADMIN_ROLE "admin" // Built in, with every grant.

typedef enum {
    GRANT_VIEW_DATASET,
    GRANT_VIEW_RUN,
    GRANT_VIEW_OBJECT,
    GRANT_VIEW_METRICS,
    GRANT_RUN_SYNC,
    GRANT_RUN_PIPELINE,
    GRANT_MANAGE_CONNECTOR,
    GRANT_RUN_PLAN,
    GRANT_MANAGE_BRANCH,
    GRANT_BACKFILL_SYNC,
    GRANT_RESHAPE_DATASET,
    GRANT_RENAME_DATASET,
    GRANT_ERASE_SUBJECT,
} grant_kind;
extern const char *const grant_names[]; // By kind, then NULL.

typedef struct {
    grant_kind kind;
    const char *glob;
} grant;

typedef struct {
    definition def;
    const grant *grants;
    size_t grant_count;
} role_def;

// Whether the role of that name has the grant for `id`, or with NULL, for anything at all. A role
// that is not defined has none.
bool role_allows(const project *p, const char *role, grant_kind kind, const char *id);
