#include "lake/write/commit.h"

#include "base/clock.h"
#include "lake/table/foreign.h"
#include "lake/table/head.h"
#include "lake/table/rename_marks.h"
#include "lake/write/entry.h"

enum {
    ATTEMPTS = 3
};

static tarn_error *is_still_head(const delta_log *log, const table *base, bool *out) {
    int64_t head = -1;
    g_autoptr(json) entry = NULL;
    if (base->has_damaged_log) {
        TRY(delta_list_head(log, &head));
        *out = head == base->entry;
        return NULL;
    }
    TRY(delta_read_head(log, &head, &entry));
    // Comparing state ids detects a dataset that was dropped and made again.
    *out = head == base->entry && (base->foreign || entry_state_id(entry) == base->state_id);
    return NULL;
}

// After a drop the number may be that of a new dataset's entry.
static tarn_error *withdraw_entry(const delta_log *log, int64_t number, int64_t state_id) {
    g_autoptr(json) entry = NULL;
    TRY(delta_read_entry(log, number, &entry));
    return entry_state_id(entry) == state_id ? delta_remove_entry(log, number) : NULL;
}

// A rename may have taken the commit along since its entry was put.
static tarn_error *find_run(const commit_request *request, bool *out) {
    g_autoptr(table) t = NULL;
    TRY(table_open(request->lake, request->dataset_id, &t));
    g_autofree char *renamed_to = NULL;
    if (!t->state)
        TRY(rename_read_forward(request->lake, request->dataset_id, &renamed_to));
    if (renamed_to) {
        g_clear_pointer(&t, table_free);
        TRY(table_open(request->lake, renamed_to, &t));
    }
    return table_has_run(t, &request->producer, out);
}

// Checks that a put entry really is a commit. Clean-up and drops free entry numbers, and a writer
// that was paused during either can put such a number. After clean-up no reader looks there; after
// a drop the entry's files are gone.
static tarn_error *confirm_entry(const commit_request *request, const delta_log *log,
                                 int64_t number, int64_t state_id, bool *won) {
    // Checked before the head is read: upkeep also removes states, but only once a later entry
    // exists.
    g_autofree char *name = state_file_name(state_id);
    g_autofree char *key = g_strconcat(log->folder, "/", name, NULL);
    g_autoptr(store_object) state = NULL;
    TRY(log->store->ops->stat(log->store, key, &state));
    int64_t head = -1;
    g_autoptr(json) entry = NULL;
    TRY(delta_read_head(log, &head, &entry));
    *won = head == number && state;
    if (head != number)
        TRY(find_run(request, won));
    return *won ? NULL : withdraw_entry(log, number, state_id);
}

static tarn_error *check_not_dropping(const commit_request *request) {
    delta_log log = table_log(request->lake, request->dataset_id);
    bool is_dropping = false;
    g_autofree char *renamed_from = NULL;
    TRY(delta_read_copy_mark(&log, &is_dropping, &renamed_from));
    if (renamed_from)
        return rename_unfinished(renamed_from, request->dataset_id);
    if (!is_dropping)
        return NULL;
    tarn_error *e = error_new(TARN_FAILED, "a drop of %s has not finished", request->dataset_id);
    return error_hint(e, "if it was cut short, finish it: tarn drop %s --yes", request->dataset_id);
}

// Writes a log checkpoint, where one is due after `entry`, which follows `base`.
static void summarise_log(const delta_log *log, const table *base, const json *entry) {
    int64_t number = base->entry + 1;
    g_autoptr(tarn_error) e = NULL;
    if (base->has_damaged_log)
        e = delta_restart_log(log, number, entry);
    else if (number > 0 && number % LOG_CHECKPOINT_INTERVAL == 0)
        e = delta_write_log_checkpoint(log, number);
    if (e)
        job_warn(log->job, "%s is committed, but its log was not summarised this time: %s",
                 base->id, e->message);
}

static tarn_error *publish(const commit_request *request, draft *d, bool holds_lock, bool *won) {
    int64_t number = d->base->entry + 1, state_id = state_id_new(number), now_us = clock_now_us();
    if (number == 0)
        TRY(check_not_dropping(request));
    TRY(draft_complete(d, &request->producer, state_id, now_us));
    g_autoptr(json) entry = NULL;
    TRY(entry_of_draft(d, state_id, now_us, &entry));
    delta_log log = table_log(request->lake, request->dataset_id);

    tarn_error *e = commit_files_upload(d->commit_files);
    if (!e && request->lock && !holds_lock)
        request->lock->await(request->lock->context, request->dataset_id);
    if (!e && request->confirm)
        e = request->confirm(request->context);
    e = e ? e : is_still_head(&log, d->base, won);
    e = e ? e : job_check(log.job);
    if (!e && *won) {
        // From here on a failure may have committed, so the files stay.
        e = delta_write_entry(&log, number, entry, won);
        if (!e && *won)
            e = confirm_entry(request, &log, number, state_id, won);
        if (e && request->may_have_committed)
            *request->may_have_committed = true;
        TRY(e);
    }
    if (e || !*won)
        commit_files_remove(d->commit_files);
    else
        summarise_log(&log, d->base, entry);
    return e;
}

tarn_error *commit_open_base(const commit_request *request, table **out) {
    TRY((request->repairs ? table_open_for_repair : table_open_head)(request->lake,
                                                                     request->dataset_id, out));
    TRY(foreign_check_protocol(*out));
    if (!request->repairs)
        TRY(foreign_check_columns(*out));
    TRY(foreign_adopt_files(*out));
    return request->repairs ? NULL : foreign_check_rows(*out);
}

// Records in a commit of its own that another engine's files hold the current version. They then
// need no second check, and the version can still be read after a vacuum and after the next one.
static tarn_error *record_adoption(commit_request request, const table *base, bool holds_lock,
                                   bool *won) {
    g_autofree char *run_id = g_uuid_string_random();
    request.producer = (producer){.kind = "maintain", .run_id = run_id};
    g_auto(draft) d = draft_of(base);
    return publish(&request, &d, holds_lock, won);
}

static tarn_error *attempt(const commit_request *request, bool holds_lock, bool *done,
                           int64_t *version, bool *is_new) {
    g_autoptr(table) base = NULL;
    tarn_error *unfit = commit_open_base(request, &base);
    if (!base)
        return unfit;
    *version = base->version.number;
    TRY(unfit);
    if (!request->renames)
        TRY(base->state ? rename_refuse_sealed(base)
                        : rename_refuse_forwarded(request->lake, request->dataset_id));
    if (base->has_foreign_files && !request->repairs && !request->dry_run) {
        bool won = false;
        TRY(record_adoption(*request, base, holds_lock, &won));
        *done = false;
        return won ? attempt(request, holds_lock, done, version, is_new) : NULL;
    }
    g_auto(draft) d = draft_of(base);
    bool writes = false;
    TRY(request->plan(request->context, &d, &writes));
    writes |= d.was_rehashed && !request->dry_run;
    *done = !writes;
    if (writes)
        TRY(publish(request, &d, holds_lock, done));
    *is_new = writes && *done && d.version_mode;
    *version = *is_new ? base->entry + 1 : *version;
    return NULL;
}

tarn_error *commit_run(const commit_request *request, int64_t *version, bool *is_new) {
    const commit_lock *lock = request->lock;
    int attempts = request->attempts ? request->attempts : ATTEMPTS;
    bool done = false;
    *is_new = false;
    TRY(attempt(request, false, &done, version, is_new));
    if (done)
        return NULL;
    if (lock)
        lock->acquire(lock->context, request->dataset_id);
    tarn_error *e = NULL;
    for (int made = 1; made < attempts && !done && !e; made++)
        e = attempt(request, true, &done, version, is_new);
    if (lock)
        lock->release(lock->context, request->dataset_id);
    if (e || done)
        return e;
    e = error_new(TARN_TRANSIENT, "other writers of %s came first %d times in a row",
                  request->dataset_id, attempts);
    return error_hint(e, "nothing was committed; run it again");
}
