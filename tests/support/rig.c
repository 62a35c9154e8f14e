#include "support/rig.h"

#include "base/clock.h"
#include "base/text.h"
#include "lake/read/version_reader.h"
#include "lake/table/table_state.h"
#include "lake/upkeep/clean_up.h"
#include "model/builder/builder.h"

enum {
    SHELF,
    BIN,
    AT,
    AMOUNT,
    ZONE
};

static const column_type text_type = {.kind = TYPE_STRING}, number_type = {.kind = TYPE_INT64};
static const producer writers[MODEL_WRITERS] = {{.kind = "sync", .id = "first"},
                                                {.kind = "sync", .id = "second"}};

int rig_effort(void) {
    const char *text = g_getenv("TARN_TEST_EFFORT");
    return text ? (int)CLAMP(g_ascii_strtoll(text, NULL, 10), 1, 100000) : 1;
}

lake *rig_open_lake(const sandbox *s, job *j, const char *name, int64_t file_rows) {
    g_autofree char *location = g_build_filename(s->folder, name, NULL);
    lake *l = NULL;
    assert_ok(lake_open(j, location, NULL, &l));
    l->file_rows = file_rows;
    return l;
}

rig rig_open(const sandbox *s, model_shape shape) {
    enum {
        FILE_ROWS = 4
    };
    job *j = job_new(&(job_settings){.threads = 1, .scratch_root = s->folder});
    return (rig){j, rig_open_lake(s, j, "lake", FILE_ROWS), model_new(shape)};
}

void rig_clear(rig *r) {
    model_free(r->model);
    lake_close(r->lake);
    job_free(r->job);
}

void rig_advance_log(lake *l, model *m, int64_t entry) {
    while (m->entry < entry)
        rig_write_both(l, m,
                       &(model_write){.mode = m->shape.sequenced ? MODE_MERGE : MODE_APPEND,
                                      .writer = 1,
                                      .position = 1 + model_current(m)->positions[1] % 2});
}

rig rig_open_tailed(const sandbox *s, int commits) {
    rig r = rig_open(s, (model_shape){.key_columns = 1, .keys = 20, .tailed = true});
    rig_write_both(r.lake, r.model,
                   &WRITE_OF(MODE_MERGE, 1, UPSERT(5, 1), UPSERT(1, 1), UPSERT(3, 1), UPSERT(6, 1),
                             UPSERT(2, 1), UPSERT(4, 1)));
    for (int i = 0; i < commits; i++) {
        model_change c = {.row = {1 + 3 * i % 8, 2 + i, i, 0}, .deletes = i % 3 == 1};
        rig_write_both(r.lake, r.model, &WRITE_OF(MODE_MERGE, 0, c));
    }
    return r;
}

static schema *schema_of(const model_shape *shape, int added_columns) {
    schema *s = schema_new();
    schema_add_column(s, "shelf", text_type, false);
    schema_add_column(s, "bin", number_type, false);
    schema_add_column(s, "at", number_type, false);
    schema_add_column(s, "amount", number_type, false);
    schema_add_column(s, "zone", text_type, true);
    for (int i = 1; i <= added_columns; i++) {
        g_autofree char *name = g_strdup_printf("added%d", i);
        schema_add_column(s, name, number_type, true);
    }
    for (int i = BIN + 1 - shape->key_columns; i <= BIN; i++)
        schema_add_key(s, i);
    if (shape->partitioned)
        schema_add_partition(s, ZONE);
    s->sequence = shape->sequenced ? AT : -1;
    s->on_tie = shape->on_tie;
    return s;
}

static void set_text(builder *b, size_t index, const char *text) {
    if (text)
        builder_json_string(b, index, text, strlen(text));
}

static void set_number(builder *b, size_t index, int64_t number) {
    builder_value(b, index, number_type, (value){.int64 = number});
}

static void set_cells(builder *b, const model_shape *shape, const model_change *c) {
    g_autofree char *shelf = model_shelf(c->row.key);
    set_number(b, BIN, model_bin(shape, c->row.key));
    if (!c->deletes || shape->key_columns == 2)
        set_text(b, SHELF, shelf);
    if (!c->deletes || shape->sequenced)
        set_number(b, AT, c->row.sequence);
    if (c->deletes)
        return;
    if (c->is_bad)
        set_text(b, AMOUNT, "plenty");
    else
        set_number(b, AMOUNT, c->row.amount);
    set_text(b, ZONE, model_zone(c->row.amount));
    if (c->row.added)
        set_number(b, ZONE + c->row.added, 1);
}

typedef struct {
    job *job;
    const model_shape *shape;
    const model_write *write;
    batch_sink *sink;
    GPtrArray *lanes;
} reading;

static tarn_error *fill_lane(void *context, size_t index) {
    const reading *r = context;
    value_syntax syntax = {0};
    g_autoptr(builder) b = builder_new(r->job, r->sink, r->lanes->pdata[index], &syntax);
    g_autoptr(origin) from = origin_new("source", true);
    TRY(builder_set_origin(b, from));
    size_t count = r->write->count, lanes = r->lanes->len;
    for (size_t i = count * index / lanes; i < count * (index + 1) / lanes; i++) {
        const model_change *c = &r->write->changes[i];
        builder_begin(b, c->deletes ? CHANGE_DELETE : CHANGE_UPSERT, (int64_t)i + 1);
        set_cells(b, r->shape, c);
        TRY(builder_end(b, "row", strlen("row")));
    }
    return builder_finish(b);
}

static tarn_error *read_source(reading *r, checkpoint *position) {
    const model_write *w = r->write;
    if (json_int(position->value, -1) == w->position)
        return NULL;
    g_autoptr(GPtrArray) lanes = r->lanes = g_ptr_array_new();
    while (lanes->len < MAX(w->lanes, 1))
        g_ptr_array_add(lanes, r->sink->open_lane(r->sink));
    TRY(job_parallel(r->job, lanes->len, fill_lane, r));
    if (!w->position)
        return NULL;
    assert_ok(checkpoint_forget_seen(position));
    for (int i = 1; i <= w->position; i++)
        g_hash_table_insert(position->seen, g_strdup_printf("%d.csv", i), g_strdup_printf("%d", i));
    g_autoptr(json) number = json_new_int(w->position);
    return checkpoint_set(position, number);
}

tarn_error *rig_read(lake *l, const model_shape *shape, const model_write *w, const char *id,
                     const commit_lock *lock, rig_run *out) {
    *out = (rig_run){.schema = schema_of(shape, w->added_columns),
                     .run_id = id ? g_strdup(id) : g_uuid_string_random()};
    txn_options options = {
        .dataset_id = RIG_DATASET,
        .schema = out->schema,
        .mode = w->mode,
        .producer = {.kind = "sync", .id = writers[w->writer].id, .run_id = out->run_id},
        .checkpoint = {.any = true},
        .quarantine = w->quarantine,
        .tail = shape->tailed && !w->skips_tail,
        .lock = lock};
    TRY(txn_begin(l, &options, &out->txn));
    reading r = {.job = l->job, .shape = shape, .write = w, .sink = txn_sink(out->txn)};
    return txn_end_read(out->txn, read_source(&r, txn_checkpoint(out->txn)));
}

void rig_run_clear(rig_run *run) {
    txn_free(run->txn);
    schema_unref(run->schema);
    g_free(run->run_id);
}

tarn_error *rig_write(lake *l, const model_shape *shape, const model_write *w) {
    g_auto(rig_run) run = {0};
    TRY(rig_read(l, shape, w, NULL, NULL, &run));
    return txn_commit(run.txn);
}

static tarn_error *run_upkeep(tarn_error *(*work)(const upkeep_request *, upkeep_report *), lake *l,
                              bool expires_versions) {
    upkeep_request request = {l, RIG_DATASET, .keep.versions_us = expires_versions ? 0 : DAY_US};
    return work(&request, &(upkeep_report){0});
}

tarn_error *rig_maintain(lake *l, bool expires_versions) {
    return run_upkeep(upkeep_maintain, l, expires_versions);
}

tarn_error *rig_flush(lake *l, bool expires_versions) {
    return run_upkeep(upkeep_flush, l, expires_versions);
}

tarn_error *rig_clean_up(lake *l) {
    return run_upkeep(clean_up, l, true);
}

int64_t rig_entry(lake *l) {
    g_autoptr(table) t = NULL;
    assert_ok(table_open(l, RIG_DATASET, &t));
    return t->entry;
}

void rig_write_both(lake *l, model *m, const model_write *w) {
    model_outcome expected = model_apply(m, w);
    g_auto(rig_run) run = {0};
    tarn_error *e = rig_read(l, &m->shape, w, NULL, NULL, &run);
    e = e ? e : txn_commit(run.txn);
    if (expected.is_refused)
        assert_error(e, TARN_REFUSED, "source: row ");
    else
        assert_ok(e);
    const txn_result *result = txn_outcome(run.txn);
    assert_int_equal(result->inserted, expected.inserted);
    assert_int_equal(result->updated, expected.updated);
    assert_int_equal(result->deleted, expected.deleted);
    assert_int_equal(result->rejected, expected.rejected);
    assert_int_equal(result->new_version, expected.new_version);
    assert_int_equal(result->version, model_current(m)->number);
    if (!expected.is_refused)
        assert_int_equal(result->rows_read, w->count);
}

void rig_maintain_both(lake *l, model *m, bool expires_versions) {
    assert_ok(rig_maintain(l, expires_versions));
    model_maintain(m, expires_versions, rig_entry(l));
}

void rig_restore_both(lake *l, model *m, const model_version *old) {
    g_autofree char *run_id = g_uuid_string_random();
    txn_result result;
    assert_ok(history_restore(l, RIG_DATASET, old->number, run_id, NULL, &result));
    model_restore(m, old);
    assert_int_equal(result.version, model_current(m)->number);
}

void rig_follow_upkeep(lake *l, model *m) {
    g_autoptr(table) t = NULL;
    assert_ok(table_open(l, RIG_DATASET, &t));
    m->entry = t->entry;
    model_flush(m, table_tail(t).base_version);
}

void rig_drop_both(lake *l, model *m) {
    assert_ok(lake_drop(l, RIG_DATASET));
    g_autoptr(model) dropped = model_new(m->shape);
    model fresh = *dropped;
    *dropped = *m;
    *m = fresh;
}

static void assert_same_lines(GPtrArray *found, GPtrArray *expected, bool in_order) {
    if (!in_order) {
        text_sort(found);
        text_sort(expected);
    }
    if (found->len != expected->len)
        fail_msg("the lake has %u rows and the model %u", found->len, expected->len);
    for (guint i = 0; i < found->len; i++)
        assert_string_equal(found->pdata[i], expected->pdata[i]);
}

tarn_error *rig_collect_rows(void *lines, batch *taken) {
    g_autoptr(batch) b = taken;
    for (size_t row = 0; row < b->count; row++) {
        GString *text = g_string_new(NULL);
        batch_write_json(text, b, row);
        g_ptr_array_add(lines, g_string_free(text, FALSE));
    }
    return NULL;
}

static void check_position(const table *t, const producer *writer, int position) {
    g_autoptr(checkpoint) stored = checkpoint_new((checkpoint_type){.any = true});
    assert_ok(table_checkpoint(t, writer, stored));
    assert_int_equal(json_int(stored->value, 0), position);
    assert_int_equal(g_hash_table_size(stored->seen), position);
    for (int i = 1; i <= position; i++) {
        g_autofree char *name = g_strdup_printf("%d.csv", i), *text = g_strdup_printf("%d", i);
        assert_true(g_strcmp0(g_hash_table_lookup(stored->seen, name), text) == 0);
    }
}

static void check_rows(const table *t, const model_shape *shape, const model_version *v) {
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) expected = g_ptr_array_new_with_free_func(g_free);
    assert_ok(table_read(t, NULL, 0, -1, rig_collect_rows, found));
    for (guint i = 0; i < v->rows->len; i++)
        g_ptr_array_add(expected,
                        model_row_to_text(shape, v, g_array_index(v->rows, model_row, i)));
    assert_same_lines(found, expected, v->is_ordered);
}

static void check_tail(const table *t, const model *m) {
    assert_int_equal(table_tail(t).base_version, model_plain(m)->number);
    assert_int_equal(table_tail(t).changes, model_tail_changes(m));
    if (m->tail->len == 0)
        return;
    g_autoptr(table) plain = table_with_files(t, NULL, t->content.files);
    check_rows(plain, &m->shape, model_plain(m));
}

void rig_check_version(const table *t, const model_shape *shape, const model_version *v) {
    check_rows(t, shape, v);
    assert_int_equal(table_version(t)->number, v->number);
    assert_int_equal(table_version(t)->rows + v->unflushed_rows, v->rows->len);
    assert_true(g_strcmp0(table_version(t)->mode, v->mode) == 0);
    int64_t tombstones = 0;
    for (int key = 0; key < shape->keys; key++)
        tombstones += v->tombstones[key] > 0;
    assert_int_equal(data_files_rows(t->content.tombstones), tombstones);
    for (int i = 0; i < MODEL_WRITERS; i++)
        check_position(t, &writers[i], v->positions[i]);
}

void rig_check(lake *l, const model *m, bool thoroughly) {
    g_autoptr(table) t = NULL;
    assert_ok(table_open(l, RIG_DATASET, &t));
    rig_check_version(t, &m->shape, model_current(m));
    check_tail(t, m);
    assert_int_equal(t->entry, m->entry);
    if (!thoroughly)
        return;
    assert_ok(upkeep_verify(t));
    for (guint i = m->versions->len; i-- > 0;) {
        const model_version *v = m->versions->pdata[i];
        assert_non_null(t);
        assert_int_equal(table_version(t)->number, v->number);
        assert_int_equal(table_version(t)->rows + v->unflushed_rows, v->rows->len);
        g_autoptr(table) later = g_steal_pointer(&t);
        assert_ok(table_open_previous(later, &t));
    }
    assert_null(t);
}

void rig_check_versions_left(lake *l, const model *m) {
    g_autoptr(table) t = NULL;
    assert_ok(table_open(l, RIG_DATASET, &t));
    assert_ok(upkeep_verify(t));
    check_tail(t, m);
    for (guint i = m->versions->len; t && i-- > 0;) {
        rig_check_version(t, &m->shape, m->versions->pdata[i]);
        g_autoptr(table) later = g_steal_pointer(&t);
        assert_ok(table_open_previous(later, &t));
    }
}

static tarn_error *collect_difference(void *lines, const char *before, const char *after) {
    g_ptr_array_add(lines, g_strjoin(" -> ", before ? before : "-", after ? after : "-", NULL));
    return NULL;
}

void rig_check_diff(const table *from, const table *to, GPtrArray *expected) {
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    assert_ok(history_diff(from, to, collect_difference, found));
    assert_same_lines(found, expected, false);
}
