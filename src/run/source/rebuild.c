// Carries a mirror's stored rows over to new types or a new key, so that deleted ones are not lost.
#include "lake/read/version_reader.h"
#include "model/batch/relay_sink.h"
#include "model/builder/builder.h"
#include "run/source/survey.h"

typedef struct {
    job *job;
    const mirrored_table *table;
    builder *builder;
    int *sources; // For each new column, the stored one, or -1.
    int raw;      // The stored column, or -1.
    int64_t place;
} copying;

static tarn_error *drop_refused(void *context, batch **passing) {
    batch *b = *passing;
    if (!b->refusals)
        return NULL;
    job_warn_counted(((copying *)context)->job, b->refusals->len,
                     "stored rows that do not fit the new key were left out");
    g_clear_pointer(&b->refusals, g_array_unref);
    bool is_upsert[BATCH_ROWS];
    for (size_t row = 0; row < b->count; row++)
        is_upsert[row] = b->changes[row] == CHANGE_UPSERT;
    batch_keep(b, is_upsert);
    return NULL;
}

// A value goes by way of its text wherever its type changes, as it would from the source.
static void copy_value(copying *c, size_t at, column_type from, value v, GString *text) {
    column_type to = c->table->schema->columns[at].type;
    if (type_equal(from, to) || to.kind == TYPE_JSON || to.kind == TYPE_BINARY ||
        to.kind == TYPE_TIMESTAMP || to.kind == TYPE_DATE) {
        builder_value(c->builder, at, from, v);
        return;
    }
    value_write_text(g_string_truncate(text, 0), from, v);
    builder_cell(c->builder, at, text->str, text->len, true);
}

// A text in RAW_COLUMN did not fit its column's old type, but may fit the new one. A stored cell
// beside such a text is rounded.
static void copy_misfit(copying *c, size_t at, const json *text, bool was_rounded) {
    if (was_rounded)
        builder_json_string(c->builder, at, json_text(text), json_text_size(text));
    else
        builder_unheld(c->builder, at, json_text(text), json_text_size(text), "does not fit");
}

static tarn_error *copy_row(copying *c, const batch *b, size_t row, GString *text) {
    g_autoptr(json) misfits = NULL;
    if (c->raw >= 0 && batch_has(b, (size_t)c->raw, row)) {
        value v = batch_get(b, (size_t)c->raw, row);
        TRY(json_parse(v.bytes.data, v.bytes.size, &misfits));
    }
    builder_begin(c->builder, CHANGE_UPSERT, ++c->place);
    for (size_t i = 0; i + 1 < c->table->schema->column_count; i++) {
        if (c->sources[i] < 0)
            continue;
        size_t from = (size_t)c->sources[i];
        const json *misfit = json_get(misfits, c->table->schema->columns[i].name);
        if (misfit)
            copy_misfit(c, i, misfit, batch_has(b, from, row));
        else if (batch_has(b, from, row))
            copy_value(c, i, b->schema->columns[from].type, batch_get(b, from, row), text);
    }
    return builder_end(c->builder, NULL, 0);
}

static tarn_error *copy_batch(void *context, batch *taken) {
    g_autoptr(batch) b = taken;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t row = 0; row < b->count; row++)
        TRY(copy_row(context, b, row, text));
    return NULL;
}

tarn_error *rebuild_copy_rows(const survey *s, const mirrored_table *t, batch_sink *sink) {
    const schema *stored = table_schema(t->stored);
    g_autofree int *sources = g_new(int, t->schema->column_count);
    for (size_t i = 0; i < t->schema->column_count; i++) {
        const char *name = t->schema->columns[i].name;
        bool is_hashed = g_strv_contains(t->hashed, name);
        bool stays_as_hidden = is_hashed == g_strv_contains(t->checkpoint.hashed, name);
        bool is_copied = stays_as_hidden && !g_strv_contains(t->emptied, name);
        sources[i] = is_copied ? schema_find(stored, name) : -1;
    }
    copying c = {.job = s->runner->lake->job,
                 .table = t,
                 .sources = sources,
                 .raw = schema_find(stored, RAW_COLUMN)};
    g_autoptr(relay) r = relay_new(sink, drop_refused, &c);
    r->sink.is_mirror = true;
    g_autoptr(builder) b =
        builder_new(c.job, &r->sink, r->sink.open_lane(&r->sink),
                    &(value_syntax){.exact_numbers = true, .computes_in_floats = true});
    c.builder = b;
    TRY(table_read(t->stored, NULL, 0, -1, copy_batch, &c));
    return builder_finish(b);
}
