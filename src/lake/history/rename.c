#include "lake/history/rename.h"

#include "base/options.h"
#include "lake/table/head.h"
#include "lake/table/rename_marks.h"
#include "lake/write/writer.h"

enum {
    SEAL_ATTEMPTS = 20 // Each is short, and a busy writer may win several in a row.
};

// What lies under the two ids.
typedef struct {
    table *old, *new;
    bool is_sealed;  // The old one is, for this rename.
    bool is_claimed; // The new folder is.
    bool has_arrived;
    bool is_blocked; // By something else under the new id.
    char *forward;
} places;

static void places_clear(places *p) {
    table_free(p->old);
    table_free(p->new);
    g_free(p->forward);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(places, places_clear)

static bool is_sealed_for(const rename_request *r, const table *t) {
    rename_seal seal = rename_seal_of(t);
    return g_strcmp0(seal.from, r->from) == 0 && g_strcmp0(seal.to, r->to) == 0;
}

static tarn_error *look(const rename_request *r, places *p) {
    TRY(table_open_head(r->lake, r->from, &p->old));
    TRY(table_open_head(r->lake, r->to, &p->new));
    p->is_sealed = is_sealed_for(r, p->old);
    p->has_arrived = is_sealed_for(r, p->new);
    if (!p->is_sealed)
        TRY(rename_refuse_sealed(p->old));
    delta_log log = table_log(r->lake, r->to);
    bool is_marked = false;
    g_autofree char *original = NULL;
    TRY(delta_read_copy_mark(&log, &is_marked, &original));
    p->is_claimed = g_strcmp0(original, r->from) == 0;
    p->is_blocked = (p->new->state && !p->has_arrived) || (is_marked && !p->is_claimed);
    return rename_read_forward(r->lake, r->from, &p->forward);
}

static tarn_error *refuse_taken(const rename_request *r) {
    tarn_error *e = error_new(TARN_INVALID, "a dataset %s is already stored", r->to);
    return error_hint(e,
                      "choose another id, move that one away with `tarn rename`, or give up its "
                      "rows: tarn drop %s --yes",
                      r->to);
}

static tarn_error *judge(const rename_request *r, const places *p, rename_progress *out) {
    if (p->is_sealed || p->has_arrived || (p->is_claimed && p->old->state))
        *out = RENAME_BEGUN;
    else if (p->old->state)
        *out = RENAME_DUE;
    else
        *out = p->new->state &&g_strcmp0(p->forward, r->to) == 0 ? RENAME_DONE : RENAME_NOTHING;
    return *out == RENAME_DUE && p->is_blocked ? refuse_taken(r) : NULL;
}

tarn_error *rename_find_progress(const rename_request *request, rename_progress *out) {
    g_auto(places) p = {0};
    TRY(look(request, &p));
    return judge(request, &p, out);
}

static tarn_error *plan_seal(void *context, draft *d, bool *writes) {
    const rename_request *r = context;
    if (!d->base->state)
        return error_new(TARN_FAILED, "%s was dropped or renamed meanwhile", r->from);
    if (is_sealed_for(r, d->base))
        return NULL;
    TRY(rename_refuse_sealed(d->base));
    json *seal = json_set(d->state, "renaming", json_new_object());
    json_add(seal, "from", json_new_string(r->from));
    json_add(seal, "to", json_new_string(r->to));
    *writes = true;
    return NULL;
}

static void note_former_id(const rename_request *r, draft *d) {
    const json *earlier = table_former_ids(d->base);
    json *ids = json_set(d->state, "former_ids", json_new_array());
    json_push(ids, json_new_string(r->from));
    for (size_t i = 0; i < json_count(earlier); i++) {
        const char *id = json_text(json_at(earlier, i));
        if (id && !g_strv_contains(NAMES(r->from, r->to), id))
            json_push(ids, json_new_string(id));
    }
}

// Under the old id this gives the rename up.
static tarn_error *plan_unseal(void *context, draft *d, bool *writes) {
    const rename_request *r = context;
    *writes = is_sealed_for(r, d->base);
    json_remove(d->state, "renaming");
    if (!*writes || !g_str_equal(d->base->id, r->to))
        return NULL;
    note_former_id(r, d);
    if (!r->step_keeps_id)
        writer_add_alias(d, &(producer){.kind = "step", .id = r->from},
                         &(producer){.kind = "step", .id = r->to});
    return NULL;
}

static tarn_error *commit(const rename_request *r, const char *dataset_id, commit_plan plan) {
    g_autofree char *run_id = g_uuid_string_random();
    commit_request request = {.lake = r->lake,
                              .dataset_id = dataset_id,
                              .producer = {.kind = "rename", .run_id = run_id},
                              .lock = r->lock,
                              .renames = true,
                              .attempts = SEAL_ATTEMPTS,
                              .plan = plan,
                              .context = (void *)r};
    txn_result result;
    return commit_run(&request, &result.version, &result.new_version);
}

// Until the seal, whatever lies under a claim is another writer's. From then on it is the copy.
static tarn_error *copy_sealed(const rename_request *r, const places *p) {
    delta_log old = table_log(r->lake, r->from), new = table_log(r->lake, r->to);
    bool is_claimed = p->is_claimed && p->is_sealed;
    if (!is_claimed && !p->is_blocked)
        TRY(delta_claim_for_copy(&new, r->from, &is_claimed));
    if (!is_claimed) {
        TRY(commit(r, r->from, plan_unseal));
        return refuse_taken(r);
    }
    TRY(commit(r, r->from, plan_seal));
    return delta_copy(&old, &new);
}

tarn_error *rename_dataset(const rename_request *r) {
    g_auto(places) p = {0};
    rename_progress progress = RENAME_NOTHING;
    TRY(look(r, &p));
    TRY(judge(r, &p, &progress));
    if (progress == RENAME_NOTHING || progress == RENAME_DONE)
        return NULL;
    if (!p.has_arrived)
        TRY(copy_sealed(r, &p));
    TRY(rename_write_forward(r->lake, r->to, NULL));
    // An old id that was freed meanwhile may hold another dataset by now.
    if (!p.has_arrived || p.is_sealed || !p.old->state) {
        TRY(rename_write_forward(r->lake, r->from, r->to));
        TRY(lake_drop(r->lake, r->from));
    }
    return commit(r, r->to, plan_unseal);
}

tarn_error *rename_refuse_drop(lake *l, const char *dataset_id) {
    g_autoptr(table) t = NULL;
    g_autoptr(tarn_error) damage = table_open_head(l, dataset_id, &t);
    rename_seal seal = damage ? (rename_seal){0} : rename_seal_of(t);
    bool is_copying = false;
    if (g_strcmp0(seal.from, dataset_id) == 0)
        TRY(lake_is_dropping(l, seal.to, &is_copying));
    return is_copying ? rename_unfinished(seal.from, seal.to) : NULL;
}
