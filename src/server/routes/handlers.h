// The routes' handlers, by the file that has them. See server/http/request.h.
#pragma once

#include "server/http/request.h"

// datasets.c
tarn_error *serve_datasets(request *r);
tarn_error *serve_dataset(request *r);
tarn_error *serve_versions(request *r);
tarn_error *serve_rows(request *r);
tarn_error *serve_diff(request *r);

// branches.c
tarn_error *serve_plan(request *r);
tarn_error *serve_branches(request *r);
tarn_error *drop_branch(request *r);

// reshape.c
tarn_error *reshape_stored(request *r);
tarn_error *rename_stored(request *r);

// objects.c
tarn_error *serve_object_types(request *r);
tarn_error *serve_objects(request *r);
tarn_error *serve_object(request *r);
tarn_error *serve_points(request *r);

// query.c
tarn_error *serve_query_csv(request *r);
tarn_error *serve_query(request *r);

// definitions.c
tarn_error *serve_definitions(request *r);
tarn_error *serve_lineage(request *r);
tarn_error *start_run(request *r);
tarn_error *start_backfill(request *r);
tarn_error *serve_definition(request *r);
tarn_error *serve_checkpoint(request *r);
tarn_error *pause_schedules(request *r);
tarn_error *resume_schedules(request *r);

// sources.c
tarn_error *serve_tables(request *r);
tarn_error *serve_schema_changes(request *r);
tarn_error *accept_schema_change(request *r);

// accounts.c
tarn_error *serve_connections(request *r);
tarn_error *start_connection(request *r);
tarn_error *end_connection(request *r);
tarn_error *take_consent(request *r);

// runs.c
tarn_error *serve_runs(request *r);
tarn_error *serve_run(request *r);
tarn_error *serve_logs(request *r);
tarn_error *serve_rejects(request *r);
tarn_error *cancel_run(request *r);
MUST_USE tarn_error *reply_run(request *r, const char *run_id);

// webhooks.c
tarn_error *take_delivery(request *r);
tarn_error *serve_deliveries(request *r);

// One in each of caller.c, erasures.c, metrics.c and openapi.c.
tarn_error *erase_person(request *r);
tarn_error *serve_caller(request *r);
tarn_error *serve_metrics(request *r);
tarn_error *serve_openapi(request *r);
