#include "ops/runs/history.h"

#include "base/arena.h"
#include "ops/data/datasets.h"
#include "ops/internal.h"
#include "ops/runs/shown_rows.h"
#include "run/core/query_checks.h"
#include "run/kinds.h"
#include "state/history.h"
#include "state/runs/logs.h"

enum {
    RUNS_A_READ = 200
};

// Fails unless `id` is that of something which has runs, or could have.
static tarn_error *find_owner(ops_context *ops, const char *noun, const char *id) {
    g_autoptr(GPtrArray) ids = NULL;
    TRY(ops_list_datasets(ops, &ids));
    for (const run_kind *kind = run_kinds; kind->name; kind++) {
        if (kind->defined_as == DEFINITION_KINDS) {
            g_ptr_array_add(ids, g_strdup(kind->name));
            continue;
        }
        const GPtrArray *declared = project_definitions(ops->project, kind->defined_as);
        for (guint i = 0; i < declared->len; i++)
            g_ptr_array_add(ids, g_strdup(((const definition *)declared->pdata[i])->id));
    }
    g_ptr_array_add(ids, NULL);
    const char *const *known = (const char *const *)ids->pdata;
    return g_strv_contains(known, id)
               ? NULL
               : ops_not_found_among(noun, id, known, "`tarn runs` lists the runs");
}

tarn_error *ops_list_runs(ops_context *ops, const char *id, int64_t limit, GPtrArray **out) {
    TRY(ops_need_admin(ops, "list every run"));
    TRY(state_list_runs(ops->state, id, limit, out));
    // A definition that has been removed keeps its history.
    return id && (*out)->len == 0 ? find_owner(ops, "sync, pipeline, step or dataset", id) : NULL;
}

tarn_error *ops_walk_runs(ops_context *ops, const char *id, int64_t after_started_us,
                          const char *after_run_id, ops_run_handler handler, void *context) {
    g_autoptr(arena) memory = arena_new();
    run_position from = {after_started_us, after_run_id};
    for (bool more = true; more;) {
        g_autoptr(GPtrArray) runs = NULL;
        TRY(state_list_runs_before(ops->state, id, from, RUNS_A_READ, &runs));
        more = runs->len == RUNS_A_READ;
        for (guint i = 0; i < runs->len; i++) {
            run_record *run = runs->pdata[i];
            ops_hide_checked_rows(ops, run);
            from = (run_position){run->started_us, arena_strdup(memory, run->run_id)};
            if (ops_sees_runs(ops, run->kind, run->id) && !handler(context, run))
                return NULL;
        }
    }
    return NULL;
}

static tarn_error *find_newest_run(ops_context *ops, const char *id, run_record **out) {
    g_autoptr(GPtrArray) newest = NULL;
    TRY(state_list_runs(ops->state, id, 1, &newest));
    if (newest->len > 0) {
        *out = g_ptr_array_steal_index(newest, 0);
        return NULL;
    }
    TRY(find_owner(ops, "run", id));
    return error_hint(error_new(TARN_INVALID, "%s has no run yet", id),
                      "`tarn runs` lists the runs");
}

tarn_error *ops_find_run(ops_context *ops, const char *name, run_record **out) {
    g_autoptr(run_record) run = NULL;
    if (g_str_is_ascii(name))
        TRY(state_find_run(ops->state, name, &run));
    if (run && ops_sees_runs(ops, run->kind, run->id)) {
        ops_hide_checked_rows(ops, run);
        *out = g_steal_pointer(&run);
        return NULL;
    }
    return ops_is_local(ops) ? find_newest_run(ops, name, out) : ops_not_found("run", name);
}

typedef struct {
    log_line_handler handler;
    void *context;
} log_reader;

static tarn_error *give_without_rows(void *context, const log_line *line) {
    const log_reader *reader = context;
    g_autofree char *text = shown_rows_remove(line->text);
    log_line shorter = *line;
    shorter.text = text;
    return reader->handler(reader->context, &shorter);
}

tarn_error *ops_read_log(ops_context *ops, const char *name, int64_t skipped, int64_t limit,
                         log_line_handler handler, void *context) {
    g_autoptr(run_record) run = NULL;
    TRY(ops_find_run(ops, name, &run));
    if (ops_sees_checked_rows(ops, run))
        return state_read_log(ops->state, run->run_id, skipped, limit, handler, context);
    return state_read_log(ops->state, run->run_id, skipped, limit, give_without_rows,
                          &(log_reader){handler, context});
}

typedef struct {
    const char *run_id;
    ops_reject_handler handler;
    void *context;
    bool found;
} reject_search;

static tarn_error *read_rejects_in(ops_context *ops, const char *dataset_id,
                                   reject_search *search) {
    g_autoptr(table) t = NULL;
    TRY(table_open(ops_lake(ops), dataset_id, &t));
    g_autofree char *path = NULL;
    TRY(table_rejects(t, search->run_id, &path));
    if (!path)
        return NULL;
    search->found = true;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    if (!file)
        return error_new(TARN_FAILED, "cannot read %s", path);
    const char *line = g_mapped_file_get_contents(file);
    for (size_t left = g_mapped_file_get_length(file); left > 0;) {
        const char *end = memchr(line, '\n', left);
        size_t size = end ? (size_t)(end - line) + 1 : left;
        TRY(search->handler(search->context, line, size));
        line += size;
        left -= size;
    }
    return NULL;
}

// The ids are borrowed from the record.
static GPtrArray *datasets_of(const run_record *run) {
    GPtrArray *ids = g_ptr_array_new();
    for (guint i = 0; i < (run->steps ? run->steps->len : 1); i++) {
        const run_record *part = run->steps ? run->steps->pdata[i] : run;
        if (part->dataset &&
            !g_ptr_array_find_with_equal_func(ids, part->dataset, g_str_equal, NULL))
            g_ptr_array_add(ids, part->dataset);
    }
    return ids;
}

tarn_error *ops_read_rejects(ops_context *ops, const char *name, ops_reject_handler handler,
                             void *context) {
    g_autoptr(run_record) run = NULL;
    g_autoptr(tarn_error) unknown = ops_find_run(ops, name, &run);
    g_autoptr(GPtrArray) ids = run ? datasets_of(run) : NULL;
    // Rejects lie in the lake, so they outlast the history of runs.
    if (!run && ops_is_local(ops))
        TRY(lake_list(ops_lake(ops), &ids));
    reject_search search = {
        .run_id = run ? run->run_id : name, .handler = handler, .context = context};
    for (guint i = 0; ids && i < ids->len; i++)
        if (ops_may(ops, GRANT_VIEW_DATASET, ids->pdata[i]))
            TRY(read_rejects_in(ops, ids->pdata[i], &search));
    return search.found ? NULL : g_steal_pointer(&unknown);
}

// A definition's id stands for its run that is at work, rather than a newer one that waits.
static tarn_error *choose_run(ops_context *ops, const char *id, run_record **out) {
    TRY(ops_find_run(ops, id, out));
    if (!g_str_equal((*out)->id, id))
        return NULL;
    g_autoptr(GPtrArray) latest = NULL;
    TRY(state_list_latest_runs(ops->state, (*out)->kind, id, &latest));
    for (guint i = 0; i < latest->len; i++) {
        const run_record *r = latest->pdata[i];
        if (!run_has_ended(r) && (*out)->status != RUN_RUNNING) {
            run_record_free(*out);
            *out = g_steal_pointer(&latest->pdata[i]);
        }
    }
    return NULL;
}

tarn_error *ops_cancel_run(ops_context *ops, const char *name, run_record **out) {
    g_autoptr(run_record) chosen = NULL;
    TRY(choose_run(ops, name, &chosen));
    TRY(ops_need_run(ops, chosen->kind, chosen->id, "cancel such a run"));
    bool was_open = false;
    TRY(queue_cancel(ops->state, chosen->run_id, &was_open));
    g_autoptr(run_record) now = NULL;
    TRY(ops_find_run(ops, chosen->run_id, &now));
    if (was_open) {
        *out = g_steal_pointer(&now);
        return NULL;
    }
    tarn_error *e =
        error_new(TARN_FAILED, "run %s of %s has already ended: it %s%s", now->run_id, now->id,
                  now->status == RUN_CANCELLED ? "was " : "", run_status_names[now->status]);
    return error_deny(error_hint(e, "`tarn status` shows what is running or queued"),
                      DENIED_CONFLICT);
}
