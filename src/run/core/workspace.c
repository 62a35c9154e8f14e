#include "run/core/workspace.h"

#include "base/text.h"
#include "project/branch.h"
#include "run/core/erasures.h"
#include "run/core/load.h"
#include "state/database/commit_lock.h"
#include "state/runs/reads.h"

struct workspace {
    const project *project;
    workspace_settings settings;
    job *job;
    lake *lake;
    state_db *state;
    commit_lock *lock;
    consumers consumers;
    cut_pins *cuts;
    const char **declared_ids;
    GHashTable *rehearsed;   // Id in lower case to schema, or to NULL.
    GHashTable *uncommitted; // A set of ids in lower case.
    char *branch_folder;     // NULL without a branch.
};

static bool find_commit(void *context, run_record *r) {
    bool committed = false;
    error_free(load_find_commit(((workspace *)context)->lake, r, &committed));
    return committed;
}

tarn_error *workspace_open(const project *p, const workspace_settings *settings, workspace **out) {
    g_autoptr(workspace) w = g_new0(workspace, 1);
    w->project = p;
    if (settings)
        w->settings = *settings;
    w->job = workspace_new_job(w);
    w->branch_folder = w->settings.branch ? branch_folder(p, w->settings.branch) : NULL;
    g_autofree char *own_state =
        w->branch_folder ? g_build_filename(w->branch_folder, ".tarn", "state.db", NULL) : NULL;
    w->state = state_new(own_state ?: project_settings_of(p)->state_location);
    state_set_commit_finder(w->state, find_commit, w);
    w->lock = state_commit_lock_new(w->state, w->job);
    w->consumers = (consumers){p, w->state};
    w->cuts = cut_pins_new();
    w->declared_ids = project_dataset_ids(p);
    w->rehearsed =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)schema_unref);
    w->uncommitted = text_set_new();
    TRY(workspace_open_lake(w, w->job, &w->lake));
    *out = g_steal_pointer(&w);
    return NULL;
}

void workspace_close(workspace *w) {
    if (!w)
        return;
    cut_pins_free(w->cuts);
    g_free(w->declared_ids);
    g_hash_table_unref(w->rehearsed);
    g_hash_table_unref(w->uncommitted);
    g_free(w->branch_folder);
    state_commit_lock_free(w->lock);
    state_free(w->state);
    lake_close(w->lake);
    job_free(w->job);
    g_free(w);
}

const project *workspace_project(const workspace *w) {
    return w->project;
}

const workspace_settings *workspace_observers(const workspace *w) {
    return &w->settings;
}

lake *workspace_lake(workspace *w) {
    return w->lake;
}

state_db *workspace_state(workspace *w) {
    return w->state;
}

cut_pins *workspace_last_cuts(workspace *w) {
    cut_pins_release(w->cuts);
    return w->cuts;
}

const consumers *workspace_consumers(workspace *w) {
    return &w->consumers;
}

const commit_lock *workspace_commit_lock(workspace *w) {
    return w->lock;
}

job *workspace_new_job(const workspace *w) {
    const project_settings *settings = project_settings_of(w->project);
    return job_new(
        &(job_settings){.memory_bytes = settings->memory_bytes,
                        .threads = settings->threads,
                        .scratch_root = w->settings.only_reads ? NULL : settings->scratch_root,
                        .cancelled = w->settings.cancelled});
}

tarn_error *workspace_open_lake(const workspace *w, job *j, lake **out) {
    const project_settings *settings = project_settings_of(w->project);
    TRY(lake_open(j, settings->lake_location, settings->aws_variables, out));
    sql_globals_attach(project_sql_globals(w->project), (*out)->engine);
    (*out)->retention_us = MAX(settings->retention.versions_us, settings->retention.grace_us);
    if (w->branch_folder)
        *out = lake_branch_new(*out, w->branch_folder);
    erasures_attach(w->project, *out);
    (*out)->keeps_sql_types = settings->keeps_sql_types;
    return NULL;
}

tarn_error *workspace_list_datasets(workspace *w, GPtrArray **out) {
    TRY(lake_list(w->lake, out));
    for (const char **id = w->declared_ids; *id; id++)
        if (!g_ptr_array_find_with_equal_func(*out, *id, g_str_equal, NULL))
            g_ptr_array_add(*out, g_strdup(*id));
    text_sort(*out);
    return NULL;
}

static const schema *declared_schema(void *context, const char *dataset_id) {
    const workspace *w = context;
    const definition *d = project_get(w->project, DEFINITION_DATASET, dataset_id);
    return d ? ((const dataset_def *)d)->schema : NULL;
}

static tarn_error *read_at(void *context, const char *dataset_id, int64_t *instant_us) {
    return state_read_time(((workspace *)context)->state, dataset_id, instant_us);
}

query_scope workspace_query_scope(workspace *w, lake *l) {
    return (query_scope){.lake = l,
                         .project_id = project_settings_of(w->project)->id,
                         .declared_ids = w->declared_ids,
                         .context = w,
                         .declared_schema = declared_schema,
                         .read_at = read_at};
}

void workspace_rehearse(workspace *w, const char *dataset_id, const schema *columns) {
    g_hash_table_insert(w->rehearsed, g_ascii_strdown(dataset_id, -1),
                        columns ? schema_ref(columns) : NULL);
}

const schema *workspace_rehearsed(const workspace *w, const char *dataset_id) {
    g_autofree char *lower = g_ascii_strdown(dataset_id, -1);
    return g_hash_table_lookup(w->rehearsed, lower);
}

void workspace_note_uncommitted(workspace *w, const char *dataset_id) {
    g_hash_table_add(w->uncommitted, g_ascii_strdown(dataset_id, -1));
}

bool workspace_has_uncommitted(const workspace *w, const char *dataset_id) {
    g_autofree char *lower = g_ascii_strdown(dataset_id, -1);
    return g_hash_table_contains(w->uncommitted, lower);
}

static const schema *declared_or_rehearsed(void *w, const char *dataset_id) {
    const schema *declared = declared_schema(w, dataset_id);
    return declared ? declared : workspace_rehearsed(w, dataset_id);
}

query_scope workspace_rehearsal_scope(workspace *w, lake *l) {
    query_scope scope = workspace_query_scope(w, l);
    scope.declared_schema = declared_or_rehearsed;
    return scope;
}
