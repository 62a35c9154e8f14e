#include "run/core/open_dataset.h"

#include "base/text.h"

tarn_error *dataset_open_in_any_case(lake *l, cut_pins *cuts, const char *dataset_id, table **out) {
    TRY(table_open_at_cut(l, cuts, dataset_id, out));
    if (table_schema(*out))
        return NULL;
    g_autoptr(GPtrArray) ids = NULL;
    TRY(lake_list_folders(l, &ids));
    for (guint i = 0; i < ids->len; i++) {
        if (text_same_name(ids->pdata[i], dataset_id)) {
            g_clear_pointer(out, table_free);
            return table_open_at_cut(l, cuts, ids->pdata[i], out);
        }
    }
    return NULL;
}

tarn_error *dataset_open(lake *l, cut_pins *cuts, const dataset_def *dataset, table **out) {
    const definition *writer = dataset->writers->len ? dataset->writers->pdata[0] : NULL;
    return writer && writer->discovers_under
               ? dataset_open_in_any_case(l, cuts, dataset->def.id, out)
               : table_open_at_cut(l, cuts, dataset->def.id, out);
}

tarn_error *stored_version_open(lake *l, cut_pins *cuts, const dataset_def *dataset,
                                stored_version *out) {
    TRY(dataset_open(l, cuts, dataset, &out->table));
    if (!table_columns(out->table, dataset->schema))
        return NULL;
    return query_input_columns(&(query_input){.dataset_id = dataset->def.id,
                                              .table = out->table,
                                              .schema = dataset->schema},
                               &out->columns);
}

tarn_error *stored_version_fetch(stored_version *v) {
    return table_version(v->table)->number == NO_VERSION ? NULL : table_files(v->table, &v->files);
}

tarn_error *stored_version_stage(stored_version *v, query_scope *scope) {
    TRY(stored_version_fetch(v));
    scope->staged.id = table_id(v->table);
    scope->staged.schema = v->columns;
    scope->staged.files = v->files;
    return NULL;
}

void stored_version_clear(stored_version *v) {
    g_clear_pointer(&v->files, version_files_unref);
    g_clear_pointer(&v->columns, schema_unref);
    g_clear_pointer(&v->table, table_free);
}
