#include "ops/runs/webhooks.h"

#include "base/clock.h"
#include "base/limits.h"
#include "lake/records/inbox.h"
#include "ops/internal.h"
#include "ops/runs/signature.h"
#include "schedule/inbox_watch.h"

// Checking a body takes several times its size, so larger ones than this are checked one at a time.
#define SMALL_BODY_BYTES (MIB / 4)

struct webhook_intake {
    store *store; // The lake's.
    inbox_watch *watch;
    GMutex lock;
    GHashTable *writers; // Webhook id to inbox_writer, under `lock`.
    GMutex checking_large;
};

tarn_error *webhook_intake_open(host *h, webhook_intake **out) {
    g_autoptr(project) p = host_project(h);
    const project_settings *settings = project_settings_of(p);
    store *s = NULL;
    TRY(store_open(NULL, settings->lake_location, settings->aws_variables, &s));
    *out = g_new(webhook_intake, 1);
    **out = (webhook_intake){.store = s,
                             .watch = inbox_watch_start(h),
                             .writers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                              (GDestroyNotify)inbox_writer_free)};
    g_mutex_init(&(*out)->lock);
    g_mutex_init(&(*out)->checking_large);
    return NULL;
}

void webhook_intake_close(webhook_intake *intake) {
    g_hash_table_unref(intake->writers);
    g_mutex_clear(&intake->lock);
    g_mutex_clear(&intake->checking_large);
    inbox_watch_stop(intake->watch);
    store_close(intake->store);
    g_free(intake);
}

static inbox_writer *writer_of(webhook_intake *intake, const char *webhook_id) {
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&intake->lock);
    inbox_writer *w = g_hash_table_lookup(intake->writers, webhook_id);
    if (!w) {
        w = inbox_writer_new(intake->store, webhook_id);
        g_hash_table_insert(intake->writers, g_strdup(webhook_id), w);
    }
    return w;
}

tarn_error *ops_find_webhook(const ops_context *ops, const char *id, const webhook_def **out) {
    *out = (const webhook_def *)project_get(ops->project, DEFINITION_WEBHOOK, id);
    return *out ? NULL : ops_not_found("webhook", id);
}

static tarn_error *check_signature(const verification *v, const webhook_delivery *d) {
    if (signature_is_valid(v, d->header(d->context, v->header), d->body->str, d->body->len,
                           clock_now_us()))
        return NULL;
    return error_deny(error_new(TARN_REFUSED, "the signature is missing, wrong or too old"),
                      DENIED_UNAUTHENTICATED);
}

static tarn_error *check_body(webhook_intake *intake, const webhook_def *hook,
                              const GString *body) {
    g_autoptr(GMutexLocker) turn =
        body->len > SMALL_BODY_BYTES ? g_mutex_locker_new(&intake->checking_large) : NULL;
    g_autoptr(job) j = job_new(&(job_settings){.threads = 1});
    tarn_error *e =
        body_check(j, &hook->layout, hook->into->schema, hook->mode, body->str, body->len);
    return e && e->kind == TARN_REFUSED ? error_deny(e, DENIED_BAD_REQUEST) : e;
}

static tarn_error *read_id(const webhook_def *hook, const webhook_delivery *d, char **out) {
    const char *header = hook->id_header, *path = hook->layout.id_field;
    if (!header && !path)
        return NULL;
    g_autofree char *id = header ? g_strdup(d->header(d->context, header))
                                 : body_field_text(d->body->str, d->body->len, path);
    if (!id || !*id || !g_utf8_validate(id, -1, NULL))
        return error_deny(error_new(TARN_INVALID, "the delivery has no id in the %s %s",
                                    header ? "header" : "field", header ? header : path),
                          DENIED_BAD_REQUEST);
    *out = g_steal_pointer(&id);
    return NULL;
}

tarn_error *ops_take_delivery(webhook_intake *intake, const webhook_def *hook,
                              const webhook_delivery *delivery, char **id) {
    TRY(definition_check_usable(&hook->def));
    TRY(check_signature(&hook->verify, delivery));
    TRY(check_body(intake, hook, delivery->body));
    TRY(read_id(hook, delivery, id));
    TRY(inbox_writer_put(writer_of(intake, hook->def.id), *id, delivery->body->str,
                         delivery->body->len));
    inbox_watch_nudge(intake->watch);
    return NULL;
}
