#include "server/dispatch.h"

#include <openssl/crypto.h>

#include "base/text.h"
#include "ops/token.h"
#include "server/http/browser.h"
#include "server/routes/routes.h"

#define BEARER "Bearer "

// `names` may be NULL.
static bool path_matches(const char *pattern, const char *path, GPtrArray *names) {
    while (*pattern) {
        if (*pattern != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }
        const char *end = path + strcspn(path, "/");
        g_autofree char *name = g_uri_unescape_segment(path, end, NULL);
        if (!name || !*name)
            return false;
        if (names)
            g_ptr_array_add(names, g_steal_pointer(&name));
        pattern += strcspn(pattern, "/");
        path = end;
    }
    return !*path;
}

void route_match(request *r) {
    const char *method = g_str_equal(r->method, "HEAD") ? "GET" : r->method;
    for (const route *each = routes; each->method && !r->route; each++)
        if (g_str_equal(each->method, method) && path_matches(each->path, r->path, NULL))
            r->route = each;
    if (r->route)
        path_matches(r->route->path, r->path, r->names);
}

static bool is_sign_in_secret(const request *r, const char *given) {
    const char *secret = r->services->settings.sign_in_secret;
    size_t size = strlen(secret);
    return size > 0 && strlen(given) == size && CRYPTO_memcmp(given, secret, size) == 0;
}

static tarn_error *authenticate(request *r) {
    TRY(browser_refuse_other_sites(r));
    const char *given = r->header(r, "Authorization");
    if (given && g_ascii_strncasecmp(given, BEARER, strlen(BEARER)) == 0) {
        g_autofree char *secret = g_strstrip(g_strdup(given + strlen(BEARER)));
        TRY(is_sign_in_secret(r, secret) ? ops_admit(r->ops, ADMIN_ROLE)
                                         : ops_admit_token(r->ops, secret));
    }
    if (ops_role(r->ops))
        return NULL;
    reply_header(r, "WWW-Authenticate", "Bearer");
    tarn_error *e = error_new(TARN_INVALID, given ? "the token is unknown, revoked or expired"
                                                  : "this needs a token");
    return request_refuse(
        r, HTTP_UNAUTHORIZED,
        error_hint(e, "send `Authorization: Bearer TOKEN`; `tarn token create` makes one"));
}

static bool needs_token(const route *to) {
    return to->access != ACCESS_OPEN && to->access != ACCESS_SIGNED;
}

static tarn_error *refuse_unrouted(request *r) {
    g_autoptr(GString) methods = g_string_new(NULL);
    bool is_closed = true;
    for (const route *each = routes; each->method; each++) {
        if (path_matches(each->path, r->path, NULL)) {
            g_string_append_printf(methods, "%s%s", methods->len ? ", " : "", each->method);
            is_closed &= needs_token(each);
        }
    }
    if (is_closed)
        TRY(authenticate(r));
    if (methods->len == 0)
        return request_refuse(r, HTTP_NOT_FOUND,
                              error_hint(error_new(TARN_INVALID, "there is no such route"),
                                         "/api/openapi.json lists them"));
    reply_header(r, "Allow", methods->str);
    return request_refuse(r, HTTP_WRONG_METHOD,
                          error_new(TARN_INVALID, "this route takes only %s", methods->str));
}

static bool lists_field(const field *fields, const char *name) {
    while (fields && fields->name && !g_str_equal(fields->name, name))
        fields++;
    return fields && fields->name;
}

// A misspelt argument that was ignored would give the wrong rows without a word.
static tarn_error *read_arguments(request *r) {
    for (guint i = 0; i < r->arguments->len; i += 2) {
        const char *name = r->arguments->pdata[i];
        g_autofree char *shown = text_excerpt(name, strlen(name));
        if (!lists_field(r->route->arguments, name) &&
            !(r->route->is_paged && lists_field(page_arguments, name)))
            return request_bad(r, "this route has no parameter %s", shown);
        g_autofree char *escaped = r->arguments->pdata[i + 1];
        char *text = r->arguments->pdata[i + 1] = g_uri_unescape_string(escaped, NULL);
        if (!text || !g_utf8_validate(text, -1, NULL))
            return request_bad(r, "the parameter %s is not UTF-8 in percent-encoding", shown);
        if (request_argument(r, name) != text)
            return request_bad(r, "the parameter %s is repeated", shown);
    }
    return NULL;
}

static tarn_error *admit(request *r) {
    TRY(authenticate(r));
    if (r->route->access == ACCESS_GRANTED)
        TRY(ops_need(r->ops, r->route->grant, NULL));
    return read_arguments(r);
}

static tarn_error *dispatch(request *r) {
    if (!r->route && browser_wants_console(r)) {
        browser_reply_console(r);
        return NULL;
    }
    if (!r->route)
        return refuse_unrouted(r);
    if (needs_token(r->route))
        TRY(admit(r));
    if (r->route->media_type)
        r->media_type = r->route->media_type;
    TRY(r->route->handler(r));
    if (!r->status)
        r->status = r->route->status ? r->route->status : HTTP_OK;
    return NULL;
}

static tarn_error *conceal(request *r, tarn_error *fault) {
    tarn_error *told =
        services_conceal(r->services, r->route ? r->route->path : "a request", fault);
    if (told->kind != TARN_TRANSIENT)
        return request_refuse(r, HTTP_SERVER_FAULT, told);
    reply_header(r, "Retry-After", "1");
    return request_refuse(r, HTTP_UNAVAILABLE, told);
}

void route_answer(request *r) {
    r->ops = ops_open_remote(r->services->host);
    g_autoptr(tarn_error) error = dispatch(r);
    g_clear_pointer(&r->slot, semaphore_release);
    if (error && !r->status)
        r->status = problem_status(error->denial);
    if (error && !r->status)
        error = conceal(r, error);
    if (error) {
        g_autofree char *problem = problem_of_error(r->status, error);
        g_string_assign(r->reply, problem);
    }
    if (r->status >= HTTP_BAD_REQUEST)
        r->media_type = PROBLEM_MEDIA_TYPE;
    if (r->route && r->route->browser_page)
        browser_send_to(r, r->route->browser_page, error);
    // A slow reader should hold only its reply.
    g_clear_pointer(&r->ops, ops_close);
    metrics_count(r->services->metrics, r->route ? r->route->path : NULL, r->status);
}
