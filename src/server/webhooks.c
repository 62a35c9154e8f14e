// Takes a delivery: its signature, then its body, then the inbox.
#include "base/clock.h"
#include "server/handlers.h"
#include "server/signature.h"

static tarn_error *verify(request *r, const verification *v) {
    const char *header = r->header(r, v->header);
    if (signature_is_valid(v, header, r->body->str, r->body->len, clock_now_us()))
        return NULL;
    return request_refuse(r, HTTP_UNAUTHORIZED,
                          error_new(TARN_REFUSED, "the signature is missing, wrong or too old"));
}

static tarn_error *check_body(request *r, const webhook_def *hook) {
    g_autoptr(job) j = job_new(&(job_settings){.threads = 1});
    tarn_error *e =
        body_check(j, &hook->layout, hook->into->schema, hook->mode, r->body->str, r->body->len);
    return e && e->kind == TARN_REFUSED ? request_refuse(r, HTTP_BAD_REQUEST, e) : e;
}

static tarn_error *read_delivery_id(request *r, const webhook_def *hook, char **out) {
    const char *header = hook->id_header, *path = hook->layout.id_field;
    if (!header && !path)
        return NULL;
    *out =
        header ? g_strdup(r->header(r, header)) : body_field_text(r->body->str, r->body->len, path);
    if (*out && **out && g_utf8_validate(*out, -1, NULL))
        return NULL;
    return request_bad(r, "the delivery has no id in the %s %s", header ? "header" : "field",
                       header ? header : path);
}

tarn_error *take_delivery(request *r) {
    const definition *d = project_get(r->project, DEFINITION_WEBHOOK, request_name(r, 0));
    if (!d)
        return request_not_found(r, "webhook");
    TRY(definition_check_usable(d));
    const webhook_def *hook = (const webhook_def *)d;
    TRY(verify(r, &hook->verify));
    TRY(check_body(r, hook));
    g_autofree char *id = NULL;
    TRY(read_delivery_id(r, hook, &id));
    TRY(inbox_writer_put(services_inbox(r->services, d->id), id, r->body->str, r->body->len));
    inbox_watch_nudge(r->services->watch);
    g_string_append(r->reply, "{\"accepted\":true}");
    return NULL;
}
