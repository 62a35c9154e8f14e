#include "lake/write/entry.h"

#include <inttypes.h>

#include "delta/action.h"
#include "delta/metadata.h"

static const char *operation_of(const draft *d, bool moves_files) {
    if (draft_is_flush(d))
        return "MERGE";
    if (!d->version_mode || d->is_in_tail)
        return moves_files ? "OPTIMIZE" : "SET TRANSACTION";
    if (g_str_equal(d->version_mode, "restore"))
        return "RESTORE";
    return g_str_equal(d->version_mode, write_mode_names[MODE_MERGE]) ? "MERGE" : "WRITE";
}

static json *metadata_of(const json *state, const schema *s) {
    return delta_metadata(json_text_at(state, "table_id"), s, json_get(state, "bounded"),
                          json_int(json_get(state, "created_us"), 0));
}

// `*out` stays NULL if there is no log yet, or none that can be read.
static tarn_error *read_logged_metadata(const table *base, json **out) {
    g_autoptr(delta_table) replayed = NULL;
    if (base->state && !base->foreign && !base->has_damaged_log) {
        delta_log log = table_log(base->lake, base->id);
        g_autoptr(tarn_error) e = delta_replay(&log, base->entry, &replayed);
        if (e && !error_is(e, CAUSE_DAMAGE))
            return g_steal_pointer(&e);
    }
    const delta_table *logged = base->foreign ? base->foreign : replayed;
    *out = logged ? json_copy(logged->metadata) : NULL;
    return NULL;
}

// Only where something changes, since a new `metaData` fails other engines' open transactions.
static tarn_error *add_metadata(const draft *d, json *entry) {
    const table *base = d->base;
    g_autoptr(json) action = metadata_of(d->state, d->schema);
    g_autoptr(json) before = base->state ? metadata_of(base->state, base->schema) : NULL;
    int64_t days = json_int(json_get(d->state, "retention_days"), 0);
    int64_t days_before = json_int(json_get(base->state, "retention_days"), -1);
    if (days == days_before && json_equal(before, action) && !base->foreign &&
        !base->has_damaged_log)
        return NULL;
    g_autoptr(json) logged = NULL;
    TRY(read_logged_metadata(base, &logged));
    json *body = json_get(action, "metaData");
    if (logged)
        delta_metadata_carry_over(body, json_get(before, "metaData"), logged);
    delta_metadata_set_retention(body, days, days_before >= 0 && days != days_before);
    if (!logged || !json_equal(logged, body))
        json_push(entry, g_steal_pointer(&action));
    return NULL;
}

static bool any_only_moves(const GPtrArray *files) {
    for (guint i = 0; i < files->len; i++)
        if (data_files_at(files, i)->only_moves)
            return true;
    return false;
}

// A stream that follows the table takes the files whose `dataChange` is true, and stops at such a
// removal. So it is false for the small files that an append compacts on its way.
static void add_file_actions(const draft *d, const GPtrArray *removed, const GPtrArray *added,
                             int64_t now_us, json *entry) {
    bool changes_rows = d->version_mode || draft_is_flush(d);
    bool removes_rows = changes_rows && !any_only_moves(added);
    for (guint i = 0; i < removed->len; i++) {
        const data_file *f = data_files_at(removed, i);
        json_push(entry, delta_remove(f->name, f->partition, f->size, now_us, removes_rows));
    }
    for (guint i = 0; i < added->len; i++) {
        const data_file *f = data_files_at(added, i);
        g_autofree char *counted = g_strdup_printf("{\"numRecords\":%" PRId64 "}", f->rows);
        json_push(entry, delta_add(f->name, f->partition, f->size, f->stats ? f->stats : counted,
                                   now_us, changes_rows && !f->only_moves));
    }
}

tarn_error *entry_of_draft(const draft *d, int64_t state_id, int64_t now_us, json **out) {
    const table *base = d->base;
    g_autoptr(GPtrArray) removed = data_files_without(base->content.files, d->content.files);
    g_autoptr(GPtrArray) added = base->has_damaged_log
                                     ? data_files_copy(d->content.files)
                                     : data_files_without(d->content.files, base->content.files);
    g_autoptr(json) entry = json_new_array();
    json_push(entry, delta_commit_info(operation_of(d, added->len > 0), now_us));
    if (!base->state || base->has_damaged_log)
        json_push(entry, delta_protocol());
    TRY(add_metadata(d, entry));
    json_push(entry, delta_txn(STATE_APP_ID, state_id, now_us));
    json_push(entry, delta_txn(FORMAT_1_APP_ID, GUARD_STATE_ID, now_us));
    add_file_actions(d, removed, added, now_us, entry);
    *out = g_steal_pointer(&entry);
    return NULL;
}
