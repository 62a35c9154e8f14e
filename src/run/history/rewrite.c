#include "run/history/rewrite.h"

#include "auth/secret.h"
#include "lake/merge/mirror.h"
#include "lake/read/version_reader.h"
#include "model/convert/retype.h"
#include "model/schema/history_columns.h"

struct history_rewrite {
    const rewrite_request *request;
    const table *history;
    const schema *stored;
    schema *columns;
    bool *is_inexact; // For each stored column.
    char *secret_key; // NULL unless something is to be hashed.
    GString *text;
    batch_lane *lane;
    origin *origin;
    int64_t row_count;
};

static hiding hiding_of(const rewrite_request *request, const char *name) {
    return hiding_of_column(request->at, request->hidden, name);
}

bool history_rewrite_is_needed(const rewrite_request *request, const schema *stored,
                               const schema *wanted) {
    for (size_t i = 0; i < stored->column_count; i++)
        if (hiding_of(request, stored->columns[i].name) != HIDE_NOTHING)
            return true;
    g_autoptr(schema) evolved = NULL;
    g_autoptr(tarn_error) misfit = schema_evolve(stored, wanted, &evolved);
    return misfit != NULL;
}

static bool survives(retyper *r, value v) {
    value converted;
    g_autoptr(tarn_error) e = retype(r, v, &converted);
    return !e && retype_is_reversible(r, v, converted);
}

static tarn_error *find_inexact(void *context, batch *taken) {
    const history_rewrite *w = context;
    g_autoptr(batch) b = taken;
    for (size_t i = 0; i < b->schema->column_count; i++) {
        size_t at = (size_t)schema_find(w->stored, b->schema->columns[i].name);
        g_auto(retyper) r = retyper_new(w->stored->columns[at].type, w->columns->columns[at].type);
        for (size_t row = 0; !w->is_inexact[at] && row < b->count; row++)
            w->is_inexact[at] = batch_has(b, i, row) && !survives(&r, batch_get(b, i, row));
    }
    return NULL;
}

static tarn_error *choose_columns(history_rewrite *w) {
    TRY(history_columns(w->stored, w->request->input, NULL, &w->columns));
    g_autoptr(schema) retyped = schema_new();
    for (size_t i = 0; i < w->stored->column_count; i++) {
        const column *c = &w->stored->columns[i];
        hiding how = hiding_of(w->request, c->name);
        if (how == HIDE_NOTHING && !type_equal(c->type, w->columns->columns[i].type))
            schema_add_column(retyped, c->name, c->type, c->nullable);
        if (how != HIDE_NOTHING && how != HIDE_BY_NULL && !w->secret_key)
            TRY(secret_key_load(w->request->settings, &w->secret_key));
    }
    if (retyped->column_count == 0)
        return NULL;
    TRY(table_read(w->history, retyped, 0, -1, find_inexact, w));
    g_clear_pointer(&w->columns, schema_unref);
    return history_columns(w->stored, w->request->input, w->is_inexact, &w->columns);
}

tarn_error *history_rewrite_open(const rewrite_request *request, const table *history,
                                 history_rewrite **out) {
    g_autoptr(history_rewrite) w = g_new(history_rewrite, 1);
    *w = (history_rewrite){.request = request,
                           .history = history,
                           .stored = table_schema(history),
                           .is_inexact = g_new0(bool, table_schema(history)->column_count),
                           .text = g_string_new(NULL),
                           .origin = origin_new(table_id(history), true)};
    TRY(choose_columns(w));
    *out = g_steal_pointer(&w);
    return NULL;
}

void history_rewrite_free(history_rewrite *w) {
    if (!w)
        return;
    origin_unref(w->origin);
    g_string_free(w->text, TRUE);
    g_free(w->secret_key);
    g_free(w->is_inexact);
    schema_unref(w->columns);
    g_free(w);
}

const schema *history_rewrite_columns(const history_rewrite *w) {
    return w->columns;
}

// Only a string can hold a hash, so a hashed column of another type stays null.
static void copy_column(const history_rewrite *w, const batch *from, size_t i, batch *into,
                        size_t at) {
    column_type old = from->schema->columns[i].type, new = into->schema->columns[at].type;
    hiding how = hiding_of(w->request, from->schema->columns[i].name);
    if (how == HIDE_BY_NULL || (how != HIDE_NOTHING && new.kind != TYPE_STRING))
        return;
    g_auto(retyper) r = retyper_new(old, new);
    for (size_t row = 0; row < from->count; row++) {
        if (!batch_has(from, i, row))
            continue;
        value v = batch_get(from, i, row);
        if (how != HIDE_NOTHING) {
            value_write_text(g_string_truncate(w->text, 0), old, v);
            hiding_hash(how, w->secret_key, w->text);
            v = (value){.bytes = {w->text->str, w->text->len}};
        } else if (!type_equal(old, new)) {
            g_autoptr(tarn_error) unfit = retype(&r, v, &v);
            if (unfit)
                continue;
        }
        batch_set(into, at, row, v);
    }
}

// A mirror's RAW_COLUMN has, by column, the texts of the values that did not fit.
static tarn_error *hide_misfits(const history_rewrite *w, batch *b, size_t at, size_t row) {
    value v = batch_get(b, at, row);
    g_autoptr(json) misfits = NULL, left = json_new_object();
    TRY(json_parse(v.bytes.data, v.bytes.size, &misfits));
    if (json_kind_of(misfits) != JSON_OBJECT)
        return NULL;
    for (size_t i = 0; i < json_count(misfits); i++)
        if (hiding_of(w->request, json_key_at(misfits, i)) == HIDE_NOTHING)
            json_add(left, json_key_at(misfits, i), json_copy(json_at(misfits, i)));
    g_autofree char *text = json_to_text(left);
    if (json_count(left) == json_count(misfits))
        return NULL;
    if (json_count(left) == 0)
        batch_set_null(b, at, row);
    else
        batch_set(b, at, row, (value){.bytes = {text, strlen(text)}});
    return NULL;
}

static tarn_error *copy_batch(void *context, batch *taken) {
    history_rewrite *w = context;
    g_autoptr(batch) from = taken, b = batch_new(w->columns, from->count);
    b->origin = origin_ref(w->origin);
    b->count = from->count;
    for (size_t i = 0, former = w->stored->column_count; i < w->stored->column_count; i++) {
        copy_column(w, from, i, b, i);
        if (w->is_inexact[i])
            copy_column(w, from, i, b, former++);
    }
    int number_at = schema_find(w->columns, STATE_NUMBER_COLUMN);
    int raw_at = schema_find(w->columns, RAW_COLUMN);
    bool has_misfits = raw_at >= 0 && w->columns->columns[raw_at].type.kind == TYPE_JSON;
    for (size_t row = 0; row < b->count; row++) {
        b->places[row] = ++w->row_count;
        if (number_at >= 0 && !batch_has(b, (size_t)number_at, row))
            batch_set(b, (size_t)number_at, row, (value){.int64 = w->row_count});
        if (has_misfits && batch_has(b, (size_t)raw_at, row))
            TRY(hide_misfits(w, b, (size_t)raw_at, row));
    }
    return w->lane->put(w->lane, g_steal_pointer(&b));
}

tarn_error *history_rewrite_rows(history_rewrite *w, batch_sink *sink) {
    w->lane = sink->open_lane(sink);
    TRY(table_read(w->history, NULL, 0, -1, copy_batch, w));
    return w->lane->close(w->lane);
}
