// A dataset's version, who made it, and what its commit changed: plain values.
#pragma once

#include "base/json.h"

enum {
    NO_VERSION = -1
};

// One of the many commits of a run that goes on and on. The dataset remembers only the last.
typedef struct {
    const char *id;  // The same for all, and of this process alone.
    int64_t number;  // Rises from 1.
    int64_t made_us; // The instant that its version is to bear, or 0 for that of the commit.
} commit_of_series;

// Who writes. `kind` is "sync", "source", "step", "write", "restore", "checkpoint" or "maintain".
typedef struct {
    const char *kind;
    const char *id; // NULL where there is no definition: such a run is a writer of its own.
    const char *run_id;
    commit_of_series series; // Zeroed for a run that commits once.
} producer;

typedef struct {
    int64_t number;   // NO_VERSION if the dataset has none; then the rest is zero.
    const char *mode; // A write mode, or "restore".
    int64_t rows;     // Those of the plain table, and so an estimate while it has a tail.
    bool is_in_tail;  // It was committed to the tail, so its log entry shows an older version.
    int64_t created_us;
    producer producer;
    const json *inputs; // An object from dataset id to version or null. NULL if there are none.
} version_info;

// How far the plain Delta table is behind a version.
typedef struct {
    int64_t base_version;               // The one that it holds.
    int64_t changes, files, size_bytes; // Of the tail. All 0 if there is none.
    int64_t since_us;                   // When it fell behind, or 0.
} tail_info;

typedef struct {
    int64_t rows_read, inserted, updated, deleted, rejected;
    int64_t version; // The current one, or NO_VERSION.
    bool new_version;
    bool is_in_tail; // The stored rows were not read, so `updated` counts every upsert.
} txn_result;
