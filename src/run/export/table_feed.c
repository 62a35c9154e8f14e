#include "run/export/table_feed.h"

#include "lake/read/version_reader.h"

static bool keeps_columns(const table *from, const table *to) {
    const schema *then = table_schema(from), *now = table_schema(to);
    for (size_t i = 0; i < then->column_count; i++) {
        int at = schema_find(now, then->columns[i].name);
        if (at < 0 || !type_equal(then->columns[i].type, now->columns[at].type))
            return false;
    }
    return changes_find_reset(from, to, &(const char *){NULL}) == RESET_NONE;
}

static tarn_error *open_changes(export_feed *self, export_position since, const schema **then) {
    table_feed *f = (table_feed *)self;
    if (!g_str_equal(since.table_id, self->position.table_id) || since.version < 0 ||
        since.version > self->position.version)
        return NULL;
    g_autoptr(tarn_error) e = table_find_version(f->to, since.version, &f->from);
    if (e)
        return e->kind == TARN_INVALID ? NULL : g_steal_pointer(&e);
    if (table_version(f->from)->created_us != since.created_us || !keeps_columns(f->from, f->to))
        return NULL;
    // By key, a row that a mirror has marked as deleted may come without its values.
    bool by_key = self->schema->key_count && schema_find(self->schema, DELETED_COLUMN) < 0;
    TRY(changes_open(
        f->from, f->to,
        (changes_options){.form = by_key ? CHANGES_BY_KEY : CHANGES_ALL_ROWS, .is_strict = true},
        &f->changes));
    *then = table_schema(f->from);
    return NULL;
}

static tarn_error *read_part(export_feed *self, export_part part, const schema *wanted,
                             batch_handler handler, void *context) {
    const table_feed *f = (const table_feed *)self;
    const table *rows = part == EXPORT_ALL     ? f->to
                        : part == EXPORT_ADDED ? f->changes.added
                                               : f->changes.removed;
    return table_read(rows, wanted, 0, -1, handler, context);
}

table_feed table_feed_new(const table *to) {
    const version_info *version = table_version(to);
    return (table_feed){{table_id(to),
                         table_schema(to),
                         {table_identity(to), version->number, version->created_us},
                         open_changes,
                         read_part},
                        .to = to};
}

void table_feed_clear(table_feed *f) {
    changed_rows_clear(&f->changes);
    g_clear_pointer(&f->from, table_free);
}
