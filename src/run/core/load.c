#include "run/core/load.h"

#include <inttypes.h>

#include "base/clock.h"
#include "lake/write/branch_copy.h"
#include "run/consumers/history_position.h"
#include "run/consumers/retention.h"
#include "run/core/due_checks.h"

#define FIRST_BACKOFF_US (500 * MILLISECOND_US)
#define LONGEST_BACKOFF_US MINUTE_US

connector_context load_host(const workspace *w, const lake *l) {
    const project_settings *settings = project_settings_of(workspace_project(w));
    return (connector_context){.job = l->job,
                               .engine = l->engine,
                               .project_id = settings->id,
                               .project_folder = settings->folder,
                               .aws_variables = settings->aws_variables,
                               .tarn_bin = workspace_observers(w)->tarn_bin};
}

static producer producer_of(const run_record *record) {
    if (g_str_equal(record->kind, "table"))
        return (producer){.kind = "source", .id = record->source, .run_id = record->run_id};
    bool has_definition = g_strv_contains(NAMES("sync", "step", "webhook"), record->kind);
    return (producer){
        .kind = record->kind, .id = has_definition ? record->id : NULL, .run_id = record->run_id};
}

static bool is_made_by(const version_info *version, const producer *writer) {
    return g_strcmp0(version->producer.run_id, writer->run_id) == 0 &&
           (!writer->id || g_strcmp0(version->producer.id, writer->id) == 0);
}

static tarn_error *find_own_version(const table *newest, const run_record *record, bool *found) {
    producer writer = producer_of(record);
    g_autoptr(table) older = NULL;
    for (const table *t = newest; t && table_version(t)->created_us >= record->started_us;
         t = older) {
        *found = is_made_by(table_version(t), &writer);
        if (*found)
            return NULL;
        table *previous = NULL;
        TRY(table_open_previous(t, &previous));
        table_free(older);
        older = previous;
    }
    return NULL;
}

tarn_error *load_find_commit(lake *l, run_record *record, bool *committed) {
    g_autoptr(table) t = NULL;
    TRY(table_open(l, record->dataset, &t));
    record->result.version = table_version(t)->number;
    TRY(find_own_version(t, record, &record->result.new_version));
    *committed = record->result.new_version;
    producer writer = producer_of(record);
    // A commit that only moved a checkpoint is no version.
    return *committed || !writer.id ? NULL : table_has_run(t, &writer, committed);
}

typedef struct {
    const runner *runner;
    const load *load;
    run_record *record;
    txn_options options;
    int retries;
    bool may_have_committed; // A commit has reported a fault.
    bool has_copied;         // The dataset, from the lake to the branch.
} attempts;

// The versions of a series all have one run's id.
static tarn_error *find_commit_of_series(const attempts *a, bool *committed) {
    g_autoptr(table) t = NULL;
    TRY(table_open(a->runner->lake, a->options.dataset_id, &t));
    a->record->result.version = table_version(t)->number;
    return table_has_run(t, &a->options.producer, committed);
}

static tarn_error *recognise_commit(attempts *a, bool *committed) {
    TRY(a->load->series.id ? find_commit_of_series(a, committed)
                           : load_find_commit(a->runner->lake, a->record, committed));
    if (*committed)
        job_warn(a->runner->lake->job, "%s, so the counts of changed rows are not known",
                 a->may_have_committed ? "the commit reported a fault but had landed"
                                       : "it had committed before it was taken over");
    return NULL;
}

static tarn_error *commit(attempts *a, txn *t) {
    g_autoptr(tarn_error) error = txn_commit(t);
    a->record->result = *txn_outcome(t);
    if (!error || error->kind == TARN_REFUSED || a->options.dry_run)
        return g_steal_pointer(&error);
    a->may_have_committed = true;
    // A write has no writer's record to fence it against a commit of its own that lands late.
    if (!a->options.producer.id)
        a->retries = 0;
    bool committed = false;
    g_autoptr(tarn_error) cannot_tell = recognise_commit(a, &committed);
    if (cannot_tell && !error->hint && error->kind != TARN_CANCELLED)
        error = error_hint(error, "it may have committed all the same: see `tarn versions %s`",
                           a->options.dataset_id);
    return committed ? NULL : g_steal_pointer(&error);
}

static void rehearse(const attempts *a, const schema *stored) {
    const schema *s = a->options.schema;
    // A mirror's last column is added on first need.
    bool lacks_last = a->load->mirror &&
                      (!stored || schema_find(stored, s->columns[s->column_count - 1].name) < 0);
    g_autoptr(schema) columns = lacks_last ? schema_without_last(s) : schema_ref(s);
    workspace_rehearse(a->runner->workspace, a->options.dataset_id, columns);
}

// Replaces the lake's table, which a branch has read so far, by the branch's own.
static tarn_error *enter_branch(attempts *a, table **start) {
    g_autoptr(table) inherited = g_steal_pointer(start);
    int64_t version = table_version(inherited)->number;
    TRY(txn_check_version(&a->options, inherited));
    a->options.expects_version = false; // The branch numbers its versions anew.
    if (!a->load->starts_empty && version != NO_VERSION) {
        TRY(branch_copy(a->runner->lake, inherited, a->runner->lock));
        a->has_copied = true;
    }
    return table_open_own(a->runner->lake, a->options.dataset_id, start);
}

// Else a write that failed would keep the branch from seeing the lake's later rows.
static void drop_unused_copy(const attempts *a) {
    g_autoptr(table) t = NULL;
    g_autoptr(tarn_error) e = table_open_own(a->runner->lake, a->options.dataset_id, &t);
    if (!e && table_version(t)->number == 0)
        error_free(lake_drop(a->runner->lake, a->options.dataset_id));
}

// Conditions that quarantine decide which rows are written, so they cannot wait.
static schema *columns_to_write(const attempts *a) {
    if (!a->runner->options.defers_checks || a->options.quarantine)
        return schema_ref(a->options.schema);
    return schema_without_checks(a->options.schema);
}

static tarn_error *attempt(void *context) {
    attempts *a = context;
    g_autoptr(table) start = NULL;
    TRY(table_open(a->runner->lake, a->options.dataset_id, &start));
    if (!a->load->writes_history)
        TRY(history_refuse_change(start));
    // Asked only now, so that an earlier commit which lands later still fences this one.
    bool committed = false;
    if (a->may_have_committed || a->runner->options.claim)
        TRY(recognise_commit(a, &committed));
    if (committed)
        return NULL;
    bool needless = false;
    if (a->load->prepare)
        TRY(a->load->prepare(a->load->context, start, &needless, &a->options.schema));
    if (needless) {
        a->record->result.version = table_version(start)->number;
        return NULL;
    }
    if (a->options.dry_run)
        rehearse(a, table_schema(start));
    else
        workspace_rehearse(a->runner->workspace, a->options.dataset_id, NULL);
    a->options.provenance = a->load->provenance ? *a->load->provenance : NULL;
    a->options.mode = a->load->policy.mode;
    if (table_lake(start) != a->runner->lake && !a->options.dry_run)
        TRY(enter_branch(a, &start));
    g_autoptr(schema) columns = columns_to_write(a);
    txn_options chosen = a->options;
    chosen.schema = columns;
    g_autoptr(txn) t = NULL;
    TRY(txn_begin_from(g_steal_pointer(&start), &chosen, &t));
    tarn_error *error = a->load->read(a->load->context, txn_sink(t), txn_checkpoint(t));
    if (!error && a->load->after_read)
        error = a->load->after_read(a->load->context, t);
    error = txn_end_read(t, error);
    a->record->result = *txn_outcome(t);
    return error ? error : commit(a, t);
}

static tarn_error *pause_for_retry(job *j, const tarn_error *error, int retry, int retries) {
    g_ptr_array_unref(job_take_warnings(j)); // The next attempt finds them again.
    job_log(j, LOG_WARNING, "%s; retry %d of %d follows", error->message, retry, retries);
    return job_sleep(j, clock_backoff_us(FIRST_BACKOFF_US, LONGEST_BACKOFF_US, retry - 1));
}

// The work may lower `*retries`.
static tarn_error *retry_up_to(job *j, const int *retries, tarn_error *(*work)(void *context),
                               void *context) {
    for (int retry = 1;; retry++) {
        g_autoptr(tarn_error) error = work(context);
        if (!error || error->kind != TARN_TRANSIENT || retry > *retries)
            return g_steal_pointer(&error);
        TRY(pause_for_retry(j, error, retry, *retries));
    }
}

tarn_error *load_retry(job *j, int retries, tarn_error *(*work)(void *context), void *context) {
    return retry_up_to(j, &retries, work, context);
}

static void warn_of_rejects(job *j, const run_record *record) {
    int64_t count = record->result.rejected;
    const char *rows = count == 1 ? "row" : "rows";
    if (count && record->dry_run)
        job_warn(j, "%" PRId64 " %s would be quarantined", count, rows);
    else if (count)
        job_warn(j, "%" PRId64 " %s quarantined: see `tarn rejects %s`", count, rows,
                 record->run_id);
}

// For a run that failed before its transaction could say.
static void find_current_version(lake *l, run_record *record) {
    g_autoptr(table) t = NULL;
    g_autoptr(tarn_error) error = table_open(l, record->dataset, &t);
    if (!error)
        record->result.version = table_version(t)->number;
}

// The rows are committed, so whatever happens here the run has succeeded.
static void flush_if_due(const runner *r, const char *dataset_id) {
    g_autoptr(tarn_error) e =
        dataset_flush_if_due(workspace_consumers(r->workspace), r->lake, dataset_id, r->lock);
    if (e)
        job_warn(r->lake->job, "%s is committed, but its tail was not flushed this time: %s",
                 dataset_id, e->message);
}

static bool judges_checks(const commit_checks *checks) {
    return checks->checks->len && !checks->runner->options.defers_checks;
}

static tarn_error *judge_version(void *context, const schema *s, const version_files *files) {
    const commit_checks *checks = context;
    if (checks->load->guard)
        TRY(checks->load->guard(checks->load->context, s, files));
    return judges_checks(checks) ? commit_checks_judge(context, s, files) : NULL;
}

tarn_error *load_run(const runner *r, const load *l, run_record *record) {
    g_auto(commit_checks) checks = commit_checks_new(r, l);
    attempts a = {
        .runner = r,
        .load = l,
        .record = record,
        .retries = r->options.expects_version ? 0 : l->policy.retries,
        .options =
            {
                .dataset_id = l->into->def.id,
                .schema = l->into->schema,
                .columns_may_change = !l->into->schema,
                .producer = producer_of(record),
                .inputs = l->inputs,
                .checkpoint = l->checkpoint,
                .binding = l->binding,
                .taken_ids = l->taken_ids,
                .conflicts = l->conflicts,
                .full = r->options.full,
                .allow_shrink = r->options.allow_shrink,
                .quarantine = l->policy.quarantine,
                .dry_run = r->options.dry_run,
                .empty_makes_version = l->empty_makes_version,
                .mirror = l->mirror,
                .tail = l->into->tail.is_on && !r->lake->under, // Nothing flushes a branch.
                .pending = l->pending,
                .recipe = l->recipe,
                .expects_version = r->options.expects_version,
                .expected_version = r->options.expected_version,
                .lock = r->lock,
                .check = judges_checks(&checks) || l->guard ? judge_version : NULL,
                .check_context = &checks,
            },
    };
    a.options.producer.series = l->series;
    if (l->policy.timeout_us) // Else a limit that the caller has set goes on.
        job_set_time_limit(r->lake->job, l->policy.timeout_us);
    tarn_error *error = retry_up_to(r->lake->job, &a.retries, attempt, &a);
    if (l->policy.timeout_us)
        job_set_time_limit(r->lake->job, 0);
    if (error && a.has_copied)
        drop_unused_copy(&a);
    const txn_result *n = &record->result;
    if (r->options.dry_run && (n->inserted || n->updated || n->deleted))
        workspace_note_uncommitted(r->workspace, l->into->def.id);
    if (!error && !a.may_have_committed && record->result.new_version)
        commit_checks_remember(&checks, record->result.version);
    if (!error && record->result.is_in_tail && !r->options.dry_run && !l->leaves_flush)
        flush_if_due(r, l->into->def.id);
    if (!error)
        warn_of_rejects(r->lake->job, record);
    else if (record->result.version == NO_VERSION)
        find_current_version(r->lake, record);
    return error;
}
