// Removes the files that no kept version needs.
#pragma once

#include "lake/upkeep/upkeep.h"
#include "lake/write/prepared.h"

// Adds to the report's expired versions and removed files.
MUST_USE tarn_error *clean_up(const upkeep_request *request, upkeep_report *report);

static inline commit_request upkeep_commit_request(const upkeep_request *r, void *context) {
    return (commit_request){.lake = r->lake,
                            .dataset_id = r->dataset_id,
                            .lock = r->lock,
                            .dry_run = r->dry_run,
                            .context = context};
}
