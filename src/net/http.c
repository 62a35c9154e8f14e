#include "net/http.h"

#include <curl/curl.h>
#include <string.h>

#include "base/clock.h"
#include "base/limits.h"

#define USUAL_TIMEOUT_US MINUTE_US
#define USUAL_MOST_BYTES (64 * MIB)

typedef struct {
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers;
    GString *received;
    size_t most_bytes;
} transfer;

static void transfer_clear(transfer *t) {
    curl_multi_remove_handle(t->multi, t->easy);
    curl_easy_cleanup(t->easy);
    curl_multi_cleanup(t->multi);
    curl_slist_free_all(t->headers);
    if (t->received)
        g_string_free(t->received, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(transfer, transfer_clear)

void http_reply_free(http_reply *reply) {
    if (!reply)
        return;
    g_string_free(reply->body, TRUE);
    g_free(reply);
}

tarn_error *http_check_url(const char *url) {
    g_autoptr(GUri) parsed = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *scheme = parsed ? g_uri_get_scheme(parsed) : "";
    const char *server = parsed ? g_uri_get_host(parsed) : NULL;
    if ((g_str_equal(scheme, "http") || g_str_equal(scheme, "https")) && server && *server &&
        !strpbrk(url, " \t\r\n"))
        return NULL;
    return error_hint(error_new(TARN_INVALID, "this is not an HTTP URL"),
                      "begin it with https:// or http://, and write a space as %%20");
}

static size_t receive(char *bytes, size_t size, size_t count, void *context) {
    transfer *t = context;
    if (size * count > t->most_bytes - t->received->len)
        return 0;
    g_string_append_len(t->received, bytes, (gssize)(size * count));
    return size * count;
}

static tarn_error *add_headers(transfer *t, const char *const *headers) {
    // Else libcurl asks leave to send a large body, and waits for servers that never answer that.
    t->headers = curl_slist_append(NULL, "Expect:");
    for (; headers && *headers; headers++) {
        if (strpbrk(*headers, "\r\n"))
            return error_new(TARN_INVALID, "a header cannot hold a line break");
        t->headers = curl_slist_append(t->headers, *headers);
    }
    curl_easy_setopt(t->easy, CURLOPT_HTTPHEADER, t->headers);
    return NULL;
}

static tarn_error *prepare(transfer *t, const http_request *request) {
    int64_t timeout_us = request->timeout_us ? request->timeout_us : USUAL_TIMEOUT_US;
    curl_easy_setopt(t->easy, CURLOPT_URL, request->url);
    curl_easy_setopt(t->easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(t->easy, CURLOPT_USERAGENT, "tarn/" TARN_VERSION);
    curl_easy_setopt(t->easy, CURLOPT_TIMEOUT_MS, (long)MAX(1, timeout_us / MILLISECOND_US));
    curl_easy_setopt(t->easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(t->easy, CURLOPT_WRITEDATA, t);
    curl_easy_setopt(t->easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body) {
        curl_easy_setopt(t->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
        curl_easy_setopt(t->easy, CURLOPT_POSTFIELDS, request->body);
    }
    return add_headers(t, request->headers);
}

// libcurl's longer message would name the host.
static tarn_error *fault_of(const transfer *t, CURLcode code) {
    if (code == CURLE_OK)
        return NULL;
    if (code == CURLE_WRITE_ERROR)
        return error_new(TARN_FAILED, "the reply is larger than %zu bytes", t->most_bytes);
    bool lasting = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_URL_MALFORMAT;
    return error_new(lasting ? TARN_FAILED : TARN_TRANSIENT, "the request failed: %s",
                     curl_easy_strerror(code));
}

static tarn_error *carry_out(job *j, transfer *t) {
    CURLMcode code = curl_multi_add_handle(t->multi, t->easy);
    while (code == CURLM_OK) {
        TRY(job_check(j));
        int count = 0;
        code = curl_multi_perform(t->multi, &count);
        const CURLMsg *ending = curl_multi_info_read(t->multi, &count);
        if (ending)
            return fault_of(t, ending->data.result);
        if (code == CURLM_OK)
            code = curl_multi_poll(t->multi, NULL, 0, JOB_POLL_MS, NULL);
    }
    return error_new(TARN_FAILED, "the request failed: %s", curl_multi_strerror(code));
}

static void *start_library(G_GNUC_UNUSED void *nothing) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return NULL;
}

tarn_error *http_send(job *j, const http_request *request, http_reply **out) {
    static GOnce started = G_ONCE_INIT;
    TRY(http_check_url(request->url));
    g_once(&started, start_library, NULL);
    g_auto(transfer) t = {
        .multi = curl_multi_init(),
        .easy = curl_easy_init(),
        .received = g_string_new(NULL),
        .most_bytes = request->most_bytes ? request->most_bytes : USUAL_MOST_BYTES,
    };
    TRY(prepare(&t, request));
    TRY(carry_out(j, &t));
    long status = 0;
    curl_easy_getinfo(t.easy, CURLINFO_RESPONSE_CODE, &status);
    *out = g_new(http_reply, 1);
    **out = (http_reply){.status = (int)status, .body = g_steal_pointer(&t.received)};
    return NULL;
}
