#include "lake/merge/mirror.h"

batch_column *mirror_neutral_columns(const mirror_options *mirror, const batch *b) {
    static const bool none_deleted[BATCH_ROWS];
    batch_column *columns = g_memdup2(b->columns, b->schema->column_count * sizeof *columns);
    for (const char *const *name = mirror->retired; name && *name; name++) {
        int index = schema_find(b->schema, *name);
        if (index >= 0)
            memset(columns[index].present, 0, sizeof columns->present);
    }
    columns[schema_find(b->schema, DELETED_COLUMN)].cells = (void *)none_deleted;
    return columns;
}

void mirror_mark_row(const mirror_options *mirror, batch *b, size_t row) {
    batch_set(b, schema_find(b->schema, DELETED_COLUMN), row, (value){.boolean = true});
    batch_set(b, schema_find(b->schema, SYNCED_AT_COLUMN), row,
              (value){.timestamp = mirror->synced_at_us});
}
