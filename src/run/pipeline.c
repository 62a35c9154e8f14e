#include "run/pipeline.h"

#include "run/history/history.h"
#include "run/step/step.h"

static void warn_of_unwritten_inputs(job *j, const step_def *step, const run_record *pipeline) {
    for (size_t i = 0; i < step->input_count; i++) {
        const char *id = step->inputs[i].dataset->def.id;
        for (guint earlier = 0; earlier + 1 < pipeline->steps->len; earlier++)
            if (g_str_equal(((const run_record *)pipeline->steps->pdata[earlier])->dataset, id))
                job_warn(j, "a dry run commits no step, so this one reads %s as it is stored", id);
    }
}

static tarn_error *run_step(const runner *r, journal *log, const pipeline_def *pipeline,
                            const step_def *step, run_record *record) {
    return step->def.kind == DEFINITION_HISTORY
               ? history_run(r, log, (const history_def *)step, record)
               : step_run(r, step, pipeline->def.id, record);
}

tarn_error *pipeline_run(const runner *r, journal *log, const pipeline_def *pipeline,
                         run_record *record) {
    for (size_t i = 0; i < pipeline->step_count; i++) {
        TRY(job_check(r->lake->job));
        const step_def *step = pipeline->steps[i];
        run_record *step_record = journal_begin_step(log, step->def.id, step->output->def.id);
        if (r->options.dry_run)
            warn_of_unwritten_inputs(r->lake->job, step, record);
        bool is_done = step_record->status == RUN_SUCCEEDED;
        journal_end_step(log, is_done ? NULL : run_step(r, log, pipeline, step, step_record));
        TRY_AS(error_copy(step_record->error), "%s", step->def.id);
    }
    return NULL;
}
