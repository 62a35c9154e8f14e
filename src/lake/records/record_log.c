#include "lake/records/record_log.h"

#include "lake/records/entries.h"

enum {
    KEPT_ENTRIES = 16
};

void record_log_free(record_log *log) {
    if (!log)
        return;
    g_free(log->id);
    g_free(log->folder);
    json_free(log->record);
    g_free(log->saved);
    g_free(log);
}

tarn_error *record_log_open(lake *l, const char *parent, const char *id, record_log **out) {
    g_autoptr(record_log) log = g_new0(record_log, 1);
    log->lake = l;
    log->id = g_strdup(id);
    log->folder = g_strconcat(parent, id, NULL);
    TRY(entry_find_newest(l, log->folder, &log->number));
    if (log->number) {
        TRY(entry_get(l, log->folder, log->number, &log->record));
    } else {
        log->record = json_new_object();
        json_add(log->record, "format", json_new_int(ENTRY_FORMAT));
    }
    log->saved = json_to_text(log->record);
    *out = g_steal_pointer(&log);
    return NULL;
}

tarn_error *record_log_save(record_log *log) {
    g_autofree char *text = json_to_text(log->record);
    if (g_str_equal(text, log->saved))
        return NULL;
    TRY(entry_append(log->lake, log->folder, log->number + 1, text, log->id));
    log->number++;
    g_free(log->saved);
    log->saved = g_steal_pointer(&text);
    int64_t expired = log->number - KEPT_ENTRIES;
    return expired > 0 ? entry_remove(log->lake, log->folder, expired) : NULL;
}
