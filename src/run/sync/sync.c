#include "run/sync/sync.h"

#include "base/text.h"
#include "connectors/exec/exec.h"
#include "connectors/file/file.h"
#include "lake/history/history.h"
#include "lake/read/version_reader.h"
#include "lake/table/rename_marks.h"
#include "project/ingest/code.h"
#include "run/core/account_reads.h"
#include "run/core/due_checks.h"
#include "run/core/side_effects.h"
#include "run/sync/new_rows.h"

#define FILES_KEY "files"

static checkpoint_type stored_type(const sync_def *sync) {
    return sync->from && sync->from->uses_oauth ? (checkpoint_type){.any = true} : sync->checkpoint;
}

static bool has_checkpoint(const sync_def *sync) {
    return stored_type(sync).any || stored_type(sync).fields;
}

static json *binding_of(const sync_def *sync) {
    if (!has_checkpoint(sync))
        return NULL;
    json *binding = json_new_object();
    json_add(binding, "connector", json_new_string(sync->from->def.id));
    json_add(binding, "type", json_new_string(sync->from->ops->type));
    if (sync->from->uses_oauth)
        json_add(binding, "auth", json_new_string("oauth"));
    // A program's read options mean only what the program takes them to mean.
    if (sync->from->ops == &exec_connector)
        return binding;
    for (const char *const *key = NAMES("table", "cursor"); *key; key++) {
        const options *option = options_get(sync->read, *key);
        if (option && option->text)
            json_add(binding, *key, json_new_string(option->text));
    }
    return binding;
}

typedef struct {
    parent_rows rows;
    const table *table;
} stored_parents;

static tarn_error *read_parents(parent_rows *self, batch_handler handler, void *context) {
    const table *t = ((stored_parents *)self)->table;
    return table_schema(t) ? table_read(t, self->schema, 0, -1, handler, context) : NULL;
}

typedef struct {
    parent_rows *parents; // May be NULL.
    const runner *runner;
    const sync_def *sync;
    const char *run_id;
    repeat_rule *repeats;
    cursor_range range;
    const table *start; // Of the attempt.
} sync_read;

static tarn_error *read_from(const runner *r, const sync_def *sync, const connector_context *host,
                             const read_request *request, batch_sink *sink) {
    const connector_def *from = sync->from;
    const code *handler = code_of(sync->def.options), *attached = code_of(from->config);
    if (handler)
        side_effects_warn(r, "calls the handler");
    else
        side_effects_warn_of_read(r, from, sync->read);
    if (handler)
        return handler->produce(handler,
                                &(code_call){.host = host,
                                             .store = r->lake->store,
                                             .id = request->sync_id,
                                             .run_id = request->run_id,
                                             .client = attached ? attached->client : NULL,
                                             .read = request->read,
                                             .config = options_get(from->config, "config"),
                                             .checkpoint = request->checkpoint,
                                             .full = request->full,
                                             .must_complete = request->full,
                                             .range = request->range},
                                sink);
    void *opened = NULL;
    TRY(from->ops->open(host, from->config, &opened));
    tarn_error *error = from->ops->read(opened, request, sink);
    from->ops->close(opened);
    return error;
}

static tarn_error *read_account(void *context, oauth_connection *account, batch_sink *sink,
                                checkpoint *position) {
    const sync_read *read = context;
    connector_context host = read->runner->host;
    host.connection = account;
    read_request request = {.sync_id = read->sync->def.id,
                            .run_id = read->run_id,
                            .read = read->sync->read,
                            .checkpoint = position,
                            .parents = read->parents,
                            .repeats = read->repeats,
                            .full = read->runner->options.full,
                            .range = read->range};
    return read_from(read->runner, read->sync, &host, &request, sink);
}

static tarn_error *open_parent(const sync_read *read, table **out, const schema **columns) {
    const dataset_def *parent = read->sync->parent;
    TRY(table_open_at_cut(read->runner->lake, NULL, parent->def.id, out));
    TRY(rename_refuse_absent(*out));
    *columns = table_schema(*out) ? table_schema(*out) : parent->schema;
    if (!*columns)
        return error_hint(
            error_new(TARN_FAILED, "for_each: %s has not been written yet", parent->def.id),
            "run `tarn run %s --upstream`", read->sync->def.id);
    if (table_version(*out)->number == NO_VERSION)
        job_warn(read->runner->host.job, "for_each: %s has no version yet", parent->def.id);
    return NULL;
}

static tarn_error *read_connector(void *context, batch_sink *sink, checkpoint *position) {
    sync_read read = *(const sync_read *)context;
    g_autoptr(table) parent = NULL;
    stored_parents parents = {.rows.read = read_parents};
    if (read.sync->parent) {
        TRY(open_parent(&read, &parent, &parents.rows.schema));
        parents.table = parent;
        read.parents = &parents.rows;
    }
    tarn_error *error =
        read.sync->from->uses_oauth
            ? accounts_read_each(read.runner, read.sync, read_account, &read, sink, position)
            : read_account(&read, NULL, sink, position);
    if (error && error->kind == TARN_CURSOR_GAP)
        return error_hint(error,
                          "rebuild the dataset with `tarn run %s --full`, which removes the rows "
                          "that the source no longer has",
                          read.sync->def.id);
    return error;
}

static tarn_error *note_start(void *context, const table *start, G_GNUC_UNUSED bool *needless,
                              G_GNUC_UNUSED const schema **columns) {
    ((sync_read *)context)->start = start;
    return NULL;
}

// What it leaves in its checkpoint is dropped.
static tarn_error *read_aside(sync_read read, cursor_range range, const json *position,
                              batch_sink *sink) {
    g_autoptr(checkpoint) scratch = checkpoint_new(stored_type(read.sync));
    scratch->value = position ? json_copy(position) : NULL;
    read.range = range;
    return read_connector(&read, sink, scratch);
}

// The checkpoint stays, so an append must leave out what its next run will bring. Only the source
// can tell what that is, and it is asked last, so that no row of the range can be newer.
static tarn_error *read_range(void *context, batch_sink *sink, checkpoint *position) {
    const sync_read *read = context;
    cursor_range range = read->runner->options.range;
    job_log(read->runner->host.job, LOG_INFO, "a backfill from %s to %s", range.from ?: "the start",
            range.to ?: "the end");
    if (read->sync->policy.mode != MODE_APPEND)
        return read_aside(*read, range, NULL, sink);
    g_autoptr(new_rows) rows = new_rows_open(read->runner->lake, read->start, sink);
    TRY(read_aside(*read, range, NULL, new_rows_of_range(rows)));
    if (has_checkpoint(read->sync))
        TRY(read_aside(*read, (cursor_range){0}, position->value, new_rows_of_next_run(rows)));
    return new_rows_pass_on(rows);
}

static tarn_error *apply_repeat_rule(void *context, txn *t) {
    txn_set_repeat_rule(t, *((const sync_read *)context)->repeats);
    return NULL;
}

tarn_error *sync_run(const runner *r, const sync_def *sync, run_record *record) {
    g_autoptr(json) binding = binding_of(sync);
    repeat_rule repeats = REPEATS_REPLACE;
    bool is_backfill = cursor_range_is_given(r->options.range);
    load l = {
        .into = sync->into,
        .policy = sync->policy,
        .checkpoint = stored_type(sync),
        .binding = binding,
        .prepare = note_start,
        .read = is_backfill ? read_range : read_connector,
        .after_read = apply_repeat_rule,
        .context =
            &(sync_read){.runner = r, .sync = sync, .run_id = record->run_id, .repeats = &repeats},
    };
    if (is_backfill && sync->into->schema->key_count > 0)
        l.policy.mode = MODE_MERGE;
    TRY(load_run(r, &l, record));
    return due_checks_run(r, sync->into, l.place, record);
}

// For what touches the checkpoint outside a run.
static txn_options writer_options(const sync_def *sync, const json *binding) {
    return (txn_options){.dataset_id = sync->into->def.id,
                         .schema = sync->into->schema,
                         .mode = sync->policy.mode,
                         .producer = {.kind = "sync", .id = sync->def.id},
                         .checkpoint = stored_type(sync),
                         .binding = binding};
}

tarn_error *sync_check_checkpoint(lake *l, const sync_def *sync) {
    if (!has_checkpoint(sync))
        return NULL;
    g_autoptr(json) binding = binding_of(sync);
    txn_options trial = writer_options(sync, binding);
    trial.dry_run = true;
    g_autoptr(txn) t = NULL;
    return txn_begin(l, &trial, &t);
}

static tarn_error *find_usable_sync(workspace *w, const char *sync_id, const sync_def **out) {
    TRY(project_find_sync(workspace_project(w), sync_id, out));
    return definition_check_usable(&(*out)->def);
}

static json *files_to_json(GHashTable *seen) {
    json *position = json_new_object();
    json *files = json_add(position, FILES_KEY, json_new_object());
    g_autoptr(GList) paths = g_list_sort_with_data(g_hash_table_get_keys(seen), text_compare, NULL);
    for (GList *path = paths; path; path = path->next)
        json_add(files, path->data, json_new_string(g_hash_table_lookup(seen, path->data)));
    return position;
}

static tarn_error *files_from_json(const json *position, GHashTable *seen) {
    const json *files = json_get(position, FILES_KEY);
    bool fits = json_count(position) == 1 && json_kind_of(files) == JSON_OBJECT;
    for (size_t i = 0; fits && i < json_count(files); i++) {
        fits = json_kind_of(json_at(files, i)) == JSON_STRING;
        g_hash_table_insert(seen, g_strdup(json_key_at(files, i)),
                            g_strdup(json_text(json_at(files, i))));
    }
    if (fits)
        return NULL;
    return error_hint(
        error_new(TARN_REFUSED, "a file sync's checkpoint is {\"" FILES_KEY "\": {path: digest}}"),
        "start from what `tarn checkpoint show` prints");
}

tarn_error *sync_show_checkpoint(workspace *w, const char *sync_id, json **out) {
    const sync_def *sync = NULL;
    TRY(project_find_sync(workspace_project(w), sync_id, &sync));
    // Looking needs none of the connector's credentials.
    if (!sync->into)
        return definition_check_usable(&sync->def);
    g_autoptr(table) t = NULL;
    TRY(table_open(workspace_lake(w), sync->into->def.id, &t));
    g_autoptr(checkpoint) position = checkpoint_new(stored_type(sync));
    TRY(table_checkpoint(t, &(producer){.kind = "sync", .id = sync->def.id}, position));
    if (g_hash_table_size(position->seen))
        *out = files_to_json(position->seen);
    else
        *out = position->value ? json_copy(position->value) : json_new_null();
    return NULL;
}

static tarn_error *fill_checkpoint(const sync_def *sync, const json *position, checkpoint *out) {
    if (json_kind_of(position) == JSON_NULL)
        return NULL;
    if (!has_checkpoint(sync))
        return error_hint(error_new(TARN_INVALID, "it keeps no checkpoint"),
                          "declare one in the sync, such as `checkpoint: {cursor: string}`");
    if (sync->from->ops == &file_connector)
        return files_from_json(position, out->seen);
    return checkpoint_set(out, position);
}

tarn_error *sync_set_checkpoint(workspace *w, const char *sync_id, const json *position) {
    const sync_def *sync = NULL;
    TRY(find_usable_sync(w, sync_id, &sync));
    g_autoptr(checkpoint) wanted = checkpoint_new(stored_type(sync));
    TRY_AS(fill_checkpoint(sync, position, wanted), "%s", sync->def.id);
    g_autoptr(json) binding = binding_of(sync);
    txn_options setting = writer_options(sync, binding);
    setting.lock = workspace_commit_lock(w);
    return history_set_checkpoint(workspace_lake(w), &setting, wanted);
}
