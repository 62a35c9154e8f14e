// Compaction, and the order in which all upkeep is done.
#include "base/clock.h"
#include "lake/merge/rewrite.h"
#include "lake/upkeep/clean_up.h"
#include "lake/upkeep/flush.h"
#include "lake/write/quarantine.h"

typedef struct {
    const upkeep_request *request;
    bool has_new_files, fits;
} compaction;

static bool begins_with(const GPtrArray *files, const GPtrArray *first) {
    for (guint i = 0; i < first->len; i++)
        if (i == files->len ||
            !g_str_equal(data_files_at(files, i)->name, data_files_at(first, i)->name))
            return false;
    return true;
}

// `files` begins with `before`. Puts `after` in their place.
static void replace_first(GPtrArray **files, const GPtrArray *before, const GPtrArray *after) {
    g_autoptr(GPtrArray) later = g_steal_pointer(files);
    g_ptr_array_remove_range(later, 0, before->len);
    *files = data_files_copy(after);
    data_files_extend(*files, later);
}

// It fits as long as writers have only added files, or written to the tail.
static tarn_error *plan_compaction(void *context, const table *start, const content *prepared,
                                   draft *d, bool *writes) {
    compaction *c = context;
    const content *before = &start->content;
    c->fits = !c->has_new_files || (begins_with(d->content.files, before->files) &&
                                    begins_with(d->content.tombstones, before->tombstones));
    if (!c->fits || !d->schema)
        return NULL;
    if (c->has_new_files) {
        replace_first(&d->content.files, before->files, prepared->files);
        replace_first(&d->content.tombstones, before->tombstones, prepared->tombstones);
    }
    const retention *keep = &c->request->keep;
    bool rejects_expired = false;
    TRY(quarantine_expire(d, clock_now_us() - MAX(keep->runs_us, keep->grace_us),
                          &rejects_expired));
    *writes = !c->request->dry_run && (c->has_new_files || rejects_expired);
    return NULL;
}

static guint count_without(const GPtrArray *files, const GPtrArray *other) {
    g_autoptr(GPtrArray) rest = data_files_without(files, other);
    return rest->len;
}

static tarn_error *try_compaction(compaction *c, const table *start, upkeep_report *report) {
    g_auto(content) after = content_copy(&start->content);
    file_layout layout = table_layout(start);
    file_layout tombstones = file_layout_of_tombstones(layout.lake, layout.dataset_id);
    TRY(start->schema->key_count ? rewrite_sorted(&layout, after.files)
                                 : rewrite_small(&layout, 2, after.files));
    TRY(rewrite_sorted(&tombstones, after.tombstones));
    const content *before = &start->content;
    guint read = count_without(before->files, after.files);
    c->has_new_files = read > 0 || count_without(before->tombstones, after.tombstones) > 0;
    TRY(prepared_commit(upkeep_commit_request(c->request, c), start, &after, plan_compaction));
    report->files_compacted = c->fits ? read : 0;
    report->files_written = c->fits ? count_without(after.files, before->files) : 0;
    return NULL;
}

static tarn_error *compact(const upkeep_request *request, upkeep_report *report) {
    enum {
        ATTEMPTS = 3
    };
    commit_request opening = upkeep_commit_request(request, NULL);
    for (int made = 0; made < ATTEMPTS; made++) {
        compaction c = {.request = request};
        g_autoptr(table) start = NULL;
        TRY(commit_open_base(&opening, &start));
        if (!start->schema)
            return NULL;
        g_autoptr(tarn_error) e = try_compaction(&c, start, report);
        if (e ? !table_was_cleaned_since(start) : c.fits)
            return g_steal_pointer(&e);
    }
    job_warn(request->lake->job,
             "%s is not compacted, since writers keep rewriting its files; with tail: true its "
             "merges would leave them alone",
             request->dataset_id);
    return NULL;
}

static tarn_error *rewrite_files(const upkeep_request *request, upkeep_report *report) {
    bool is_clean_up_due = false;
    TRY(flush_tail(request, report, &is_clean_up_due));
    return compact(request, report);
}

tarn_error *upkeep_maintain(const upkeep_request *request, upkeep_report *out) {
    *out = (upkeep_report){0};
    g_autoptr(tarn_error) no_room = rewrite_files(request, out);
    if (no_room && !error_is(no_room, CAUSE_DISK_FULL))
        return g_steal_pointer(&no_room);
    TRY(clean_up(request, out));
    if (!no_room)
        return NULL;
    // A rewrite needs room for a copy, which the clean-up may have made.
    g_autoptr(tarn_error) e = rewrite_files(request, out);
    if (!error_is(e, CAUSE_DISK_FULL))
        return g_steal_pointer(&e);
    job_warn(request->lake->job, "%s is not compacted: %s", request->dataset_id, e->message);
    return NULL;
}
