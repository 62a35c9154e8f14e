#include "lake/txn.h"

#include <inttypes.h>

#include "delta/stats.h"
#include "lake/foreign.h"
#include "lake/quarantine.h"
#include "lake/writer.h"

struct txn {
    lake *lake;
    txn_options options;
    table *start; // The dataset when the read began.
    schema *schema;
    json *bounded;
    checkpoint *stored, *position;
    stage *stage;
    bool is_staged;
    txn_result result;
};

void txn_free(txn *t) {
    if (!t)
        return;
    stage_free(t->stage);
    checkpoint_free(t->stored);
    checkpoint_free(t->position);
    json_free(t->bounded);
    schema_unref(t->schema);
    table_free(t->start);
    g_free(t);
}

// Whether stored rows that the read does not have are removed.
static bool replaces_rows(const txn_options *options) {
    return (options->mode == MODE_SNAPSHOT || options->full) && options->schema->sequence < 0;
}

// Whether the write starts the dataset afresh, in columns that the stored rows do not fit.
static bool reshapes(const txn_options *options, const schema *stored) {
    return stored && options->columns_may_change && replaces_rows(options) &&
           !schema_same_columns(stored, options->schema);
}

static tarn_error *schema_to_store(const txn_options *options, const schema *stored, schema **out) {
    if (stored && !reshapes(options, stored)) {
        TRY_AS(schema_evolve(stored, options->schema, out), "dataset %s", options->dataset_id);
        return NULL;
    }
    *out = schema_ref(options->schema);
    return NULL;
}

static tarn_error *check_mode(const txn_options *options) {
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

static tarn_error *check_expected_version(const txn_options *options, const table *t) {
    if (!options->expects_version || options->expected_version == t->version.number)
        return NULL;
    g_autofree char *expected = describe_version(options->expected_version);
    g_autofree char *found = describe_version(t->version.number);
    tarn_error *e =
        error_new(TARN_FAILED, "%s is at %s, but %s was expected", t->id, found, expected);
    return error_hint(e, "nothing was committed; see what changed with tarn versions %s", t->id);
}

static tarn_error *load_checkpoint(txn *t) {
    const txn_options *options = &t->options;
    t->stored = checkpoint_new(options->checkpoint);
    t->position = checkpoint_new(options->checkpoint);
    TRY(table_checkpoint(t->start, &options->producer, t->stored));
    if (options->full)
        return NULL;
    if (options->checkpoint.any || options->checkpoint.fields)
        TRY(writer_check_binding(t->start, &options->producer, options->binding));
    return table_checkpoint(t->start, &options->producer, t->position);
}

tarn_error *txn_begin(lake *l, const txn_options *options, txn **out) {
    TRY(check_mode(options));
    g_autoptr(txn) t = g_new0(txn, 1);
    t->lake = l;
    t->options = *options;
    TRY(table_open(l, options->dataset_id, &t->start));
    t->result.version = t->start->version.number;
    TRY(foreign_check_protocol(t->start));
    TRY(check_expected_version(options, t->start));
    const schema *stored = t->start->schema;
    TRY(schema_to_store(options, stored, &t->schema));
    t->bounded = stored && !reshapes(options, stored) ? json_copy(table_layout(t->start).bounded)
                                                      : delta_bounded_columns(t->schema);
    TRY(load_checkpoint(t));
    stage_options staging = {.layout = {l, options->dataset_id, t->schema, t->bounded},
                             .mode = options->mode,
                             .quarantine = options->quarantine,
                             .is_complete = options->mode == MODE_SNAPSHOT || options->full};
    TRY(stage_new(&staging, &t->stage));
    *out = g_steal_pointer(&t);
    return NULL;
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
    return e;
}

// What was read follows from the writer's checkpoint at the start, and fits no other.
static tarn_error *check_fence(const txn *t, const table *base, bool *has_committed) {
    const producer *writer = &t->options.producer;
    const char *began_in = json_text(json_get(t->start->state, "table_id"));
    if (began_in && g_strcmp0(began_in, json_text(json_get(base->state, "table_id"))) != 0)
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

static tarn_error *plan_rows(txn *t, draft *d) {
    const txn_options *options = &t->options;
    const table *base = d->base;
    bool afresh = reshapes(options, base->schema);
    g_autoptr(schema) next = NULL;
    TRY(schema_to_store(options, base->schema, &next));
    draft_set_schema(d, next, afresh);
    if (afresh) {
        g_ptr_array_set_size(d->content.files, 0);
        d->content.digest = 0;
    }
    file_layout layout = draft_layout(d);
    bool guards_rows = options->full && options->mode == MODE_APPEND && !options->allow_shrink;
    reconcile_options how = {&layout, t->stage, options->mode, replaces_rows(options), guards_rows};
    reconcile_result rows;
    TRY(reconcile(&how, &d->content, &rows));
    if (guards_rows)
        TRY(check_shrink(t, base, &rows));
    t->result.inserted = rows.inserted;
    t->result.updated = rows.updated;
    t->result.deleted = afresh ? base->version.rows : rows.deleted;

    bool shows_more = base->version.number == NO_VERSION
                          ? options->mode == MODE_SNAPSHOT &&
                                (options->empty_makes_version || next->sequence >= 0)
                          : !schema_same_columns(base->schema, next);
    d->version_mode = rows.changed || shows_more ? write_mode_names[options->mode] : NULL;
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
    g_autoptr(GArray) files = NULL;
    TRY(data_files_fetch(&layout, d->content.files, &files));
    return t->options.check(t->options.check_context, d->schema, files);
}

static tarn_error *plan_write(void *context, draft *d, bool *writes) {
    txn *t = context;
    const txn_options *options = &t->options;
    const staged_changes *staged = stage_result(t->stage);
    bool has_committed = false;
    TRY(check_fence(t, d->base, &has_committed));
    if (has_committed)
        return NULL;
    TRY(check_expected_version(options, d->base));
    TRY(plan_rows(t, d));
    t->result.rejected = staged->rejected;

    bool shows_change = d->version_mode || changes_definition(d);
    if (options->check && shows_change)
        TRY(check_staged_version(t, d));
    bool moves =
        options->producer.id && !writer_is_unchanged(d->base, options, t->stored, t->position);
    *writes = !options->dry_run && (shows_change || moves || staged->rejected > 0);
    if (*writes && options->producer.id)
        TRY(writer_advance(d, options, t->stored, t->position));
    if (*writes && staged->rejects_path)
        TRY(quarantine_add(d, options->producer.run_id, staged->rejects_path));
    return NULL;
}

tarn_error *txn_commit(txn *t) {
    if (!t->is_staged)
        return error_new(TARN_FAILED, "a read that did not finish cannot be committed");
    commit_request request = {.lake = t->lake,
                              .dataset_id = t->options.dataset_id,
                              .producer = t->options.producer,
                              .lock = t->options.lock,
                              .plan = plan_write,
                              .context = t};
    tarn_error *e = commit_run(&request, &t->result.version, &t->result.new_version);
    if (e)
        t->result = (txn_result){.rows_read = t->result.rows_read, .version = t->result.version};
    return e;
}
