#include "server/http/services.h"

#include "base/clock.h"

#define SLOT_WAIT_US (10 * SECOND_US)
enum {
    SLOTS = 4
};

static semaphore *semaphore_new(void) {
    semaphore *s = g_async_queue_new();
    for (int i = 0; i < SLOTS; i++)
        semaphore_release(s);
    return s;
}

tarn_error *semaphore_acquire(semaphore *s, const job *j) {
    for (int64_t end_us = g_get_monotonic_time() + SLOT_WAIT_US; g_get_monotonic_time() < end_us;) {
        TRY(job_check(j));
        if (g_async_queue_timeout_pop(s, JOB_POLL_MS * MILLISECOND_US))
            return NULL;
    }
    return error_new(TARN_TRANSIENT, "%d such requests are at work already", SLOTS);
}

void semaphore_release(semaphore *s) {
    g_async_queue_push(s, s);
}

tarn_error *services_open(host *h, const server_settings *settings, services *out) {
    TRY(webhook_intake_open(h, &out->intake));
    out->host = h;
    out->settings = *settings;
    out->metrics = metrics_new();
    out->recent_deliveries = recent_deliveries_new();
    out->queries = semaphore_new();
    out->row_reads = semaphore_new();
    out->surveys = semaphore_new();
    return NULL;
}

void services_clear(services *s) {
    if (!s->intake)
        return;
    g_async_queue_unref(s->surveys);
    g_async_queue_unref(s->row_reads);
    g_async_queue_unref(s->queries);
    recent_deliveries_free(s->recent_deliveries);
    metrics_free(s->metrics);
    webhook_intake_close(s->intake);
}

tarn_error *services_conceal(services *s, const char *place, tarn_error *fault) {
    bool will_pass = fault->kind == TARN_TRANSIENT || fault->kind == TARN_CANCELLED;
    const char *told = will_pass ? "the server is busy or stopping; try again"
                                 : "the server failed; its log has the cause";
    if (error_is(fault, CAUSE_DAMAGE))
        told = "a dataset's file is damaged or missing; the server's log says what to do";
    host_note_fault(s->host, error_wrap(fault, "%s", place));
    return error_new(will_pass ? TARN_TRANSIENT : TARN_FAILED, "%s", told);
}
