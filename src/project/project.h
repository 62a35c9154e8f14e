// A project: its settings and definitions, checked and linked to each other.
//
// Nothing changes once it is loaded, so threads may share it. All that it hands out is borrowed.
//
// A variable is needed only when its definition is used. Until definition_check_usable() has
// passed, what an unset variable would have filled in is missing, so a link such as `into` may be
// NULL.
#pragma once

#include "connectors/common/connector.h"
#include "engine/parse/globals.h"
#include "engine/sql/trino.h"
#include "project/files/files.h"

#define UPKEEP_ID "maintain" // The id and the kind of the runs that do the daily upkeep.
#define FLUSH_ID "flush"     // Likewise, of those that flush the tails which are due.

// Paths are absolute.
typedef struct {
    const char *id;
    const char *folder;
    const char *lake_location;
    const char *const *aws_variables; // NULL unless the lake or some files lie in a bucket.
    const char *state_location;       // A path, or a PostgreSQL URL, which no message may show.
    const char *scratch_root;
    // As written, or NULL for the one in `secret_key_path`. Its variable need not be set.
    const options *secret_key;
    const char *secret_key_path;
    size_t memory_bytes;
    int threads;                // 0 for the machine's cores.
    const char *const *folders; // The optional folders of sections that are read.
    bool keeps_sql_types;       // `sql_types: keep`.
    struct {
        int64_t versions_us, runs_us, grace_us;
    } retention;
    struct {
        int64_t versions_us, grace_us;
    } tail_retention; // For a dataset with a tail, where each flush may leave a copy of the table.
} project_settings;

// A kind refers only to kinds above it, and to itself. Triggers are linked last.
typedef enum {
    DEFINITION_CONNECTOR,
    DEFINITION_DATASET,
    DEFINITION_SYNC,
    DEFINITION_SOURCE,
    DEFINITION_HISTORY,
    DEFINITION_ENGINE,
    DEFINITION_STEP,
    DEFINITION_PIPELINE,
    DEFINITION_SCHEDULE,
    DEFINITION_ALERT,
    DEFINITION_WEBHOOK,
    DEFINITION_ROLE,
    DEFINITION_PROJECTION,
    DEFINITION_TEST,
    DEFINITION_SUBJECT,
    DEFINITION_EXPORT,
    DEFINITION_KINDS,
} definition_kind;

// The first member of each kind of definition, so a pointer to it may be cast to that kind.
typedef struct definition {
    definition_kind kind;
    const char *id;
    const char *file; // Relative to the project's folder. NULL if it came from no file.
    int line;
    const options *options; // All that was written.
    GPtrArray *uses;        // The definitions that it names.
    // Writers of what its datasets' checks read. They should run first, but need not.
    GPtrArray *after;
    const struct triggers
        *triggers; // NULL unless it can be scheduled: see project/schedule/schedule.h.
    // The prefix of the ids of the datasets that it discovers, such as "shop.". Or NULL.
    const char *discovers_under;
} definition;

typedef struct {
    definition def;
    const connector_ops *ops;
    const options *config;
    bool uses_oauth;
} connector_def;

// `tail` and `flush_after`.
typedef struct {
    bool is_on;
    int64_t flush_after_us;
} tail_rule;

typedef struct dataset_def {
    definition def;
    const schema *schema; // NULL if its columns come from a step's query or a source's table.
    // Without a `schema`: the rest of its definition, or NULL.
    const struct dataset_outline *outline;
    GPtrArray *writers; // The definitions of the syncs and steps that write to it.
    // Each of these three may be NULL, for none.
    GPtrArray *checks;      // Of check_def.
    GPtrArray *compared;    // The other datasets that its checks read.
    GPtrArray *compared_by; // Those whose checks read it.
    tail_rule tail;
    const struct dataset_def *history_of; // NULL unless it is a history.
} dataset_def;

// What syncs and steps have in common.
typedef struct {
    write_mode mode;
    bool quarantine;
    int retries;
    int64_t timeout_us; // 0 for none.
} write_policy;

typedef struct {
    definition def;
    write_policy policy;
    const connector_def *from;
    const options *read;        // May be NULL.
    checkpoint_type checkpoint; // As declared, or else as the connector implies.
    const dataset_def *into;
    const dataset_def *parent; // Of its `for_each`, or NULL.
} sync_def;

typedef struct {
    definition def;
    trino_server server;
} engine_def;

typedef struct {
    const char *name;
    const dataset_def *dataset;
    bool only_changes; // The rows added or changed since the step's last commit.
    bool has_old_rows; // With that: also the rows that have gone, as `changes: all` asks.
} step_input;

typedef struct {
    definition def;
    write_policy policy;
    const step_input *inputs; // In the order written.
    size_t input_count;
    const dataset_def *output;
    const options *deleted_when; // Of a merge, in the form of the read option. May be NULL.
    bool is_incremental; // A snapshot of which only the rows that may have changed are computed.
    // It has either `sql` or `run`.
    const char *sql;
    const char *sql_file;     // Where the SQL stands: the `sql_file`, or the definition's own file.
    int sql_line;             // The line of that file on which the SQL begins.
    const char *const *run;   // Ends with NULL.
    GPtrArray *pipelines;     // The definitions of those that run it.
    const engine_def *engine; // Where its SQL runs. NULL for DuckDB.
} step_def;

typedef struct {
    definition def;
    const step_def *const *steps; // In the order in which they run.
    size_t step_count;
    bool continues; // `on_failure: continue`.
} pipeline_def;

typedef struct project project;

project *project_ref(const project *p); // Another reference, for project_free().
void project_free(project *p);          // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(project, project_free)

project_files *project_files_of(const project *p);
sql_globals *project_sql_globals(const project *p); // Its `vars` and `macros`.
const project_settings *project_settings_of(const project *p);
const GPtrArray *project_definitions(const project *p, definition_kind kind); // As written.

const char **project_dataset_ids(const project *p); // Ends with NULL. The caller frees the array.

// NULL if there is none. For what it returns, cast to the kind's own type.
const definition *project_get(const project *p, definition_kind kind, const char *id);
// These fail with TARN_INVALID, and suggest the nearest id.
MUST_USE tarn_error *project_find(const project *p, definition_kind kind, const char *id,
                                  const definition **out);
MUST_USE tarn_error *project_find_dataset(const project *p, const char *id,
                                          const dataset_def **out);
MUST_USE tarn_error *project_find_sync(const project *p, const char *id, const sync_def **out);
// A sync, a source, a pipeline, a projection, a history or an export, or else a step.
MUST_USE tarn_error *project_find_runnable(const project *p, const char *id,
                                           const definition **out);

const char *definition_kind_name(definition_kind kind); // Such as "sync".
// TARN_INVALID, naming each variable and its place, if `d` or what it uses has one that is not set.
MUST_USE tarn_error *definition_check_usable(const definition *d);
// Why `id` is not fit to be one, or NULL.
MUST_USE tarn_error *id_check(const char *id);
