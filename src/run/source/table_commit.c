#include "run/source/table_commit.h"

#include "base/clock.h"
#include "project/dataset/outline.h"
#include "run/source/mirror_sink.h"
#include "run/source/patches.h"

static source_sink *open_sink(const table_commit *c, const schema *input, batch_sink *next) {
    const lake *l = c->survey->runner->lake;
    return source_sink_new(&(source_sink_options){.job = l->job,
                                                  .engine = l->engine,
                                                  .input = input,
                                                  .hashed = c->table->hashed,
                                                  .secret_key = c->survey->secret_key,
                                                  .synced_at_us = c->mirror.synced_at_us},
                           next);
}

static tarn_error *read_connector(table_commit *c, table_read_request *request) {
    const survey *s = c->survey;
    g_autoptr(relay) shown = c->see_rows ? relay_new(c->sink, c->see_rows, c->context) : NULL;
    g_autoptr(source_sink) sink = open_sink(c, c->table->input, shown ? &shown->sink : c->sink);
    g_autoptr(patches) patched = NULL;
    if (c->method == READ_LOG && s->ops->sends_patches)
        patched =
            patches_new(&(patches_options){.job = s->runner->lake->job,
                                           .plan = &c->table->plan,
                                           .next = source_sink_input(sink),
                                           .stored = c->pending == PENDING_NONE ? c->start : NULL,
                                           .disguised = c->table->hashed,
                                           .ops = s->ops,
                                           .connector = s->connector,
                                           .has_fetched = &c->has_fetched});
    TRY(s->ops->read(s->connector, request,
                     patched ? patches_sink(patched) : source_sink_input(sink)));
    return source_sink_finish(sink);
}

// The version after which all are a follower's own.
static int64_t find_followed_since(const table_commit *c) {
    const version_info *version = table_version(c->start);
    bool goes_on =
        c->table->checkpoint.is_followed && g_strcmp0(version->producer.kind, "source") == 0;
    return goes_on ? c->table->checkpoint.followed_since : version->number;
}

static json *checkpoint_after(const table_commit *c, const table_read_request *request) {
    const mirrored_table *t = c->table;
    g_autofree char *mark = mirroring_key_mark(c->survey, t);
    bool moves = request->next_position && !request->resume;
    const json *position = moves ? request->next_position : request->position;
    return mirror_checkpoint_to_json(
        &(mirror_checkpoint){.shape = t->shape,
                             .hashed = t->hashed,
                             .emptied = t->emptied,
                             .key_mark = mark,
                             .position = t->plan.follows == READ_COMPLETE ? NULL : position,
                             .is_followed = c->survey->series && t->plan.follows == READ_LOG,
                             .followed_since = find_followed_since(c),
                             .is_unfinished = c->chunk_rows > 0,
                             .chunk = c->chunk_rows ? request->next_chunk : NULL});
}

static tarn_error *read_rows(void *context, batch_sink *sink, checkpoint *position) {
    table_commit *c = context;
    const mirrored_table *t = c->table;
    // The transaction notices a rival's commit only from its own start, and the plan is older.
    if (!mirroring_knows_checkpoint(t, position->value))
        return error_hint(error_new(TARN_FAILED,
                                    "overtaken: %s was written, restored or dropped "
                                    "since this run began",
                                    t->dataset_id),
                          "nothing was committed; run it again");
    if (c->kind == COMMIT_COPY)
        return rebuild_copy_rows(c->survey, t, sink);
    if (c->kind == COMMIT_IDLE)
        return NULL;
    c->sink = sink;
    table_read_request request = {.plan = &t->plan,
                                  .method = c->method,
                                  .position = t->plan.position,
                                  .chunk_rows = c->chunk_rows,
                                  .repeats = t->plan.has_own_key || c->method == READ_LOG
                                                 ? REPEATS_REPLACE
                                                 : REPEATS_MUST_MATCH,
                                  .resume = c->pending == PENDING_ADD ? t->checkpoint.chunk : NULL};
    tarn_error *error = c->kind == COMMIT_READ ? read_connector(c, &request) : NULL;
    if (c->kind == COMMIT_GIVEN) {
        request.next_position = position_moved(request.position, c->pass_position);
        error = c->give_rows(c->context, c->survey, t, sink);
    }
    c->coverage = c->chunk_rows ? SAW_PART : request.coverage;
    c->repeats = request.repeats;
    json_free(c->next_checkpoint);
    c->next_checkpoint = checkpoint_after(c, &request);
    json_free(request.next_position);
    json_free(request.next_chunk);
    return error ? error : checkpoint_set(position, c->next_checkpoint);
}

typedef struct {
    const table_commit *commit;
    batch_sink *sink;
    batch_lane *lane;
} fetching;

static tarn_error *fetch_keys(void *context, batch *taken) {
    const fetching *f = context;
    g_autoptr(batch) keys = taken;
    const survey *s = f->commit->survey;
    return s->ops->fetch(s->connector, &f->commit->table->plan, keys, f->sink, f->lane);
}

// The stored columns by which the connector finds a row again. NULL if there are none.
static schema *fetching_columns(const survey *s, const mirrored_table *t) {
    const char *name = t->plan.table->fetched_by;
    const schema *stored = table_schema(t->stored);
    if (!s->ops->fetch || !stored)
        return NULL;
    if (name && (schema_find(t->input, name) < 0 || schema_find(stored, name) < 0))
        return NULL;
    const size_t *columns = name ? &(size_t){(size_t)schema_find(t->input, name)} : t->input->key;
    size_t count = name ? 1 : t->input->key_count;
    return layout_is_plain(t, columns, count) ? schema_project(t->input, columns, count) : NULL;
}

static tarn_error *settle_absent_rows(const table_commit *c, txn *t) {
    // After a change of server, an unlisted row is the old server's, and is not looked for.
    if (c->coverage == SAW_ALL || (c->coverage == SAW_LISTED && c->survey->is_rebound)) {
        txn_declare_complete(t);
        return NULL;
    }
    g_autoptr(schema) wanted =
        c->coverage == SAW_LISTED ? fetching_columns(c->survey, c->table) : NULL;
    if (!wanted)
        return NULL;
    txn_declare_complete(t);
    g_autoptr(source_sink) sink = open_sink(c, c->table->input, c->sink);
    fetching f = {.commit = c, .sink = source_sink_input(sink)};
    f.lane = f.sink->open_lane(f.sink);
    TRY(txn_read_missing(t, wanted, fetch_keys, &f));
    return f.lane->close(f.lane);
}

static tarn_error *finish_read(void *context, txn *t) {
    const table_commit *c = context;
    txn_set_repeat_rule(t, c->repeats);
    return settle_absent_rows(c, t);
}

void table_commit_add_result(txn_result *total, const txn_result *part) {
    total->rows_read += part->rows_read;
    total->inserted += part->inserted;
    total->updated += part->updated;
    total->deleted += part->deleted;
    total->version = part->version;
    total->new_version |= part->new_version;
    total->is_in_tail |= part->is_in_tail;
}

// A refused row stays in a log after the table has lost it, and would fail every later run. So the
// table itself is asked, unless that is slow.
static tarn_error *refusal_to_gap(const table_commit *c, tarn_error *error) {
    if (!error || error->kind != TARN_REFUSED || c->method != READ_LOG ||
        c->table->plan.table->is_slow)
        return error;
    g_autoptr(tarn_error) refused = error;
    return error_new(TARN_CURSOR_GAP, "a row of the log was refused (%s)", refused->message);
}

// A follower's tables have tails unless their definitions say otherwise.
static tail_rule find_tail(const survey *s, const mirrored_table *t, const dataset_def *outline) {
    tail_rule rule = project_tail_of(workspace_project(s->runner->workspace), t->dataset_id);
    bool is_written = options_get(s->source->def.options, "tail") ||
                      (outline && options_get(outline->def.options, "tail"));
    rule.is_on |= s->series && !is_written;
    return rule;
}

static tarn_error *note_start(void *context, const table *start, G_GNUC_UNUSED bool *needless,
                              G_GNUC_UNUSED const schema **columns) {
    ((table_commit *)context)->start = start;
    return NULL;
}

static tarn_error *load_rows(table_commit *c, run_record *part) {
    const survey *s = c->survey;
    const mirrored_table *t = c->table;
    const dataset_def *outline =
        outline_find(workspace_project(s->runner->workspace), t->dataset_id);
    g_autoptr(schema) outlined = NULL;
    if (outline && c->kind != COMMIT_COPY && !c->skips_outline)
        TRY(outline_fill(outline, t->schema, &outlined));
    dataset_def into = {.def.id = t->dataset_id, .schema = outlined ? outlined : t->schema};
    into.checks = outlined ? outline->checks : NULL;
    if (c->method == READ_LOG)
        into.tail = find_tail(s, t, outline);
    load l = {.into = &into,
              .policy = s->source->policy,
              .checkpoint = {.any = true},
              .empty_makes_version = true,
              .mirror = &c->mirror,
              .pending = c->pending,
              .leaves_flush = s->series != NULL,
              .prepare = note_start,
              .read = read_rows,
              .after_read = finish_read,
              .context = c};
    if (s->series)
        l.series = (commit_of_series){s->series->id, ++s->series->commits, c->made_us};
    l.policy.timeout_us = 0; // One limit holds for all tables together.
    runner r = *s->runner;
    r.options.full = false; // The plan has already set the position aside.
    // A run that was taken over reads every table again, so that the connector's memory is true.
    r.options.claim = NULL;
    // Readers are kept from the versions since FOLLOWED_SINCE, so none may be another writer's.
    r.options.expects_version = s->series && c->method == READ_LOG;
    r.options.expected_version = t->version;
    return load_run(&r, &l, part);
}

// The lake recognises a commit by its run's id, so hidden commits get ids of their own.
static tarn_error *open_part(const table_commit *c, const run_record *record, run_record **out) {
    const survey *s = c->survey;
    bool needs_id = !s->series && (c->pending == PENDING_START || c->pending == PENDING_ADD);
    if (s->runner->options.claim && !needs_id)
        TRY(table_has_run(
            c->table->stored,
            &(producer){.kind = "source", .id = s->source->def.id, .run_id = record->run_id},
            &needs_id));
    *out =
        run_record_new(needs_id ? NULL : record->run_id, record->kind, record->id, record->trigger);
    (*out)->dataset = g_strdup(c->table->dataset_id);
    (*out)->source = g_strdup(s->source->def.id);
    (*out)->dry_run = record->dry_run;
    return NULL;
}

tarn_error *table_commit_run(table_commit *c, run_record *record) {
    mirrored_table *t = c->table;
    c->mirror = (mirror_options){!c->survey->source->removes_deleted, clock_now_us(), t->retired};
    g_autoptr(run_record) part = NULL;
    TRY(open_part(c, record, &part));
    tarn_error *error = refusal_to_gap(c, load_rows(c, part));
    if (c->kind != COMMIT_COPY && !(error && error->kind == TARN_CURSOR_GAP))
        table_commit_add_result(&record->result, &part->result);
    if (!error && !record->dry_run)
        t->version = part->result.version;
    if (!error && c->next_checkpoint && !record->dry_run) {
        mirroring_take_checkpoint(t, g_steal_pointer(&c->next_checkpoint));
        mirroring_set_position(t, t->checkpoint.position);
    }
    g_clear_pointer(&c->next_checkpoint, json_free);
    return error;
}
