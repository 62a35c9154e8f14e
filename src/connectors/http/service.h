// An HTTP API as every connector calls it: at its `base_url`, with its `auth`, within its
// `rate_limit`, and again after a passing fault. For one thread at a time.
//
// It calls no other origin, whatever a link or a redirect says. Its errors hold no secret.
#pragma once

#include "codec/json/json_body.h"
#include "connectors/common/connector.h"
#include "connectors/http/auth.h"

// The keys of a connector's definition that a service takes.
#define SERVICE_KEYS "type", "base_url", "auth", "headers", "rate_limit", RETRY_KEYS

// What a type of connector knows of its API. Zeroed, it knows nothing. Borrowed.
typedef struct {
    const char *base_url; // Unless the user sets one.
    bool needs_auth;
    // Its replies are files, of any size and not JSON, and the user knows `base_url` as `root`.
    bool serves_files;
    bool follows_instance_url;   // A token's `instance_url` takes the place of `base_url`.
    int64_t requests, period_us; // The rate limit, unless the user sets one.
    int64_t timeout_us;          // Likewise. 0 for a minute.
    const char *const *headers;  // For every request: each "Name: value", then NULL.
    // Its context is NULL. A wait that it adds is a backoff: `backoff: 0s` turns it off.
    reply_judge judge;
} service_traits;

// Checks SERVICE_KEYS. The caller says which keys are allowed.
void service_check_config(const options *config, const service_traits *traits, tarn_error **faults);

typedef struct service service;

// Makes no request. All arguments but `context` itself must outlive the service.
MUST_USE tarn_error *service_open(const connector_context *context, const options *config,
                                  const service_traits *traits, service **out);
void service_close(service *s); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(service, service_close)

// All is borrowed.
typedef struct {
    const char *method; // NULL for GET, or for POST if there is a body.
    // Under the base URL, or a whole URL. It may have a query: see url_add_parameter().
    const char *path;
    const char *const *headers;  // Each "Name: value", then NULL. May be NULL.
    const json *body;            // May be NULL.
    const http_file *reply_file; // Takes the body of a success. May be NULL.
    // Statuses, ending with 0, that the caller handles itself. May be NULL. A reply that is
    // transient or a spent quota is still an error, as is a 401 until a fresh token has met it too.
    // A 5xx that is listed here is handed back once the attempts are spent.
    const int *expected;
    rate_limit *limit; // One more to keep, for this kind of request. May be NULL.
    const char *label; // For messages. NULL for the request's own service_label().
} service_request;

typedef struct {
    int status;
    json_span body; // Well formed. None for a 204, or if an expected reply is not JSON.
    http_reply *http;
    char *url; // That answered, without credentials: the base of relative links.
    char *label;
} service_reply;

void service_reply_free(service_reply *reply); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(service_reply, service_reply_free)

// Succeeds with a 2xx or an expected status. What may pass later is TARN_TRANSIENT.
MUST_USE tarn_error *service_call(service *s, const service_request *request, service_reply **out);
// Asks once for the base URL. Few APIs serve that, so any reply but a 401 will do.
MUST_USE tarn_error *service_reach(service *s);
// The error for an expected reply that the caller cannot handle after all.
MUST_USE tarn_error *service_refusal(const service *s, const service_reply *reply);
// Keeps what variables gave to a definition, such as a sync's `read`, out of errors.
void service_hide(service *s, const options *definition);
// A server's text as a message may show it.
char *service_quote(const service *s, const char *text);
// What a message calls a request: its method, and its path without the query.
char *service_label(const service *s, const char *method, const char *path);
