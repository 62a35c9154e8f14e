#include "engine/duckdb/pool.h"

engine *engine_new(job *j) {
    engine *e = g_new0(engine, 1);
    e->job = j;
    g_mutex_init(&e->lock);
    return e;
}

void engine_free(engine *e) {
    if (!e)
        return;
    instance_close(e->opener ? g_thread_join(e->opener) : NULL);
    instance_close(e->shared);
    instance_close(e->streaming);
    g_clear_pointer(&e->shared_folders, g_ptr_array_unref);
    g_free(e->time_zone);
    g_mutex_clear(&e->lock);
    g_free(e);
}

void engine_share_instance(engine *e, const char *folder, bool may_spill) {
    e->shared_folders = e->shared_folders ?: g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(e->shared_folders, g_strdup(folder));
    e->may_spill = may_spill;
}

void engine_keep_instance_warm(engine *e) {
    e->shared_folders = g_ptr_array_new_with_free_func(g_free);
    e->may_spill = e->is_kept_warm = true;
}

void engine_set_time_zone(engine *e, const char *name) {
    g_free(e->time_zone);
    e->time_zone = g_strdup(name);
}

static tarn_error *start_once(engine *e) {
    g_mutex_lock(&e->lock);
    tarn_error *error = e->streaming ? NULL : instance_open(e->job, 1, &e->streaming);
    g_mutex_unlock(&e->lock);
    return error;
}

tarn_error *engine_connect(engine *e, connection **out) {
    TRY(start_once(e));
    return connection_open(e->streaming, out);
}

job *engine_job(const engine *e) {
    return e->job;
}
