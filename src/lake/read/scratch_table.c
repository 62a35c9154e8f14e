#include "lake/read/scratch_table.h"

#include <inttypes.h>

#include "base/clock.h"
#include "delta/action.h"
#include "lake/table/file_writer.h"
#include "lake/table/foreign.h"
#include "lake/table/table_state.h"
#include "lake/tail/apply.h"

#define ZONELESS_PROTOCOL                                                                          \
    "{\"protocol\":{\"minReaderVersion\":3,\"minWriterVersion\":7,"                                \
    "\"readerFeatures\":[\"timestampNtz\"],\"writerFeatures\":[\"timestampNtz\"]}}"

static tarn_error *describe(const schema *columns, json *entry) {
    json *protocol = NULL;
    TRY(json_parse(ZONELESS_PROTOCOL, strlen(ZONELESS_PROTOCOL), &protocol));
    json_push(entry, protocol);
    g_autofree char *id = g_uuid_string_random();
    g_autoptr(json) none = json_new_array();
    json *body = json_at(json_push(entry, delta_metadata(id, columns, none, clock_now_us())), 0);
    json_set(body, "configuration", json_new_object());
    // A column's name cannot match this, because the quotes in it are escaped.
    g_autoptr(GString) text = g_string_new(json_text_at(body, "schemaString"));
    g_string_replace(text, "\"type\":\"timestamp\"", "\"type\":\"timestamp_ntz\"", 0);
    json_set(body, "schemaString", json_new_string(text->str));
    return NULL;
}

static tarn_error *add_files(store *s, const char *dataset_id, const GPtrArray *files,
                             const char *folder, json *entry) {
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) targets = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < files->len; i++) {
        const data_file *f = data_files_at(files, i);
        g_autofree char *name = g_strdup_printf("%u.parquet", i);
        g_autofree char *target = g_strconcat(folder, "/", name, NULL);
        g_autofree char *stats = g_strdup_printf("{\"numRecords\":%" PRId64 "}", f->rows);
        json_push(entry, delta_add(name, f->partition, f->size, stats, clock_now_us(), true));
        if (f->local) { // The change feed and a tail make files that are not in the lake.
            TRY(s->ops->upload(s, &(store_upload){f->local, target}, 1));
            continue;
        }
        g_ptr_array_add(keys, g_strconcat(dataset_id, "/", f->name, NULL));
        g_ptr_array_add(targets, g_steal_pointer(&target));
    }
    return s->ops->copy(s, (const char *const *)keys->pdata, (const char *const *)targets->pdata,
                        keys->len);
}

static tarn_error *write_table(const file_layout *layout, const GPtrArray *files,
                               const char *folder) {
    g_autoptr(json) entry = json_new_array();
    TRY(describe(layout->schema, entry));
    TRY(add_files(layout->lake->store, layout->dataset_id, files, folder, entry));
    delta_log log = table_log(layout->lake, folder);
    bool won = false;
    TRY(delta_write_entry(&log, 0, entry, &won));
    return won ? NULL : error_new(TARN_TRANSIENT, "%s is taken", folder);
}

tarn_error *scratch_table_write(lake *l, const char *folder, const table *t,
                                const schema *columns) {
    g_auto(content) rows = t ? content_copy(&t->content) : content_empty();
    if (t) {
        TRY(foreign_check_reading(t));
        file_layout stored = table_layout(t);
        TRY(tail_apply(&stored, &rows));
    }
    file_layout layout = {.lake = l, .dataset_id = t ? t->id : NULL, .schema = columns};
    return write_table(&layout, rows.files, folder);
}

tarn_error *scratch_table_write_rows(lake *l, const char *folder, batch *rows) {
    g_autoptr(schema) columns = schema_ref(rows->schema);
    file_layout layout = {.lake = l, .schema = columns};
    g_autoptr(file_writer) writer = file_writer_new(&layout, false);
    TRY(file_writer_put(writer, rows));
    g_autoptr(GPtrArray) files = data_files_new();
    TRY(file_writer_finish(writer, files));
    return write_table(&layout, files, folder);
}
