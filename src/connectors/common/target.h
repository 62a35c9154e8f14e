// What a connector fills in to take a dataset's rows, for an export.
#pragma once

#include "base/options.h"
#include "model/batch/batch.h"
#include "model/result/version.h"

typedef struct connector_context connector_context;

// Names one version for good. A lake that is put back from a backup uses numbers again.
typedef struct {
    const char *table_id; // The dataset's Delta id.
    int64_t version, created_us;
} export_position;

typedef enum {
    EXPORT_ALL,
    // These two need open_changes(). A row that has changed is added, and may also be removed.
    EXPORT_ADDED,
    EXPORT_REMOVED, // With a key, only that is sure to be set.
} export_part;

// One dataset at the version that is to be sent.
typedef struct export_feed export_feed;
struct export_feed {
    const char *dataset_id;
    const schema *schema;
    export_position position;
    // Lends the columns of that version. `*then` stays NULL if it is gone, or had columns or a key
    // that this one has not.
    tarn_error *(*open_changes)(export_feed *self, export_position since, const schema **then);
    // `wanted` are some of its columns, or NULL for all.
    tarn_error *(*read)(export_feed *self, export_part part, const schema *wanted,
                        batch_handler handler, void *context);
};

typedef struct {
    export_feed *feed;
    bool full, dry_run;
    // An object that the lake keeps for a target which cannot hold its own position. It may be
    // older than the target, and a send may change it.
    json *note;
} export_request;

typedef struct {
    // `export` is where to report a missing `write`, which may be NULL.
    void (*check_write)(const options *export, const options *write, tarn_error **faults);
    // The table or file that a dataset fills, as messages name it. It may show no secret.
    char *(*name_place)(const options *write, const char *dataset_id);
    // Connects, but changes nothing.
    tarn_error *(*open)(const connector_context *context, const options *config,
                        const options *write, void **out);
    // Makes that place equal to the feed, atomically. It fills in the counts of `result`, and sets
    // `new_version` if it has changed a row. After a failure the target can only be closed.
    tarn_error *(*send)(void *self, const export_request *request, txn_result *result);
    void (*close)(void *self);
} target_ops;
