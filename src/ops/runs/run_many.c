#include "ops/runs/run_many.h"

#include "ops/internal.h"
#include "ops/runs/start.h"
#include "project/branch.h"
#include "project/schedule/schedule.h"
#include "project/transform/order.h"
#include "project/transform/selector.h"
#include "run/step/bind_ahead.h"
#include "schedule/cause.h"
#include "state/queue/definition_status.h"

typedef struct {
    ops_context *ops;
    const run_selection *selection;
    const run_observer *observer;
    GPtrArray *done; // Of run_record, in order.
} progress;

static bool has_selector(const GPtrArray *ids) {
    for (guint i = 0; i < ids->len; i++)
        if (!selector_is_plain_id(ids->pdata[i]))
            return true;
    return false;
}

static tarn_error *check_selection(const run_selection *s) {
    bool names_one = s->ids->len == 1 && !has_selector(s->ids);
    if (s->options.expects_version && !names_one)
        return error_new(TARN_INVALID, "--expect-version needs the id of one sync or step");
    if (cursor_range_is_given(s->options.range) && s->ids->len != 1)
        return error_new(TARN_INVALID, "--from and --to need the id of one sync");
    if (s->options.table && !names_one)
        return error_new(TARN_INVALID, "--table needs the id of one source");
    if (s->options.follow && (!names_one || s->upstream || s->downstream))
        return error_hint(
            error_new(TARN_INVALID, "--follow needs the id of one source, alone"),
            "to keep models fresh too, give the source follow: true and use tarn dev");
    if (s->options.dry_run && s->downstream)
        return error_hint(
            error_new(TARN_INVALID, "a dry run raises no event for --downstream to follow"),
            "leave out one of the two");
    return NULL;
}

static tarn_error *choose_targets(const project *p, const GPtrArray *ids, GPtrArray **out) {
    if (ids->len == 0) {
        *out = project_run_order(p);
        return NULL;
    }
    if (has_selector(ids))
        return selectors_expand(p, ids, out);
    *out = g_ptr_array_new();
    tarn_error *faults = NULL;
    for (guint i = 0; i < ids->len; i++) {
        const definition *target = NULL;
        error_add(&faults, project_find_runnable(p, ids->pdata[i], &target));
        g_ptr_array_add(*out, (void *)target);
    }
    return faults;
}

// Each comes once, before the first target that needs it.
static GPtrArray *with_upstream(const GPtrArray *named) {
    GPtrArray *all = g_ptr_array_new();
    for (guint i = 0; i < named->len; i++) {
        g_autoptr(GPtrArray) needed = project_upstream(named->pdata[i]);
        g_ptr_array_add(needed, named->pdata[i]);
        for (guint k = 0; k < needed->len; k++)
            if (!g_ptr_array_find(all, needed->pdata[k], NULL))
                g_ptr_array_add(all, needed->pdata[k]);
    }
    return all;
}

// Why an earlier failure keeps `target` from running, or NULL. Steps named one by one stand for a
// pipeline, so the first that fails ends them.
static char *reason_to_skip(const definition *target, const GPtrArray *failed) {
    if (target->kind == DEFINITION_HISTORY) // It records whatever was committed.
        return NULL;
    g_autoptr(GPtrArray) upstream = project_needed(target);
    const definition *step = NULL;
    for (guint i = 0; i < failed->len; i++) {
        const definition *d = failed->pdata[i];
        if (g_ptr_array_find(upstream, d, NULL))
            return g_strdup_printf("it depends on %s, which failed", d->id);
        if (d->kind == DEFINITION_STEP)
            step = d;
    }
    if (!step || target->kind < DEFINITION_STEP)
        return NULL;
    return g_strdup_printf(
        "it comes after the step %s, and a failed step ends the list as it ends a pipeline",
        step->id);
}

static void note_fault(const progress *p, tarn_error *fault) {
    if (fault)
        p->observer->on_fault(p->observer->context, fault);
}

static bool is_cancelled(const progress *p) {
    g_autoptr(tarn_error) stopped = job_check(ops_job(p->ops));
    return stopped != NULL;
}

static bool run_succeeds(const progress *p, const definition *target, const run_options *chosen) {
    run_record *record = NULL;
    note_fault(p, ops_run(p->ops, target->id, chosen, &record));
    if (!record)
        return false;
    g_ptr_array_add(p->done, record);
    p->observer->on_ended(p->observer->context, record);
    // Else a scheduler would later run it again for the same events.
    if (p->selection->downstream && target->triggers && record->status != RUN_CANCELLED)
        note_fault(p, events_mark_served(p->ops->state, record));
    return record->status == RUN_SUCCEEDED;
}

// The steps from `first` on, as far as nothing else comes between them.
static GPtrArray *steps_in_a_row(const GPtrArray *targets, guint first) {
    GPtrArray *steps = g_ptr_array_new();
    for (guint i = first; i < targets->len; i++) {
        const definition *d = targets->pdata[i];
        if (d->kind != DEFINITION_STEP && d->kind != DEFINITION_HISTORY)
            break;
        g_ptr_array_add(steps, (definition *)d);
    }
    return steps;
}

static tarn_error *check_all_bind(const progress *p, const GPtrArray *steps) {
    workspace *w = p->ops->workspace;
    g_autoptr(job) j = workspace_new_job(w);
    g_autoptr(lake) l = NULL;
    TRY(workspace_open_lake(w, j, &l));
    lake_share_engine(l, false);
    g_autoptr(GPtrArray) each = steps_bind_ahead(w, l, (const step_def *const *)steps->pdata,
                                                 steps->len, p->selection->options.full);
    tarn_error *faults = NULL;
    for (guint i = 0; i < each->len; i++)
        error_add(&faults, error_wrap(g_steal_pointer(&each->pdata[i]), "%s",
                                      ((const definition *)steps->pdata[i])->id));
    for (tarn_error *e = faults; e; e = e->next)
        e->kind = TARN_FAILED; // As the run of that step would have.
    return faults;
}

static tarn_error *run_targets(const progress *p, const GPtrArray *targets, GPtrArray *named) {
    run_options plain = {.dry_run = p->selection->options.dry_run,
                         .programs = p->selection->options.programs};
    g_autoptr(GPtrArray) failed = g_ptr_array_new();
    // Steps that a selector stands for bind before the first commits, as those of a pipeline do.
    bool binds_ahead = has_selector(p->selection->ids) && !plain.dry_run;
    for (guint i = 0, bound = 0; i < targets->len; i++) {
        TRY(job_check(ops_job(p->ops)));
        if (binds_ahead && i >= bound && !failed->len) {
            g_autoptr(GPtrArray) steps = steps_in_a_row(targets, i);
            bound = i + steps->len;
            TRY(check_all_bind(p, steps));
        }
        const definition *target = targets->pdata[i];
        g_autofree char *reason = failed->len ? reason_to_skip(target, failed) : NULL;
        bool is_named = g_ptr_array_find(named, target, NULL);
        if (reason) {
            p->observer->on_skipped(p->observer->context, target, reason);
        } else if (!run_succeeds(p, target, is_named ? &p->selection->options : &plain)) {
            if (is_cancelled(p))
                break;
            g_ptr_array_add(failed, (void *)target);
        }
    }
    return NULL;
}

static tarn_error *run_downstream(const progress *p) {
    const GPtrArray *all = project_triggered(p->ops->project);
    for (guint i = 0; i < all->len && !is_cancelled(p); i++) {
        const definition *d = all->pdata[i];
        g_autofree char *trigger = cause_among_runs(d, p->done);
        if (!trigger || (ops_branch(p->ops) && branch_passes_over(d)))
            continue;
        definition_status now = {0};
        TRY(definition_status_read(p->ops->state, definition_kind_name(d->kind), d->id, &now));
        if (now.paused) {
            p->observer->on_paused(p->observer->context, d);
        } else {
            p->observer->on_planned(p->observer->context, d);
            run_succeeds(p, d,
                         &(run_options){.trigger = trigger,
                                        .by_event = true,
                                        .programs = p->selection->options.programs});
        }
    }
    return NULL;
}

// What is asked for by name is refused before anything runs.
static tarn_error *fit_to_branch(const run_selection *selection, GPtrArray *targets) {
    tarn_error *faults = NULL;
    for (guint i = 0; i < targets->len; i++) {
        const definition *d = targets->pdata[i];
        if (branch_passes_over(d) && !g_ptr_array_find_with_equal_func((GPtrArray *)selection->ids,
                                                                       d->id, g_str_equal, NULL))
            g_ptr_array_remove_index(targets, i--);
        else
            error_add(&faults, branch_admit_run(d, selection->options.programs));
    }
    return faults;
}

tarn_error *ops_run_many(ops_context *ops, const run_selection *selection,
                         const run_observer *observer) {
    TRY(ops_need_admin(ops, "run in this process"));
    TRY(check_selection(selection));
    g_autoptr(GPtrArray) named = NULL;
    TRY(choose_targets(ops->project, selection->ids, &named));
    g_autoptr(GPtrArray) targets =
        selection->upstream ? with_upstream(named) : g_ptr_array_ref(named);
    if (ops_branch(ops))
        TRY(fit_to_branch(selection, targets));
    if (targets->len == 0 && ops_branch(ops))
        job_warn(ops_job(ops), "nothing to run: a branch runs only pipelines and steps");
    else if (targets->len == 0)
        job_warn(ops_job(ops), "nothing to run: the project has no sync, source or pipeline");
    g_autofree char *loose =
        selection->ids->len ? NULL : project_describe_loose_steps(ops->project);
    if (loose)
        job_warn(ops_job(ops), "%s", loose);
    for (guint i = 0; i < targets->len; i++)
        observer->on_planned(observer->context, targets->pdata[i]);
    g_autoptr(GPtrArray) done = run_records_new();
    progress p = {ops, selection, observer, done};
    TRY(run_targets(&p, targets, named));
    return selection->downstream ? run_downstream(&p) : NULL;
}
