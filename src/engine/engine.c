#include "engine/feed.h"
#include "engine/pool.h"

struct engine {
    job *job;
    GMutex lock; // Of the instances.
    // Apart, so that a sort which fills its memory cannot starve a writer.
    instance *streaming, *sorting;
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
    instance_close(e->sorting);
    g_mutex_clear(&e->lock);
    g_free(e);
}

typedef tarn_error *(*instance_setup)(connection *c);

static tarn_error *set_up_streaming(connection *c) {
    TRY(feed_register(c));
    // DuckDB bounds a row group's bytes only with this. One thread keeps the order all the same.
    return connection_run(c, "SET preserve_insertion_order = false");
}

static tarn_error *set_up_sorting(connection *c) {
    return connection_limit_memory(c, true);
}

static tarn_error *set_up(instance *i, instance_setup setup) {
    g_autoptr(connection) c = NULL;
    TRY(connection_open(i, &c));
    return setup(c);
}

static tarn_error *start_once(engine *e, instance **slot, instance_setup setup) {
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&e->lock);
    (void)held;
    if (*slot)
        return NULL;
    TRY(instance_open(e->job, 1, slot));
    tarn_error *error = set_up(*slot, setup);
    if (error)
        g_clear_pointer(slot, instance_close);
    return error;
}

tarn_error *engine_connect(engine *e, connection **out) {
    TRY(start_once(e, &e->streaming, set_up_streaming));
    return connection_open(e->streaming, out);
}

tarn_error *engine_connect_to_sort(engine *e, connection **out) {
    TRY(start_once(e, &e->sorting, set_up_sorting));
    return connection_open(e->sorting, out);
}
