#include "run/source/source.h"

#include "base/text.h"
#include "project/dataset/outline.h"
#include "run/core/due_checks.h"
#include "run/core/side_effects.h"
#include "run/source/survey.h"

typedef struct {
    source_session session;
    const survey *survey;
} open_session;

static tarn_error *save_memory(source_session *self) {
    const survey *s = ((open_session *)self)->survey;
    return s->changes_nothing ? NULL : source_record_save(s->record);
}

static bool is_asked_for(const survey *s, const mirrored_table *t) {
    const char *only = s->runner->options.table;
    return t->is_selected &&
           (!only || text_same_name(only, t->plan.name) || text_same_name(only, t->dataset_id));
}

static tarn_error *check_any_asked_for(const survey *s) {
    g_autofree const char **names = g_new0(const char *, s->tables->len + 1);
    for (guint i = 0, count = 0; i < s->tables->len; i++) {
        const mirrored_table *t = s->tables->pdata[i];
        if (is_asked_for(s, t))
            return NULL;
        if (t->is_selected)
            names[count++] = t->plan.name;
    }
    const char *only = s->runner->options.table;
    if (only)
        return options_unknown(&(options){.kind = OPTIONS_TEXT, .text = only}, "table", names);
    job_warn(s->runner->lake->job, "it has no table to read: see `tarn tables %s`",
             s->source->def.id);
    return NULL;
}

tarn_error *survey_prepare_session(survey *s) {
    TRY(cut_open(s->runner->lake, s->source->def.id, &s->cut));
    table_plan **plans = arena_alloc(s->memory, s->tables->len * sizeof(table_plan *));
    open_session *opened = arena_alloc(s->memory, sizeof *opened);
    *opened = (open_session){{.request = &s->request,
                              .plans = plans,
                              .full = s->runner->options.full,
                              .dry_run = s->changes_nothing,
                              .memory = s->record->memory,
                              .save_memory = save_memory},
                             s};
    for (guint i = 0; i < s->tables->len; i++) {
        mirrored_table *t = s->tables->pdata[i];
        if (!t->input)
            continue;
        t->plan.is_due = is_asked_for(s, t) && !t->fault;
        error_add(&t->fault, mirroring_prepare(s, t));
        t->plan.is_due &= !t->fault;
        plans[opened->session.plan_count++] = &t->plan;
    }
    s->session = &opened->session;
    return NULL;
}

static tarn_error *read_table(const survey *s, mirrored_table *t, run_record *record) {
    TRY(error_copy(t->fault));
    TRY(mirroring_run(s, t, record));
    const project *p = workspace_project(s->runner->workspace);
    return due_checks_run(s->runner, outline_find(p, t->dataset_id), (check_place){0}, record);
}

// Their failures are added to `*faults`. It fails itself only if the whole run is to stop.
static tarn_error *read_tables(const survey *s, journal *log, tarn_error **faults) {
    for (guint i = 0; i < s->tables->len; i++) {
        mirrored_table *t = s->tables->pdata[i];
        if (!is_asked_for(s, t))
            continue;
        TRY(job_check(s->runner->lake->job));
        run_record *record = journal_begin_step(log, t->dataset_id, t->dataset_id);
        if (t->stored)
            record->result.version = table_version(t->stored)->number;
        journal_end_step(log, read_table(s, t, record));
        tarn_error *fault =
            record->error ? error_wrap(error_copy(record->error), "%s", t->dataset_id) : NULL;
        if (record->status == RUN_CANCELLED)
            return fault;
        error_add(faults, fault);
    }
    return NULL;
}

// A table that was idle in an earlier pass than the last stays behind, at the position of that one.
static tarn_error *record_cut(const survey *s) {
    const json *last = s->session->pass.position;
    if (!s->session->pass.changes || s->changes_nothing)
        return NULL;
    cut_leave_all_behind(s->cut);
    cut_move(s->cut, last);
    for (guint i = 0; i < s->tables->len; i++) {
        const mirrored_table *t = s->tables->pdata[i];
        if (t->idle_at)
            cut_put(s->cut, t->stored, t->version, t->stored_checkpoint);
        else if (t->plan.has_succeeded)
            cut_remove(s->cut, t->dataset_id);
        if (t->idle_at && !json_equal(t->idle_at, last))
            cut_leave_at(s->cut, t->dataset_id, t->idle_at);
    }
    return cut_save(s->cut);
}

static tarn_error *finish_session(const survey *s, source_session *session) {
    TRY(record_cut(s));
    if (s->ops->finish)
        TRY(s->ops->finish(s->connector, session));
    TRY(save_memory(session));
    return s->ops->confirm && !s->changes_nothing ? s->ops->confirm(s->connector, session) : NULL;
}

static tarn_error *run_surveyed(survey *s, journal *log) {
    TRY(check_any_asked_for(s));
    TRY(survey_prepare_session(s));
    source_session *session = s->session;
    if (s->ops->begin)
        TRY(s->ops->begin(s->connector, session));
    tarn_error *faults = NULL;
    tarn_error *stop = read_tables(s, log, &faults);
    if (stop)
        error_add(&stop, faults);
    else
        error_add(&faults, finish_session(s, session));
    return stop ? stop : faults;
}

tarn_error *source_run(const runner *r, journal *log, const source_def *source,
                       run_record *record) {
    job_set_time_limit(r->lake->job, source->policy.timeout_us);
    side_effects_warn_of_read(r, source->from, NULL);
    g_autoptr(survey) s = NULL;
    tarn_error *error = survey_open(r, source, record->dry_run, &s);
    if (!error)
        error = run_surveyed(s, log);
    job_set_time_limit(r->lake->job, 0);
    return error;
}
