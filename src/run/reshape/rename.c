#include "run/reshape/rename.h"

#include "base/text.h"
#include "lake/history/rename.h"
#include "project/dataset/dataset.h"
#include "project/ingest/history.h"
#include "run/consumers/history_position.h"
#include "run/core/perform.h"
#include "state/runs/reads.h"

enum {
    RENAME_RETRIES = 2
};

typedef struct {
    const project *project;
    rename_request dataset, history;
    char *history_from, *history_to;
    bool moves_history;
} renaming;

static void renaming_clear(renaming *r) {
    g_free(r->history_from);
    g_free(r->history_to);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(renaming, renaming_clear)

static renaming renaming_new(const project *p, lake *l, const char *from, const char *to) {
    const step_def *step = (const step_def *)project_get(p, DEFINITION_STEP, from);
    bool step_keeps_id = step && step->output && g_str_equal(step->output->def.id, to);
    renaming r = {p,
                  {l, from, to, .step_keeps_id = step_keeps_id},
                  .history_from = g_strconcat(HISTORY_PREFIX, from, NULL),
                  .history_to = g_strconcat(HISTORY_PREFIX, to, NULL)};
    r.history = (rename_request){l, r.history_from, .to = r.history_to};
    return r;
}

static bool ends_in_table(const char *id, const source_def *source, const char *mirrored_id) {
    return g_str_has_suffix(id, mirrored_id + strlen(source->prefix));
}

static bool is_mirror_of(const table *t, const source_def *source) {
    return table_has_writer(t, &(producer){.kind = "source", .id = source->def.id});
}

// A source finds each table under its prefix and the table's own name.
static tarn_error *check_sources(const renaming *r, const table *stored) {
    const char *from = r->dataset.from, *to = r->dataset.to;
    const source_def *before = project_source_of(r->project, from);
    const source_def *after = project_source_of(r->project, to);
    if (before && is_mirror_of(stored, before) && !ends_in_table(to, before, from))
        return error_hint(error_new(TARN_INVALID,
                                    "%s is a table of the source %s, so only its prefix can change",
                                    from, before->def.id),
                          "give it another name with a model, or list it in exclude_tables first");
    if (after && !(ends_in_table(from, after, to) && is_mirror_of(stored, after)))
        return error_hint(error_new(TARN_INVALID,
                                    "only the source %s writes to %s, and %s is not "
                                    "its copy of that table",
                                    after->def.id, to, from),
                          "choose an id outside its prefix");
    return NULL;
}

// SQL tells no ids apart by their case.
static tarn_error *check_namesakes(const rename_request *r) {
    g_autoptr(GPtrArray) ids = NULL;
    TRY(lake_list_folders(r->lake, &ids));
    for (guint i = 0; i < ids->len; i++) {
        const char *id = ids->pdata[i];
        bool is_stored = false;
        if (text_same_name(id, r->to) && !g_strv_contains(NAMES(r->from, r->to), id))
            TRY(lake_has(r->lake, id, &is_stored));
        if (is_stored)
            return error_hint(
                error_new(TARN_INVALID, "%s differs from the dataset %s only in case", r->to, id),
                "choose another id");
    }
    return NULL;
}

static tarn_error *check_beginning(const renaming *r) {
    g_autoptr(table) stored = NULL;
    TRY(table_open(r->dataset.lake, r->dataset.from, &stored));
    TRY(history_refuse_change(stored));
    if (project_history_input(r->project, r->dataset.to))
        return error_hint(error_new(TARN_INVALID, "%s is the id of a history", r->dataset.to),
                          "choose another id");
    TRY(check_sources(r, stored));
    return check_namesakes(&r->dataset);
}

// A dataset that merely has such an id stays where it is.
static tarn_error *check_history(renaming *r) {
    g_autoptr(table) stored = NULL;
    TRY(table_open(r->history.lake, r->history.from, &stored));
    g_autoptr(tarn_error) is_history = history_refuse_change(stored);
    if (is_history && is_history->kind != TARN_INVALID)
        return g_steal_pointer(&is_history);
    r->moves_history = is_history || !table_schema(stored);
    if (is_history)
        TRY(id_check(r->history.to));
    rename_progress progress = RENAME_NOTHING;
    return r->moves_history ? rename_find_progress(&r->history, &progress) : NULL;
}

static tarn_error *check_request(renaming *r) {
    const char *from = r->dataset.from, *to = r->dataset.to;
    TRY(id_check(from));
    TRY(id_check(to));
    if (dataset_id_flaw(to))
        return error_hint(error_new(TARN_INVALID, "a dataset's id %s", dataset_id_flaw(to)),
                          "choose another id");
    if (g_str_equal(from, to))
        return error_hint(error_new(TARN_INVALID, "%s has that id already", from),
                          "give the new id second");
    rename_progress progress = RENAME_NOTHING;
    TRY(rename_find_progress(&r->dataset, &progress));
    if (progress == RENAME_NOTHING)
        return error_hint(error_new(TARN_INVALID, "nothing is stored for %s", from),
                          "`tarn datasets` lists them; one with no rows needs only its definition "
                          "renamed");
    if (progress == RENAME_DUE)
        TRY(check_beginning(r));
    return check_history(r);
}

// The history goes first: while the dataset has none, upkeep keeps all its versions.
static tarn_error *move_all(void *context) {
    renaming *r = context;
    TRY(check_request(r));
    if (r->moves_history)
        TRY(rename_dataset(&r->history));
    return rename_dataset(&r->dataset);
}

static tarn_error *rename_body(const runner *run, G_GNUC_UNUSED journal *log,
                               G_GNUC_UNUSED const void *nothing, run_record *record) {
    g_auto(renaming) r =
        renaming_new(workspace_project(run->workspace), run->lake, record->id, record->dataset);
    r.dataset.lock = r.history.lock = run->lock;
    TRY(load_retry(run->lake->job, RENAME_RETRIES, move_all, &r));
    state_db *state = workspace_state(run->workspace);
    if (r.moves_history)
        TRY(state_rename_dataset(state, r.history.from, r.history.to));
    TRY(state_rename_dataset(state, r.dataset.from, r.dataset.to));
    g_autoptr(table) moved = NULL;
    TRY(table_open(run->lake, r.dataset.to, &moved));
    record->result.version = table_version(moved)->number;
    if (project_get(r.project, DEFINITION_DATASET, r.dataset.from) ||
        project_source_of(r.project, r.dataset.from))
        job_warn(run->lake->job, "the definitions still name %s; change that to %s", r.dataset.from,
                 r.dataset.to);
    return NULL;
}

tarn_error *run_rename(workspace *w, const char *from, const char *to, const char *trigger,
                       run_record **out) {
    g_auto(renaming) r = renaming_new(workspace_project(w), workspace_lake(w), from, to);
    TRY(check_request(&r));
    run_plan plan = {.kind = "rename", .id = from, .dataset_id = to, .body = rename_body};
    return run_perform(w, &plan, &(run_options){.trigger = trigger}, out);
}
