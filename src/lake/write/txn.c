#include "lake/write/txn.h"

#include <inttypes.h>

#include "delta/stats.h"
#include "lake/merge/missing_rows.h"
#include "lake/merge/reconcile.h"
#include "lake/table/foreign.h"
#include "lake/table/rename_marks.h"
#include "lake/tail/append.h"
#include "lake/tail/apply.h"
#include "lake/write/erasure_fence.h"
#include "lake/write/quarantine.h"
#include "lake/write/writer.h"

struct txn {
    lake *lake;
    txn_options options;
    table *start; // The dataset when the read began.
    schema *schema;
    json *bounded;
    checkpoint *stored, *position;
    size_t seen_parts; // How many parts of `seen` both checkpoints have loaded.
    stage *stage;
    erased *erased; // NULL if nobody is to be left out.
    bool is_staged, is_complete;
    repeat_rule repeats;
    bool raw_is_lazy; // The last column is RAW_COLUMN, and is not stored until a row uses it.
    txn_result result;
};

void txn_free(txn *t) {
    if (!t)
        return;
    stage_free(t->stage);
    erased_free(t->erased);
    checkpoint_free(t->stored);
    checkpoint_free(t->position);
    json_free(t->bounded);
    schema_unref(t->schema);
    table_free(t->start);
    g_free(t);
}

// Whether stored rows that the read does not have are removed.
static bool replaces_rows(const txn_options *options) {
    return (options->mode == MODE_SNAPSHOT || (options->full && !options->mirror)) &&
           options->schema->sequence < 0;
}

// Whether the write starts the dataset afresh, in columns that the stored rows do not fit.
static bool reshapes(const txn_options *options, const schema *stored) {
    if (!options->columns_may_change || !replaces_rows(options))
        return false;
    g_autoptr(schema) evolved = NULL;
    g_autoptr(tarn_error) incompatible = schema_evolve(stored, options->schema, &evolved);
    return incompatible || !schema_same_columns(stored, options->schema);
}

tarn_error *txn_evolve_schema(const table *stored, const schema *declared, schema **out) {
    tarn_error *faults = schema_evolve(stored->schema, declared, out);
    for (tarn_error *e = faults; e; e = e->next) {
        g_autoptr(GString) hint = g_string_new(e->hint);
        if (g_string_replace(hint, "DATASET", stored->id, 1))
            e = error_hint(e, "%s", hint->str);
    }
    return faults;
}

static tarn_error *schema_to_store(const txn_options *options, const table *target,
                                   const schema *declared, schema **out) {
    if (target)
        TRY_AS(txn_evolve_schema(target, declared, out), "dataset %s", options->dataset_id);
    else
        *out = schema_copy(declared);
    (*out)->has_own_synced_at = (target && target->schema->has_own_synced_at) || options->mirror ||
                                g_str_equal(options->producer.kind, "source");
    return NULL;
}

tarn_error *txn_check_mode(const txn_options *options) {
    if (options->mode == MODE_MERGE && options->schema->key_count == 0)
        return error_hint(error_new(TARN_INVALID, "%s has no key to merge by", options->dataset_id),
                          "give it a primary_key, or write in append or snapshot mode");
    if (options->mode == MODE_APPEND && options->schema->sequence >= 0)
        return error_hint(error_new(TARN_INVALID, "%s has sequence_by, so it takes no appends",
                                    options->dataset_id),
                          "write in merge mode");
    return NULL;
}

static char *describe_version(int64_t number) {
    return number == NO_VERSION ? g_strdup("no version")
                                : g_strdup_printf("version %" PRId64, number);
}

tarn_error *txn_check_version(const txn_options *options, const table *t) {
    if (!options->expects_version || options->expected_version == t->version.number)
        return NULL;
    g_autofree char *expected = describe_version(options->expected_version);
    g_autofree char *found = describe_version(t->version.number);
    tarn_error *e =
        error_new(TARN_FAILED, "%s is at %s, but %s was expected", t->id, found, expected);
    return error_hint(e, "nothing was committed; see what changed with tarn versions %s", t->id);
}

static void add_if_new(void *name, void *text, void *texts) {
    if (!g_hash_table_contains(texts, name))
        g_hash_table_insert(texts, g_strdup(name), g_strdup(text));
}

// Both checkpoints get each part, so that what differs between them is what the run has changed.
static tarn_error *load_older_seen(void *context) {
    txn *t = context;
    const json *map = json_get(table_writer(t->start, &t->options.producer), "seen");
    TRY(segment_map_load_part(t->start, map, t->seen_parts, t->stored->seen));
    g_hash_table_foreach(t->stored->seen, add_if_new, t->position->seen);
    if (++t->seen_parts == segment_map_parts(map))
        t->position->load_older = NULL;
    return NULL;
}

static tarn_error *load_checkpoint(txn *t) {
    const txn_options *options = &t->options;
    t->stored = checkpoint_new(options->checkpoint);
    t->position = checkpoint_new(options->checkpoint);
    if (options->full)
        return table_checkpoint(t->start, &options->producer, t->stored);
    if (options->checkpoint.any || options->checkpoint.fields)
        TRY(writer_check_binding(t->start, &options->producer, options->binding));
    t->stored->value =
        json_copy(json_get(table_writer(t->start, &options->producer), "checkpoint"));
    t->position->value = json_copy(t->stored->value);
    t->position->load_older = load_older_seen;
    t->position->context = t;
    // Callers take an empty `seen` to mean that nothing was seen, so load until it has an entry.
    while (t->position->load_older && g_hash_table_size(t->position->seen) == 0)
        TRY(load_older_seen(t));
    return NULL;
}

// The rows that the write changes: the dataset's, its pending ones (which `*opened` then owns), or
// NULL if it starts with none.
static tarn_error *find_target(const txn_options *options, const table *t, table **opened,
                               const table **out) {
    bool is_ordinary = options->pending == PENDING_NONE;
    *out = is_ordinary && t->schema && !reshapes(options, t->schema) ? t : NULL;
    if (is_ordinary || options->pending == PENDING_START || options->pending == PENDING_RESHAPE)
        return NULL;
    TRY(table_open_pending(t, opened));
    *out = *opened;
    return *out ? NULL : error_new(TARN_FAILED, "the rows saved for %s are gone", t->id);
}

static tarn_error *open_stage(txn *t) {
    const txn_options *options = &t->options;
    g_autoptr(table) opened = NULL;
    const table *target = NULL;
    TRY(find_target(options, t->start, &opened, &target));
    TRY(schema_to_store(options, target, options->schema, &t->schema));
    t->bounded =
        target ? json_copy(table_layout(target).bounded) : delta_bounded_columns(t->schema);
    t->raw_is_lazy = options->mirror &&
                     schema_find(t->schema, RAW_COLUMN) == (int)t->schema->column_count - 1 &&
                     (!target || schema_find(target->schema, RAW_COLUMN) < 0);
    // A branch's steps only read what has left them out, so a plan needs no secret key.
    if (!t->lake->under || !g_str_equal(options->producer.kind, "step"))
        TRY(erasure_find(t->start, &t->erased));
    // A history also records versions from before a column was there.
    if (t->erased && !g_str_equal(options->producer.kind, "history"))
        TRY(erased_check_columns(t->erased, options->dataset_id, t->schema));
    stage_options staging = {
        .layout = {t->lake, options->dataset_id, t->schema, t->bounded, t->raw_is_lazy},
        .mode = options->mode,
        .quarantine = options->quarantine,
        .conflicts = options->conflicts,
        .erased = t->erased,
        .is_complete = options->mode == MODE_SNAPSHOT || options->full,
        .expects_new_keys = !target || content_is_empty(&target->content) ||
                            (replaces_rows(options) && !options->mirror)};
    return stage_new(&staging, &t->stage);
}

tarn_error *txn_begin(lake *l, const txn_options *options, txn **out) {
    table *start = NULL;
    TRY(table_open_own(l, options->dataset_id, &start));
    return txn_begin_from(start, options, out);
}

tarn_error *txn_begin_from(table *start, const txn_options *options, txn **out) {
    g_autoptr(txn) t = g_new0(txn, 1);
    t->lake = start->lake;
    t->options = *options;
    t->start = start;
    TRY(txn_check_mode(options));
    TRY(rename_refuse_sealed(t->start));
    t->result.version = t->start->version.number;
    TRY(foreign_check_protocol(t->start));
    TRY(foreign_check_rows(t->start));
    TRY(txn_check_version(options, t->start));
    TRY(open_stage(t));
    TRY(load_checkpoint(t));
    *out = g_steal_pointer(&t);
    return NULL;
}

void txn_declare_complete(txn *t) {
    t->is_complete = true;
}

void txn_set_repeat_rule(txn *t, repeat_rule rule) {
    t->repeats = rule;
}

tarn_error *txn_read_missing(const txn *t, const schema *wanted, batch_handler handler,
                             void *context) {
    g_autoptr(table) opened = NULL;
    const table *target = NULL;
    TRY(find_target(&t->options, t->start, &opened, &target));
    if (!target || content_is_empty(&target->content))
        return NULL;
    const key_buckets *changes = NULL;
    TRY(stage_keys(t->stage, &changes));
    g_auto(content) rows = content_copy(&target->content);
    file_layout layout = table_layout(target);
    TRY(tail_apply(&layout, &rows));
    return missing_rows_read(&layout, rows.files, changes, t->options.mirror, wanted, handler,
                             context);
}

batch_sink *txn_sink(txn *t) {
    return stage_sink(t->stage);
}

checkpoint *txn_checkpoint(txn *t) {
    return t->position;
}

const txn_result *txn_outcome(const txn *t) {
    return &t->result;
}

tarn_error *txn_end_read(txn *t, tarn_error *read_error) {
    tarn_error *e = stage_finish(t->stage, read_error);
    t->result.rows_read = stage_result(t->stage)->rows_read;
    t->is_staged = !e;
    if (stage_result(t->stage)->erased)
        job_log(t->lake->job, LOG_INFO, "rows of erased people that were left out: %" PRId64,
                stage_result(t->stage)->erased);
    return e;
}

// The rows were read from the checkpoint that the writer had at the start, so they may be committed
// only if that has not changed.
static tarn_error *check_fence(const txn *t, const table *base, bool *has_committed) {
    const producer *writer = &t->options.producer;
    const char *began_in = table_identity(t->start);
    if (began_in && g_strcmp0(began_in, table_identity(base)) != 0)
        return error_hint(error_new(TARN_FAILED, "%s was dropped while this run read", base->id),
                          "nothing was committed; run it again");
    if (writer_counter(base, writer) == writer_counter(t->start, writer))
        return NULL;
    TRY(table_has_run(base, writer, has_committed));
    if (*has_committed)
        return NULL;
    tarn_error *e = error_new(TARN_FAILED,
                              "overtaken: while this run read, another run of %s committed to %s, "
                              "or its checkpoint was set or restored",
                              writer->id, base->id);
    return error_hint(e, "nothing was committed; run it again");
}

// Staged rows are in the shape that the dataset had at the start, and a reshape's are its rows
// then.
static tarn_error *check_shape(const txn *t, const table *base) {
    if (table_last_reshape(base).version != table_last_reshape(t->start).version)
        return error_hint(
            error_new(TARN_TRANSIENT, "%s was reshaped while this run read", base->id),
            "nothing was committed; run it again");
    if (t->options.pending != PENDING_RESHAPE || base->version.number == t->start->version.number)
        return NULL;
    return error_hint(error_new(TARN_TRANSIENT, "%s was written while it was reshaped", base->id),
                      "nothing was committed; stop the writers that have its old definition, and "
                      "run it again");
}

static tarn_error *check_shrink(const txn *t, const table *base, const reconcile_result *rows) {
    bool forgets = checkpoint_forgets(t->stored, t->position);
    if (!rows->changed || (rows->inserted >= rows->deleted && !rows->keys_lost && !forgets))
        return NULL;
    tarn_error *e =
        error_new(TARN_REFUSED,
                  "--full would lose rows of %s that the source no longer has: it holds "
                  "%" PRId64 " and the read gave %" PRId64 "%s",
                  base->id, base->version.rows, rows->inserted,
                  rows->inserted < rows->deleted ? "" : ", but not all of the same");
    return error_hint(e, "add --allow-shrink if that is what you want");
}

static bool needs_raw_column(const txn *t) {
    const GPtrArray *files = stage_result(t->stage)->files;
    for (guint i = 0; i < files->len; i++)
        if (data_files_at(files, i)->width == t->schema->column_count)
            return true;
    return false;
}

// A tail takes changes by key alone, to stored rows that keep their columns.
static bool can_use_tail(const txn *t, const table *target, const schema *next) {
    const txn_options *options = &t->options;
    if (!options->tail || !target || options->pending != PENDING_NONE ||
        content_is_empty(&target->content))
        return false;
    // A tail would store the keys, and one that is a text may itself name the person.
    for (size_t i = 0; stage_result(t->stage)->deletes_for_erased && i < next->key_count; i++)
        if (type_is_bytes(next->columns[next->key[i]].type.kind))
            return false;
    bool merges = options->mode == MODE_MERGE && !replaces_rows(options) && !t->is_complete;
    return merges && next->sequence < 0 && schema_same_columns(target->schema, next) &&
           target->content.digest_omits_synced_at == next->has_own_synced_at &&
           tail_suits_mirror(&target->content.tail, options->mirror);
}

static tarn_error *plan_schema(txn *t, draft *d, const table *target) {
    bool omits_raw = t->raw_is_lazy && !needs_raw_column(t);
    g_autoptr(schema) declared =
        omits_raw ? schema_without_last(t->options.schema) : schema_ref(t->options.schema);
    g_autoptr(schema) next = NULL;
    TRY(schema_to_store(&t->options, target, declared, &next));
    draft_take_content(d, target);
    t->result.is_in_tail = can_use_tail(t, target, next);
    if (target && !t->result.is_in_tail) {
        file_layout layout = draft_layout(d);
        TRY(tail_apply(&layout, &d->content));
    }
    draft_set_schema(d, next);
    return draft_rehash(d);
}

static tarn_error *plan_rows(txn *t, draft *d, const table *target, bool *changed) {
    const txn_options *options = &t->options;
    file_layout layout = draft_layout(d);
    reconcile_options how = {
        .layout = &layout,
        .changes = t->stage,
        .mode = options->mode,
        .replaces = replaces_rows(options),
        .counts_losses = options->full && options->mode == MODE_APPEND && !options->allow_shrink,
        .is_reshape = options->pending == PENDING_RESHAPE,
        .mirror = options->mode == MODE_MERGE ? options->mirror : NULL,
        .is_in_log = target == d->base,
        .sweeps = t->is_complete,
        .repeats = t->repeats,
        .adds_only = t->repeats == REPEATS_FAIL && options->pending == PENDING_ADD,
        .conflicts = options->conflicts,
    };
    reconcile_result rows;
    if (t->result.is_in_tail)
        TRY(tail_append(&how, d->base->version.number, d->base->entry + 1, &d->content, &rows));
    else
        TRY(reconcile(&how, &d->content, &rows));
    d->is_in_tail = t->result.is_in_tail && rows.changed;
    if (how.counts_losses)
        TRY(check_shrink(t, d->base, &rows));
    t->result.inserted = rows.inserted;
    t->result.updated = rows.updated;
    t->result.deleted = rows.deleted;
    *changed = rows.changed;
    return NULL;
}

// Whether the write makes a version although it changes no row.
static bool makes_version_anyway(const txn_options *options, const draft *d) {
    if (options->pending == PENDING_REVEAL)
        return true;
    if (d->base->version.number != NO_VERSION)
        return !schema_same_columns(d->base->schema, d->schema);
    return options->empty_makes_version ||
           (options->mode == MODE_SNAPSHOT && d->schema->sequence >= 0);
}

// No log entry names pending files, so another engine's vacuum takes them for orphans.
static tarn_error *check_pending_is_whole(const table *t) {
    bool is_whole = false;
    TRY(table_pending_is_whole(t, &is_whole));
    if (is_whole)
        return NULL;
    tarn_error *e = error_new(
        TARN_FAILED, "something other than Tarn has removed rows that were saved for %s", t->id);
    return error_hint(e, "nothing was committed; the next run reads them again");
}

static tarn_error *plan_content(txn *t, draft *d) {
    const txn_options *options = &t->options;
    g_autoptr(table) opened = NULL;
    const table *target = NULL;
    TRY(find_target(options, d->base, &opened, &target));
    if (options->pending == PENDING_REVEAL)
        TRY(check_pending_is_whole(d->base));
    TRY(plan_schema(t, d, target));
    bool changed = false;
    TRY(plan_rows(t, d, target, &changed));
    if (options->pending == PENDING_START || options->pending == PENDING_ADD)
        return draft_hide_content(d);
    json_remove(d->state, "pending");
    if (options->pending == PENDING_RESHAPE) {
        d->version_mode = "reshape";
        draft_note_reshape(d, options->recipe ?: "");
        return NULL;
    }
    if (!target)
        t->result.deleted += d->base->version.rows;
    if (changed || makes_version_anyway(options, d) || (!target && d->base->version.rows > 0))
        d->version_mode = write_mode_names[options->mode];
    d->inputs = options->inputs;
    return NULL;
}

static bool changes_definition(const draft *d) {
    if (!d->base->schema)
        return false;
    g_autoptr(json) before = schema_to_json(d->base->schema), after = schema_to_json(d->schema);
    return !json_equal(before, after);
}

static tarn_error *check_staged_version(const txn *t, const draft *d) {
    file_layout layout = draft_layout(d);
    g_autoptr(version_files) files = NULL;
    TRY(content_fetch(&d->content, &layout, &files));
    return t->options.check(t->options.check_context, d->schema, files);
}

// Whether the rows that the write leaves on `base` are all its writer's. Changes were worked out
// for the version at the start, so they do not fit one that another writer has made since.
static bool leaves_own_rows(const txn *t, const table *base) {
    int64_t began_at = t->start->version.number;
    return base->version.number == began_at &&
           (replaces_rows(&t->options) || began_at == NO_VERSION ||
            table_is_as_writer_left(t->start, &t->options.producer));
}

static tarn_error *plan_write(void *context, draft *d, bool *writes) {
    txn *t = context;
    const txn_options *options = &t->options;
    const staged_changes *staged = stage_result(t->stage);
    bool has_committed = false;
    TRY(check_fence(t, d->base, &has_committed));
    if (has_committed)
        return NULL;
    TRY(erasure_pass_fence(t->start, t->erased, d));
    TRY(txn_check_version(options, d->base));
    TRY(check_shape(t, d->base));
    TRY(plan_content(t, d));
    t->result.rejected = staged->rejected;

    bool shows_change = d->version_mode || changes_definition(d);
    if (options->check && shows_change)
        TRY(check_staged_version(t, d));
    g_autoptr(json) provenance = writer_next_provenance(d, options, leaves_own_rows(t, d->base));
    txn_options recorded = *options;
    recorded.provenance = provenance;
    // After another engine's entry, only a commit shows that the rows are still the writer's.
    bool moves =
        options->producer.id && (!writer_is_unchanged(d->base, &recorded, t->stored, t->position) ||
                                 (d->base->foreign && provenance && replaces_rows(options)));
    *writes = !options->dry_run && (shows_change || moves || draft_is_flush(d) ||
                                    staged->rejected > 0 || options->pending != PENDING_NONE);
    if (*writes && options->producer.id)
        TRY(writer_advance(d, &recorded, t->stored, t->position));
    if (*writes && staged->rejects_path)
        TRY(quarantine_add(d, options->producer.run_id, staged->rejects_path));
    return NULL;
}

static tarn_error *confirm_write(void *context) {
    const txn *t = context;
    return t->lake->under ? NULL : erasure_confirm_first(t->start, t->erased);
}

tarn_error *txn_commit(txn *t) {
    if (!t->is_staged)
        return error_new(TARN_FAILED, "a read that did not finish cannot be committed");
    commit_request request = {.lake = t->lake,
                              .dataset_id = t->options.dataset_id,
                              .producer = t->options.producer,
                              .lock = t->options.lock,
                              .dry_run = t->options.dry_run,
                              .plan = plan_write,
                              .confirm = confirm_write,
                              .context = t};
    tarn_error *e = commit_run(&request, &t->result.version, &t->result.new_version);
    if (e)
        t->result = (txn_result){.rows_read = t->result.rows_read, .version = t->result.version};
    return e;
}
