#include "lake/write/erasure_fence.h"

tarn_error *erasure_find(const table *t, erased **out) {
    const lake *l = t->lake;
    *out = NULL;
    return l->erasures.find ? l->erasures.find(l->erasures.context, t, out) : NULL;
}

static int64_t fence_of(const table *t) {
    return json_int(json_get(table_erased(t), "fence"), 0);
}

static json *record_in(json *parent, const char *key) {
    return json_get(parent, key) ?: json_add(parent, key, json_new_object());
}

static void note_columns(draft *d, const erased *people) {
    g_autoptr(json) columns = people ? erased_columns(people) : NULL;
    for (size_t i = 0; i < json_count(columns); i++)
        json_set(record_in(record_in(d->state, "erased"), "columns"), json_key_at(columns, i),
                 json_copy(json_at(columns, i)));
}

static tarn_error *too_late(const table *start) {
    return error_hint(
        error_new(TARN_TRANSIENT, "somebody was erased from %s while this run read", start->id),
        "nothing was committed; run it again");
}

tarn_error *erasure_pass_fence(const table *start, const erased *people, draft *d) {
    if (fence_of(d->base) != fence_of(start))
        return too_late(start);
    note_columns(d, people);
    return NULL;
}

tarn_error *erasure_confirm_first(const table *start, const erased *people) {
    g_autoptr(erased) now = NULL;
    if (!start->state)
        TRY(erasure_find(start, &now));
    return erased_count(now) > erased_count(people) ? too_late(start) : NULL;
}

void erasure_raise_fence(draft *d, int64_t count, const erased *people) {
    json *record = record_in(d->state, "erased");
    int64_t before = json_int(json_get(record, "count"), 0);
    json_set(record, "fence", json_new_int(fence_of(d->base) + 1));
    json_set(record, "count", json_new_int(MAX(count, before)));
    note_columns(d, people);
}
