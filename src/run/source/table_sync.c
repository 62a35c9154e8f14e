// Brings one mirrored table up to date.
#include "base/clock.h"
#include "project/dataset/outline.h"
#include "run/source/mirror_sink.h"
#include "run/source/patches.h"
#include "run/source/survey.h"
#include "state/runs/sweeps.h"

enum {
    CHUNK_ROWS = 5000000,
    SLOW_CHUNK_ROWS = 50000,
    KEY_MARK_DIGITS = 8,
};

// A short digest of the secret key, to notice that it has changed. NULL if no column is hashed.
static char *key_mark(const survey *s, const mirrored_table *t) {
    if (!*t->hashed || !s->secret_key)
        return NULL;
    char *mark = g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)s->secret_key,
                                           strlen(s->secret_key), "key_mark", -1);
    mark[KEY_MARK_DIGITS] = '\0';
    return mark;
}

// A lake that was moved without its key would otherwise change every hash in silence.
static void warn_of_new_key(const survey *s, const mirrored_table *t) {
    g_autofree char *mark = key_mark(s, t);
    const char *stored = t->checkpoint.key_mark;
    if (mark && stored && !g_str_equal(mark, stored))
        job_warn(s->runner->lake->job,
                 "the secret key is not the one that this table was hashed with, so every hash "
                 "changes; if that is not meant, put the old secret_key back and run again");
}

// Rows that the source has deleted are never read again, so only a rebuild hides their values.
static bool hides_other_columns(const mirrored_table *t) {
    return !g_strv_equal(t->hashed, t->checkpoint.hashed) ||
           (*t->emptied && !g_strv_equal(t->emptied, t->checkpoint.emptied));
}

static bool checkpoint_holds(const survey *s, const mirrored_table *t) {
    return !(s->runner->options.full && t->plan.is_due) && !t->needs_rebuild &&
           g_strcmp0(t->checkpoint.shape, t->shape) == 0;
}

static tarn_error *is_sweep_due(const survey *s, const mirrored_table *t, bool *out) {
    bool has_own = t->override && t->override->sweep_us != NOT_SET;
    int64_t sweep_us = has_own ? t->override->sweep_us : s->source->sweep_us, last_us = 0;
    if (sweep_us == SWEEP_NEVER)
        return NULL;
    TRY(sweeps_last(workspace_state(s->runner->workspace), t->dataset_id, &last_us));
    *out = clock_now_us() - last_us >= sweep_us || last_us > clock_now_us();
    return NULL;
}

static void take_checkpoint(const survey *s, mirrored_table *t, json *stored) {
    json_free(t->stored_checkpoint);
    t->stored_checkpoint = stored;
    t->checkpoint = mirror_checkpoint_parse(stored, s->memory);
}

tarn_error *mirroring_prepare(const survey *s, mirrored_table *t) {
    g_autoptr(checkpoint) stored = checkpoint_new((checkpoint_type){.any = true});
    TRY(table_checkpoint(t->stored, &(producer){.kind = "source", .id = s->source->def.id},
                         stored));
    take_checkpoint(s, t, g_steal_pointer(&stored->value));
    if (t->stored_checkpoint && table_version(t->stored)->number != NO_VERSION)
        t->needs_rebuild |= hides_other_columns(t);
    t->plan.method = READ_COMPLETE;
    if (!checkpoint_holds(s, t))
        return NULL;
    t->plan.position = t->checkpoint.position;
    if (!t->plan.position || t->checkpoint.is_unfinished)
        return NULL;
    bool sweeps = false;
    TRY(is_sweep_due(s, t, &sweeps));
    t->plan.method = sweeps ? READ_COMPLETE : t->plan.follows;
    return NULL;
}

typedef enum {
    PASS_READ,   // From the connector.
    PASS_COPY,   // The stored rows, for a rebuild.
    PASS_REVEAL, // No rows.
} pass_kind;

// One commit.
typedef struct {
    const survey *survey;
    mirrored_table *table;
    pass_kind kind;
    read_method method;
    pending_use pending;
    int64_t chunk_rows;

    mirror_options mirror;
    batch_sink *sink; // The transaction's.
    read_coverage coverage;
    repeat_rule repeats;
    json *next_checkpoint;
} pass;

static source_sink *open_sink(const pass *p, const schema *input, batch_sink *next) {
    const lake *l = p->survey->runner->lake;
    return source_sink_new(&(source_sink_options){.job = l->job,
                                                  .engine = l->engine,
                                                  .input = input,
                                                  .hashed = p->table->hashed,
                                                  .secret_key = p->survey->secret_key,
                                                  .synced_at_us = p->mirror.synced_at_us},
                           next);
}

static tarn_error *read_connector(const pass *p, table_read_request *request) {
    const survey *s = p->survey;
    g_autoptr(source_sink) sink = open_sink(p, p->table->input, p->sink);
    g_autoptr(patches) patched = NULL;
    if (p->method == READ_LOG && s->ops->sends_patches)
        patched = patches_new(
            &(patches_options){.job = s->runner->lake->job,
                               .plan = &p->table->plan,
                               .next = source_sink_input(sink),
                               .stored = p->pending == PENDING_NONE ? p->table->stored : NULL,
                               .disguised = p->table->hashed,
                               .ops = s->ops,
                               .connector = s->connector});
    TRY(s->ops->read(s->connector, request,
                     patched ? patches_sink(patched) : source_sink_input(sink)));
    return source_sink_finish(sink);
}

static json *checkpoint_after(const pass *p, const table_read_request *request) {
    const mirrored_table *t = p->table;
    g_autofree char *mark = key_mark(p->survey, t);
    bool moves = request->next_position && !request->resume;
    const json *position = moves ? request->next_position : request->position;
    return mirror_checkpoint_to_json(
        &(mirror_checkpoint){.shape = t->shape,
                             .hashed = t->hashed,
                             .emptied = t->emptied,
                             .key_mark = mark,
                             .position = t->plan.follows == READ_COMPLETE ? NULL : position,
                             .is_unfinished = p->chunk_rows > 0,
                             .chunk = p->chunk_rows ? request->next_chunk : NULL});
}

static tarn_error *read_pass(void *context, batch_sink *sink, checkpoint *position) {
    pass *p = context;
    const mirrored_table *t = p->table;
    // The transaction notices a rival's commit only from its own start, and the plan is older.
    if (!position->value != !t->stored_checkpoint ||
        (t->stored_checkpoint && !json_equal(position->value, t->stored_checkpoint)))
        return error_hint(error_new(TARN_FAILED,
                                    "overtaken: %s was written, restored or dropped "
                                    "since this run began",
                                    t->dataset_id),
                          "nothing was committed; run it again");
    if (p->kind == PASS_COPY)
        return rebuild_copy_rows(p->survey, t, sink);
    p->sink = sink;
    table_read_request request = {.plan = &t->plan,
                                  .method = p->method,
                                  .position = t->plan.position,
                                  .chunk_rows = p->chunk_rows,
                                  .repeats = t->plan.has_own_key || p->method == READ_LOG
                                                 ? REPEATS_REPLACE
                                                 : REPEATS_MUST_MATCH,
                                  .resume = p->pending == PENDING_ADD ? t->checkpoint.chunk : NULL};
    tarn_error *error = p->kind == PASS_READ ? read_connector(p, &request) : NULL;
    p->coverage = p->chunk_rows ? SAW_PART : request.coverage;
    p->repeats = request.repeats;
    json_free(p->next_checkpoint);
    p->next_checkpoint = checkpoint_after(p, &request);
    json_free(request.next_position);
    json_free(request.next_chunk);
    return error ? error : checkpoint_set(position, p->next_checkpoint);
}

typedef struct {
    const pass *pass;
    batch_sink *sink;
    batch_lane *lane;
} fetching;

static tarn_error *fetch_keys(void *context, batch *taken) {
    const fetching *f = context;
    g_autoptr(batch) keys = taken;
    const survey *s = f->pass->survey;
    return s->ops->fetch(s->connector, &f->pass->table->plan, keys, f->sink, f->lane);
}

// Whether the columns may be stored, and shown to the source, as they are.
static bool are_plain(const mirrored_table *t, const size_t *columns, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (g_strv_contains(t->hashed, t->input->columns[columns[i]].name))
            return false;
    }
    return count > 0;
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
    return are_plain(t, columns, count) ? schema_project(t->input, columns, count) : NULL;
}

static tarn_error *settle_absent_rows(const pass *p, txn *t) {
    // After a change of server, an unlisted row is the old server's, and is not looked for.
    if (p->coverage == SAW_ALL || (p->coverage == SAW_LISTED && p->survey->is_rebound)) {
        txn_declare_complete(t);
        return NULL;
    }
    g_autoptr(schema) wanted =
        p->coverage == SAW_LISTED ? fetching_columns(p->survey, p->table) : NULL;
    if (!wanted)
        return NULL;
    txn_declare_complete(t);
    g_autoptr(source_sink) sink = open_sink(p, p->table->input, p->sink);
    fetching f = {.pass = p, .sink = source_sink_input(sink)};
    f.lane = f.sink->open_lane(f.sink);
    TRY(txn_read_missing(t, wanted, fetch_keys, &f));
    return f.lane->close(f.lane);
}

static tarn_error *finish_read(void *context, txn *t) {
    const pass *p = context;
    txn_set_repeat_rule(t, p->repeats);
    return settle_absent_rows(p, t);
}

static void add_result(txn_result *total, const txn_result *part) {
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
static tarn_error *refusal_to_gap(const pass *p, tarn_error *error) {
    if (!error || error->kind != TARN_REFUSED || p->method != READ_LOG ||
        p->table->plan.table->is_slow)
        return error;
    g_autoptr(tarn_error) refused = error;
    return error_new(TARN_CURSOR_GAP, "a row of the log was refused (%s)", refused->message);
}

static tarn_error *commit_pass(pass p, run_record *record) {
    const survey *s = p.survey;
    mirrored_table *t = p.table;
    p.mirror = (mirror_options){!s->source->removes_deleted, clock_now_us(), t->retired};
    g_autoptr(schema) outlined = NULL;
    const dataset_def *written =
        outline_find(workspace_project(s->runner->workspace), t->dataset_id);
    if (written && p.kind != PASS_COPY)
        TRY(outline_fill(written, t->schema, &outlined));
    dataset_def into = {.def.id = t->dataset_id, .schema = outlined ? outlined : t->schema};
    if (p.method == READ_LOG)
        into.tail = project_tail_of(workspace_project(s->runner->workspace), t->dataset_id);
    load l = {.into = &into,
              .policy = s->source->policy,
              .checkpoint = {.any = true},
              .empty_makes_version = true,
              .mirror = &p.mirror,
              .pending = p.pending,
              .read = read_pass,
              .after_read = finish_read,
              .context = &p};
    l.policy.timeout_us = 0; // One limit holds for all tables together.
    runner r = *s->runner;
    r.options.full = false; // The plan has already set the position aside.
    // A run that was taken over reads every table again, so that the connector's memory is true.
    r.options.claim = NULL;
    bool id_is_used = false;
    producer writer = {"source", s->source->def.id, record->run_id};
    if (s->runner->options.claim)
        TRY(table_has_run(t->stored, &writer, &id_is_used));

    // The lake recognises a commit by its run's id, so hidden commits get ids of their own.
    bool is_hidden = p.pending == PENDING_START || p.pending == PENDING_ADD;
    g_autoptr(run_record) part = run_record_new(is_hidden || id_is_used ? NULL : record->run_id,
                                                record->kind, record->id, record->trigger);
    part->dataset = g_strdup(t->dataset_id);
    part->source = g_strdup(s->source->def.id);
    part->dry_run = record->dry_run;
    tarn_error *error = refusal_to_gap(&p, load_run(&r, &l, part));
    if (p.kind != PASS_COPY && !(error && error->kind == TARN_CURSOR_GAP))
        add_result(&record->result, &part->result);
    if (!error && p.next_checkpoint && !record->dry_run) {
        take_checkpoint(s, t, g_steal_pointer(&p.next_checkpoint));
        t->plan.position = t->checkpoint.position;
    }
    json_free(p.next_checkpoint);
    return error;
}

static bool is_long(const survey *s, const mirrored_table *t) {
    const source_table *from = t->plan.table;
    bool is_first = table_version(t->stored)->number == NO_VERSION;
    return is_first && !s->changes_nothing && from->can_resume && t->plan.has_own_key &&
           are_plain(t, t->input->key, t->input->key_count) &&
           (from->is_slow || from->estimated_rows > s->source->long_read_rows ||
            t->checkpoint.is_unfinished);
}

static tarn_error *read_in_chunks(const survey *s, mirrored_table *t, run_record *record) {
    int64_t most = t->plan.table->is_slow ? SLOW_CHUNK_ROWS : CHUNK_ROWS;
    pass chunk = {s, t, .pending = PENDING_START,
                  .chunk_rows = MIN(s->source->long_read_rows, most)};
    bool can_go_on = checkpoint_holds(s, t);
    if (can_go_on) {
        TRY(table_pending_is_whole(t->stored, &can_go_on));
        if (!can_go_on)
            job_warn(s->runner->lake->job, "something other than Tarn has removed rows that its "
                                           "first read had saved, so that starts again");
    }
    if (can_go_on)
        job_log(s->runner->lake->job, LOG_INFO, "the first read goes on where it stopped");
    else
        TRY(commit_pass(chunk, record));
    chunk.pending = PENDING_ADD;
    while (t->checkpoint.chunk)
        TRY(commit_pass(chunk, record));
    pass_kind last = t->plan.position ? PASS_READ : PASS_REVEAL;
    return commit_pass((pass){s, t, last, t->plan.follows, .pending = PENDING_REVEAL}, record);
}

static tarn_error *read_completely(const survey *s, mirrored_table *t, run_record *record) {
    if (!t->needs_rebuild)
        return commit_pass((pass){s, t, .method = READ_COMPLETE}, record);
    if (s->changes_nothing)
        return commit_pass((pass){s, t, .pending = PENDING_START}, record);
    // A deleted row may share the new key with another. Live ones are judged by the read.
    TRY(commit_pass((pass){s, t, PASS_COPY, .pending = PENDING_START, .repeats = REPEATS_WARN},
                    record));
    return commit_pass((pass){s, t, .pending = PENDING_REVEAL}, record);
}

static tarn_error *read_as_planned(const survey *s, mirrored_table *t, run_record *record) {
    if (t->plan.method != READ_COMPLETE)
        return commit_pass((pass){s, t, .method = t->plan.method}, record);
    return is_long(s, t) ? read_in_chunks(s, t, record) : read_completely(s, t, record);
}

tarn_error *mirroring_run(const survey *s, mirrored_table *t, run_record *record) {
    job *j = s->runner->lake->job;
    warn_of_new_key(s, t);
    g_autoptr(tarn_error) error = read_as_planned(s, t, record);
    if (error && error->kind == TARN_CURSOR_GAP) {
        job_warn(j, "%s, so it is read completely", error->message);
        t->plan.method = READ_COMPLETE;
        t->plan.position = NULL;
        record->result = (txn_result){.version = record->result.version};
        error_free(error);
        error = read_completely(s, t, record);
    }
    if (error) {
        record->result.inserted = record->result.updated = record->result.deleted = 0;
        return g_steal_pointer(&error);
    }
    t->plan.has_succeeded = true;
    if (t->plan.method == READ_COMPLETE && t->plan.follows != READ_COMPLETE && !s->changes_nothing)
        error =
            sweeps_note(workspace_state(s->runner->workspace), t->dataset_id, record->started_us);
    if (error)
        job_warn(j, "the time of this complete read was not recorded: %s", error->message);
    return NULL;
}
