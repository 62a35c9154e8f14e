#include "engine/duckdb/lease.h"

#include <stdlib.h>

#include "engine/duckdb/batch_table.h"
#include "engine/duckdb/relation.h"

static tarn_error *start_instance(engine *e, instance **out) {
    *out = e->take_spare ? e->take_spare(e->globals) : NULL;
    if (!*out)
        return instance_open(e->job, job_threads(e->job), out);
    tarn_error *error = instance_adopt(*out, e->job);
    if (error)
        g_clear_pointer(out, instance_close);
    return error;
}

static void *open_ahead(void *j) {
    instance *opened = NULL;
    error_free(instance_open(j, job_threads(j), &opened));
    return opened;
}

static tarn_error *connect_alone(engine *e, connection **out) {
    instance *i = e->opener ? g_thread_join(g_steal_pointer(&e->opener)) : NULL;
    // Opening an instance takes longer than most queries do, so after the second request the next
    // one is opened ahead.
    if (++e->instances_given > 1 && job_threads(e->job) > 1)
        e->opener = g_thread_new("tarn-open", open_ahead, e->job);
    if (!i)
        TRY(start_instance(e, &i));
    tarn_error *error = connection_open(i, out);
    instance_close(i);
    return error;
}

// The folders whose files a sharing engine's SQL may open, or NULL. The job's scratch folder is
// one, unless the queries are only bound.
static GPtrArray *shared_folders(const engine *e) {
    if (!e->shared_folders)
        return NULL;
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < e->shared_folders->len; i++)
        g_ptr_array_add(folders, g_strdup(e->shared_folders->pdata[i]));
    g_autofree char *scratch_file = NULL;
    if (e->may_spill)
        error_free(job_scratch_path(e->job, "", &scratch_file));
    if (scratch_file)
        g_ptr_array_add(folders, g_path_get_dirname(scratch_file));
    return folders;
}

// DuckDB is given each file as a glob, and checks that as well as the path. NULL for NULL.
static GPtrArray *with_patterns(const GPtrArray *paths) {
    GPtrArray *both = paths ? g_ptr_array_new_with_free_func(g_free) : NULL;
    for (guint i = 0; paths && i < paths->len; i++) {
        g_ptr_array_add(both, path_absolute(paths->pdata[i]));
        g_ptr_array_add(both, path_pattern(paths->pdata[i]));
    }
    return both;
}

static tarn_error *lock_to(const engine *e, connection *c, const GPtrArray *paths, bool may_spill) {
    g_autoptr(GPtrArray) folders = shared_folders(e);
    g_autoptr(GPtrArray) allowed_paths = with_patterns(paths);
    g_autoptr(GPtrArray) allowed_folders = with_patterns(folders);
    TRY(connection_limit_memory(c, may_spill));
    return connection_lock(c, allowed_paths, allowed_folders, e->is_kept_warm);
}

static tarn_error *prepare_shared(const engine *e, instance *i) {
    g_autoptr(connection) c = NULL;
    TRY(connection_open(i, &c));
    TRY(batch_table_register(c));
    // Other threads are no help in binding, yet each statement would wake them.
    if (!e->may_spill)
        TRY(connection_run(c, "SET threads = 1"));
    return lock_to(e, c, NULL, e->may_spill);
}

// It lives on until its last connection is closed.
static void drop_shared(engine *e) {
    g_clear_pointer(&e->shared, instance_close);
    e->is_catalog_taken = false;
}

static tarn_error *connect_shared(engine *e, connection **out) {
    if (e->shared)
        return connection_open(e->shared, out);
    TRY(start_instance(e, &e->shared));
    tarn_error *error = prepare_shared(e, e->shared);
    if (!error)
        return connection_open(e->shared, out);
    drop_shared(e);
    return error;
}

tarn_error *lease_open(engine *e, lease_kind kind, lease *out) {
    *out = (lease){.engine = e, .kind = kind};
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&e->lock);
    if (e->shared_folders && kind != LEASE_ALONE &&
        !(kind == LEASE_CATALOG && e->is_catalog_taken)) {
        TRY(connect_shared(e, &out->connection));
        out->shared = e->shared;
        e->is_catalog_taken |= kind == LEASE_CATALOG;
    } else {
        TRY(connect_alone(e, &out->connection));
        if (kind == LEASE_TEMPORARY)
            TRY(batch_table_register(out->connection));
    }
    out->connection->may_abandon = true;
    return NULL;
}

// DuckDB follows symbolic links before it compares.
static bool lies_in(const char *path, const GPtrArray *real_folders) {
    g_autofree char *real = realpath(path, NULL);
    for (guint i = 0; real && i < real_folders->len; i++) {
        const char *folder = real_folders->pdata[i];
        if (folder && g_str_has_prefix(real, folder) && real[strlen(folder)] == '/')
            return true;
    }
    return false;
}

static bool folders_hold(const engine *e, const GPtrArray *paths) {
    g_autoptr(GPtrArray) folders = shared_folders(e);
    for (guint i = 0; i < folders->len; i++) {
        g_autofree char *folder = folders->pdata[i];
        folders->pdata[i] = realpath(folder, NULL);
    }
    for (guint i = 0; i < paths->len; i++)
        if (!lies_in(paths->pdata[i], folders))
            return false;
    return true;
}

bool lease_reaches(const lease *l, const GPtrArray *paths) {
    return !l->shared || paths->len == 0 || folders_hold(l->engine, paths);
}

static void add_folders(engine *e, const GPtrArray *paths) {
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&e->lock);
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *folder = g_path_get_dirname(paths->pdata[i]);
        if (!g_ptr_array_find_with_equal_func(e->shared_folders, folder, g_str_equal, NULL))
            g_ptr_array_add(e->shared_folders, g_steal_pointer(&folder));
    }
    drop_shared(e);
}

tarn_error *lease_move(lease *l, const GPtrArray *paths) {
    engine *e = l->engine;
    lease_end(l, NULL);
    g_clear_pointer(&l->connection, connection_close);
    if (e->is_kept_warm)
        add_folders(e, paths);
    // A link may lead out of its folder.
    bool will_reach = e->is_kept_warm && folders_hold(e, paths);
    return lease_open(e, will_reach ? l->kind : LEASE_ALONE, l);
}

tarn_error *lease_lock(const lease *l, const GPtrArray *paths, bool may_spill) {
    return l->shared ? NULL
                     : lock_to(l->engine, l->connection, paths, may_spill || l->engine->may_spill);
}

void lease_end(lease *l, const char *undo) {
    if (!l->shared)
        return;
    // After a fatal error DuckDB refuses every statement, so any one finds that out.
    const char *last = undo && *undo ? undo : l->connection->has_failed ? "SELECT 1" : NULL;
    g_autoptr(tarn_error) failure = last ? connection_run(l->connection, last) : NULL;
    engine *e = l->engine;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&e->lock);
    if (g_steal_pointer(&l->shared) != e->shared)
        return;
    if (l->kind == LEASE_CATALOG)
        e->is_catalog_taken = false;
    if (failure || l->connection->abandoned)
        drop_shared(e);
}

bool engine_has_shared_instance(engine *e) {
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&e->lock);
    return e->shared != NULL;
}
