#include "lake/table/rename_marks.h"

#include "lake/table/table_state.h"

#define FORWARDS_FOLDER ".tarn/renamed/"

rename_seal rename_seal_of(const table *t) {
    const json *seal = json_get(t->state, "renaming");
    const char *from = json_text_at(seal, "from"), *to = json_text_at(seal, "to");
    return from && to ? (rename_seal){from, to} : (rename_seal){0};
}

tarn_error *rename_unfinished(const char *from, const char *to) {
    tarn_error *e = error_new(TARN_FAILED, "the rename of %s to %s has not finished", from, to);
    return error_hint(e, "if it was cut short, finish it: tarn rename %s %s", from, to);
}

tarn_error *rename_refuse_sealed(const table *t) {
    rename_seal seal = rename_seal_of(t);
    return seal.to ? rename_unfinished(seal.from, seal.to) : NULL;
}

tarn_error *rename_read_forward(lake *l, const char *from, char **to) {
    g_autofree char *key = g_strconcat(FORWARDS_FOLDER, from, NULL);
    g_autoptr(GBytes) bytes = NULL;
    TRY(l->store->ops->get(l->store, key, &bytes));
    *to = bytes ? g_utf8_make_valid(g_bytes_get_data(bytes, NULL) ?: "", -1) : NULL;
    return NULL;
}

tarn_error *rename_write_forward(lake *l, const char *from, const char *to) {
    g_autofree char *key = g_strconcat(FORWARDS_FOLDER, from, NULL);
    if (!to)
        return l->store->ops->remove(l->store, key);
    g_autoptr(GBytes) bytes = g_bytes_new(to, strlen(to));
    return l->store->ops->replace(l->store, key, bytes);
}

tarn_error *rename_refuse_forwarded(lake *l, const char *dataset_id) {
    g_autofree char *to = NULL;
    TRY(rename_read_forward(l, dataset_id, &to));
    if (!to)
        return NULL;
    tarn_error *e = error_new(TARN_FAILED, "%s was renamed to %s", dataset_id, to);
    return error_hint(e,
                      "give it the new id in the definitions; or to start another dataset under "
                      "the old one: tarn drop %s --yes",
                      dataset_id);
}

tarn_error *rename_refuse_absent(const table *t) {
    if (t->state)
        return NULL;
    TRY(rename_refuse_forwarded(t->lake, t->id));
    delta_log log = table_log(t->lake, t->id);
    bool is_marked = false;
    g_autofree char *from = NULL;
    TRY(delta_read_copy_mark(&log, &is_marked, &from));
    if (from)
        return rename_unfinished(from, t->id);
    // The mark may have been lifted since it was opened.
    g_autoptr(table) now = NULL;
    TRY(table_open_own(t->lake, t->id, &now));
    if (!rename_seal_of(now).to && !table_former_ids(now))
        return NULL;
    return error_hint(error_new(TARN_TRANSIENT, "%s has just got its rows by a rename", t->id),
                      "run it again");
}
