// The HTTP client. Thread-safe.
//
// A URL may be a secret, so no message shows any part of it.
#pragma once

#include "base/job.h"

// All is borrowed.
typedef struct {
    const char *method;         // NULL for GET, or for POST if there is a body.
    const char *url;            // http or https.
    const char *const *headers; // Each "Name: value", then NULL. May be NULL.
    const char *body;           // May be NULL.
    size_t body_size;
    int64_t timeout_us; // For the whole exchange. 0 for a minute.
    size_t most_bytes;  // Of the reply's body. 0 for 64 MiB.
} http_request;

typedef struct {
    int status;
    GString *body;
} http_reply;

void http_reply_free(http_reply *reply); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(http_reply, http_reply_free)

// TARN_INVALID unless `url` is one that a request can have.
MUST_USE tarn_error *http_check_url(const char *url);

// Makes one request, and follows no redirect. A reply of any status is a success. A fault of the
// network is TARN_TRANSIENT. It stops when the job is cancelled.
MUST_USE tarn_error *http_send(job *j, const http_request *request, http_reply **out);
