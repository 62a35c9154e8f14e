// The definitions that have runs: how each is written and how it is doing; pausing one; a sync's
// checkpoint; and checking them all.
#pragma once

#include "ops/context.h"
#include "schedule/health.h"

// The ids, borrowed from the project, of those of that kind whose runs the caller may see.
GPtrArray *ops_list_definitions(const ops_context *ops, definition_kind kind);
// Fails unless it is one of those.
MUST_USE tarn_error *ops_find_definition(const ops_context *ops, definition_kind kind,
                                         const char *id, const definition **out);
// A sync, source, pipeline or projection, whichever has the id.
MUST_USE tarn_error *ops_find_schedulable(const ops_context *ops, const char *id,
                                          const definition **out);

// An array of definition_health, for all that can be scheduled, for the webhooks, and for the
// outdated steps that are in no pipeline.
MUST_USE tarn_error *ops_list_health(ops_context *ops, GPtrArray **out);

// These take what one of the functions above has found.
MUST_USE tarn_error *ops_read_health(ops_context *ops, const definition *d, json **out);
// Its health, its place, what is written there, and its schedules.
MUST_USE tarn_error *ops_describe_definition(ops_context *ops, const definition *d, json **out);
MUST_USE tarn_error *ops_pause(ops_context *ops, const definition *d);
// `*queued` says that a tick or an event came during the pause, for which one run now waits.
MUST_USE tarn_error *ops_resume(ops_context *ops, const definition *d, bool *queued);

// A sync's saved position: the value as it was set, or a JSON null if there is none.
MUST_USE tarn_error *ops_show_checkpoint(ops_context *ops, const char *sync_id, json **out);
// Takes what ops_show_checkpoint() gives. NULL resets it.
MUST_USE tarn_error *ops_set_checkpoint(ops_context *ops, const char *sync_id,
                                        const json *position);

// See workspace_check().
MUST_USE tarn_error *ops_check(ops_context *ops, bool connects, json *incremental);
