#include "lake/upkeep/flush.h"

#include "base/clock.h"
#include "lake/tail/apply.h"
#include "lake/upkeep/clean_up.h"

enum {
    ROWS_PER_CHANGE = 20, // So a tail is due at 5% of the rows.
    PAUSE_PER_FLUSH = 10, // A flush by the clock takes at most about a tenth of the time.
    CLEAN_UPS_PER_RETENTION = 10,
    ATTEMPTS = 3,
};

// What the state notes of the last flush.
static int64_t last_flush(const table *t, const char *field) {
    return json_int(json_get(json_get(t->state, "flush"), field), 0);
}

int64_t upkeep_flush_due_us(const table *t, int64_t flush_after_us) {
    const stored_tail *own = &t->content.tail;
    if (tail_is_empty(own))
        return INT64_MAX;
    if (own->totals.changes * ROWS_PER_CHANGE >= t->version.rows)
        return 0;
    int64_t wait_us = MAX(flush_after_us, PAUSE_PER_FLUSH * last_flush(t, "took_us"));
    return own->since_us + MIN(wait_us, INT64_MAX - 1 - own->since_us);
}

typedef struct {
    const upkeep_request *request;
    int64_t started_us;
    bool fits, is_clean_up_due;
} flushing;

static bool have_same_files(const GPtrArray *a, const GPtrArray *b) {
    g_autoptr(GPtrArray) only_in_a = data_files_without(a, b);
    return a->len == b->len && only_in_a->len == 0;
}

// Leaves what was committed to the tail after `start`.
static void keep_later_changes(const table *start, int64_t started_us, stored_tail *t) {
    const tail_totals *flushed = &start->content.tail.totals;
    for (guint i = t->files->len; i-- > 0;)
        if (data_files_at(t->files, i)->last_version <= start->version.number)
            g_ptr_array_remove_index(t->files, i);
    t->base_version = start->version.number;
    t->since_us = started_us;
    t->totals.changes -= flushed->changes;
    t->totals.marks -= flushed->marks;
    t->totals.digest -= flushed->digest;
}

static void note_flush(flushing *f, draft *d) {
    const retention *keep = &f->request->keep;
    int64_t now_us = clock_now_us(), cleaned_us = last_flush(d->base, "cleaned_us");
    f->is_clean_up_due = llabs(now_us - cleaned_us) >=
                         MAX(keep->versions_us, keep->grace_us) / CLEAN_UPS_PER_RETENTION;
    json *record = json_set(d->state, "flush", json_new_object());
    json_add(record, "took_us", json_new_int(MAX(now_us - f->started_us, 0)));
    json_add(record, "cleaned_us", json_new_int(f->is_clean_up_due ? now_us : cleaned_us));
}

// Any other write ends the tail, and a later one has a later base. So a tail with the same base is
// that of `start`, or has grown from it.
static tarn_error *plan_flush(void *context, const table *start, const content *prepared, draft *d,
                              bool *writes) {
    flushing *f = context;
    content *c = &d->content;
    f->fits = !tail_is_empty(&c->tail) &&
              c->tail.base_version == start->content.tail.base_version &&
              have_same_files(c->files, start->content.files);
    if (!f->fits)
        return NULL;
    g_ptr_array_set_size(c->files, 0);
    data_files_extend(c->files, prepared->files);
    c->digest = prepared->digest;
    keep_later_changes(start, f->started_us, &c->tail);
    note_flush(f, d);
    *writes = true;
    return NULL;
}

static tarn_error *try_flush(flushing *f, const table *start, upkeep_report *report) {
    g_auto(content) flushed = content_copy(&start->content);
    file_layout layout = table_layout(start);
    TRY(tail_apply(&layout, &flushed));
    TRY(prepared_commit(upkeep_commit_request(f->request, f), start, &flushed, plan_flush));
    report->changes_flushed = f->fits ? start->content.tail.totals.changes : 0;
    return NULL;
}

tarn_error *flush_tail(const upkeep_request *request, upkeep_report *report,
                       bool *is_clean_up_due) {
    commit_request opening = upkeep_commit_request(request, NULL);
    int64_t wanted = NO_VERSION; // What the plain table is to show, at least.
    for (int made = 0; made <= ATTEMPTS; made++) {
        flushing f = {request, .started_us = clock_now_us()};
        g_autoptr(table) start = NULL;
        TRY(commit_open_base(&opening, &start));
        wanted = made == 0 ? start->version.number : wanted;
        if (tail_is_empty(&start->content.tail) || start->content.tail.base_version >= wanted)
            return NULL;
        if (request->dry_run) {
            report->changes_flushed = start->content.tail.totals.changes;
            return NULL;
        }
        if (made == ATTEMPTS)
            break;
        g_autoptr(tarn_error) e = try_flush(&f, start, report);
        *is_clean_up_due = !e && f.fits && f.is_clean_up_due;
        if (e ? !table_was_cleaned_since(start) : f.fits)
            return g_steal_pointer(&e);
    }
    tarn_error *e = error_new(TARN_TRANSIENT, "other upkeep of %s came first %d times in a row",
                              request->dataset_id, ATTEMPTS);
    return error_hint(e, "nothing was committed; run it again");
}

tarn_error *upkeep_flush(const upkeep_request *request, upkeep_report *out) {
    *out = (upkeep_report){0};
    bool is_clean_up_due = false;
    TRY(flush_tail(request, out, &is_clean_up_due));
    return is_clean_up_due ? clean_up(request, out) : NULL;
}

tarn_error *upkeep_flush_if_due(const upkeep_request *request, int64_t flush_after_us,
                                upkeep_report *out) {
    *out = (upkeep_report){0};
    g_autoptr(table) t = NULL;
    TRY(table_open(request->lake, request->dataset_id, &t));
    return upkeep_flush_due_us(t, flush_after_us) <= clock_now_us() ? upkeep_flush(request, out)
                                                                    : NULL;
}
