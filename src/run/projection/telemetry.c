#include "run/projection/telemetry.h"

#include "base/clock.h"
#include "lake/history/changes.h"
#include "lake/read/version_reader.h"
#include "run/consumers/projection_record.h"
#include "run/projection/projection_sql.h"

enum {
    POINT_ID,
    POINT_AT,
    POINT_VALUE,
    POINT_COLUMNS,
};

struct telemetry_write {
    const projection_def *projection;
    lake *lake;
    char *dataset_id, *commit_id;
    schema *schema;
    json *inputs;
    txn_options options;
    txn *txn;
    batch_lane *lane;
    origin *origin;
    GString *text;
    int64_t rows_read, skipped;
};

char *telemetry_dataset_id(const projection_def *d) {
    return g_strconcat(TELEMETRY_FOLDER "/", d->about->name, "/", d->name, NULL);
}

// Adds the folders that lie `depth` levels below `folder`.
static tarn_error *add_folders(store *s, const char *folder, int depth, GPtrArray *found) {
    if (depth == 0) {
        g_ptr_array_add(found, g_strdup(folder));
        return NULL;
    }
    g_autoptr(GPtrArray) members = NULL;
    TRY(s->ops->list(s, folder, false, &members));
    for (guint i = 0; i < members->len; i++) {
        const char *key = ((const store_object *)members->pdata[i])->key;
        g_autofree char *inner = g_strndup(key, strlen(key) - 1);
        if (g_str_has_suffix(key, "/"))
            TRY(add_folders(s, inner, depth - 1, found));
    }
    return NULL;
}

tarn_error *telemetry_add_stored_ids(lake *l, GPtrArray *ids) {
    return add_folders(l->store, TELEMETRY_FOLDER, 2, ids);
}

static schema *points_schema(void) {
    schema *s = schema_new();
    schema_add_column(s, "id", (column_type){.kind = TYPE_STRING}, false);
    schema_add_column(s, "at", (column_type){.kind = TYPE_TIMESTAMP}, false);
    schema_add_column(s, "value", (column_type){.kind = TYPE_JSON}, false);
    schema_add_key(s, POINT_ID);
    schema_add_key(s, POINT_AT);
    return s;
}

tarn_error *telemetry_begin(const runner *r, const projection_def *d, telemetry_write **out) {
    g_autoptr(telemetry_write) w = g_new(telemetry_write, 1);
    // A run may commit again after a fault, and each commit needs an id of its own.
    *w = (telemetry_write){.projection = d,
                           .lake = r->lake,
                           .dataset_id = telemetry_dataset_id(d),
                           .commit_id = g_uuid_string_random(),
                           .schema = points_schema(),
                           .inputs = json_new_object(),
                           .origin = origin_new(d->dataset->def.id, true),
                           .text = g_string_new(NULL)};
    w->options = (txn_options){.dataset_id = w->dataset_id,
                               .schema = w->schema,
                               .mode = MODE_MERGE,
                               .producer = {"projection", d->def.id, w->commit_id},
                               .inputs = w->inputs,
                               .dry_run = r->options.dry_run,
                               .lock = r->lock};
    TRY(txn_begin(r->lake, &w->options, &w->txn));
    *out = g_steal_pointer(&w);
    return NULL;
}

void telemetry_write_free(telemetry_write *w) {
    if (!w)
        return;
    txn_free(w->txn);
    g_string_free(w->text, TRUE);
    origin_unref(w->origin);
    json_free(w->inputs);
    schema_unref(w->schema);
    g_free(w->commit_id);
    g_free(w->dataset_id);
    g_free(w);
}

static void set_text(batch *points, size_t column_index, const GString *text) {
    batch_set(points, column_index, points->count, (value){.bytes = {text->str, text->len}});
}

// False if the row lacks a part of a point.
static bool add_point(telemetry_write *w, const batch *rows, size_t row, const int *sources,
                      batch *points) {
    value cells[POINT_COLUMNS];
    for (size_t i = 0; i < POINT_COLUMNS; i++) {
        if (!batch_has(rows, sources[i], row))
            return false;
        cells[i] = batch_get(rows, sources[i], row);
    }
    const column *columns = rows->schema->columns;
    value_write_text(g_string_truncate(w->text, 0), columns[sources[POINT_ID]].type,
                     cells[POINT_ID]);
    if (strspn(w->text->str, BLANK_CHARACTERS) == w->text->len)
        return false;
    set_text(points, POINT_ID, w->text);
    if (columns[sources[POINT_AT]].type.kind == TYPE_DATE)
        cells[POINT_AT] = (value){.timestamp = cells[POINT_AT].date * DAY_US};
    batch_set(points, POINT_AT, points->count, cells[POINT_AT]);
    value_write_json(g_string_truncate(w->text, 0), columns[sources[POINT_VALUE]].type,
                     cells[POINT_VALUE]);
    set_text(points, POINT_VALUE, w->text);
    points->places[points->count++] = w->rows_read;
    return true;
}

static tarn_error *add_points(void *context, batch *taken) {
    telemetry_write *w = context;
    g_autoptr(batch) rows = taken;
    const projection_def *d = w->projection;
    const int sources[] = {[POINT_ID] = schema_find(rows->schema, d->id_column),
                           [POINT_AT] = schema_find(rows->schema, d->at_column),
                           [POINT_VALUE] = schema_find(rows->schema, d->value_column)};
    int deleted = projection_deleted_column(rows->schema);
    batch *points = batch_new(w->schema, rows->count);
    points->origin = origin_ref(w->origin);
    for (size_t row = 0; row < rows->count; row++) {
        w->rows_read++;
        if (deleted < 0 || !batch_has(rows, deleted, row) || !batch_get(rows, deleted, row).boolean)
            w->skipped += !add_point(w, rows, row, sources, points);
    }
    return w->lane->put(w->lane, points);
}

static schema *wanted_columns(const projection_def *d, const schema *stored) {
    schema *wanted = schema_new();
    for (size_t i = 0; i < stored->column_count; i++) {
        const column *c = &stored->columns[i];
        if (g_strv_contains(NAMES(d->id_column, d->at_column, d->value_column, DELETED_COLUMN),
                            c->name))
            schema_add_column(wanted, c->name, c->type, c->nullable);
    }
    return wanted;
}

static tarn_error *read_version(void *context, G_GNUC_UNUSED const table *before,
                                const table *version, const changed_rows *c) {
    telemetry_write *w = context;
    // It may be from before the dataset had these columns.
    g_autoptr(tarn_error) unfit = projection_check_columns(w->projection, table_schema(version));
    if (unfit)
        return NULL;
    g_autoptr(schema) wanted = wanted_columns(w->projection, table_schema(version));
    return table_read(c->added, wanted, 0, -1, add_points, w);
}

// A point outlives its row, so only what each version added counts. Where rows give one point, the
// later stored row wins, changed or not.
static tarn_error *read_versions(telemetry_write *w, const table *newest, int64_t since) {
    batch_sink *sink = txn_sink(w->txn);
    w->lane = sink->open_lane(sink);
    changes_options adding = {.form = CHANGES_BY_KEY, .rereads_rewrites = true};
    TRY(changes_each_version(newest, since, adding, read_version, w));
    return w->lane->close(w->lane);
}

tarn_error *telemetry_commit(telemetry_write *w, const table *newest, int64_t since,
                             txn_result *result, int64_t *skipped) {
    json_set(w->inputs, table_id(newest), json_new_int(table_version(newest)->number));
    TRY(txn_end_read(w->txn, read_versions(w, newest, since)));
    TRY(txn_commit(w->txn));
    result->rows_read = w->rows_read;
    result->inserted = txn_outcome(w->txn)->inserted;
    result->updated = txn_outcome(w->txn)->updated;
    *skipped = w->skipped;
    return NULL;
}
