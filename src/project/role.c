#include "project/role.h"

#include <fnmatch.h>

#include "project/builder.h"

const char *const grant_names[] = {"view:dataset",     "view:run",
                                   "view:object",      "view:metrics",
                                   "run:sync",         "run:pipeline",
                                   "manage:connector", "run:plan",
                                   "manage:branch",    "backfill:sync",
                                   "reshape:dataset",  "rename:dataset",
                                   "erase:subject",    NULL};

static const char *const keys[] = {"grants", NULL};

static tarn_error *read_grant(const options *node, grant *out) {
    const char *first = strchr(node->text, ':');
    const char *second = first ? strchr(first + 1, ':') : NULL;
    g_autofree char *name =
        second ? g_strndup(node->text, second - node->text) : g_strdup(node->text);
    for (grant_kind kind = 0; grant_names[kind]; kind++) {
        if (!g_str_equal(name, grant_names[kind]))
            continue;
        *out = (grant){kind, second ? second + 1 : "*"};
        if (kind == GRANT_VIEW_METRICS && !g_str_equal(out->glob, "*"))
            return error_hint(options_fault(node, "view:metrics cannot be narrowed"),
                              "write it with nothing after it");
        if (!*out->glob)
            return error_hint(options_fault(node, "%s: is followed by no id", name),
                              "add an id or a glob, or leave the colon out to grant all");
        return NULL;
    }
    options named = *node;
    named.text = name;
    return options_unknown(&named, "grant", grant_names);
}

static void build(project *p, definition *d, tarn_error **faults) {
    role_def *role = (role_def *)d;
    if (g_ascii_strcasecmp(d->id, ADMIN_ROLE) == 0)
        error_add(faults, error_hint(options_fault(d->options, "the role admin is built in"),
                                     "give this one another name"));
    options_allow(d->options, keys, faults);
    options_need(d->options, "grants", faults);
    g_autoptr(GPtrArray) nodes = options_text_nodes(d->options, "grants", faults);
    grant *grants = arena_alloc(p->memory, nodes->len * sizeof *grants);
    role->grants = grants;
    for (guint i = 0; i < nodes->len; i++) {
        const options *node = nodes->pdata[i];
        if (node->unset_variable)
            continue;
        tarn_error *fault = read_grant(node, &grants[role->grant_count]);
        role->grant_count += !fault;
        error_add(faults, fault);
    }
}

const section role_section = {
    .heading = "roles",
    .size = sizeof(role_def),
    .keys = keys,
    .build = build,
};

bool role_allows(const project *p, const char *role, grant_kind kind, const char *id) {
    if (g_str_equal(role, ADMIN_ROLE))
        return true;
    const role_def *found = (const role_def *)project_get(p, DEFINITION_ROLE, role);
    for (size_t i = 0; found && i < found->grant_count; i++)
        if (found->grants[i].kind == kind && (!id || fnmatch(found->grants[i].glob, id, 0) == 0))
            return true;
    return false;
}
