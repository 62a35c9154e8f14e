#include "store/s3/bucket.h"

#include <openssl/evp.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/limits.h"
#include "store/s3/credentials.h"
#include "store/s3/reply.h"
#include "store/s3/signature.h"
#include "store/store.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

#define FIRST_BACKOFF_US (100 * MILLISECOND_US)
#define STALL_US (30 * SECOND_US)
#define LAST_TRY_US (2 * SECOND_US)

enum {
    ATTEMPTS = 7, // Throttled replies count a third, which makes about five minutes of them.
    TRANSFERS = 8,
    PIECE_BYTES = 64 * 1024,
    MD5_BYTES = 16,
};

struct bucket {
    job *job;
    job *own_job; // Never cancelled. It is also `job`, if the caller gave none.
    s3_settings settings;
    credentials *credentials;
    GAsyncQueue *clients; // Those that are idle.
    // The latest request has failed. Those that follow, as the work winds up, do not wait for
    // minutes again.
    atomic_bool is_failing;
};

tarn_error *bucket_open(job *j, const char *location, const char *const *environment,
                        const char *folder, bucket **out) {
    g_autoptr(bucket) b = g_new0(bucket, 1);
    // A transfer needs next to no memory, so that must not limit the threads.
    b->own_job = job_new(&(job_settings){.threads = TRANSFERS, .memory_bytes = 1024 * MIB});
    b->job = j ? j : b->own_job;
    b->clients = g_async_queue_new_full((GDestroyNotify)http_client_free);
    TRY(s3_settings_read(location, environment, folder, &b->settings));
    b->credentials = credentials_find(environment, folder);
    if (!b->credentials)
        return error_hint(
            error_new(TARN_INVALID, "there are no keys for %s", b->settings.location),
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or " KEYS_COMMAND_VARIABLE
            ", in the environment or .env");
    *out = g_steal_pointer(&b);
    return NULL;
}

void bucket_close(bucket *b) {
    if (!b)
        return;
    g_async_queue_unref(b->clients);
    job_free(b->own_job);
    s3_settings_clear(&b->settings);
    g_free(b);
}

const char *bucket_location(const bucket *b) {
    return b->settings.location;
}

const char *bucket_prefix(const bucket *b) {
    return b->settings.prefix;
}

// A URL is signed as it is given, so it must be spelled as the server will spell it.
static char *encoded_path(const bucket *b, const char *key) {
    g_autofree char *path = g_strconcat(b->settings.prefix, key, NULL);
    return g_uri_escape_string(path, "/", FALSE);
}

char *bucket_url(const bucket *b, const char *key) {
    g_autofree char *path = key ? encoded_path(b, key) : NULL;
    return g_strconcat(b->settings.url, "/", path, NULL);
}

char *bucket_copy_header(const bucket *b, const char *source_key) {
    g_autofree char *path = encoded_path(b, source_key);
    return g_strdup_printf("x-amz-copy-source: /%s/%s", b->settings.name, path);
}

tarn_error *bucket_check(const bucket *b) {
    return job_check(b->job);
}

tarn_error *bucket_parallel(bucket *b, size_t count, job_work work, void *context) {
    return job_parallel(b->own_job, count, work, context);
}

// MD5 is the one checksum that all servers check, and buckets with Object Lock demand it.
static tarn_error *checksum_header(const bucket *b, const bucket_request *request, char **out) {
    g_autoptr(EVP_MD_CTX) hash = EVP_MD_CTX_new();
    const http_file *file = request->body_file;
    bool works = hash && EVP_DigestInit_ex(hash, EVP_md5(), NULL) &&
                 (file || EVP_DigestUpdate(hash, request->body, request->body_size));
    char piece[PIECE_BYTES];
    for (size_t done = 0; works && file && done < request->body_size; done += sizeof piece) {
        size_t size = MIN(sizeof piece, request->body_size - done);
        TRY(job_check(b->job));
        TRY(descriptor_read_at(file->fd, "the file to send", piece, size,
                               file->offset + (int64_t)done));
        works = EVP_DigestUpdate(hash, piece, size);
    }
    unsigned char sum[MD5_BYTES];
    if (!works || !EVP_DigestFinal_ex(hash, sum, NULL))
        return error_new(TARN_FAILED, "OpenSSL cannot compute MD5");
    g_autofree char *text = g_base64_encode(sum, sizeof sum);
    *out = g_strconcat("content-md5: ", text, NULL);
    return NULL;
}

// A request through all its tries.
typedef struct {
    bucket *bucket;
    const bucket_request *request;
    char *url;
    char *checksum;  // A header, or NULL.
    bool is_patient; // It may wait for minutes while the server throttles.
    bool has_renewed_keys;
    // Of the latest try.
    aws_keys *keys;
    GPtrArray *headers;
    http_request sent;
} tries;

static void tries_clear(tries *t) {
    g_free(t->url);
    g_free(t->checksum);
    aws_keys_unref(t->keys);
    g_ptr_array_unref(t->headers);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tries, tries_clear)

static void add_headers(GPtrArray *headers, const char *const *more) {
    for (; more && *more; more++)
        g_ptr_array_add(headers, g_strdup(*more));
}

// Each try is signed anew, since both a signature and keys can expire between two.
static tarn_error *sign_try(void *context) {
    tries *t = context;
    const bucket *b = t->bucket;
    g_clear_pointer(&t->keys, aws_keys_unref);
    TRY(credentials_get(b->credentials, b->job, &t->keys));
    g_ptr_array_set_size(t->headers, 0);
    add_headers(t->headers, t->request->headers);
    if (t->checksum)
        g_ptr_array_add(t->headers, g_strdup(t->checksum));
    if (t->request->body || t->request->body_file)
        g_ptr_array_add(t->headers, g_strdup("content-type: application/octet-stream"));
    if (t->request->creates_object)
        add_headers(t->headers, (const char *const *)b->settings.encryption);
    signature_add(t->headers, t->request->method, t->url, b->settings.region, t->keys);
    // The reply to a range names the object's size. It is not signed, since a proxy may drop it.
    if (request_reads_object(t->request))
        g_ptr_array_add(t->headers, g_strdup("Range: bytes=0-"));
    g_ptr_array_add(t->headers, NULL);
    t->sent.headers = (const char *const *)t->headers->pdata;
    return NULL;
}

static void judge(void *context, const http_reply *reply, reply_verdict *verdict) {
    tries *t = context;
    const bucket *b = t->bucket;
    verdict->kind = s3_reply_class(t->request, reply, verdict->kind);
    if (verdict->kind == REPLY_THROTTLED && !t->is_patient)
        *verdict = (reply_verdict){REPLY_TRANSIENT, 0};
    if (verdict->kind == REPLY_PERMANENT && credentials_have_command(b->credentials) &&
        !t->has_renewed_keys && s3_reply_may_blame_keys(reply)) {
        credentials_refuse(b->credentials, t->keys);
        t->has_renewed_keys = true;
        verdict->kind = REPLY_TRANSIENT;
    }
}

// For a try that got no reply.
static tarn_error *add_hint(tarn_error *e) {
    if (strstr(e->message, "SSL") && strstr(e->message, "cert"))
        return error_hint(e, "check that the server's certificate is valid for the host in "
                             "AWS_ENDPOINT_URL; if a private authority signed it, name that "
                             "authority's PEM file in AWS_CA_BUNDLE");
    return e->kind == TARN_TRANSIENT && !e->hint
               ? error_hint(e, "check the network, AWS_REGION and AWS_ENDPOINT_URL")
               : e;
}

static tarn_error *exchange(bucket *b, http_client *c, const bucket_request *request, bool is_last,
                            http_reply **out) {
    g_autofree char *object = bucket_url(b, request->key);
    bool can_be_cancelled = http_client_job(c) != b->own_job;
    g_auto(tries) t = {b, request, g_strjoin("?", object, request->query, NULL),
                       .is_patient = can_be_cancelled && !b->is_failing,
                       .headers = g_ptr_array_new_with_free_func(g_free)};
    if (request_puts_bytes(request))
        TRY(checksum_header(b, request, &t.checksum));
    t.sent = (http_request){.method = request->method,
                            .url = t.url,
                            .body = request->body,
                            .body_size = request->body_size,
                            .body_file = request->body_file,
                            .reply_file = request->reply_file,
                            .ca_file = b->settings.ca_file,
                            .is_verbatim = true,
                            .timeout_us = is_last ? LAST_TRY_US : DAY_US,
                            .stall_us = STALL_US,
                            .most_bytes = 1024 * MIB};
    retry_policy policy = {.attempts = is_last ? 1 : ATTEMPTS,
                           .backoff_us = FIRST_BACKOFF_US,
                           .may_repeat = request->at_most_once ? s3_reply_did_nothing : NULL,
                           .before_attempt = sign_try,
                           .judge = judge,
                           .context = &t,
                           .label = b->settings.location};
    g_autoptr(http_reply) reply = NULL;
    reply_class kind = REPLY_GOOD;
    tarn_error *e = http_retry(c, &t.sent, &policy, &reply, &kind);
    if (e)
        return add_hint(e);
    s3_attempt last = {request, &b->settings, t.keys, credentials_have_command(b->credentials)};
    TRY(s3_reply_fault(&last, reply, kind));
    if (reply->status == S3_EMPTY_OBJECT)
        g_string_truncate(reply->body, 0);
    *out = g_steal_pointer(&reply);
    return NULL;
}

static tarn_error *exchange_pooled(bucket *b, const bucket_request *request, http_reply **out) {
    http_client *c = g_async_queue_try_pop(b->clients);
    c = c ? c : http_client_new(b->job);
    tarn_error *e = exchange(b, c, request, false, out);
    b->is_failing = e != NULL;
    // After a refused put MinIO hangs up unannounced, which would spoil the next request.
    if (e || (*out)->status == S3_CONDITION_FAILED)
        http_client_free(c);
    else
        g_async_queue_push_front(b->clients, c);
    return e;
}

tarn_error *bucket_send(bucket *b, const bucket_request *request, http_reply **out) {
    if (request->key)
        TRY(store_check_key(request->key));
    g_autoptr(tarn_error) stopped = job_check(b->job);
    bool was_sent = !stopped;
    g_autoptr(tarn_error) e = was_sent ? exchange_pooled(b, request, out) : NULL;
    if (was_sent && !e)
        return NULL;
    stopped = stopped ? stopped : job_check(b->job);
    if (!stopped)
        return error_wrap(g_steal_pointer(&e), "%s %s/%s", request->method, b->settings.location,
                          request->key ? request->key : "");
    if (request->body_file || request->reply_file || (was_sent && request->at_most_once))
        return g_steal_pointer(&stopped);
    g_autoptr(http_client) c = http_client_new(b->own_job);
    g_autoptr(tarn_error) again = exchange(b, c, request, true, out);
    return again ? g_steal_pointer(&stopped) : NULL;
}

tarn_error *bucket_do(bucket *b, const bucket_request *request) {
    g_autoptr(http_reply) reply = NULL;
    return bucket_send(b, request, &reply);
}

tarn_error *bucket_download(bucket *b, const char *key, const char *tag, int fd, int64_t *size,
                            bool *is_there) {
    g_autofree char *condition = tag ? g_strconcat("if-match: ", tag, NULL) : NULL;
    bucket_request request = {"GET",
                              key,
                              .headers = {condition},
                              .reply_file = &(http_file){fd, 0},
                              .may_be_absent = true,
                              .is_conditional = tag != NULL};
    g_autoptr(http_reply) reply = NULL;
    TRY(bucket_send(b, &request, &reply));
    *is_there = reply->status != S3_NOT_FOUND && reply->status != S3_CONDITION_FAILED;
    *size = (int64_t)reply->saved_bytes;
    return NULL;
}
