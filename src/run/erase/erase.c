#include "run/erase/erase.h"

#include "base/text.h"
#include "run/core/erasures.h"
#include "run/core/perform.h"
#include "run/erase/catch_up.h"
#include "run/erase/traces.h"
#include "state/redact.h"

enum {
    RETRIES = 2,
    LONGEST_VALUE_BYTES = 1024,
};

typedef struct {
    const erase_request *request;
    GPtrArray *reached;
    char *secret_key;
    char *name; // Stands for the person in the lake.
    person person;
    json *unreached, *report;
    // While it runs.
    const runner *runner;
    const char *run_id;
    GPtrArray *targets;
    int64_t number; // In the lake's list.
    int64_t inbox_files, blobs, texts;
} erasure;

static void erasure_clear(erasure *e) {
    g_clear_pointer(&e->reached, g_ptr_array_unref);
    g_free(e->secret_key);
    g_free(e->name);
    person_clear(&e->person);
    json_free(e->unreached);
    json_free(e->report);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(erasure, erasure_clear)

typedef tarn_error *(*table_work)(erasure *e, target *t);

static tarn_error *each_table(erasure *e, table_work work) {
    for (guint i = 0; i < e->targets->len; i++) {
        target *t = e->targets->pdata[i];
        if (!t->table->is_exempt)
            TRY_AS(work(e, t), "%s", t->table->id);
    }
    return NULL;
}

static tarn_error *open_table(G_GNUC_UNUSED erasure *e, target *t) {
    return target_open(t);
}

static tarn_error *search(G_GNUC_UNUSED erasure *e, target *t) {
    return target_search(t);
}

static tarn_error *count(G_GNUC_UNUSED erasure *e, target *t) {
    TRY(target_search(t));
    t->has_run = t->found.is_in_newest && (t->table->is_computed || t->table->needs_rebuild);
    t->versions_lost = t->found.versions;
    return target_count(t);
}

static tarn_error *fence(erasure *e, target *t) {
    // A history's rows are those of its dataset, which has left them out.
    return purge_fence(&t->purge, e->number, t->table->is_history ? NULL : t->by_columns);
}

static tarn_error *fence_loaded(erasure *e, target *t) {
    return t->inputs->len == 0 ? fence(e, t) : NULL;
}

// The fence comes once its inputs are rid of the person, so whatever commits after it has not read
// them.
static tarn_error *remove_from_newest(erasure *e, target *t) {
    TRY(catch_up_table(e->runner, t));
    if (t->table->is_exempt)
        return NULL;
    if (t->inputs->len > 0)
        TRY(fence(e, t));
    TRY(target_search(t));
    TRY(target_remove(t, e->run_id));
    TRY(target_search(t));
    return catch_up_projections(e->runner, t);
}

// A run that pinned an old version before it was given up may still be at work.
static tarn_error *remove_past(erasure *e, target *t) {
    if (t->inputs->len > 0)
        TRY(fence(e, t));
    tarn_error *fault = purge_past(&t->purge, &t->found);
    t->versions_lost = MAX(t->versions_lost, t->found.versions);
    return fault;
}

static tarn_error *redact(erasure *e) {
    int64_t found = 0;
    TRY(state_redact(workspace_state(e->runner->workspace), e->person.texts,
                     !e->request->is_confirmed, &found));
    e->texts += found;
    return NULL;
}

// What only their rows tell is used or noted before those go, so that a crash does not lose it.
static tarn_error *remove_from_tables(void *self) {
    erasure *e = self;
    TRY(each_table(e, search));
    TRY(traces_note_blobs(e->runner->lake, e->name, &e->person));
    TRY(redact(e));
    for (guint i = 0; i < e->targets->len; i++) {
        target *t = e->targets->pdata[i];
        TRY_AS(remove_from_newest(e, t), "%s", t->table->id);
    }
    TRY(traces_note_blobs(e->runner->lake, e->name, &e->person));
    TRY(catch_up_exports(e->runner, e->targets, e->unreached));
    return each_table(e, remove_past);
}

static tarn_error *erase_everywhere(erasure *e) {
    const runner *r = e->runner;
    TRY(each_table(e, open_table));
    TRY(erasures_add(r->lake, e->secret_key, e->person.subject_id, e->person.spellings, e->run_id,
                     &e->number));
    TRY(each_table(e, fence_loaded));
    TRY(catch_up_inboxes(r, e->targets));
    TRY(load_retry(r->lake->job, RETRIES, remove_from_tables, e));
    TRY(traces_search_inboxes(r->lake, &e->person, e->unreached, &(int64_t){0}));
    TRY(traces_remove_blobs(r, e->name, &e->person, e->unreached, &e->blobs));
    TRY(traces_remove_copies(workspace_project(r->workspace), r->lake));
    TRY(redact(e));
    TRY(state_compact(workspace_state(r->workspace)));
    return erasures_finish(r->lake, e->number);
}

static tarn_error *preview(erasure *e) {
    TRY(each_table(e, count));
    TRY(catch_up_exports(e->runner, e->targets, e->unreached));
    e->blobs = g_hash_table_size(e->person.blobs);
    return redact(e);
}

static tarn_error *describe_table(erasure *e, target *t) {
    const char *id = t->table->id;
    if (t->found.is_in_checkpoint)
        unreached_add(
            e->unreached,
            "a checkpoint of %s has the value, until its writer moves on; then erase again", id);
    if (!t->identity) {
        store *s = e->runner->lake->store;
        g_autoptr(GPtrArray) files = NULL;
        TRY(s->ops->list(s, id, true, &files));
        if (files->len > 0)
            unreached_add(
                e->unreached,
                "the files that an unfinished first write, drop or rename has left in the "
                "lake's folder %s",
                id);
        else if (t->inputs->len == 0)
            job_warn(e->runner->lake->job, "%s is listed, but not stored", id);
        return NULL;
    }
    json *item = json_push(json_get(e->report, "datasets"), json_new_object());
    json_add(item, "dataset", json_new_string(id));
    json_add(item, "rows", json_new_int(t->removed.rows));
    json_add(item, "rejects", json_new_int(t->removed.rejects));
    json_add(item, "rebuilt", json_new_boolean(t->has_run));
    json_add(item, "versions", json_new_int(t->versions_lost));
    return NULL;
}

static void add_lasting_limits(const erasure *e) {
    json *list = e->unreached;
    unreached_add(list, "the sources, and the project's own files");
    unreached_add(list, "datasets that the subject does not list, unless they are made from one");
    unreached_add(list, "rows and text that name the person only by another value");
    unreached_add(
        list, "backups, copies of exports, sent alerts, and other machines' branches and caches");
    unreached_add(list, "the scratch files and cached copies of running processes, until they end");
    if (e->runner->lake->store->cache_folder)
        unreached_add(list, "the old versions of objects, if the bucket keeps them");
    if (state_is_shared(workspace_state(e->runner->workspace)))
        unreached_add(list,
                      "the write-ahead log and the replicas of the state's PostgreSQL server");
}

static tarn_error *work(erasure *e) {
    const runner *r = e->runner;
    json_add(e->report, "subject", json_new_string(e->person.subject_id));
    json_add(e->report, "erased", json_new_boolean(e->request->is_confirmed));
    json_add(e->report, "run_id", json_new_string(e->request->is_confirmed ? e->run_id : NULL));
    json_add(e->report, "datasets", json_new_array());
    TRY(traces_list_branches(workspace_project(r->workspace),
                             json_add(e->report, "branches", json_new_array())));
    TRY(traces_search_inboxes(r->lake, &e->person, NULL, &e->inbox_files));
    TRY(e->request->is_confirmed ? erase_everywhere(e) : preview(e));
    TRY(each_table(e, describe_table));
    json_add(e->report, "inbox_files", json_new_int(e->inbox_files));
    json_add(e->report, "blobs", json_new_int(e->blobs));
    json_add(e->report, "texts", json_new_int(e->texts));
    add_lasting_limits(e);
    json_add(e->report, "not_reached", g_steal_pointer(&e->unreached));
    return NULL;
}

static tarn_error *body(const runner *r, G_GNUC_UNUSED journal *log, const void *self,
                        run_record *record) {
    erasure *e = (erasure *)self;
    g_autoptr(GPtrArray) targets = targets_new(r, e->reached, &e->person);
    e->runner = r;
    e->run_id = record->run_id;
    e->targets = targets;
    tarn_error *fault = work(e);
    for (guint i = 0; i < targets->len; i++)
        record->result.deleted += ((const target *)targets->pdata[i])->removed.rows;
    if (!fault || !e->request->is_confirmed)
        return fault;
    error_free(redact(e)); // The run that failed may have logged their rows.
    error_add(&fault, error_hint(error_new(fault->kind, "the erasure has not finished"),
                                 "the same command goes on from here"));
    return fault;
}

static tarn_error *check_value(const char *text) {
    size_t size = strlen(text);
    if (size == 0 || size > LONGEST_VALUE_BYTES || !text_is_utf8(text, size))
        return error_hint(error_new(TARN_INVALID, "the value must be UTF-8 text of 1 to %d bytes",
                                    LONGEST_VALUE_BYTES),
                          "give it as `tarn rows` prints it, without the quotes");
    return NULL;
}

// A value that no listed column could hold would erase nobody.
static tarn_error *check_fits(const erasure *e) {
    bool has_numbers = false;
    for (guint i = 0; i < e->reached->len; i++) {
        const reached_table *r = e->reached->pdata[i];
        if (r->has_texts)
            return NULL;
        has_numbers |= r->has_numbers;
    }
    if (!has_numbers || erased_is_number(e->request->value))
        return NULL;
    return error_hint(error_new(TARN_INVALID,
                                "the value is no number, and every column of %s holds numbers",
                                e->request->subject->def.id),
                      "give the value that the person's rows have in those columns");
}

tarn_error *erase_run(workspace *w, const erase_request *request, json **report) {
    const char *subject_id = request->subject->def.id;
    TRY(error_deny(check_value(request->value), DENIED_BAD_REQUEST));
    g_auto(erasure) e = {request, .unreached = json_new_array(), .report = json_new_object()};
    tarn_error *unfit =
        reach_find(w, request->subject, request->may_rebuild, e.unreached, &e.reached);
    TRY(unfit && unfit->kind == TARN_INVALID ? error_deny(unfit, DENIED_CONFLICT) : unfit);
    TRY(error_deny(check_fits(&e), DENIED_BAD_REQUEST));
    TRY(erasures_load_key(workspace_project(w), workspace_lake(w), &e.secret_key));
    e.person = person_new(subject_id, request->value, e.secret_key);
    e.name = erased_digest(e.secret_key, subject_id, e.person.spellings[0]);
    run_plan plan = {.kind = "erase", .id = subject_id, .body = body, .subject = &e};
    run_options asked = {.dry_run = !request->is_confirmed, .trigger = request->trigger};
    g_autoptr(run_record) record = NULL;
    TRY(run_perform(w, &plan, &asked, &record));
    TRY(error_copy(record->error));
    *report = g_steal_pointer(&e.report);
    return NULL;
}
