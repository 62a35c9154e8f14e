#include "engine/feed.h"
#include "engine/pool.h"

struct engine {
    job *job;
    GMutex lock; // Of the instance.
    instance *streaming;
};

engine *engine_new(job *j) {
    engine *e = g_new0(engine, 1);
    e->job = j;
    g_mutex_init(&e->lock);
    return e;
}

void engine_free(engine *e) {
    if (!e)
        return;
    instance_close(e->streaming);
    g_mutex_clear(&e->lock);
    g_free(e);
}

static tarn_error *set_up(instance *i) {
    g_autoptr(connection) c = NULL;
    TRY(connection_open(i, &c));
    TRY(feed_register(c));
    // DuckDB bounds a row group's bytes only with this. One thread keeps the order all the same.
    return connection_run(c, "SET preserve_insertion_order = false");
}

static tarn_error *start_once(engine *e) {
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&e->lock);
    (void)held;
    if (e->streaming)
        return NULL;
    TRY(instance_open(e->job, 1, &e->streaming));
    tarn_error *error = set_up(e->streaming);
    if (error)
        g_clear_pointer(&e->streaming, instance_close);
    return error;
}

tarn_error *engine_connect(engine *e, connection **out) {
    TRY(start_once(e));
    return connection_open(e->streaming, out);
}
