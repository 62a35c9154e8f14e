#include "ops/internal.h"

#include "base/text.h"
#include "run/kinds.h"

tarn_error *ops_open_local(const project *p, const workspace_settings *settings,
                           ops_context **out) {
    g_autoptr(ops_context) ops = g_new(ops_context, 1);
    *ops = (ops_context){.project = project_ref(p), .role = g_strdup(ADMIN_ROLE)};
    TRY(workspace_open(p, settings, &ops->workspace));
    ops->state = workspace_state(ops->workspace);
    *out = g_steal_pointer(&ops);
    return NULL;
}

ops_context *ops_open_remote(host *h) {
    ops_context *ops = g_new(ops_context, 1);
    *ops = (ops_context){.project = host_project(h), .state = host_state(h), .host = h};
    return ops;
}

tarn_error *ops_admit(ops_context *ops, const char *role) {
    const host_settings *hosted = host_settings_of(ops->host);
    workspace_settings settings = {.cancelled = hosted->stopping, .tarn_bin = hosted->tarn_bin};
    TRY(workspace_open(ops->project, &settings, &ops->workspace));
    ops->role = g_strdup(role);
    return NULL;
}

void ops_close(ops_context *ops) {
    if (!ops)
        return;
    workspace_close(ops->workspace);
    project_free(ops->project);
    g_free(ops->role);
    g_free(ops);
}

const project *ops_project(const ops_context *ops) {
    return ops->project;
}

const char *ops_role(const ops_context *ops) {
    return ops->role;
}

const char *ops_branch(const ops_context *ops) {
    return workspace_observers(ops->workspace)->branch;
}

job *ops_job(ops_context *ops) {
    return ops_lake(ops)->job;
}

bool ops_may(const ops_context *ops, grant_kind kind, const char *id) {
    return ops->role && role_allows(ops->project, ops->role, kind, id);
}

tarn_error *ops_need(const ops_context *ops, grant_kind kind, const char *id) {
    if (ops_may(ops, kind, id))
        return NULL;
    return error_deny(error_new(TARN_INVALID, "the role %s lacks the grant %s%s%s", ops->role,
                                grant_names[kind], id ? ":" : "", id ? id : ""),
                      DENIED_FORBIDDEN);
}

tarn_error *ops_need_admin(const ops_context *ops, const char *action) {
    if (g_strcmp0(ops->role, ADMIN_ROLE) == 0)
        return NULL;
    return error_deny(error_new(TARN_INVALID, "only " ADMIN_ROLE " may %s", action),
                      DENIED_FORBIDDEN);
}

static const grant_kind *grant_to_run(const char *kind) {
    const run_kind *found = run_kind_find(kind);
    return found ? found->grant : NULL;
}

bool ops_may_run(const ops_context *ops, const char *kind, const char *id) {
    return grant_to_run(kind) && ops_may(ops, *grant_to_run(kind), id);
}

bool ops_sees_runs(const ops_context *ops, const char *kind, const char *id) {
    return ops_may(ops, GRANT_VIEW_RUN, id) || ops_may_run(ops, kind, id) ||
           (g_str_equal(kind, "sync") && ops_may(ops, GRANT_BACKFILL_SYNC, id));
}

tarn_error *ops_need_run(const ops_context *ops, const char *kind, const char *id,
                         const char *action) {
    const grant_kind *needed = grant_to_run(kind);
    return needed ? ops_need(ops, *needed, id) : ops_need_admin(ops, action);
}

tarn_error *(ops_not_found)(const char *noun, const char *name) {
    g_autofree char *shown = text_excerpt(name, strlen(name));
    return error_deny(error_new(TARN_INVALID, "there is no %s %s", noun, shown), DENIED_NOT_FOUND);
}

tarn_error *ops_not_found_among(const char *noun, const char *name, const char *const *known,
                                const char *otherwise) {
    tarn_error *e = ops_not_found(noun, name);
    const char *nearest = text_nearest(name, known);
    return nearest ? error_hint(e, "did you mean %s?", nearest) : error_hint(e, "%s", otherwise);
}

tarn_error *ops_deny_invalid(tarn_error *error, error_denial denial) {
    return error && error->kind == TARN_INVALID ? error_deny(error, denial) : error;
}
