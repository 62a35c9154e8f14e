// Tells ThreadSanitizer what GLib does, for GLib is not instrumented: its locks are futexes and
// atomic instructions, which would go unseen, and so would races on its containers.
//
// The linker sends Tarn's calls of each function that is named in a WRAP line here.
#include <glib.h>

// ThreadSanitizer's own. Not every compiler comes with a header that has them.
void __tsan_acquire(void *address);
void __tsan_release(void *address);
void __tsan_read1(void *address);
void __tsan_write1(void *address);
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);

#define WRAP(name, type, parameters)                                                               \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters

WRAP(g_mutex_lock, void, (GMutex * mutex)) {
    __real_g_mutex_lock(mutex);
    __tsan_acquire(mutex);
}

WRAP(g_mutex_unlock, void, (GMutex * mutex)) {
    __tsan_release(mutex);
    __real_g_mutex_unlock(mutex);
}

WRAP(g_cond_wait, void, (GCond * cond, GMutex *mutex)) {
    __tsan_release(mutex);
    __real_g_cond_wait(cond, mutex);
    __tsan_acquire(mutex);
}

WRAP(g_cond_wait_until, gboolean, (GCond * cond, GMutex *mutex, gint64 end_us)) {
    __tsan_release(mutex);
    gboolean was_signalled = __real_g_cond_wait_until(cond, mutex, end_us);
    __tsan_acquire(mutex);
    return was_signalled;
}

typedef struct {
    GOnce *once;
    GThreadFunc function;
    void *argument;
} first_call;

static void *make_first_call(void *context) {
    const first_call *call = context;
    void *result = call->function(call->argument);
    __tsan_release((void *)&call->once->status); // Which g_once() reads, inline.
    return result;
}

WRAP(g_once_impl, void *, (GOnce * once, GThreadFunc function, void *argument)) {
    void *result =
        __real_g_once_impl(once, make_first_call, &(first_call){once, function, argument});
    __tsan_acquire((void *)&once->status);
    return result;
}

WRAP(g_once_init_enter, gboolean, (void *location)) {
    gboolean is_first = __real_g_once_init_enter(location);
    __tsan_acquire(location);
    return is_first;
}

WRAP(g_once_init_leave, void, (void *location, gsize result)) {
    __tsan_release(location);
    __real_g_once_init_leave(location, result);
}

static _Thread_local GDestroyNotify box_clear;

static void clear_last_reference(void *box) {
    __tsan_acquire(box);
    if (box_clear)
        box_clear(box);
}

WRAP(g_atomic_rc_box_release_full, void, (void *box, GDestroyNotify clear)) {
    box_clear = clear;
    __tsan_release(box);
    __real_g_atomic_rc_box_release_full(box, clear_last_reference);
}

// For what GLib allocates in one thread and reads or frees in another, under locks of its own.
// Only the call itself goes unwatched, and it runs no code of Tarn's.
#define UNWATCHED(call)                                                                            \
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);                                                 \
    call;                                                                                          \
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__)

WRAP(g_async_queue_push, void, (GAsyncQueue * queue, void *item)) {
    __tsan_release(queue);
    UNWATCHED(__real_g_async_queue_push(queue, item));
}

WRAP(g_async_queue_push_front, void, (GAsyncQueue * queue, void *item)) {
    __tsan_release(queue);
    UNWATCHED(__real_g_async_queue_push_front(queue, item));
}

WRAP(g_async_queue_pop, void *, (GAsyncQueue * queue)) {
    UNWATCHED(void *item = __real_g_async_queue_pop(queue));
    __tsan_acquire(queue);
    return item;
}

WRAP(g_async_queue_try_pop, void *, (GAsyncQueue * queue)) {
    UNWATCHED(void *item = __real_g_async_queue_try_pop(queue));
    __tsan_acquire(queue);
    return item;
}

WRAP(g_async_queue_timeout_pop, void *, (GAsyncQueue * queue, guint64 timeout_us)) {
    UNWATCHED(void *item = __real_g_async_queue_timeout_pop(queue, timeout_us));
    __tsan_acquire(queue);
    return item;
}

// These share what they make with every later caller, and never change it.
#define WRAP_CACHED(name, type, parameters, arguments)                                             \
    WRAP(name, type, parameters) {                                                                 \
        UNWATCHED(type result = __real_##name arguments);                                          \
        return result;                                                                             \
    }

WRAP_CACHED(g_get_tmp_dir, const char *, (void), ())
WRAP_CACHED(g_get_user_cache_dir, const char *, (void), ())
WRAP_CACHED(g_get_host_name, const char *, (void), ())
WRAP_CACHED(g_strerror, const char *, (int number), (number))
WRAP_CACHED(g_time_zone_new_identifier, GTimeZone *, (const char *name), (name))

// A change of a container counts as a write of its length, which Tarn's own code reads, or of its
// first byte if it is opaque.
#define WRAP_ACCESS(name, type, parameters, arguments, access)                                     \
    WRAP(name, type, parameters) {                                                                 \
        access;                                                                                    \
        return __real_##name arguments;                                                            \
    }

// clang-format off
WRAP_ACCESS(g_hash_table_insert, gboolean, (GHashTable *t, void *key, void *value),
            (t, key, value), __tsan_write1(t))
WRAP_ACCESS(g_hash_table_replace, gboolean, (GHashTable *t, void *key, void *value),
            (t, key, value), __tsan_write1(t))
WRAP_ACCESS(g_hash_table_add, gboolean, (GHashTable *t, void *key),
            (t, key), __tsan_write1(t))
WRAP_ACCESS(g_hash_table_remove, gboolean, (GHashTable *t, void *key),
            (t, key), __tsan_write1(t))
WRAP_ACCESS(g_hash_table_lookup, void *, (GHashTable *t, void *key),
            (t, key), __tsan_read1(t))
WRAP_ACCESS(g_hash_table_contains, gboolean, (GHashTable *t, void *key),
            (t, key), __tsan_read1(t))
WRAP_ACCESS(g_ptr_array_add, void, (GPtrArray *a, void *item),
            (a, item), __tsan_write1(&a->len))
WRAP_ACCESS(g_ptr_array_remove_fast, gboolean, (GPtrArray *a, void *item),
            (a, item), __tsan_write1(&a->len))
WRAP_ACCESS(g_ptr_array_remove_index, void *, (GPtrArray *a, guint index),
            (a, index), __tsan_write1(&a->len))
WRAP_ACCESS(g_array_append_vals, GArray *, (GArray *a, void *items, guint count),
            (a, items, count), __tsan_write1(&a->len))
WRAP_ACCESS(g_array_set_size, GArray *, (GArray *a, guint count),
            (a, count), __tsan_write1(&a->len))
// clang-format on
