#include "run/consumers/retention.h"

#include <inttypes.h>

#include "lake/records/cut_pins.h"
#include "project/ingest/history.h"
#include "project/ingest/source.h"
#include "project/schedule/live.h"
#include "run/consumers/export_record.h"
#include "run/consumers/history_position.h"
#include "run/consumers/projection_record.h"
#include "run/consumers/step_position.h"
#include "state/queue/holds.h"

// Upkeep must also work without the state database, as on a full disk.
static bool is_at_work(state_db *state, const definition *d) {
    bool is_held = false;
    error_free(queue_is_held(state, definition_kind_name(d->kind), d->id, &is_held));
    return is_held;
}

// A step that is running will stand at the version that it has pinned, which nothing records yet.
// One that starts later pins none before `head`.
static bool may_move(state_db *state, const step_def *step) {
    for (guint i = 0; i < step->pipelines->len; i++)
        if (is_at_work(state, step->pipelines->pdata[i]))
            return true;
    return is_at_work(state, &step->def);
}

// The step does not read these changes now, but may go on from where it last did. If its output
// cannot be opened, a run that misses the version says so.
static void add_resting_position(const step_def *step, const step_input *input, const table *head,
                                 versions_in_use *in_use) {
    g_autoptr(table) output = NULL;
    if (step->policy.mode != MODE_SNAPSHOT)
        error_free(table_open(table_lake(head), step->output->def.id, &output));
    if (!output)
        return;
    step_position position = step_position_find(step, output, input->dataset->def.id, head);
    if (position.table_id && position.version != NO_VERSION)
        g_array_append_val(in_use->single, position.version);
}

static tarn_error *add_position(state_db *state, const step_def *step, const step_input *input,
                                const table *head, versions_in_use *in_use) {
    // A step whose datasets are in variables that are not set here cannot be looked up.
    if (!input->dataset || !step->output || !table_answers_to(head, input->dataset->def.id))
        return NULL;
    if (!input->only_changes && !step->is_incremental) {
        add_resting_position(step, input, head, in_use);
        return NULL;
    }
    bool moves = may_move(state, step); // Asked first, since it may end meanwhile.
    g_autoptr(table) output = NULL;
    TRY_AS(table_open(table_lake(head), step->output->def.id, &output),
           "cannot tell which version of %s the step %s needs", table_id(head), step->def.id);
    int64_t version = step_position_find(step, output, input->dataset->def.id, head).version;
    reshape_info reshape = table_last_reshape(head);
    if (version != NO_VERSION && version == reshape.rows_of) // It may go on from there.
        g_array_append_val(in_use->single, reshape.version);
    if (version != NO_VERSION)
        g_array_append_val(in_use->single, version);
    if (moves)
        in_use->all_from = MIN(in_use->all_from, MAX(version, 0));
    return NULL;
}

// Adds the version at which each step stands that reads the changes of `head`.
static tarn_error *find_step_positions(const consumers *all, const table *head,
                                       versions_in_use *in_use) {
    const GPtrArray *steps = project_definitions(all->project, DEFINITION_STEP);
    for (guint i = 0; i < steps->len; i++) {
        const step_def *step = steps->pdata[i];
        for (size_t k = 0; k < step->input_count; k++)
            TRY(add_position(all->state, step, &step->inputs[k], head, in_use));
    }
    return NULL;
}

// The definitions may not have followed a rename yet.
static bool keeps_history(const project *p, const table *head) {
    const char *id_before = json_text(json_at(table_former_ids(head), 0));
    return project_keeps_history(p, table_id(head)) ||
           (id_before && project_keeps_history(p, id_before));
}

static tarn_error *find_in_use(const void *context, const table *head, versions_in_use *in_use) {
    const consumers *all = context;
    // The follower may yet cut at any version after the one that it last did.
    int64_t at_cut = NO_VERSION;
    TRY(cut_find_version(NULL, head, &at_cut));
    in_use->all_from = MIN(in_use->all_from, MAX(at_cut, 0));
    TRY(find_step_positions(all, head, in_use));
    TRY(exports_find_positions(all->project, head, in_use->single));
    if (keeps_history(all->project, head))
        TRY(history_oldest_needed(head, &in_use->all_from));
    return projections_oldest_needed(all->project, table_lake(head), head, &in_use->all_from);
}

upkeep_request upkeep_request_for(const consumers *all, lake *l, const char *table_id,
                                  const commit_lock *lock) {
    const project *p = all->project;
    const project_settings *s = project_settings_of(p);
    retention keep = {s->retention.versions_us, s->retention.runs_us, s->retention.grace_us,
                      find_in_use, all};
    if (project_tail_of(p, table_id).is_on || dataset_is_live(p, table_id)) {
        keep.versions_us = s->tail_retention.versions_us;
        keep.grace_us = s->tail_retention.grace_us;
    }
    if (g_str_has_prefix(table_id, TELEMETRY_FOLDER)) // Nothing reads its past.
        keep.versions_us = 0;
    return (upkeep_request){.lake = l, .dataset_id = table_id, .keep = keep, .lock = lock};
}

tarn_error *dataset_flush_if_due(const consumers *all, lake *l, const char *dataset_id,
                                 const commit_lock *lock) {
    upkeep_request request = upkeep_request_for(all, l, dataset_id, lock);
    upkeep_report done = {0};
    tarn_error *e = upkeep_flush_if_due(
        &request, project_tail_of(all->project, dataset_id).flush_after_us, &done);
    if (done.changes_flushed)
        job_log(l->job, LOG_INFO, "%s: %" PRId64 " changes flushed", dataset_id,
                done.changes_flushed);
    return e;
}
