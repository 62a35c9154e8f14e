#include "store/s3/reply.h"

#include <string.h>

#include "store/s3/xml.h"

enum {
    PARTIAL_CONTENT = 206,
    BAD_REQUEST = 400,
    UNAUTHORIZED = 401,
    FORBIDDEN = 403,
    CONFLICT = 409,
    NOT_IMPLEMENTED = 501,
    UNAVAILABLE = 503,
    LONGEST_EXPLANATION = 400,
};

// NULL if the reply has none, as that to a HEAD never has.
static char *error_code(const http_reply *reply) {
    g_autofree char *code = xml_find(reply->body, "Error/Code");
    // MinIO has such codes as "kms:KeyNotFound".
    return code && s3_is_plain_name(g_strdelimit(code, ":", '.')) ? g_steal_pointer(&code) : NULL;
}

static bool is(const char *code, const char *name) {
    return g_strcmp0(code, name) == 0;
}

// A read asks for the range from byte 0 on. The reply then names the object's size in
// Content-Range, which stays true even if a proxy cuts the body and mends Content-Length to match.
static bool has_whole_object(const http_reply *reply) {
    const char *size = http_reply_header(reply, "content-length");
    const char *range = http_reply_header(reply, "content-range");
    if (reply->status == PARTIAL_CONTENT || range)
        size = range && strchr(range, '/') ? strchr(range, '/') + 1 : NULL;
    else if (!size) // The server has ignored the range. libcurl checks that chunks come to an end.
        return http_reply_header(reply, "transfer-encoding") != NULL;
    uint64_t bytes = reply->body->len + reply->saved_bytes;
    return size && g_ascii_string_to_unsigned(size, 10, bytes, bytes, NULL, NULL);
}

static bool ends_element(const GString *document, const char *name) {
    g_autofree char *end = g_strconcat("</", name, ">", NULL);
    return g_strrstr_len(document->str, (gssize)document->len, end) != NULL;
}

// What a reply of status 2xx lacks, or NULL. A copy and the completion of an upload send that
// status before they begin, and then the result, an error, or nothing at all.
static const char *what_is_missing(const bucket_request *request, const http_reply *reply) {
    if (request->result)
        return ends_element(reply->body, request->result) ? NULL : "result";
    if (request_reads_object(request))
        return has_whole_object(reply) ? NULL : "whole object";
    return request_puts_bytes(request) && !http_reply_header(reply, "etag") ? "ETag" : NULL;
}

reply_class s3_reply_class(const bucket_request *request, const http_reply *reply,
                           reply_class usual) {
    if (reply->status / 100 == 2)
        return what_is_missing(request, reply) ? REPLY_TRANSIENT : usual;
    if (reply->status == S3_EMPTY_OBJECT && request_reads_object(request))
        return REPLY_GOOD;
    if (reply->status == UNAVAILABLE)
        return REPLY_THROTTLED;
    g_autofree char *code = error_code(reply);
    if (is(code, "KMS.ThrottlingException") || is(code, "ThrottlingException"))
        return REPLY_THROTTLED;
    bool was_spoiled =
        is(code, "BadDigest") || is(code, "IncompleteBody") || is(code, "RequestTimeout");
    return was_spoiled || reply->status == CONFLICT ? REPLY_TRANSIENT : usual;
}

// AWS answers an expired token with 400, and MinIO with 403.
bool s3_reply_may_blame_keys(const http_reply *reply) {
    if (reply->status != BAD_REQUEST)
        return reply->status == UNAUTHORIZED || reply->status == FORBIDDEN;
    g_autofree char *code = error_code(reply);
    return !code || strstr(code, "Token");
}

bool s3_reply_did_nothing(const http_reply *reply) {
    return reply && (reply->status / 100 == 4 || reply->status == UNAVAILABLE);
}

tarn_error *s3_ignores_conditions(const char *location) {
    tarn_error *e = error_new(TARN_FAILED,
                              "the server of %s does not obey conditional puts (If-None-Match), so "
                              "one writer could overwrite another's commit",
                              location);
    return error_hint(e, "upgrade the server, or keep the lake on one that obeys them");
}

// The bucket's region, if the request failed because it was meant for another. Else NULL.
static char *right_region(const s3_settings *settings, const http_reply *reply, const char *code) {
    bool may_be_cause = reply->status / 100 == 3 || is(code, "AuthorizationHeaderMalformed") ||
                        is(code, "IllegalLocationConstraintException") ||
                        (reply->status == BAD_REQUEST && !code);
    const char *header = http_reply_header(reply, "x-amz-bucket-region");
    g_autofree char *region = header ? g_strdup(header) : xml_find(reply->body, "Error/Region");
    return may_be_cause && s3_is_plain_name(region) && !is(region, settings->region)
               ? g_steal_pointer(&region)
               : NULL;
}

// Appends the server's own words, which may repeat a key or the token.
static void add_explanation(GString *message, const http_reply *reply, const aws_keys *keys) {
    g_autofree char *found = xml_find(reply->body, "Error/Message");
    g_autoptr(GString) words = g_string_new(found);
    const char *const secrets[] = {keys->token, keys->secret_key, keys->access_key};
    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++) {
        if (secrets[i])
            g_string_replace(words, secrets[i], "***", 0);
    }
    if (words->len)
        g_string_append(message, ": ");
    for (size_t i = 0; i < MIN(words->len, LONGEST_EXPLANATION); i++)
        g_string_append_c(message, g_ascii_isprint(words->str[i]) ? words->str[i] : ' ');
}

static bool is_about_encryption(const char *message) {
    g_autofree char *words = g_ascii_strdown(message, -1);
    return strstr(words, "kms") || strstr(words, "encrypt");
}

static const char *hint_for_keys(const s3_attempt *attempt) {
    if (attempt->has_keys_command)
        return "check that " KEYS_COMMAND_VARIABLE " prints keys that are valid, and that they may "
               "list, read, write and delete there";
    return "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, and that they "
           "may "
           "list, read, write and delete there; keys that expire need " KEYS_COMMAND_VARIABLE;
}

static const char *hint_for(const s3_attempt *attempt, const http_reply *reply, const char *code,
                            const char *message) {
    if (is(code, "NoSuchBucket"))
        return "create the bucket, or correct its address and AWS_ENDPOINT_URL";
    if (is(code, "RequestTimeTooSkewed"))
        return "set this machine's clock";
    if (is(code, "BadDigest"))
        return "the bytes were changed on their way; check the proxies and the network between";
    if (reply->status / 100 == 2 && !code)
        return "try again, and check that AWS_ENDPOINT_URL names an S3 server whose replies no "
               "proxy cuts short";
    if (is_about_encryption(message))
        return "check AWS_SERVER_SIDE_ENCRYPTION and AWS_SSE_KMS_KEY_ID against what the bucket "
               "requires";
    if (s3_reply_may_blame_keys(reply) &&
        (reply->status != BAD_REQUEST || code || attempt->keys->token))
        return hint_for_keys(attempt);
    if (reply->status / 100 == 3)
        return "check AWS_REGION and AWS_ENDPOINT_URL; Tarn follows no redirect";
    return code ? NULL : "check that AWS_ENDPOINT_URL names an S3 server";
}

static tarn_error *describe(const s3_attempt *attempt, const http_reply *reply, const char *code,
                            reply_class kind) {
    g_autoptr(GString) message = g_string_new(NULL);
    g_string_printf(message, "the server answered %d%s%s", reply->status, code ? " " : "",
                    code ? code : "");
    g_autofree char *region = right_region(attempt->settings, reply, code);
    if (region)
        return error_hint(error_new(TARN_FAILED, "%s: the bucket is in the region %s, not %s",
                                    message->str, region, attempt->settings->region),
                          "set AWS_REGION to %s", region);
    if (reply->status / 100 == 2 && !code)
        g_string_append_printf(message, ", but sent no %s",
                               what_is_missing(attempt->request, reply));
    add_explanation(message, reply, attempt->keys);
    tarn_error *e =
        error_new(kind == REPLY_PERMANENT ? TARN_FAILED : TARN_TRANSIENT, "%s", message->str);
    const char *hint = hint_for(attempt, reply, code, message->str);
    if (kind != REPLY_PERMANENT && (!hint || reply->status / 100 == 5))
        hint = "try again later";
    return hint ? error_hint(e, "%s", hint) : e;
}

tarn_error *s3_reply_fault(const s3_attempt *attempt, const http_reply *reply, reply_class kind) {
    const bucket_request *request = attempt->request;
    if (kind == REPLY_GOOD || (request->is_conditional && reply->status == S3_CONDITION_FAILED))
        return NULL;
    g_autofree char *code = error_code(reply);
    if (request->may_be_absent && reply->status == S3_NOT_FOUND && !is(code, "NoSuchBucket"))
        return NULL;
    tarn_error *e = describe(attempt, reply, code, kind);
    if (!request->is_conditional || reply->status != NOT_IMPLEMENTED ||
        is_about_encryption(e->message))
        return e;
    error_free(e);
    return s3_ignores_conditions(attempt->settings->location);
}
