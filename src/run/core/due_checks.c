#include "run/core/due_checks.h"

#include "run/core/open_dataset.h"
#include "run/core/query_checks.h"

static query_scope scope_of(const runner *r) {
    query_scope scope = r->options.dry_run ? workspace_rehearsal_scope(r->workspace, r->lake)
                                           : workspace_query_scope(r->workspace, r->lake);
    scope.cuts = r->cuts;
    return scope;
}

// A dry run leaves nothing in the state database.
static check_memory *memory_of(const runner *r, const char *dataset_id) {
    return r->options.dry_run ? NULL : check_memory_new(r->workspace, r->lake, r->cuts, dataset_id);
}

static tarn_error *run_and_note(const query_scope *scope, const GPtrArray *checks,
                                check_memory *memory, const char *of_dataset) {
    for (guint i = 0; i < checks->len; i++)
        check_memory_begin(memory, checks->pdata[i]);
    g_autoptr(GArray) findings = NULL;
    TRY(query_checks_run(scope, checks, &findings));
    for (guint i = 0; i < findings->len; i++) {
        const check_finding *f = &g_array_index(findings, check_finding, i);
        if (!f->fault && f->count == 0)
            check_memory_note_pass(memory, f->check);
    }
    return check_findings_report(scope->lake->job, findings, of_dataset);
}

commit_checks commit_checks_new(const runner *r, const load *l) {
    commit_checks c = {.runner = r, .load = l, .checks = g_ptr_array_new()};
    for (guint i = 0; l->into->checks && i < l->into->checks->len; i++) {
        check_def *check = l->into->checks->pdata[i];
        const step_def *awaited = check_awaited_step(check, l->place);
        if (awaited && !l->series.id)
            job_log(r->lake->job, LOG_INFO, "check %s runs after the step %s, which it reads",
                    check->name, awaited->def.id);
        if (!awaited && !check->is_condition)
            g_ptr_array_add(c.checks, check);
    }
    return c;
}

tarn_error *commit_checks_judge(void *context, const schema *s, const version_files *files) {
    commit_checks *c = context;
    query_scope scope = scope_of(c->runner);
    scope.staged.id = c->load->into->def.id;
    scope.staged.schema = s;
    scope.staged.files = files;
    check_memory_free(c->memory);
    // A follower's next commit comes within a second.
    c->memory = c->load->series.id ? NULL : memory_of(c->runner, scope.staged.id);
    return run_and_note(&scope, c->checks, c->memory, NULL);
}

void commit_checks_remember(const commit_checks *c, int64_t version) {
    g_autoptr(table) t = NULL;
    if (c->memory)
        error_free(table_open(c->runner->lake, c->load->into->def.id, &t));
    if (t && table_version(t)->number == version)
        check_memory_save(c->memory, t);
}

void commit_checks_clear(commit_checks *c) {
    g_clear_pointer(&c->checks, g_ptr_array_unref);
    g_clear_pointer(&c->memory, check_memory_free);
}

// Removes from `checks` those that need not run again, and sets `*has_run` if any is left.
static tarn_error *check_stored(const runner *r, const dataset_def *dataset, GPtrArray *checks,
                                const char *of_dataset, bool *has_run) {
    if (checks->len == 0)
        return NULL;
    g_auto(stored_version) stored = {0};
    TRY(stored_version_open(r->lake, r->cuts, dataset, &stored));
    if (!stored.columns)
        return NULL;
    g_autoptr(check_memory) memory = memory_of(r, table_id(stored.table));
    for (guint i = checks->len; i > 0; i--)
        if (check_memory_has_pass(memory, checks->pdata[i - 1], stored.table))
            g_ptr_array_remove_index(checks, i - 1);
    if (checks->len == 0)
        return NULL;
    *has_run = true;
    query_scope scope = scope_of(r);
    TRY(stored_version_stage(&stored, &scope));
    tarn_error *faults = run_and_note(&scope, checks, memory, of_dataset);
    check_memory_save(memory, stored.table);
    for (tarn_error *e = faults; e && e->kind == TARN_REFUSED; e = e->next)
        e = error_hint(e,
                       "%s stays as it is stored; correct it, or give the check `severity: warn`",
                       dataset->def.id);
    return faults;
}

// Conditions judge only rows that are written. A model whose conditions may vary is always run.
static tarn_error *check_unchanged(const runner *r, const dataset_def *dataset, check_place at,
                                   run_record *record) {
    g_autoptr(GPtrArray) checks = g_ptr_array_new();
    for (guint i = 0; dataset->checks && i < dataset->checks->len; i++) {
        check_def *check = dataset->checks->pdata[i];
        if (!check->is_condition && !check_awaited_step(check, at))
            g_ptr_array_add(checks, check);
    }
    return check_stored(r, dataset, checks, NULL, &record->was_rechecked);
}

static tarn_error *check_waiting(const runner *r, const dataset_def *other, check_place at,
                                 run_record *record) {
    g_autoptr(GPtrArray) checks = g_ptr_array_new();
    for (guint i = 0; i < other->checks->len; i++)
        if (check_follows_step(other->checks->pdata[i], at))
            g_ptr_array_add(checks, other->checks->pdata[i]);
    return check_stored(r, other, checks, other->def.id, &record->was_rechecked);
}

static bool has_changed(const run_record *record) {
    const txn_result *n = &record->result;
    return n->new_version || (record->dry_run && n->inserted + n->updated + n->deleted > 0);
}

tarn_error *due_checks_run(const runner *r, const dataset_def *dataset, check_place at,
                           run_record *record) {
    if (!dataset || r->options.defers_checks)
        return NULL;
    tarn_error *faults = has_changed(record) ? NULL : check_unchanged(r, dataset, at, record);
    // In a dry run they would not see what the step has made.
    const GPtrArray *others = at.step && !r->options.dry_run ? dataset->compared_by : NULL;
    for (guint i = 0; others && i < others->len; i++)
        error_add(&faults, check_waiting(r, others->pdata[i], at, record));
    return faults;
}
