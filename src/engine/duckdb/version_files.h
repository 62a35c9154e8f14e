// All the files of one version of a dataset, as a query is given them: its base, and its tail.
//
// The tail holds the changes that were committed since the base was written, at most one for each
// key and version. A row of the version is found by applying them to the base in order of version.
// version_files_write_query() does that in SQL, and lake/tail/replay.h for batches.
#pragma once

#include "engine/duckdb/parquet_file.h"
#include "model/schema/schema.h"

// A tail has these two after the dataset's columns.
#define TAIL_VERSION_COLUMN "$version"
#define TAIL_OPERATION_COLUMN "$operation"

// The numbers are stored.
typedef enum {
    // Replaces the key's row, but keeps what that had in the retired columns.
    TAIL_UPSERT = 0,
    TAIL_DELETE = 1, // Has only the key.
    // Has the key and SYNCED_AT_COLUMN. Gives the key's row that time and sets its DELETED_COLUMN,
    // unless there is no such row or it is marked already.
    TAIL_MARK = 2,
} tail_operation;

// The dataset's columns and key, and the tail's own two.
schema *tail_schema_new(const schema *s);

// Counted by reference.
typedef struct {
    GArray *base; // Of parquet_file.
    GArray *tail; // Likewise, or NULL. The rest is set only with it.
    schema *tail_schema;
    int64_t base_version; // The tail's rows up to this version are in the base already.
    bool has_one_version, has_marks;
    char **retired; // The columns that a mirror's source has dropped.
} version_files;

version_files *version_files_new(void);
version_files *version_files_ref(const version_files *v);
void version_files_unref(version_files *v); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(version_files, version_files_unref)
// For a query whose time zone is not UTC, in which DuckDB would read a timestamp without a zone.
void version_files_ignore_time_zone(version_files *v);

// Appends a query for the version's rows, in the SQL types of `s`. `s` may have more columns than
// are stored, which are null. `v` may be NULL, for no rows.
void version_files_write_query(GString *sql, const schema *s, const version_files *v);
