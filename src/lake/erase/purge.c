#include "lake/erase/purge.h"

#include "base/clock.h"
#include "lake/tail/apply.h"
#include "lake/upkeep/clean_up.h"
#include "lake/write/erasure_fence.h"
#include "lake/write/prepared.h"

#define STATE_PREFIX "/" STATE_FOLDER "state-"

enum {
    ATTEMPTS = 20,
    STATE_RANDOM_BITS = 31,
};

// A sync's cursor may be the value itself.
static bool is_in_checkpoint(const purge *p, const table *t) {
    const json *writers = json_get(t->state, "writers");
    for (size_t i = 0; p->in_checkpoints && i < json_count(writers); i++)
        if (mentions_in_json(p->in_checkpoints, json_get(json_at(writers, i), "checkpoint")))
            return true;
    return false;
}

static tarn_error *search_rows(purge *p, const table *t, bool *out) {
    file_layout layout = table_layout(t);
    return row_search_content(&p->rows, &layout, &t->content, out);
}

static tarn_error *search_state(purge *p, const table *t, bool *out) {
    g_autoptr(table) pending = NULL;
    bool is_pending = false;
    TRY(search_rows(p, t, out));
    TRY(table_open_pending(t, &pending));
    if (pending)
        TRY(search_rows(p, pending, &is_pending));
    *out |= is_pending || (p->flushes && !tail_is_empty(&t->content.tail)) ||
            (p->may_hold && p->may_hold(p->context, t));
    return NULL;
}

typedef struct {
    int64_t entry, version;
    bool holds;
} state_note;

static bool has_lost_file(const table *t) {
    g_autoptr(tarn_error) e = table_check_files(t, NULL);
    return e && e->kind == TARN_INVALID;
}

// What cannot be read may hold anything. `note->entry` is -1 for a state that does not count.
static tarn_error *search_older(purge *p, const table *head, int64_t state_id, state_note *note) {
    g_autoptr(table) t = NULL;
    g_autoptr(tarn_error) e = table_open_state(head->lake, head->id, state_id, &t);
    *note = t ? (state_note){t->entry, t->version.number, p->ends_past}
              : (state_note){MIN(state_id >> STATE_RANDOM_BITS, head->entry), NO_VERSION, true};
    bool has_rows = false;
    if (t && t->entry < head->entry)
        e = search_state(p, t, &has_rows);
    if (e && !error_is(e, CAUSE_DAMAGE) && !(t && has_lost_file(t)))
        return g_steal_pointer(&e);
    note->holds |= has_rows || e || (t && is_in_checkpoint(p, t) && !is_in_checkpoint(p, head));
    // An attempt that never committed has left it, and its files are garbage.
    delta_log log = table_log(head->lake, head->id);
    g_autoptr(json) entry = NULL;
    if (note->holds && note->entry < head->entry)
        TRY(delta_read_entry(&log, note->entry, &entry));
    if (note->entry >= head->entry || (entry && entry_state_id(entry) != state_id))
        note->entry = -1;
    return NULL;
}

static tarn_error *search_states(purge *p, const table *head, GArray *notes) {
    store *s = head->lake->store;
    g_autofree char *folder = g_strconcat(head->id, "/_delta_log/_tarn", NULL);
    g_autoptr(GPtrArray) objects = NULL;
    TRY(s->ops->list(s, folder, false, &objects));
    for (guint i = 0; i < objects->len; i++) {
        const char *name = ((const store_object *)objects->pdata[i])->key + strlen(head->id);
        if (!g_str_has_prefix(name, STATE_PREFIX))
            continue;
        int64_t state_id = g_ascii_strtoll(name + strlen(STATE_PREFIX), NULL, 10);
        state_note note = {.entry = -1};
        TRY(job_check(head->lake->job));
        if (state_id != GUARD_STATE_ID && state_id != head->state_id)
            TRY(search_older(p, head, state_id, &note));
        if (note.entry >= 0)
            g_array_append_val(notes, note);
    }
    return NULL;
}

static bool is_kept(const table *head, const state_note *note) {
    for (size_t i = 0; i < json_count(head->kept); i++)
        if (json_int(json_get(json_at(head->kept, i), "version"), NO_VERSION) == note->version)
            return true;
    return note->entry >= head->horizon;
}

static int newest_first(const void *a, const void *b) {
    int64_t x = ((const state_note *)a)->entry, y = ((const state_note *)b)->entry;
    return (x < y) - (x > y);
}

static void sum_up(const table *head, GArray *notes, purge_findings *out) {
    g_array_sort(notes, newest_first);
    int64_t later_version = NO_VERSION;
    for (guint i = 0; i < notes->len; i++) {
        const state_note *note = &g_array_index(notes, state_note, i);
        if (note->holds && !out->is_found) {
            out->is_found = true;
            out->horizon = MAX(out->horizon, note->entry + 1);
            out->last_version = note->version;
        }
        if (note->entry >= out->horizon)
            out->clean_version = note->version;
        else if (note->version == later_version || note->version == NO_VERSION ||
                 !is_kept(head, note))
            continue;
        else
            out->versions += out->is_found;
        later_version = note->version;
    }
}

static tarn_error *search_from(purge *p, const table *head, purge_findings *out) {
    *out = (purge_findings){.is_in_checkpoint = is_in_checkpoint(p, head),
                            .horizon = head->horizon,
                            .last_version = NO_VERSION,
                            .clean_version = INT64_MAX};
    if (!head->state)
        return NULL;
    g_autoptr(GArray) notes = g_array_new(FALSE, FALSE, sizeof(state_note));
    TRY(search_state(p, head, &out->is_in_newest));
    state_note newest = {head->entry, head->version.number, out->is_in_newest};
    g_array_append_val(notes, newest);
    TRY(search_states(p, head, notes));
    sum_up(head, notes, out);
    return NULL;
}

tarn_error *purge_search(purge *p, purge_findings *out) {
    g_autoptr(table) head = NULL;
    TRY(table_open(p->table.lake, p->table.dataset_id, &head));
    return search_from(p, head, out);
}

static tarn_error *commit_upkeep(const purge *p, commit_plan plan, void *context) {
    commit_request request = upkeep_commit_request(&p->table, context);
    request.plan = plan;
    return upkeep_commit(request);
}

typedef struct {
    int64_t count;
    const erased *people;
} fencing;

static tarn_error *plan_fence(void *context, draft *d, bool *writes) {
    const fencing *f = context;
    erasure_raise_fence(d, f->count, f->people);
    *writes = d->base->state != NULL;
    return NULL;
}

tarn_error *purge_fence(const purge *p, int64_t count, const erased *people) {
    return commit_upkeep(p, plan_fence, &(fencing){count, people});
}

typedef struct {
    purge *purge;
    bool leaves_cut;
    purge_counts *counts;
} removal;

static tarn_error *remove_rows(purge *p, draft *d, bool *writes, int64_t *removed) {
    file_layout layout = draft_layout(d);
    bool has_any = false;
    TRY(row_search_content(&p->rows, &layout, &d->content, &has_any));
    *writes |= has_any;
    return row_search_remove(&p->rows, &layout, &d->content, removed);
}

static tarn_error *remove_pending(purge *p, draft *d, bool *writes) {
    g_autoptr(table) pending = NULL;
    TRY(table_open_pending(d->base, &pending));
    if (pending)
        TRY(search_rows(p, pending, writes));
    if (!*writes)
        return NULL;
    int64_t removed = 0;
    draft_take_content(d, pending);
    TRY(remove_rows(p, d, writes, &removed));
    return draft_hide_content(d);
}

static tarn_error *plan_removal(void *context, draft *d, bool *writes) {
    const removal *r = context;
    purge *p = r->purge;
    *r->counts = (purge_counts){0};
    if (!d->base->state)
        return NULL;
    TRY(remove_pending(p, d, writes));
    TRY(remove_rows(p, d, writes, &r->counts->rows));
    if (r->counts->rows > 0 ||
        (r->leaves_cut && g_strcmp0(d->base->version.producer.kind, "source") == 0))
        d->version_mode = "erase";
    file_layout layout = draft_layout(d);
    if (d->version_mode || p->flushes)
        TRY(tail_apply(&layout, &d->content));
    if (p->is_theirs)
        TRY(quarantine_sift(d->base, p->is_theirs, p->context, d, &r->counts->rejects));
    *writes |= d->version_mode || draft_is_flush(d) || r->counts->rejects > 0;
    return NULL;
}

tarn_error *purge_newest(purge *p, const char *run_id, bool leaves_cut, purge_counts *out) {
    commit_request request = upkeep_commit_request(&p->table, &(removal){p, leaves_cut, out});
    g_autofree char *series_id = g_uuid_string_random(); // One run may commit again.
    request.producer = (producer){.kind = "erase", .run_id = run_id, .series = {series_id, 1}};
    request.attempts = ATTEMPTS;
    request.plan = plan_removal;
    txn_result result;
    return commit_run(&request, &result.version, &result.new_version);
}

typedef struct {
    const table *searched;
    const purge_findings *found;
    int64_t entry; // Of the commit.
} cutting;

static tarn_error *plan_horizon(void *context, draft *d, bool *writes) {
    cutting *c = context;
    if (g_strcmp0(table_identity(d->base), table_identity(c->searched)) != 0)
        return error_new(TARN_TRANSIENT, "%s was dropped meanwhile", d->base->id);
    json_set(d->state, "horizon", json_new_int(MAX(d->base->horizon, c->found->horizon)));
    if (c->found->is_found)
        json_remove(d->state, "kept");
    for (size_t i = 0; c->found->is_found && i < json_count(d->base->kept); i++) {
        const json *record = json_at(d->base->kept, i);
        if (c->found->last_version != NO_VERSION &&
            json_int(json_get(record, "version"), NO_VERSION) > c->found->last_version)
            json_push(json_get(d->state, "kept") ?: json_add(d->state, "kept", json_new_array()),
                      json_copy(record));
    }
    c->entry = d->base->entry + 1;
    *writes = true;
    return NULL;
}

// Entries and log checkpoints have the bounds and partition values of files long gone. One that
// Tarn makes for an entry which removes no file has only those of live ones. Tarn's versions need
// no log.
static tarn_error *restart_log(const table *t, int64_t entry) {
    delta_log log = table_log(t->lake, t->id);
    TRY(delta_write_log_checkpoint(&log, entry));
    g_autoptr(GPtrArray) older = NULL;
    TRY(delta_list_expired(&log, entry, &older));
    for (guint i = 0; i < older->len; i++)
        TRY(log.store->ops->remove(log.store, ((const store_object *)older->pdata[i])->key));
    return NULL;
}

// Other engines name a partition's folder after its value, and on a disk it outlasts its files.
static tarn_error *remove_empty_folders(store *s, const char *folder, bool *is_empty) {
    g_autoptr(GPtrArray) entries = NULL;
    TRY(s->ops->list(s, folder, false, &entries));
    *is_empty = true;
    for (guint i = 0; i < entries->len; i++) {
        const char *key = ((const store_object *)entries->pdata[i])->key;
        g_autofree char *inner = g_strndup(key, strlen(key) - 1);
        bool goes = false;
        if (g_str_has_suffix(key, "/") && strchr(key, '='))
            TRY(remove_empty_folders(s, inner, &goes));
        if (goes)
            TRY(s->ops->remove(s, key));
        *is_empty &= goes;
    }
    return NULL;
}

tarn_error *purge_past(purge *p, purge_findings *out) {
    g_autoptr(table) head = NULL;
    TRY(table_open(p->table.lake, p->table.dataset_id, &head));
    TRY(search_from(p, head, out));
    if (!head->state)
        return NULL;
    if (out->is_in_newest)
        return error_new(TARN_TRANSIENT, "%s was written meanwhile, from older rows", head->id);
    // What has expired cannot be searched, and may have left its entries.
    if (out->horizon > 0) {
        cutting c = {head, out, 0};
        TRY(commit_upkeep(p, plan_horizon, &c));
        TRY(restart_log(head, c.entry));
    }
    upkeep_request request = p->table;
    request.keep.versions_us = clock_now_us();
    request.is_thorough = true;
    TRY(clean_up(&request, &(upkeep_report){0}));
    return remove_empty_folders(head->lake->store, head->id, &(bool){false});
}
