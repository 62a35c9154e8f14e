// What the server tells a process that answers queries, and how that process reads it. For ops/.
#pragma once

#include "base/job/process.h"
#include "engine/parse/globals.h"
#include "ops/context.h"
#include "query/query.h"

// In the server.

json *query_order_new(ops_context *ops); // With the lake, the limits, the variables and the macros.
// Adds the datasets that the caller may see, unless they are as they were when it last set
// `*stamp`. That begins as NULL, and holds for one project and role.
MUST_USE tarn_error *query_order_add_datasets(ops_context *ops, json *order, char **stamp);
// `how` has the job, and says how the input is written.
MUST_USE tarn_error *query_child_start(ops_context *ops, const process_settings *how,
                                       process **out);
MUST_USE tarn_error *query_ran_late(int64_t limit_us, const char *hint);
// Takes the first line off `answer`, and returns the faults that it lists.
MUST_USE tarn_error *query_faults_read(GString *answer);

// In the child.

typedef struct {
    job *job;
    sql_globals *globals;
    lake *lake;
    char *project_id;
    json *datasets;
    GHashTable *schemas; // By id, of those that are declared.
    const char **declared_ids;
} ordered_lake;

// Fills the zeroed `out`, which is to be cleared also after a failure.
MUST_USE tarn_error *ordered_lake_open(const json *order, ordered_lake *out);
void ordered_lake_clear(ordered_lake *l);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ordered_lake, ordered_lake_clear)
// If the order has datasets, they replace those that it had.
MUST_USE tarn_error *ordered_lake_take_datasets(ordered_lake *l, const json *order);
query_scope ordered_lake_scope(ordered_lake *l);

// Makes `answer` a line that lists the chain.
void query_faults_write(error_denial denial, const tarn_error *error, GString *answer);
