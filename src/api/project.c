// A program's project: what it has defined so far, built whenever it is used.
#include "api/api.h"
#include "ops/runs/definitions.h"
#include "project/load/load.h"

tarn_project *tarn_project_ref(tarn_project *owner) {
    return g_atomic_rc_box_acquire(owner);
}

static void clear_project(void *last_reference) {
    tarn_project *owner = last_reference;
    project_free(owner->built);
    g_ptr_array_unref(owner->documents);
    arena_free(owner->memory);
    g_mutex_clear(&owner->lock);
    g_free(owner->tarn_bin);
    g_free(owner->folder);
}

void tarn_close(tarn_project *owner) {
    if (owner)
        g_atomic_rc_box_release_full(owner, clear_project);
}

static options *settings_document(const tarn_open_options *given, arena *memory) {
    g_autoptr(json) settings = json_new_object();
    json_add(settings, "project", json_new_string(given->project));
    json_add(settings, "lake", json_new_string(given->lake));
    json_add(settings, "state", json_new_string(given->state));
    return options_from_json(settings, memory);
}

tarn_error *tarn_open(const char *folder, const tarn_open_options *given, tarn_project **out) {
    NEED_OUT(out);
    NEED(folder);
    if (given)
        KNOW_FIELDS(given);
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return error_hint(error_new(TARN_INVALID, "there is no folder %s", folder),
                          "make it first; an empty one will do");
    tarn_project *owner = g_atomic_rc_box_new0(tarn_project);
    owner->folder = g_canonicalize_filename(folder, NULL);
    owner->tarn_bin = g_find_program_in_path("tarn");
    owner->memory = arena_new();
    owner->documents = g_ptr_array_new();
    g_mutex_init(&owner->lock);
    if (given)
        g_ptr_array_add(owner->documents, settings_document(given, owner->memory));
    *out = owner;
    return NULL;
}

tarn_error *tarn_project_build(tarn_project *owner, project **out) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&owner->lock);
    if (!owner->built)
        TRY(project_load_with(owner->folder, owner->documents, &owner->built));
    *out = project_ref(owner->built);
    return NULL;
}

tarn_error *api_call_open(tarn_project *owner, workspace_settings settings, api_call *out) {
    out->owner = tarn_project_ref(owner);
    g_autoptr(project) p = NULL;
    TRY(tarn_project_build(owner, &p));
    settings.tarn_bin = owner->tarn_bin;
    return ops_open_local(p, &settings, &out->ops);
}

void api_call_close(api_call *v) {
    ops_close(v->ops);
    tarn_close(v->owner);
}

tarn_error *tarn_check(tarn_project *owner) {
    NEED(owner);
    g_auto(api_call) v = {0};
    TRY(api_call_open(owner, (workspace_settings){.only_reads = true}, &v));
    return ops_check(v.ops, false, NULL);
}
