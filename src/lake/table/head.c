#include "lake/table/head.h"

#include <inttypes.h>

#include "lake/table/foreign.h"

// A state file, which may be that of an attempt that never committed.
typedef struct {
    int64_t state_id, entry;
} candidate;

static int newest_first(const void *a, const void *b) {
    int64_t x = ((const candidate *)a)->entry, y = ((const candidate *)b)->entry;
    return (x < y) - (x > y);
}

// The readable state files for entries up to `head`, newest first. Adds to `*damage` what is wrong
// with the others.
static tarn_error *list_candidates(const delta_log *log, lake *l, int64_t head, GArray *out,
                                   tarn_error **damage) {
    g_autoptr(table) t = table_new(l, log->folder);
    g_autofree char *folder = g_strconcat(log->folder, "/_delta_log/_tarn", NULL);
    g_autoptr(GPtrArray) objects = NULL;
    TRY(l->store->ops->list(l->store, folder, false, &objects));
    for (guint i = 0; i < objects->len; i++) {
        TRY(job_check(l->job));
        const char *name = ((const store_object *)objects->pdata[i])->key + strlen(t->id) + 1;
        if (!g_str_has_prefix(name, STATE_FOLDER "state-"))
            continue;
        g_autoptr(json) state = NULL;
        g_autoptr(tarn_error) e = table_read_json(t, name, &state);
        if (e && !error_is(e, CAUSE_DAMAGE))
            return g_steal_pointer(&e);
        error_add(damage, g_steal_pointer(&e));
        candidate c = {g_ascii_strtoll(name + strlen(STATE_FOLDER "state-"), NULL, 10),
                       json_int(json_get(state, "entry"), -1)};
        if (c.entry >= 0 && c.entry <= head)
            g_array_append_val(out, c);
    }
    g_array_sort(out, newest_first);
    return NULL;
}

// `*out` stays NULL if the candidate is damaged, or if its entry shows that it never committed.
// `*is_proven` says that its entry shows that it did.
static tarn_error *open_candidate(const delta_log *log, lake *l, candidate c, table **out,
                                  bool *is_proven) {
    g_autoptr(json) entry = NULL;
    g_autoptr(tarn_error) e = delta_read_entry(log, c.entry, &entry);
    *is_proven = entry_state_id(entry) == c.state_id;
    if ((!e || error_is(e, CAUSE_DAMAGE)) && (!entry || *is_proven)) {
        error_free(e);
        e = table_open_state(l, log->folder, c.state_id, out);
    }
    return error_is(e, CAUSE_DAMAGE) ? NULL : g_steal_pointer(&e);
}

static char *describe_candidate(const table *t) {
    g_autofree char *name = state_file_name(t->state_id);
    if (t->version.number != t->entry)
        return g_strdup_printf("%s (no new version)", name);
    return g_strdup_printf("%s (run %s)", name, t->version.producer.run_id);
}

// The log does not show a tail, so it cannot tell two states for one entry apart that differ in
// that.
static tarn_error *refuse_rivals(const table *a, const table *b) {
    const tail_totals *x = &a->content.tail.totals, *y = &b->content.tail.totals;
    if (x->changes == y->changes && x->marks == y->marks && x->digest == y->digest)
        return NULL;
    g_autofree char *first = describe_candidate(a), *second = describe_candidate(b);
    tarn_error *e = error_new(TARN_FAILED,
                              "another engine has cleaned the log of %s, and its last commit may "
                              "be %s or %s",
                              a->id, first, second);
    return error_hint(e, "tarn runs shows which run did not succeed; move its file out of %s/%s",
                      a->lake->store->location, a->id);
}

// Finds the state that a cleaned log no longer names, or leaves `*out` NULL. An attempt that died
// after its upload may stand beside or after the true one, and the log's rows tell them apart. If
// no state has those rows, another engine has changed them, and the newest is taken: even such an
// attempt was a valid commit, with the checkpoint of its own rows.
static tarn_error *search_state_files(const delta_log *log, lake *l, int64_t head,
                                      const delta_table *logged, table **out) {
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(candidate));
    g_autoptr(tarn_error) damage = NULL;
    TRY(list_candidates(log, l, head, candidates, &damage));
    g_autoptr(table) newest = NULL, found = NULL;
    int64_t oldest_tried = -1; // The entry before the newest candidate's.
    for (guint i = 0; i < candidates->len; i++) {
        candidate c = g_array_index(candidates, candidate, i);
        if (c.entry < oldest_tried)
            break;
        g_autoptr(table) t = NULL;
        bool is_proven = false, has_its_rows = false;
        TRY(open_candidate(log, l, c, &t, &is_proven));
        if (!t || !json_says(logged->metadata, "id", table_identity(t)))
            continue;
        TRY(foreign_has_rows_of(logged, t, &has_its_rows));
        if (has_its_rows && found) {
            TRY(refuse_rivals(found, t));
        } else if (has_its_rows) {
            found = g_steal_pointer(&t);
            oldest_tried = c.entry;
        } else if (!newest) {
            newest = g_steal_pointer(&t);
        } else if (c.entry < newest->entry) {
            oldest_tried = c.entry;
        }
    }
    if (!found)
        TRY(g_steal_pointer(&damage)); // The true one may be among those.
    *out = found ? g_steal_pointer(&found) : g_steal_pointer(&newest);
    return NULL;
}

// The id of the state in Tarn's last entry, or -1 if the log has been cleaned that far.
static tarn_error *walk_back(const delta_log *log, int64_t head, int64_t *state_id) {
    *state_id = -1;
    for (int64_t number = head - 1; number >= 0 && *state_id < 0; number--) {
        TRY(job_check(log->job));
        g_autoptr(json) entry = NULL;
        TRY(delta_read_entry(log, number, &entry));
        if (!entry)
            break;
        *state_id = entry_state_id(entry);
    }
    return NULL;
}

// The replayed `txn` of format 1 is not used: its versions are random, and a log checkpoint may
// have kept the highest. That of STATE_APP_ID is right wherever a log checkpoint has not dropped
// it.
static tarn_error *find_own_state(const delta_log *log, lake *l, int64_t head,
                                  const delta_table *logged, table **out) {
    int64_t state_id =
        json_int(json_get(json_get(logged->transactions, STATE_APP_ID), "version"), -1);
    if (state_id < 0)
        TRY(walk_back(log, head, &state_id));
    TRY(state_id < 0 ? search_state_files(log, l, head, logged, out)
                     : table_open_state(l, log->folder, state_id, out));
    if (*out)
        return NULL;
    tarn_error *e = error_new(TARN_FAILED, "%s/%s is a Delta table that Tarn did not write",
                              l->store->location, log->folder);
    return error_hint(e, "move it out of the lake, or give the dataset another id");
}

static tarn_error *open_undamaged(lake *l, const char *dataset_id, table **out) {
    delta_log log = table_log(l, dataset_id);
    int64_t head = -1;
    g_autoptr(json) entry = NULL;
    TRY(delta_read_head(&log, &head, &entry));
    if (!entry) {
        *out = table_new(l, dataset_id);
        return NULL;
    }
    if (entry_state_id(entry) >= 0)
        return table_open_state(l, dataset_id, entry_state_id(entry), out);
    g_autoptr(delta_table) logged = NULL;
    TRY(delta_replay(&log, head, &logged));
    TRY(find_own_state(&log, l, head, logged, out));
    (*out)->entry = head;
    (*out)->foreign = g_steal_pointer(&logged);
    return NULL;
}

static bool has_rival(const GArray *candidates, guint index) {
    const candidate *c = &g_array_index(candidates, candidate, index);
    return (index > 0 && c[-1].entry == c->entry) ||
           (index + 1 < candidates->len && c[1].entry == c->entry);
}

// The newest state that can be read, or NULL. Where an entry is damaged and several attempts have
// left a state for it, none is taken, since nothing shows which committed.
static tarn_error *open_past_damage(lake *l, const char *dataset_id, table **out) {
    delta_log log = table_log(l, dataset_id);
    int64_t head = -1;
    TRY(delta_list_head(&log, &head));
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(candidate));
    g_autoptr(tarn_error) damage = NULL;
    TRY(list_candidates(&log, l, head, candidates, &damage));
    for (guint i = 0; i < candidates->len && !*out; i++) {
        bool is_proven = false;
        TRY(open_candidate(&log, l, g_array_index(candidates, candidate, i), out, &is_proven));
        if (!is_proven && has_rival(candidates, i))
            g_clear_pointer(out, table_free);
    }
    if (*out) {
        (*out)->entry = head;
        (*out)->is_past_damage = true;
    }
    return NULL;
}

static tarn_error *advise_repair(lake *l, const char *dataset_id, tarn_error *damage) {
    g_autoptr(table) t = NULL;
    g_autoptr(tarn_error) unfit = open_past_damage(l, dataset_id, &t);
    if (t && !unfit)
        unfit = table_check_files(t, NULL);
    if (unfit || !t || t->version.number == NO_VERSION)
        return error_hint(damage,
                          "bring it back from a backup; else give up all its rows, and start "
                          "again: tarn drop %s --yes",
                          dataset_id);
    if (json_int(json_get(t->state, "entry"), -1) == t->entry)
        return error_hint(damage, "no row is lost; this mends it: tarn restore %s %" PRId64,
                          dataset_id, t->version.number);
    return error_hint(damage,
                      "bring it back from a backup; else give up what came after version %" PRId64
                      ", which syncs then read again: tarn restore %s %" PRId64,
                      t->version.number, dataset_id, t->version.number);
}

tarn_error *table_open_head(lake *l, const char *dataset_id, table **out) {
    tarn_error *e = open_undamaged(l, dataset_id, out);
    return error_is(e, CAUSE_DAMAGE) ? advise_repair(l, dataset_id, e) : e;
}

tarn_error *table_open_for_repair(lake *l, const char *dataset_id, table **out) {
    g_autoptr(table) t = NULL;
    g_autoptr(tarn_error) fault = table_open_head(l, dataset_id, &t);
    if (error_is(fault, CAUSE_DAMAGE))
        TRY(open_past_damage(l, dataset_id, &t));
    if (!t)
        return g_steal_pointer(&fault);
    if (t->state && !t->foreign) {
        delta_log log = table_log(l, dataset_id);
        g_autoptr(delta_table) logged = NULL;
        g_autoptr(tarn_error) e = delta_replay(&log, t->entry, &logged);
        t->has_damaged_log = error_is(e, CAUSE_DAMAGE);
        if (e && !t->has_damaged_log)
            return g_steal_pointer(&e);
        if (fault)
            t->foreign = g_steal_pointer(&logged);
    }
    *out = g_steal_pointer(&t);
    return NULL;
}
