#include "run/test/fixture.h"

#include "base/text.h"
#include "codec/infer/infer_column.h"
#include "engine/parquet/parquet.h"
#include "model/builder/builder.h"
#include "query/query.h"
#include "run/test/row_sink.h"
#include "run/test/typed_cell.h"

static const value_syntax syntax_of_rows = {.exact_numbers = true};

static size_t count_rows(const options *rows) {
    return rows ? rows->count : 0;
}

// The cell of that name, which may be a null. NULL if the row leaves it out.
static const options *find_cell(const options *row, const char *name) {
    for (size_t i = 0; i < row->count; i++)
        if (text_same_name(row->items[i]->key, name))
            return row->items[i];
    return NULL;
}

static tarn_error *find_column(const schema *s, const options *cell, size_t *out) {
    for (*out = 0; *out < s->column_count; ++*out)
        if (text_same_name(s->columns[*out].name, cell->key))
            return NULL;
    g_autofree const char **names = g_new0(const char *, s->column_count + 1);
    for (size_t i = 0; i < s->column_count; i++)
        names[i] = s->columns[i].name;
    options name = {
        .kind = OPTIONS_TEXT, .text = cell->key, .file = cell->file, .line = cell->line};
    return options_unknown(&name, "column", names);
}

schema *fixture_loosen(const schema *s) {
    schema *loose = schema_copy(s);
    for (size_t i = 0; i < loose->column_count; i++)
        loose->columns[i].nullable = true;
    loose->key_count = loose->partition_count = 0;
    loose->sequence = -1;
    return loose;
}

tarn_error *fixture_pick_columns(const options *rows, const schema *s, schema **out) {
    g_autoptr(schema) picked = schema_new();
    for (size_t i = 0; i < count_rows(rows); i++) {
        for (size_t k = 0, index = 0; k < rows->items[i]->count; k++) {
            TRY(find_column(s, rows->items[i]->items[k], &index));
            if (schema_find(picked, s->columns[index].name) < 0)
                schema_copy_column(picked, &s->columns[index], true);
        }
    }
    *out = g_steal_pointer(&picked);
    return NULL;
}

static column_type infer_type(const options *rows, const char *name) {
    column_profile *profile = column_profile_new(name);
    for (size_t i = 0; i < rows->count; i++) {
        const options *cell = find_cell(rows->items[i], name);
        g_autoptr(json) given = cell ? options_to_json(cell) : NULL;
        if (json_kind_of(given) != JSON_NULL)
            column_note_json(profile, given, &syntax_of_rows);
    }
    const char *doubt = NULL;
    column_type type = column_choose_type(profile, &syntax_of_rows, &doubt);
    column_profile_free(profile);
    return type;
}

schema *fixture_infer_columns(const options *rows) {
    g_autoptr(schema) s = schema_new();
    g_autoptr(GHashTable) names = text_set_new();
    for (size_t i = 0; i < count_rows(rows); i++) {
        for (size_t k = 0; k < rows->items[i]->count; k++) {
            const char *name = rows->items[i]->items[k]->key;
            if (g_hash_table_add(names, g_utf8_casefold(name, -1)))
                schema_add_column(s, name, infer_type(rows, name), true);
        }
    }
    return s->column_count ? g_steal_pointer(&s) : NULL;
}

static tarn_error *set_cell(builder *b, size_t index, const column *c, const options *cell) {
    if (cell->kind == OPTIONS_NULL)
        return NULL;
    g_autoptr(json) given = NULL;
    if (c->sql_type)
        TRY(typed_cell_read(c->sql_type, cell, &given));
    if (cell->kind == OPTIONS_TEXT && c->type.kind != TYPE_JSON) {
        builder_cell(b, index, cell->text, strlen(cell->text), cell->quoted);
        return NULL;
    }
    given = given ? given : options_to_json(cell);
    g_autofree char *text = json_to_text(given);
    builder_json_text(b, index, text, strlen(text));
    return NULL;
}

static tarn_error *add_row(builder *b, const schema *s, const options *row) {
    builder_begin(b, CHANGE_UPSERT, row->line);
    for (size_t i = 0, index = 0; i < row->count; i++) {
        TRY(find_column(s, row->items[i], &index));
        TRY(set_cell(b, index, &s->columns[index], row->items[i]));
    }
    int mark = schema_find(s, DELETED_COLUMN);
    if (mark >= 0 && s->columns[mark].type.kind == TYPE_BOOLEAN && !find_cell(row, DELETED_COLUMN))
        builder_value(b, (size_t)mark, s->columns[mark].type, (value){.boolean = false});
    return builder_end(b, NULL, 0);
}

// One of the two ways to read at least one row.
typedef tarn_error *(*rows_reader)(lake *l, const options *rows, const schema *s,
                                   batch_handler handle, void *context);

static tarn_error *read_as_written(lake *l, const options *rows, const schema *s,
                                   batch_handler handle, void *context) {
    g_autoptr(row_sink) sink = row_sink_new(s, handle, context);
    batch_sink *input = row_sink_input(sink);
    g_autoptr(builder) b = builder_new(l->job, input, input->open_lane(input), &syntax_of_rows);
    g_autoptr(origin) from = origin_new(rows->file ? rows->file : "rows", false);
    TRY(builder_set_origin(b, from));
    for (size_t i = 0; i < rows->count; i++)
        TRY(add_row(b, s, rows->items[i]));
    return builder_finish(b);
}

static tarn_error *write_batch(void *writer, batch *b) {
    return parquet_writer_put(writer, b);
}

static tarn_error *write_file(lake *l, const options *rows, const schema *s, rows_reader read_rows,
                              version_files **out) {
    g_autofree char *path = NULL;
    TRY(job_scratch_path(l->job, ".parquet", &path));
    g_autoptr(parquet_writer) writer = NULL;
    TRY(parquet_writer_open(l->engine, s, path, &writer));
    TRY(read_rows(l, rows, s, write_batch, writer));
    TRY(parquet_writer_close(writer));
    *out = version_files_new();
    (*out)->base = parquet_files_new();
    parquet_file file = {.path = g_steal_pointer(&path), .width = s->column_count};
    g_array_append_val((*out)->base, file);
    return NULL;
}

// Gives each value of a SQL type the one spelling in which a model stores it: 01:00:00 for 1:00.
static tarn_error *read_through_sql(lake *l, const options *rows, const schema *s,
                                    batch_handler handle, void *context) {
    g_autoptr(version_files) files = NULL;
    TRY(write_file(l, rows, s, read_as_written, &files));
    query_input input = {.name = "written", .dataset_id = "written", .schema = s, .files = files};
    g_autoptr(row_sink) sink = row_sink_new(s, handle, context);
    g_autoptr(sql_query) q = NULL;
    TRY(query_open_step(l, "", "FROM written", &input, 1, &q));
    tarn_error *fault = sql_load(q, "rows", row_sink_input(sink));
    if (fault && fault->kind == TARN_FAILED) // DuckDB could not cast a value.
        fault->kind = TARN_REFUSED;
    return options_place(rows, fault);
}

tarn_error *fixture_read(lake *l, const options *rows, const schema *s, batch_handler handle,
                         void *context) {
    rows_reader read_rows = schema_has_sql_types(s) ? read_through_sql : read_as_written;
    return count_rows(rows) ? read_rows(l, rows, s, handle, context) : NULL;
}

tarn_error *fixture_write(lake *l, const options *rows, const schema *s, version_files **out) {
    return count_rows(rows) ? write_file(l, rows, s, fixture_read, out) : NULL;
}
