#include "lake/write/branch_copy.h"

#include <unistd.h>

#include "base/file.h"
#include "base/options.h"
#include "lake/table/foreign.h"
#include "lake/tail/apply.h"
#include "lake/write/commit.h"

// An upload may link its file and set its times, so it must not be given the lake's own.
static tarn_error *copy_file(const table *from, const data_file *f, lake *branch) {
    g_autofree char *key = g_strconcat(from->id, "/", f->name, NULL);
    g_autofree char *source = NULL, *copy = NULL;
    TRY(job_check(branch->job));
    TRY(from->lake->store->ops->fetch(from->lake->store, key, &source));
    TRY(job_scratch_path(branch->job, ".parquet", &copy));
    TRY(file_copy(source, copy));
    tarn_error *e = branch->store->ops->upload(branch->store, &(store_upload){copy, key}, 1);
    unlink(copy);
    return e;
}

// The files keep their names, so a comparison with the lake reads only those that a write changes.
static tarn_error *copy_files(const table *from, const GPtrArray *files, lake *branch) {
    for (guint i = 0; i < files->len; i++)
        if (!data_files_at(files, i)->local)
            TRY(copy_file(from, data_files_at(files, i), branch));
    return NULL;
}

static void copy_steps_records(const table *from, draft *d) {
    const json *writers = json_get(from->state, "writers");
    for (const char *const *key = NAMES("writer_aliases", "former_ids"); *key; key++)
        if (json_get(from->state, *key))
            json_set(d->state, *key, json_copy(json_get(from->state, *key)));
    for (size_t i = 0; i < json_count(writers); i++) {
        if (!g_str_has_prefix(json_key_at(writers, i), "step:"))
            continue;
        json *record = json_set(json_get(d->state, "writers"), json_key_at(writers, i),
                                json_copy(json_at(writers, i)));
        if (json_get(record, "provenance")) // The copy numbers its versions anew.
            json_remove(json_get(record, "provenance"), "output_version");
    }
}

static tarn_error *plan_copy(void *context, draft *d, bool *writes) {
    const table *from = context;
    *writes = !d->base->state;
    if (!*writes)
        return NULL;
    draft_take_content(d, from);
    file_layout layout = table_layout(from);
    TRY(tail_apply(&layout, &d->content));
    TRY(copy_files(from, d->content.files, d->base->lake));
    TRY(copy_files(from, d->content.tombstones, d->base->lake));
    copy_steps_records(from, d);
    d->version_mode = write_mode_names[MODE_SNAPSHOT];
    return NULL;
}

tarn_error *branch_copy(lake *branch, const table *from, const commit_lock *lock) {
    TRY(foreign_check_reading(from));
    g_autofree char *run_id = g_uuid_string_random();
    commit_request request = {.lake = branch,
                              .dataset_id = from->id,
                              .producer = {.kind = "branch", .run_id = run_id},
                              .lock = lock,
                              .plan = plan_copy,
                              .context = (table *)from};
    txn_result result;
    return commit_run(&request, &result.version, &result.new_version);
}
