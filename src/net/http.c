#include "net/http.h"

#include <curl/curl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/limits.h"

#define USUAL_TIMEOUT_US MINUTE_US
#define USUAL_MOST_BYTES (64 * MIB)
#define MOST_HEADER_BYTES MIB
#define FILE_PIECE_BYTES (512L * 1024)

struct http_client {
    job *job;
    CURLM *multi; // It holds the open connections.
};

typedef struct {
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers;
    http_reply *reply;
    size_t most_bytes, header_bytes;
    int64_t moved_us; // When a byte last came, on the monotonic clock.
    const http_request *request;
    size_t sent_bytes, saved_bytes;
    tarn_error *file_fault;
} transfer;

static void transfer_clear(transfer *t) {
    curl_multi_remove_handle(t->multi, t->easy);
    curl_easy_cleanup(t->easy);
    curl_slist_free_all(t->headers);
    http_reply_free(t->reply);
    error_free(t->file_fault);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(transfer, transfer_clear)

static http_reply *reply_new(void) {
    http_reply *reply = g_new0(http_reply, 1);
    reply->body = g_string_new(NULL);
    reply->headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return reply;
}

void http_reply_free(http_reply *reply) {
    if (!reply)
        return;
    g_string_free(reply->body, TRUE);
    g_hash_table_unref(reply->headers);
    g_free(reply);
}

const char *http_reply_header(const http_reply *reply, const char *lower_case_name) {
    return g_hash_table_lookup(reply->headers, lower_case_name);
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

tarn_error *http_check_header_name(const char *name) {
    if (*name && !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!#$%&'*+-.^_`|~")])
        return NULL;
    return error_hint(error_new(TARN_INVALID, "this is not a header's name"),
                      "use letters, digits and -, as in X-Api-Key");
}

static size_t save(transfer *t, const char *bytes, size_t size) {
    const http_file *file = t->request->reply_file;
    for (size_t done = 0; done < size;) {
        ssize_t n =
            pwrite(file->fd, bytes + done, size - done, file->offset + (off_t)t->saved_bytes);
        if (n < 0) {
            t->file_fault = error_from_errno("cannot save the reply");
            return 0;
        }
        done += (size_t)n;
        t->saved_bytes += (size_t)n;
    }
    return size;
}

static size_t supply(char *bytes, size_t size, size_t count, void *context) {
    transfer *t = context;
    const http_file *file = t->request->body_file;
    size_t wanted = MIN(size * count, t->request->body_size - t->sent_bytes);
    t->moved_us = g_get_monotonic_time();
    if (file)
        t->file_fault = descriptor_read_at(file->fd, "the file to send", bytes, wanted,
                                           file->offset + (int64_t)t->sent_bytes);
    else
        memcpy(bytes, t->request->body + t->sent_bytes, wanted);
    t->sent_bytes += wanted;
    return t->file_fault ? CURL_READFUNC_ABORT : wanted;
}

static size_t receive(char *bytes, size_t size, size_t count, void *context) {
    transfer *t = context;
    t->moved_us = g_get_monotonic_time();
    long status = 0;
    curl_easy_getinfo(t->easy, CURLINFO_RESPONSE_CODE, &status);
    if (t->request->reply_file && status / 100 == 2)
        return save(t, bytes, size * count);
    if (size * count > t->most_bytes - t->reply->body->len)
        return 0;
    g_string_append_len(t->reply->body, bytes, (gssize)(size * count));
    return size * count;
}

static void keep_header(GHashTable *headers, const char *name, const char *text) {
    char *key = g_ascii_strdown(name, -1);
    const char *before = g_hash_table_lookup(headers, key);
    g_hash_table_replace(headers, key,
                         before ? g_strconcat(before, ", ", text, NULL) : g_strdup(text));
}

static size_t receive_header(char *bytes, size_t size, size_t count, void *context) {
    transfer *t = context;
    t->moved_us = g_get_monotonic_time();
    t->header_bytes += size * count;
    if (t->header_bytes > MOST_HEADER_BYTES)
        return 0;
    g_autofree char *line = g_strndup(bytes, size * count);
    char *colon = strchr(line, ':');
    if (g_str_has_prefix(line, "HTTP/")) { // What came before was an interim reply's, or a proxy's.
        g_hash_table_remove_all(t->reply->headers);
    } else if (colon) {
        *colon = '\0';
        keep_header(t->reply->headers, line, g_strstrip(colon + 1));
    }
    return size * count;
}

static tarn_error *add_headers(transfer *t, const char *const *headers) {
    // Else libcurl asks leave to send a large body, and waits for servers that never answer that.
    t->headers = t->request->is_verbatim ? NULL : curl_slist_append(NULL, "Expect:");
    for (; headers && *headers; headers++) {
        if (strpbrk(*headers, "\r\n"))
            return error_new(TARN_INVALID, "a header cannot hold a line break");
        t->headers = curl_slist_append(t->headers, *headers);
    }
    curl_easy_setopt(t->easy, CURLOPT_HTTPHEADER, t->headers);
    return NULL;
}

// libcurl cannot rewind a body that it gets this way, so it never sends one twice by itself.
static void prepare_verbatim(transfer *t, const http_request *request) {
    curl_easy_setopt(t->easy, CURLOPT_ACCEPT_ENCODING, NULL); // It would hide an object's size.
    if (!request->body && !request->body_file)
        return;
    curl_easy_setopt(t->easy, CURLOPT_POST, 1L);
    curl_easy_setopt(t->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
    curl_easy_setopt(t->easy, CURLOPT_READFUNCTION, supply);
    curl_easy_setopt(t->easy, CURLOPT_READDATA, t);
    curl_easy_setopt(t->easy, CURLOPT_UPLOAD_BUFFERSIZE, FILE_PIECE_BYTES);
}

static tarn_error *prepare(transfer *t, const http_request *request) {
    int64_t timeout_us = request->timeout_us ? request->timeout_us : USUAL_TIMEOUT_US;
    curl_easy_setopt(t->easy, CURLOPT_URL, request->url);
    curl_easy_setopt(t->easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(t->easy, CURLOPT_USERAGENT, "tarn/" TARN_VERSION);
    curl_easy_setopt(t->easy, CURLOPT_ACCEPT_ENCODING, ""); // All that it can unpack.
    curl_easy_setopt(t->easy, CURLOPT_TIMEOUT_MS, (long)MAX(1, timeout_us / MILLISECOND_US));
    curl_easy_setopt(t->easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(t->easy, CURLOPT_WRITEDATA, t);
    curl_easy_setopt(t->easy, CURLOPT_HEADERFUNCTION, receive_header);
    curl_easy_setopt(t->easy, CURLOPT_HEADERDATA, t);
    curl_easy_setopt(t->easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (g_strcmp0(request->method, "HEAD") == 0)
        curl_easy_setopt(t->easy, CURLOPT_NOBODY, 1L);
    if (request->reply_file)
        curl_easy_setopt(t->easy, CURLOPT_BUFFERSIZE, FILE_PIECE_BYTES);
    const char *ca_file = request->ca_file ? request->ca_file : g_getenv("SSL_CERT_FILE");
    if (ca_file && *ca_file)
        curl_easy_setopt(t->easy, CURLOPT_CAINFO, ca_file);
    if (request->is_verbatim) {
        prepare_verbatim(t, request);
    } else if (request->body) {
        curl_easy_setopt(t->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
        curl_easy_setopt(t->easy, CURLOPT_POSTFIELDS, request->body);
    }
    return add_headers(t, request->headers);
}

static tarn_error *ran_out_of_time(const transfer *t) {
    curl_off_t spent_us = 0;
    curl_easy_getinfo(t->easy, CURLINFO_TOTAL_TIME_T, &spent_us);
    return error_new(TARN_TRANSIENT, "the server %s in %.0f s",
                     t->header_bytes ? "did not finish its reply" : "did not answer",
                     (double)spent_us / SECOND_US);
}

// libcurl's longer message would name the host.
static tarn_error *fault_of(const transfer *t, CURLcode code) {
    if (code == CURLE_OK)
        return NULL;
    if (t->file_fault)
        return error_copy(t->file_fault);
    if (code == CURLE_WRITE_ERROR && t->header_bytes > MOST_HEADER_BYTES)
        return error_new(TARN_FAILED, "the reply's headers are larger than 1 MiB");
    if (code == CURLE_WRITE_ERROR)
        return error_new(TARN_FAILED, "the reply is larger than %zu bytes", t->most_bytes);
    if (code == CURLE_OPERATION_TIMEDOUT)
        return ran_out_of_time(t);
    if (code == CURLE_PARTIAL_FILE)
        return error_new(TARN_TRANSIENT, "the reply was cut off");
    if (code == CURLE_SEND_FAIL_REWIND)
        return error_new(TARN_TRANSIENT, "the connection was cut");
    if (code == CURLE_SSL_CACERT_BADFILE)
        return error_new(TARN_FAILED, "%s is no readable file of PEM certificates",
                         t->request->ca_file ? t->request->ca_file : "SSL_CERT_FILE");
    bool lasting = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_URL_MALFORMAT;
    return error_new(lasting ? TARN_FAILED : TARN_TRANSIENT, "the request failed: %s",
                     curl_easy_strerror(code));
}

static tarn_error *carry_out(job *j, transfer *t, const http_request *request) {
    int64_t wanted_us = t->moved_us = g_get_monotonic_time(); // When it was last not cancelled.
    CURLMcode code = curl_multi_add_handle(t->multi, t->easy);
    while (code == CURLM_OK) {
        int count = 0;
        code = curl_multi_perform(t->multi, &count);
        const CURLMsg *ending = curl_multi_info_read(t->multi, &count);
        if (ending)
            return fault_of(t, ending->data.result);
        int64_t now_us = g_get_monotonic_time();
        g_autoptr(tarn_error) stopped = job_check(j);
        if (!stopped)
            wanted_us = now_us;
        else if (now_us - wanted_us >= request->grace_us)
            return g_steal_pointer(&stopped);
        if (request->stall_us && now_us - t->moved_us > request->stall_us)
            return error_new(TARN_TRANSIENT, "the server sent nothing for %g s",
                             (double)request->stall_us / SECOND_US);
        if (code == CURLM_OK)
            code = curl_multi_poll(t->multi, NULL, 0, JOB_POLL_MS, NULL);
    }
    return error_new(TARN_FAILED, "the request failed: %s", curl_multi_strerror(code));
}

static void *start_library(G_GNUC_UNUSED void *nothing) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return NULL;
}

void http_start_library(void) {
    static GOnce started = G_ONCE_INIT;
    g_once(&started, start_library, NULL);
}

http_client *http_client_new(job *j) {
    http_start_library();
    http_client *c = g_new(http_client, 1);
    *c = (http_client){.job = j, .multi = curl_multi_init()};
    return c;
}

void http_client_free(http_client *c) {
    if (!c)
        return;
    curl_multi_cleanup(c->multi);
    g_free(c);
}

job *http_client_job(const http_client *c) {
    return c->job;
}

// A server that names no date is taken to keep our time.
int64_t http_reply_instant_us(const http_reply *reply, const char *lower_case_name) {
    const char *date = http_reply_header(reply, lower_case_name);
    time_t seconds = date ? curl_getdate(date, NULL) : -1;
    return seconds < 0 ? clock_now_us() : seconds * SECOND_US;
}

tarn_error *http_client_send(http_client *c, const http_request *request, http_reply **out) {
    TRY(http_check_url(request->url));
    TRY(job_check(c->job));
    g_auto(transfer) t = {
        .multi = c->multi,
        .easy = curl_easy_init(),
        .reply = reply_new(),
        .request = request,
        .most_bytes = request->most_bytes ? request->most_bytes : USUAL_MOST_BYTES,
    };
    TRY(prepare(&t, request));
    int64_t began_us = g_get_monotonic_time();
    TRY(carry_out(c->job, &t, request));
    long status = 0, version = 0;
    curl_easy_getinfo(t.easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(t.easy, CURLINFO_HTTP_VERSION, &version);
    t.reply->marks_its_end = version > CURL_HTTP_VERSION_1_1 ||
                             http_reply_header(t.reply, "content-length") ||
                             http_reply_header(t.reply, "transfer-encoding");
    t.reply->status = (int)status;
    t.reply->saved_bytes = t.saved_bytes;
    t.reply->clock_us =
        http_reply_instant_us(t.reply, "date") - (g_get_monotonic_time() - began_us);
    *out = g_steal_pointer(&t.reply);
    return NULL;
}

tarn_error *http_send(job *j, const http_request *request, http_reply **out) {
    g_autoptr(http_client) c = http_client_new(j);
    return http_client_send(c, request, out);
}
