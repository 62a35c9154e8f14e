// Files on a web server, as a place. HTTP has no list of a folder, so each file must be named.
#include "base/clock.h"
#include "connectors/file/place/place.h"
#include "connectors/http/service.h"
#include "net/url.h"

typedef struct {
    file_place base;
    service_traits traits;
    service *service;
} web_folder;

static service_traits traits_of(const options *config) {
    static const char *const headers[] = {"Accept: */*", NULL};
    return (service_traits){
        .base_url = options_get(config, "root")->text, .headers = headers, .serves_files = true};
}

static void check_config(const options *config, tarn_error **faults) {
    options_allow(config, NAMES("type", "root", "auth", "headers", "rate_limit", RETRY_KEYS),
                  faults);
    options_url(config, "root", faults);
    service_traits traits = traits_of(config);
    service_check_config(config, &traits, faults);
    if (auth_is_oauth(config))
        error_add(faults, error_hint(options_fault(options_get(config, "auth"),
                                                   "files cannot be read with a user's account"),
                                     "use a token, a password or client_credentials"));
}

static tarn_error *open_web(const connector_context *context, const options *config,
                            file_place **out) {
    g_autofree web_folder *f = g_new0(web_folder, 1);
    f->traits = traits_of(config);
    TRY(service_open(context, config, &f->traits, &f->service));
    f->base.shown_root = place_shown_url(config);
    *out = (file_place *)g_steal_pointer(&f);
    return NULL;
}

// Few servers show a folder, so any that answers is taken to have it.
static tarn_error *has_root(file_place *self, bool *out) {
    *out = true;
    return service_reach(((web_folder *)self)->service);
}

static tarn_error *ask(file_place *self, const char *name, service_request request,
                       service_reply **out) {
    g_autofree char *path = g_uri_escape_string(name, "/", FALSE);
    request.path = path;
    request.label = request.method;
    return service_call(((web_folder *)self)->service, &request, out);
}

// A reply without a length was made for the request, and its other headers say nothing of a file.
// Many servers make the ETag from the time, so that too must have settled.
static void read_stamp(const http_reply *reply, place_entry *out) {
    const char *size = http_reply_header(reply, "content-length");
    const char *tag = http_reply_header(reply, "etag");
    const char *time = http_reply_header(reply, "last-modified");
    g_clear_pointer(&out->stamp, g_free);
    if (reply->status != 200 || !size || !(tag || time))
        return;
    out->size = MAX(0, g_ascii_strtoll(size, NULL, 10));
    out->stamp = g_strjoin(" ", size, tag ?: "", time ?: "", NULL);
    out->is_settled = !time || place_has_settled(http_reply_instant_us(reply, "last-modified"),
                                                 reply->clock_us, SECOND_US);
}

// Some servers refuse a HEAD of what they would serve, so only the GET tells if the file is there.
static tarn_error *ask_head(file_place *self, const char *name, place_entry *out) {
    static const int refusals[] = {400, 403, 404, 405, 501, 0};
    g_autoptr(service_reply) reply = NULL;
    TRY(ask(self, name, (service_request){"HEAD", .expected = refusals}, &reply));
    out->kind = ENTRY_FILE;
    read_stamp(reply->http, out);
    return NULL;
}

static tarn_error *look(file_place *self, const char *name, place_entry *out) {
    g_autofree char *shown = place_shown_name(self, name);
    return error_wrap(ask_head(self, name, out), "%s", shown);
}

static tarn_error *fetch(file_place *self, const char *name, place_entry *entry, int fd) {
    g_autoptr(service_reply) reply = NULL;
    TRY(ask(self, name, (service_request){"GET", .reply_file = &(http_file){fd, 0}}, &reply));
    if (reply->status != 200)
        return error_hint(error_new(TARN_FAILED, "HTTP %d is no whole file", reply->status),
                          "check the path and the connector's headers");
    g_autofree char *next = link_header_next(http_reply_header(reply->http, "link"));
    if (next && *next)
        return error_hint(error_new(TARN_FAILED, "the reply is one page of several"),
                          "read it with a rest connector, and set paginate");
    int64_t size = (int64_t)reply->http->saved_bytes;
    if (!reply->http->marks_its_end && !entry->stamp)
        return error_hint(error_new(TARN_FAILED, "the server does not tell where the file ends, so "
                                                 "a cut connection would go unnoticed"),
                          "have it send Content-Length, or chunks");
    if (!reply->http->marks_its_end && size < entry->size)
        return error_new(TARN_TRANSIENT, "the reply was cut off");
    g_auto(place_entry) after = {0};
    if (entry->stamp)
        TRY(ask_head(self, name, &after));
    if (entry->stamp && (size != entry->size || g_strcmp0(after.stamp, entry->stamp) != 0))
        return place_file_changed();
    entry->size = size;
    return NULL;
}

static void close_web(file_place *self) {
    service_close(((web_folder *)self)->service);
    g_free(self);
}

const place_ops web_place = {
    .check_config = check_config,
    .open = open_web,
    .has_root = has_root,
    .look = look,
    .fetch = fetch,
    .close = close_web,
};
