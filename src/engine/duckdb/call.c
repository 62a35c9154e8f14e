#include "engine/duckdb/call.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/limits.h"
#include "engine/duckdb/abandoned.h"

// Long enough for a statement that is executing to obey its interrupt.
#define GRACE_US SECOND_US
// The binder recurses for each level of an expression, and some systems give a thread little stack.
#define STACK_BYTES (16 * MIB)

struct call_thread {
    duckdb_connection handle;
    duck_call call;
    char *text; // The call's, which must outlive a caller who has gone on.
    pthread_t thread;
    GAsyncQueue *asked, *returned;
    GDestroyNotify free_owner;
    void *owner;
};

static atomic_int abandoned_calls;

bool engine_has_abandoned_calls(void) {
    return abandoned_calls > 0;
}

static duckdb_state perform(duckdb_connection handle, duck_call *call) {
    switch (call->kind) {
    case CALL_QUERY:
        return duckdb()->query(handle, call->text, &call->result);
    case CALL_PREPARE:
        return duckdb()->prepare(handle, call->text, &call->statement);
    case CALL_EXECUTE:
        return duckdb()->execute_prepared(call->statement, &call->result);
    default:
        return duckdb()->execute_prepared_streaming(call->statement, &call->result);
    }
}

// It is asked for a call with its own address, and to end with that of `returned`.
static void *perform_calls(void *context) {
    call_thread *t = context;
    while (g_async_queue_pop(t->asked) == t) {
        t->call.has_failed = perform(t->handle, &t->call) != DuckDBSuccess;
        g_async_queue_push(t->returned, t);
    }
    return NULL;
}

static void call_thread_free(call_thread *t) {
    g_async_queue_unref(t->asked);
    g_async_queue_unref(t->returned);
    g_free(t->text);
    g_free(t);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(call_thread, call_thread_free)

void call_thread_stop(call_thread *t) {
    if (!t)
        return;
    g_async_queue_push(t->asked, t->returned);
    pthread_join(t->thread, NULL);
    call_thread_free(t);
}

static tarn_error *start_thread(connection *c) {
    g_autoptr(call_thread) t = g_new(call_thread, 1);
    *t = (call_thread){
        .handle = c->handle, .asked = g_async_queue_new(), .returned = g_async_queue_new()};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int code = pthread_create(&t->thread, &attributes, perform_calls, t);
    pthread_attr_destroy(&attributes);
    if (code)
        return error_new(TARN_TRANSIENT, "cannot start a thread: %s", g_strerror(code));
    c->caller = g_steal_pointer(&t);
    return NULL;
}

static tarn_error *await_return(const job *j, const call_thread *t) {
    while (!g_async_queue_timeout_pop(t->returned, JOB_POLL_MS * MILLISECOND_US)) {
        g_autoptr(tarn_error) stopped = job_check(j);
        if (stopped)
            return g_async_queue_timeout_pop(t->returned, GRACE_US) ? NULL
                                                                    : g_steal_pointer(&stopped);
    }
    return NULL;
}

tarn_error *connection_call(connection *c, duck_call *call) {
    if (!c->may_abandon) {
        call->has_failed = perform(c->handle, call) != DuckDBSuccess;
        return NULL;
    }
    TRY(job_check(c->job));
    if (c->abandoned)
        return error_new(TARN_CANCELLED, "cancelled");
    if (!c->caller)
        TRY(start_thread(c));
    call_thread *t = c->caller;
    t->call = *call;
    g_free(t->text);
    t->call.text = t->text = g_strdup(call->text);
    g_async_queue_push(t->asked, t);
    tarn_error *stopped = await_return(c->job, t);
    if (stopped) {
        abandoned_calls++;
        c->abandoned = true;
        return stopped;
    }
    t->call.text = call->text;
    *call = t->call;
    return NULL;
}

// The owner closes the connection, which frees the call_thread.
static void *free_after_return(void *context) {
    call_thread *t = context;
    g_async_queue_pop(t->returned);
    duckdb()->destroy_result(&t->call.result);
    if (t->call.kind == CALL_PREPARE)
        duckdb()->destroy_prepare(&t->call.statement);
    t->free_owner(t->owner);
    abandoned_calls--;
    return NULL;
}

void connection_free_owner(connection *c, GDestroyNotify free_owner, void *owner) {
    if (!c || !c->abandoned) {
        free_owner(owner);
        return;
    }
    instance_forget_job(c->instance);
    c->caller->free_owner = free_owner;
    c->caller->owner = owner;
    g_thread_unref(g_thread_new("tarn-abandoned", free_after_return, c->caller));
}
