#include "connectors/http/service.h"

#include <string.h>

#include "base/clock.h"
#include "connectors/http/oauth.h"
#include "connectors/http/secrets.h"
#include "net/url.h"

enum {
    MOST_REDIRECTS = 10,
    MOST_REQUESTS = 1000000,
    // A reply that trickles in may take this many times the longest silence.
    TIMEOUTS_PER_EXCHANGE = 10,
};

struct service {
    const options *config;
    const service_traits *traits;
    oauth_connection *connection;
    const char *base_url;
    auth auth;
    retry_options retry;
    rate_limit *limit;
    http_client *client;
    secrets *secrets;
    oauth_token *token;
};

// "10/s", "100/10s", or a number of requests a second.
static bool parse_rate(const char *text, int64_t *requests, int64_t *period_us) {
    static const char units[] = "smhd";
    static const int64_t units_us[] = {SECOND_US, MINUTE_US, HOUR_US, DAY_US};
    char *end = NULL;
    *requests = g_ascii_strtoll(text, &end, 10);
    *period_us = SECOND_US;
    if (*requests < 1 || *requests > MOST_REQUESTS || (*end && *end != '/'))
        return false;
    if (!*end++)
        return true;
    int64_t count = g_ascii_isdigit(*end) ? g_ascii_strtoll(end, &end, 10) : 1;
    const char *unit = *end && !end[1] ? strchr(units, *end) : NULL;
    if (!unit || count < 1 || count > MOST_REQUESTS)
        return false;
    *period_us = count * units_us[unit - units];
    return true;
}

static rate_limit *read_rate_limit(const options *config, const service_traits *traits,
                                   tarn_error **faults) {
    int64_t requests = traits->requests, period_us = traits->period_us;
    const char *text = options_text(config, "rate_limit", NULL, faults);
    if (!text || parse_rate(text, &requests, &period_us))
        return requests ? rate_limit_new(requests, period_us) : NULL;
    const options *node = options_get(config, "rate_limit");
    g_autofree char *shown = options_shown(node);
    error_add(faults, error_hint(options_fault(node, "%s is not a rate", shown),
                                 "write requests and a time, as in 10/s, 100/10s or 5000/h"));
    return NULL;
}

static service *read_service(const options *config, const service_traits *traits,
                             tarn_error **faults) {
    service *s = g_new0(service, 1);
    s->config = config;
    s->traits = traits;
    if (traits->needs_auth)
        options_need(config, "auth", faults);
    s->auth = auth_read(config, faults);
    bool token_may_name_url =
        s->auth.type >= AUTH_CLIENT_CREDENTIALS && traits->follows_instance_url;
    if (!traits->base_url && !token_may_name_url)
        options_need(config, "base_url", faults);
    const char *own_url = options_url(config, "base_url", faults);
    s->base_url = own_url ? own_url : traits->base_url;
    options_check_headers(options_get(config, "headers"), faults);
    s->retry = retry_options_read(config, traits->timeout_us, faults);
    s->limit = read_rate_limit(config, traits, faults);
    return s;
}

void service_check_config(const options *config, const service_traits *traits,
                          tarn_error **faults) {
    service_close(read_service(config, traits, faults));
}

tarn_error *service_open(const connector_context *context, const options *config,
                         const service_traits *traits, service **out) {
    tarn_error *faults = NULL;
    g_autoptr(service) s = read_service(config, traits, &faults);
    TRY(faults);
    s->connection = context->connection;
    s->client = http_client_new(context->job);
    s->secrets = secrets_new();
    secrets_add(s->secrets, s->auth.secret);
    secrets_add_variables(s->secrets, config);
    *out = g_steal_pointer(&s);
    return NULL;
}

void service_close(service *s) {
    if (!s)
        return;
    rate_limit_free(s->limit);
    http_client_free(s->client);
    secrets_free(s->secrets);
    oauth_token_free(s->token);
    g_free(s);
}

void service_reply_free(service_reply *reply) {
    if (!reply)
        return;
    http_reply_free(reply->http);
    g_free(reply->url);
    g_free(reply->label);
    g_free(reply);
}

void service_hide(service *s, const options *definition) {
    secrets_add_variables(s->secrets, definition);
}

char *service_quote(const service *s, const char *text) {
    return secrets_quote(s->secrets, text);
}

static bool uses_tokens(const service *s) {
    return s->auth.type == AUTH_CLIENT_CREDENTIALS || s->auth.type == AUTH_OAUTH;
}

static tarn_error *renew_token(service *s, const char *rejected) {
    oauth_token *fresh = NULL;
    if (s->auth.type == AUTH_CLIENT_CREDENTIALS)
        TRY(oauth_client_token(http_client_job(s->client), s->config, &fresh));
    else if (s->connection)
        TRY(s->connection->token(s->connection, rejected, &fresh));
    else
        return error_hint(error_new(TARN_FAILED, "no account is connected"),
                          "connect one with `tarn connect`");
    oauth_token_free(s->token);
    s->token = fresh;
    secrets_add(s->secrets, fresh->access_token);
    return NULL;
}

static const char *url_key(const service *s) {
    return s->traits->serves_files ? "root" : "base_url";
}

static const char *current_base_url(const service *s) {
    bool token_names_url = s->traits->follows_instance_url && s->token && s->token->instance_url;
    return token_names_url ? s->token->instance_url : s->base_url;
}

// One call, through its redirects and renewed tokens.
typedef struct {
    service *service;
    const service_request *request;
    const char *method;
    char *body;
    char *redirected; // Where the last redirect led.
    service_reply *reply;
    reply_class kind;
    tarn_error *json_fault; // Why the last reply's body is not JSON.
} call;

static void call_clear(call *c) {
    g_free(c->body);
    g_free(c->redirected);
    service_reply_free(c->reply);
    error_free(c->json_fault);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(call, call_clear)

// A later header takes the place of an earlier one of its name. Takes `line`.
static void set_header(GPtrArray *headers, char *line) {
    size_t size = strcspn(line, ":") + 1;
    for (guint i = headers->len; i-- > 0;) {
        if (g_ascii_strncasecmp(headers->pdata[i], line, size) == 0)
            g_ptr_array_remove_index(headers, i);
    }
    g_ptr_array_add(headers, line);
}

static void set_headers(GPtrArray *headers, const char *const *lines) {
    for (; lines && *lines; lines++)
        set_header(headers, g_strdup(*lines));
}

static void add_credentials(service *s, GString *url, GPtrArray *headers) {
    const auth *a = &s->auth;
    if (a->type == AUTH_QUERY) {
        url_set_parameter(url, a->name, a->secret);
    } else if (a->type == AUTH_HEADER) {
        set_header(headers, g_strconcat(a->name, ": ", a->secret, NULL));
    } else if (a->type == AUTH_BASIC) {
        g_autofree char *credentials = auth_basic_credentials(a->name, a->secret);
        secrets_add(s->secrets, credentials);
        set_header(headers, g_strconcat("Authorization: Basic ", credentials, NULL));
    } else if (a->type != AUTH_NONE) {
        const char *token = s->token ? s->token->access_token : a->secret;
        set_header(headers, g_strconcat("Authorization: Bearer ", token, NULL));
    }
}

static GPtrArray *headers_of(const call *c) {
    GPtrArray *headers = g_ptr_array_new_null_terminated(8, g_free, TRUE);
    set_headers(headers, NAMES("Accept: application/json",
                               c->body ? "Content-Type: application/json" : NULL));
    set_headers(headers, c->service->traits->headers);
    const options *own = options_get(c->service->config, "headers");
    for (size_t i = 0; own && i < own->count; i++)
        set_header(headers, g_strconcat(own->items[i]->key, ": ", own->items[i]->text, NULL));
    set_headers(headers, c->request->headers);
    return headers;
}

static void judge(void *context, const http_reply *reply, reply_verdict *verdict) {
    call *c = context;
    const service *s = c->service;
    int64_t asked_us = verdict->wait_us;
    if (s->traits->judge)
        s->traits->judge(NULL, reply, verdict);
    if (s->retry.backoff_us == 0)
        verdict->wait_us = asked_us;
    if (s->traits->serves_files)
        return;
    error_free(c->json_fault);
    c->json_fault = json_body_open(reply->body->str, reply->body->len, &c->reply->body);
    if (c->json_fault)
        c->reply->body = (json_span){0};
    // A success that is not JSON is a proxy's error page, or was cut off with its connection.
    if (c->json_fault && verdict->kind == REPLY_GOOD && reply->status != 204)
        verdict->kind = REPLY_TRANSIENT;
    // Callers act on what an expected refusal says, so they need all of it.
    bool began_as_json = *reply->body->str == '{' || *reply->body->str == '[';
    if (c->json_fault && verdict->kind == REPLY_PERMANENT && c->request->expected && began_as_json)
        verdict->kind = REPLY_TRANSIENT;
}

static tarn_error *locate(call *c) {
    const char *home = current_base_url(c->service);
    if (!home)
        return error_hint(error_new(TARN_FAILED, "the token names no instance_url"),
                          "set the connector's base_url");
    const char *path = c->redirected ? c->redirected : c->request->path;
    g_free(c->reply->url);
    bool is_whole =
        c->redirected || (g_uri_peek_scheme(path) && path[strcspn(path, ":") + 1] == '/');
    c->reply->url = is_whole ? g_strdup(path) : url_join(home, path);
    if (url_same_origin(home, c->reply->url))
        return NULL;
    return error_hint(error_new(TARN_FAILED, "%s leads to another origin, and was not followed",
                                c->redirected ? "a redirect" : "the link"),
                      "credentials go only to the scheme, host and port of %s; if the %s "
                      "has moved, change %s",
                      url_key(c->service), c->service->traits->serves_files ? "file" : "API",
                      url_key(c->service));
}

static tarn_error *exchange(call *c) {
    service *s = c->service;
    TRY(locate(c));
    g_autoptr(GString) url = g_string_new(c->reply->url);
    g_autoptr(GPtrArray) headers = headers_of(c);
    add_credentials(s, url, headers);
    http_request request = {
        .method = c->method,
        .url = url->str,
        .headers = (const char *const *)headers->pdata,
        .body = c->body || g_strv_contains(NAMES("GET", "HEAD"), c->method) ? c->body : "",
        .body_size = c->body ? strlen(c->body) : 0,
        .stall_us = s->retry.timeout_us,
        .timeout_us = c->request->reply_file
                          ? DAY_US
                          : MIN(s->retry.timeout_us, DAY_US) * TIMEOUTS_PER_EXCHANGE,
        .is_verbatim = s->traits->serves_files,
        .reply_file = c->request->reply_file,
    };
    retry_policy policy = {.attempts = s->retry.attempts,
                           .backoff_us = s->retry.backoff_us,
                           .limits = {s->limit, c->request->limit},
                           .judge = judge,
                           .context = c,
                           .label = c->reply->label};
    g_clear_pointer(&c->reply->http, http_reply_free);
    TRY(http_retry(s->client, &request, &policy, &c->reply->http, &c->kind));
    c->reply->status = c->reply->http->status;
    return NULL;
}

// Only 303 asks for a GET. After the others, a search without its body would find other rows.
static tarn_error *redirect(call *c, const char *location) {
    g_free(c->redirected);
    c->redirected = url_resolve(c->reply->url, location);
    if (c->reply->status == 303) {
        c->method = "GET";
        g_clear_pointer(&c->body, g_free);
    }
    return c->redirected ? NULL : error_new(TARN_FAILED, "a redirect names no URL");
}

static tarn_error *carry_out(call *c) {
    service *s = c->service;
    if (uses_tokens(s) && (!s->token || oauth_token_is_due(s->token)))
        TRY(renew_token(s, NULL));
    bool may_renew = uses_tokens(s);
    for (int redirects = 0; redirects <= MOST_REDIRECTS;) {
        TRY(exchange(c));
        const char *location = http_reply_header(c->reply->http, "location");
        if (c->reply->status == 401 && may_renew) {
            may_renew = false;
            TRY(renew_token(s, s->token->access_token));
        } else if (c->reply->status / 100 == 3 && location) {
            redirects++;
            TRY(redirect(c, location));
        } else {
            return NULL;
        }
    }
    return error_new(TARN_FAILED, "it was redirected more than %d times", MOST_REDIRECTS);
}

static tarn_error *status_error(const service *s, const service_reply *reply,
                                tarn_error_kind kind) {
    g_autofree char *said = secrets_quote(s->secrets, reply->http->body->str);
    bool is_telling = *said && *said != '<';
    return error_new(kind, "%s: HTTP %d%s%s", reply->label, reply->status, is_telling ? ": " : "",
                     is_telling ? said : "");
}

tarn_error *service_refusal(const service *s, const service_reply *reply) {
    tarn_error *error = status_error(s, reply, TARN_FAILED);
    if (reply->status == 401 && s->auth.type == AUTH_OAUTH)
        return error_hint(error, "connect the account again, with `tarn connect`");
    if (reply->status == 401 || reply->status == 403)
        return error_hint(error, "check the connector's auth, and what its credential may read");
    return reply->status == 404 ? error_hint(error, "check %s and the path", url_key(s)) : error;
}

static tarn_error *not_json_error(const call *c) {
    // What follows a colon quotes a few of the server's bytes, perhaps half of a secret.
    const char *cause = c->json_fault->message;
    tarn_error *error = error_new(TARN_TRANSIENT, "%s: HTTP %d, but %.*s", c->reply->label,
                                  c->reply->status, (int)strcspn(cause, ":"), cause);
    return error_hint(error, "check that base_url and the path lead to the API, and not to a web "
                             "page or a sign-in form");
}

static bool is_expected(const call *c) {
    for (const int *status = c->request->expected; status && *status; status++) {
        if (*status == c->reply->status)
            return true;
    }
    return false;
}

static tarn_error *outcome_of(const call *c) {
    const service *s = c->service;
    if (c->kind == REPLY_GOOD)
        return NULL;
    if (c->kind == REPLY_QUOTA && c->reply->status != 403 && c->reply->status != 429)
        return error_hint(status_error(s, c->reply, TARN_FAILED),
                          "the API asks for a wait of over an hour; run again later");
    if (c->kind == REPLY_QUOTA)
        return error_hint(status_error(s, c->reply, TARN_FAILED),
                          "the API's quota is used up; run again once it is renewed");
    if (c->kind == REPLY_THROTTLED)
        return error_hint(status_error(s, c->reply, TARN_TRANSIENT),
                          "give the connector a lower rate_limit");
    if (c->kind == REPLY_TRANSIENT && c->json_fault && c->reply->status / 100 == 2)
        return not_json_error(c);
    if (c->kind == REPLY_TRANSIENT && !(c->reply->status >= 500 && is_expected(c)))
        return status_error(s, c->reply, TARN_TRANSIENT);
    return is_expected(c) ? NULL : service_refusal(s, c->reply);
}

char *service_label(const service *s, const char *method, const char *path) {
    g_autofree char *plain = g_strdup_printf("%s %.*s", method, (int)strcspn(path, "?"), path);
    return secrets_quote(s->secrets, plain);
}

tarn_error *service_call(service *s, const service_request *request, service_reply **out) {
    const char *usual_method = request->body ? "POST" : "GET";
    g_auto(call) c = {.service = s,
                      .request = request,
                      .method = request->method ? request->method : usual_method,
                      .body = request->body ? json_to_text(request->body) : NULL,
                      .reply = g_new0(service_reply, 1)};
    c.reply->label =
        request->label ? g_strdup(request->label) : service_label(s, c.method, request->path);
    TRY_AS(carry_out(&c), "%s", c.reply->label);
    TRY(outcome_of(&c));
    *out = g_steal_pointer(&c.reply);
    return NULL;
}

tarn_error *service_reach(service *s) {
    g_auto(call) c = {.service = s,
                      .request = &(service_request){.path = ""},
                      .method = s->traits->serves_files ? "HEAD" : "GET",
                      .reply = g_new0(service_reply, 1)};
    c.reply->label = g_strjoin(" ", c.method, url_key(s), NULL);
    s->retry.attempts = 1;
    if (uses_tokens(s))
        TRY(renew_token(s, NULL));
    TRY_AS(exchange(&c), "%s", c.reply->label);
    return c.reply->status == 401 ? service_refusal(s, c.reply) : NULL;
}
