// The HTTP client.
//
// A URL may be a secret, so no message shows any part of it.
#pragma once

#include "base/job/job.h"

// An open file, from an offset on. Its own position stays as it is.
typedef struct {
    int fd;
    int64_t offset;
} http_file;

// All is borrowed.
typedef struct {
    const char *method;         // NULL for GET, or for POST if there is a body.
    const char *url;            // http or https.
    const char *const *headers; // Each "Name: value", then NULL. May be NULL.
    const char *body;           // May be NULL.
    size_t body_size;
    int64_t timeout_us; // For the whole exchange. 0 for a minute.
    int64_t stall_us;   // The longest time in which no byte moves. 0 for no such limit.
    int64_t grace_us;   // How long it may go on once cancelled, for a reply that must not be lost.
    size_t most_bytes;  // Of the reply's body, once it is unpacked. 0 for 64 MiB.
    // For objects in a store. The body is sent at most once, and a large one only after the server
    // has agreed to take it. The reply is not compressed.
    bool is_verbatim;
    // Each of these may be NULL.
    const char *ca_file;         // The authorities to trust, in place of SSL_CERT_FILE's.
    const http_file *body_file;  // In place of `body`, for a verbatim request.
    const http_file *reply_file; // Takes the body of a reply of status 2xx, however large.
} http_request;

typedef struct {
    int status;
    GString *body;
    size_t saved_bytes;  // What went to `reply_file` instead.
    bool marks_its_end;  // Else a cut connection looks like the end of the body.
    GHashTable *headers; // By their names in lower case. Repeated ones are joined by commas.
    int64_t clock_us;    // An instant on the server's clock, no later than the request's arrival.
} http_reply;

const char *http_reply_header(const http_reply *reply, const char *lower_case_name); // Or NULL.
// The date in such a header, or now if there is none.
int64_t http_reply_instant_us(const http_reply *reply, const char *lower_case_name);

void http_reply_free(http_reply *reply); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(http_reply, http_reply_free)

// TARN_INVALID unless `url` is one that a request can have.
MUST_USE tarn_error *http_check_url(const char *url);

// TARN_INVALID unless a header can have that name.
MUST_USE tarn_error *http_check_header_name(const char *name);

// Makes one request, and follows no redirect. A reply of any status is a success. A fault of the
// network is TARN_TRANSIENT. It stops when the job is cancelled.
MUST_USE tarn_error *http_send(job *j, const http_request *request, http_reply **out);

void http_start_library(void); // For other users of libcurl.

// Keeps connections open from one request to the next. For one thread at a time.
typedef struct http_client http_client;

http_client *http_client_new(job *j);
void http_client_free(http_client *c); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(http_client, http_client_free)
job *http_client_job(const http_client *c);
// As http_send().
MUST_USE tarn_error *http_client_send(http_client *c, const http_request *request,
                                      http_reply **out);
