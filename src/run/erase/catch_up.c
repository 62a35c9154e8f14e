#include "run/erase/catch_up.h"

#include "base/text.h"
#include "lake/records/inbox.h"
#include "project/ingest/history.h"
#include "project/ingest/webhook.h"
#include "run/consumers/export_record.h"
#include "run/consumers/projection_record.h"
#include "run/core/perform.h"
#include "run/kinds.h"
#include "run/sync/ingest.h"
#include "state/queue/holds.h"

#define TRIGGER "erase"

static tarn_error *check_outcome(const runner *r, const person *who, const run_record *record) {
    TRY(job_check(r->lake->job));
    const tarn_error *cause = record->error;
    if (!cause) {
        job_log(r->lake->job, LOG_INFO, "%s was brought up to date, in run %s", record->id,
                record->run_id);
        return NULL;
    }
    bool tells = !mentions_in(who->texts, cause->message);
    return error_hint(error_new(TARN_FAILED, "%s has to be brought up to date, and failed%s%s",
                                record->id, tells ? ": " : "", tells ? cause->message : ""),
                      "mend it first; until then the old versions stay");
}

static tarn_error *run(const runner *r, const person *who, const char *id, bool full) {
    run_options asked = {.full = full, .allow_shrink = full, .force = true, .trigger = TRIGGER};
    g_autoptr(run_record) record = NULL;
    TRY(run_definition(r->workspace, id, &asked, &record));
    return check_outcome(r, who, record);
}

static const char *name_at(const GPtrArray *objects, guint index) {
    return ((const store_object *)objects->pdata[index])->key;
}

// One run takes only so much, and more may keep coming.
static tarn_error *drain(const runner *r, const person *who, const webhook_def *hook) {
    run_plan plan = {.kind = INBOX_RUN_KIND,
                     .id = hook->def.id,
                     .dataset_id = hook->into->def.id,
                     .body = run_kind_find(INBOX_RUN_KIND)->run,
                     .subject = hook};
    g_autofree char *last = NULL, *first = NULL;
    for (;;) {
        g_autoptr(GPtrArray) waiting = NULL;
        TRY(inbox_list(r->lake->store, hook->def.id, &waiting));
        if (waiting->len == 0 || (last && strcmp(name_at(waiting, 0), last) > 0))
            return NULL;
        if (g_strcmp0(first, name_at(waiting, 0)) == 0)
            return error_new(TARN_FAILED, "the inbox of %s cannot be emptied", hook->def.id);
        last = last ?: g_strdup(name_at(waiting, waiting->len - 1));
        g_free(first);
        first = g_strdup(name_at(waiting, 0));
        g_autoptr(run_record) record = NULL;
        TRY(run_perform(r->workspace, &plan, &(run_options){.trigger = TRIGGER}, &record));
        TRY(check_outcome(r, who, record));
    }
}

tarn_error *catch_up_inboxes(const runner *r, const GPtrArray *targets) {
    const GPtrArray *hooks =
        project_definitions(workspace_project(r->workspace), DEFINITION_WEBHOOK);
    for (guint i = 0; i < hooks->len; i++) {
        const webhook_def *hook = hooks->pdata[i];
        for (guint k = 0; hook->into && k < targets->len; k++) {
            const target *t = targets->pdata[k];
            if (t->by_columns && text_same_name(t->table->id, hook->into->def.id))
                TRY(drain(r, t->person, hook));
        }
    }
    return NULL;
}

// A step that gathers whole inputs would add them once more, and has no place in them to lose.
static bool is_behind(const target *t, const step_def *step, const table *output) {
    bool has_record = table_writer_inputs(output, &(producer){.kind = "step", .id = step->def.id});
    for (guint i = 0; i < t->inputs->len; i++) {
        const target *input = t->inputs->pdata[i];
        const step_input *reading = reach_find_input(step, input->table->id);
        if ((t->table->is_computed || (has_record && reading && reading->only_changes)) &&
            target_read_stale(input, step, output))
            return true;
    }
    return false;
}

static tarn_error *catch_up_step(const runner *r, target *t, const step_def *step) {
    g_autoptr(table) output = NULL;
    bool is_due = false;
    // No fence keeps out a first commit, so a run that is at work is waited for.
    if (t->table->is_computed && !t->table->is_stored)
        TRY(queue_is_held(workspace_state(r->workspace), "step", step->def.id, &is_due));
    TRY(table_open(r->lake, t->table->id, &output));
    if (table_identity(output))
        is_due |= t->table->needs_rebuild ? !t->has_run : is_behind(t, step, output);
    if (!is_due)
        return NULL;
    TRY(run(r, t->person, step->def.id, t->table->needs_rebuild));
    t->has_run = true;
    return NULL;
}

tarn_error *catch_up_table(const runner *r, target *t) {
    const target *input = t->inputs->len ? t->inputs->pdata[0] : NULL;
    if (!input)
        return NULL;
    if (t->table->is_history && input->found.is_found &&
        project_history(workspace_project(r->workspace), t->table->id))
        return run(r, t->person, t->table->id, false);
    for (guint i = 0; i < t->table->steps->len; i++)
        TRY(catch_up_step(r, t, t->table->steps->pdata[i]));
    return NULL;
}

tarn_error *catch_up_projections(const runner *r, const target *t) {
    const GPtrArray *all =
        project_definitions(workspace_project(r->workspace), DEFINITION_PROJECTION);
    for (guint i = 0; t->found.is_found && i < all->len; i++) {
        const projection_def *d = all->pdata[i];
        bool is_due = false;
        if (d->dataset && text_same_name(d->dataset->def.id, t->table->id))
            TRY(projection_is_behind(r->lake, d, &is_due));
        if (is_due)
            TRY(run(r, t->person, d->def.id, false));
    }
    return NULL;
}

static tarn_error *catch_up_export(const runner *r, const char *id, const GPtrArray *targets,
                                   json *unreached) {
    const export_def *e =
        (const export_def *)project_get(workspace_project(r->workspace), DEFINITION_EXPORT, id);
    g_autoptr(record_log) log = NULL;
    TRY(export_record_open(r->lake, id, &log));
    const person *who = NULL;
    for (guint i = 0; i < targets->len; i++) {
        const target *t = targets->pdata[i];
        g_autoptr(table) head = NULL;
        TRY(table_open(r->lake, t->table->id, &head));
        if (t->table->is_exempt || !export_record_find(log, head))
            continue;
        if (e && export_selects(e, t->table->id) && table_version(head)->number != NO_VERSION)
            who = t->person;
        else
            unreached_add(unreached, "the copy of %s that the export %s once made", t->table->id,
                          id);
    }
    return who && !r->options.dry_run ? run(r, who, id, false) : NULL;
}

tarn_error *catch_up_exports(const runner *r, const GPtrArray *targets, json *unreached) {
    store *s = r->lake->store;
    g_autoptr(GPtrArray) folders = NULL;
    TRY(s->ops->list(s, EXPORTS_FOLDER, false, &folders));
    for (guint i = 0; i < folders->len; i++) {
        g_autofree char *id = g_path_get_basename(name_at(folders, i));
        TRY(catch_up_export(r, id, targets, unreached));
    }
    return NULL;
}
