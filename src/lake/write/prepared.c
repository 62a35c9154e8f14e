#include "lake/write/prepared.h"

#include "lake/table/head.h"

enum {
    // Each is short, and writers that share no lock with it may win several in a row.
    UPKEEP_ATTEMPTS = 20,
    UPLOAD_ATTEMPTS = 3,
};

int64_t table_clean_ups(const table *t) {
    return json_int(json_get(t->state, "clean_ups"), 0);
}

bool table_was_cleaned_since(const table *start) {
    g_autoptr(table) head = NULL;
    g_autoptr(tarn_error) e = table_open_head(start->lake, start->id, &head);
    return !e && table_clean_ups(head) != table_clean_ups(start);
}

tarn_error *upkeep_commit(commit_request request) {
    g_autofree char *run_id = g_uuid_string_random();
    request.producer = (producer){.kind = "maintain", .run_id = run_id};
    request.attempts = UPKEEP_ATTEMPTS;
    txn_result result = {0};
    return commit_run(&request, &result.version, &result.new_version);
}

typedef struct {
    const table *start;
    const content *prepared;
    prepared_plan plan;
    void *context;
    int64_t clean_ups; // As counted before the files were put.
    bool was_cleaned, wrote;
} preparation;

static tarn_error *plan_prepared(void *context, draft *d, bool *writes) {
    preparation *p = context;
    p->wrote = false;
    if (g_strcmp0(table_identity(d->base), table_identity(p->start)) != 0)
        return NULL;
    p->was_cleaned = table_clean_ups(d->base) != p->clean_ups;
    p->clean_ups = table_clean_ups(d->base);
    if (!p->was_cleaned)
        TRY(p->plan(p->context, p->start, p->prepared, d, writes));
    p->wrote = *writes;
    return NULL;
}

static void name_new_files(commit_files *uploads, const GPtrArray *files, file_role role) {
    for (guint i = 0; i < files->len; i++) {
        data_file *f = data_files_at(files, i);
        if (f->local)
            commit_files_add_data(uploads, f, role);
        f->is_uploaded = f->local != NULL;
    }
}

static tarn_error *upload_and_commit(commit_request request, preparation *p) {
    commit_files *uploads = commit_files_new(request.lake, request.dataset_id);
    if (!request.dry_run) {
        name_new_files(uploads, p->prepared->files, FILE_OF_ROWS);
        name_new_files(uploads, p->prepared->tombstones, FILE_OF_TOMBSTONES);
    }
    bool may_have_committed = false;
    request.may_have_committed = &may_have_committed;
    request.plan = plan_prepared;
    request.context = p;
    tarn_error *e = commit_files_upload(uploads);
    e = e ? e : upkeep_commit(request);
    if (e ? !may_have_committed : !p->wrote)
        commit_files_remove(uploads);
    commit_files_free(uploads);
    return e;
}

tarn_error *prepared_commit(commit_request request, const table *start, const content *prepared,
                            prepared_plan plan) {
    preparation p = {start, prepared, plan, request.context, .clean_ups = table_clean_ups(start)};
    for (int made = 0; made < UPLOAD_ATTEMPTS; made++) {
        p.was_cleaned = false;
        TRY(upload_and_commit(request, &p));
        if (!p.was_cleaned)
            return NULL;
    }
    tarn_error *e = error_new(TARN_TRANSIENT, "other upkeep of %s came first %d times in a row",
                              request.dataset_id, UPLOAD_ATTEMPTS);
    return error_hint(e, "nothing was committed; run it again");
}
