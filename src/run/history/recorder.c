#include "run/history/recorder.h"

#include "model/schema/history_columns.h"
#include "project/ingest/history.h"
#include "run/history/rewrite.h"

struct recorder {
    runner runner;
    const source_def *source;
    const char *input_id;
    run_record *record;
    char *id;
    arena *memory;
    json *committed; // The position that the stored history must have.
    history_position at;
    schema *columns;    // The history's, once the span is committed. NULL before the first.
    version_span *span; // What is added and not committed, or NULL.
    bool is_run_id_used, has_committed;
};

static tarn_error *check_is_history(const table *stored, const history_position *at) {
    if (!table_schema(stored) || at->input_identity)
        return NULL;
    return error_hint(error_new(TARN_INVALID, "a dataset that is no history has this id"),
                      "remove history, or move that dataset away: `tarn rename %s NEW`, then `tarn "
                      "drop %s --yes` to free its id",
                      table_id(stored), table_id(stored));
}

tarn_error *recorder_open(const runner *r, const source_def *source, const table *input,
                          run_record *record, recorder **out) {
    g_autoptr(recorder) rec = g_new(recorder, 1);
    *rec = (recorder){*r,
                      source,
                      table_id(input),
                      record,
                      .id = g_strconcat(HISTORY_PREFIX, table_id(input), NULL),
                      .memory = arena_new()};
    // The position alone says what is left to do.
    rec->runner.options.full = false;
    rec->runner.options.claim = NULL;
    TRY(id_check(rec->id));
    g_autoptr(table) stored = NULL;
    TRY(table_open(r->lake, rec->id, &stored));
    TRY(history_position_read(stored, rec->memory, &rec->at));
    TRY(check_is_history(stored, &rec->at));
    producer writer = history_writer(rec->id);
    writer.run_id = record->run_id;
    TRY(table_has_run(stored, &writer, &rec->is_run_id_used));
    rec->committed = history_position_to_json(&rec->at);
    rec->columns = table_schema(stored) ? schema_ref(table_schema(stored)) : NULL;
    record->result.version = table_version(stored)->number;
    *out = g_steal_pointer(&rec);
    return NULL;
}

void recorder_free(recorder *rec) {
    if (!rec)
        return;
    span_free(rec->span);
    schema_unref(rec->columns);
    json_free(rec->committed);
    arena_free(rec->memory);
    g_free(rec->id);
    g_free(rec);
}

const history_position *recorder_position(const recorder *rec) {
    return &rec->at;
}

// One commit: of a rewrite, or else of the span.
typedef struct {
    recorder *recorder;
    const rewrite_request *request;
    history_rewrite *rewrite;
    const table *start;
    json *position;
} committing;

static tarn_error *check_position(const recorder *rec, const table *stored) {
    history_position at;
    TRY(history_position_read(stored, rec->memory, &at));
    g_autoptr(json) found = history_position_to_json(&at);
    if (json_equal(found, rec->committed))
        return check_is_history(stored, &at);
    return error_hint(error_new(TARN_TRANSIENT, "overtaken: another run has written %s", rec->id),
                      "nothing is lost; run it again");
}

static tarn_error *prepare(void *context, const table *start, G_GNUC_UNUSED bool *needless,
                           const schema **columns) {
    committing *c = context;
    TRY(check_position(c->recorder, start));
    c->start = start;
    if (!c->request)
        return NULL;
    TRY(history_rewrite_open(c->request, start, &c->rewrite));
    *columns = history_rewrite_columns(c->rewrite);
    return NULL;
}

static tarn_error *read_rows(void *context, batch_sink *sink, checkpoint *position) {
    const committing *c = context;
    TRY(c->rewrite ? history_rewrite_rows(c->rewrite, sink)
                   : span_write(c->recorder->span, c->start, sink));
    return checkpoint_set(position, c->position);
}

// The lake's fence fails a run for good, but this one can go on from where its rival has ended.
static tarn_error *blame_rival(const recorder *rec, tarn_error *error) {
    if (error->kind != TARN_FAILED)
        return error;
    g_autoptr(table) stored = NULL;
    g_autoptr(tarn_error) unopened = table_open(rec->runner.lake, rec->id, &stored);
    g_autoptr(tarn_error) moved = unopened ? NULL : check_position(rec, stored);
    if (!moved || moved->kind != TARN_TRANSIENT)
        return error;
    error_free(error);
    return g_steal_pointer(&moved);
}

static void add_result(txn_result *total, const txn_result *part, bool counts_rows) {
    total->version = part->version;
    total->new_version |= part->new_version;
    if (!counts_rows)
        return;
    total->rows_read += part->rows_read;
    total->inserted += part->inserted;
    total->updated += part->updated;
    total->is_in_tail |= part->is_in_tail;
}

static tarn_error *commit(committing *c, const history_position *next) {
    recorder *rec = c->recorder;
    if (rec->has_committed && rec->record->dry_run)
        return NULL;
    g_autoptr(json) position = history_position_to_json(next), inputs = json_new_object();
    c->position = position;
    json_add(inputs, rec->input_id, json_new_int(next->version));
    dataset_def into = {.def.id = rec->id,
                        .schema = c->request ? NULL : rec->columns,
                        .tail = project_tail_of(workspace_project(rec->runner.workspace), rec->id)};
    load l = {.into = &into,
              .policy.mode = c->request ? MODE_SNAPSHOT : MODE_MERGE,
              .inputs = inputs,
              .checkpoint.any = true,
              .empty_makes_version = true,
              .writes_history = true,
              .prepare = prepare,
              .read = read_rows,
              .context = c};
    // The lake recognises a commit by its run's id, so later ones get ids of their own.
    g_autoptr(run_record) part = run_record_new(rec->is_run_id_used ? NULL : rec->record->run_id,
                                                "step", rec->id, rec->record->trigger);
    part->dataset = g_strdup(rec->id);
    part->dry_run = rec->record->dry_run;
    tarn_error *error = load_run(&rec->runner, &l, part);
    if (error)
        return blame_rival(rec, error);
    add_result(&rec->record->result, &part->result, !c->request);
    json_free(rec->committed);
    rec->committed = g_steal_pointer(&position);
    rec->is_run_id_used = rec->has_committed = true;
    return NULL;
}

static tarn_error *commit_span(recorder *rec) {
    if (rec->span)
        TRY(commit(&(committing){.recorder = rec}, &rec->at));
    g_clear_pointer(&rec->span, span_free);
    return NULL;
}

// Gives the history the columns to take rows of `input`, and hides what it must.
static tarn_error *begin_span(recorder *rec, const schema *input, hidden_columns hidden) {
    TRY(commit_span(rec));
    g_autoptr(schema) wanted = NULL;
    TRY_AS(history_columns(rec->columns, input, NULL, &wanted), "input %s", rec->input_id);
    history_position next = rec->at;
    hiding_note(&next, hidden, rec->memory);
    rewrite_request request = {project_settings_of(workspace_project(rec->runner.workspace)),
                               &rec->at, input, hidden};
    if (rec->columns && history_rewrite_is_needed(&request, rec->columns, wanted)) {
        job_log(rec->runner.lake->job, LOG_INFO,
                "its rows are rewritten for a new type or key, or to hide a column");
        committing c = {.recorder = rec, .request = &request};
        tarn_error *error = commit(&c, &next);
        g_autoptr(history_rewrite) rewrite = c.rewrite;
        TRY(error);
        if (rewrite) {
            schema_unref(wanted);
            wanted = schema_ref(history_rewrite_columns(rewrite));
        }
    }
    rec->at = next;
    schema_unref(rec->columns);
    rec->columns = g_steal_pointer(&wanted);
    rec->span = span_new(rec->runner.lake->job, rec->columns, input);
    return NULL;
}

// Whether the history's open rows are those of `before`, as they read in the columns of `version`.
static bool follows_on(const recorder *rec, const table *before, const table *version) {
    const char *retyped = NULL;
    if (!before || history_position_in(&rec->at, before) != table_version(before)->number ||
        changes_find_reset(before, version, &retyped) != RESET_NONE)
        return false;
    const schema *then = table_schema(before), *now = table_schema(version);
    for (const column *c = now->columns; c < now->columns + now->column_count; c++) {
        int at = schema_find(then, c->name);
        if (at >= 0 ? !type_equal(then->columns[at].type, c->type)
                    : history_find_column(rec->columns, c->name) >= 0)
            return false;
    }
    return then->has_own_synced_at == now->has_own_synced_at;
}

tarn_error *recorder_add(recorder *rec, const table *before, const table *version,
                         const changed_rows *c) {
    g_autoptr(arena) memory = arena_new();
    hidden_columns hidden;
    TRY(hiding_of_version(rec->source, version, memory, &hidden));
    bool is_change = follows_on(rec, before, version);
    if (!rec->span || !is_change || !span_takes(rec->span, c) ||
        !schema_same_columns(table_schema(before), table_schema(version)) ||
        !hiding_equal(rec->at.hidden, hidden))
        TRY(begin_span(rec, table_schema(version), hidden));
    // A dataset that was made again may have earlier times, after a clock was set back.
    int64_t time_us = MAX(table_version(version)->created_us, rec->at.time_us + 1);
    TRY(is_change ? span_add_changes(rec->span, c, time_us)
                  : span_add_whole(rec->span, version, time_us));
    if (!is_change)
        rec->at.input_identity = arena_strdup(rec->memory, table_identity(version));
    rec->at.version = table_version(version)->number;
    rec->at.time_us = time_us;
    return NULL;
}

tarn_error *recorder_finish(recorder *rec, const table *newest) {
    hidden_columns hidden;
    TRY(hiding_of_version(rec->source, newest, rec->memory, &hidden));
    if (history_position_in(&rec->at, newest) == table_version(newest)->number &&
        !hiding_equal(rec->at.hidden, hidden))
        TRY(begin_span(rec, table_schema(newest), hidden));
    return commit_span(rec);
}
