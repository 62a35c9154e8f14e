#include "run/consumers/export_record.h"

tarn_error *export_record_open(lake *l, const char *export_id, record_log **out) {
    return record_log_open(l, EXPORTS_FOLDER "/", export_id, out);
}

json *export_record_find(const record_log *log, const table *t) {
    const json *all = json_get(log->record, "datasets");
    return json_get(all, table_key_in(t, table_id(t), all));
}

json *export_record_add(record_log *log, const table *t) {
    json *all =
        json_get(log->record, "datasets") ?: json_add(log->record, "datasets", json_new_object());
    return json_get(all, table_id(t)) ?: json_add(all, table_id(t), json_new_object());
}

int64_t export_record_version(const json *entry, const table *t) {
    return table_identity(t) && json_says(entry, "table_id", table_identity(t))
               ? json_int(json_get(entry, "version"), NO_VERSION)
               : NO_VERSION;
}

void export_record_set_version(json *entry, const table *sent) {
    json_set(entry, "table_id", json_new_string(table_identity(sent)));
    json_set(entry, "version", json_new_int(table_version(sent)->number));
}

tarn_error *exports_find_positions(const project *p, const table *head, GArray *versions) {
    const GPtrArray *all = project_definitions(p, DEFINITION_EXPORT);
    for (guint i = 0; i < all->len; i++) {
        const export_def *e = all->pdata[i];
        if (!export_selects(e, table_id(head)))
            continue;
        g_autoptr(record_log) log = NULL;
        TRY(export_record_open(table_lake(head), e->def.id, &log));
        int64_t version = export_record_version(export_record_find(log, head), head);
        if (version != NO_VERSION)
            g_array_append_val(versions, version);
    }
    return NULL;
}
