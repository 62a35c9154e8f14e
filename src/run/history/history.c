#include "run/history/history.h"

#include <inttypes.h>

#include "run/core/open_dataset.h"
#include "run/history/hiding.h"
#include "run/history/recorder.h"
#include "run/step/binder.h"

static const changes_options BY_KEY = {.form = CHANGES_BY_KEY, .leaves_out_retired = true};

// The run for one dataset.
typedef struct {
    const runner *runner;
    const history_def *definition;
    const dataset_def *input;
    run_record *record;
    recorder *recorder;
    int64_t last_read; // The newest version that could be read.
} recording;

static tarn_error *add_version(void *context, const table *before, const table *version,
                               const changed_rows *c) {
    recording *run = context;
    int64_t since = history_position_in(recorder_position(run->recorder), version);
    if (!before && since != NO_VERSION)
        job_warn(run->runner->lake->job,
                 "version %" PRId64 " of %s, where it stood, is no longer kept, so states between "
                 "that and version %" PRId64 " may be missing",
                 since, table_id(version), table_version(version)->number);
    TRY(recorder_add(run->recorder, before, version, c));
    run->last_read = table_version(version)->number;
    return NULL;
}

// Records the versions up to `to`. With `first`, it compares that one and passes over those before.
static tarn_error *record_versions(recording *run, const table *first, const table *to) {
    g_autoptr(recorder) rec = NULL;
    TRY(recorder_open(run->runner, run->definition->source, to, run->record, &rec));
    run->recorder = rec;
    if (first && history_position_in(recorder_position(rec), to) <= table_version(first)->number)
        TRY(recorder_add(rec, NULL, first, NULL));
    run->last_read = history_position_in(recorder_position(rec), to);
    TRY(changes_each_version(to, run->last_read, BY_KEY, add_version, run));
    return recorder_finish(rec, to);
}

static bool is_loss(const tarn_error *e) {
    return e && (e->kind == TARN_INVALID || error_is(e, CAUSE_DAMAGE));
}

// Goes back from `head` to version `oldest`, until one has lost a file. `*after` gets the version
// after that one, and stays NULL if there is none.
static tarn_error *find_last_loss(const table *head, int64_t oldest, table **after) {
    g_autoptr(table) later = NULL;
    TRY(table_find_version(head, table_version(head)->number, &later));
    while (table_version(later)->number > oldest) {
        g_autoptr(table) previous = NULL, whole = NULL;
        g_autoptr(tarn_error) e = table_open_previous(later, &previous);
        if (!e && previous)
            e = table_find_version(head, table_version(previous)->number, &whole);
        if (is_loss(e))
            *after = g_steal_pointer(&later);
        if (!whole)
            return *after ? NULL : g_steal_pointer(&e);
        table_free(later);
        later = g_steal_pointer(&whole);
    }
    return NULL;
}

// Records the versions before the first that cannot be read, and those from `first` on.
static tarn_error *record_around_loss(recording *run, const table *first, const table *head) {
    g_autoptr(table) last = NULL;
    g_autoptr(tarn_error) e = table_find_version(head, run->last_read, &last);
    if (e && !is_loss(e))
        return g_steal_pointer(&e);
    if (last)
        TRY(record_versions(run, NULL, last));
    return record_versions(run, first, head);
}

// Takes the run's error, which stands unless an old version's lost file explains it.
static tarn_error *handle_failure(recording *run, const table *head, tarn_error *taken) {
    g_autoptr(tarn_error) error = taken;
    g_autoptr(table) first = NULL;
    if (error->kind == TARN_FAILED)
        error_free(find_last_loss(head, run->last_read, &first));
    if (!first)
        return g_steal_pointer(&error);
    if (!run->runner->options.full || run->record->dry_run)
        return error_hint(g_steal_pointer(&error),
                          "bring the file back from a backup; else --full goes on without the "
                          "states that only the damaged versions of %s held",
                          table_id(head));
    TRY(record_around_loss(run, first, head));
    job_warn(run->runner->lake->job, "versions of %s before %" PRId64 " were left out: %s",
             table_id(head), table_version(first)->number, error->message);
    return NULL;
}

static tarn_error *record_all(recording *run, const table *head) {
    tarn_error *error = record_versions(run, NULL, head);
    if (error)
        return handle_failure(run, head, error);
    bool compares = run->runner->options.full && !run->record->dry_run;
    return compares ? record_versions(run, head, head) : NULL;
}

static tarn_error *attempt(void *context) {
    recording *run = context;
    g_autoptr(table) head = NULL;
    TRY_AS(dataset_open(run->runner->lake, run->runner->cuts, run->input, &head), "input %s",
           run->input->def.id);
    // A source's table may have been named in another case.
    g_free(run->record->dataset);
    run->record->dataset = g_strconcat(HISTORY_PREFIX, table_id(head), NULL);
    if (table_version(head)->number != NO_VERSION)
        return record_all(run, head);
    if (!run->definition->source || table_schema(head))
        return NULL;
    const char *source_id = run->definition->source->def.id;
    return error_hint(
        error_new(TARN_INVALID, "the source %s has stored no table %s", source_id, table_id(head)),
        "run the source first; `tarn tables %s` lists its tables", source_id);
}

static tarn_error *record_dataset(const runner *r, const history_def *h, const dataset_def *input,
                                  run_record *record) {
    return load_retry(r->lake->job, h->step.policy.retries, attempt,
                      &(recording){r, h, input, record, .last_read = NO_VERSION});
}

static tarn_error *is_behind(const runner *r, const source_def *source, const char *input_id,
                             const char *history_id, bool *out) {
    g_autoptr(table) input = NULL, history = NULL;
    TRY(table_open_at_cut(r->lake, r->cuts, input_id, &input));
    if (table_version(input)->number == NO_VERSION) {
        *out = false;
        return NULL;
    }
    TRY(table_open(r->lake, history_id, &history));
    g_autoptr(arena) memory = arena_new();
    history_position at;
    hidden_columns hidden;
    TRY(history_position_read(history, memory, &at));
    TRY(hiding_of_version(source, input, memory, &hidden));
    *out = history_position_in(&at, input) < table_version(input)->number ||
           !hiding_equal(at.hidden, hidden);
    return NULL;
}

static tarn_error *record_table(const runner *r, journal *log, const history_def *h,
                                const char *input_id) {
    g_autofree char *id = g_strconcat(HISTORY_PREFIX, input_id, NULL);
    bool is_due = true;
    if (!r->options.full) // What cannot be opened here is reported by its step.
        error_free(is_behind(r, h->source, input_id, id, &is_due));
    if (!is_due)
        return NULL;
    g_autoptr(GPtrArray) no_writers = g_ptr_array_new();
    dataset_def input = {.def.id = input_id, .writers = no_writers};
    run_record *step = journal_begin_step(log, id, id);
    journal_end_step(log, record_dataset(r, h, &input, step));
    return step->error ? error_wrap(error_copy(step->error), "%s", id) : NULL;
}

// A table that fails does not stop the others.
static tarn_error *record_tables(const runner *r, journal *log, const history_def *h) {
    const project *p = workspace_project(r->workspace);
    g_autoptr(GPtrArray) ids = NULL;
    TRY(lake_list_folders(r->lake, &ids));
    g_autoptr(tarn_error) faults = NULL;
    for (guint i = 0; i < ids->len; i++) {
        const char *id = ids->pdata[i];
        bool is_stored = false;
        if (project_source_of(p, id) == h->source && project_keeps_history(p, id))
            error_add(&faults, lake_has(r->lake, id, &is_stored));
        if (is_stored)
            error_add(&faults, record_table(r, log, h, id));
        TRY(job_check(r->lake->job));
    }
    return g_steal_pointer(&faults);
}

tarn_error *history_run(const runner *r, journal *log, const history_def *h, run_record *record) {
    return h->step.output ? record_dataset(r, h, h->step.inputs->dataset, record)
                          : record_tables(r, log, h);
}
