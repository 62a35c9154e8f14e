#include "lake/upkeep/horizon.h"

#include "base/clock.h"
#include "base/text.h"
#include "delta/action.h"
#include "lake/write/quarantine.h"

static void add_file_names(const GPtrArray *files, GHashTable *names) {
    for (guint i = 0; i < files->len; i++)
        g_hash_table_add(names, g_strdup(data_files_at(files, i)->name));
}

static void add_state_names(const table *t, GHashTable *names) {
    g_hash_table_add(names, state_file_name(t->state_id));
    add_file_names(t->content.files, names);
    add_file_names(t->content.tombstones, names);
    add_file_names(t->content.tail.files, names);
    segment_names(json_get(json_get(t->state, "tail"), "files"), names);
    for (size_t i = 0; i < json_count(t->state); i++)
        segment_names(json_at(t->state, i), names);
    const json *writers = json_get(t->state, "writers");
    for (size_t i = 0; i < json_count(writers); i++) {
        segment_names(json_get(json_at(writers, i), "seen"), names);
        segment_names(json_get(json_at(writers, i), "ids"), names);
    }
}

// Adds the files that the entry brought, and gives its time.
static int64_t scan_entry(const json *entry, GHashTable *names) {
    int64_t at_us = INT64_MAX;
    for (size_t i = 0; i < json_count(entry); i++) {
        const json *add = json_get(json_at(entry, i), "add");
        char *name = add ? delta_action_path(add) : NULL;
        if (name)
            g_hash_table_add(names, name);
        int64_t at_ms =
            json_int(json_get(json_get(json_at(entry, i), "commitInfo"), "timestamp"), -1);
        if (at_ms >= 0 && at_ms < INT64_MAX / MILLISECOND_US)
            at_us = at_ms * MILLISECOND_US;
    }
    return at_us;
}

static tarn_error *add_head_names(const table *head, GHashTable *names) {
    g_hash_table_add(names, state_file_name(GUARD_STATE_ID));
    add_state_names(head, names);
    g_autoptr(table) pending = NULL;
    TRY(table_open_pending(head, &pending));
    if (pending)
        add_state_names(pending, names);
    return quarantine_file_names(head, names);
}

// `*then` stays NULL for another engine's entry. `*at_us` is negative if the entry is gone.
static tarn_error *scan_entry_at(const table *head, int64_t number, GHashTable *names, table **then,
                                 int64_t *at_us) {
    delta_log log = table_log(head->lake, head->id);
    g_autoptr(json) entry = NULL;
    TRY(delta_read_entry(&log, number, &entry));
    *at_us = entry ? scan_entry(entry, names) : -1;
    if (entry_state_id(entry) < 0)
        return NULL;
    g_hash_table_add(names, state_file_name(entry_state_id(entry)));
    return table_open_earlier(head, entry_state_id(entry), then);
}

// Walks back through the log, whose entries also show the files that a version had before it was
// compacted, and other engines' files. `*is_complete` is false if the log ends too early: another
// engine has cleaned it. Damage is passed over. `*oldest` gets the state up to which there was
// none.
static tarn_error *walk_entries(const table *head, horizon_rule rule, horizon *h, table **oldest,
                                bool *is_complete) {
    GHashTable *names = h->needed;
    bool is_sound = *is_complete = true;
    for (int64_t number = h->entry = head->entry; number >= head->horizon; number--) {
        TRY(job_check(head->lake->job));
        g_autoptr(table) then = NULL;
        int64_t at_us = INT64_MAX;
        g_autoptr(tarn_error) e = scan_entry_at(head, number, names, &then, &at_us);
        if (e && !error_is(e, CAUSE_DAMAGE))
            return g_steal_pointer(&e);
        *is_complete = at_us >= 0;
        if (!*is_complete)
            break;
        h->entry = number;
        is_sound &= !e;
        if (!then)
            continue;
        add_state_names(then, names);
        bool is_last = at_us <= rule.cutoff_us && then->version.number <= rule.in_use.all_from;
        if (is_sound) {
            table_free(*oldest);
            *oldest = g_steal_pointer(&then);
        }
        if (is_last)
            break;
    }
    return NULL;
}

// Walks back through the versions, which need no log. With `lowers`, moves the horizon back to
// those that the rule keeps.
static tarn_error *walk_versions(const table *head, horizon_rule rule, bool lowers, horizon *h) {
    g_autoptr(table) owned = NULL;
    for (const table *later = head;; later = owned) {
        TRY(job_check(head->lake->job));
        int64_t entry = json_int(json_get(json_get(later->state, "previous"), "entry"), -1);
        if (entry < head->horizon)
            return NULL;
        if (lowers && (later->version.created_us > rule.cutoff_us ||
                       later->version.number > rule.in_use.all_from))
            h->entry = MIN(h->entry, entry);
        table *t = NULL;
        g_autoptr(tarn_error) e = table_open_previous(later, &t);
        bool is_kept = entry >= h->entry;
        h->expired_versions += !is_kept;
        if (e && (!error_is(e, CAUSE_DAMAGE) || (is_kept && lowers)))
            return g_steal_pointer(&e);
        if (e && is_kept) // The log has shown what the versions before it need.
            job_warn(head->lake->job, "an old version cannot be read: %s", e->message);
        if (e)
            return NULL;
        if (is_kept)
            add_state_names(t, h->needed);
        table_free(owned);
        owned = t;
    }
}

// A version that is gone already is for its consumer to report.
static tarn_error *keep_single(const table *head, int64_t number, horizon *h) {
    g_autoptr(table) t = NULL;
    g_autoptr(tarn_error) e = table_find_version(head, number, &t);
    if (e)
        return e->kind == TARN_INVALID || error_is(e, CAUSE_DAMAGE) ? NULL : g_steal_pointer(&e);
    if (t->entry >= h->entry)
        return NULL;
    add_state_names(t, h->needed);
    json *record = json_push(h->kept, json_new_object());
    json_add(record, "version", json_new_int(number));
    json_add(record, "state", json_new_int(t->state_id));
    h->expired_versions--;
    return NULL;
}

static int compare_numbers(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static tarn_error *keep_singles(const table *head, GArray *numbers, horizon *h) {
    h->expired_versions += (int64_t)json_count(head->kept);
    g_array_sort(numbers, compare_numbers);
    const int64_t *all = (const void *)numbers->data;
    for (guint i = 0; i < numbers->len; i++)
        if ((i == 0 || all[i] != all[i - 1]) && all[i] < head->version.number)
            TRY(keep_single(head, all[i], h));
    h->expired_versions = MAX(h->expired_versions, 0); // Damage hides versions from the count.
    return NULL;
}

tarn_error *horizon_find(const table *head, horizon_rule rule, horizon *out) {
    *out = (horizon){.kept = json_new_array(), .needed = text_set_new(), .last_entry = head->entry};
    TRY(add_head_names(head, out->needed));
    g_autoptr(table) oldest = NULL;
    bool is_complete = true;
    TRY(walk_entries(head, rule, out, &oldest, &is_complete));
    TRY(walk_versions(oldest && is_complete ? oldest : head, rule, !is_complete, out));
    return keep_singles(head, rule.in_use.single, out);
}

tarn_error *horizon_catch_up(const table *head, horizon *h) {
    for (; h->last_entry < head->entry; h->last_entry++) {
        g_autoptr(table) then = NULL;
        int64_t at_us = 0;
        TRY(scan_entry_at(head, h->last_entry + 1, h->needed, &then, &at_us));
        if (at_us < 0) {
            tarn_error *e =
                error_new(TARN_TRANSIENT, "the log of %s was cleaned meanwhile", head->id);
            e->cause = CAUSE_DAMAGE;
            return error_hint(e, "nothing was removed; run it again");
        }
        if (then)
            add_state_names(then, h->needed);
    }
    return add_head_names(head, h->needed);
}

void horizon_clear(horizon *h) {
    g_clear_pointer(&h->kept, json_free);
    g_clear_pointer(&h->needed, g_hash_table_unref);
}

tarn_error *horizon_list_removed(const table *head, int64_t entry, GHashTable *names) {
    delta_log log = table_log(head->lake, head->id);
    for (int64_t number = head->horizon + 1; number <= entry; number++) {
        g_autoptr(json) actions = NULL;
        g_autoptr(tarn_error) e = delta_read_entry(&log, number, &actions);
        if (e && !error_is(e, CAUSE_DAMAGE))
            return g_steal_pointer(&e);
        for (size_t i = 0; i < json_count(actions); i++) {
            const json *removal = json_get(json_at(actions, i), "remove");
            char *name = removal ? delta_action_path(removal) : NULL;
            if (name)
                g_hash_table_add(names, name);
        }
    }
    return NULL;
}
