// Brings one mirrored table up to date.
#include "connectors/common/backlog.h"
#include "run/source/table_commit.h"
#include "state/runs/sweeps.h"

enum {
    CHUNK_ROWS = 5000000,
    SLOW_CHUNK_ROWS = 50000,
};

// A lake that was moved without its key would otherwise change every hash in silence.
static void warn_of_new_key(const survey *s, const mirrored_table *t) {
    g_autofree char *mark = mirroring_key_mark(s, t);
    const char *stored = t->checkpoint.key_mark;
    if (mark && stored && !g_str_equal(mark, stored))
        job_warn(s->runner->lake->job,
                 "the secret key is not the one that this table was hashed with, so every hash "
                 "changes; if that is not meant, put the old secret_key back and run again");
}

static bool is_long(const survey *s, const mirrored_table *t) {
    const source_table *from = t->plan.table;
    bool is_first = table_version(t->stored)->number == NO_VERSION;
    return is_first && !s->changes_nothing && from->can_resume && t->plan.has_own_key &&
           layout_is_plain(t, t->input->key, t->input->key_count) &&
           (from->is_slow || from->estimated_rows > s->source->long_read_rows ||
            t->checkpoint.is_unfinished);
}

static tarn_error *read_in_chunks(const survey *s, mirrored_table *t, run_record *record) {
    int64_t most = t->plan.table->is_slow ? SLOW_CHUNK_ROWS : CHUNK_ROWS;
    table_commit chunk = {s, t, .pending = PENDING_START,
                          .chunk_rows = MIN(s->source->long_read_rows, most)};
    bool can_go_on = mirroring_checkpoint_holds(s, t);
    if (can_go_on) {
        TRY(table_pending_is_whole(t->stored, &can_go_on));
        if (!can_go_on)
            job_warn(s->runner->lake->job, "something other than Tarn has removed rows that its "
                                           "first read had saved, so that starts again");
    }
    if (can_go_on)
        job_log(s->runner->lake->job, LOG_INFO, "the first read goes on where it stopped");
    else
        TRY(table_commit_run(&chunk, record));
    chunk.pending = PENDING_ADD;
    while (t->checkpoint.chunk)
        TRY(table_commit_run(&chunk, record));
    // A follower catches up from its own stream.
    commit_kind last = t->plan.position && !t->plan.start ? COMMIT_READ : COMMIT_REVEAL;
    return table_commit_run(&(table_commit){s, t, last,
                                            last == COMMIT_READ ? t->plan.follows : READ_COMPLETE,
                                            .pending = PENDING_REVEAL},
                            record);
}

static tarn_error *read_completely(const survey *s, mirrored_table *t, run_record *record) {
    if (!t->needs_rebuild)
        return table_commit_run(&(table_commit){s, t, .method = READ_COMPLETE}, record);
    if (s->changes_nothing)
        return table_commit_run(&(table_commit){s, t, .pending = PENDING_START}, record);
    // A deleted row may share the new key with another. Live ones are judged by the read.
    TRY(table_commit_run(
        &(table_commit){s, t, COMMIT_COPY, .pending = PENDING_START, .repeats = REPEATS_WARN},
        record));
    return table_commit_run(&(table_commit){s, t, .pending = PENDING_REVEAL}, record);
}

// The cut's position will stand for the table's own.
static tarn_error *pass_over(const survey *s, mirrored_table *t, run_record *record) {
    TRY(table_commit_run(&(table_commit){s, t, COMMIT_IDLE, .method = READ_LOG}, record));
    g_autoptr(json) moved = position_moved(t->plan.position, s->session->pass.position);
    mirroring_set_position(t, moved);
    t->idle_at = json_copy(s->session->pass.position);
    return NULL;
}

static tarn_error *read_as_planned(const survey *s, mirrored_table *t, run_record *record) {
    const table_backlog *changes =
        t->plan.method == READ_LOG ? backlog_find(s->session->pass.changes, &t->plan) : NULL;
    if (changes && backlog_is_empty(changes))
        return pass_over(s, t, record);
    if (t->plan.method != READ_COMPLETE)
        return table_commit_run(&(table_commit){s, t, .method = t->plan.method}, record);
    return is_long(s, t) ? read_in_chunks(s, t, record) : read_completely(s, t, record);
}

tarn_error *mirroring_run(const survey *s, mirrored_table *t, run_record *record) {
    job *j = s->runner->lake->job;
    warn_of_new_key(s, t);
    g_autoptr(tarn_error) error = read_as_planned(s, t, record);
    if (error && error->kind == TARN_CURSOR_GAP) {
        job_warn(j, "%s, so it is read completely", error->message);
        t->plan.method = READ_COMPLETE;
        mirroring_set_position(t, NULL);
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
