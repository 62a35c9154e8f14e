#include "run/kinds.h"

#include "project/branch.h"
#include "project/schedule/live.h"
#include "run/export/export.h"
#include "run/follow/follow.h"
#include "run/history/history.h"
#include "run/pipeline.h"
#include "run/projection/projection.h"
#include "run/source/source.h"
#include "run/step/step.h"
#include "run/sync/backfill.h"
#include "run/sync/ingest.h"
#include "run/sync/sync.h"
#include "run/upkeep.h"
#include "state/queue/followers.h"

static tarn_error *sync_body(const runner *r, G_GNUC_UNUSED journal *log, const void *d,
                             run_record *record) {
    return sync_run(r, d, record);
}

static tarn_error *source_body(const runner *r, journal *log, const void *d, run_record *record) {
    // A follower that was queued under older definitions makes a plain run.
    bool follows = r->options.claim ? g_str_equal(r->options.trigger, FOLLOW_TRIGGER) &&
                                          ((const source_def *)d)->follows
                                    : r->options.follow;
    return (follows ? follow_run : source_run)(r, log, d, record);
}

static tarn_error *webhook_body(const runner *r, G_GNUC_UNUSED journal *log, const void *d,
                                run_record *record) {
    return inbox_ingest(r, d, record);
}

static tarn_error *step_body(const runner *r, G_GNUC_UNUSED journal *log, const void *d,
                             run_record *record) {
    return step_run(r, d, NULL, record);
}

static tarn_error *pipeline_body(const runner *r, journal *log, const void *d,
                                 G_GNUC_UNUSED run_record *record) {
    return pipeline_run(r, log, d);
}

static tarn_error *history_body(const runner *r, journal *log, const void *d, run_record *record) {
    return history_run(r, log, d, record);
}

static tarn_error *projection_body(const runner *r, G_GNUC_UNUSED journal *log, const void *d,
                                   run_record *record) {
    return projection_run(r, d, record);
}

static tarn_error *export_body(const runner *r, journal *log, const void *d,
                               G_GNUC_UNUSED run_record *record) {
    return export_run(r, log, d);
}

static tarn_error *upkeep_body(const runner *r, G_GNUC_UNUSED journal *log,
                               G_GNUC_UNUSED const void *nothing,
                               G_GNUC_UNUSED run_record *record) {
    return upkeep_run(r);
}

static tarn_error *flush_body(const runner *r, G_GNUC_UNUSED journal *log,
                              G_GNUC_UNUSED const void *nothing, G_GNUC_UNUSED run_record *record) {
    return upkeep_run_flush(r);
}

static tarn_error *expiry_body(const runner *r, G_GNUC_UNUSED journal *log,
                               G_GNUC_UNUSED const void *nothing,
                               G_GNUC_UNUSED run_record *record) {
    return upkeep_run_expiry(r);
}

static const dataset_def *sync_writes(const definition *d) {
    return ((const sync_def *)d)->into;
}

static const dataset_def *webhook_writes(const definition *d) {
    return ((const webhook_def *)d)->into;
}

static const dataset_def *step_writes(const definition *d) {
    return ((const step_def *)d)->output;
}

static const run_kind *kind_of(const definition *d) {
    return run_kind_find(definition_kind_name(d->kind));
}

static const dataset_def *written_by(const definition *d) {
    return kind_of(d)->writes ? kind_of(d)->writes(d) : NULL;
}

// Making a dataset equal to one writer's rows would drop those of the others.
static tarn_error *check_rebuild(const definition *writer, const run_options *asked) {
    const dataset_def *dataset = written_by(writer);
    if (!asked->full || dataset->history_of || (dataset->schema && dataset->schema->sequence >= 0))
        return NULL;
    for (guint i = 0; i < dataset->writers->len; i++) {
        const definition *other = dataset->writers->pdata[i];
        if (other != writer)
            return error_hint(
                error_new(TARN_INVALID, "%s: --full would remove from %s the rows that %s wrote",
                          writer->id, dataset->def.id, other->id),
                "give each writer a dataset of its own, read a range again with `tarn run SYNC "
                "--from VALUE --to VALUE`, or `tarn drop %s --yes` and run them all",
                dataset->def.id);
    }
    return NULL;
}

static tarn_error *check_steps(const definition *d, const run_options *asked) {
    const pipeline_def *pipeline = (const pipeline_def *)d;
    for (size_t i = 0; i < pipeline->step_count; i++)
        TRY(check_rebuild(&pipeline->steps[i]->def, asked));
    return NULL;
}

#define GRANT(kind) (&(const grant_kind){kind})

// clang-format off
const run_kind run_kinds[] = {
    {"sync", DEFINITION_SYNC, WORKER_SYNC, GRANT(GRANT_RUN_SYNC), sync_body,
     .writes = sync_writes, .check_options = check_rebuild},
    {"source", DEFINITION_SOURCE, WORKER_SYNC, GRANT(GRANT_RUN_SYNC), source_body,
     .without_version = "each of its tables has versions of its own, so leave it out"},
    {INBOX_RUN_KIND, DEFINITION_WEBHOOK, WORKER_SYNC, NULL, webhook_body,
     .writes = webhook_writes,
     .if_undefined = "its deliveries wait until one of that id is defined"},
    {"step", DEFINITION_STEP, WORKER_KINDS, NULL, step_body,
     .writes = step_writes, .check_options = check_rebuild},
    {"pipeline", DEFINITION_PIPELINE, WORKER_PIPELINE, GRANT(GRANT_RUN_PIPELINE), pipeline_body,
     .check_options = check_steps, .without_version = "run one of its steps by its id"},
    {"history", DEFINITION_HISTORY, WORKER_PIPELINE, GRANT(GRANT_RUN_PIPELINE), history_body,
     .writes = step_writes, .without_version = "its position keeps it from repeating a state, so leave it out"},
    {"projection", DEFINITION_PROJECTION, WORKER_PROJECTION, NULL, projection_body,
     .without_version = "it writes no version, so leave it out"},
    {"export", DEFINITION_EXPORT, WORKER_SYNC, GRANT(GRANT_RUN_SYNC), export_body,
     .without_version = "it writes no version, so leave it out"},
    {UPKEEP_ID, DEFINITION_KINDS, WORKER_SYNC, .run = upkeep_body},
    {FLUSH_ID, DEFINITION_KINDS, WORKER_SYNC, .run = flush_body},
    {EXPIRY_ID, DEFINITION_KINDS, WORKER_SYNC, .run = expiry_body},
    {0},
};
// clang-format on

const run_kind *run_kind_find(const char *name) {
    const run_kind *kind = run_kinds;
    while (kind->name && !g_str_equal(kind->name, name))
        kind++;
    return kind->name ? kind : NULL;
}

static tarn_error *check_options(const definition *d, const run_options *asked) {
    const run_kind *kind = kind_of(d);
    if (asked->follow)
        TRY(follow_check_options(d, asked));
    TRY(backfill_check(d, asked));
    if (asked->table && d->kind != DEFINITION_SOURCE)
        return error_new(TARN_INVALID, "%s: --table fits only a source", d->id);
    if (asked->expects_version && kind->without_version)
        return error_hint(
            error_new(TARN_INVALID, "%s: --expect-version does not fit a %s", d->id, kind->name),
            "%s", kind->without_version);
    return kind->check_options ? kind->check_options(d, asked) : NULL;
}

static tarn_error *perform(workspace *w, const definition *d, const run_options *asked,
                           run_record **out) {
    if (workspace_observers(w)->branch)
        TRY(branch_admit_run(d, asked && asked->programs));
    TRY(definition_check_usable(d));
    if (asked)
        TRY(check_options(d, asked));
    run_record *awaited = NULL;
    if (d->kind == DEFINITION_SOURCE && !(asked && (asked->claim || asked->follow)))
        TRY(follow_await(w, (const source_def *)d, asked, &awaited));
    if (awaited) {
        *out = awaited;
        return NULL;
    }
    run_plan plan = {.kind = kind_of(d)->name,
                     .id = d->id,
                     .dataset_id = written_by(d) ? written_by(d)->def.id : NULL,
                     .body = kind_of(d)->run,
                     .subject = d};
    return run_perform(w, &plan, asked, out);
}

tarn_error *run_definition(workspace *w, const char *id, const run_options *asked,
                           run_record **out) {
    const definition *d = NULL;
    TRY(project_find_runnable(workspace_project(w), id, &d));
    return perform(w, d, asked, out);
}

tarn_error *run_claimed(workspace *w, const claim *c, run_record **out) {
    const run_kind *kind = run_kind_find(c->kind);
    if (!kind)
        return error_new(TARN_INVALID, "this Tarn cannot do a run of the kind %s", c->kind);
    run_options asked = {
        .trigger = c->trigger, .by_event = c->by_event, .range = {c->from, c->to}, .claim = c};
    if (kind->defined_as == DEFINITION_KINDS)
        return run_perform(w, &(run_plan){.kind = kind->name, .id = c->id, .body = kind->run},
                           &asked, out);
    if (!kind->if_undefined)
        return run_definition(w, c->id, &asked, out);
    const definition *d = project_get(workspace_project(w), kind->defined_as, c->id);
    return d ? perform(w, d, &asked, out)
             : error_hint(error_new(TARN_INVALID, "there is no %s %s", kind->name, c->id), "%s",
                          kind->if_undefined);
}

queue_request run_request(const definition *d, const char *trigger) {
    const dataset_def *into = written_by(d);
    return (queue_request){.kind = kind_of(d)->name,
                           .id = d->id,
                           .dataset = into ? into->def.id : NULL,
                           .trigger = trigger};
}
