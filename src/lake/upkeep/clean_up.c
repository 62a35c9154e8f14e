#include "lake/upkeep/clean_up.h"

#include "base/clock.h"
#include "base/text.h"
#include "delta/action.h"
#include "lake/upkeep/horizon.h"

typedef struct {
    const upkeep_request *request;
    upkeep_report *report;
    // Of the dataset's folder. Listed first: a writer that has put one of these, and not committed
    // before the new horizon, must put it again under a new name.
    GPtrArray *objects;
    table *start;
    horizon horizon;
    int64_t old_enough_us;
    GPtrArray *expired_log; // Of store_object.
    GPtrArray *garbage;     // Borrowed from those two lists, in the order to remove them.
    bool was_overtaken;     // By another clean-up, or a drop.
} cleaning;

static void cleaning_clear(cleaning *c) {
    g_clear_pointer(&c->objects, g_ptr_array_unref);
    g_clear_pointer(&c->expired_log, g_ptr_array_unref);
    g_clear_pointer(&c->garbage, g_ptr_array_unref);
    horizon_clear(&c->horizon);
    table_free(c->start);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cleaning, cleaning_clear)

static tarn_error *find_horizon(cleaning *c) {
    const retention *keep = &c->request->keep;
    g_autoptr(GArray) single = g_array_new(FALSE, FALSE, sizeof(int64_t));
    horizon_rule rule = {.in_use = {c->start->version.number, single}};
    // A reader may still be using what was replaced within the grace period.
    c->old_enough_us = clock_now_us() - keep->grace_us;
    rule.cutoff_us = MIN(clock_now_us() - keep->versions_us, c->old_enough_us);
    if (c->request->is_thorough) // The store's clock may be ahead.
        c->old_enough_us = INT64_MAX;
    if (keep->find_in_use)
        TRY(keep->find_in_use(keep->context, c->start, &rule.in_use));
    TRY(horizon_find(c->start, rule, &c->horizon));
    delta_log log = table_log(c->start->lake, c->start->id);
    return delta_list_expired(&log, c->horizon.entry, &c->expired_log);
}

// Whatever else someone has put in the folder is left alone.
static bool may_be_garbage(const char *name) {
    g_autofree char *last = g_path_get_basename(name);
    if (last[0] == '.')
        return g_str_has_suffix(last, ".tmp");
    return name[0] == '_' ? g_str_has_prefix(name, STATE_FOLDER)
                          : g_str_has_suffix(name, ".parquet");
}

static const char *name_of(const cleaning *c, const store_object *object) {
    return object->key + strlen(c->request->dataset_id) + 1;
}

static void find_garbage(cleaning *c) {
    g_ptr_array_extend(c->garbage, c->expired_log, NULL, NULL);
    for (guint i = 0; i < c->objects->len; i++) {
        store_object *object = c->objects->pdata[i];
        if (may_be_garbage(name_of(c, object)) && object->modified_us <= c->old_enough_us &&
            !g_hash_table_contains(c->horizon.needed, name_of(c, object)))
            g_ptr_array_add(c->garbage, object);
    }
    // Committing a horizon makes one more state file obsolete, so removing just one gains nothing.
    if (c->garbage->len == 1 && !c->request->is_thorough && c->horizon.expired_versions == 0 &&
        g_str_has_prefix(name_of(c, c->garbage->pdata[0]), STATE_FOLDER "state-"))
        g_ptr_array_set_size(c->garbage, 0);
}

static tarn_error *plan_horizon(void *context, draft *d, bool *writes) {
    cleaning *c = context;
    g_ptr_array_set_size(c->garbage, 0);
    c->was_overtaken = g_strcmp0(table_identity(d->base), table_identity(c->start)) != 0 ||
                       table_clean_ups(d->base) != table_clean_ups(c->start) ||
                       d->base->horizon != c->start->horizon;
    if (c->was_overtaken)
        return NULL;
    TRY(horizon_catch_up(d->base, &c->horizon));
    find_garbage(c);
    json_set(d->state, "horizon", json_new_int(c->horizon.entry));
    json_set(d->state, "clean_ups", json_new_int(table_clean_ups(d->base) + 1));
    json_remove(d->state, "kept");
    if (json_count(c->horizon.kept))
        json_add(d->state, "kept", json_copy(c->horizon.kept));
    *writes = !c->request->dry_run && (c->garbage->len > 0 || c->horizon.expired_versions > 0);
    return NULL;
}

static int smallest_first(const void *a, const void *b) {
    int64_t x = (*(store_object *const *)a)->size, y = (*(store_object *const *)b)->size;
    return (x > y) - (x < y);
}

// The garbage that may go before the commit: data files that the log has named, and so no commit is
// about to bring.
static tarn_error *find_spare(const cleaning *c, GPtrArray *spare) {
    g_autoptr(GHashTable) removed = text_set_new();
    TRY(horizon_list_removed(c->start, c->horizon.entry, removed));
    for (guint i = 0; i < c->garbage->len; i++)
        if (g_hash_table_contains(removed, name_of(c, c->garbage->pdata[i])))
            g_ptr_array_add(spare, c->garbage->pdata[i]);
    g_ptr_array_sort(spare, smallest_first);
    return NULL;
}

// On a full disk even the commit needs room, so some garbage has to go before it, largest first.
static tarn_error *commit_horizon(cleaning *c) {
    commit_request request = upkeep_commit_request(c->request, c);
    request.plan = plan_horizon;
    g_autoptr(tarn_error) e = upkeep_commit(request);
    g_autoptr(GPtrArray) spare = g_ptr_array_new();
    if (error_is(e, CAUSE_DISK_FULL))
        TRY(find_spare(c, spare));
    store *s = request.lake->store;
    for (guint left = spare->len; left > 0 && error_is(e, CAUSE_DISK_FULL); left--) {
        TRY(s->ops->remove(s, ((const store_object *)spare->pdata[left - 1])->key));
        error_free(e);
        e = upkeep_commit(request);
    }
    return g_steal_pointer(&e);
}

// Most of what was committed during the walk is read before the commit, which so stays short. If
// writers are faster than this, another round would only leave more.
static tarn_error *catch_up(cleaning *c, const commit_request *request) {
    enum {
        ROUNDS = 3
    };
    int64_t was_behind = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(table) head = NULL;
        TRY(commit_open_base(request, &head));
        int64_t behind = head->entry - c->horizon.last_entry;
        if (behind <= 0 || behind >= was_behind)
            break;
        was_behind = behind;
        TRY(horizon_catch_up(head, &c->horizon));
    }
    return NULL;
}

// The name of a state is never used twice, so it is gone after a drop. A later clean-up may also
// have removed it, and then takes the rest of the garbage too.
static tarn_error *is_start_stored(const cleaning *c, bool *out) {
    store *s = c->request->lake->store;
    g_autofree char *name = state_file_name(c->start->state_id);
    g_autofree char *key = g_strconcat(c->start->id, "/", name, NULL);
    g_autoptr(store_object) found = NULL;
    TRY(s->ops->stat(s, key, &found));
    *out = found != NULL;
    return NULL;
}

// A dataset that is dropped and made again meanwhile has log entries of the same names.
static tarn_error *remove_garbage(cleaning *c) {
    store *s = c->request->lake->store;
    for (guint i = 0; i < c->garbage->len; i++) {
        const store_object *object = c->garbage->pdata[i];
        TRY(job_check(c->request->lake->job));
        bool is_own = true;
        if (i < c->expired_log->len && !c->request->dry_run)
            TRY(is_start_stored(c, &is_own));
        c->was_overtaken |= !is_own && c->request->is_thorough;
        if (!is_own)
            return NULL;
        if (!c->request->dry_run)
            TRY(s->ops->remove(s, object->key));
        c->report->files_removed++;
        c->report->bytes_removed += object->size;
    }
    return NULL;
}

static tarn_error *try_clean_up(cleaning *c) {
    commit_request request = upkeep_commit_request(c->request, c);
    store *s = request.lake->store;
    TRY(s->ops->list(s, request.dataset_id, true, &c->objects));
    TRY(commit_open_base(&request, &c->start));
    if (!c->start->state)
        return NULL;
    TRY(find_horizon(c));
    TRY(catch_up(c, &request));
    TRY(commit_horizon(c));
    if (!c->was_overtaken)
        c->report->versions_expired += c->horizon.expired_versions;
    return remove_garbage(c);
}

tarn_error *clean_up(const upkeep_request *request, upkeep_report *report) {
    enum {
        ATTEMPTS = 3
    };
    for (int made = 0; made < ATTEMPTS; made++) {
        g_auto(cleaning) c = {request, report, .garbage = g_ptr_array_new()};
        g_autoptr(tarn_error) e = try_clean_up(&c);
        bool may_retry = error_is(e, CAUSE_DAMAGE) && c.start && table_was_cleaned_since(c.start);
        if (e ? !may_retry : !c.was_overtaken)
            return g_steal_pointer(&e);
    }
    if (request->is_thorough)
        return error_hint(error_new(TARN_TRANSIENT,
                                    "other upkeep of %s came first %d times in a row",
                                    request->dataset_id, ATTEMPTS),
                          "run it again");
    return NULL; // The others have done it.
}

tarn_error *upkeep_expire(const upkeep_request *request, upkeep_report *out) {
    *out = (upkeep_report){0};
    return clean_up(request, out);
}
