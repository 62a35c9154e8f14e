#include "lake/history/changed_input.h"

#include "base/text.h"
#include "lake/history/changes.h"
#include "lake/read/version_reader.h"
#include "lake/table/file_writer.h"
#include "lake/table/table_state.h"

void changed_input_to_json(changed_input wanted, json *object) {
    if (wanted.since != NO_VERSION)
        json_add(object, "since", json_new_int(wanted.since));
    if (wanted.has_old_rows)
        json_add(object, "changes", json_new_string("all"));
    if (wanted.ignores_filled_columns)
        json_add(object, "only_shared_columns", json_new_boolean(true));
}

changed_input changed_input_from_json(const json *object) {
    return (changed_input){json_int(json_get(object, "since"), NO_VERSION),
                           json_says(object, "changes", "all"),
                           json_is_true(json_get(object, "only_shared_columns"))};
}

tarn_error *changed_input_columns(const schema *s, schema **out) {
    g_autoptr(schema) columns = schema_new();
    for (const column *c = s->columns; c < s->columns + s->column_count; c++) {
        if (text_same_name(c->name, CHANGE_COLUMN))
            return error_hint(
                error_new(TARN_INVALID, "it has a column %s, which changes: all would add",
                          c->name),
                "give that column another name where it is written, or use changes: true");
        schema_copy_column(columns, c, true);
    }
    schema_add_column(columns, CHANGE_COLUMN, (column_type){.kind = TYPE_STRING}, true);
    *out = g_steal_pointer(&columns);
    return NULL;
}

static bool holds_all_values(column_type to, column_type from) {
    if (to.kind != TYPE_DECIMAL || from.kind != TYPE_DECIMAL)
        return to.kind == from.kind;
    return to.scale >= from.scale && to.precision - to.scale >= from.precision - from.scale;
}

static tarn_error *check_old_rows_fit(const schema *then, const schema *now) {
    for (const column *c = now->columns; c < now->columns + now->column_count; c++) {
        int at = schema_find(then, c->name);
        if (at >= 0 && !holds_all_values(c->type, then->columns[at].type))
            return error_new(TARN_REFUSED,
                             "column %s has changed its type, and cannot show its old values",
                             c->name);
    }
    return NULL;
}

typedef struct {
    const char *change;
    file_writer *writer;
} labelling;

static tarn_error *label_rows(void *context, batch *b) {
    const labelling *l = context;
    for (size_t row = 0; row < b->count; row++)
        batch_set(b, b->schema->column_count - 1, row,
                  (value){.bytes = {l->change, strlen(l->change)}});
    return file_writer_put(l->writer, b);
}

// `removed` may be NULL.
static tarn_error *join_sides(const table *removed, const table *added, table **out) {
    g_autoptr(schema) columns = NULL;
    TRY(changed_input_columns(added->schema, &columns));
    file_layout layout = {.lake = added->lake, .dataset_id = added->id, .schema = columns};
    g_autoptr(file_writer) writer = file_writer_new(&layout, false);
    if (removed) {
        TRY(check_old_rows_fit(removed->schema, columns));
        TRY(table_read(removed, columns, 0, -1, label_rows, &(labelling){"delete", writer}));
    }
    TRY(table_read(added, columns, 0, -1, label_rows, &(labelling){"insert", writer}));
    g_autoptr(GPtrArray) files = data_files_new();
    TRY(file_writer_finish(writer, files));
    *out = table_with_files(added, columns, files);
    return NULL;
}

tarn_error *changed_input_open(const table *earlier, const table *t, changed_input wanted,
                               table **out) {
    if (!earlier && wanted.has_old_rows)
        return join_sides(NULL, t, out);
    changes_options options = {.form = wanted.has_old_rows ? CHANGES_ALL_ROWS : CHANGES_NEW_ROWS,
                               .ignores_filled_columns = wanted.ignores_filled_columns};
    g_auto(changed_rows) c = {0};
    TRY(changes_open(earlier, t, options, &c));
    if (wanted.has_old_rows)
        return join_sides(c.removed, c.added, out);
    *out = g_steal_pointer(&c.added);
    return NULL;
}
