// A lake as one job uses it. It owns the store that holds the datasets, and the engine that reads
// their Parquet files.
#pragma once

#include "base/json.h"
#include "engine/duckdb/engine.h"
#include "store/store.h"

struct table;
struct erased;

typedef struct lake {
    job *job; // Borrowed.
    store *store;
    engine *engine;
    int64_t file_rows;    // The most rows in a data file. Tests lower it.
    int64_t retention_us; // How long old versions are kept, which commits tell other engines.
    bool keeps_sql_types; // Models record their columns' SQL types, and queries see those.
    // Of a branch: the lake that it is laid over, which it owns and which takes no write. A dataset
    // that `store` lacks is read from there. Both have one engine. Else NULL.
    struct lake *under;
    // Of a plan's branch: an object from the ids of datasets under it to the versions, or nulls, at
    // which they open. Borrowed. May be NULL.
    const struct json *pins;
    // Gives the people whom a write to that dataset must leave out, or NULL for none: see
    // lake/stage/erased.h. The function may be NULL.
    struct {
        tarn_error *(*find)(const void *context, const struct table *t, struct erased **out);
        const void *context;
        json *known; // For the function to keep what it has read. Freed with the lake.
    } erasures;
} lake;

// Reads and creates nothing yet. `j` must outlive the lake. `saved` is as for store_open().
MUST_USE tarn_error *lake_open(job *j, const char *location, const char *const *saved, lake **out);
void lake_close(lake *l); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(lake, lake_close)

// Takes `under`, and gives the branch whose own tables lie in the local `folder`.
lake *lake_branch_new(lake *under, const char *folder);
// The lake itself, or that under a branch. It has all that is no dataset, such as blobs.
static inline lake *lake_base(lake *l) {
    return l->under ?: l;
}

// Lets one DuckDB serve all of its SQL, as engine_share_instance(). SQL that is only bound need not
// spill, and then leaves no trace on disk.
void lake_share_engine(lake *l, bool may_spill);

// The ids that may be those of stored datasets, sorted. It takes one request, and opens none. A
// first commit that was cut short, or a drop, can leave a folder that is no dataset.
MUST_USE tarn_error *lake_list_folders(lake *l, GPtrArray **out);
// Whether the dataset is stored, be it damaged. It reads the head of its log.
MUST_USE tarn_error *lake_has(lake *l, const char *dataset_id, bool *out);
// The ids of those that are.
MUST_USE tarn_error *lake_list(lake *l, GPtrArray **out);
// Whether `l` is a branch that has not written the dataset.
MUST_USE tarn_error *lake_inherits(lake *l, const char *dataset_id, bool *out);
char *lake_location(const lake *l, const char *dataset_id); // What other engines open.
MUST_USE tarn_error *lake_drop(lake *l, const char *dataset_id);
// Whether a drop has begun and not ended. The dataset then reads as not stored, and takes no write.
MUST_USE tarn_error *lake_is_dropping(lake *l, const char *dataset_id, bool *out);
