// Connectors: each type is one table of functions. None of them reads the lake.
#pragma once

#include "base/job/job.h"
#include "base/options.h"
#include "connectors/common/connection.h"
#include "connectors/common/source.h"
#include "connectors/common/target.h"
#include "engine/duckdb/engine.h"
#include "model/batch/sink.h"
#include "model/checkpoint.h"
#include "model/cursor_range.h"

// What a connector may use while it is open. All is borrowed.
struct connector_context {
    job *job;
    engine *engine;
    const char *project_id;
    const char *project_folder;
    const char *const *aws_variables; // Those of `.env`, for s3_environment(). May be NULL.
    const char *tarn_bin;             // The running command.
    oauth_connection *connection;     // The account to read, where the connector uses OAuth.
};

// The rows of the dataset that a read's `for_each` names, at one version.
typedef struct parent_rows parent_rows;
struct parent_rows {
    const schema *schema;
    tarn_error *(*read)(parent_rows *self, batch_handler handler, void *context);
};

typedef struct {
    const char *sync_id, *run_id;
    const options *read;    // May be NULL.
    checkpoint *checkpoint; // Empty under `full`. What the read leaves in it is committed.
    bool full;
    cursor_range range;   // Of a backfill. Its checkpoint is empty, and is not committed.
    parent_rows *parents; // NULL without a `for_each`.
    repeat_rule *repeats; // The read may change it, if its rows come in no meaningful order.
} read_request;

typedef struct {
    const char *type;
    // These find the faults of a definition without touching anything. `config` includes `type`.
    // `sync` is where to report a missing `read`; `into` is NULL if its own definition is wrong.
    void (*check_config)(const options *config, tarn_error **faults);
    void (*check_read)(const options *sync, const options *read, const schema *into,
                       write_mode mode, tarn_error **faults);
    // For `tarn check`: warns of options that are valid but have no effect. May be NULL.
    void (*warn_of_read)(const options *read, const schema *into, write_mode mode, job *j);
    // Whether the read keeps a checkpoint of its own. NULL if it never does.
    bool (*implies_checkpoint)(const options *read, write_mode mode);
    // Whether such a read obeys a request's `range`. NULL if none does.
    bool (*reads_range)(const options *read, write_mode mode);
    bool takes_parents; // Its reads may have a `for_each`.
    tarn_error *(*open)(const connector_context *context, const options *config, void **out);
    // For `check --connect`, where `open` touches nothing and there is no source to discover. May
    // be NULL.
    tarn_error *(*reach)(void *self);
    // Succeeds only if the read was complete.
    tarn_error *(*read)(void *self, const read_request *request, batch_sink *sink);
    void (*close)(void *self);
    const source_ops *source; // NULL if the type cannot serve a source.
    const target_ops *target; // NULL if it cannot take an export.
} connector_ops;
