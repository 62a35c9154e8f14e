#include "run/pipeline.h"

#include "project/branch.h"
#include "project/transform/order.h"
#include "run/history/history.h"
#include "run/step/bind_ahead.h"
#include "run/step/step.h"

typedef struct {
    const runner *runner;
    journal *log;
    const pipeline_def *pipeline;
    GHashTable *causes; // Each step that failed or was skipped, to the id of the one that failed.
    tarn_error *faults;
} progress;

static run_record *begin_step(const progress *p, const step_def *step) {
    return journal_begin_step(p->log, step->def.id, step->output->def.id);
}

static void end_step(progress *p, const step_def *step, tarn_error *error) {
    if (error) {
        g_hash_table_insert(p->causes, (step_def *)step, (char *)step->def.id);
        error_add(&p->faults, error_wrap(error_copy(error), "%s", step->def.id));
    }
    journal_end_step(p->log, error);
}

// The run's record then has only the steps that do not bind.
static void fail_unless_all_bind(progress *p) {
    const runner *r = p->runner;
    const pipeline_def *pipeline = p->pipeline;
    g_autoptr(GPtrArray) faults = steps_bind_ahead(r->workspace, r->lake, pipeline->steps,
                                                   pipeline->step_count, r->options.full);
    for (guint i = 0; i < faults->len; i++) {
        if (!faults->pdata[i])
            continue;
        begin_step(p, pipeline->steps[i]);
        end_step(p, pipeline->steps[i], g_steal_pointer(&faults->pdata[i]));
    }
}

static void skip_step(const progress *p, const step_def *step, run_record *record,
                      const char *cause) {
    g_hash_table_insert(p->causes, (step_def *)step, (char *)cause);
    record->cause = g_strdup(cause);
    journal_end_step(p->log, error_new(TARN_FAILED, "it depends on %s, which failed", cause));
}

static tarn_error *run_step(const progress *p, const step_def *step, run_record *record) {
    const runner *r = p->runner;
    return step->def.kind == DEFINITION_HISTORY
               ? history_run(r, p->log, (const history_def *)step, record)
               : step_run(r, step, p->pipeline->def.id, record);
}

// Returns the cancellation, if there is one. It outranks failures, since a worker that is stopping
// puts only a cancelled run back in the queue.
static tarn_error *run_steps(progress *p) {
    const pipeline_def *pipeline = p->pipeline;
    for (size_t i = 0; i < pipeline->step_count && (pipeline->continues || !p->faults); i++) {
        TRY(job_check(p->runner->lake->job));
        const step_def *step = pipeline->steps[i];
        if (p->runner->lake->under && branch_passes_over(&step->def))
            continue;
        const definition *missed = p->faults ? step_find_dependency(step, p->causes) : NULL;
        run_record *record = begin_step(p, step);
        if (record->status == RUN_SUCCEEDED)
            end_step(p, step, NULL);
        else if (missed)
            skip_step(p, step, record, g_hash_table_lookup(p->causes, missed));
        else
            end_step(p, step, run_step(p, step, record));
        if (record->status == RUN_CANCELLED)
            return error_wrap(error_copy(record->error), "%s", step->def.id);
    }
    return NULL;
}

tarn_error *pipeline_run(const runner *r, journal *log, const pipeline_def *pipeline) {
    g_autoptr(GHashTable) causes = g_hash_table_new(NULL, NULL);
    progress p = {r, log, pipeline, causes, NULL};
    if (!pipeline->continues && !r->options.dry_run)
        fail_unless_all_bind(&p);
    tarn_error *cancelled = run_steps(&p);
    error_add(&cancelled, p.faults);
    return cancelled;
}
