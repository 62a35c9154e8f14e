// Who is calling, and in which project: the first argument of every operation.
//
// An operation resolves the names in its request, checks the caller's grants, acts, and returns a
// value or a reader. It never prints. What the caller may not see answers as if it did not exist.
// The command, the server and the C API only translate to and from operations.
//
// A context is for one thread at a time.
#pragma once

#include "project/role.h"
#include "schedule/host.h"

typedef struct ops_context ops_context;

// For the command and for programs, which can read the project's files anyway and so may do
// anything. Touches nothing yet. Takes a reference to `p`.
MUST_USE tarn_error *ops_open_local(const project *p, const workspace_settings *settings,
                                    ops_context **out);
// For one request to a server, with the host's definitions as they are now. Until ops_admit(), the
// caller has no grant. `h` must outlive the context.
ops_context *ops_open_remote(host *h);
MUST_USE tarn_error *ops_admit(ops_context *ops, const char *role);
void ops_close(ops_context *ops); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ops_context, ops_close)

// All are borrowed. The job has the operations' limits, cancellation and warnings, and is there
// only for a caller that has a role.
const project *ops_project(const ops_context *ops);
const char *ops_role(const ops_context *ops);   // NULL for a caller that was not admitted.
const char *ops_branch(const ops_context *ops); // NULL where it works on the lake itself.
job *ops_job(ops_context *ops);

// Whether the caller has the grant for `id`, or with NULL, for anything at all.
bool ops_may(const ops_context *ops, grant_kind kind, const char *id);
MUST_USE tarn_error *ops_need(const ops_context *ops, grant_kind kind, const char *id);

// DENIED_NOT_FOUND: "there is no <noun> <name>".
MUST_USE tarn_error *ops_not_found(const char *noun, const char *name);
// The same with a hint: the nearest of `known`, which ends with NULL, or else `otherwise`.
MUST_USE tarn_error *ops_not_found_among(const char *noun, const char *name,
                                         const char *const *known, const char *otherwise);
#ifdef __clang_analyzer__ // See base/error.h.
#define ops_not_found(...) NEVER_NULL(ops_not_found(__VA_ARGS__))
#endif
